"""Where κ_L(u) ends up with depth, for |u| < 1."""

from collections.abc import Callable

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import exact_scalar, precision, simple_rational
from eftsym.certify.equality import is_zero
from eftsym.core.scalar import Scalar, estimated
from eftsym.gaussian.dual import MEAN, dual_of
from eftsym.numerics.roots import crossings
from eftsym.numerics.wide import Correlation
from eftsym.symbolic.pair_kernels import u
from eftsym.theory.signal.closed_kernel import closed_kernel
from eftsym.theory.signal.depth_kernel import DepthKernel, binary_correlation
from eftsym.theory.signal.regime import Regime

_PLACES = [1e-300, *(1 - 2.0**-bits for bits in (1, 2, 3, 6, 12, 24, 53))]


def limit_correlation(activation: Activation, bias: sympy.Expr, regime: Regime, digits: int) -> Scalar | None:
    """None for a linear activation without bias, which keeps every correlation."""
    if activation.structure.is_linear and bias == 0:
        return None
    if regime != "high-disorder":
        return exact_scalar(sympy.S.One, digits)
    if bias == 0 and dual_of(activation).certified.exact(MEAN) == 0:
        return exact_scalar(sympy.S.Zero, digits)
    return _fixed_point(activation, bias, binary_correlation, 1)


def limit_gap(activation: Activation, bias: sympy.Expr, digits: int) -> Scalar:
    """1 less the limit correlation in the high-disorder regime, accurate relative to itself."""
    if bias == 0 and dual_of(activation).certified.exact(MEAN) == 0:
        return exact_scalar(sympy.S.One, digits)
    found = _fixed_point(activation, bias, lambda gap: Correlation.from_gap(arb(gap)), -1)
    guess = simple_rational(float(found))
    if 0 < guess < 1 and abs(guess - float(found)) <= found.error and (closed := closed_kernel(activation, bias)):
        return exact_scalar(guess, digits) if is_zero((closed.kappa - u).xreplace({u: 1 - guess})) else found
    return found


def _fixed_point(activation: Activation, bias: sympy.Expr, at: Callable[[float], Correlation], side: int) -> Scalar:
    """The place that `at` takes to the limit correlation. Places count up from u = 0 (`side` 1) or from u = 1 (−1)."""
    kernel = DepthKernel(activation, bias)

    def last_rising(margin: int) -> float:
        def rise(place: float) -> float:
            start = at(place)
            image, _, error = kernel.step(start)
            change = image.value - start.value if start.value < 0.5 else start.gap - image.gap
            return float((side * change + margin * error) / (place * (1 - place)))

        if rise(_PLACES[0]) <= 0:
            return 0.0
        return next((each.after if margin > 0 else each.before for each in crossings(rise, _PLACES)), 1 - 2.0**-53)

    # κ is convex on [0, 1], so it crosses the diagonal once below 1.
    with precision(kernel.bits):
        low, high = last_rising(-1), last_rising(1)
    return estimated((low + high) / 2, (high - low) / 2 + high * 2.0**-52)
