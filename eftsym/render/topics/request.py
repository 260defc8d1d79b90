"""What was asked of `derive`, and how topics with an activation show their constants."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import sympy
from sympy import Expr
from sympy.logic.boolalg import Boolean

from eftsym.activation.reading import Formula
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import Enclosed, Means
from eftsym.network.description import Network
from eftsym.render.collecting import collected
from eftsym.render.decimals import multiplied_out
from eftsym.render.derivation import Equation, Section
from eftsym.render.layout import size
from eftsym.symbolic.sides import split

_READABLE_SIZE = 50
_LARGEST_COLLECTED = 600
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
    cw: Expr | None = None
    weight_rate: Expr | None = None
    bias_rate: Expr | None = None
    weights: str = "gaussian"
    dim: int | None = None
    written: Network | None = None
    network: Network | None = None
    """With the cw and cb that were given."""
    others: Mapping[str, Formula] = field(default_factory=dict)
    """By the text inside act()."""


def refuse_reserved(formula: Formula, names: Collection[str]) -> None:
    for parameter in formula.parameters:
        if parameter.name in names:
            message = (
                f"the formulas of this topic use the name {parameter.name}; rename that parameter, or give it a value"
            )
            raise InputError("reserved-name", f"{message} with {arg.set}")


def evaluated(equation: Equation, means: Means | None, exactly: bool = True) -> Equation:
    """With certified decimals where a constant has no closed form; and on the page also where it is too long."""
    expression = equation.expression
    if means is None or expression is sympy.oo:
        return equation
    if all(isinstance(symbol, Enclosed) for symbol in expression.free_symbols):
        equation = replace(equation, value=means.scalar(expression))
    if expression.has(Enclosed) or not exactly:
        decimals = in_decimals(expression, means)
        return replace(equation, expression=decimals, kind="certified" if decimals.has(sympy.Float) else "exact")
    if equation.shown is None and not _is_readable(expression):
        return replace(equation, shown=in_decimals(expression, means))
    return equation


def in_decimals(formula: Expr, means: Means) -> Expr:
    """Multiplied out, with one certified decimal for each product of symbols."""
    variables = {symbol for symbol in formula.free_symbols if not isinstance(symbol, Enclosed)}
    return multiplied_out(formula, variables, means.in_decimals)


def _is_readable(expression: Expr) -> bool:
    if size(expression) > _LARGEST_COLLECTED:
        return False
    expression = collected(expression)
    longest = max((len(str(number)) for number in expression.atoms(sympy.Rational)), default=0)
    return longest <= _READABLE_DIGITS and size(expression) <= _READABLE_SIZE


def assumed(formula: Formula) -> list[Section]:
    """What means in closed form take for granted of the free parameters."""
    return assuming(split(formula.expression).assumptions if formula.parameters else ())


def assuming(conditions: tuple[Boolean, ...]) -> list[Section]:
    return [Section("Assume that", conditions=conditions)] if conditions else []
