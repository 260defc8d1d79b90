"""Mehler's series of E σ′(X)σ′(Y), for correlations well inside (−1, 1)."""

import math

import numpy as np
from flint import arb

from eftsym.theory.numerics.arithmetic import Array
from eftsym.theory.numerics.profile import Profile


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
    for order in range(count):
        coefficients.append(masses @ current if len(points) else 0)
        below, above = arithmetic.number(arb(order).sqrt()), arithmetic.number(arb(order + 1).rsqrt())
        previous, current = current, (points * current - previous * below) * above
        if order % 16 == 0:
            previous, current = arithmetic.midpoints(previous), arithmetic.midpoints(current)
    return arithmetic.array(coefficients)
