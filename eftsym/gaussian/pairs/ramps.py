"""Pair averages of a piecewise polynomial in closed form, at any two variances and any correlation.

σ is a sum of ramps (±x − c)₊ⁿ/n! that point away from the origin. A product of two ramps follows, by Stein's lemma,
from the probability of a quadrant, which Owen's T function gives.
"""

import math
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import sympy
from numpy.polynomial import Polynomial
from scipy.special import ndtr, owens_t

from eftsym.activation.activation import Activation
from eftsym.core.vocabulary import x
from eftsym.numerics.arithmetic import Array

_HIGHEST_DEGREE, _MOST_PIECES = 4, 8
_ALL_BUT_ZERO, _FARTHEST = 1e-100, 40.0


class Knot(NamedTuple):
    """Σ weights[n] (side·x − distance)₊ⁿ/n!"""

    side: int
    distance: float
    weights: dict[int, float]


@lru_cache(maxsize=64)
def knots_of(activation: Activation) -> tuple[Knot, ...] | None:
    """None unless σ has a few pieces, each a polynomial of low degree."""
    formulas = [piece.expression for piece in activation.pieces]
    if not activation.is_complete or len(formulas) > _MOST_PIECES:
        return None
    if not all(each.is_polynomial(x) and sympy.degree(each, x) <= _HIGHEST_DEGREE for each in formulas):
        return None
    pieces = [Polynomial([float(term) for term in sympy.Poly(each, x).all_coeffs()[::-1]]) for each in formulas]
    places = [float(corner.point) for corner in activation.breakpoints]
    knots = [_knot(side, 0.0, pieces[sum(place < side * 1e-300 for place in places)]) for side in (-1, 1)]
    for place, (left, right) in zip(places, pairwise(pieces), strict=True):
        if place:
            knots.append(_knot(1, place, right - left) if place > 0 else _knot(-1, place, left - right))
    return tuple(knot for knot in knots if knot.weights)


def _knot(side: int, place: float, change: Polynomial) -> Knot:
    weights = {order: side**order * float(change.deriv(order)(place)) for order in range(len(change))}
    return Knot(side, abs(place), {order: weight for order, weight in weights.items() if weight})


def ramp_averages(knots: tuple[Knot, ...], first: Array, second: Array, correlations: Array) -> Array:
    """E σσ, E Xσ′σ averaged with its mirror, and E σ′σ′ without point masses, at deviations `first` and `second`."""
    sums = np.zeros((3, *correlations.shape))
    first, second = first.clip(1e-150), second.clip(1e-150)
    for one, two in product(knots, repeat=2):
        h, k = (
            (knot.distance / scales).clip(_ALL_BUT_ZERO, _FARTHEST) for knot, scales in ((one, first), (two, second))
        )
        moment = _QuadrantMoments(h, k, one.side * two.side * correlations)
        for (i, left), (j, right) in product(one.weights.items(), two.weights.items()):
            size = left * right * first**i * second**j
            sums[0] += size * moment(i, j)
            sums[1] += size * ((i + j) * moment(i, j) + h * moment(i - 1, j) + k * moment(i, j - 1)) / 2
            if i and j:
                sums[2] += (
                    left * right * one.side * two.side * first ** (i - 1) * second ** (j - 1) * moment(i - 1, j - 1)
                )
    return sums


class _QuadrantMoments:
    """E (a − h)₊ⁱ(b − k)₊ʲ/i!j! for standard Gaussians of correlation u, and h, k > 0. Order −1 is a point mass."""

    def __init__(self, h: Array, k: Array, u: Array) -> None:
        self._law = h, k, u, np.sqrt((1 - u) * (1 + u)).clip(_ALL_BUT_ZERO)
        self._known: dict[tuple[int, int], Array] = {}

    def __call__(self, i: int, j: int) -> Array:
        if (i, j) not in self._known:
            self._known[i, j] = self._computed(i, j)
        return self._known[i, j]

    def _computed(self, i: int, j: int) -> Array:
        h, k, u, sine = self._law
        if i < 0:
            return _density(h) * _ramp_mean(j, u * h - k, sine)
        if j < 0:
            return _density(k) * _ramp_mean(i, u * k - h, sine)
        if i:
            return (self(i - 2, j) + u * self(i - 1, j - 1) - h * self(i - 1, j)) / i
        if j:
            return (self(0, j - 2) + u * self(-1, j - 1) - k * self(0, j - 1)) / j
        return (ndtr(-h) + ndtr(-k)) / 2 - owens_t(h, (k - u * h) / (h * sine)) - owens_t(k, (h - u * k) / (k * sine))


def _ramp_mean(order: int, mean: Array, deviation: Array) -> Array:
    """E z₊ⁿ/n! for a Gaussian z."""
    lower, current = deviation * _density(mean / deviation), ndtr(mean / deviation)
    for power in range(1, order + 1):
        lower, current = deviation**2 * current, (mean * current + lower) / power
    return current


def _density(points: Array) -> Array:
    return np.exp(-(points**2) / 2) / math.sqrt(2 * math.pi)
