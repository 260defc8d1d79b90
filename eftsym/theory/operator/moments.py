"""The three averages over a Gaussian pair that a layer needs, at every lag or for every pair of points."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.certify.points import sign_inside
from eftsym.core.vocabulary import x
from eftsym.theory.dense.pairs.expectations import pair_curve, pair_expectations
from eftsym.theory.dense.variance_map import variance_map
from eftsym.theory.numerics.arithmetic import Array

_QUADRATURE_ERROR = 1e-14


@dataclass(frozen=True, eq=False)
class Moments:
    """E σ(X)σ(Y); E Xσ′(X)σ(Y), averaged with its mirror image; and E σ′(X)σ′(Y). `error` is relative to the largest."""

    values: Array
    scalings: Array
    slopes: Array
    error: float


@lru_cache(maxsize=256)
def is_scale_invariant(activation: Activation) -> bool:
    """Whether σ(ax) = aσ(x) for every a > 0."""
    return (
        activation.is_complete
        and all(
            not sign_inside(piece.stable - x * piece.derivative, piece.low, piece.high) for piece in activation.pieces
        )
        and activation.roughness >= 1
    )


def at_one_variance(activation: Activation, variance: float, gaps: Array) -> Moments:
    """At the correlations 1 − gaps."""
    if not variance:
        # A perturbation of a zero field meets both sides of a kink at 0, each half of the time.
        averages, flat = variance_map(activation), np.ones_like(gaps)
        value = pair_expectations(activation, 0.0, 0.0, 1.0).values
        return Moments(value * flat, 0 * flat, averages.squared_slope(0.0) * flat, averages.error)
    unit = variance if is_scale_invariant(activation) else 1.0
    curve = pair_curve(activation, variance / unit)
    found = curve(1 - gaps)
    return Moments(unit * found.values, unit * found.mixed, found.slopes, curve.error)


def at_any_variances(activation: Activation, first: Array, second: Array, correlations: Array) -> Moments:
    forth, back = (pair_expectations(activation, *pair, correlations) for pair in ((first, second), (second, first)))
    return Moments(forth.values, (forth.mixed + back.mixed) / 2, forth.slopes, _QUADRATURE_ERROR)
