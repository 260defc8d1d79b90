"""Where κ_L(u) ends up with depth, for |u| < 1."""

import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.balls import exact_scalar, precision
from eftsym.core.scalar import Scalar, estimated
from eftsym.gaussian.dual import MEAN, dual_of
from eftsym.numerics.roots import crossings
from eftsym.theory.signal.depth_kernel import DepthKernel, binary_correlation
from eftsym.theory.signal.regime import Regime

_CORRELATIONS = [1e-300, *(1 - 2.0**-bits for bits in (1, 2, 3, 6, 12, 24, 53))]


def limit_correlation(activation: Activation, bias: sympy.Expr, regime: Regime, digits: int) -> Scalar | None:
    """None for a linear activation without bias, which keeps every correlation."""
    if activation.structure.is_linear and bias == 0:
        return None
    if regime != "high-disorder":
        return exact_scalar(sympy.S.One, digits)
    if bias == 0 and dual_of(activation).certified.exact(MEAN) == 0:
        return exact_scalar(sympy.S.Zero, digits)
    kernel = DepthKernel(activation, bias)

    def last_rising(margin: int) -> float:
        def rise(u: float) -> float:
            start = binary_correlation(u)
            image, _, error = kernel.step(start)
            return float(((image.value - u if u < 0.5 else start.gap - image.gap) + margin * error) / (u * (1 - u)))

        if rise(_CORRELATIONS[0]) <= 0:
            return 0.0
        return next(
            (each.after if margin > 0 else each.before for each in crossings(rise, _CORRELATIONS)), 1 - 2.0**-53
        )

    # κ is convex on [0, 1], so it crosses the diagonal once below 1.
    with precision(kernel.bits):
        low, high = last_rising(-1), last_rising(1)
    return estimated((low + high) / 2, (high - low) / 2 + high * 2.0**-52)
