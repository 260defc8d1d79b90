"""The one mesh: panels on which an activation is a polynomial, to the accuracy that a Gauss rule needs."""

import math
from functools import cache, lru_cache

import numpy as np
from flint import arb

from eftsym.core.errors import InputError, UndecidedError
from eftsym.gaussian.features import features_of
from eftsym.gaussian.mesh_checks import held_error
from eftsym.gaussian.pairs.rule import Axis, line_rule
from eftsym.gaussian.profile import Profile, rounded_up
from eftsym.gaussian.variance_map import variance_map
from eftsym.gaussian.variance_rule import SECOND, SLOPE
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.interpolation import fit

_TERMS_PER_NODE = 1.4  # A Gauss rule is exact to twice as many terms as it has nodes.
_LARGEST = 1e300
_LEAST_RADIUS = 8.8
_PROBES = np.arange(-38.25, 38.5, 0.5)
_NEGLIGIBLE_LOG = -36.0
_GRADING, _ROUNDING = 8.0, 1e-15
_MOST_PANELS = 300


@lru_cache(maxsize=1024)
def mesh(profile: Profile, reach: float) -> Array:
    """Edges from −reach to reach, for any Gaussian whose weight ends there. It stops short of fractional powers.

    It is fitted to σ′. That resolves σ too, and is not blinded by a large constant in σ.
    """
    arithmetic, cuts = profile.arithmetic, profile.cuts.astype(float)
    terms, features = math.ceil(_TERMS_PER_NODE * arithmetic.nodes), features_of(profile.activation).edges
    gaps = np.zeros(len(profile.bases))
    gaps[list(profile.powers)] = [profile.plain_reach(side) for side in profile.powers]
    bases = profile.bases.astype(float)

    def slopes(points: Array) -> Array:
        sides = profile.sides(points)
        values = np.where(np.abs(points - bases[sides]) < gaps[sides], 0 * points, profile.at(points, 1))
        return np.nan_to_num(values).clip(-_LARGEST, _LARGEST) if arithmetic.is_double else values

    def log_weights(sizes: Array) -> Array:
        return math.log(arithmetic.epsilon) * (sizes / reach) ** 2 / 2

    # What lies nearer the origin has more weight, so a tail that is small beside it needs no panels.
    rungs = np.append(np.outer([-1, 1], 2.0 ** np.arange(-12, math.log2(reach), 0.5)), features[abs(features) < reach])
    rungs = rungs[np.argsort(np.abs(rungs))]
    with np.errstate(all="ignore"):
        masses = np.log(np.abs(slopes(arithmetic.array(rungs)) * rungs)).astype(float) + log_weights(rungs)
    masses = np.fmax.accumulate(np.append(-1e9, masses))
    least = arithmetic.number(1 / arb(_LARGEST) ** (1 if arithmetic.is_double else 10_000))

    def levelled(points: Array, count: int = terms) -> Array:
        values, sizes = slopes(points).reshape(-1, count), np.abs(points.astype(float)).reshape(-1, count)
        near, far = sizes.min(axis=1), sizes.max(axis=1)
        with np.errstate(all="ignore"):
            logs = masses[np.searchsorted(np.abs(rungs), near)] - np.log(far) - log_weights(near)
            return values / np.maximum(np.abs(values).max(axis=1), np.exp(arithmetic.array(logs)) + least)[:, None]

    # The nodes of a very long panel would miss its near end, so panels grow fourfold for as long as σ′ changes.
    ladder = np.outer([-1, 1], 4.0 ** np.arange(1, math.log(reach, 4))).ravel()
    changes = np.diff(levelled(arithmetic.array(np.outer(ladder, [0.25, 1]).ravel()), 2))[:, 0].astype(float)
    ladder = ladder[(np.abs(changes) > 32 * arithmetic.epsilon) & profile.is_curved[profile.sides(ladder)]]
    first = np.unique(np.concatenate([cuts, bases + profile.directions * gaps, features, ladder]).clip(-reach, reach))
    first = np.union1d(first, [-reach, reach])
    if not profile.is_curved.any():
        return first
    return fit(levelled, arithmetic.array(first), arithmetic, scale=1, terms=terms).edges.astype(float)


