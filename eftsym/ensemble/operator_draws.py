"""Standard normal arrays for a batch of networks, from a counter: a network never depends on its batch."""

import math
from typing import Any

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.random_numbers import direction, normal_radius, philox, uniform_pair
from eftsym.runtime.kernels import kernel_for_either


def _normals_kernel() -> Kernel:
    normals, words = Array("normals", 2), integers("w0:4")
    key, stream, extra_key, first, draw, pairs, n, i = integers("key stream extra_key first draw pairs n i")
    size, turn, s, c = reals("size turn s c")
    left, right = normals[n, i], normals[n, pairs + i]
    passes: list[list[Statement]] = [
        [
            Assign(words, philox(i, draw, first + n, extra_key, key, stream)),
            Assign((size, turn), uniform_pair(*words)),
            Assign(left, size),
            Assign(right, turn),
        ],
        [Assign(left, normal_radius(left))],
        [Assign((s, c), direction(right)), Assign(size, left), Assign(left, size * c), Assign(right, size * s)],
    ]
    row: list[Statement] = [Loop(i, pairs, Schedule.LANES, body) for body in passes]
    parameters = key, stream, extra_key, first, draw, pairs, normals
    return Kernel("fill", "Fills each network's row.", parameters, [Loop(n, normals.extent(), Schedule.PARALLEL, row)])


_fill = kernel_for_either(lambda _: [_normals_kernel()])


class Draws:
    """For the networks in `chunk`. Each call gives new numbers, in an array of the module `xp`."""

    def __init__(self, seed: int, stream: int, chunk: slice, xp: Any = np) -> None:
        self.xp = xp
        high, low = divmod(seed, 2**32)
        self._counter = low, stream, high, chunk.start
        self._networks, self._calls = chunk.stop - chunk.start, 0

    def normal(self, *shape: int) -> Doubles:
        """An array of the shape (networks, *shape)."""
        count = math.prod(shape)
        pairs = (count + 1) // 2
        normals = self.xp.empty((self._networks, 2 * pairs))
        _fill(*self._counter, self._calls, pairs, normals)
        self._calls += 1
        return normals[:, :count].reshape(self._networks, *shape)
