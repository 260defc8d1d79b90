"""Run the stages on one text or SymPy expression, and account for every name in it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import sympy

from eftsym.activation.notation import algebra, definitions, functions, importing
from eftsym.activation.notation.faults import Fault, quoted, suggestion
from eftsym.activation.notation.scope import Scope
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import named
from eftsym.core.vocabulary import x

_USUAL_VARIABLES = ("x", "z", "t", "u", "v", "y", "h", "s", "w", "X", "Z", "x_i", "z_i", "input", "inputs")
_SPECIAL_FUNCTIONS = ("gamma", "Gamma", "zeta", "psi", "W", "J_0", "J_1", "I_0", "I_1", "K_0", "K_1")


@dataclass(frozen=True)
class Request:
    """What the caller says about the names. A constant is read with no `variable`."""

    variable: str | None = None
    values: Mapping[str, sympy.Expr] = field(default_factory=dict)
    free: Collection[str] = ()
    all_free: bool = False

    def variable_among(self, names: Collection[str]) -> str | None:
        if self.variable is None or self.variable in names:
            return self.variable
        usual = [name for name in names if name in _USUAL_VARIABLES and name not in (*self.values, *self.free)]
        return "x" if "x" in usual else usual[0] if len(usual) == 1 else None

    def scope(self, variable: str | None, written: Collection[str]) -> Scope:
        if variable in (*self.values, *self.free):
            raise InputError("unknown-parameter", f"{variable} is the variable, so it cannot be a parameter.")
        if variable != "x" and "x" in written and self.variable is not None:
            raise InputError("two-variables", f"The formula has two variables, {variable} and x.")
        implicit = x if self.variable is not None and variable is None else None
        return Scope({variable: x} if variable else {}, dict(self.values), self.free, written, implicit)


def read(source: str | sympy.Basic, request: Request) -> sympy.Expr:
    reader = _read_text if isinstance(source, str) else _read_expression
    try:
        return algebra.bounded(lambda: finite(reader(source, request)))
    except Fault as fault:
        raise fault.shown_in(str(source)) from None


def finite(value: sympy.Basic) -> sympy.Expr:
    expression = functions.as_number(value)
    if expression in (sympy.oo, -sympy.oo):
        raise algebra.not_finite()
    return expression


def _read_text(text: str, request: Request) -> sympy.Basic:
    statement = definitions.statement_of(text, {request.variable or "x", *request.values, *request.free})
    written = statement.written()
    variable = statement.variable or request.variable_among(written - {name for name, _ in statement.defaults})
    definitions.refuse_effects(statement, text, {variable, *(name for name, _ in statement.steps)})
    scope = request.scope(variable if request.variable else None, written)
    result = definitions.evaluate(statement, scope, text)
    account(scope, request, written)
    return result


def read_part(text: str, scope: Scope) -> tuple[sympy.Basic, set[str]]:
    """The value of mathematics that stands inside Python, and the names in it."""
    statement = definitions.statement_of(text, {*scope.bound, *scope.values, *scope.free})
    definitions.refuse_effects(statement, text)
    written = statement.written()
    return definitions.evaluate(statement, replace(scope, written={*scope.written, *written}), text), written


def account(scope: Scope, request: Request, written: set[str]) -> None:
    """Every name needs a value, and every value a name."""
    for name, token in scope.unknown.items():
        if name not in request.free and not (request.all_free and (scope.implicit is None or len(name) == 1)):
            raise Fault(*_without_value(name, request, is_alone=scope.implicit is not None), token)
    refuse_unused([*request.values, *request.free], written | scope.offered)


def checked_text(text: str) -> str:
    """`text` with blanks for the quotes around it, which some shells leave in place."""
    if len(text) > limits.FORMULA_LENGTH:
        raise InputError("too-long", f"The formula is too long: the limit is {limits.FORMULA_LENGTH:,} characters.")
    inner = text.strip()
    if len(inner) > 1 and inner[0] == inner[-1] and inner[0] in "'\"" and inner.count(inner[0]) == 2:
        return text.replace(inner[0], " ")
    return text


def _read_expression(expression: sympy.Basic, request: Request) -> sympy.Basic:
    written = {importing.symbol_name(node) for node in algebra.parts(expression) if isinstance(node, sympy.Symbol)}
    scope = request.scope(request.variable_among(written), written)
    for name in sorted(written - {*scope.bound, *request.values, *request.free}):
        if not request.all_free:
            raise InputError(*_without_value(name, request, is_alone=False))
    refuse_unused([*request.values, *request.free], written)
    return importing.imported(expression, scope)


def _without_value(name: str, request: Request, is_alone: bool) -> tuple[str, str]:
    hint = suggestion(name, functions.names()) if len(name) > 2 else ""
    if request.variable is None:
        return "unknown-name", f"{quoted(name)} is not a number."
    if is_alone and len(name) > 2:
        return "unknown-name", f"Unknown activation {quoted(name)}.{hint} `eftsym activations` lists the names."
    advice = f"A formula has one variable; give every other name a value, as in {named('--set', {name[:40]: 0.5})}."
    if name in _SPECIAL_FUNCTIONS:
        hint = f" The function {name} is not supported."
    return "missing-value", f"The parameter {quoted(name)} has no value. {advice}{hint}"


def refuse_unused(names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            others = sorted(set(known) - {"x"})
            hint = suggestion(name, others) or (f" It has: {', '.join(others)}." if others else "")
            raise InputError("unknown-parameter", f"The formula has no parameter {quoted(name)}.{hint}")
