"""Rational functions on FLINT's polynomials, which cancel and factor far faster than SymPy's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import add, mul

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx
from sympy import Expr


@dataclass(frozen=True)
class Ratio:
    """A quotient of polynomials in lowest terms."""

    top: fmpq_mpoly
    bottom: fmpq_mpoly

    @staticmethod
    def reduced(top: fmpq_mpoly, bottom: fmpq_mpoly) -> Ratio:
        if bottom.is_one():
            return Ratio(top, bottom)
        common = top.gcd(bottom) * bottom.leading_coefficient()
        return Ratio(top / common, bottom / common)

    def __add__(self, other: Ratio) -> Ratio:
        if self.bottom == other.bottom:
            return Ratio.reduced(self.top + other.top, self.bottom)
        return Ratio.reduced(self.top * other.bottom + other.top * self.bottom, self.bottom * other.bottom)

    def __sub__(self, other: Ratio) -> Ratio:
        return self + other * -1

    def __mul__(self, other: Ratio | int) -> Ratio:
        if isinstance(other, int):
            return Ratio(self.top * other, self.bottom)
        return Ratio.reduced(self.top * other.top, self.bottom * other.bottom)

    def __truediv__(self, other: Ratio) -> Ratio:
        return self * other**-1

    def __pow__(self, exponent: int) -> Ratio:
        top, bottom = (self.top, self.bottom) if exponent >= 0 else (self.bottom, self.top)
        return Ratio(top ** abs(exponent), bottom ** abs(exponent))

    def __bool__(self) -> bool:
        return not self.top.is_zero()


class Field:
    """The rational functions of whatever is not rational in some expressions.

    Such parts count as independent, so every identity found here is true, but √2·√2 = 2 is not found.
    """

    def __init__(self, expressions: Iterable[Expr]) -> None:
        self.generators = sorted({leaf for each in expressions for leaf in _leaves(each)}, key=sympy.default_sort_key)
        self.ring = fmpq_mpoly_ctx.get(("g", max(len(self.generators), 1)), "lex")
        self._one = self.ring.constant(1)
        self._variables = dict(zip(self.generators, self.ring.gens(), strict=False))

    def __call__(self, expression: Expr | int) -> Ratio:
        if isinstance(expression, int) or expression.is_Rational:
            return Ratio(self.ring.constant(fmpq(expression.numerator, expression.denominator)), self._one)
        if expression.is_Add or expression.is_Mul:
            return reduce(add if expression.is_Add else mul, map(self, expression.args))
        if expression.is_Pow and expression.exp.is_Integer:
            return self(expression.base) ** int(expression.exp)
        return Ratio(self._variables[expression], self._one)

    def expanded(self, polynomial: fmpq_mpoly) -> Expr:
        return expression_of(polynomial, self.generators)

    def factors(self, polynomial: fmpq_mpoly, monic: bool = False) -> tuple[Expr, list[tuple[Expr, int]]]:
        """The numeric content, and the irreducible factors with their multiplicities.

        A factor's last term is positive, as in 1 − u; if `monic`, its first is, as in d − 1.
        """
        content, found = polynomial.factor()
        factors = []
        for factor, count in found:
            sign = 1 if monic or factor.coefficient(len(factor) - 1) > 0 else -1
            content *= sign ** int(count)
            factors.append((self.expanded(factor * sign), int(count)))
        return rational(content), factors

    def factored(self, ratio: Ratio, monic: bool = False) -> Expr:
        (above, top), (below, bottom) = self.factors(ratio.top, monic), self.factors(ratio.bottom, monic)
        number, rest = above / below, sympy.Mul(*(f**count for f, count in top), *(f**-count for f, count in bottom))
        # SymPy would multiply a number into a lone sum.
        return sympy.Mul(number, rest, evaluate=False) if rest.is_Add and abs(number) != 1 else number * rest

    def collected(self, ratio: Ratio, inner: Expr) -> Expr:
        """Common factors in front, then a sum over monomials whose coefficients are factored polynomials in `inner`."""
        if not ratio:
            return sympy.S.Zero
        axis = self.generators.index(inner)
        groups: dict[tuple[int, ...], dict[tuple[int, ...], fmpq]] = {}
        for powers, weight in ratio.top.terms():
            others = (*powers[:axis], 0, *powers[axis + 1 :])
            groups.setdefault(others, {})[tuple(a - b for a, b in zip(powers, others, strict=True))] = weight
        parts = {others: self.ring.from_dict(group) for others, group in groups.items()}
        weights = ratio.top.coeffs()
        content = reduce(fmpq.gcd, weights, fmpq(0)) * (1 if weights[0] > 0 else -1)
        common = reduce(fmpq_mpoly.gcd, parts.values(), self.ring.constant(0)) * content
        shared = self.ring.term(1, tuple(map(min, zip(*parts, strict=True))))
        terms = (
            self.factored(Ratio(part / common * (self.ring.term(1, others) / shared), self._one), monic=True)
            for others, part in parts.items()
        )
        return sympy.Mul(
            *sympy.Mul.make_args(self.factored(Ratio(common * shared, ratio.bottom), True)), sympy.Add(*terms)
        )


@lru_cache(maxsize=1 << 12)
def factored(expression: Expr, monic: bool = False) -> Expr:
    """`expression` over one denominator, cancelled and factored."""
    if expression.is_Atom:
        return expression
    field = Field([expression])
    return field.factored(field(expression), monic)


def coefficients(polynomial: Expr, variable: sympy.Symbol, monic: bool = False) -> list[Expr]:
    """The factored coefficients of 1, variable, variable², …."""
    field = Field([variable, polynomial])
    ratio, axis = field(polynomial), field.generators.index(variable)
    top, found = ratio.top, []
    while not top.is_zero():
        found.append(field.factored(Ratio(top.subs({axis: 0}), ratio.bottom), monic))
        top = top.derivative(axis) / len(found)
    return found


def expression_of(polynomial: fmpq_mpoly, generators: Sequence[Expr]) -> Expr:
    return sympy.Add(
        *(
            sympy.Mul(rational(weight), *(g ** int(p) for g, p in zip(generators, powers, strict=False) if p))
            for powers, weight in polynomial.terms()
        )
    )


def rational(number: fmpq) -> Expr:
    return sympy.Rational(int(number.p), int(number.q))


def _leaves(expression: Expr) -> Iterator[Expr]:
    if expression.is_Add or expression.is_Mul:
        for argument in expression.args:
            yield from _leaves(argument)
    elif expression.is_Pow and expression.exp.is_Integer:
        yield from _leaves(expression.base)
    elif not expression.is_Rational:
        yield expression
