"""The law of R = ξ / ∫₀^ξ exp(√2 B_s + μs) ds, for a Brownian motion B and a whole number μ ≥ 1.

With Y = R/ξ, Bougerol's identity gives the Laplace transform of Y^(μ − 1/2) times its density as a derivative of
exp(−arcosh²(z)/ξ), where z² − 1 is the transform's variable. It is inverted along the upright line through the saddle
point in z, where nothing oscillates.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.polynomial.chebyshev import chebint
from numpy.polynomial.hermite import hermval

from eftsym.numerics.arithmetic import Array, unit_gauss_rule
from eftsym.numerics.chebyshev import clenshaw
from eftsym.numerics.interpolation import Interpolant, fit
from eftsym.numerics.roots import crossings

_NODES = 64, 48
"""Of the Gauss rule along the line, and of a coarser one that shows its error."""
_LENGTH, _CLEARANCE = 7.0, 2.0
"""Of the line, and from it to the branch point z = −1, in units of 1/√Y."""
_DEVIATIONS, _PANELS, _TOLERANCE = 14, 12, 1e-13


def log_quantiles(xi: float, drift: int, levels: Sequence[float]) -> tuple[list[float], float]:
    """The quantiles of ln R, and an estimate of their largest error.

    >>> [round(math.exp(each), 4) for each in log_quantiles(1.0, 1, [0.05, 0.5, 0.95])[0]]
    [0.1012, 0.5286, 2.0071]
    """
    spread = math.sqrt(2 * xi)
    # R has the tails of exp(−√2 B_ξ − μξ) at most, and above 1 it falls off exponentially.
    low = -drift * xi - _DEVIATIONS / 2 * spread - 4 * math.log1p(xi)
    high = min(_DEVIATIONS / 2 * spread, math.log1p(_DEVIATIONS * (spread + 4 * xi)))
    edges = np.linspace(low, high, _PANELS + 1)
    density = fit(partial(_densities, xi, drift), edges, scale=1 / spread, tolerance=_TOLERANCE)
    fine, coarse = (_Distribution(density, column) for column in range(2))
    found = [fine.quantile(level) for level in levels]
    lost = abs(fine.totals[-1] - 1) + _TOLERANCE
    errors = (
        (abs(coarse(place) - level) + lost) / density.at(place)[0] for place, level in zip(found, levels, strict=True)
    )
    return found, max(errors)


class _Distribution:
    """The integral of one component of a fitted density."""

    def __init__(self, density: Interpolant, column: int) -> None:
        self.edges = density.edges
        self.series = chebint(density.coefficients[:, :, column], lbnd=-1, axis=1) * np.diff(self.edges)[:, None] / 2
        self.totals = np.append(0, self.series.sum(axis=1).cumsum())

    def __call__(self, place: float) -> float:
        panel = int(np.searchsorted(self.edges[1:-1], place))
        low, high = self.edges[panel : panel + 2]
        return float(self.totals[panel] + clenshaw(self.series[panel], (2 * place - low - high) / (high - low)))

    def quantile(self, level: float) -> float:
        tolerance = 2.0**-53 * (self.edges[-1] - self.edges[0])
        return next(crossings(lambda place: self(place) - level, self.edges.tolist(), absolute=tolerance)).best


def _densities(xi: float, drift: int, logs: Array) -> Array:
    """Of ln R at `logs`, by each of the two rules."""
    root = np.sqrt(np.exp(logs) / xi)[:, None]
    offset = np.maximum(np.array([_saddle(each) for each in logs.tolist()])[:, None], _CLEARANCE / root - 2)
    columns = []
    for nodes, weights in map(unit_gauss_rule, _NODES):
        shift = offset + 1j * _LENGTH * nodes / root  # It is z − 1, which keeps its digits where ξ is small.
        angle = 2 * np.arcsinh(np.sqrt(shift / 2))
        exponent = (root * shift) * (root * (shift + 2)) - angle**2 / xi - drift * (drift * xi / 4 + np.log(2 * root))
        hermite = hermval(1j * root * (1 + shift), [0] * drift + [(-1j) ** drift])
        columns.append((np.exp(exponent) * hermite).real @ weights)
    return np.column_stack(columns) * 2 * _LENGTH / (math.pi * math.sqrt(xi))


def _saddle(log: float) -> float:
    """z − 1 = cosh w − 1, where sinh(2w)/2w = 1/R. For R > 1, w is imaginary."""
    if log > 0:
        w = next(crossings(lambda w: np.sinc(2 * w / math.pi) - math.exp(-log), (0, 2), 1e-6), None)
        return -2 * math.sin(w.best / 2) ** 2 if w else 0.0
    w = next(crossings(lambda w: 2 * w + math.log(-math.expm1(-4 * w) / (4 * w)) + log, (1e-9, 2 - log), 1e-6), None)
    return 2 * math.sinh(w.best / 2) ** 2 if w else 0.0
