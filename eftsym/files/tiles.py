"""Matrices cut into square tiles, which can be computed anywhere and in any order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eftsym.runtime.cluster.jobs import mapped

Compute = Callable[[slice, slice], Sequence[NDArray[Any]]]
Tile = tuple[slice, slice]

SIDE_IN_MEMORY = 960  # Whole blocks of a Gram matrix, so that none is computed twice.


def tiles_of(shape: tuple[int, int], symmetric: bool, side: int) -> list[Tile]:
    """If `symmetric`, those on and above the diagonal."""

    def cuts(start: int, stop: int) -> list[slice]:
        return [slice(low, min(low + side, stop)) for low in range(start, stop, side)]

    return [(rows, columns) for rows in cuts(0, shape[0]) for columns in cuts(rows.start * symmetric, shape[1])]


def assembled(
    count: int, shape: tuple[int, int], dtype: np.dtype[Any], compute: Compute, symmetric: bool
) -> tuple[NDArray[Any], ...]:
    """`count` matrices in this process's memory, from tiles that a cluster computes."""
    matrices = tuple(np.empty(shape, dtype) for _ in range(count))
    tiles = tiles_of(shape, symmetric, SIDE_IN_MEMORY)
    for (rows, columns), parts in zip(tiles, mapped("tiles", compute, tiles, bulky=True), strict=True):
        for matrix, part in zip(matrices, parts, strict=True):
            matrix[rows, columns] = part
            if symmetric and rows != columns:
                matrix[columns, rows] = part.T
    return matrices
