"""A formula with erf, rewritten in Φ and φ with like terms collected. Of the forms tried, the shortest is kept."""

from collections import defaultdict
from functools import lru_cache
from itertools import product as choices
from math import comb, prod

import sympy
from sympy import Expr, S

from eftsym.render.coefficients import Coefficients, is_coefficient, with_common_factor, with_shared_coefficients
from eftsym.render.layout import kinds, product, rebuilt, size
from eftsym.render.normal_functions import Densities, Phi, ScaledPhi, deviate, phi
from eftsym.render.ordering import InOrder
from eftsym.symbolic.bivariate import Phi2
from eftsym.symbolic.fractions import Ratio, factored

MOST_TERMS = 1500
"""A sum is not multiplied out to more."""

_MOST_TERMS_OF_A_PRODUCT = 40
_MOST_TERMS_BY_PARTS = 16
_MOST_FACTORED_TERMS = 60
_PRICE_OF_STRUCTURE = 1.2
"""A form in groups or factors may be so much longer than a flat one."""

_NORMAL = frozenset({sympy.erf, sympy.erfc, Phi2})
_GAUSSIAN = _NORMAL | {sympy.exp}

Terms = dict[Expr, Ratio]
"""For each product of functions, roots and π, its coefficient."""


@lru_cache(maxsize=512)
def collected(formula: Expr, density: bool = True) -> Expr:
    """Decimals stay as they are, since a sum of them would show digits that nobody has certified.

    Without `density`, the letter φ is not used.

    >>> K = sympy.Symbol("K", positive=True)
    >>> collected(K * sympy.erf(sympy.sqrt(K / 2)) - K + sympy.exp(-K / 2) / sympy.sqrt(sympy.pi / 2))
    2*(-K*Phi(-sqrt(K)) + phi(sqrt(K)))
    """
    if _NORMAL.isdisjoint(kinds(formula)) or sympy.Float in kinds(formula):
        return formula
    return _Collector(formula, density).best(formula)


class _Collector:
    def __init__(self, formula: Expr, density: bool) -> None:
        self._densities = Densities(formula if density else S.Zero)
        irrational = [*formula.atoms(sympy.Function), *(p for p in formula.atoms(sympy.Pow) if not p.exp.is_Integer)]
        self._outer = formula.free_symbols.difference(*(each.free_symbols for each in irrational))
        self._best: dict[Expr, Expr] = {}

    def best(self, node: Expr) -> Expr:
        if _GAUSSIAN.isdisjoint(kinds(node)):
            return node
        if node not in self._best:
            self._best[node] = self._shortest(node)
        return self._best[node]

    def _shortest(self, node: Expr) -> Expr:
        sums = sum(each.exp if each.is_Pow else 1 for each in sympy.Mul.make_args(node) if _count(each) > 1)
        is_polynomial = node.is_Add or node.is_Mul or _is_whole_power(node) or isinstance(node, sympy.erf | sympy.erfc)
        is_too_long = _count(node) > (_MOST_TERMS_OF_A_PRODUCT if sums > 1 else MOST_TERMS)
        if is_too_long or not is_polynomial or isinstance(node, InOrder) or _is_quotient(node):
            return self._by_parts(node)
        flat = self._flat(node)
        longest = max(len(sympy.Add.make_args(each)) for each in (node, *node.args))
        if isinstance(node, sympy.erfc) or _count(node) <= longest or (sums < 2 and longest > _MOST_TERMS_BY_PARTS):
            return flat
        by_parts = self._by_parts(node)
        if phi in kinds(flat) - kinds(by_parts):
            return flat
        return by_parts if size(by_parts) < (_PRICE_OF_STRUCTURE if sums > 1 else 1) * size(flat) else flat

    def _by_parts(self, node: Expr) -> Expr:
        if _is_quotient(node):
            below, above = sympy.sift(node.args, _is_divisor, binary=True)
            top = sympy.Mul.make_args(self.best(product(above)))
            top = [with_common_factor(each.args, whole=True) if each.is_Add else each for each in top]
            return product([*top, *map(self.best, below)])
        whole = rebuilt(node, [self.best(each) for each in node.args])
        return with_common_factor(whole.args) if type(whole) is sympy.Add else whole

    def _products(self, node: Expr) -> list[Expr]:
        """Its terms, with those sums multiplied out that are no coefficients."""
        if isinstance(node, sympy.erfc):
            return [S.One, -sympy.erf(*node.args)]
        if is_coefficient(node) or isinstance(node, sympy.erf):
            return [node]
        if node.is_Add:
            return [term for each in node.args for term in self._products(each)]
        if node.is_Mul:
            return [product(factors) for factors in choices(*map(self._products, node.args))]
        if _is_whole_power(node):
            parts = self._products(node.base)
            weights = sympy.multinomial_coefficients(len(parts), int(node.exp))
            return [product([S(w), *map(sympy.Pow, parts, powers)]) for powers, w in weights.items()]
        return [self._by_parts(node)]

    def _flat(self, node: Expr) -> Expr:
        parts = [_split(term) for term in self._products(node)]
        field = Coefficients([coefficient for coefficient, _ in parts])
        terms = _merged([(rest, field(coefficient)) for coefficient, rest in parts])
        terms = _without_erf(terms)
        for normal in sorted({each for rest in terms for each in _powers(rest, Phi)}, key=sympy.default_sort_key):
            terms = _scaled(terms, normal)
        shown = [(*self._densities.term(rest).as_coeff_Mul(), ratio) for rest, ratio in terms.items()]
        terms = _merged([(rest, ratio * field(number)) for number, rest, ratio in shown])
        plain = _sum(terms, field)
        groups: dict[Expr, Terms] = defaultdict(dict)
        for rest, ratio in terms.items():
            for monomial, part in field.by_monomial(ratio, self._outer).items():
                groups[monomial][rest] = part
        if len(groups) < 2:
            return plain
        grouped = with_common_factor([product([power, _sum(each, field)]) for power, each in groups.items()])
        return grouped if size(grouped) <= _PRICE_OF_STRUCTURE * size(plain) else plain


