"""Read a Python text: walk its top level, and call the activation that it defines."""

import ast
from dataclasses import dataclass, replace

import sympy

from eftsym.activation.notation import sources
from eftsym.activation.notation.faults import Fault, located
from eftsym.activation.python import syntax
from eftsym.activation.python.arrays import Array, Library
from eftsym.activation.python.definitions import Class, Frame, Function, Instance, Returned, usable
from eftsym.activation.python.expressions import ForFloats
from eftsym.activation.python.interpreter import Interpreter
from eftsym.activation.python.names import Names
from eftsym.activation.python.operations import Kind, Operations
from eftsym.activation.python.outline import Outline, last_assigned
from eftsym.core.caution import warn
from eftsym.core.errors import InputError


def read(text: str, request: sources.Request) -> tuple[sympy.Expr, set[str]] | None:
    """The formula and the notes on its gradient, or None where the text is for the grammar."""
    source = syntax.parse(syntax.tidied(text))
    if source is None:
        return None
    outline = Outline(source.tree)
    variable = request.variable_among(outline.inputs)
    if outline.is_for_grammar(variable):
        return None
    try:
        return _Program(source, request, outline, variable).read(outline.kind, joins=True)
    except Fault as fault:
        raise syntax.shown(fault, source.text) from None


@dataclass(frozen=True)
class _Program:
    """A text computes with `variable`, or else defines functions and classes, one of which is the activation."""

    source: syntax.Source
    request: sources.Request
    outline: Outline
    variable: str | None

    def read(self, kind: Kind, joins: bool) -> tuple[sympy.Expr, set[str]]:
        scope = replace(self.request.scope(self.variable or "x", ()), bound={}, written=self.outline.written)
        operations, known = Operations(kind, scope), Names(scope, self.outline.arguments)
        interpreter = Interpreter(self.source, operations, known, joins)
        try:
            expression = self._formula(interpreter)
        except ForFloats:
            return self.read(Kind.FLOAT, joins)
        except InputError:
            if not interpreter.has_joined:
                raise
            return self.read(kind, joins=False)
        if interpreter.has_joined and operations.changes:
            return self.read(kind, joins=False)
        remaining = {symbol.name for symbol in expression.free_symbols} - {"x"}  # A count of channels needs no value.
        scope.unknown = {name: position for name, position in scope.unknown.items() if name in remaining}
        sources.account(scope, self.request, known.used)
        return expression, operations.notes

    def _formula(self, interpreter: Interpreter) -> sympy.Expr:
        last = self.outline.statements[-1]
        with located(self.source.start(last)):
            if self.variable is not None or not self.outline.candidates or self.outline.ends_in_function:
                return interpreter.operations.formula(lambda array: self._computed(interpreter, array))
        formulas = {}
        for name, statement in self.outline.candidates.items():
            with located(self.source.start(statement)):
                formulas[name] = self._defined(interpreter, name)
        if len(set(formulas.values())) > 1:
            cure = f"end the text with a line that names one, such as {next(iter(formulas))}"
            raise InputError("ambiguous", f"The text defines several functions ({', '.join(formulas)}); {cure}.")
        if others := ", ".join(self.outline.companions):
            warn(f"{name} is read as the activation, not {others}; a last line can name another")
        return formulas[name]

    def _defined(self, interpreter: Interpreter, name: str) -> sympy.Expr:
        def run(array: Array) -> object:
            self._run(interpreter, self.outline.statements, frame := Frame())
            return _applied(interpreter, usable(frame.names[name]), array)

        return interpreter.operations.formula(run)

    def _computed(self, interpreter: Interpreter, array: Array) -> object:
        """The value of the last line, which is applied to the input if it is a function."""
        *steps, last = self.outline.statements
        frame = Frame(names={self.variable: array} if self.variable else {})
        if returned := self._run(interpreter, steps, frame):
            return returned.value
        if isinstance(last, ast.Expr):
            value = interpreter.whole_value(last.value, frame)
        elif returned := interpreter.block([last], frame):
            value = returned.value
        else:
            value = frame.names.get(last_assigned(last))
        is_callable = callable(value) and not isinstance(value, sympy.Basic)
        is_activation = is_callable or isinstance(value, Class | Instance | Library)
        return _applied(interpreter, value, array) if is_activation else value

    def _run(self, interpreter: Interpreter, statements: list[ast.stmt], frame: Frame) -> Returned | None:
        """Until there is an input, a statement that is not understood only spoils the names that it could change."""
        for statement in statements:
            try:
                if returned := interpreter.block([statement], frame):
                    return returned
            except InputError as error:
                if self.variable and not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                    raise
                frame.names |= dict.fromkeys(_changed_names(statement, frame), error)
        return None


def _applied(interpreter: Interpreter, activation: object, array: Array) -> object:
    """Call it as a user would: with the input, and a parameter for each argument that has no default."""
    if isinstance(activation, Class) and activation.is_autograd:
        activation = interpreter.member(activation, "apply", 0)
    if isinstance(activation, Class):
        initializer = activation.member("__init__")
        needed = _needed(interpreter, initializer, 1) if isinstance(initializer, Function) else {}
        activation = interpreter.call(activation, [], needed)
    if isinstance(activation, Instance):
        activation = interpreter.entry_method(activation)
    if not isinstance(activation, Function):
        return interpreter.call(activation, [array], {})
    if activation.open_parameters[:1] in (["self"], ["ctx"]):
        activation = replace(activation, bound=(Instance(),))
    parameters = activation.open_parameters
    if activation.node.args.vararg and not parameters:
        return activation(array)
    if not parameters:
        return replace(activation, frame=Frame(activation.frame, {"x": array}))()
    variable = "x" if "x" in parameters else parameters[0]
    if interpreter.names.setting(variable) is not None:
        raise InputError("unknown-parameter", f"{variable} is the variable, so it cannot be a parameter.")
    given = _needed(interpreter, activation, len(activation.bound)) | {variable: array}
    return activation(given.pop(parameters[0]), **given) if parameters[0] in given else activation(**given)


def _needed(interpreter: Interpreter, function: Function, skipped: int) -> dict[str, object]:
    spec = function.node.args
    return {
        argument.arg: interpreter.names.open_parameter(argument.arg, interpreter.source.start(argument))
        for argument in [*spec.posonlyargs, *spec.args, *spec.kwonlyargs][skipped:]
        if argument.arg not in function.defaults
    }


def _changed_names(statement: ast.stmt, frame: Frame) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    nodes = list(ast.walk(statement))
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return defined | {
        node.id
        for node in nodes
        if isinstance(node, ast.Name)
        and (isinstance(node.ctx, ast.Store) or isinstance(frame.names.get(node.id), Array | Instance | list | dict))
    }
