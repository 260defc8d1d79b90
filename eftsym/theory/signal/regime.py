"""Which side of 1 the slope κ′(1) lies on, by proof."""

from dataclasses import dataclass
from typing import Literal, get_args

import sympy

from eftsym.activation.activation import Activation
from eftsym.certify.balls import MOST_BITS, ball, bits_for, sharpened
from eftsym.certify.equality import is_zero
from eftsym.certify.points import sign_of, telling_bits
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.gaussian.dual import SECOND_MOMENT, SQUARED_SLOPE, VARIANCE_RATE, dual_of
from eftsym.symbolic import stack

Regime = Literal["low-disorder", "sparse", "high-disorder"]
REGIMES: tuple[Regime, ...] = get_args(Regime)

_FIRST_BITS = bits_for(20)
_LEAST_LIMIT = bits_for(300)


@dataclass(frozen=True)
class Verdict:
    regime: Regime
    decided_by: Literal["exact", "enclosure"]


def weight_variance(bias: sympy.Expr) -> sympy.Expr:
    """The C_W that keeps the variance at 1."""
    return stack.unit_weight(bias, SECOND_MOMENT)


def slope(bias: sympy.Expr) -> sympy.Expr:
    """κ′(1), where it is finite."""
    return stack.chi_perp(weight_variance(bias), SQUARED_SLOPE)


def variance_slope(bias: sympy.Expr) -> sympy.Expr:
    """χ∥ at variance 1."""
    return stack.chi_parallel(weight_variance(bias), VARIANCE_RATE)


def slope_is_infinite(activation: Activation, bias: sympy.Expr) -> bool:
    return not dual_of(activation).has_finite_slope and bias != 1


def decide(activation: Activation, bias: sympy.Expr, digits: int = limits.DOUBLE_DIGITS) -> Verdict:
    if slope_is_infinite(activation, bias):
        return Verdict("high-disorder", "enclosure" if activation.assumptions else "exact")
    averages = dual_of(activation).certified
    excess = averages.enclosure(slope(bias) - 1, _FIRST_BITS)
    exact = averages.exact(slope(bias) * SECOND_MOMENT - SECOND_MOMENT)
    if exact is not None and not sign_of(excess):
        if is_zero(exact):
            return Verdict("sparse", "exact")
        excess = sharpened(lambda: ball(exact) / ball(averages.exact(SECOND_MOMENT)), 2, MOST_BITS)
    typed_bits = min(telling_bits(activation.expression + bias) // 3, bits_for(limits.DIGITS))
    bits, most = _FIRST_BITS, max(_LEAST_LIMIT, typed_bits, bits_for(digits))
    while exact is None and not sign_of(excess) and bits < most:
        bits = min(3 * bits, most)
        excess = averages.enclosure(slope(bias) - 1, bits)
    if not excess.is_finite():
        raise UndecidedError(
            "work", "the formula oscillates too fast for κ′(1) to be enclosed within the limit on work"
        )
    if not sign_of(excess):
        raise UndecidedError(
            "regime",
            f"κ′(1) is within {excess.abs_upper().str(2, radius=False)} of 1, and no rule proves that it equals 1",
        )
    return Verdict(REGIMES[1 + sign_of(excess)], "enclosure")
