"""Expansions in real powers of a small positive t, with exact coefficients and the order of what is left out.

>>> y = sympy.Symbol("y")
>>> Expander(3).of(sympy.tanh(y) + 1 / (1 + y), {y: monomial(-1)})
Expansion(terms={0: 1, 1: 1, 2: -1}, order=3)
"""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import NamedTuple

import sympy
from sympy import Expr, S

from eftsym.certify.signs import sign_of_constant
from eftsym.core.errors import UndecidedError
from eftsym.core.vocabulary import x
from eftsym.symbolic.bell import derivative

_Y = sympy.Dummy("y", real=True)
BEYOND_ALL = sympy.Integer(100)
"""The order that stands for an exponentially small remainder."""
_MOST_TERMS = 40
_LIMITS: dict[str, tuple[Expr | int | None, Expr | int | None]] = {
    "exp": (0, None),
    "expm1": (-1, None),
    "tanh": (-1, 1),
    "erf": (-1, 1),
    "erfc": (2, 0),
    "sigmoid": (0, 1),
    "softplus": (0, _Y),
    "atan": (-sympy.pi / 2 - sympy.atan(1 / _Y), sympy.pi / 2 - sympy.atan(1 / _Y)),
}
"""What a function is as y → −∞ and as y → ∞, but for an exponentially small remainder."""


class NoLawError(UndecidedError):
    """No rule gives the limit. The reason is a clause, which can follow "since"."""

    def __init__(self, reason: str, cause: str = "regime") -> None:
        super().__init__(cause, reason)
        self.args = reason, cause


class TooShortError(NoLawError):
    """All known terms cancel, and a longer expansion may help."""


class Expansion(NamedTuple):
    """Σ terms[p] t^p + O(t^order), by rising p."""

    terms: dict[Expr, Expr]
    order: Expr = sympy.oo

    @property
    def lowest(self) -> Expr:
        return next(iter(self.terms), self.order)


def monomial(power: Expr | int, factor: Expr | int = 1) -> Expansion:
    return Expansion({S(power): S(factor)} if factor != 0 else {})


def _product(first: Expr, second: Expr) -> Expr:
    return sympy.Add(*(a * b for a in sympy.Add.make_args(first) for b in sympy.Add.make_args(second)))


def _multiplied_out(total: Expr) -> Expr:
    """SymPy is slow to find that there is nothing to do."""
    return sympy.expand_mul(total) if any(map(_holds_a_sum, sympy.Add.make_args(total))) else total


def _holds_a_sum(term: Expr) -> bool:
    return term.is_Add or any(map(_holds_a_sum, term.args))


class Expander:
    """Keeps the powers within `span` of the lowest. `sign` decides the sign of a coefficient."""

    def __init__(self, span: int, sign: Callable[[Expr], int] = sign_of_constant) -> None:
        self.span, self.sign = span, sign

    def of(self, formula: Expr, leaves: Mapping[Expr, Expansion]) -> Expansion:
        known = dict(leaves)

        def expanded(node: Expr) -> Expansion:
            if node not in known:
                known[node] = self._combined(node, expanded) if node.has(*leaves) else monomial(0, node)
            return known[node]

        return expanded(formula)

    def _combined(self, node: Expr, expanded: Callable[[Expr], Expansion]) -> Expansion:
        if node.is_Add or node.is_Mul:
            return reduce(self.plus if node.is_Add else self.times, map(expanded, node.args))
        if node.is_Pow and node.exp.is_number:
            return self.power(expanded(node.base), node.exp)
        if len(node.args) != 1:
            raise NoLawError(f"{node} has no expansion in powers")
        return self.applied(node.func, expanded(node.args[0]))

    def gathered(self, terms: Iterable[tuple[Expr, Expr]], order: Expr) -> Expansion:
        sums: dict[Expr, list[Expr]] = {}
        for power, factor in terms:
            sums.setdefault(power, []).append(factor)
        kept: dict[Expr, Expr] = {}
        for power in sorted(sums):
            if power >= order or (kept and power >= next(iter(kept)) + self.span):
                return Expansion(kept, min(power, order))
            if (factor := _multiplied_out(sympy.Add(*sums[power]))) != 0:
                kept[power] = factor
        return Expansion(kept, order)

    def plus(self, first: Expansion, second: Expansion) -> Expansion:
        return self.gathered([*first.terms.items(), *second.terms.items()], min(first.order, second.order))

    def times(self, first: Expansion, second: Expansion) -> Expansion:
        order = min(first.order + second.lowest, second.order + first.lowest)
        pairs = [(p + q, a, b) for p, a in first.terms.items() for q, b in second.terms.items()]
        # Products that will be cut off are not formed. Their powers still say where the series ends.
        end = min(order, first.lowest + second.lowest + self.span) if pairs else order
        return self.gathered(((power, _product(a, b) if power < end else S.Zero) for power, a, b in pairs), order)

    def pruned(self, series: Expansion) -> Expansion:
        """Without the first terms that only look as if they were not 0."""
        terms = list(series.terms.items())
        while terms and not self.sign(terms[0][1]):
            del terms[0]
        return Expansion(dict(terms), series.order)

    def split(self, series: Expansion) -> tuple[Expr, Expr, Expansion]:
        """p, c and r, where the series is c t^p (1 + r)."""
        series = self.pruned(series)
        if not series.terms:
            raise TooShortError("its variance follows no power law")
        (power, factor), *others = series.terms.items()
        return power, factor, self.gathered(((p - power, c / factor) for p, c in others), series.order - power)

    def power(self, series: Expansion, exponent: Expr) -> Expansion:
        if exponent.is_Integer and 0 < exponent <= _MOST_TERMS:
            return reduce(self.times, [series] * int(exponent))
        power, factor, rest = self.split(series)
        return self.times(monomial(power * exponent, factor**exponent), self._taylor((1 + _Y) ** exponent, 0, rest))

    def applied(self, function: type[sympy.Function], series: Expansion) -> Expansion:
        series = self.pruned(series) if series.lowest < 0 else series
        if series.lowest >= 0 and series.order > 0:
            offset = Expansion({p: c for p, c in series.terms.items() if p > 0}, series.order)
            return self._taylor(function(_Y), series.terms.get(S.Zero, S.Zero), offset)
        limit = _LIMITS.get(function.__name__, (None, None))[self.sign(self.split(series)[1]) > 0]
        if limit is None:
            raise NoLawError(f"{function.__name__} follows no power law far from 0")
        return self.plus(self.of(S(limit), {_Y: series}), Expansion({}, BEYOND_ALL))

    def _taylor(self, function: Expr, centre: Expr | int, offset: Expansion) -> Expansion:
        count = min(int(sympy.ceiling(self.span / offset.lowest)), _MOST_TERMS)
        total, power = Expansion({}, (count + 1) * offset.lowest), monomial(0)
        for order in range(count + 1):
            factor = derivative(function.xreplace({_Y: x}), order).xreplace({x: S(centre)}) / sympy.factorial(order)
            if factor.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
                raise NoLawError("a logarithm or a root stands in the way of an expansion in powers")
            total = self.plus(total, self.times(monomial(0, factor), power))
            power = self.times(power, offset)
        return total
