"""A formula with erf, rewritten in Φ and φ with like terms collected. Of the forms tried, the shortest is kept."""

from collections import defaultdict
from functools import lru_cache, reduce
from itertools import product as choices
from math import comb, prod

import sympy
from sympy import Expr, S

from eftsym.render.layout import kinds, product, rebuilt, size
from eftsym.render.normal_functions import Densities, Phi, ScaledPhi, deviate
from eftsym.render.ordering import InOrder
from eftsym.symbolic.bivariate import Phi2
from eftsym.symbolic.fractions import Field, Ratio, factored

MOST_TERMS = 1500
"""A sum is not multiplied out to more."""

_MOST_TERMS_OF_A_PRODUCT = 40
_MOST_FACTORED_TERMS = 60
_PRICE_OF_STRUCTURE = 1.2
"""A form in groups or factors may be so much longer than a flat one."""

_NORMAL = frozenset({sympy.erf, sympy.erfc, Phi2})

Terms = dict[Expr, Ratio]
"""For each product of what is not rational, its coefficient."""


@lru_cache(maxsize=512)
def collected(formula: Expr) -> Expr:
    """Decimals stay as they are, since a sum of them would show digits that nobody has certified.

    >>> K = sympy.Symbol("K", positive=True)
    >>> collected(K * sympy.erf(sympy.sqrt(K / 2)) - K + sympy.exp(-K / 2) / sympy.sqrt(sympy.pi / 2))
    2*(-K*Phi(-sqrt(K)) + phi(sqrt(K)))
    """
    if _NORMAL.isdisjoint(kinds(formula)) or sympy.Float in kinds(formula):
        return formula
    return _Collector(formula).best(formula)


class _Collector:
    def __init__(self, formula: Expr) -> None:
        self._densities = Densities(formula)
        irrational = [*formula.atoms(sympy.Function), *(p for p in formula.atoms(sympy.Pow) if not p.exp.is_Integer)]
        self._outer = formula.free_symbols.difference(*(each.free_symbols for each in irrational))
        self._best: dict[Expr, Expr] = {}

    def best(self, node: Expr) -> Expr:
        if _NORMAL.isdisjoint(kinds(node)):
            return node
        if node not in self._best:
            self._best[node] = self._shortest(node)
        return self._best[node]

    def _shortest(self, node: Expr) -> Expr:
        is_sum = node.is_Add and not isinstance(node, InOrder)
        is_product = node.is_Mul or _is_whole_power(node) or isinstance(node, sympy.erf | sympy.erfc)
        if _count(node) > (MOST_TERMS if is_sum else _MOST_TERMS_OF_A_PRODUCT if is_product else 0):
            return self._by_parts(node)
        flat = self._flat(node)
        if _count(node) <= len(sympy.Add.make_args(node)) or isinstance(node, sympy.erfc):
            return flat
        by_parts = self._by_parts(node)
        is_factored = sum(each.as_base_exp()[1] for each in sympy.Mul.make_args(node) if _count(each) > 1) > 1
        return by_parts if size(by_parts) < (_PRICE_OF_STRUCTURE if is_factored else 1) * size(flat) else flat

    def _by_parts(self, node: Expr) -> Expr:
        return rebuilt(node, [self.best(each) for each in node.args])

    def _products(self, node: Expr) -> list[Expr]:
        """Its terms, with those sums multiplied out that are not rational."""
        if isinstance(node, sympy.erfc):
            return [S.One, -sympy.erf(*node.args)]
        if _is_rational(node) or isinstance(node, sympy.erf):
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
        field = Field(coefficient for coefficient, _ in parts)
        terms = _merged([(rest, field(coefficient)) for coefficient, rest in parts])
        for error_function in sorted(
            {e for rest in terms for e in _powers(rest, sympy.erf)}, key=sympy.default_sort_key
        ):
            terms = min((_in_phi(terms, error_function, sign) for sign in (1, -1)), key=_length)
        for normal in sorted({each for rest in terms for each in _powers(rest, Phi)}, key=sympy.default_sort_key):
            terms = _scaled(terms, normal)
        shown = [(*self._densities.term(rest).as_coeff_Mul(), ratio) for rest, ratio in terms.items()]
        terms = _merged([(rest, ratio * field(number)) for number, rest, ratio in shown])
        plain = _sum(terms, field)
        if len(groups := _by_outer_symbols(terms, field, self._outer)) < 2:
            return plain
        grouped = with_common_factor([product([power, _sum(each, field)]) for power, each in groups.items()])
        return grouped if size(grouped) <= _PRICE_OF_STRUCTURE * size(plain) else plain


def _is_whole_power(node: Expr) -> bool:
    return bool(node.is_Pow and node.exp.is_Integer and node.exp > 1)


@lru_cache(maxsize=1 << 14)
def _is_rational(node: Expr) -> bool:
    if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
        return all(map(_is_rational, node.args))
    return bool(node.is_Rational or node.is_Symbol)


@lru_cache(maxsize=1 << 14)
def _count(node: Expr) -> int:
    """How many terms it has when multiplied out."""
    if _is_rational(node):
        return 1
    if isinstance(node, sympy.erfc):
        return 2
    if _is_whole_power(node):
        return comb(_count(node.base) + int(node.exp) - 1, int(node.exp))
    counts = map(_count, node.args)
    return sum(counts) if node.is_Add else prod(counts) if node.is_Mul else 1


