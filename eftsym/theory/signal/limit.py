"""Where κ_L(u) ends up with depth, for |u| < 1."""

from collections.abc import Callable

import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.balls import exact_scalar, precision
from eftsym.core.scalar import Scalar, estimated
from eftsym.gaussian.dual import MEAN, dual_of
from eftsym.theory.signal.depth_kernel import DepthKernel, binary_correlation
from eftsym.theory.signal.regime import Regime

_BISECTIONS = 64


def limit_correlation(activation: Activation, bias: sympy.Expr, regime: Regime, digits: int) -> Scalar | None:
    """None for a linear activation without bias, which keeps every correlation."""
    if activation.structure.is_linear and bias == 0:
        return None
    if regime != "high-disorder":
        return exact_scalar(sympy.S.One, digits)
    if bias == 0 and dual_of(activation).certified.exact(MEAN) == 0:
        return exact_scalar(sympy.S.Zero, digits)
    kernel = DepthKernel(activation, bias)

    def rises(margin: int) -> Callable[[float], bool]:
        def test(u: float) -> bool:
            start = binary_correlation(u)
            image, _, error = kernel.step(start)
            return bool((image.value - u if u < 0.5 else start.gap - image.gap) + margin * error > 0)

        return test

    # κ is convex on [0, 1], so it crosses the diagonal once below 1.
    with precision(kernel.bits):
        low, high = _last_true(rises(-1)), _last_true(rises(1))
    return estimated((low + high) / 2, (high - low) / 2 + high * 2.0**-52)


def _last_true(holds: Callable[[float], bool]) -> float:
    low, high = 0.0, 0.5
    if holds(high):
        low, high = high, 1.0
    while low == 0 and high > 1e-300:
        low, high = (high / 4, high) if holds(high / 4) else (0.0, high / 4)
    for _ in range(_BISECTIONS if low else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if middle < 1 and holds(middle) else (low, middle)
    return low
