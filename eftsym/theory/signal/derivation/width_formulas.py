"""A recursion in 1/n for one activation: with its averages in closed form, or else with certified coefficients."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache, partial
from math import factorial

import sympy
from flint import arb
from sympy import Expr, S, Symbol

from eftsym.activation.reading import Formula
from eftsym.certify.balls import ball, ball_scalar, bits_for, precision
from eftsym.core.scalar import Scalar
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import Means, closed_means
from eftsym.symbolic.width.kernel import Average, Recursion, variance_score
from eftsym.symbolic.width.moments import Index, cumulants_from, within
from eftsym.theory.signal.derivation.closed_forms import K, diverges, in_numbers


@dataclass(frozen=True)
class Particular:
    """`formulas` lack those that rest on a `diverging` average.

    Averages that are sums of powers of K stand in the formulas, and so do numbers, which hold at `variance`. Longer
    closed forms stay symbols there.
    """

    formulas: dict[Symbol, Expr]
    diverging: list[Average]
    moments: dict[Index, Expr] = field(default_factory=dict)
    """E σ^(2a) σ′^(2b) at (a, b), in closed form."""
    derivatives: dict[Average, Expr] = field(default_factory=dict)
    """Of the averages that stay symbols."""
    values: dict[Average, Scalar] = field(default_factory=dict)
    variance: Expr = K


def particular(recursion: Recursion, formula: Formula, asked: Expr | None, digits: int) -> Particular:
    """In the symbol K, unless a variance is `asked` for or the rules find no closed form. It is then 1 by default."""
    variance = S.One if asked is None else asked
    diverging = [each for each in recursion.averages if diverges(formula, each[:2], variance)]
    formulas, lost = dict(recursion.formulas), {each.symbol for each in diverging}
    while spoilt := [name for name, each in formulas.items() if lost & each.free_symbols]:
        formulas, lost = {name: each for name, each in formulas.items() if name not in spoilt}, {*spoilt}
    averages = sorted(set(recursion.averages) - set(diverging), key=lambda each: (each.slopes > 0, each))
    # Whether a tail outgrows the Gaussian depends on the variance, so such a verdict holds at one only.
    is_general = all(diverges(formula, each[:2], S.Zero) for each in diverging)
    closed = _closed(formula, averages) if formula.parameters or (asked is None and is_general) else None
    if closed is None:
        means = in_numbers(formula, variance, digits)
        balls = _enclosed(means, averages, variance)
        with precision(4 * bits_for(digits)):
            known = {each.symbol: value for each, value in balls.items()}
            formulas = {name: _in_decimals(each, known, digits) for name, each in formulas.items()}
        values = {each: ball_scalar(value, digits, means.activation.enclosure_kind) for each, value in balls.items()}
        return Particular(formulas, diverging, values=values, variance=variance)
    at = {K: K if asked is None else asked}
    moments = {index: form.xreplace(at) for index, form in closed.items()}
    if asked is None and any(form.atoms(sympy.Function) for form in closed.values()):
        return Particular(formulas, diverging, moments, _derivatives(moments, averages))
    cumulant = cumulants_from(closed.__getitem__)
    given = {each.symbol: cumulant(each[:2]).diff(K, each.derivatives).xreplace(at) for each in averages}
    formulas = {name: sympy.expand(each.xreplace(given)) for name, each in formulas.items()}
    return Particular(formulas, diverging, moments=moments, variance=at[K])


def by_monomial(polynomial: Expr, constants: Collection[Symbol]) -> dict[Expr, Expr]:
    """The factor of each product of the other symbols, in an expanded polynomial."""
    factors = defaultdict(list)
    for term in sympy.Add.make_args(polynomial):
        parts = sympy.sift(sympy.Mul.make_args(term), lambda part: part.free_symbols <= {*constants}, binary=True)
        factors[sympy.Mul(*parts[1])].append(sympy.Mul(*parts[0]))
    return {monomial: sympy.Add(*terms) for monomial, terms in factors.items()}


def _power(index: Index, variance: Expr, weight: Expr, sigma: Expr) -> Expr:
    """Here σ takes √variance · x, so its derivative in x is √variance times too large."""
    return sigma ** (2 * index[0]) * (sigma.diff(x) ** 2 / variance) ** index[1] * weight


def _closed(formula: Formula, averages: list[Average]) -> dict[Index, Expr] | None:
    indices = sorted({part for each in averages for part in within(each[:2])[1:]}, key=lambda index: index[::-1])
    integrands = [partial(_power, index, S.One, S.One) for index in indices]
    means = closed_means(formula.expression, K, integrands, may_assume=True)
    if means is None:
        return None
    return {index: sympy.expand(mean / K ** index[1]) for index, mean in zip(indices, means, strict=True)}


def _differentiated(average: Average, moment: Callable[[Index, int], Expr]) -> Expr:
    """From the moments' own derivatives, by multiplying their Taylor series."""
    step, orders = sympy.Dummy("step"), range(average.derivatives + 1)
    cumulant = cumulants_from(lambda index: sum(moment(index, j) * step**j / factorial(j) for j in orders))
    return sympy.expand(cumulant(average[:2])).coeff(step, orders[-1]) * factorial(orders[-1])


def _derivatives(moments: dict[Index, Expr], averages: list[Average]) -> dict[Average, Expr]:
    forms: dict[Expr, Expr] = {}

    @cache
    def named(index: Index, order: int) -> Expr:
        symbol = sympy.Dummy()
        forms[symbol] = sympy.expand_mul(forms[named(index, order - 1)].diff(K)) if order else moments[index]
        return symbol

    return {each: _differentiated(each, named).xreplace(forms) for each in averages if each.derivatives}


def _enclosed(means: Means, averages: list[Average], variance: Expr) -> dict[Average, arb]:
    @cache
    def moment(index: Index, order: int) -> Expr:
        return means.enclosed(partial(_power, index, variance, variance_score(order, variance)))

    formulas = {each: _differentiated(each, moment) for each in averages}  # All first, for one pass of quadrature.
    return {each: means.enclosure(formula) for each, formula in formulas.items()}


def _in_decimals(polynomial: Expr, known: dict[Symbol, arb], digits: int) -> Expr:
    def number(factor: Expr) -> Expr:
        return factor if factor.is_Rational else sympy.Float(ball_scalar(ball(factor, known), digits).text, digits)

    return sympy.Add(*(monomial * number(factor) for monomial, factor in by_monomial(polynomial, known).items()))
