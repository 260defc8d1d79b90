"""Gaussian means of σ = Σ m_i f_i, where the m_i are monomials in the parameters and no f_i has any."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial, reduce
from itertools import combinations_with_replacement
from math import factorial

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from eftsym.activation.activation import analyse
from eftsym.certify.equality import is_zero
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import Hermite, Means, dual_of
from eftsym.symbolic import stack
from eftsym.symbolic.sides import sample_values, split
from eftsym.symbolic.steps import jumps
from eftsym.symbolic.terms import NoRule

MOST_PARTS = 8

Parts = dict[Expr, Expr]
"""From each m_i to its f_i."""

_MARK = sympy.Catalan
"""No formula holds this constant, so its powers keep the f_i apart in a sum whose pieces serve them all."""
_T = sympy.Dummy("mark")


class _NotLinear(Exception):
    pass


def linear_parts(formula: Expr) -> Parts | None:
    """None if a parameter stands inside a function of x or in a condition, or there are more than MOST_PARTS.

    >>> a = sympy.Symbol("a")
    >>> linear_parts(a * sympy.tanh(x) + (1 - a) * x)
    {1: x, a: -x + tanh(x)}
    """
    try:
        parts = _parts(formula)
    except _NotLinear:
        return None
    return {monomial: parts[monomial] for monomial in sorted(parts, key=sympy.default_sort_key)}


def needing_values(formula: Expr, parameters: Iterable[sympy.Symbol]) -> tuple[sympy.Symbol, ...]:
    """Parameters without which the formula has `linear_parts`. None of them can be spared.

    >>> a, b = sympy.symbols("a b")
    >>> needing_values(a * sympy.tanh(x - b), [a, b])
    (b,)
    """
    values = sample_values(parameters)
    for parameter in list(values):
        others = {symbol: value for symbol, value in values.items() if symbol != parameter}
        if linear_parts(formula.xreplace(others)):
            values = others
    return tuple(values)


def _parts(node: Expr) -> Parts:
    if node.free_symbols <= {x}:
        return _total([(S.One, node)])
    if node.is_Add:
        return _total(item for argument in node.args for item in _parts(argument).items())
    if node.is_Mul:
        return reduce(_times, map(_parts, node.args))
    if node.is_Pow and node.exp.is_Integer and 0 < node.exp <= MOST_PARTS:
        return reduce(_times, [_parts(node.base)] * int(node.exp))
    if not node.has(x):
        return {node: S.One}
    if isinstance(node, sympy.Piecewise) and all(condition.free_symbols <= {x} for _, condition in node.args):
        cases = [(_parts(value), condition) for value, condition in node.args]
        monomials = {monomial for parts, _ in cases for monomial in parts}
        return _total((m, sympy.Piecewise(*((parts.get(m, 0), when) for parts, when in cases))) for m in monomials)
    raise _NotLinear


def _times(left: Parts, right: Parts) -> Parts:
    return _total((a * b, left[a] * right[b]) for a in left for b in right)


def _total(items: Iterable[tuple[Expr, Expr]]) -> Parts:
    sums: Parts = defaultdict(lambda: S.Zero)
    for monomial, function in items:
        sums[monomial] += function
    if len(sums) > MOST_PARTS:
        raise _NotLinear
    return {monomial: function for monomial, function in sums.items() if function != 0}


class Mixture:
    """Each mean is a polynomial in the m_i, whose coefficients are short fractions or certified decimals."""

    def __init__(self, parts: Parts, digits: int) -> None:
        self._parts, self._monomials, self._parities = parts, list(parts), list(map(_parity, parts.values()))
        marked = analyse(sympy.Add(*(_MARK**index * function for index, function in enumerate(parts.values()))))
        self.means, self.has_finite_slope = Means(marked, digits), dual_of(marked).has_finite_slope

    def second_moment(self) -> Expr:
        return self._in_decimals(self._square(0))

    def slope(self, bias: Expr) -> Expr:
        """κ′(1), which a jump of any f_i makes infinite."""
        if not self.has_finite_slope:
            return sympy.oo
        above = {monomial: stack.biased_slope(1 - bias, mean) for monomial, mean in self._square(1).items()}
        if len(below := self._square(0)) == 1:  # A quotient of decimals would not be certified.
            return self.means.in_decimals(sympy.Add(*above.values()) / sympy.Add(*below.values()))
        return self._in_decimals(above) / self._in_decimals(below)

    def roughness_conditions(self) -> tuple[Boolean, ...]:
        """What an infinite slope assumes of the parameters: that a jump, or else each rough f_i, is there."""
        rough = {m: f for m, f in self._parts.items() if not (f.is_number or dual_of(analyse(f)).has_finite_slope)}
        with suppress(NoRule):
            found = split(sympy.Add(*(monomial * function for monomial, function in rough.items())))
            heights = [each for each in jumps(found.pieces).values() if each.free_symbols or not is_zero(each)]
            if heights and not any(each.has(sympy.nan, sympy.zoo) for each in heights):
                height = heights[0].as_coeff_Mul()[1]
                return () if any(each.is_number for each in heights) else (sympy.Ne(height, 0),)
        return tuple(sympy.Ne(monomial, 0) for monomial in rough if monomial.free_symbols)

    def hermite(self, order: int) -> Expr:
        """The coefficient of σ in the orthonormal Hermite polynomial of this order."""
        return self._in_decimals(
            {
                monomial: self.means.mean(partial(_hermite, index, order)) / sympy.sqrt(factorial(order))
                for index, monomial in enumerate(self._monomials)
                if self._parities[index] != -((-1) ** order)
            }
        )

    def _square(self, order: int) -> Parts:
        """The coefficients of E σ², or at `order` 1 of E σ′²."""
        coefficients: Parts = defaultdict(lambda: S.Zero)
        for i, j in combinations_with_replacement(range(len(self._monomials)), 2):
            if self._parities[i] * self._parities[j] >= 0:
                mean = self.means.mean(partial(_product, i, j, order))
                coefficients[self._monomials[i] * self._monomials[j]] += (1 + (i != j)) * mean
        return coefficients

    def _in_decimals(self, coefficients: Parts) -> Expr:
        return sympy.Add(*(self.means.in_decimals(value) * monomial for monomial, value in coefficients.items()))


def _parity(function: Expr) -> int:
    try:
        return analyse(function).structure.parity
    except InputError as error:
        if error.cause != "zero":
            raise
        return 0


@lru_cache(maxsize=1024)
def _part(marked: Expr, index: int) -> Expr:
    return marked.xreplace({_MARK: _T}).diff(_T, index).xreplace({_T: S.Zero}) / factorial(index)


def _product(i: int, j: int, order: int, marked: Expr) -> Expr:
    return _part(marked, i).diff(x, order) * _part(marked, j).diff(x, order)


def _hermite(index: int, order: int, marked: Expr) -> Expr:
    return Hermite(order)(_part(marked, index))
