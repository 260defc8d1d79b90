"""Formulas with erfc for 1 − erf, which keeps its digits where a large exponential multiplies it."""

from functools import lru_cache
from math import comb

import sympy
from sympy import Expr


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
