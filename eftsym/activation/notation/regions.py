"""Whether a condition holds for any x. It is decided for inequalities in x and |x| that are linear in pieces."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise, product

import sympy
from sympy.logic.boolalg import Boolean

from eftsym.core.caution import warn
from eftsym.core.vocabulary import x

_MOST_BARS = 2
_MOST_INEQUALITIES = 24


def is_empty(condition: Boolean) -> bool:
    """False also where that is not known.

    >>> is_empty((abs(x) > 2) & (x > 0) & (x < 2)), is_empty((x >= 1) & (x <= 1))
    (True, False)
    """
    inequalities = condition.atoms(sympy.Rel)
    if condition.free_symbols != {x} or len(inequalities) > _MOST_INEQUALITIES:
        return condition is sympy.false
    cuts: set[sympy.Expr] = {cut for inequality in inequalities for cut in _cuts(inequality.lhs - inequality.rhs)}
    if None in cuts:
        return False
    ends = sorted({sympy.S.Zero, *cuts})
    points = [ends[0] - 1, ends[-1] + 1, *((left + right) / 2 for left, right in pairwise(ends)), *ends]
    return all(condition.xreplace({x: point}) is sympy.false for point in points)


def _cuts(margin: sympy.Expr) -> Iterator[sympy.Expr | None]:
    """Every point where `margin` may change its sign, or None where it is not linear."""
    bars = margin.atoms(sympy.Abs)
    if len(bars) > _MOST_BARS:
        yield None
        return
    for signs in product((1, -1), repeat=len(bars)):
        line = margin.xreplace({bar: sign * bar.args[0] for bar, sign in zip(bars, signs, strict=True)})
        offset, term = line.as_independent(x, as_Add=True)
        slope = term / x
        yield None if slope.has(x) else -offset / slope if slope else sympy.S.Zero


def listed(conditions: Sequence[Boolean]) -> Boolean:
    """Commas mean 'and', as in `x > 0, x < 1`, unless no two of the conditions on x can hold at once."""
    on_x = [condition for condition in conditions if condition.has(x)]
    if len(on_x) < 2 or not all(_exclude_each_other(sympy.And(*pair)) for pair in combinations(on_x, 2)):
        return sympy.And(*conditions)
    if sympy.And(*on_x).free_symbols != {x}:
        warn("The comma between two conditions is read as 'or'; write 'and' or 'or' to be sure.")
    return sympy.And(sympy.Or(*on_x), *(condition for condition in conditions if condition not in on_x))


def _exclude_each_other(both: Boolean) -> bool:
    """Open parameters are tried at small and large positive values, in both orders."""
    parameters = sorted(both.free_symbols - {x}, key=str)
    trials = (
        {parameter: base**index for index, parameter in enumerate(parameters, 1)}
        for base in (sympy.Integer(1000), sympy.Rational(1, 1000))
    )
    return all(is_empty(both.xreplace(values)) for values in trials)


def warn_if_hidden(conditions: Sequence[Boolean]) -> None:
    """The first case that holds is taken, which may leave nothing to a later one."""
    for index, condition in enumerate(conditions[1:], 1):
        remainder = sympy.And(condition, sympy.Not(sympy.Or(*conditions[:index])))
        if condition.has(x) and is_empty(remainder) and not is_empty(condition):
            warn(f"Case {index + 1} never applies, since the cases before it cover {condition}.")
