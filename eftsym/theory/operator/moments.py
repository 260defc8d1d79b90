"""The three averages over a Gaussian pair that a layer needs, at every lag of a stationary field."""

from dataclasses import dataclass

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.core.errors import InputError
from eftsym.gaussian.dual import SQUARED_SLOPE, dual_of
from eftsym.gaussian.pairs import mehler
from eftsym.gaussian.pairs.expectations import pair_curve
from eftsym.numerics.arithmetic import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """E σ(X)σ(Y); E Xσ′(X)σ(Y), averaged with its mirror; and E σ′(X)σ′(Y). `error` is relative to the largest."""

    values: Array
    scalings: Array
    slopes: Array
    error: float


def smooth_coefficients(activation: Activation, variances: Array) -> Array | None:
    return mehler.hermite_coefficients(activation, variances) if activation.roughness == sympy.oo else None


def at_one_variance(activation: Activation, variance: float, correlations: Array, has_slopes: bool = True) -> Moments:
    """Raises OverflowError where a double cannot hold them. Without `has_slopes` the slopes may be NaN."""
    if not variance:
        # A perturbation of a zero field meets both sides of a kink at 0, each half of the time.
        averages, flat = dual_of(activation), np.ones_like(correlations)
        value = dual_of(activation).profile.values(np.zeros(1))[0]
        return Moments(value**2 * flat, 0 * flat, averages.mean(SQUARED_SLOPE, 0.0) * flat, averages.error)
    if (coefficients := smooth_coefficients(activation, np.array([variance]))) is not None:
        plain, scaled, slope = coefficients[..., 0]
        values, scalings, slopes = mehler.power_series(np.stack([plain**2, plain * scaled, slope**2]), correlations)
        return Moments(values, scalings, slopes, mehler.ERROR)
    degree = float(power.degree) if (power := activation.structure.homogeneous) else None
    try:
        curve = pair_curve(activation, variance if degree is None else 1.0, has_slopes)
        found = curve(correlations)
    except InputError as error:
        raise OverflowError if error.cause == "overflow" else error from None
    size, steepness = (1.0, 1.0) if degree is None else (variance**degree, variance ** (degree - 1))
    return Moments(size * found.values, size * found.mixed, steepness * found.slopes, curve.error)
