"""How noisy one finite layer is. That decides how long a variance lasts, and which checks can be trusted."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.certify.integrals import FEW_EVALUATIONS, MOST_EVALUATIONS
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.dual import dual_of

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
    if not dual_of(activation).has_finite_slope or activation.roughness <= sympy.Rational(5, 6):
        return Noise(math.inf, math.inf)
    return _noise(activation, 1, (1, 3, 15))


class Drift(NamedTuple):
    """The variance's standard deviation between networks settles at `spread`, and is ½ at `depth`; either may be ∞."""

    spread: float
    depth: float


def drift(activation: Activation, bias: float, chi: float, width: int) -> Drift | None:
    """Of the unit variance, by summing the vertex's geometric series in χ∥². None without σ's higher moments."""
    noise = _noise(activation, 0, (1, 1, 1), FEW_EVALUATIONS).variance
    if not math.isfinite(noise):
        return None
    step, gain = (1 - bias) ** 2 * noise / width, chi * chi - 1
    spread = math.sqrt(step / -gain) if gain < 0 else math.inf
    if spread <= 0.5 or not step:
        return Drift(spread if step else 0.0, math.inf)
    steps = 0.25 / step
    return Drift(spread, math.log1p(steps * gain) / math.log1p(gain) if gain > -1 and gain else steps)


def _noise(
    activation: Activation, order: int, factors: tuple[int, int, int], evaluations: int = MOST_EVALUATIONS
) -> Noise:
    try:
        moments = activation.enclose(
            lambda *piece: [piece[order] ** power for power in (2, 4, 6)], _BITS, evaluations=evaluations
        )
    except UndecidedError:
        return Noise(math.inf, math.inf)
    with precision(2 * _BITS):
        if not moments[0] > 0:
            return Noise(0.0, 0.0)
        second, third = (factors[k] * moments[k] / moments[0] ** (k + 1) for k in (1, 2))
        if not second - 1 > 1e-4:
            return Noise(0.0, 0.0)
        return Noise(float(second - 1), float(abs(third - 3 * second + 2) / (second - 1) ** 1.5))
