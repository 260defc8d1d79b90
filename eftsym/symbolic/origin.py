"""Gaussian averages as the variance K tends to 0, in powers of K, from σ on each side of 0. Parameters may be free."""

from functools import cache
from typing import NamedTuple

import sympy
from sympy import Expr, S

from eftsym.certify.signs import sign_of_constant
from eftsym.core.vocabulary import x
from eftsym.symbolic.expansions import Expander, Expansion, NoLawError, monomial
from eftsym.symbolic.expectations import expectation
from eftsym.symbolic.fractions import factored
from eftsym.symbolic.sides import sample_values
from eftsym.symbolic.tidying import tidy

_SPANS = 2, 4, 8
"""The powers of K within which a departure from a straight line is sought."""


class Origin(NamedTuple):
    """σ just below 0, and just above. With `digits`, its irrational Taylor coefficients are rounded to fractions."""

    left: Expr
    right: Expr
    digits: int | None = None

    def series(self, span: int) -> list[Expansion]:
        """In |x|, on each side."""
        exact = _beside(self.left, -1, span), _beside(self.right, 1, span)
        return [Expansion({p: self._rounded(c) for p, c in each.terms.items()}, each.order) for each in exact]

    def _rounded(self, number: Expr) -> Expr:
        return number if self.digits is None or number.is_Rational else sympy.Rational(number.evalf(self.digits))


class Departure(NamedTuple):
    """At the critical `cw`, the next variance is K − decay·K^(1 + power) + …."""

    cw: Expr
    decay: Expr
    power: Expr


def usual_sign(value: Expr) -> int:
    """With free parameters, it is the sign at their sample values."""
    return sign_of_constant(value.xreplace(sample_values(value.free_symbols)))


def shortest(value: Expr) -> Expr:
    """With all that can cancel cancelled."""
    return value if value.is_Atom else factored(tidy(factored(value)))


def cleaned(series: Expansion) -> Expansion:
    """Without the terms that only look as if they were not 0."""
    terms = {power: shortest(factor) for power, factor in series.terms.items()}
    kept = {power: factor for power, factor in terms.items() if factor.free_symbols or sign_of_constant(factor)}
    return Expansion(kept, series.order)


@cache
def origin_moment(origin: Origin, squares: int, slopes: int, span: int) -> Expansion:
    """E[(σ²)^squares (σ′²)^slopes], through `span` powers of K. It raises NoLawError at a logarithm.

    >>> origin_moment(Origin(sympy.tanh(x), sympy.tanh(x)), 1, 0, 2)
    Expansion(terms={1: 1, 2: -2}, order=3)
    """
    expander = Expander(2 * span)
    halves = []
    for value in origin.series(2 * span):
        total = monomial(0)
        for factor in [value] * (2 * squares) + [derivative_of(value)] * (2 * slopes):
            total = expander.times(total, factor)
        halves.append(total)
    both = expander.plus(*halves)
    return cleaned(Expansion({p / 2: c * half_moment(p) for p, c in both.terms.items()}, both.order / 2))


def derivative_of(series: Expansion) -> Expansion:
    return Expansion({p - 1: p * c for p, c in series.terms.items() if p != 0}, series.order - 1)


@cache
def _beside(sigma: Expr, side: int, span: int) -> Expansion:
    """What cancels at 0, as in softplus(x) − log 2, costs it a term or two."""
    if not all(power.exp.is_Rational for power in sigma.atoms(sympy.Pow) if power.base.as_coeff_Mul()[1] == x):
        raise NoLawError("σ has a power of x at 0 that is not a fraction")
    expander = Expander(span + 2, usual_sign)
    return cleaned(expander.of(sigma, {x: monomial(1, side)}))


@cache
def half_moment(power: Expr) -> Expr:
    """E[Z^power; Z > 0], with values of Γ reduced, so that they cancel."""
    found = expectation([(x**power, S.Zero, sympy.oo)])
    return sympy.oo if found is None else sympy.expand_func(found)


def has_finite_start(origin: Origin) -> bool:
    """Whether σ leaves the origin with finite slopes, not both 0."""
    return bool(min(each.lowest for each in origin.series(2)) == 1)


def departure(origin: Origin) -> Departure | None:
    """For a σ that `has_finite_start`. None if E σ² is linear in K as far as it is expanded.

    >>> departure(Origin(sympy.tanh(x), sympy.tanh(x)))
    Departure(cw=1, decay=2, power=1)
    """
    for span in _SPANS:
        (_, slope), *others = origin_moment(origin, 1, 0, span).terms.items()
        if others:
            power, factor = others[0]
            return Departure(shortest(1 / slope), shortest(-factor / slope), power - 1)
    return None


def spread_at(origin: Origin) -> Expr:
    """v, the limit of Var σ²/(E σ²)² as K → 0."""
    second, fourth = (origin_moment(origin, squares, 0, 1).terms[squares] for squares in (1, 2))
    return shortest(fourth / second**2 - 1)