def radius_of(profile: Profile, scale: float) -> float:
    """Beyond it σ(scale·z)² has no weight for a standard Gaussian z."""
    probes = np.append(_PROBES, features_of(profile.activation).between(*(scale * _PROBES[[0, -1]])) / scale)
    with np.errstate(all="ignore"):
        logs = 2 * np.log(np.abs(profile.values(scale * probes))) - probes**2 / 2
    finite = logs < math.inf
    peak = logs[finite].max(initial=-math.inf)
    radius = np.abs(probes[finite & (logs > peak + _NEGLIGIBLE_LOG)]).max(initial=0) + 0.5
    if not finite[np.abs(probes) <= radius].all() or (radius > _PROBES[-1] and peak > -600):
        raise InputError("overflow", f"at the variance {scale**2:.6g} the activation is too large to average")
    return max(float(radius), _LEAST_RADIUS)


class Axes:
    """The mesh in z = x/scale for a plain Gauss rule. Each octave is held against the variance map on first use."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._averages = profile, variance_map(profile.activation)
        self._in_x = cache(self._edges_and_corners)
        self._mismatches: dict[float, float] = {}

    @property
    def error(self) -> float:
        return max([self._averages.error, *self._mismatches.values()])

    def at(self, scale: float) -> Axis:
        if scale == 0:
            return Axis(_LEAST_RADIUS, np.empty(0), np.empty(0))
        radius = radius_of(self._profile, scale)
        reach = rounded_up(radius * scale)
        axis = Axis(radius, *(part[np.abs(part) < radius * scale] / scale for part in self._in_x(reach)))
        if np.bincount(np.searchsorted(axis.corners, axis.edges), minlength=1).max() > _MOST_PANELS:
            raise UndecidedError(
                "resolution", f"at this variance the formula varies too fast to be resolved in {_MOST_PANELS} panels"
            )
        if reach not in self._mismatches:
            self._mismatches[reach] = self._mismatch(axis, scale)
        return axis

    def _edges_and_corners(self, reach: float) -> tuple[Array, Array]:
        profile = self._profile.out_to(reach)
        graded = [_graded(profile, side, reach) for side, power in profile.powers.items() if power < math.inf]
        corners = np.array([float(corner.point) for corner in profile.activation.breakpoints])
        return np.unique(np.concatenate([mesh(profile, reach), *graded])), corners

    def _mismatch(self, axis: Axis, scale: float) -> float:
        (points, weights), sigma = line_rule(axis.edges, axis.radius), self._profile
        with np.errstate(all="ignore"):
            found = [np.square(part(scale * points) * np.sqrt(weights)).sum() for part in (sigma.values, sigma.slopes)]
        # At a cusp the mesh stops short of the point itself, where only E σ′² has weight.
        columns = [SECOND, SLOPE][: 1 + bool(sigma.activation.roughness >= 1)]
        return held_error(found, self._averages.averages(scale**2)[columns].tolist(), scale**2)


def _graded(profile: Profile, side: int, reach: float) -> Array:
    """Edges that close in on a fractional power until what is left has no weight, even in σ′²."""
    corner, power, start = profile.bases[side], 1 + profile.powers[side], min(profile.plain_reach(side), reach)
    decay = min(power, 2 * power - 1) if power > 0.5 else 0.5
    finest = max(min(profile.lengths[side], reach, 1.0) * _ROUNDING ** (1 / max(decay, 0.25)), abs(corner) * 2.0**-42)
    return corner + profile.directions[side] * start / _GRADING ** np.arange(1 + math.log(start / finest, _GRADING))
