"""Iterates a one-layer map. The map is data, so one compiled kernel serves every formula."""

from functools import cache
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.layer_map import BLOCK, SCRATCH_ROWS, LayerMapData, iteration_kernel
from eftsym.codegen.numba_printer import numba_source
from eftsym.core import limits
from eftsym.runtime.cache import load
from eftsym.runtime.threads import run_chunks


@cache
def _kernels() -> ModuleType:
    return load(numba_source("Iterates a one-layer map.", iteration_kernel()))


def iterate(data: LayerMapData, t: ArrayLike, negative: ArrayLike, depth: int, threads: int | None = None) -> Doubles:
    """1 − κ_depth at u = 1 − t, or at u = t − 1 where `negative` (one flag, or one for each t)."""
    depth = limits.whole_number("--depth", depth, 0, limits.DEPTH)
    given = np.array(t, dtype=np.float64)
    distances, signs = given.ravel(), np.where(np.broadcast_to(negative, given.shape), -1.0, 1.0).ravel()
    constants, pieces, gaps = data.constants(), data.pieces(), np.empty(given.size)
    kernel, halvings = _kernels().iterate_layers, (len(pieces) - 1).bit_length()

    def work(block: slice) -> None:
        scratch = np.empty((SCRATCH_ROWS, BLOCK))
        kernel(constants, pieces, halvings, depth, distances[block], signs[block], gaps[block], *scratch)

    run_chunks("Iterating the kernel", gaps.size, BLOCK, work, threads)
    return gaps.reshape(given.shape)
