"""E σσ, E Xσ′σ and E σ′σ′ in doubles, at any one variance and on arrays of correlations."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from flint import arb

from eftsym.core.errors import InputError
from eftsym.gaussian.averages import UNDERFLOW, PairAverages
from eftsym.gaussian.mesh import radius_of
from eftsym.gaussian.pairs.close_pairs import WIDEST_GAP
from eftsym.gaussian.pairs.curve import Curve, End
from eftsym.gaussian.pairs.derivative import Derivative
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.numerics.power_series import power_sums

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

LEAST_ERROR = 2e-14
_SPARE_RADIUS = 0.75  # For the factors x in the second average.


def curve_at(dual: "Dual", variance: float) -> Callable[[Array], PairAverages]:
    if (power := dual.activation.structure.homogeneous) and variance not in (0, 1):
        size, steepness = variance ** float(power.degree), variance ** float(power.degree - 1)

        def rescaled(correlations: Array) -> PairAverages:
            unit = dual.curve(1.0)(correlations)
            return PairAverages(size * unit.values, size * unit.scalings, steepness * unit.slopes, unit.error)

        return rescaled
    _, second, _, slope, _ = dual.means(variance).tolist()
    if not math.isfinite(second) or (variance and dual.has_finite_slope and not math.isfinite(slope)):
        raise OverflowError
    if variance and (slope if dual.has_finite_slope else second) > UNDERFLOW:
        try:
            return _at_one_variance(dual, variance)
        except InputError as error:
            raise OverflowError if error.cause == "overflow" else error from None
    # A perturbation of a zero field meets both sides of a kink at 0, each half of the time.
    second = second if variance else dual.profile.values(np.zeros(1))[0] ** 2
    return lambda u: PairAverages(second + 0 * u, 0 * u, slope + 0 * u, dual.error)


class _AtOneVariance(Curve):
    averages, most_terms = 2, 2_048

    def __init__(self, dual: "Dual", variance: float) -> None:
        mean, second, _, slope, rate = dual.means(variance).tolist()
        self._dual, self._at_one = dual, np.array([second, variance * rate, slope])
        # Both bound the variance of σ, which may be lost in E σ².
        spread = max(second - mean * mean, 1e-12 * second) if second > UNDERFLOW else math.inf
        steepness = arb(variance) * slope
        size = (arb(spread).min(steepness) if math.isfinite(slope) else arb(spread)).sqrt().mid()
        self._mean, self._size = mean, float(size)
        self._units = np.array([float(size**2)] * 2 + [float(size**2 / variance)])
        scale = math.sqrt(variance)
        derivative = Derivative(dual.activation, DOUBLES, scale, radius_of(dual.profile, scale) + _SPARE_RADIUS, size)
        squared_slope = steepness / size**2 if math.isfinite(slope) else None
        super().__init__(derivative, dual.activation.structure.parity, squared_slope, variance)

    def __call__(self, correlations: Array) -> PairAverages:
        u = correlations.ravel()
        found, errors = np.empty((3, len(u))), [LEAST_ERROR, self._dual.error, self._series_error]
        is_near = np.abs(u) > (1 - WIDEST_GAP if self.complete is None else 1)
        found[:, ~is_near] = power_sums(self._series, u[~is_near])
        found[:, u >= 1] = self._at_one[:, None]
        for side in (1, -1):
            if (chosen := is_near & (side * u > 0) & (u < 1)).any():
                end = self.upper if side > 0 else self.lower
                found[:, chosen] = self._near(end, side, (1 - side * u[chosen]).clip(0))
                errors.append(end.error)
        values, scalings, slopes = found.reshape(3, *correlations.shape)
        return PairAverages(values, scalings, slopes, max(errors))

    @cached_property
    def _series(self) -> Array:
        """The Taylor coefficients in u of the three averages, by Mehler's formula, as far as they matter."""
        slopes, scaled = self.leading if self.complete is None else self.complete
        plain = np.append(0.0, slopes[:-1] / np.sqrt(np.arange(1, len(slopes))))
        series = np.array([plain**2, plain * scaled, slopes**2]) * self._units[:, None]
        series[:2, 0] = self._mean**2, self._mean * scaled[0] * self._size
        tails = np.cumsum(np.abs(series[:, ::-1]), axis=1)[:, ::-1]
        return series[:, : (tails > DOUBLES.epsilon / 4 * tails[:, :1]).sum(axis=1).max(initial=1)]

    @cached_property
    def _series_error(self) -> float:
        if self.complete is None:
            return 0.0
        return 2 * self._shares(self._series.sum(axis=1) - self._at_one, np.abs(self._series).sum(axis=1)).max()

    def _near(self, end: End, side: int, gaps: Array) -> Array:
        """At u = side·(1 − gap). Where E σ′² is infinite, the slopes at −1 are called so too."""
        gaps = np.append(gaps, WIDEST_GAP)
        roots = np.sqrt(np.where(gaps > 0, gaps, WIDEST_GAP))
        table = end.sign * end.table(np.log(roots) if end.logarithmic else roots).T
        changes = table[::2] * gaps ** (end.power / 2) * self._units[:2, None]
        at_end = math.inf if self._squared_slope is None else end.at(arb(0), DOUBLES)[0]
        slopes = np.where(gaps > 0, table[1] * roots ** (end.power - 2), at_end) * self._units[2]
        start = self._at_one[:2, None] if side > 0 else power_sums(self._series, gaps[-1:] - 1)[:2] - changes[:, -1:]
        return np.vstack([start - side * changes, slopes])[:, :-1]

    def _mismatches(self, end: End) -> list[float]:
        found = self._near(end, 1, WIDEST_GAP / 4.0 ** np.arange(24))
        sizes = np.abs([*found.T, np.nan_to_num(self._at_one, posinf=0)]).max(axis=0)
        return self._shares(found[:, 0] - power_sums(self._series, np.array([1 - WIDEST_GAP]))[:, 0], sizes).tolist()

    def _shares(self, differences: Array, sizes: Array) -> Array:
        """At a small variance, terms of the size of E σ times the spread of σ cancel in E Xσ′σ."""
        return np.abs(differences) / np.maximum(sizes, [0, abs(self._mean) * self._size, 0]).clip(UNDERFLOW)


_at_one_variance = lru_cache(maxsize=256)(_AtOneVariance)
