"""The critical points of one field on the grid, counted by how its gradient turns around each cell."""

import math
from typing import NamedTuple

import numpy as np

from eftsym.numerics.arithmetic import Array

_POLAR_SHARE = 8  # One row in so many is left out at each pole, where the cells are slivers.


class CriticalPoints(NamedTuple):
    saddles: float
    extrema: float


def count_critical_points(values: Array) -> CriticalPoints:
    """In a band around the equator, scaled to the whole sphere. A close pair within one cell cancels."""
    rows, margin = len(values), len(values) // _POLAR_SHARE
    gradient = np.gradient(values, axis=0) + 0.5j * (np.roll(values, -1, axis=1) - np.roll(values, 1, axis=1))
    west = gradient[margin : rows - margin]
    east = np.roll(west, -1, axis=1)
    corners = [west[:-1], west[1:], east[1:], east[:-1]]
    turns = np.rint(sum(np.angle(corners[k] / corners[k - 1]) for k in range(4)) / (2 * math.pi))
    band = math.cos(math.pi * (margin + 0.5) / rows)
    return CriticalPoints(np.count_nonzero(turns < 0) / band, np.count_nonzero(turns > 0) / band)
