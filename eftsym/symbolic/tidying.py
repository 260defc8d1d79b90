"""Closed forms as a person would write them: each irrational part once, with a factored rational coefficient."""

from collections import defaultdict
from itertools import product

import sympy
from sympy import Expr, S

from eftsym.symbolic.fractions import Field, Ratio, factored


def tidy(expression: Expr) -> Expr:
    """An equal sum in which like terms are merged, so that what can cancel does."""
    groups: dict[Expr, list[Expr]] = defaultdict(list)
    for term in _products(expression):
        coefficient, irrational = _split(term)
        groups[irrational].append(coefficient)
    return sympy.Add(*(_merged(sympy.Add(*parts), irrational) for irrational, parts in groups.items()))


def square_root(positive: Expr) -> Expr:
    """The root of a positive rational function, with each factor of known sign under a root of its own."""
    if positive.is_Rational:
        return sympy.sqrt(positive)
    field = Field([positive])
    ratio = field(positive)
    outside, inside = [], []
    for polynomial in (ratio.top, ratio.bottom):
        content, factors = field.factors(polynomial)
        known, unknown = sympy.sqrt(abs(content)), sympy.sign(content)
        for factor, count in factors:
            if factor.is_positive or factor.is_negative:
                sign = 1 if factor.is_positive else -1
                known, unknown = known * (sign * factor) ** sympy.Rational(count, 2), unknown * sign**count
            else:
                unknown *= factor**count
        outside.append(known)
        inside.append(field.expanded(field(unknown).top) if len(factors) and unknown.free_symbols else unknown)
    # The two have one sign, so either choice is right; this one keeps both roots real near the origin.
    sign = -1 if inside[1].xreplace(dict.fromkeys(inside[1].free_symbols, S.Zero)).is_negative else 1
    return outside[0] / outside[1] * sympy.sqrt(sign * inside[0]) / sympy.sqrt(sign * inside[1])


def _is_rational(expression: Expr) -> bool:
    if expression.is_Pow:
        return bool(expression.exp.is_Integer and (_is_rational(expression.base) or expression.base.is_Add))
    if expression.is_Add or expression.is_Mul:
        return all(map(_is_rational, expression.args))
    return bool(expression.is_Rational or expression.is_Symbol)


def _products(expression: Expr) -> list[Expr]:
    """The terms of `expression`, with only those sums multiplied out that hold something irrational."""
    if expression.is_Pow and expression.base.is_Add and expression.exp.is_Integer and expression.exp > 1:
        if _is_rational(expression.base):
            return [expression]
        return _products(sympy.expand_multinomial(expression, deep=False))
    if expression.is_Add and not _is_rational(expression):
        return [term for argument in expression.args for term in _products(argument)]
    if expression.is_Mul:
        return [sympy.Mul(*factors) for factors in product(*map(_products, expression.args))]
    return [expression]


def _split(term: Expr) -> tuple[Expr, Expr]:
    coefficient, irrational, exponent = [], [], S.Zero
    for factor in sympy.Mul.make_args(term):
        base, power = factor.as_base_exp()
        if _is_rational(factor):
            coefficient.append(factor)
        elif base is S.Exp1:
            exponent += power
        elif power.is_Rational and not base.is_Rational and (base.is_Add or base.is_Symbol):
            coefficient.append(base ** (power // 1))
            irrational.append(base ** (power % 1))
        else:
            irrational.append(factor)
    return sympy.Mul(*coefficient), sympy.Mul(*irrational, sympy.exp(factored(exponent)))


def _merged(coefficient: Expr, irrational: Expr) -> Expr:
    """Their product, with whole powers of each radicand moved from the coefficient to its root."""
    if coefficient.is_Rational:
        return coefficient * irrational
    radicands = [factor.base for factor in sympy.Mul.make_args(irrational) if factor.is_Pow and factor.base.is_Add]
    field = Field([coefficient, *radicands])
    ratio = field(coefficient)
    if not ratio:
        return S.Zero
    for radicand in radicands:
        count = _multiplicity(field(radicand), ratio)
        ratio, irrational = ratio / field(radicand) ** count, irrational * radicand**count
    return field.factored(ratio) * irrational


def _multiplicity(factor: Ratio, ratio: Ratio) -> int:
    if not factor.bottom.is_constant() or factor.top.is_constant():
        return 0
    count = 0
    for polynomial, step in ((ratio.top, 1), (ratio.bottom, -1)):
        while (polynomial % factor.top).is_zero():
            polynomial, count = polynomial / factor.top, count + step
    return count