def _split(term: Expr) -> tuple[Expr, Expr]:
    """The rational factors, and the rest."""
    rational, rest = [], []
    for factor in sympy.Mul.make_args(term):
        if factor.is_Pow and factor.base.is_Symbol and factor.exp.is_Rational:
            rational.append(factor.base ** (factor.exp // 1))
            rest.append(factor.base ** (factor.exp % 1))
        else:
            (rational if _is_rational(factor) else rest).append(factor)
    return product(rational), sympy.Mul(*rest)


def _merged(pairs: list[tuple[Expr, Ratio]]) -> Terms:
    terms: Terms = {}
    for rest, ratio in pairs:
        terms[rest] = terms[rest] + ratio if rest in terms else ratio
    return {rest: ratio for rest, ratio in terms.items() if ratio}


def _powers(rest: Expr, function: type) -> dict[Expr, int]:
    pairs = (factor.args if factor.is_Pow else (factor, S.One) for factor in sympy.Mul.make_args(rest))
    return {base: int(power) for base, power in pairs if isinstance(base, function) and power.is_Integer and power > 0}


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
    if sympy.Add in kinds(z):
        return terms
    swaps = {}
    for rest in terms:
        if power := _powers(rest, Phi).get(normal, 0):
            factors = [each for each in sympy.Mul.make_args(rest) if each != normal**power]
            exponent = sympy.Add(*(each.as_base_exp()[1] for each in factors if _is_exponential(each)))
            others = [each for each in factors if not _is_exponential(each)]
            swaps[rest] = sympy.Mul(*others, sympy.exp(exponent - power * z**2 / 2), ScaledPhi(z) ** power)
    is_cleared = any(not any(map(_is_exponential, sympy.Mul.make_args(rest))) for rest in swaps.values())
    is_shorter = sum(map(size, swaps.values())) < sum(map(size, swaps))
    return _merged([(swaps.get(rest, rest), r) for rest, r in terms.items()]) if is_cleared and is_shorter else terms


def _is_exponential(factor: Expr) -> bool:
    return factor is S.Exp1 or isinstance(factor, sympy.exp)


def _by_outer_symbols(terms: Terms, field: Field, outer: set[Expr]) -> dict[Expr, Terms]:
    """For each monomial in the symbols that stand inside no function, what multiplies it."""
    below = {axis for ratio in terms.values() for axis, degree in enumerate(ratio.bottom.degrees()) if degree > 0}
    axes = [axis for axis, symbol in enumerate(field.generators) if symbol in outer and axis not in below]
    groups: dict[Expr, Terms] = defaultdict(dict)
    for rest, ratio in terms.items() if axes else ():
        parts: dict[tuple[int, ...], dict[tuple[int, ...], object]] = defaultdict(dict)
        for powers, weight in ratio.top.terms():
            inner = tuple(0 if axis in axes else power for axis, power in enumerate(powers))
            parts[tuple(int(powers[axis]) for axis in axes)][inner] = weight
        for powers, part in parts.items():
            monomial = sympy.Mul(*(field.generators[axis] ** power for axis, power in zip(axes, powers, strict=True)))
            groups[monomial][rest] = Ratio.reduced(field.ring.from_dict(part), ratio.bottom)  # type: ignore[arg-type]
    return groups


def _sum(terms: Terms, field: Field) -> Expr:
    parts = [product([_coefficient(ratio, field), rest]) for rest, ratio in terms.items()]
    forms = [with_common_factor(parts)]
    degrees = (sum(_powers(rest, Phi | ScaledPhi).values()) for rest in terms)  # type: ignore[arg-type]
    if 2 < len(terms) <= _MOST_FACTORED_TERMS and max(degrees) > 1:
        forms.append(factored(sympy.Add(*parts)))
    return min(forms, key=size)


def _coefficient(ratio: Ratio, field: Field) -> Expr:
    """Factored, unless a factor is shorter multiplied out, as 1 − u² is."""
    sides = []
    for polynomial in (ratio.top, ratio.bottom):
        content, factors = field.factors(polynomial)
        sums = [base**power for base, power in factors if base.is_Add]
        if len(sums) > 1:
            sums = min(sums, [field.expanded(field(sympy.Mul(*sums)).top)], key=lambda each: sum(map(size, each)))
        sides.append([content, *sums, *(base**power for base, power in factors if not base.is_Add)])
    return product([*sides[0], *(1 / each for each in sides[1])])


def with_common_factor(terms: list[Expr]) -> Expr:
    """Their sum, with what they share in front where that is shorter."""
    total = sympy.Add(*terms)
    if len(terms) < 2:
        return total
    numbers, powers = zip(*((n, rest.as_powers_dict()) for n, rest in (t.as_coeff_Mul() for t in terms)), strict=True)
    shared = []
    for base in powers[0]:
        exponents = [each.get(base, S.Zero) for each in powers]
        if not base.is_Number and all(each.is_Rational and each * exponents[0] > 0 for each in map(S, exponents)):
            shared.append(base ** min(exponents, key=abs))
    content = reduce(sympy.Rational.gcd, numbers) if all(number.is_Rational for number in numbers) else S.One
    content *= -1 if all(number < 0 for number in numbers) else 1
    forms = [total] * (abs(content.p) == 1)  # A whole number in front may cancel.
    for front in ([*shared, content], [*shared, S(abs(content.p))]):
        inverse = [1 / each for each in front]
        forms.append(product([*front, sympy.Add(*(product([term, *inverse]) for term in terms))]))
    return min(forms, key=size)
