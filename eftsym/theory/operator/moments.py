"""The three averages over a Gaussian pair that a layer needs, at every lag of a stationary field."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.points import sign_inside
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.theory.dense.pairs.expectations import pair_curve
from eftsym.theory.dense.pairs.integrand import integrand
from eftsym.theory.dense.variance_map import variance_map
from eftsym.theory.numerics.arithmetic import Array
from eftsym.theory.operator import mehler

QUADRATURE_ERROR = 1e-14


@dataclass(frozen=True, eq=False)
class Moments:
    """E σ(X)σ(Y); E Xσ′(X)σ(Y), averaged with its mirror; and E σ′(X)σ′(Y). `error` is relative to the largest."""

    values: Array
    scalings: Array
    slopes: Array
    error: float


@lru_cache(maxsize=256)
def homogeneity(activation: Activation) -> float | None:
    """The p for which σ(ax) = aᵖσ(x) for every a > 0: the order of its breakpoint, or 1 if it has none."""
    degree = activation.roughness if activation.roughness.is_finite else sympy.S.One
    if not activation.is_complete or any(float(corner.point) for corner in activation.breakpoints):
        return None
    misses = (
        sign_inside(degree * each.stable - x * each.derivative, each.low, each.high) for each in activation.pieces
    )
    return None if any(misses) else float(degree)


def is_scale_invariant(activation: Activation) -> bool:
    """Whether σ(ax) = aσ(x) for every a > 0."""
    return homogeneity(activation) == 1


def smooth_coefficients(activation: Activation, variances: Array) -> Array | None:
    return mehler.hermite_coefficients(activation, variances) if activation.roughness == sympy.oo else None


def at_one_variance(activation: Activation, variance: float, correlations: Array, has_slopes: bool = True) -> Moments:
    """Raises OverflowError where a double cannot hold them. Without `has_slopes` the slopes may be NaN."""
    if not variance:
        # A perturbation of a zero field meets both sides of a kink at 0, each half of the time.
        averages, flat = variance_map(activation), np.ones_like(correlations)
        value = integrand(activation).values(np.zeros(1))[0]
        return Moments(value**2 * flat, 0 * flat, averages.squared_slope(0.0) * flat, averages.error)
    if (coefficients := smooth_coefficients(activation, np.array([variance]))) is not None:
        plain, scaled, slope = coefficients[..., 0]
        values, scalings, slopes = mehler.power_series(np.stack([plain**2, plain * scaled, slope**2]), correlations)
        return Moments(values, scalings, slopes, mehler.ERROR)
    degree = homogeneity(activation)
    try:
        curve = pair_curve(activation, variance if degree is None else 1.0, has_slopes)
        found = curve(correlations)
    except InputError as error:
        raise OverflowError if error.cause == "overflow" else error from None
    size, steepness = (1.0, 1.0) if degree is None else (variance**degree, variance ** (degree - 1))
    return Moments(size * found.values, size * found.mixed, steepness * found.slopes, curve.error)
