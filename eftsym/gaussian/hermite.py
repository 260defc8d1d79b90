"""Hermite polynomials, and Mehler's series of E σ′(X)σ′(Y)."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from flint import arb
from numpy.polynomial.polynomial import polyval

from eftsym.core.progress import tracked
from eftsym.gaussian.profile import Profile
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array

_MOST_TERMS = 8_000


def hermite_rows(points: Array, factors: Array, arithmetic: Arithmetic = DOUBLES) -> Iterator[Array]:
    """`factors` times He_k/√k! at the points, for k = 0, 1, …. Factors that fall like √φ keep the rows bounded."""
    previous, current = 0 * factors, factors
    for order in itertools.count():
        yield current
        if arithmetic.is_double:
            below, above = math.sqrt(order), 1 / math.sqrt(order + 1)
        else:
            below, above = arithmetic.number(arb(order).sqrt()), arithmetic.number(arb(order + 1).rsqrt())
        previous, current = current, (points * current - previous * below) * above
        if order % 16 == 0:
            previous, current = arithmetic.midpoints(previous), arithmetic.midpoints(current)


def hermite_coefficients(profile: Profile, count: int) -> Array:
    """E σ′(Z) He_k(Z)/√k! for k < count. A jump counts as a point mass of σ′."""
    arithmetic = profile.arithmetic
    points, weights, values = profile.measure(arithmetic.nodes / (2 * math.sqrt(count)))
    points = np.concatenate([points, arithmetic.array(place for place, _ in profile.jumps)])
    masses = np.concatenate([weights * values, arithmetic.array(height for _, height in profile.jumps)])
    half_gaussian = np.exp(-(points**2) / 4)
    masses = masses * half_gaussian / arithmetic.number((2 * arb.pi()).sqrt())
    rows, orders = hermite_rows(points, half_gaussian, arithmetic), tracked("Summing Mehler's series", range(count))
    return arithmetic.array([masses @ next(rows) if len(points) else 0 for _ in orders])


def converged_squares(profile: Profile, squares: Array, total: arb) -> Array | None:
    """Lengthen the squared coefficients until they sum to `total`, as Parseval requires; None if too many."""
    epsilon = profile.arithmetic.epsilon
    while True:
        missing, last = abs(float(1 - squares.sum() / total)), float(squares[-len(squares) // 8 :].sum() / total)
        if missing < 1024 * epsilon and last < epsilon / 4:
            return squares
        # Poles off the real line make the squares fall like exp(−c√k).
        growth = 1.2 * (math.log(epsilon / 4) / math.log(max(missing, last))) ** 2 if missing < 1e-3 else 4
        count = math.ceil(max(growth, 1.25) * len(squares))
        if count > _MOST_TERMS:
            return None
        squares = hermite_coefficients(profile, count) ** 2


def series_near_end(coefficients: Array, distances: Array, side: int) -> Array:
    """Σ c_k u^k at u = side·(1 − distance). In doubles, powers come from the distance: rounding u blurs it."""
    if coefficients.dtype == object:
        return polyval(side * (1 - distances), coefficients)
    orders = np.arange(len(coefficients))
    return np.exp(np.log1p(-distances)[:, None] * orders) @ (coefficients * side**orders)
