"""The variance, its susceptibilities and the four-point vertex, layer by layer.

The recursion runs on wide numbers, so an exploding or dying signal keeps its digits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import ball, precision, sharpened
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import Number
from eftsym.numerics.wide import INFINITY, ZERO, wide
from eftsym.symbolic import stack

BITS = 320  # More than a certified average has, so that rounding a variance cannot pass for a tiny χ∥.
_ROUNDING = 2.0**-52


class State(NamedTuple):
    """At one layer. The susceptibilities are NaN where the variance is infinite."""

    variance: Number
    chi_parallel: Number
    chi_perp: Number
    vertex: Number


@dataclass(frozen=True)
class Flow:
    """`states` hold wide numbers. `errors` hold doubles, which are relative, and 1 where no digit is known.

    `parallel_errors` are χ∥'s, relative to max(1, |χ∥|).
    """

    states: list[State]
    errors: list[State]
    parallel_errors: list[float]
    is_exact: bool

    def up_to(self, layer: int) -> "Flow":
        kept = slice(layer + 1)
        return Flow(self.states[kept], self.errors[kept], self.parallel_errors[kept], self.is_exact)

    @property
    def last_variance(self) -> sympy.Rational:
        """Brought within the range of doubles."""
        last = self.states[-1].variance
        return sympy.Rational(repr(min(max(float(last), 1e-300), 1e300)) if last != 0 else 0)


def flow(activation: Activation, cw: Sequence[sympy.Expr], cb: Sequence[sympy.Expr], start: sympy.Expr) -> Flow:
    """Layer 0, and one more for each C_W and C_b. The last susceptibilities suppose that the last step repeats."""
    with precision(BITS):
        steps = [(wide_constant(weight), wide_constant(bias)) for weight, bias in zip(cw, cb, strict=True)]
        steps.append(steps[-1])
        if slopes := activation.structure.slopes:
            second, fourth = wide_constant(slopes.second_moment), wide_constant(slopes.fourth_moment)
            states = _orbit(lambda q: [second * q, fourth * q * q, second, second], steps, wide_constant(start))
            return Flow(states, [State(*[_ROUNDING] * 4)] * len(states), [_ROUNDING] * len(states), is_exact=True)
        means, has_spread = dual_of(activation).wide_means(), not activation.structure.has_constant_square
        states = _orbit(means, steps, wide_constant(start), has_spread)
        # The same again with every average moved by its error shows how the errors grow.
        moved = _orbit(lambda variance: _disturbed(*means(variance)), steps, wide_constant(start), has_spread)
        errors, parallel_errors = [], []
        for state, other, (weight, _) in zip(states, moved, steps, strict=True):
            *_, slope, rate = (mean.rad() if mean.is_finite() else ZERO for mean in means(state.variance))
            gaps = list(map(_gap, state, other, (ZERO, weight * rate, weight * slope, ZERO)))
            errors.append(State(*map(relative_error, gaps, state)))
            parallel_errors.append(relative_error(gaps[1], abs(state.chi_parallel).max(1)) if gaps[1] > 0 else 0.0)
        return Flow(states, errors, parallel_errors, is_exact=False)


@lru_cache(maxsize=64)
def wide_constant(number: sympy.Expr) -> arb:
    return sharpened(lambda: ball(number), BITS, 8 * BITS).mid()


def _orbit(
    means: Callable[[arb], list[arb]], steps: Sequence[tuple[arb, arb]], variance: arb, has_spread: bool = True
) -> list[State]:
    states, vertex = [], ZERO
    for cw, cb in tracked("Propagating", steps):
        # 0·∞ is 0 here: a layer without weights passes nothing on, nor does χ∥ = 0 or a vertex of 0.
        second, fourth, slope, rate = map(wide, means(variance)) if cw > 0 else [ZERO] * 4
        chi = wide(stack.chi_parallel(cw, rate))
        states.append(State(variance, chi, wide(stack.chi_perp(cw, slope)), vertex))
        spread = (fourth - second * second).mid() if fourth.is_finite() else fourth
        spread = spread if has_spread and not spread < 16 * _ROUNDING * fourth else ZERO
        carried = (ZERO, ZERO) if chi == 0 or vertex == 0 else (INFINITY if chi.is_nan() else chi, vertex)
        variance, vertex = wide(stack.next_variance(cw, cb, second)), wide(stack.next_vertex(cw, spread, *carried))
    return states


def _disturbed(second: arb, fourth: arb, slope: arb, rate: arb) -> list[arb]:
    """E σ² and E σ⁴ move apart, which is the worst for their difference. An E σ² that underflowed can only rise."""
    sides = (second, -1 if second.mid() > 0 else 1), (fourth, 1), (slope, 1), (rate, -1)
    return [mean.mid() + side * mean.rad() if mean.is_finite() else mean for mean, side in sides]


def _gap(value: arb, other: arb, least: arb) -> arb:
    """The two runs may meet by chance, so an average's own error is the least."""
    return abs(value - other).max(least).mid() if value.is_finite() and other.is_finite() else ZERO


def relative_error(gap: arb, value: arb) -> float:
    return min(_ROUNDING + float(gap / abs(value).max(gap)), 1.0) if gap > 0 else _ROUNDING
