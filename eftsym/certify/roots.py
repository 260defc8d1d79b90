"""Every root of an analytic expression on an interval, isolated by enclosures of its derivatives."""

from functools import partial
from itertools import pairwise

import sympy
from flint import arb, ctx

from eftsym.certify.balls import GUARD_BITS, ball, precision, rational, simple_rational
from eftsym.certify.points import Point, beside, between, coefficients_at, dyadic, sign_of, telling_bits
from eftsym.certify.signs import sign_at
from eftsym.certify.taylor import expander
from eftsym.core import limits
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.vocabulary import x

_HIGHEST_MULTIPLICITY = 12
_MOST_INTERVALS = 40 * limits.BREAKPOINTS
_NARROWEST = 2.0**-300
_GERM_LENGTH = 12


def roots(expression: sympy.Expr, low: Point, high: Point) -> list[Point]:
    """The roots strictly between two finite points, ascending, each once.

    The expression is analytic and not identically zero there. It may be singular at the ends.
    """
    with precision(telling_bits(expression)):
        if (even := _roots_of_a_wave(expression, low, high)) is not None:
            return even
        room = float(high.ball() - low.ball())
        return _Isolation(expression).roots(_regular(expression, low, 1, room), _regular(expression, high, -1, room))


def _roots_of_a_wave(wave: sympy.Expr, low: Point, high: Point) -> list[Point] | None:
    """Those of sin(ax + b) or cos(ax + b) need no search. Every step of floor(ax + b) is one."""
    if not isinstance(wave, sympy.sin | sympy.cos) or not (rate := wave.args[0].diff(x)).is_number or rate == 0:
        return None
    phase = wave.args[0].xreplace({x: sympy.S.Zero}) + (sympy.pi / 2 if isinstance(wave, sympy.cos) else 0)
    start, step = (-phase / rate).expand(), sympy.pi / abs(rate)
    indices = []
    for end, inwards in ((low, 1), (high, -1)):
        place = inwards * (end.ball() - ball(start)) / ball(step)
        is_root = _Isolation(wave).sign(end, 0) == 0
        if (outer := (place + 0.5 * is_root).floor().unique_fmpz()) is None:
            return None
        indices.append(inwards * (int(outer) + 1))
    if indices[1] - indices[0] >= limits.BREAKPOINTS:
        raise too_many_breakpoints()
    places = (start + index * step for index in range(indices[0], indices[1] + 1))
    return [Point(each) if each.is_Rational else Point(None, partial(ball, each), (wave, 0)) for each in places]


def _regular(expression: sympy.Expr, end: Point, side: int, room: float) -> Point:
    """Step inwards from a singular end, over an interval on which the expression keeps its sign."""
    if coefficients_at(expression, end, 2) is not None:
        return end
    reach = beside(expression, end, side, room, _GERM_LENGTH, lambda germ: germ.sign() and germ.reach)
    return dyadic(end.ball() + side * reach / 2)


class _Isolation:
    def __init__(self, expression: sympy.Expr) -> None:
        self.expression = expression
        self.first_two = expander(expression, 2)
        self.all_orders = expander(expression, _HIGHEST_MULTIPLICITY + 1)

    def roots(self, low: Point, high: Point) -> list[Point]:
        found: list[Point] = []
        pending = [(low, high)]
        for _ in range(_MOST_INTERVALS):
            if len(found) > limits.BREAKPOINTS:
                raise too_many_breakpoints()
            if not pending:
                return found
            left, right = pending.pop()
            order = self._order_without_roots(left, right)
            if order is None:
                middle = between(left, right)
                pending += [(middle, right), (left, middle)]
            elif order > 0:
                found += self._by_rolle(left, right, order)
                found += [right] if right is not high and self.sign(right, 0) == 0 else []
        raise self._unresolved(pending[-1][0])

    def _unresolved(self, near: Point) -> UndecidedError:
        return UndecidedError("roots", f"cannot tell where {self.expression} is zero, near x = {float(near):.6g}")

    def _order_without_roots(self, left: Point, right: Point) -> int | None:
        span = left.ball().union(right.ball())
        if span.rad() < _NARROWEST:
            raise self._unresolved(left)
        coefficients = (self.all_orders if span.rad() < 0.1 else self.first_two)(span) or []
        return next((order for order, value in enumerate(coefficients) if sign_of(value)), None)

    def sign(self, point: Point, order: int) -> int:
        coefficients = coefficients_at(self.expression, point, order + 1)
        if coefficients is None:
            raise self._unresolved(point)
        return sign_at(self.expression, point, order, coefficients[order])

    def _by_rolle(self, left: Point, right: Point, top: int) -> list[Point]:
        """Derivative `top` has no root, and each lower one is monotone between the roots of the next."""
        turning: list[Point] = []
        for order in reversed(range(top)):
            signed = [(point, self.sign(point, order)) for point in (left, *turning, right)]
            turning = []
            for (start, before), (end, after) in pairwise(signed):
                if before * after < 0:
                    turning.append(_simple_root(self.expression, order, start, end, after))
                elif after == 0 and end is not right:
                    turning.append(end)
        return turning


def too_many_breakpoints() -> InputError:
    return InputError("too-large", f"the formula has more than {limits.BREAKPOINTS:,} kinks and jumps, the limit")


def _simple_root(expression: sympy.Expr, order: int, low: Point, high: Point, direction: int) -> Point:
    slope = expression.diff(x) if order == 0 and expression.is_polynomial(x) else x
    if not slope.has(x):
        return Point(-expression.xreplace({x: sympy.S.Zero}) / slope)
    bracket = [low.ball().lower(), high.ball().upper()]

    def enclose() -> arb:
        bits = ctx.prec
        with precision(max(2 * bits, telling_bits(expression)) + GUARD_BITS):
            _narrow(bracket, expression, order, direction, bits)
            return bracket[0].union(bracket[1])

    root = Point(None, enclose, (expression, order))
    guess = simple_rational(float(root))
    is_exact = root.ball().overlaps(Point(guess).ball()) and expression.diff(x, order).xreplace({x: guess}) == 0
    return Point(guess) if is_exact else root


def _narrow(bracket: list[arb], expression: sympy.Expr, order: int, direction: int, bits: int) -> None:
    """Interval Newton steps, with bisection where they gain too little."""
    expand = expander(expression, order + 2)
    for _ in range(ctx.prec):
        low, high = bracket
        if high - low <= arb(2) ** -bits * abs(low).max(arb(2) ** -GUARD_BITS):
            return
        middle = ((low + high) / 2).mid()
        here, around = expand(middle), expand(low.union(high))
        if here is None:
            return
        side = sign_of(here[order]) * direction
        if side:
            low, high = (low, middle) if side > 0 else (middle, high)
        if around is not None and sign_of(around[order + 1]):
            step = middle - here[order] / ((order + 1) * around[order + 1])
            low, high = low.max(step.lower()).lower(), high.min(step.upper()).upper()
        elif not side:
            low, high = _around_hit(expression, order, middle, low, high, bits)
        bracket[:] = low, high


def _around_hit(expression: sympy.Expr, order: int, middle: arb, low: arb, high: arb, bits: int) -> tuple[arb, arb]:
    """The midpoint is the root, as far as this precision shows: look for a change of sign just around it."""
    near = [(middle + side * (high - low) * arb(2) ** -bits).mid() for side in (-1, 1)]
    values = [coefficients_at(expression, Point(rational(point)), order + 1) for point in near]
    return (near[0], near[1]) if values[0] and values[1] and values[0][order] * values[1][order] < 0 else (low, high)
