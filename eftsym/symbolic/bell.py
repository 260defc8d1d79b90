"""Bell polynomials, and Faà di Bruno's formula for the derivatives of a composition."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import product
from math import comb
from operator import add

import sympy
from sympy import Expr

from eftsym.core.vocabulary import x
from eftsym.symbolic.fractions import Field, Ratio


def numbered(letter: str, order: int, first: int = 1) -> list[sympy.Symbol]:
    """Plain symbols such as c1, c2, … up to `order`."""
    return [sympy.Symbol(f"{letter}{index}") for index in range(first, order + 1)]


@lru_cache(maxsize=1024)
def derivative(formula: Expr, order: int) -> Expr:
    """A derivative in x. Like terms are merged at each step, or their number would grow exponentially."""
    if order < 2:
        return formula.diff(x) if order else formula
    products = (sympy.Mul.make_args(term) for term in _summands(derivative(formula, order - 1)))
    return sympy.Add(
        *(
            sympy.Mul(*factors[:place], part, *factors[place + 1 :])
            for factors in products
            for place, factor in enumerate(factors)
            for part in _summands(derivative(factor, 1))
        )
    )


@lru_cache(maxsize=1024)
def _summands(formula: Expr) -> tuple[Expr, ...]:
    """With products of sums multiplied out. Powers stay whole: expanded denominators would never merge again."""
    if formula.is_Add:
        return tuple(part for term in formula.args for part in _summands(term))
    if formula.is_Mul:
        return tuple(sympy.Mul(*parts) for parts in product(*map(_summands, formula.args)))
    return (formula,)


def bell_table(values: Sequence[Ratio]) -> dict[tuple[int, int], Ratio]:
    """B_{n,s}(values) at (n, s), for 1 ≤ s ≤ n: the block that holds the first element has some size i."""
    table = {}
    for n, value in enumerate(values, 1):
        table[n, 1] = value
        for s in range(2, n + 1):
            blocks = (values[i - 1] * table[n - i, s - 1] * comb(n - 1, i - 1) for i in range(1, n - s + 2))
            table[n, s] = reduce(add, blocks)
    return table


def composition_derivatives(outer: Sequence[Expr], inner: Sequence[Expr]) -> list[Expr]:
    """The derivatives of f∘g from those of f and g, first derivative first. This is one step in depth.

    >>> composition_derivatives(numbered("f", 2), numbered("g", 2))
    [f1*g1, f1*g2 + f2*g1**2]
    """
    field = Field(inner)
    bell = bell_table([field(value) for value in inner])
    return [
        sympy.Add(*(outer[s - 1] * field.expanded(bell[n, s].top) for s in range(1, n + 1)))
        for n in range(1, len(inner) + 1)
    ]
