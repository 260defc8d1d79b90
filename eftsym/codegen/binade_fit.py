"""Fits a function of t = 1 − |u| by polynomials on pieces that shrink geometrically towards t = 0.

This needs NumPy alone: stand-alone modules carry a copy of everything below the imports.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

BINADES = 53  # 1 - |u| is 0 or at least 2^-53.
TABLE_TERMS = 6
COARSE_TERMS = 20
TARGET_ERROR = 2e-14
NEGLIGIBLE = 1e-290  # Smaller values may have underflowed on the way, and have no relative accuracy.


def chebyshev_points(count: int) -> Doubles:
    """On (0, 1)."""
    return (1 + chebyshev.chebpts1(count)) / 2


def coarse_fit(function: Callable[[Doubles], Doubles]) -> tuple[Doubles, Doubles, Doubles, Doubles, float]:
    """Chebyshev series on binades, halved where unresolved: starts, widths, series, the ends' values, and the error."""
    nodes = chebyshev_points(COARSE_TERMS)
    to_series = np.linalg.inv(chebyshev.chebvander(2 * nodes - 1, COARSE_TERMS - 1))
    starts: Doubles = np.ldexp(1.0, np.arange(-BINADES, 0))
    widths = starts
    before, kept, ends = np.full(BINADES, np.inf), [], np.array([0.0, 1.0])
    for level in range(9):
        points = (starts[:, None] + widths[:, None] * nodes).ravel()
        values = function(points if level else np.append(points, ends))
        if not level:
            values, ends = values[:-2], values[-2:]
        values = values.reshape(-1, COARSE_TERMS)
        series = (values - values[:, :1]) @ to_series.T
        series[:, 0] += values[:, 0]
        errors = np.abs(series[:, -3:]).sum(axis=1) / np.maximum(np.abs(values).min(axis=1), NEGLIGIBLE)
        # A small error that halving does not shrink is the function's own rounding.
        split = (errors > TARGET_ERROR) & ((errors < before / 8) | (errors > 1e-9)) & (level < 8)
        split &= split.sum() <= 4 * BINADES
        kept.append((starts[~split], widths[~split], series[~split], errors[~split]))
        if not split.any():
            break
        widths, before = np.tile(widths[split] / 2, 2), np.tile(errors[split], 2)
        starts = np.repeat([0, 1], split.sum()) * widths + np.tile(starts[split], 2)
    starts, widths, series, errors = (np.concatenate(column) for column in zip(*kept, strict=True))
    order = np.argsort(starts)
    return starts[order], widths[order], series[order], ends, float(errors.max())


def fine_rows(starts: Doubles, widths: Doubles, series: Doubles, pieces: int) -> tuple[Doubles, float]:
    """Polynomials in t less the start of its piece, for `pieces` pieces to a binade, and their error."""
    binades = np.repeat(2.0 ** np.arange(-BINADES, 0), pieces)[:, None]
    width = binades / pieces
    nodes, checks = chebyshev_points(TABLE_TERMS), np.array([0.0, 0.5, 1 - 2.0**-20])
    left = binades + width * np.tile(np.arange(pieces), BINADES)[:, None]
    offsets = width * np.append(nodes, checks)
    owner = np.searchsorted(starts, left + offsets, side="right") - 1
    positions = 2 * (left - starts[owner] + offsets) / widths[owner] - 1
    values = chebyshev.chebval(positions, series.T[:, owner], tensor=False)
    fitted, expected = values[:, :TABLE_TERMS], values[:, TABLE_TERMS:]
    rows = np.linalg.solve(np.vander(nodes, increasing=True), (fitted - fitted[:, :1]).T).T
    rows[:, 0] += fitted[:, 0]
    misses = np.abs(rows @ np.vander(checks, TABLE_TERMS, increasing=True).T - expected)
    error = (misses / np.maximum(np.abs(expected), NEGLIGIBLE)).max()
    return rows / width ** np.arange(TABLE_TERMS), float(error)


def fit_table(function: Callable[[Doubles, bool], Doubles]) -> tuple[Doubles, int, float]:
    """The rows of the table, log2 of its pieces in a binade, and its estimated relative error.

    The rows for u >= 0 come first. Each sign has a binade of rows for t = 0, then the others, then a row for t = 1.
    """
    sides = [coarse_fit(lambda t: function(t, False)), coarse_fit(lambda t: function(t, True))]
    coarse_error = max(side[4] for side in sides)
    for piece_bits in range(6, 11):
        fine = [fine_rows(starts, widths, series, 2**piece_bits) for starts, widths, series, _, _ in sides]
        fine_error = max(error for _, error in fine)
        if fine_error <= max(3 * TARGET_ERROR, coarse_error):
            break
    constant = np.eye(1, TABLE_TERMS)
    blocks = []
    for (rows, _), (_, _, _, ends, _) in zip(fine, sides, strict=True):
        blocks += [np.repeat(ends[0] * constant, 2**piece_bits, axis=0), rows, ends[1] * constant]
    return np.concatenate(blocks), piece_bits, coarse_error + fine_error