def _is_quotient(node: Expr) -> bool:
    return bool(node.is_Mul and any(map(_is_divisor, node.args)))


def _is_divisor(factor: Expr) -> bool:
    """A sum below the bar that is itself collected."""
    is_below = factor.is_Pow and factor.base.is_Add and factor.exp.is_Integer and factor.exp < 0
    return bool(is_below and not _GAUSSIAN.isdisjoint(kinds(factor)))


def _is_whole_power(node: Expr) -> bool:
    return bool(node.is_Pow and node.exp.is_Integer and node.exp > 1)


@lru_cache(maxsize=1 << 14)
def _count(node: Expr) -> int:
    """How many terms it has when multiplied out."""
    if is_coefficient(node):
        return 1
    if isinstance(node, sympy.erfc):
        return 2
    if _is_whole_power(node):
        return comb(_count(node.base) + int(node.exp) - 1, int(node.exp))
    counts = map(_count, node.args)
    return sum(counts) if node.is_Add else prod(counts) if node.is_Mul else 1


def _split(term: Expr) -> tuple[Expr, Expr]:
    """Its coefficient, and the rest."""
    own, rest = sympy.sift(sympy.Mul.make_args(term), is_coefficient, binary=True)
    return product(own), sympy.Mul(*rest)


def _merged(pairs: list[tuple[Expr, Ratio]]) -> Terms:
    terms: Terms = {}
    for rest, ratio in pairs:
        terms[rest] = terms[rest] + ratio if rest in terms else ratio
    return {rest: ratio for rest, ratio in terms.items() if ratio}


@lru_cache(maxsize=1 << 12)
def _powers(rest: Expr, *functions: type) -> dict[Expr, int]:
    pairs = (factor.args if factor.is_Pow else (factor, S.One) for factor in sympy.Mul.make_args(rest))
    return {base: int(power) for base, power in pairs if isinstance(base, functions) and power.is_Integer and power > 0}


def _without_erf(terms: Terms) -> Terms:
    """With Φ(z) or Φ(−z) for each, whichever leaves fewer terms; and the same for all where that is no worse."""
    forms = [terms] * 3
    for each in sorted({e for rest in terms for e in _powers(rest, sympy.erf)}, key=sympy.default_sort_key):
        mixed = min((_in_phi(forms[2], each, sign) for sign in (1, -1)), key=_length)
        forms = [_in_phi(forms[0], each, 1), _in_phi(forms[1], each, -1), mixed]
    alike = min(forms[:2], key=_length)
    return alike if _length(alike)[:2] <= _length(forms[2])[:2] else forms[2]


def _in_phi(terms: Terms, error_function: Expr, sign: int) -> Terms:
    """By erf(z/√2) = ±(2Φ(±z) − 1)."""
    normal, pairs = Phi(sign * deviate(error_function)), []
    for rest, ratio in terms.items():
        if power := _powers(rest, sympy.erf).get(error_function, 0):
            others = [each for each in sympy.Mul.make_args(rest) if each != error_function**power]
            for k in range(power + 1):
                weight = sign**power * comb(power, k) * 2**k * (-1) ** (power - k)
                pairs.append((sympy.Mul(*others, normal**k), ratio * weight))
        else:
            pairs.append((rest, ratio))
    return _merged(pairs)


def _length(terms: Terms) -> tuple[int, int, int]:
    digits = sum(len(str(weight).lstrip("-")) for ratio in terms.values() for weight in ratio.top.coeffs())
    return len(terms), sum(len(ratio.top) for ratio in terms.values()), digits


def _scaled(terms: Terms, normal: Expr) -> Terms:
    """With exp(z²/2) Φ(z) as one factor, if that leaves less in the exponents."""
    (z,) = normal.args
    swaps = {}
    for rest in terms if is_coefficient(z**2) else ():
        if power := _powers(rest, Phi).get(normal, 0):
            factors = [each for each in sympy.Mul.make_args(rest) if each != normal**power]
            exponent = sympy.Add(*(each.as_base_exp()[1] for each in factors if _is_exponential(each)))
            others = [each for each in factors if not _is_exponential(each)]
            swaps[rest] = sympy.Mul(*others, sympy.exp(factored(exponent - power * z**2 / 2)), ScaledPhi(z) ** power)
    is_cleared = any(not any(map(_is_exponential, sympy.Mul.make_args(rest))) for rest in swaps.values())
    is_shorter = sum(map(size, swaps.values())) < sum(map(size, swaps))
    return _merged([(swaps.get(rest, rest), r) for rest, r in terms.items()]) if is_cleared and is_shorter else terms


def _is_exponential(factor: Expr) -> bool:
    return factor is S.Exp1 or isinstance(factor, sympy.exp)


def _sum(terms: Terms, field: Coefficients) -> Expr:
    parts = [product([*field.factors(ratio), rest]) for rest, ratio in terms.items()]
    forms = [with_common_factor(parts), with_common_factor(with_shared_coefficients(parts))]
    degrees = (sum(_powers(rest, Phi, phi, ScaledPhi).values()) for rest in terms)
    if 2 < len(terms) <= _MOST_FACTORED_TERMS and max(degrees) > 1:
        wider = Coefficients(parts)
        forms.append(product(wider.factors(wider(sympy.Add(*parts)))))
    return min(forms, key=size)
