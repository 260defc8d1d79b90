"""What was asked of `derive`, and the pieces that topics with an activation share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import sympy
from sympy import Expr, S

from eftsym.activation.reading import Formula
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import Enclosed, Means, closed_means, scaled
from eftsym.render.derivation import Equation

_READABLE_OPERATIONS = 45
_READABLE_DIGITS = 40


@dataclass(frozen=True)
class Request:
    order: int
    digits: int
    formula: Formula | None
    bias: Expr
    variance: Expr | None
    powers: tuple[int, ...]
    sparse: bool
    as_published: bool


def refuse_reserved(formula: Formula, names: Collection[str]) -> None:
    for parameter in formula.parameters:
        if parameter.name in names:
            message = (
                f"the formulas of this topic use the name {parameter.name}; rename that parameter, or give it a value"
            )
            raise InputError("reserved-name", f"{message} with {arg.set}")


def with_values(formula: Formula, reason: str) -> Expr:
    """The expression, if it has no free parameter."""
    if formula.parameters:
        names = ", ".join(parameter.name for parameter in formula.parameters)
        raise InputError("missing-parameter", f"{reason}; give a value to {names} with {arg.set}")
    return formula.expression


def means_at_variance(
    formula: Formula, request: Request, symbol: sympy.Symbol, integrands: Sequence[Callable[[Expr], Expr]]
) -> tuple[list[Expr], Expr, Means | None]:
    """The means, the variance at which they hold, and what gives their digits.

    They are closed forms in `symbol` if the rules allow it and no variance was asked for. Otherwise it is 1 by default.
    """
    variance = symbol if request.variance is None else request.variance
    if request.variance is None or formula.parameters:
        closed = closed_means(formula.expression, variance, integrands)
        if closed is not None:
            return closed, variance, None
    expression = with_values(formula, "no rule gives these means in closed form, so they are computed as numbers")
    variance = S.One if request.variance is None else request.variance
    means = Means(scaled(expression, variance), request.digits)
    return [means.mean(integrand) for integrand in integrands], variance, means


def evaluated(equation: Equation, means: Means | None, exactly: bool = True) -> Equation:
    """With certified decimals where a constant has no closed form; and on the page also where it is too long."""
    expression = equation.expression
    if means is None or expression is sympy.oo:
        return equation
    if all(isinstance(symbol, Enclosed) for symbol in expression.free_symbols):
        equation = replace(equation, value=means.scalar(expression))
    if expression.has(Enclosed) or not exactly:
        decimals = means.in_decimals(expression)
        return replace(equation, expression=decimals, kind="certified" if decimals.has(sympy.Float) else "exact")
    if equation.shown is None and not _is_readable(expression):
        return replace(equation, shown=means.in_decimals(expression))
    return equation


def _is_readable(expression: Expr) -> bool:
    longest = max((len(str(number)) for number in expression.atoms(sympy.Rational)), default=0)
    return longest <= _READABLE_DIGITS and sympy.count_ops(expression) <= _READABLE_OPERATIONS
