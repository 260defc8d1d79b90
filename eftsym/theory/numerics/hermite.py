"""Mehler's series of E σ′(X)σ′(Y)."""

import math

import numpy as np
from flint import arb
from numpy.polynomial.polynomial import polyval

from eftsym.core.progress import tracked
from eftsym.theory.numerics.arithmetic import Array
from eftsym.theory.numerics.profile import Profile

_MOST_TERMS = 8_000


def hermite_coefficients(profile: Profile, count: int) -> Array:
    """E σ′(Z) He_k(Z)/√k! for k < count. A jump counts as a point mass of σ′."""
    arithmetic = profile.arithmetic
    points, weights, values = profile.measure(arithmetic.nodes / (2 * math.sqrt(count)))
    points = np.concatenate([points, arithmetic.array(place for place, _ in profile.jumps)])
    masses = np.concatenate([weights * values, arithmetic.array(height for _, height in profile.jumps)])
    # Half of the Gaussian goes into the recurrence, which then stays below 1.
    current = np.exp(-(points**2) / 4)
    masses = masses * current / arithmetic.number((2 * arb.pi()).sqrt())
    previous, coefficients = 0 * current, []
    for order in tracked("Summing Mehler's series", range(count)):
        coefficients.append(masses @ current if len(points) else 0)
        below, above = arithmetic.number(arb(order).sqrt()), arithmetic.number(arb(order + 1).rsqrt())
        previous, current = current, (points * current - previous * below) * above
        if order % 16 == 0:
            previous, current = arithmetic.midpoints(previous), arithmetic.midpoints(current)
    return arithmetic.array(coefficients)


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
