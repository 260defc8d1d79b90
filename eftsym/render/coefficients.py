"""The coefficients of a collected formula: rational functions of its symbols and of their square roots."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache, reduce
from itertools import combinations

import sympy
from flint import fmpq
from sympy import Expr, S

from eftsym.render.layout import kinds, product, rewritten, size
from eftsym.symbolic.fractions import Field, Ratio

_MOST_PAIRED_FACTORS = 6
_SHORTEST_SHARED = 4


@lru_cache(maxsize=1 << 14)
def is_coefficient(node: Expr) -> bool:
    if node.is_Pow and node.base.is_Symbol:
        return bool((2 * node.exp).is_Integer)
    if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
        return all(map(is_coefficient, node.args))
    return bool(node.is_Rational or node.is_Symbol)


class Coefficients:
    """A symbol that stands under a root is the square of a new one, so that √q √q = q is found."""

    def __init__(self, members: Collection[Expr]) -> None:
        rooted = {power.base for each in members for power in each.atoms(sympy.Pow) if (power.exp - S.Half).is_Integer}
        symbols = sorted((base for base in rooted if base.is_Symbol), key=str)
        roots = {symbol: sympy.Dummy(symbol.name, positive=True) for symbol in symbols}
        self._squares = {symbol: root**2 for symbol, root in roots.items()}
        self._roots = {root: sympy.sqrt(symbol) for symbol, root in roots.items()}
        self._field = Field(each.xreplace(self._squares) for each in members)

    def __call__(self, member: Expr) -> Ratio:
        return self._field(member.xreplace(self._squares))

    def factors(self, ratio: Ratio) -> list[Expr]:
        """Irreducible, except where two are shorter as one, as in 1 − u²."""
        (above, top), (below, bottom) = self._field.factors(ratio.top), self._field.factors(ratio.bottom)
        factors = [above / below, *self._paired(top), *(1 / each for each in self._paired(bottom))]
        return [rewritten(each, self._roots.get) for each in factors]

    def _paired(self, factors: list[tuple[Expr, int]]) -> Iterable[Expr]:
        sums = [factor for factor in factors if factor[0].is_Add]
        for first, second in combinations(sums, 2) if len(sums) <= _MOST_PAIRED_FACTORS else ():
            both = self._field.expanded(self._field(first[0] * second[0]).top)
            if first[1] == second[1] and size(both) < size(first[0]) + size(second[0]):
                return self._paired([(both, first[1]), *(each for each in factors if each not in (first, second))])
        return (base**power for base, power in factors)

    def by_monomial(self, ratio: Ratio, symbols: Collection[Expr]) -> dict[Expr, Ratio]:
        """What multiplies each monomial in those of the `symbols` that are not in its denominator."""
        generators, below = self._field.generators, ratio.bottom.degrees()
        axes = [axis for axis, symbol in enumerate(generators) if symbol in symbols and below[axis] <= 0]
        parts: dict[Expr, dict[tuple[int, ...], fmpq]] = defaultdict(dict)
        for powers, weight in ratio.top.terms():
            monomial = sympy.Mul(*(generators[axis] ** int(powers[axis]) for axis in axes))
            parts[monomial][tuple(0 if axis in axes else power for axis, power in enumerate(powers))] = weight
        return {key: Ratio.reduced(self._field.ring.from_dict(part), ratio.bottom) for key, part in parts.items()}


def with_shared_coefficients(terms: Collection[Expr]) -> list[Expr]:
    """Terms that differ only in their functions and numbers become one, where the rest is long."""
    groups: dict[Expr, list[Expr]] = defaultdict(list)
    for term in terms:
        own, shared = sympy.sift(sympy.Mul.make_args(term), _is_own, binary=True)
        groups[sympy.Mul(*shared)].append(product(own))
    return [
        product([shared, each])
        for shared, group in groups.items()
        for each in ([with_common_factor(group)] if size(shared) >= _SHORTEST_SHARED else group)
    ]


def _is_own(factor: Expr) -> bool:
    return bool(factor.is_number or any(issubclass(kind, sympy.Function) for kind in kinds(factor)))


def with_common_factor(terms: Collection[Expr], whole: bool = False) -> Expr:
    """Their sum, with what they share in front where that is shorter. If `whole`, no fraction is left in it."""
    total = sympy.Add(*terms)
    if len(terms) < 2:
        return total
    numbers, powers = zip(*((n, rest.as_powers_dict()) for n, rest in (t.as_coeff_Mul() for t in terms)), strict=True)
    shared = []
    for base in powers[0]:
        exponents = [S(each.get(base, 0)) for each in powers]
        if not base.is_Number and all(each.is_Rational and each * exponents[0] > 0 for each in exponents):
            shared.append(base ** min(exponents, key=abs))
    content = reduce(sympy.Rational.gcd, numbers) if all(number.is_Rational for number in numbers) else S.One
    content *= -1 if all(number < 0 for number in numbers) else 1
    forms = [total] * (abs(content.p) == 1 and not whole)  # A whole number in front may cancel.
    for front in [[*shared, content]] + [[*shared, S(abs(content.p))]] * (not whole):
        inverse = [1 / each for each in front]
        forms.append(product([*front, sympy.Add(*(product([term, *inverse]) for term in terms))]))
    return min(forms, key=size)
