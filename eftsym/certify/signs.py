"""Signs of analytic expressions. An enclosure shows that one is not zero; only a symbolic proof shows that it is.

Whether a constant is zero cannot be decided in general. Where both ways fail at a point, the value is taken for zero
and the assumption is recorded, so that nothing which rests on it is called proven.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import sympy
from flint import arb

from eftsym.certify.balls import ball, precision, sharpened, simple_rational
from eftsym.certify.equality import SECONDS, in_exponentials, is_zero
from eftsym.certify.points import Point, between, coefficients_at, sign_of, telling_bits
from eftsym.certify.taylor import expander
from eftsym.core.budget import within
from eftsym.core.errors import UndecidedError
from eftsym.core.stable_forms import analytic_form
from eftsym.core.vocabulary import x

_GENERIC_FRACTIONS = (0.3183098861837907, 0.5772156649015329, 0.915965594177219)
_DEEP_BITS = 8192
_HIGHEST_ASSUMED, _LONGEST_DERIVATIVE = 3, 300
_distance = sympy.Symbol("distance", positive=True)

_assumptions: ContextVar[dict[str, int]] = ContextVar("assumptions")


@contextmanager
def recorded_assumptions() -> Iterator[dict[str, int]]:
    """Receives whatever is assumed inside the block: in words, with the order of the derivative that it concerns."""
    found: dict[str, int] = {}
    token = _assumptions.set(found)
    try:
        yield found
    finally:
        _assumptions.reset(token)


def assume(statement: str, order: int = 0) -> None:
    _assumptions.get({})[statement] = order


def sign_of_constant(constant: sympy.Expr) -> int:
    """SymPy's own comparisons look at a hundred digits, and then fail or guess."""
    if sign := sign_of(sharpened(lambda: ball(constant), 1, _DEEP_BITS)):
        return sign
    if is_zero(constant):
        return 0
    raise UndecidedError("sign", f"cannot tell whether {constant} is 0: it is too small, and no rule proves it")


def sign_at(expression: sympy.Expr, point: Point, order: int, enclosure: arb) -> int:
    """The sign of the Taylor coefficient of this order, given a first enclosure of it."""
    if not enclosure.contains(0) or enclosure.is_zero():
        return sign_of(enclosure)
    if order > _HIGHEST_ASSUMED and _assumptions.get({}):  # It is too late for a proof, and they are slow.
        return 0
    if vanishes_at(expression, point, order):
        return 0
    if sign := _deep_sign(expression, point, order):
        return sign
    subject = f"derivative {order} of {expression}" if order else str(expression)
    assume(f"{subject} is 0 at x = {point}", order)
    return 0


def vanishes_at(expression: sympy.Expr, point: Point, order: int = 0) -> bool:
    """Whether the derivative of this order is proven to be 0 at the point."""
    if point.root_of == (expression, order):
        return True
    derivative = _derivative(expression, order)
    if derivative is None:
        return False
    if point.exact is not None:
        return _is_zero_at(derivative, point.exact)
    if point.root_of is None or (equation := _derivative(*point.root_of)) is None:
        return False
    if _follows_from(derivative, equation):
        return True
    if any(_is_zero_at(equation, guess) and _is_zero_at(derivative, guess) for guess in _closed_forms_near(point)):
        return True
    quotient = _quotient(derivative, equation)
    return quotient is not None and coefficients_at(quotient, point, 1) is not None


@lru_cache(maxsize=4096)
def _derivative(expression: sympy.Expr, order: int) -> sympy.Expr | None:
    if not order:
        return expression
    lower = _derivative(expression, order - 1)
    if lower is None or (order > _HIGHEST_ASSUMED and sympy.count_ops(lower) > _LONGEST_DERIVATIVE):
        return None
    return within(SECONDS, lambda: lower.diff(x), None)


def _is_zero_at(expression: sympy.Expr, constant: sympy.Expr) -> bool:
    return is_zero(expression.xreplace({x: constant}))


