"""The order in which a person would write the terms of a sum, and the factors of a product."""

from functools import lru_cache

import sympy
from sympy import Expr, S

from eftsym.render.markup import Abbreviation, Marked
from eftsym.symbolic.bivariate import Phi2

_FUNCTIONS = {name: place for place, name in enumerate(("Phi2", "Phi", "phi", "Abbreviation", "exp"))}
_SCALES = ("C_W", "C_b", "lambda_W", "lambda_b", "λ_W", "λ_b")


@lru_cache(maxsize=4096)
def ordered_terms(total: Expr) -> tuple[Expr, ...]:
    """Polynomials by falling degree, exponentials by falling size, and otherwise a positive term first."""
    if isinstance(total, InOrder):
        return total.args
    if total.has(Phi2):
        terms = sorted(total.args, key=_by_function)
    else:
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


def quotient_of(product: Expr) -> tuple[list[Expr], list[Expr]]:
    """The factors above and below the bar, in order and without the sign. √2/(2√π) becomes 1/(√2 √π)."""
    number, factors = product.as_coeff_mul(rational=False)
    top, bottom = sympy.fraction(abs(number)) if number.is_Rational else (abs(number), S.One)
    above, below = [], []
    for factor in sorted((factor for factor in factors if factor != -1), key=_rank):
        if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
            below.append(factor.base if factor.exp == -1 else sympy.Pow(factor.base, -factor.exp, evaluate=False))
        else:
            above.append(factor)
    root = next((factor for factor in above if is_root(factor) and factor.base.is_Integer), None)
    if root is not None and bottom % root.base == 0 and any(map(is_root, below)):
        above.remove(root)
        below.insert(next(index for index, factor in enumerate(below) if is_root(factor)), root)
        bottom /= root.base
    return [top] * (top != 1) + above, [bottom] * (bottom != 1) + below


def is_root(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.exp is S.Half)


@lru_cache(maxsize=1 << 14)
def _rank(factor: Expr) -> tuple[object, ...]:
    """Numbers, scales, symbols, sums, exponentials, functions; and a root after its like."""
    base = factor.base if factor.is_Pow else factor
    if factor is S.Exp1 or isinstance(factor, sympy.exp) or type(base).__name__ == "phi":
        kind = 3.8
    elif isinstance(base, sympy.log) and base.free_symbols:
        kind = 6
    elif base.is_Add and base.has(sympy.Function):
        kind = 4.2
    elif isinstance(base, Abbreviation):
        kind = 3.7
    elif factor.is_Pow and not factor.exp.is_number:
        kind = 5
    else:
        kind = 4 if base.is_Function or type(base) is Marked else 3 if base.is_Add else 1 if base.is_Symbol else 0
    kind += bool(factor.is_Pow and factor.exp.is_Rational and factor.exp.q == 2) / 2
    if not base.is_Symbol:
        return kind, 4 + (base is S.Pi), len(base.args), base.sort_key()
    name = base.name
    place = 0 if name in _SCALES else 4 if "⟨" in name else 3 if name in ("x", "u") else 1 + name[0].isupper()
    return kind, place, name[0].lower(), (len(name), name)


def _by_function(term: Expr) -> tuple[object, ...]:
    """Terms with Φ₂ first and those with no function last, so that like ones stand together."""
    functions = term.atoms(sympy.Function, Abbreviation)
    places = sorted({_FUNCTIONS.get(type(each).__name__, len(_FUNCTIONS)) for each in functions})
    return not functions, places, sorted(each.sort_key() for each in functions), term.sort_key()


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
