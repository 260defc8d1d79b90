"""How noisy one finite layer is. That decides how long a variance lasts, and which checks can be trusted."""

import math
from dataclasses import dataclass

from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.certify.integrals import FEW_EVALUATIONS, MOST_EVALUATIONS
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.dual import dual_of
from eftsym.symbolic import stack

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
    if not dual_of(activation).has_finite_slope or not activation.has_integrable_slope(6):
        return Noise(math.inf, math.inf)
    return _noise(activation, 1, (1, 3, 15))


class Drift:
    """The variance of K(x, x) between networks of unit variance: the vertex over the width, summed over the depth."""

    def __init__(self, cw: float, spread: float, chi: float | arb, width: int) -> None:
        """`spread` is Var σ². A χ∥ that is near 1 keeps its digits as a ball."""
        self._noise = stack.next_vertex(cw, spread, 0, 0) / width
        self._excess = float(stack.next_vertex(cw, 0, chi, 1) - 1)

    @property
    def limit(self) -> float:
        """Where it settles, which may be ∞."""
        return self._noise and (self._noise / -self._excess if self._excess < 0 else math.inf)

    def depth_at(self, level: float) -> float:
        """Where its geometric series reaches that level, which may be ∞."""
        if self.limit <= level and self._noise < level:
            return math.inf
        steps, excess = level / self._noise, self._excess
        return math.log1p(steps * excess) / math.log1p(excess) if excess > -1 and excess else steps


def drift(activation: Activation, bias: float, chi: float, width: int) -> Drift | None:
    """None without σ's higher moments."""
    spread = _noise(activation, 0, (1, 1, 1), FEW_EVALUATIONS).variance
    return Drift(stack.unit_weight(bias, 1), spread, chi, width) if math.isfinite(spread) else None


def _noise(
    activation: Activation, order: int, factors: tuple[int, int, int], evaluations: int = MOST_EVALUATIONS
) -> Noise:
    try:
        moments = dual_of(activation).certified.even_moments(order, _BITS, evaluations)
    except UndecidedError:
        return Noise(math.inf, math.inf)
    with precision(2 * _BITS):
        if not moments[0] > 0:
            return Noise(0.0, 0.0)
        second, third = (factors[k] * moments[k] / moments[0] ** (k + 1) for k in (1, 2))
        if not second - 1 > 1e-4:
            return Noise(0.0, 0.0)
        return Noise(float(second - 1), float(abs(third - 3 * second + 2) / (second - 1) ** 1.5))
