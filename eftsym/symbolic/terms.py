"""The normal form on which the Gaussian rules work: sums of c · x^p · exp(quadratic) · gates.

Sines and cosines become complex exponentials. A gate is an erf, a sign, a step or a Dirac mass.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Literal, NamedTuple

import sympy
from sympy import Expr, I, S

from eftsym.core.vocabulary import x

MOST_TERMS = 200
HIGHEST_POWER = 130
MOST_GATES = 3


class NoRule(Exception):
    """The rules do not cover this integrand."""


class Gate(NamedTuple):
    """E sign(slope·x + offset + ξ) for a centred Gaussian ξ of variance `blur`: erf at 1/2, the sign itself at 0.

    A `step` is (1 + sign)/2, and a `mass` is the step's derivative in its argument.
    """

    slope: Expr
    offset: Expr
    blur: Expr
    kind: Literal["sign", "step", "mass"] = "sign"


class Shape(NamedTuple):
    """x^power · exp(constant + linear·x + quadratic·x²) · Π gates."""

    power: Expr = S.Zero
    constant: Expr = S.Zero
    linear: Expr = S.Zero
    quadratic: Expr = S.Zero
    gates: tuple[Gate, ...] = ()

    @property
    def numbers(self) -> tuple[Expr, Expr, Expr, Expr]:
        return self.power, self.constant, self.linear, self.quadratic

    @property
    def growth(self) -> tuple[Expr, Expr]:
        return self.linear, self.quadratic

    @property
    def is_monomial(self) -> bool:
        """Whether the power is a natural number."""
        return bool(self.power.is_Integer and self.power >= 0)


Terms = dict[Shape, Expr]

# Each is a sum of weight · exp(rate · argument).
_EXPONENTIALS = {
    sympy.exp: ((S.One, S.One),),
    sympy.cosh: ((S.Half, S.One), (S.Half, -S.One)),
    sympy.sinh: ((S.Half, S.One), (-S.Half, -S.One)),
    sympy.cos: ((S.Half, I), (S.Half, -I)),
    sympy.sin: ((-I / 2, I), (I / 2, -I)),
}


def terms_of(expression: Expr) -> Terms:
    """The normal form, in which a fractional power takes x as positive. Raises NoRule where there is none."""
    if not expression.has(x):
        return total([(Shape(), expression)])
    if expression == x:
        return {Shape(power=S.One): S.One}
    if expression.is_Add:
        return total(item for argument in expression.args for item in terms_of(argument).items())
    if expression.is_Mul:
        return reduce(times, [terms_of(argument) for argument in expression.args])
    if expression.is_Pow:
        return _power(expression.base, expression.exp)
    if expression.func in _EXPONENTIALS:
        return _exponentials(expression.args[0], _EXPONENTIALS[expression.func])
    if expression.func in (sympy.erf, sympy.erfc):
        offset, slope = _coefficients(expression.args[0], degree=1)
        sign = -S.One if slope.could_extract_minus_sign() else S.One
        gate = Shape(gates=(Gate(sign * slope, sign * offset, S.Half),))
        return {gate: sign} if expression.func is sympy.erf else {Shape(): S.One, gate: -sign}
    raise NoRule


def window(low: Expr, high: Expr) -> Terms:
    """The indicator of an interval."""
    halves = ((low, S.Half), (high, -S.Half))
    return total(
        (Shape(), -sympy.sign(end) * weight) if end.is_infinite else (Shape(gates=(Gate(S.One, -end, S.Zero),)), weight)
        for end, weight in halves
    )


def total(items: Iterable[tuple[Shape, Expr]]) -> Terms:
    sums: Terms = {}
    for shape, weight in items:
        sums[shape] = sums.get(shape, S.Zero) + weight
        if len(sums) > MOST_TERMS:
            raise NoRule
    return {shape: weight for shape, weight in sums.items() if weight != 0}


def times(left: Terms, right: Terms) -> Terms:
    return total((_product(one, other), left[one] * right[other]) for one in left for other in right)


def _product(one: Shape, other: Shape) -> Shape:
    power, constant, linear, quadratic = (a + b for a, b in zip(one.numbers, other.numbers, strict=True))
    gates = tuple(sorted(one.gates + other.gates, key=sympy.default_sort_key))
    if len(gates) > MOST_GATES or (power.is_Number and power > HIGHEST_POWER):
        raise NoRule
    return Shape(power, constant, linear, quadratic, gates)


def _power(base: Expr, exponent: Expr) -> Terms:
    if exponent.has(x):
        if base.has(x) or base.is_positive is False:
            raise NoRule
        return _exponentials(exponent * sympy.log(base), _EXPONENTIALS[sympy.exp])
    terms = terms_of(base)
    if exponent.is_Integer and 0 < exponent <= HIGHEST_POWER:
        return reduce(times, [terms] * int(exponent))
    if len(terms) != 1:
        raise NoRule
    ((shape, weight),) = terms.items()
    if shape.gates or not (weight.is_positive or exponent.is_Integer):
        raise NoRule
    power, constant, linear, quadratic = (sympy.expand_mul(number * exponent) for number in shape.numbers)
    return times({Shape(power, constant, linear, quadratic): weight**exponent}, {Shape(): S.One})


def _exponentials(argument: Expr, parts: tuple[tuple[Expr, Expr], ...]) -> Terms:
    constant, linear, quadratic = _coefficients(argument, degree=2)
    if quadratic != 0 and parts[0][1] is I:
        raise NoRule
    return total((Shape(S.Zero, rate * constant, rate * linear, rate * quadratic), weight) for weight, rate in parts)


def _coefficients(polynomial: Expr, degree: int) -> list[Expr]:
    terms = terms_of(polynomial)
    coefficients = [terms.pop(Shape(power=sympy.Integer(power)), S.Zero) for power in range(degree + 1)]
    if terms:
        raise NoRule
    return coefficients
