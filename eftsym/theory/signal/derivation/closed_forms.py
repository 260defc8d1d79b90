"""The formulas that `derive` gives for one activation: exact where the rules allow, and else certified."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from math import factorial

import sympy
from sympy import Expr, S

from eftsym.activation.activation import Activation, analyse
from eftsym.activation.reading import Formula
from eftsym.certify.balls import ball
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg, named
from eftsym.core.vocabulary import SWITCHES, x
from eftsym.gaussian.dual import Hermite, Means, closed_means, dual_of, scaled
from eftsym.symbolic import series, stack
from eftsym.symbolic.bell import derivative
from eftsym.symbolic.expectations import variance_rate
from eftsym.symbolic.fractions import factored
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.series import Series
from eftsym.symbolic.sides import sample_values, split
from eftsym.symbolic.terms import NoRule
from eftsym.symbolic.tidying import tidy

K, V = sympy.symbols("K V", positive=True)


def with_values(formula: Formula, reason: str) -> Expr:
    """The expression, if it has no free parameter."""
    if formula.parameters:
        names = ", ".join(parameter.name for parameter in formula.parameters)
        raise InputError("missing-parameter", f"{reason}; give a value to {names} with {arg.set}")
    return formula.expression


def diverges(formula: Formula, powers: tuple[int, ...], variance: Expr) -> bool:
    """Whether E σ^(2a) σ′^(2b) does, at (a, b). Where that depends on a free parameter, it is not said to."""
    expression = formula.expression
    if formula.parameters:
        if any(power.base.has(x) and power.exp.free_symbols for power in expression.atoms(sympy.Pow)):
            return False
        expression, variance = _at_sample(expression), S.Zero
    return dual_of(analyse(expression)).diverges(powers, ball(variance))


@cache
def _at_sample(expression: Expr) -> Expr:
    sample = sample_values(expression.free_symbols - {x})
    with suppress(NoRule):
        sample |= split(expression).sample
    return expression.xreplace(sample)


def in_numbers(formula: Formula, variance: Expr, digits: int) -> Means:
    """For means that have no closed form."""
    expression = with_values(formula, "no rule gives these means in closed form, so they are computed as numbers")
    if diverges(formula, (1, 0), variance):
        raise InputError("not-integrable", f"E σ² diverges at this variance; lower {arg.variance}")
    return Means(scaled(expression, variance), digits)


def means_at_variance(
    formula: Formula,
    asked: Expr | None,
    digits: int,
    symbol: sympy.Symbol,
    integrands: Sequence[Callable[[Expr], Expr]],
) -> tuple[list[Expr], Expr, Means | None]:
    """The means, the variance at which they hold, and what gives their digits.

    They are closed forms in `symbol` if the rules allow it and no variance was `asked` for. Else it is 1 by default.
    """
    variance = symbol if asked is None else asked
    if asked is None or formula.parameters:
        closed = closed_means(formula.expression, variance, integrands, may_assume=True)
        if closed is not None:
            return closed, variance, None
    variance = S.One if asked is None else asked
    means = in_numbers(formula, variance, digits)
    return [means.mean(integrand) for integrand in integrands], variance, means


def derivatives_at_zero(formula: Formula, order: int, flag: str) -> list[Expr]:
    """σ(0), σ′(0), …; or a refusal that names the argument which wants them."""
    expression = formula.expression
    if expression.has(*SWITCHES):
        activation = analyse(with_values(formula, "whether the activation is analytic depends on its parameters"))
        expression = activation.pieces[0].expression if activation.roughness is sympy.oo else sympy.nan
    values = [derivative(expression, k).xreplace({x: sympy.S.Zero}) for k in range(order + 1)]
    if any(value.has(sympy.nan, sympy.zoo, sympy.oo) for value in values):
        raise InputError("not-analytic", f"{named(flag)} needs an analytic formula, with no kink and no 0/0 at x = 0")
    return [factored(value) for value in values]


def _short(expression: Expr) -> Expr:
    return min(expression, tidy(expression), factored(tidy(expression)), key=sympy.count_ops)


def kernel_series(
    activation: Activation, means: Means, bias: Expr, order: int
) -> tuple[list[Expr], list[Expr], Expr, Expr]:
    """The orthonormal Hermite coefficients of σ, the coefficients of κ in powers of u, κ′(1) and E σ²."""
    second = means.mean(lambda sigma: sigma**2)
    cw, slope = stack.unit_weight(bias, second), sympy.oo
    if dual_of(activation).has_finite_slope:
        slope = factored(stack.chi_perp(cw, means.mean(lambda sigma: sigma.diff(x) ** 2)))
    h = [means.mean(Hermite(k)) for k in range(order + 1)]
    weights = [stack.next_variance(cw, 0 if k else bias, mean**2 / factorial(k)) for k, mean in enumerate(h)]
    return [factored(mean / sympy.sqrt(factorial(k))) for k, mean in enumerate(h)], weights, slope, second


def operator_series(formula: Formula, order: int, asked: Expr | None, digits: int) -> tuple[Series, Expr, Means | None]:
    """The corrected series of a Fourier neural operator; and the rest of what `means_at_variance` gives."""
    moments, variance, means = means_at_variance(formula, asked, digits, series.V, [*map(Hermite, range(order + 3))])
    h = [tidy(moment / sympy.sqrt(variance) ** k) for k, moment in enumerate(moments)]
    derived = series.corrected_series(h, variance)
    return Series(derived.reduced, list(map(_short, derived.parallel)), derived.perpendicular), variance, means


def vertex_step(formula: Formula, asked: Expr | None, digits: int) -> tuple[list[Expr], Expr, Means | None]:
    """The next vertex, χ∥, E σ² and E σ⁴; and the rest of what `means_at_variance` gives."""
    integrands = [lambda sigma: sigma**2, lambda sigma: sigma**4, lambda sigma: (x * sigma) ** 2]
    (second, fourth, weighted), variance, means = means_at_variance(formula, asked, digits, K, integrands)
    if means and diverges(formula, (2, 0), variance):
        message = f"E σ⁴ diverges at the variance {variance}, so the vertex, of the order 1/n, is infinite"
        raise UndecidedError("fourth-moment", message)
    chi = stack.chi_parallel(C_W, variance_rate(second, weighted, variance))
    recursion = stack.next_vertex(C_W, fourth - second**2, chi, V)
    noise, gain = (factored(tidy(part / C_W**2)) for part in (recursion.xreplace({V: 0}), recursion.diff(V)))
    vertex = sympy.factor_terms(C_W**2 * (noise + gain * V))
    return [vertex, C_W * factored(tidy(chi / C_W)), second, fourth], variance, means
