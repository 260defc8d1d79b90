"""Iterates a one-layer map. The map is data, so one compiled kernel serves every formula."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.layer_map import BLOCK, SCRATCH_ROWS, LayerMapData, iteration_kernel
from eftsym.core import limits
from eftsym.runtime import backends, gpu
from eftsym.runtime.kernels import kernels_module
from eftsym.runtime.threads import run_chunks

_TASK = "Iterating the kernel"
_NANOSECONDS = 30  # For a point and layer.


def iterate(data: LayerMapData, t: ArrayLike, negative: ArrayLike, depth: int, threads: int | None = None) -> Doubles:
    """1 − κ_depth at u = 1 − t, or at u = t − 1 where `negative` (one flag, or one for each t)."""
    depth = limits.whole_number("--depth", depth, 0, limits.DEPTH)
    given = np.array(t, dtype=np.float64)
    distances, signs = given.ravel(), np.where(np.broadcast_to(negative, given.shape), -1.0, 1.0).ravel()
    constants, pieces, gaps = data.constants(), data.pieces(), np.empty(given.size)
    target = backends.target(_NANOSECONDS * gaps.size * depth)
    layers = map(backends.arrays(target).asarray, (constants, pieces))
    module = kernels_module(target, iteration_kernel)
    kernel = partial(module.iterate_layers, *layers, (len(pieces) - 1).bit_length(), depth)

    def work(block: slice) -> None:
        scratch = np.empty((SCRATCH_ROWS, BLOCK))
        kernel(distances[block], signs[block], gaps[block], *scratch)

    if target == "cupy":
        gpu.map_tiles(_TASK, kernel, [distances, signs], [gaps], SCRATCH_ROWS)
    else:
        run_chunks(_TASK, gaps.size, BLOCK, work, threads)
    return gaps.reshape(given.shape)
