"""The one-layer map inside the complex unit disc, where κ is the generating function of Mehler's squares."""

import math
from functools import lru_cache

import numpy as np

from eftsym.certify.balls import precision
from eftsym.gaussian.pairs.close_pairs import WIDEST_GAP
from eftsym.gaussian.pairs.correlation_map import CorrelationMap
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.numerics.chebyshev import clenshaw
from eftsym.numerics.power_series import power_sums

_BITS, _EPSILON = 128, DOUBLES.epsilon
_FEWEST_TERMS = 1 << 10
_LONG_SERIES, _LONGEST_SERIES = 1 << 14, 1 << 16


class DiscMap:
    """Mehler's series to `terms` terms, and near z = 1, where that may converge slowly, the real table continued."""

    def __init__(self, layer: CorrelationMap, terms: int) -> None:
        self._layer = layer
        with precision(_BITS):
            self.squares = self._layer.mehler_squares(terms).astype(float)
        self.gap_at_zero = float(self._layer.gap_at_zero)
        missing = max(1 - math.fsum(self.squares), 0.0)
        self.is_complete = bool(self.squares[terms // 2 :].sum() * terms < _EPSILON and missing < 64 * _EPSILON)
        self._missing = 0.0 if self.is_complete else missing
        tails = np.cumsum(self.squares[::-1])[::-1] + self._missing
        self._tails = tails[tails > _EPSILON / terms] if self.is_complete else tails

    def __call__(self, t: Array) -> tuple[Array, Array]:
        """1 − κ(1 − t), and the error beyond rounding, relative to it."""
        z = 1 - t
        radii = np.minimum(np.abs(z), 1)
        if self.is_complete:
            return self.gap_at_zero * t * self._series(z, radii), np.zeros(len(t))
        quotients, errors = np.zeros_like(t), np.full(len(t), np.inf)
        near = np.abs(t) < WIDEST_GAP
        quotients[near], errors[near] = self._continued(t[near])
        # The powers that are left out turn with z, and nearly cancel, except beside ±1.
        terms, distances = len(self._tails), np.minimum(np.abs(t), np.abs(1 + z))
        left_out = np.minimum(self._missing, 2 * self.squares[-terms // 8 :].max() / np.maximum(distances, 1e-300))
        series_errors = (left_out * radii**terms + _EPSILON) / np.abs(t)
        summed = series_errors < errors
        quotients[summed] = self._series(z[summed], radii[summed]) + self._missing * z[summed] ** terms / t[summed]
        return self.gap_at_zero * t * quotients, np.minimum(errors, series_errors)

    def _series(self, z: Array, radii: Array) -> Array:
        """Σ_k P(N > k) z^k, each point with about as many terms as it needs."""
        needed = math.log(_EPSILON / 64) / np.log(np.clip(radii, 0.1, 1 - _EPSILON))
        sides = 2 ** np.ceil(np.log2(np.minimum(needed, len(self._tails))) / 2).astype(int)
        sums = np.empty_like(z)
        for side in np.unique(sides).tolist():
            sums[sides == side] = power_sums(self._tails[None, : side * side], z[sides == side])[0]
        return sums

    def _continued(self, t: Array) -> tuple[Array, Array]:
        """(1 − κ)/t from the Chebyshev table in r = √t. Off the real line, errors grow with the Bernstein ellipse."""
        with precision(_BITS):
            end = self._layer.upper
        edges, r = end.table.edges.astype(float), np.sqrt(t)
        places = np.log(r) if end.logarithmic else r
        below = places.real < edges[0]
        places = np.where(below, edges[0] + 1j * places.imag, places)
        panels = np.searchsorted(edges[1:-1], places.real)
        values, errors = np.empty_like(t), np.empty(len(t))
        for panel in np.unique(panels):
            members, series = panels == panel, end.table.coefficients[panel, :, 0].astype(float)
            noise = 4 * _EPSILON * np.abs(series).max()
            series = series[: 1 + np.flatnonzero(np.abs(series) > noise).max(initial=0)]
            y = (2 * places[members] - edges[panel] - edges[panel + 1]) / (edges[panel + 1] - edges[panel])
            values[members] = clenshaw(series, y)
            ellipse = np.abs(y + np.sqrt(y - 1) * np.sqrt(y + 1))
            errors[members] = noise * ellipse ** len(series) / np.abs(values[members])
        errors[below] += math.exp(end.correction * edges[0])
        return values * r ** (float(end.power) - 2), errors


_disc_map = lru_cache(maxsize=1024)(DiscMap)


def disc_map(layer: CorrelationMap, terms: int | None) -> DiscMap:
    count = _FEWEST_TERMS
    if terms is None or not layer.arithmetic.is_double:
        return _disc_map(layer, count)
    most = min(max(terms, _LONG_SERIES), _LONGEST_SERIES)
    while not (found := _disc_map(layer, count)).is_complete and count < most:
        count *= 4
    return found
