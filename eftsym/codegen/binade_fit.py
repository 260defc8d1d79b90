"""Fits a function of t = 1 − |u| by polynomials on pieces that shrink geometrically towards t = 0.

Stand-alone modules carry a copy of everything below the imports, and of what is imported from `numerics`.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from eftsym.numerics.chebyshev import Panels, chebyshev_grid, clenshaw, halve_panels, to_series

Doubles = NDArray[np.float64]

BINADES = 53  # 1 - |u| is 0 or at least 2^-53.
TABLE_TERMS = 6
COARSE_TERMS = 20
TARGET_ERROR = 2e-14
NEGLIGIBLE = 1e-290  # Smaller values may have underflowed on the way, and have no relative accuracy.


def coarse_fit(function: Callable[[Doubles], Doubles]) -> Panels:
    """Chebyshev series on binades, halved up to eight times. Errors are relative to a panel's least value."""
    nodes = (1 + chebyshev_grid(COARSE_TERMS)[0]) / 2

    def attempt(lows: Doubles, highs: Doubles, parent_errors: Doubles) -> tuple[Doubles, Doubles, NDArray[np.bool_]]:
        values = function((lows[:, None] + np.outer(highs - lows, nodes)).ravel()).reshape(-1, COARSE_TERMS)
        series = to_series(values, 1)
        errors = np.abs(series[:, -3:]).sum(axis=1) / np.maximum(np.abs(values).min(axis=1), NEGLIGIBLE)
        # A small error that halving does not shrink is the function's own rounding.
        halve = (errors > TARGET_ERROR) & ((errors < parent_errors / 8) | (errors > 1e-9)) & (highs - lows > lows / 256)
        return series, errors, halve & (halve.sum() <= 4 * BINADES)

    return halve_panels(2.0 ** np.arange(-BINADES, 1), attempt)


def fine_rows(coarse: Panels, pieces: int) -> tuple[Doubles, float]:
    """Polynomials in t less the start of its piece, for `pieces` pieces to a binade, and their error."""
    binades = np.repeat(2.0 ** np.arange(-BINADES, 0), pieces)[:, None]
    width = binades / pieces
    nodes, checks = (1 + chebyshev_grid(TABLE_TERMS)[0]) / 2, np.array([0.0, 0.5, 1 - 2.0**-20])
    left = binades + width * np.tile(np.arange(pieces), BINADES)[:, None]
    offsets = width * np.append(nodes, checks)
    owner = np.searchsorted(coarse.lows, left + offsets, side="right") - 1
    positions = 2 * (left - coarse.lows[owner] + offsets) / (coarse.highs - coarse.lows)[owner] - 1
    values = clenshaw(coarse.series.T[:, owner], positions)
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
    coarse_error = max(float(side.errors.max()) for side in sides)
    for piece_bits in range(6, 11):
        fine = [fine_rows(side, 2**piece_bits) for side in sides]
        fine_error = max(error for _, error in fine)
        if fine_error <= max(3 * TARGET_ERROR, coarse_error):
            break
    constant = np.eye(1, TABLE_TERMS)
    blocks = []
    for (rows, _), negative in zip(fine, (False, True), strict=True):
        ends = function(np.array([0.0, 1.0]), negative)
        blocks += [np.repeat(ends[0] * constant, 2**piece_bits, axis=0), rows, ends[1] * constant]
    return np.concatenate(blocks), piece_bits, coarse_error + fine_error
