"""The three averages over a Gaussian pair that a layer needs, at every lag of a stationary field."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.points import sign_inside
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.theory.dense.pairs.expectations import pair_curve, pair_expectations
from eftsym.theory.dense.pairs.integrand import integrand
from eftsym.theory.dense.variance_map import variance_map
from eftsym.theory.numerics.arithmetic import Array
from eftsym.theory.operator import mehler

QUADRATURE_ERROR = 1e-14

_NODES_OF_A_CURVE = 48
_STEEP_VARIANCE = 1e4


@dataclass(frozen=True, eq=False)
class Moments:
    """E σ(X)σ(Y); E Xσ′(X)σ(Y), averaged with its mirror; and E σ′(X)σ′(Y). `error` is relative to the largest."""

    values: Array
    scalings: Array
    slopes: Array
    error: float


@lru_cache(maxsize=256)
def is_scale_invariant(activation: Activation) -> bool:
    """Whether σ(ax) = aσ(x) for every a > 0."""
    if not (activation.is_complete and activation.roughness >= 1):
        return False
    return not any(sign_inside(each.stable - x * each.derivative, each.low, each.high) for each in activation.pieces)


def smooth_coefficients(activation: Activation, variances: Array) -> Array | None:
    return mehler.hermite_coefficients(activation, variances) if activation.roughness == sympy.oo else None


def at_one_variance(activation: Activation, variance: float, correlations: Array) -> Moments:
    """Raises OverflowError where a double cannot hold them."""
    if not variance:
        # A perturbation of a zero field meets both sides of a kink at 0, each half of the time.
        averages, flat = variance_map(activation), np.ones_like(correlations)
        value = integrand(activation).values(np.zeros(1))[0]
        return Moments(value**2 * flat, 0 * flat, averages.squared_slope(0.0) * flat, averages.error)
    if (coefficients := smooth_coefficients(activation, np.array([variance]))) is not None:
        plain, scaled, slope = coefficients[..., 0]
        values, scalings, slopes = mehler.power_series(np.stack([plain**2, plain * scaled, slope**2]), correlations)
        return Moments(values, scalings, slopes, mehler.ERROR)
    if is_scale_invariant(activation):
        curve = pair_curve(activation, 1.0)
        unit = curve(correlations)
        return Moments(variance * unit.values, variance * unit.mixed, unit.slopes, curve.error)
    try:
        return _by_quadrature(activation, variance, correlations)
    except InputError as error:
        raise OverflowError if error.cause == "overflow" else error from None


def _by_quadrature(activation: Activation, variance: float, correlations: Array) -> Moments:
    """A curve is worth fitting only for more correlations than it has nodes. Steep activations need many."""
    is_steep = variance > _STEEP_VARIANCE or not (activation.roughness.is_Integer or activation.roughness.is_infinite)
    if len(np.unique(correlations)) <= _NODES_OF_A_CURVE * (10 if is_steep else 1):
        found, error = pair_expectations(activation, variance, variance, correlations), QUADRATURE_ERROR
    else:
        curve = pair_curve(activation, variance)
        found, error = curve(correlations), curve.error
    return Moments(found.values, found.mixed, found.slopes, error)
