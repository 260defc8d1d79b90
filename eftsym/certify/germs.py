"""Expansions beside a singular point, in real powers and logarithms of the distance, with a proven remainder."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import sympy
from flint import arb

from eftsym.certify.balls import ball
from eftsym.certify.program import Operation, translate, whole_power
from eftsym.certify.taylor import expander
from eftsym.core.vocabulary import sigmoid, softplus, x

Order = tuple[sympy.Expr, int]
"""(a, k) stands for h^a (−log h)^k."""

_CONSTANT: Order = (sympy.S.Zero, 0)
_LOGARITHM_ALLOWANCE = sympy.Rational(1, 16)
_ANALYTIC = (sympy.sin, sympy.cos, sympy.atan, sympy.asinh, sympy.tanh, sympy.erf, sympy.erfc, sigmoid, softplus)
_AT_INFINITY = {
    sympy.atan: lambda sign: sign * sympy.pi / 2 - sympy.atan(1 / x),
    sympy.tanh: lambda sign: sign * (2 / (1 + sympy.exp(-2 * sign * x)) - 1),
    sigmoid: lambda sign: sympy.Rational(1 - sign, 2) + sign / (1 + sympy.exp(-sign * x)),
}
"""The same functions, in forms that can be expanded as the argument tends to sign·∞."""


class NoExpansionError(ArithmeticError):
    """The expression has no such expansion, or none on so wide an interval."""


_size = lru_cache(maxsize=4096)(float)


def _rank(order: Order) -> tuple[float, int]:
    return _size(order[0]), -order[1]


@dataclass(frozen=True)
class Germ:
    """Σ c h^a (−log h)^k + h^order · rest, for 0 < h ≤ reach. Terms run from the largest at h → 0."""

    terms: dict[Order, arb]
    order: sympy.Expr | None
    rest: arb
    reach: arb
    length: int

    def _like(self, terms: dict[Order, arb], rests: list[tuple[Order, arb]]) -> "Germ":
        """Drop what cancelled, and gather what is small into one remainder."""
        kept = sorted((item for item in terms.items() if not item[1].contains(0)), key=lambda item: _rank(item[0]))
        rests = [*rests, *kept[self.length :]]
        if not rests:
            return Germ(dict(kept), None, arb(0), self.reach, self.length)
        order = min((power - _LOGARITHM_ALLOWANCE if logs else power for (power, logs), _ in rests), key=_size)
        kept = kept[: self.length]
        rests += [item for item in kept if _size(item[0][0]) > _size(order)]
        rest = sum((value * self._range(power - order, logs) for (power, logs), value in rests), arb(0))
        return Germ(
            {key: value for key, value in kept if _size(key[0]) <= _size(order)}, order, rest, self.reach, self.length
        )

    @property
    def _rests(self) -> list[tuple[Order, arb]]:
        return [] if self.order is None else [((self.order, 0), self.rest)]

    def _range(self, power: sympy.Expr, logs: int) -> arb:
        if (power, logs) == _CONSTANT:
            return arb(1)
        if _size(power) <= 0:
            raise NoExpansionError
        peak = (-self.reach.log()).max(logs / ball(power))
        return ((-ball(power) * peak).exp() * peak**logs).union(arb(0))

    def __add__(self, other: "Germ") -> "Germ":
        terms = dict(self.terms)
        for order, value in other.terms.items():
            terms[order] = terms.get(order, 0) + value
        return self._like(terms, self._rests + other._rests)

    def __mul__(self, other: "Germ") -> "Germ":
        terms: dict[Order, arb] = {}
        for (power, logs), value in self.terms.items():
            for (other_power, other_logs), other_value in other.terms.items():
                order = (power + other_power, logs + other_logs)
                terms[order] = terms.get(order, 0) + value * other_value
        rests = [
            ((first[0] + second[0], first[1] + second[1]), first_value * second_value)
            for firsts, seconds in (
                (self._rests, [*other.terms.items(), *other._rests]),
                (other._rests, list(self.terms.items())),
            )
            for first, first_value in firsts
            for second, second_value in seconds
        ]
        return self._like(terms, rests)

    def monomial(self, value: arb, order: Order = _CONSTANT) -> "Germ":
        return self._like({order: value}, [])

    def values(self) -> arb:
        """Every value that it takes."""
        return sum((value * self._range(*order) for order, value in [*self.terms.items(), *self._rests]), arb(0))

    def factored(self) -> tuple[sympy.Expr, arb, "Germ"]:
        """The leading power and coefficient, and the germ divided by both."""
        if not self.terms:
            raise NoExpansionError
        (power, logs), value = next(iter(self.terms.items()))
        if logs:
            raise NoExpansionError
        return power, value, self * self.monomial(1 / value, (-power, 0))

    def sign(self) -> int:
        """Its one sign on the whole interval."""
        _, value, ratio = self.factored()
        if not ratio.values() > 0:
            raise NoExpansionError
        return 1 if value > 0 else -1

    def integral(self) -> arb:
        """∫ over 0 < h < reach."""
        total = arb(0)
        for (power, logs), value in [*self.terms.items(), *self._rests]:
            if _size(power) <= -1:
                raise NoExpansionError
            rate = ball(power + 1)
            total += value * (-rate * self.reach.log()).gamma_upper(logs + 1) / rate ** (logs + 1)
        return total

    def composed(self, function: sympy.Expr) -> "Germ":
        """An analytic function of this germ, by Taylor's theorem with Lagrange's remainder."""
        centre = self.terms.get(_CONSTANT, arb(0))
        offset = self + self.monomial(-centre)
        if _CONSTANT in offset.terms:
            raise NoExpansionError
        expand = expander(function, self.length + 1)
        coefficients, anywhere = expand(centre), expand(centre + offset.values().union(arb(0)))
        if coefficients is None or anywhere is None:
            raise NoExpansionError
        result = Germ({}, sympy.S.Zero, anywhere[-1], self.reach, self.length)
        for coefficient in reversed(coefficients[:-1]):
            result = result * offset + self.monomial(coefficient)
        return result


def _power(exponent: sympy.Expr, germ: Germ) -> Germ:
    if exponent.is_Integer and exponent > 0:
        return whole_power(germ, int(exponent))
    power, value, ratio = germ.factored()
    scale = value ** (int(exponent) if exponent.is_Integer else ball(exponent))
    if not scale.is_finite():
        raise NoExpansionError
    return germ.monomial(scale, (sympy.expand(power * exponent), 0)) * ratio.composed(x**exponent)


def _log(germ: Germ) -> Germ:
    power, value, ratio = germ.factored()
    if not value > 0:
        raise NoExpansionError
    return germ.monomial(value.log()) + germ.monomial(-ball(power), (sympy.S.Zero, 1)) + ratio.composed(sympy.log(x))


def _diverges(germ: Germ) -> bool:
    return bool(germ.terms) and _size(next(iter(germ.terms))[0]) < 0


def _analytic(function: sympy.Expr, germ: Germ) -> Germ:
    if not _diverges(germ) or function.func not in _AT_INFINITY:
        return germ.composed(function)
    return translate(_Germs(germ), [_AT_INFINITY[function.func](germ.sign())])(germ)[0]


def _exp(germ: Germ) -> Germ:
    if not _diverges(germ):
        return germ.composed(sympy.exp(x))
    power, value, ratio = germ.factored()
    rate = -value * ratio.values()
    if not rate > 0:
        raise NoExpansionError
    # exp(−y) ≤ m!/y^m, so the result is smaller than any power.
    terms = math.ceil(2 * germ.length / -_size(power))
    return Germ({}, -power * terms, (arb.fac_ui(terms) / rate.lower() ** terms).union(arb(0)), germ.reach, germ.length)


class _Germs:
    functions: dict[str, Operation] = {  # noqa: RUF012
        **{function.__name__: partial(_analytic, function(x)) for function in _ANALYTIC},
        "exp": _exp,
        "log": _log,
    }

    def __init__(self, model: Germ) -> None:
        self.model = model

    def constant(self, number: sympy.Expr) -> Germ:
        return self.model.monomial(ball(number))

    def power(self, exponent: sympy.Expr) -> Operation:
        return partial(_power, exponent)


def germ_of(expression: sympy.Expr, centre: arb, side: int, reach: arb, length: int) -> Germ:
    """The expression at centre + side·h, for 0 < h ≤ reach < 1, to `length` terms.

    A coefficient whose enclosure holds zero is dropped, so work at `points.telling_bits` or more.
    `activation.breakpoints` proves that the leading ones are zero.
    """
    zero = Germ({}, None, arb(0), reach, length)
    argument = zero.monomial(centre) + zero.monomial(arb(side), (sympy.S.One, 0))
    return translate(_Germs(zero), [expression])(argument)[0]
