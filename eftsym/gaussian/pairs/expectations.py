"""E σ(X)σ(Y), E σ′(X)σ′(Y) and E Xσ′(X)σ(Y) for any centred Gaussians and activation, by plain quadrature.

A jump of σ counts as a point mass of σ′. At zero variance σ is σ(0), and σ′ the mean of its two sides. Errors are
about 1e-14 of the Cauchy–Schwarz bound. A pair costs about a millisecond, and more at a fractional power.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.gaussian.pairs.quadrature import pair_rule
from eftsym.gaussian.pairs.rule import Axis, line_rule
from eftsym.gaussian.profile import Profile, profile_of
from eftsym.numerics.arithmetic import Array

_MET = 1e-13


class PairExpectations(NamedTuple):
    values: Array
    """E σ(X)σ(Y)"""
    slopes: Array
    """E σ′(X)σ′(Y), which is infinite where two jumps or cusps coincide"""
    mixed: Array
    """E Xσ′(X)σ(Y), averaged with its mirror"""


def pair_expectations(activation: Activation, q1: ArrayLike, q2: ArrayLike, u: ArrayLike) -> PairExpectations:
    """At variances `q1`, `q2` and correlation `u`, which are broadcast together."""
    sigma = profile_of(activation)
    laws = np.stack(np.broadcast_arrays(np.sqrt(q1), np.sqrt(q2), np.clip(u, -1.0, 1.0)), axis=-1)
    distinct, places = np.unique(laws.reshape(-1, 3), axis=0, return_inverse=True)
    found = np.array([_one_pair(sigma, s1, s2, 1 - abs(u), u < 0) for s1, s2, u in distinct.tolist()]).reshape(-1, 3)
    return PairExpectations(*(column[places].reshape(laws.shape[:-1]) for column in found.T))


def _one_pair(sigma: Profile, s1: float, s2: float, gap: float, negative: bool) -> Array:
    """The three expectations at deviations `s1`, `s2` and the correlation ±(1 − gap)."""
    axes = sigma.axis(s1), sigma.axis(s2)
    sums = np.zeros(3)
    for a, b, weights in pair_rule(*axes, gap if s1 and s2 else 0.0, negative):
        x, y = s1 * a, s2 * b
        left, first, slopes = sigma.values(x[:, 0]), sigma.slopes(x[:, 0]), sigma.slopes(y)
        right, second, mixed = ((weights * part).sum(axis=1) for part in (sigma.values(y), slopes, y * slopes))
        sums += left @ right, first @ second, ((x[:, 0] * first) @ right + left @ mixed) / 2
    if s1 and s2:
        return sums + _singular_parts(sigma, (s1, s2), axes, gap, negative)
    mean_slope = sigma.slope_at_zero if s1 == s2 else _mean_slope(sigma, s1 + s2)
    sums[1] = sigma.slope_at_zero * mean_slope if mean_slope else 0.0
    masses = _masses(sigma, s1 + s2, axes[s2 > 0])
    sums[2] += sum(mass * place for place, mass in masses) * sigma.values(np.zeros(1))[0] / 2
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
        return float(function(scale * mean + np.array([-1, 1]) * (1e-15 * abs(scale * mean) + 1e-300)).mean())
    points, weights = line_rule((axis.edges - mean) / deviation, axis.radius)
    return float(function(scale * (mean + deviation * points)) @ weights)


def _singular_parts(
    sigma: Profile, scales: tuple[float, float], axes: tuple[Axis, Axis], gap: float, negative: bool
) -> Array:
    """What the point masses of σ′ add, and the divergence where two cusps coincide."""
    u, sine = (gap - 1 if negative else 1 - gap), math.sqrt(gap * (2 - gap))
    parts = np.zeros(3)
    for own, other in ((0, 1), (1, 0)):
        facings = sigma.jumps(scales[other] * axes[other].radius)
        for place, mass in _masses(sigma, scales[own], axes[own]):
            centre = u * place / scales[own]
            # Two jumps that meet to within rounding must each find the other at its middle.
            meetings = (z for facing, _ in facings if math.isclose(z := facing / scales[other], centre, rel_tol=_MET))
            law = scales[other], axes[other], centre if sine else next(meetings, centre), sine
            parts[1] += mass * _given(sigma.slopes, *law)
            parts[2] += mass * place * _given(sigma.values, *law) / 2
            if own == 0:
                for facing, height in facings:
                    parts[1] += mass * height * _density(facing / scales[1] - law[2], sine) / scales[1]
    if gap == 0:
        cusps = [float(corner.point) for corner in sigma.activation.breakpoints if 0 < corner.roughness <= 0.5]
        for place in (one for one in cusps for two in cusps if u * one / scales[0] == two / scales[1]):
            near = (place + 1e-9) * np.array([1, u * scales[1] / scales[0]])
            parts[1] = math.copysign(math.inf, sigma.slopes(near).prod())
    return parts
