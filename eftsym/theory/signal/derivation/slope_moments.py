"""E σ′², E σ′⁴, … at one variance, as formulas: what the Jacobian of identical layers needs of σ."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from eftsym.activation.activation import analyse
from eftsym.activation.reading import Formula
from eftsym.certify.balls import ball
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import Means, closed_means, dual_of, scaled
from eftsym.symbolic.origin import Origin, origin_moment
from eftsym.symbolic.sides import split
from eftsym.theory.signal.fixed_points import fixed_point
from eftsym.theory.signal.universality import origin_of, two_slopes

_DIGITS_AT_A_ROOT = 10


class SlopeMoments(NamedTuple):
    """`values` end before the first that diverges. `variance` is None if they do not depend on it.

    It is a decimal if it is a fixed point that is known only in numbers. `square` is E σ² at a variance that was
    chosen, and not found as a fixed point.
    """

    values: list[Expr]
    variance: Expr | None
    means: Means | None = None
    conditions: tuple[Boolean, ...] = ()
    square: Expr | None = None


def slope_moments(formula: Formula, order: int, variance: Expr | None, cw: Expr | None, digits: int) -> SlopeMoments:
    """At `variance`; or else at the fixed point for `cw` without a bias; or else at the variance 1."""
    if found := two_slopes(formula):
        return SlopeMoments(_at_origin(found[0], order), None, conditions=found[1])
    is_at_root = variance is None and cw is not None
    variance = S.One if variance is None else variance
    if formula.parameters:
        integrands: list[Callable[[Expr], Expr]] = [_square, *(partial(_slope_power, k) for k in range(1, order + 1))]
        if is_at_root or (values := closed_means(formula.expression, variance, integrands)) is None:
            names = ", ".join(parameter.name for parameter in formula.parameters)
            raise InputError("missing-parameter", f"these means need numbers; give a value to {names} with {arg.set}")
        slopes = [value / variance**k for k, value in enumerate(values[1:], 1)]
        return SlopeMoments(slopes, variance, conditions=split(formula.expression).assumptions, square=values[0])
    activation, shown = analyse(formula.expression), variance
    if not dual_of(activation).has_finite_slope:
        return SlopeMoments([], None)
    if is_at_root:
        if (point := fixed_point(activation, cw, S.Zero, variance)) is None:
            raise UndecidedError("no-solution", f"at this C_W the variance has no fixed point; give {arg.variance}")
        if not float(point.variance):
            return SlopeMoments(_at_origin(origin_of(activation), order), S.Zero)
        earned = len(point.variance.text.partition("e")[0].replace(".", "").lstrip("0"))
        variance, digits = sympy.Rational(point.variance.text), min(digits, _DIGITS_AT_A_ROOT, max(earned - 2, 1))
        shown = sympy.Float(variance, digits)
    means = Means(scaled(formula.expression, variance), digits)
    orders = [k for k in range(1, order + 1) if not dual_of(activation).diverges((0, k), ball(variance))]
    slopes = [means.mean(partial(_slope_power, k)) / variance**k for k in orders]
    return SlopeMoments(slopes, shown, means, square=means.mean(_square) if slopes and not is_at_root else None)


def _square(sigma: Expr) -> Expr:
    return sigma**2


def _slope_power(k: int, sigma: Expr) -> Expr:
    return sigma.diff(x) ** (2 * k)


def _at_origin(origin: Origin, order: int) -> list[Expr]:
    moments = [origin_moment(origin, 0, k, 1) for k in range(1, order + 1)]
    return [moment.terms.get(S.Zero, S.Zero) for moment in moments if moment.lowest >= 0]
