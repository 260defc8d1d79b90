"""How noisy one finite layer is: what decides which checks against samples can be trusted."""

import math
from dataclasses import dataclass

import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.core.errors import UndecidedError
from eftsym.theory.dense.averages import has_finite_slope

_BITS = 30


@dataclass(frozen=True)
class Noise:
    """The variance and the skewness of one neuron's term, relative to its mean. Either may be infinite."""

    variance: float
    skewness: float


def value_noise(activation: Activation) -> Noise:
    """Of σ(Z)²."""
    return _noise(activation, 0, (1, 1, 1))


def slope_noise(activation: Activation) -> Noise:
    """Of (σ(X) − σ(Y))² for close inputs, which is σ′(Z)² times the square of another Gaussian."""
    if not has_finite_slope(activation) or activation.roughness <= sympy.Rational(5, 6):
        return Noise(math.inf, math.inf)
    return _noise(activation, 1, (1, 3, 15))


def _noise(activation: Activation, order: int, factors: tuple[int, int, int]) -> Noise:
    try:
        moments = activation.enclose(lambda *piece: [piece[order] ** power for power in (2, 4, 6)], _BITS)
    except UndecidedError:
        return Noise(math.inf, math.inf)
    with precision(2 * _BITS):
        if not moments[0] > 0:
            return Noise(0.0, 0.0)
        second, third = (factors[k] * moments[k] / moments[0] ** (k + 1) for k in (1, 2))
        if not second - 1 > 1e-4:
            return Noise(0.0, 0.0)
        return Noise(float(second - 1), float(abs(third - 3 * second + 2) / (second - 1) ** 1.5))
