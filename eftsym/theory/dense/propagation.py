"""The variance, its susceptibilities and the four-point vertex, layer by layer.

The recursion runs on decimals, whose exponents reach 10^18, so an exploding or dying signal keeps its digits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from functools import cache
from typing import NamedTuple

import sympy

from eftsym.activation.activation import Activation, analyse
from eftsym.core.progress import tracked
from eftsym.theory.dense.scale_invariance import invariant_slopes
from eftsym.theory.dense.variance_map import FAR, VarianceMap, variance_map

_DIGITS = 40
_CONTEXT = Context(prec=_DIGITS, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_ZERO, _INFINITY, _UNDEFINED = Decimal(0), Decimal("inf"), Decimal("nan")
_ROUNDING = Decimal(2) ** -52
_LARGEST, _FAR = Decimal("1e307"), Decimal(FAR)
_SQUARABLE, _RESCALING_STEP = 140, 50  # Powers of ten.


class _Moments(NamedTuple):
    second: Decimal
    fourth: Decimal
    slope: Decimal
    rate: Decimal


class State(NamedTuple):
    """At one layer. The susceptibilities are NaN where the variance is infinite."""

    variance: Decimal
    chi_parallel: Decimal
    chi_perp: Decimal
    vertex: Decimal


@dataclass(frozen=True)
class Flow:
    """`errors` are relative to the states; for χ∥, which may pass through 0, relative to max(1, |χ∥|)."""

    states: list[State]
    errors: list[State]
    is_exact: bool

    def up_to(self, layer: int) -> "Flow":
        return Flow(self.states[: layer + 1], self.errors[: layer + 1], self.is_exact)


def flow(activation: Activation, cw: Sequence[sympy.Expr], cb: Sequence[sympy.Expr], start: sympy.Expr) -> Flow:
    """Layer 0, and one more for each C_W and C_b. The last susceptibilities suppose that the last step repeats."""
    with localcontext(_CONTEXT):
        decimal = cache(_decimal)
        steps = [(decimal(weight), decimal(bias)) for weight, bias in zip(cw, cb, strict=True)]
        steps.append(steps[-1])
        if slopes := invariant_slopes(activation):
            second, fourth = decimal(slopes.second_moment), decimal(slopes.fourth_moment)
            states = _orbit(lambda q: _Moments(second * q, fourth * q * q, second, second), steps, decimal(start))
            return Flow(states, [State(*[_ROUNDING] * 4)] * len(states), is_exact=True)
        averages = variance_map(activation)
        moments = cache(lambda variance: _moments(averages, variance))
        states = _orbit(moments, steps, decimal(start))
        # The same again with every average moved by its error shows how the errors grow.
        error = Decimal(averages.error)
        moved = _orbit(lambda variance: _disturbed(moments(variance), error), steps, decimal(start))
        errors = [
            State(*(error + _gap(*entry) for entry in zip(state, other, (0, 1, 0, 0), strict=True)))
            for state, other in zip(states, moved, strict=True)
        ]
        return Flow(states, errors, is_exact=False)


def _decimal(constant: sympy.Expr) -> Decimal:
    return Decimal(str(sympy.N(constant, _DIGITS)))


def _orbit(
    moments: Callable[[Decimal], _Moments], steps: Sequence[tuple[Decimal, Decimal]], variance: Decimal
) -> list[State]:
    states, vertex = [], _ZERO
    for cw, cb in tracked("Propagating", steps):
        second, fourth, slope, rate = moments(variance)
        chi = _product(cw, rate)
        states.append(State(variance, chi, _product(cw, slope), vertex))
        spread = _INFINITY if fourth.is_infinite() else fourth - second * second
        spread = _ZERO if spread < 16 * _ROUNDING * fourth else spread
        vertex = _product(cw * cw, spread) + _product(_INFINITY if chi.is_nan() else chi * chi, vertex)
        variance = cb + _product(cw, second)
    return states


def _product(first: Decimal, second: Decimal) -> Decimal:
    """With 0·∞ = 0: a layer without weights passes nothing on."""
    return first * second if first and second else _ZERO


def _moments(averages: VarianceMap, variance: Decimal) -> _Moments:
    is_far = variance > _FAR or 0 < variance < 1 / _FAR
    law = averages.power_law(1 if variance > 1 else -1) if is_far and variance.is_finite() else None
    if law is not None:
        ratio = variance / Decimal(law.start)
        terms = zip(law.values[1:], law.powers[1:].tolist(), strict=True)
        return _Moments(*(_product(Decimal(value), ratio ** Decimal(repr(power))) for value, power in terms))
    if variance > _LARGEST:
        return _Moments(_INFINITY, _INFINITY, _UNDEFINED, _UNDEFINED)
    found = _Moments(*map(Decimal, averages.averages(float(variance))[1:]))
    if found.second.is_finite() and found.second and abs(found.second.adjusted()) > _SQUARABLE:
        # E σ⁴ is about the square of E σ², and so needs an activation of another size to fit in a double.
        power = -_RESCALING_STEP * round(found.second.adjusted() / (2 * _RESCALING_STEP))
        resized = variance_map(analyse(averages.activation.expression * sympy.Integer(10) ** power))
        return found._replace(fourth=Decimal(float(resized.fourth_moment(float(variance)))).scaleb(-4 * power))
    return found


def _disturbed(moments: _Moments, error: Decimal) -> _Moments:
    second, fourth, slope, rate = moments
    return _Moments(second * (1 - error), fourth * (1 + error), slope * (1 + error), rate * (1 - error))


def _gap(value: Decimal, other: Decimal, floor: int) -> Decimal:
    if not (value and value.is_finite() and other.is_finite()):
        return _ZERO
    return abs(value - other) / max(abs(value), abs(other), Decimal(floor))
