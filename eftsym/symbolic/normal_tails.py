"""Two ways to write a huge exponential times a tiny 1 − erf: one for floats, and one for exact numbers."""

from functools import lru_cache
from math import comb

import sympy
from sympy import Expr


def without_tiny_factors(formula: Expr) -> Expr:
    """With each such product multiplied out, for programs that take a tiny factor for 0.

    >>> K = sympy.Symbol("K")
    >>> without_tiny_factors(sympy.exp(K) * (1 - sympy.erf(K)))
    -exp(K)*erf(K) + exp(K)
    """

    def spread(product: Expr) -> Expr:
        tail = next((each for each in product.args if each.is_Add and any(map(_powers_of_erf, each.args))), None)
        if tail is None or not any(isinstance(each, sympy.exp) for each in product.args):
            return product
        others = [each for each in product.args if each is not tail]
        return sympy.Add(*(sympy.Mul(*others, term) for term in tail.args))

    return formula.replace(lambda node: node.is_Mul, spread)


@lru_cache(maxsize=1 << 12)
def with_erfc(formula: Expr) -> Expr:
    """An equal formula. Each erf of a sum becomes 1 − erfc, if that leaves the sum fewer terms.

    >>> K = sympy.Symbol("K")
    >>> with_erfc(sympy.expand(sympy.exp(K) * (1 - sympy.erf(K)) ** 2) + sympy.erf(2 * K))
    exp(K)*erfc(K)**2 + erf(2*K)
    """
    parts = tuple(map(with_erfc, formula.args))
    if parts != formula.args:
        # A number in front of a lone sum stays there, and so do the cases of a Piecewise.
        is_kept = isinstance(formula, sympy.Piecewise) or (formula.is_Mul and any(each.is_Add for each in parts))
        formula = formula.func(*parts, evaluate=False) if is_kept else formula.func(*parts)
    if formula.is_Add:
        found = {base for term in formula.args for base in _powers_of_erf(term)}
        for each in sorted(found, key=sympy.default_sort_key):
            terms = sympy.Add.make_args(formula)
            other = sympy.Add(*(part for term in terms for part in _complemented(term, each)))
            formula = other if len(sympy.Add.make_args(other)) < len(terms) else formula
    return formula


@lru_cache(maxsize=1 << 12)
def _powers_of_erf(term: Expr) -> dict[Expr, int]:
    pairs = (factor.args if factor.is_Pow else (factor, sympy.S.One) for factor in sympy.Mul.make_args(term))
    return {base: int(n) for base, n in pairs if isinstance(base, sympy.erf) and n.is_Integer and n > 0}


def _complemented(term: Expr, error_function: Expr) -> list[Expr]:
    if not (power := _powers_of_erf(term).get(error_function)):
        return [term]
    others = [each for each in sympy.Mul.make_args(term) if each != error_function**power]
    tail = sympy.erfc(*error_function.args)
    return [sympy.Mul((-1) ** k * comb(power, k), *others, tail**k) for k in range(power + 1)]