@lru_cache(maxsize=1024)
def _follows_from(expression: sympy.Expr, equation: sympy.Expr) -> bool:
    """Whether it vanishes once some term of `equation` = 0 has been solved for."""
    terms = (term.as_independent(x, as_Add=False) for term in sympy.Add.make_args(equation) if term.has(x))
    return any(is_zero(expression.xreplace({part: part - equation / factor})) for factor, part in terms)


@lru_cache(maxsize=1024)
def _quotient(expression: sympy.Expr, equation: sympy.Expr) -> sympy.Expr | None:
    return within(SECONDS, lambda: sympy.cancel(in_exponentials(expression) / in_exponentials(equation)), None)


def _closed_forms_near(point: Point) -> Iterator[sympy.Expr]:
    """Simple constants inside the enclosure of a root. One that solves the root's equation is the root."""
    if abs(place := float(point)) > 100:
        return
    root = sympy.sqrt(simple_rational(place**2))
    of_pi, logarithm = simple_rational(place / math.pi) * sympy.pi, sympy.log(simple_rational(math.exp(place)))
    for guess in (of_pi, root, -root, logarithm):
        with precision(64):
            enclosure = point.ball()
        with precision(_DEEP_BITS):
            is_inside = guess.is_finite and enclosure.contains(ball(guess))
        if is_inside:
            yield guess


def _deep_sign(expression: sympy.Expr, point: Point, order: int) -> int:
    """Cancel in symbols what balls cannot, and look far deeper."""
    for form in dict.fromkeys((_cancelled(expression), expression)):
        with precision(telling_bits(form) + _DEEP_BITS):
            derivative = None if point.exact is None else _derivative(form, order)
            if derivative is not None and (sign := sign_of(ball(_cancelled(derivative.xreplace({x: point.exact}))))):
                return sign
            coefficients = expander(form, order + 1)(point.ball())
        if coefficients and (sign := sign_of(coefficients[order])):
            return sign
    return 0


@lru_cache(maxsize=1024)
def _cancelled(expression: sympy.Expr) -> sympy.Expr:
    terms = (sympy.expand_mul(term, deep=False) for term in sympy.Add.make_args(expression))
    return within(SECONDS, lambda: analytic_form(sympy.Add(*terms)), expression)


def vanishes_between(expression: sympy.Expr, low: Point, high: Point, order: int = 0) -> bool:
    """Whether an analytic expression, or its derivative of this order, is proven to be 0 on the whole interval."""
    # Higher coefficients show a faint term that the value itself rounds away.
    if any(sign_of(value) for values in _samples(expression, low, high, order + 3) for value in values[order:]):
        return False
    derivative = _derivative(expression, order)
    return derivative is not None and (derivative == 0 or _is_identity(derivative, low, high))


def _is_identity(expression: sympy.Expr, low: Point, high: Point) -> bool:
    """It is enough to prove it on one side of 0, where SymPy can take roots and logarithms apart."""
    side = 1 if high.is_infinite or high.ball() > 0 else -1
    if is_zero(expression.xreplace({x: side * _distance})):
        return True
    slope = expression.diff(x).xreplace({x: side * _distance})
    places = [place for place in (0, side) if float(low) < place < float(high)]
    return any(_is_zero_at(expression, sympy.Integer(place)) for place in places) and is_zero(slope)


def _samples(expression: sympy.Expr, low: Point, high: Point, terms: int) -> Iterator[list[arb]]:
    found = (coefficients_at(expression, between(low, high, fraction), terms) for fraction in _GENERIC_FRACTIONS)
    return filter(None, found)


def sign_between(expression: sympy.Expr, low: Point, high: Point) -> int:
    """A sign that an analytic expression takes on the interval; 0 if it is proven to vanish throughout."""
    for (value,) in _samples(expression, low, high, 1):
        if sign_of(value):
            return sign_of(value)
    if vanishes_between(expression, low, high):
        return 0
    for fraction in _GENERIC_FRACTIONS:
        if sign := _deep_sign(expression, between(low, high, fraction), 0):
            return sign
    raise UndecidedError(
        "sign", f"cannot tell whether {expression} is 0 for {low} < x < {high}: it is too small, and no rule proves it"
    )
