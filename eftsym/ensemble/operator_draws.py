"""Standard normal arrays for a batch of networks, from a counter: a network never depends on its batch."""

import math
from typing import Any

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers
from eftsym.codegen.random_numbers import KEYS, NORMALS, normal_passes, philox_keys
from eftsym.core.targets import Target
from eftsym.runtime.kernels import kernel_for_either


def _normals_kernel(_: Target) -> list[Kernel]:
    normals, (first, draw, pairs, n, i) = Array("normals", 2), integers("first draw pairs n i")
    places = normals[n, i], normals[n, pairs + i]
    passes = normal_passes((i, draw, first + n), *places)
    passes[-1] += map(Assign, places, NORMALS)
    row: list[Statement] = [Loop(i, pairs, Schedule.LANES, body) for body in passes]
    parameters = *KEYS, first, draw, pairs, normals
    rows = Loop(n, normals.extent(), Schedule.PARALLEL, row)
    return [Kernel("fill", "Fills each network's row.", parameters, [rows])]


_fill = kernel_for_either(_normals_kernel)


class Draws:
    """For the networks in `chunk`. Each call gives new numbers, in an array of the module `xp`."""

    def __init__(self, seed: int, stream: int, chunk: slice, xp: Any = np) -> None:
        self.xp = xp
        self._counter = *philox_keys(seed, stream), chunk.start
        self._networks, self._calls = chunk.stop - chunk.start, 0

    def normal(self, *shape: int) -> Doubles:
        """An array of the shape (networks, *shape)."""
        count = math.prod(shape)
        pairs = (count + 1) // 2
        normals = self.xp.empty((self._networks, 2 * pairs))
        _fill(*self._counter, self._calls, pairs, normals)
        self._calls += 1
        return normals[:, :count].reshape(self._networks, *shape)
