"""The geometry of an excursion set of one field on the grid, which is taken as linear on triangles.

Each cell is cut along a diagonal, and each pole is a vertex that holds the mean of the nearest row.
"""

from typing import NamedTuple

import numpy as np

from eftsym.core.sphere_grid import SphereField, grid_angles
from eftsym.numerics.arithmetic import Array

_TRIANGLES = np.array([[(0, 0), (1, 0), (1, 1)], [(0, 0), (0, 1), (1, 1)]])
_ROWS_AT_ONCE = 128


class Excursion(NamedTuple):
    area: float
    length: float
    euler: int


def measure_excursion(field: SphereField, level: float) -> Excursion:
    """Of the set where the field is at least `level`."""
    values, threshold = field.variation, level - field.level
    rows = len(values)
    cell_areas = -np.diff(np.cos(np.linspace(0, np.pi, rows + 1))) * np.pi / rows
    north, south = (np.full(2 * rows, row.mean()) for row in (values[0], values[-1]))
    closed = np.vstack([north, values, south])
    above = closed >= threshold
    return Excursion(float(cell_areas @ above[1:-1].sum(axis=1)), _length(closed, threshold), _euler(above))


def _euler(above: Array) -> int:
    """Vertices − edges + faces. A pole's row is a ring, which counts 0, and the cap that closes it adds 1."""
    east = np.roll(above, -1, axis=1)
    diagonals = above[:-1] & east[1:]
    edges = (above & east).sum() + (above[:-1] & above[1:]).sum() + diagonals.sum()
    faces = (diagonals & above[1:]).sum() + (diagonals & east[:-1]).sum()
    return int(above.sum() - edges + faces + above[[0, -1], 0].sum())


def _length(closed: Array, threshold: float) -> float:
    colatitudes, longitudes = grid_angles(len(closed) - 2)
    colatitudes, longitudes = np.concatenate([[0], colatitudes, [np.pi]]), np.append(longitudes, 0)
    total = 0.0
    for start in range(0, len(closed) - 1, _ROWS_AT_ONCE):
        band = slice(start, start + _ROWS_AT_ONCE + 1)
        heights = np.hstack([closed[band], closed[band, :1]]) - threshold
        total += sum(_length_in(corners, heights, colatitudes[band], longitudes) for corners in _TRIANGLES)
    return total


def _length_in(corners: Array, heights: Array, colatitudes: Array, longitudes: Array) -> float:
    """Of the chords along which the height is 0, in the triangle with these `corners` of every cell."""
    above, (rows, columns) = heights >= 0, np.subtract(heights.shape, 1)
    first, second, third = (above[down : down + rows, east : east + columns] for down, east in corners)
    row, column = np.nonzero((first != second) | (first != third))
    row, column = row[:, None] + corners[:, 0], column[:, None] + corners[:, 1]
    theta, phi, here = colatitudes[row], longitudes[column], heights[row, column]
    points = np.stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)], axis=-1)
    there, onward = np.roll(here, 1, axis=1), np.roll(points, 1, axis=1)
    cut = (here >= 0) != (there >= 0)
    shares = (here[cut] / (here[cut] - there[cut]))[:, None]
    ends = points[cut] + shares * (onward[cut] - points[cut])
    return float(np.linalg.norm(ends[::2] - ends[1::2], axis=1).sum())
