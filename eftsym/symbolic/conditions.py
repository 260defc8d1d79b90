"""Conditions on free parameters, without the factors whose sign is known."""

from collections.abc import Iterable, Iterator
from math import prod

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from eftsym.certify.signs import sign_of_constant
from eftsym.symbolic.fractions import factored

_DIGITS = 30


def plain_conditions(conditions: Iterable[Boolean], nonzero: Iterable[Expr] = ()) -> tuple[Boolean, ...]:
    """The same `conditions`, and that no `nonzero` vanishes or has a pole. Each is stated once.

    >>> a = sympy.Symbol("a", real=True)
    >>> plain_conditions([2 * a**2 / (a**2 + 1) > 0], [a * (a - 1) * (a**4 - a**2 + 1)])
    (Ne(a, 0), Ne(a, 1))
    """
    found = [each for condition in conditions for each in _plain(condition)]
    found += [_differs_from_zero(base) for value in nonzero for base, _ in _factors(value) if not _known_sign(base)]
    strict = {side for each in found if isinstance(each, sympy.Lt | sympy.Gt) for side in _gaps(each)}
    kept = (each for each in found if not (isinstance(each, sympy.Ne) and each.lhs - each.rhs in strict))
    return tuple(dict.fromkeys(each for each in kept if each != sympy.true))


def _gaps(relation: Boolean) -> tuple[Expr, Expr]:
    return relation.lhs - relation.rhs, relation.rhs - relation.lhs


def _plain(condition: Boolean) -> Iterator[Boolean]:
    if not isinstance(condition, sympy.Lt | sympy.Gt) or 0 not in condition.args:
        yield condition
        return
    sign, unknown = 1, []
    for base, power in _factors(condition.gts - condition.lts):
        known = _known_sign(base)
        if power.is_even:
            yield from [] if known else [_differs_from_zero(base)]
        elif known > 0 or (known and power.is_odd):
            sign *= known
        else:
            unknown.append(base if power.is_odd else base**power)
    yield _solved(sympy.Gt if sign > 0 else sympy.Lt, prod(unknown, start=S.One))


def _factors(value: Expr) -> list[tuple[Expr, Expr]]:
    return [each.as_base_exp() for each in sympy.Mul.make_args(factored(value))]


def _differs_from_zero(value: Expr) -> Boolean:
    if _is_definite_form(value):
        return sympy.Ne(sympy.Add(*(each**2 for each in value.free_symbols)), 0)
    return _solved(sympy.Ne, -value if value.could_extract_minus_sign() else value)


def _solved(relation: type, value: Expr) -> Boolean:
    """`value` beside 0, with a lone parameter on the left where it is linear in one."""
    if len(value.free_symbols) == 1 and (slope := value.diff(symbol := next(iter(value.free_symbols)))).is_Rational:
        root = -value.subs(symbol, 0) / slope
        return relation(symbol, root) if slope > 0 else relation(root, symbol).reversed
    return relation(value, 0)


def _known_sign(value: Expr) -> int:
    """1 or −1 if that is its sign for all values of the parameters, and else 0."""
    if not value.free_symbols:
        return sign_of_constant(value)
    if value.is_positive or value.is_negative:
        return 1 if value.is_positive else -1
    symbol, *others = value.free_symbols
    if others or not value.is_polynomial(symbol):
        return 0
    numbers = sympy.Poly(value, symbol).all_coeffs()
    rounded = [each if each.is_Rational else sympy.Rational(each.evalf(_DIGITS)) for each in numbers]
    return 0 if sympy.Poly(rounded, symbol).count_roots() else sign_of_constant(numbers[0])


def _is_definite_form(value: Expr) -> bool:
    """Whether it is homogeneous in two parameters, and vanishes only where both do."""
    symbols = list(value.free_symbols)
    if len(symbols) != 2 or not value.is_polynomial(*symbols) or not sympy.Poly(value, *symbols).is_homogeneous:
        return False
    return all(_known_sign(value.subs(each, 1)) for each in symbols)
