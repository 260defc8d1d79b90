"""E σ(X)σ(Y), E σ′(X)σ′(Y) and E Xσ′(X)σ(Y) for centred Gaussians, for any activation.

A jump of σ counts as a point mass of σ′. At zero variance σ is σ(0), and σ′ the mean of its two sides. Errors are
about 1e-14 of the Cauchy–Schwarz bound. A pair costs about a millisecond, and more at a fractional power.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.gaussian.pairs.rule import Axis, line_rule, pair_rule
from eftsym.gaussian.pairs.sweep import Sweep
from eftsym.gaussian.profile import Profile, profile_of
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.numerics.interpolation import Interpolant, fit

_TOLERANCE_FACTOR = 8  # The interpolant need not resolve the quadrature's rounding.
_LOG_ROOTS = np.array([-18.5, -12.0, -8.0, -5.0, -3.0, -1.5, -0.5, 0.0])  # The first is below any gap of a double.


class PairExpectations(NamedTuple):
    values: Array
    """E σ(X)σ(Y)"""
    slopes: Array
    """E σ′(X)σ′(Y), which is infinite where two jumps or cusps coincide"""
    mixed: Array
    """E Xσ′(X)σ(Y)"""


def pair_expectations(activation: Activation, q1: ArrayLike, q2: ArrayLike, u: ArrayLike) -> PairExpectations:
    """At variances `q1`, `q2` and correlation `u`, which are broadcast together."""
    sigma = profile_of(activation)
    laws = np.stack(np.broadcast_arrays(np.sqrt(q1), np.sqrt(q2), np.clip(u, -1.0, 1.0)), axis=-1)
    distinct, places = np.unique(laws.reshape(-1, 3), axis=0, return_inverse=True)
    found = np.array([one_pair(sigma, s1, s2, 1 - abs(u), u < 0) for s1, s2, u in distinct.tolist()]).reshape(-1, 3)
    return PairExpectations(*(column[places].reshape(laws.shape[:-1]) for column in found.T))


def one_pair(sigma: Profile, s1: float, s2: float, gap: float, negative: bool) -> Array:
    """The three expectations at deviations `s1`, `s2` and the correlation ±(1 − gap)."""
    axes = sigma.axis(s1), sigma.axis(s2)
    sums = np.zeros(3)
    for a, b, weights in pair_rule(*axes, gap if s1 and s2 else 0.0, negative):
        x, y = s1 * a, s2 * b
        right, slopes = weights * sigma.values(y), sigma.slopes(x)
        sums += sigma.values(x) @ right, slopes @ (weights * sigma.slopes(y)), (x * slopes) @ right
    if s1 and s2:
        return sums + _singular_parts(sigma, (s1, s2), axes, gap, negative)
    mean_slope = sigma.slope_at_zero if s1 == s2 else _mean_slope(sigma, s1 + s2)
    sums[1] = sigma.slope_at_zero * mean_slope if mean_slope else 0.0
    sums[2] += sum(mass * place for place, mass in _masses(sigma, s1, axes[0])) * sigma.values(np.zeros(1))[0]
    return sums


def _mean_slope(sigma: Profile, scale: float) -> float:
    axis = sigma.axis(scale)
    smooth = _given(sigma.slopes, scale, axis, 0.0, 1.0)
    return smooth + sum(mass for _, mass in _masses(sigma, scale, axis))


def _masses(sigma: Profile, scale: float, axis: Axis) -> list[tuple[float, float]]:
    """The place of each jump, and its height times the density there."""
    reach = scale * axis.radius
    return [(place, height * _density(place, scale)) for place, height in sigma.jumps(reach) if abs(place) < reach]


def _density(offset: float, deviation: float) -> float:
    if deviation == 0:
        return 0.0 if offset else math.inf
    return math.exp(-(min(abs(offset) / deviation, 40) ** 2) / 2) / (deviation * math.sqrt(2 * math.pi))


def _given(function: Callable[[Array], Array], scale: float, axis: Axis, mean: float, deviation: float) -> float:
    """E function(scale·z) for a Gaussian z."""
    if deviation == 0:
        return float(function(scale * mean + np.array([-1, 1]) * (4e-16 * abs(scale * mean) + 1e-300)).mean())
    points, weights = line_rule((axis.edges - mean) / deviation, axis.radius)
    return float(function(scale * (mean + deviation * points)) @ weights)


def _singular_parts(
    sigma: Profile, scales: tuple[float, float], axes: tuple[Axis, Axis], gap: float, negative: bool
) -> Array:
    """What the point masses of σ′ add, and the divergence where two cusps coincide."""
    u, sine = (gap - 1 if negative else 1 - gap), math.sqrt(gap * (2 - gap))
    parts = np.zeros(3)
    for own, other in ((0, 1), (1, 0)):
        for place, mass in _masses(sigma, scales[own], axes[own]):
            law = scales[other], axes[other], u * place / scales[own], sine
            parts[1] += mass * _given(sigma.slopes, *law)
            if own == 0:
                parts[2] += mass * place * _given(sigma.values, *law)
                for facing, height in sigma.jumps(scales[1] * axes[1].radius):
                    parts[1] += mass * height * _density(facing / scales[1] - law[2], sine) / scales[1]
    if gap == 0:
        cusps = [float(corner.point) for corner in sigma.activation.breakpoints if 0 < corner.roughness <= 0.5]
        for place in (one for one in cusps for two in cusps if u * one / scales[0] == two / scales[1]):
            near = (place + 1e-9) * np.array([1, u * scales[1] / scales[0]])
            parts[1] = math.copysign(math.inf, sigma.slopes(near).prod())
    return parts


class PairCurve:
    """The expectations at one variance as functions of the correlation: fitted on use, in log √(1 − |u|).

    Without `has_slopes`, E σ′σ′ is NaN short of ±1, and a cusp needs a far coarser mesh.
    """

    def __init__(self, activation: Activation, variance: float, has_slopes: bool = True) -> None:
        self._sigma, self._scale, self._has_slopes = profile_of(activation), math.sqrt(variance), has_slopes
        self._sides: dict[tuple[bool, int], tuple[Interpolant, Array]] = {}
        self._is_steep = bool(activation.roughness < 1)

    def __call__(self, u: ArrayLike) -> PairExpectations:
        given = np.asarray(u, dtype=float)
        roots, found = np.sqrt((1 - np.abs(given)).clip(0)), np.full((*given.shape, 3), np.nan)
        for negative in (False, True):
            side = (given < 0) == negative
            if (end := side & (roots == 0)).any():
                found[end] = self._exact(0.0, negative)
            if (inner := side & (roots > 0)).any():
                found[inner] = self._interpolated(roots[inner], negative)
        return PairExpectations(*np.moveaxis(found, -1, 0))

    @property
    def error(self) -> float:
        """Estimated, relative to the size of each expectation, over the sides that were used."""
        fits = _TOLERANCE_FACTOR * max([24 * DOUBLES.epsilon, *(curve.error for curve, _ in self._sides.values())])
        return max(fits, self._sigma.error)

    def _exact(self, root: float, negative: bool) -> Array:
        return one_pair(self._sigma, self._scale, self._scale, root * root, negative)

    def _interpolated(self, roots: Array, negative: bool) -> Array:
        parity = self._sigma.activation.structure.parity
        if negative and parity:
            return self._interpolated(roots, False) * [parity, -parity, parity]
        if self._scale == 0:
            return self._exact(0.0, False)
        logs = np.log(roots)
        # Closer pairs cost more nodes, except at a fractional power, where the rule has them anyway.
        first = 0 if self._is_graded else int(np.searchsorted(_LOG_ROOTS[1:-1], logs.min()))
        if (negative, first) not in self._sides:
            self._sides[negative, first] = self._fit(negative, _LOG_ROOTS[first:])
        curve, sizes = self._sides[negative, first]
        return curve(logs) * sizes * self._weights(roots) * [1, 1 if self._has_slopes else math.nan, 1]

    @property
    def _is_graded(self) -> bool:
        return not all(getattr(corner.roughness, "q", 1) == 1 for corner in self._sigma.activation.breakpoints)

    def _weights(self, roots: Array) -> Array:
        """The growth of E σ′σ′ near a jump or cusp, which the fit leaves out."""
        power = min(0.0, 2 * float(self._sigma.activation.roughness) - 1) if self._is_steep else 0.0
        return roots[:, None] ** np.array([0.0, power, 0.0]) if power else np.ones((1, 3))

    def _fit(self, negative: bool, edges: Array) -> tuple[Interpolant, Array]:
        sigma, scale = self._sigma, self._scale
        axis = sigma.axis(scale)
        finest = DOUBLES.epsilon ** (1 / (1 + float(sigma.activation.roughness))) / max(scale, 1.0)
        sweep = Sweep(sigma, scale, axis if self._has_slopes else axis.thinned(finest), negative, math.exp(edges[0]))

        def levelled(logs: Array) -> Array:
            gaps = np.exp(2 * logs)
            found = sweep(gaps)
            if sigma.activation.roughness == 0:
                found += [_singular_parts(sigma, (scale, scale), (axis, axis), gap, negative) for gap in gaps]
            return found / self._weights(np.exp(logs)) * [1, self._has_slopes, 1]

        # A side can be all but zero, so its sizes are at least those at u = 1.
        sizes = np.maximum(
            np.abs(levelled(edges)).max(axis=0), np.abs(np.nan_to_num(self._exact(0.0, False), posinf=0))
        )
        sizes[sizes == 0] = 1.0
        return fit(lambda logs: levelled(logs) / sizes, edges, DOUBLES, _TOLERANCE_FACTOR), sizes


pair_curve = lru_cache(maxsize=256)(PairCurve)
