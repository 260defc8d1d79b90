"""The order in which a person would write the terms of a sum."""

from functools import lru_cache

import sympy
from sympy import Expr


@lru_cache(maxsize=4096)
def ordered_terms(total: Expr) -> tuple[Expr, ...]:
    """Polynomials by falling degree, exponentials by falling size, and otherwise a positive term first."""
    if isinstance(total, InOrder):
        return total.args
    terms = sorted(_by_degree(total), key=_growth, reverse=True)
    if len(terms) > 2 and len(total.free_symbols) == 1 and total.is_polynomial():
        return tuple(terms)
    first = next((term for term in terms if not is_negative(term)), terms[0])
    return (first, *(term for term in terms if term is not first))


class InOrder(sympy.Add):
    """A sum that is only shown, with its terms as given: `InOrder(*terms, evaluate=False)`."""


def is_negative(term: Expr) -> bool:
    """Whether it is written with a minus sign in front."""
    return bool(term.as_coeff_Mul()[0].is_extended_negative)


def _by_degree(total: Expr) -> list[Expr]:
    """SymPy's own order is slow, so it is asked only where the powers of symbols leave a tie."""
    powers = {term: _symbol_powers(term) for term in total.args}
    names = sorted({name for each in powers.values() for name in each}, key=lambda name: (name[0], len(name), name))
    terms = {tuple(each.get(name, 0) for name in names): term for term, each in powers.items()}
    return (
        [terms[key] for key in sorted(terms, reverse=True)] if len(terms) == len(powers) else total.as_ordered_terms()
    )


def _symbol_powers(term: Expr) -> dict[str, int]:
    pairs = (factor.as_base_exp() for factor in sympy.Mul.make_args(term))
    return {base.name: int(power) for base, power in pairs if base.is_Symbol and power.is_Integer}


def _growth(term: Expr) -> Expr:
    powers = [factor for factor in sympy.Mul.make_args(term) if factor.is_Pow and factor.exp.free_symbols]
    if not powers:
        return sympy.S.One
    product = sympy.Mul(*powers)
    return sympy.Abs(product.xreplace(dict.fromkeys(product.free_symbols, sympy.Float(1.25))).n())
