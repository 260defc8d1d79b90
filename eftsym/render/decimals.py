"""A formula as a sum of products of its symbols, each with one decimal in front."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache, reduce

import sympy
from sympy import Expr, S

from eftsym.render.layout import size
from eftsym.render.ordering import InOrder

_MOST_TERMS = 2000
_LARGEST_PRODUCT = 1500

Constants = dict[Expr, Expr]
"""For each product of symbols and of functions of them, the exact constant that multiplies it."""


def multiplied_out(formula: Expr, variables: Collection[Expr], rounded: Callable[[Expr], Expr]) -> Expr:
    """Constants are multiplied and added exactly, and only then `rounded`, so no digit comes from other decimals.

    >>> V = sympy.Symbol("V")
    >>> multiplied_out(sympy.pi * (V / sympy.pi + 2) * (V + 1), [V], lambda c: c if c.is_Rational else c.n(4))
    V**2 + 7.283*V + 6.283
    """

    @cache
    def varies(node: Expr) -> bool:
        return node in variables or any(map(varies, node.args))

    def is_rational(node: Expr) -> bool:
        return all(map(is_rational, node.args)) if node.args else node.is_Rational or node in variables

    @cache
    def constants(node: Expr) -> Constants:
        if not varies(node):
            return {S.One: node}
        if node.is_Add:
            return _gathered([pair for each in node.args for pair in constants(each).items()])
        if node.is_Mul:
            # A huge constant would be enclosed again for each term of a polynomial beside it.
            whole = [each for each in node.args if size(node) > _LARGEST_PRODUCT and varies(each) and is_rational(each)]
            return reduce(
                _times, (constants(each) for each in node.args if each not in whole), {sympy.Mul(*whole): S.One}
            )
        if node.is_Pow and node.base.is_Add and node.exp.is_Integer and node.exp > 1:
            return reduce(_times, [constants(node.base)] * int(node.exp))
        return {node: S.One}

    def total(node: Expr) -> Expr:
        terms = [term(rounded(constant), rest) for rest, constant in constants(node).items()]
        return InOrder(*terms, evaluate=False) if isinstance(node, InOrder) and len(terms) > 1 else sympy.Add(*terms)

    def term(number: Expr, rest: Expr) -> Expr:
        factors = [number, *map(inside, sympy.Mul.make_args(rest))]
        if number.is_zero or not any(each.has(sympy.Float) for each in factors[1:]):
            return sympy.Mul(*factors)
        return sympy.Mul(*(each for each in factors if each is not S.One), evaluate=False)

    def inside(factor: Expr) -> Expr:
        """SymPy is kept from evaluating it, which would compute with the decimals."""
        if not factor.args or not isinstance(factor, sympy.Pow | sympy.Function | sympy.Add):
            return factor
        if factor.is_Add or isinstance(factor, sympy.Piecewise):
            return total(factor) if factor.is_Add else factor.func(*((total(e), test) for e, test in factor.args))
        arguments = tuple(map(total, factor.args))
        return factor if arguments == factor.args else factor.func(*arguments, evaluate=False)

    return total(formula)


def _times(left: Constants, right: Constants) -> Constants:
    if len(left) * len(right) > _MOST_TERMS and min(len(left), len(right)) > 1:
        return {sympy.Mul(*(sympy.Add(*(c * rest for rest, c in side.items())) for side in (left, right))): S.One}
    return _gathered([(a * b, c * d) for a, c in left.items() for b, d in right.items()])


def _gathered(pairs: list[tuple[Expr, Expr]]) -> Constants:
    lists: dict[Expr, list[Expr]] = defaultdict(list)
    for rest, constant in pairs:
        number, rest = rest.as_coeff_Mul()
        lists[rest].append(number * constant)
    return {rest: sympy.Add(*each) for rest, each in lists.items()}
