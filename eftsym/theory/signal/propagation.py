"""The variance, its susceptibilities and the four-point vertex, layer by layer.

The recursion runs on decimals, whose exponents reach 10^18, so an exploding or dying signal keeps its digits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from functools import cache
from typing import NamedTuple

import sympy

from eftsym.activation.activation import Activation
from eftsym.core.progress import tracked
from eftsym.symbolic import stack
from eftsym.theory.signal.layer_moments import ROUNDING, LayerMoments, Moments

_DIGITS = 40
_CONTEXT = Context(prec=_DIGITS, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_ZERO, _INFINITY = Decimal(0), Decimal("inf")


class State(NamedTuple):
    """At one layer. The susceptibilities are NaN where the variance is infinite."""

    variance: Decimal
    chi_parallel: Decimal
    chi_perp: Decimal
    vertex: Decimal


@dataclass(frozen=True)
class Flow:
    """`errors` are relative, and 1 where no digit is known. `parallel_errors` are χ∥'s, relative to max(1, |χ∥|)."""

    states: list[State]
    errors: list[State]
    parallel_errors: list[Decimal]
    is_exact: bool

    def up_to(self, layer: int) -> "Flow":
        kept = slice(layer + 1)
        return Flow(self.states[kept], self.errors[kept], self.parallel_errors[kept], self.is_exact)


def flow(activation: Activation, cw: Sequence[sympy.Expr], cb: Sequence[sympy.Expr], start: sympy.Expr) -> Flow:
    """Layer 0, and one more for each C_W and C_b. The last susceptibilities suppose that the last step repeats."""
    with localcontext(_CONTEXT):
        decimal = cache(_decimal)
        steps = [(decimal(weight), decimal(bias)) for weight, bias in zip(cw, cb, strict=True)]
        steps.append(steps[-1])
        if slopes := activation.structure.slopes:
            second, fourth = decimal(slopes.second_moment), decimal(slopes.fourth_moment)
            states = _orbit(lambda q: Moments(second * q, fourth * q * q, second, second), steps, decimal(start))
            return Flow(states, [State(*[ROUNDING] * 4)] * len(states), [ROUNDING] * len(states), is_exact=True)
        moments, has_spread = LayerMoments(activation), not activation.structure.has_constant_square
        states = _orbit(lambda variance: moments.at(variance)[0], steps, decimal(start), has_spread)
        # The same again with every average moved by its error shows how the errors grow.
        moved = _orbit(lambda variance: _disturbed(*moments.at(variance)), steps, decimal(start), has_spread)
        errors, parallel_errors = [], []
        for state, other, (weight, _) in zip(states, moved, steps, strict=True):
            own = moments.at(state.variance)[1]
            gaps = list(map(_gap, state, other, (_ZERO, weight * own.rate, weight * own.slope, _ZERO)))
            errors.append(State(*map(_relative, gaps, state)))
            parallel_errors.append(_relative(gaps[1], max(abs(state.chi_parallel), Decimal(1))) if gaps[1] else _ZERO)
        return Flow(states, errors, parallel_errors, is_exact=False)


def _decimal(constant: sympy.Expr) -> Decimal:
    return Decimal(str(sympy.N(constant, _DIGITS)))


def _orbit(
    moments: Callable[[Decimal], Moments],
    steps: Sequence[tuple[Decimal, Decimal]],
    variance: Decimal,
    has_spread: bool = True,
) -> list[State]:
    states, vertex = [], _ZERO
    for cw, cb in tracked("Propagating", steps):
        # 0·∞ is 0 here: a layer without weights passes nothing on, nor does χ∥ = 0 or a vertex of 0.
        second, fourth, slope, rate = moments(variance) if cw else [_ZERO] * 4
        chi = stack.chi_parallel(cw, rate)
        states.append(State(variance, chi, stack.chi_perp(cw, slope), vertex))
        spread = _INFINITY if fourth.is_infinite() else fourth - second * second
        spread = spread if has_spread and not spread < 16 * ROUNDING * fourth else _ZERO
        carried = (_INFINITY if chi.is_nan() else chi, vertex) if chi * chi and vertex else (_ZERO, _ZERO)
        variance, vertex = stack.next_variance(cw, cb, second), stack.next_vertex(cw, spread, *carried)
    return states


def _disturbed(values: Moments, errors: Moments) -> Moments:
    """E σ² and E σ⁴ move apart, which is the worst for their difference. An E σ² that underflowed can only rise."""
    second = values.second - errors.second if values.second else errors.second
    return Moments(second, values.fourth + errors.fourth, values.slope + errors.slope, values.rate - errors.rate)


def _gap(value: Decimal, other: Decimal, least: Decimal) -> Decimal:
    """The two runs may meet by chance, so an average's own error is the least."""
    return max(abs(value - other), least) if value.is_finite() and other.is_finite() else _ZERO


def _relative(gap: Decimal, value: Decimal) -> Decimal:
    return min(ROUNDING + gap / max(abs(value), gap), Decimal(1)) if gap else ROUNDING
