"""Many pairs at once for a continuous σ whose pieces are at most quadratic, such as hardtanh, ReLU6 and hardswish.

Let f(z) = σ(s₁z) and g(z) = σ(s₂z). By Price's theorem, each derivative of E fg in the correlation falls on f and g.
Here f″ is a step function plus point masses, so E fg is its Taylor polynomial at the correlation 1, plus one integral
over the angle for each two corners. The terms shrink with the angle, so close pairs keep their digits.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy  # Which loads the slow `scipy.special` on its first use.
import sympy
from numpy.polynomial import legendre
from numpy.typing import NDArray

from eftsym.activation.activation import Activation
from eftsym.core.vocabulary import x
from eftsym.gaussian.pairs.rule import line_rules
from eftsym.numerics.arithmetic import Array

_MOST_CORNERS = 8
_RADIUS, _FARTHEST_CORNER = 9.2, 12.0
_LOG_PANEL = 1.25
_NODES, _WEIGHTS = legendre.leggauss(16)
_NODES, _WEIGHTS = (1 + _NODES) / 2, _WEIGHTS / 2
_REACH = 26.0  # Corners farther apart than this many times tan(θ/2) do not feel each other.
_LEAST_SHARE = 1e-16

Indices = NDArray[np.intp]


class Corner(NamedTuple):
    """Its place, and the jumps of the first and second derivatives there."""

    place: Array
    kink: Array
    bend: Array


@dataclass(frozen=True, eq=False)
class Spline:
    """`curvatures` holds σ″ on each piece."""

    places: Array
    kinks: Array
    curvatures: Array

    def rules(self, first: Array, second: Array) -> tuple[Array, Array]:
        """For each pair of deviations, a row of points and weights for one Gaussian, split at the corners of both."""
        return line_rules(np.hstack([self.places / first[:, None], self.places / second[:, None]]), _RADIUS)

    def turned(self, first: Array, second: Array, gaps: Array) -> tuple[Array, Array, Array]:
        """From the correlation 1 to 1 − gap ≥ 0: how far E fg rises above its tangent, and what E f′g′ loses.

        The third array is the size of the terms that were added. A negative deviation mirrors its function.
        """
        left, right = self._corners(first), self._corners(second)
        starts = [self.curvatures[np.where(scales > 0, 0, -1)] * scales**2 for scales in (first, second)]
        parts = [np.array([gaps**2 / 2, gaps]) * term for term in _terms_at_one(left, right, *starts)]
        parts += [_interaction(one, other, gaps) for one, other in product(left, right)]
        excesses, losses = np.sum(parts, axis=0)
        return excesses, losses, np.abs(parts)[:, 1].sum(axis=0)

    def _corners(self, scales: Array) -> list[Corner]:
        return [
            Corner(place / scales, kink * np.abs(scales), bend * scales * np.abs(scales))
            for place, kink, bend in zip(self.places, self.kinks, np.diff(self.curvatures), strict=True)
        ]


@lru_cache(maxsize=64)
def spline(activation: Activation) -> Spline | None:
    """None unless σ is such a function, with a corner away from 0."""
    places = [float(corner.point) for corner in activation.breakpoints]
    pieces = [piece.expression for piece in activation.resolved]
    if not (activation.is_complete and activation.roughness >= 1 and any(places) and len(places) <= _MOST_CORNERS):
        return None
    if not all(piece.is_polynomial(x) and sympy.degree(piece, x) <= 2 for piece in pieces):
        return None
    kinks = [(right - left).diff(x).subs(x, at) for at, left, right in zip(places, pieces, pieces[1:], strict=False)]
    curvatures = [sympy.expand(piece).diff(x, 2) for piece in pieces]
    return Spline(*(np.array([float(value) for value in part]) for part in (places, kinks, curvatures)))


def _density(points: Array) -> Array:
    return np.exp(-np.square(points.clip(-40, 40)) / 2) / math.sqrt(2 * math.pi)


def _terms_at_one(left: list[Corner], right: list[Corner], left_start: Array, right_start: Array) -> list[Array]:
    """Those of E f″g″ at the correlation 1, but for the meetings of two masses. f″ and g″ start as given at −∞."""
    terms = [left_start * right_start]
    terms += [a.bend * b.bend * scipy.special.ndtr(-np.maximum(a.place, b.place)) for a, b in product(left, right)]
    for own, others, start in ((left, right, right_start), (right, left, left_start)):
        for a in own:
            curvature = start + sum(b.bend * np.heaviside(a.place - b.place, 0.5) for b in others)
            terms += [a.kink * _density(a.place) * curvature, a.bend * scipy.special.ndtr(-a.place) * start]
    return terms


def _interaction(first: Corner, second: Corner, gaps: Array) -> Array:
    """What two corners add to the excess and the loss. Panels in log tan(t/2) run down until the two part."""
    sums, tops = np.zeros((2, len(gaps))), np.sqrt(gaps / (2 - gaps))

    def add(live: Indices, shares: Array, weights: Array) -> None:
        a, b = (Corner(*(part[live] for part in corner)) for corner in (first, second))
        sums[:, live] += weights @ _integrands(a, b, gaps[live], tops[live] * shares[:, None])

    is_felt = (np.maximum(np.abs(first.place), np.abs(second.place)) < _FARTHEST_CORNER) & (gaps > 0)
    # Corners that coincide never part, but then nothing steepens, and one even panel reaches 0.
    is_tied = is_felt & (first.place == second.place)
    floors = np.maximum(np.abs(first.place - second.place) / _REACH, tops * np.where(is_tied, 0.5, _LEAST_SHARE))
    while len(live := np.flatnonzero(is_felt & (tops > floors))):
        add(live, np.exp(-_LOG_PANEL * _NODES), _LOG_PANEL * _WEIGHTS)
        tops[live] *= math.exp(-_LOG_PANEL)
    add(np.flatnonzero(is_tied), _NODES, _WEIGHTS / _NODES)
    return sums


def _integrands(a: Corner, b: Corner, gaps: Array, tangents: Array) -> Array:
    squares = tangents**2
    sines = 2 * tangents / (1 + squares)  # Also dt/d log tan(t/2).
    rests = gaps - sines * tangents
    exponents = ((a.place - b.place) ** 2 / squares + (a.place + b.place) ** 2) * (1 + squares) / -8
    densities = np.exp(exponents.clip(-200)) * sines / (2 * math.pi)
    masses = a.kink * b.kink * densities
    if not (a.bend.any() or b.bend.any()):
        return np.array([rests * masses, masses])
    for own, other in ((a, b), (b, a)):
        apart = own.place - other.place
        beyond = scipy.special.ndtr(apart / sines - own.place * tangents) - np.heaviside(apart, 0.5)
        masses += own.kink * other.bend * _density(own.place) * beyond * sines**2
    steps = a.bend * b.bend * densities * rests
    return np.array([rests * (masses - steps / 2), masses - steps])
