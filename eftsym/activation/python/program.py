"""Find the activation in a Python text, and read it."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import sympy

from eftsym.activation.notation import sources
from eftsym.activation.notation.faults import Fault, located
from eftsym.activation.notation.spellings import parameter_name
from eftsym.activation.python import syntax
from eftsym.activation.python.arrays import Array, Library
from eftsym.activation.python.definitions import ENTRY_METHODS, Class, Frame, Function, Instance, Returned, usable
from eftsym.activation.python.expressions import ForFloats
from eftsym.activation.python.interpreter import Interpreter
from eftsym.activation.python.names import Names
from eftsym.activation.python.operations import Kind, Operations
from eftsym.core.errors import InputError

_EVIDENCE = {
    Kind.IMMUTABLE: {"jax", "jnp", "lax", "flax", "linen", "tf", "tensorflow", "keras"},
    Kind.TORCH: {"torch", "nn", "F", "Tensor", "clone", "clamp", "detach", "masked_fill", "inplace"},
    Kind.NUMPY: {"np", "numpy", "scipy", "ndarray", "NDArray", "copy", "astype"},
}
_COMPANION = re.compile(
    r"^(?:test|main|plot|demo)|deriv|prime|grad|back|bwd|(?:^|_)(?:der|diff|dx)(?:_|$)", re.IGNORECASE
)
_DEMONSTRATIONS = ("print", "plt", "display")


def read(text: str, request: sources.Request) -> tuple[sympy.Expr, set[str]] | None:
    """The formula and the notes on its gradient, or None where the text is for the grammar."""
    source = syntax.parse(syntax.tidied(text)) if request.variable else None
    if source is None:
        return None
    program = _Program.of(source, request)
    if program is None:
        return None
    try:
        return program.read(_kind(source.tree), joins=True)
    except Fault as fault:
        raise syntax.shown(fault, source.text) from None


@dataclass(frozen=True)
class _Program:
    """A text computes with `variable`, or else defines functions and classes, one of which is the activation."""

    source: syntax.Source
    request: sources.Request
    statements: list[ast.stmt]
    variable: str | None

    @staticmethod
    def of(source: syntax.Source, request: sources.Request) -> "_Program | None":
        statements = [statement for statement in source.tree.body if not _is_demonstration(statement)]
        variable = request.variable_among(_inputs(statements))
        if all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in statements):
            raise InputError("syntax", "The text has only import statements or demonstrations, and no formula.")
        is_lone = len(source.tree.body) == 1 and isinstance(statements[0], ast.Expr | ast.Assign)
        makes_function = any(isinstance(node, ast.expr) and _makes_function(node, {}) for node in ast.walk(source.tree))
        if variable is None and is_lone and not makes_function:
            return None  # A name with its settings, such as `nn.ELU(0.5)`.
        return _Program(source, request, statements, variable)

    def read(self, kind: Kind, joins: bool) -> tuple[sympy.Expr, set[str]]:
        nodes = list(ast.walk(self.source.tree))
        arguments = {node.arg for node in nodes if isinstance(node, ast.arg)}
        written = {parameter_name(node.id) for node in nodes if isinstance(node, ast.Name)}
        written |= {
            node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
        }
        scope = replace(self.request.scope(self.variable or "x", ()), bound={}, written=written)
        operations, known = Operations(kind, scope), Names(scope, arguments)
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
        last = self.statements[-1]
        with located(self.source.start(last)):
            if self.variable is not None or not self._candidates() or self._ends_in_function():
                return interpreter.operations.formula(lambda array: self._computed(interpreter, array))
        formulas = {}
        for name, statement in self._candidates().items():
            with located(self.source.start(statement)):
                formulas[name] = self._defined(interpreter, name)
        if len(set(formulas.values())) > 1:
            cure = f"end the text with a line that names one, such as {next(iter(formulas))}"
            raise InputError("ambiguous", f"The text defines several functions ({', '.join(formulas)}); {cure}.")
        return formulas.popitem()[1]

    def _ends_in_function(self) -> bool:
        """A last line such as `Swish(2)` chooses the activation, whereas `swish(2)` only tries it out."""
        *_, last = self.statements
        if not isinstance(last, ast.Expr):
            return False
        if not isinstance(last.value, ast.Call):
            return True
        callee = next(
            (each for each in self.statements if getattr(each, "name", "") == ast.unparse(last.value.func)), None
        )
        is_factory = callee and any(
            isinstance(node, ast.FunctionDef | ast.Lambda) for node in list(ast.walk(callee))[1:]
        )
        return isinstance(callee, ast.ClassDef) or bool(is_factory) or _makes_function(last.value, {})

    def _candidates(self) -> dict[str, ast.stmt]:
        """The functions and classes that no other one uses."""
        found: dict[str, ast.stmt] = {}
        for statement in self.statements:
            match statement:
                case ast.FunctionDef(name=name):
                    found[name] = statement
                case ast.ClassDef(name=name, bases=bases) if bases or _has_entry(statement):
                    found[name] = statement
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if _makes_function(value, found):
                    found[name] = statement
        found = {name: each for name, each in found.items() if not _is_companion(name, found)} or found
        used = {
            node.id
            for name, statement in found.items()
            for node in ast.walk(statement)
            if isinstance(node, ast.Name) and node.id != name
        }
        return {name: statement for name, statement in found.items() if name not in used}

    def _defined(self, interpreter: Interpreter, name: str) -> sympy.Expr:
        def run(array: Array) -> object:
            self._run(interpreter, self.statements, frame := Frame())
            return _applied(interpreter, usable(frame.names[name]), array)

        return interpreter.operations.formula(run)

    def _computed(self, interpreter: Interpreter, array: Array) -> object:
        """The value of the last line, which is applied to the input if it is a function."""
        *steps, last = self.statements
        frame = Frame(names={self.variable: array} if self.variable else {})
        if returned := self._run(interpreter, steps, frame):
            return returned.value
        if isinstance(last, ast.Expr):
            value = interpreter.whole_value(last.value, frame)
        elif returned := interpreter.block([last], frame):
            value = returned.value
        else:
            value = frame.names.get(_last_assigned(last))
        is_function = isinstance(value, Class | Instance | Library) or (
            callable(value) and not isinstance(value, sympy.Basic)
        )
        return _applied(interpreter, value, array) if is_function else value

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
    if isinstance(activation, Class) and "Function" in activation.library_bases:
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


def _kind(tree: ast.Module) -> Kind:
    """What the text is written for, by the libraries and annotations in it."""
    nodes = list(ast.walk(tree))
    words = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "arg")}
    words |= {part for node in nodes if isinstance(node, ast.alias) for part in node.name.split(".")}
    words |= {part for node in nodes if isinstance(node, ast.ImportFrom) for part in (node.module or "").split(".")}
    inputs = [
        next((each for each in node.args if each.arg != "self"), None)
        for node in nodes
        if isinstance(node, ast.arguments)
    ]
    annotations = {ast.unparse(each.annotation) for each in inputs if each and each.annotation}
    if any(
        isinstance(node, ast.Call) and ast.unparse(node.func).endswith("_") and "__" not in ast.unparse(node.func)
        for node in nodes
    ):
        return Kind.TORCH
    found = next((kind for kind, evidence in _EVIDENCE.items() if evidence & words), Kind.UNSTATED)
    if annotations == {"float"} and len(inputs) == 1:
        return Kind.FLOAT
    has_masks = any(isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for node in nodes)
    return Kind.NUMPY if has_masks and found in (Kind.UNSTATED, Kind.IMMUTABLE) else found


def _inputs(statements: list[ast.stmt]) -> set[str]:
    """The names that the top level reads before it has assigned them."""
    inputs: set[str] = set()
    assigned: set[str] = set()
    for statement in statements:
        for name in _names_in_order(statement):
            if isinstance(name.ctx, ast.Store):
                assigned.add(name.id)
            elif name.id not in assigned:
                inputs.add(name.id)
        assigned.add(getattr(statement, "name", ""))
    return inputs


def _names_in_order(statement: ast.stmt) -> Iterator[ast.Name]:
    """As they are evaluated, leaving out the insides of definitions."""
    pending: list[ast.AST] = [statement]
    while pending:
        match node := pending.pop():
            case ast.Name():
                yield node
            case ast.AugAssign(target=ast.Name(id=name)):
                pending += [node.value, ast.Name(name, ast.Load())]
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr() | ast.ListComp() | ast.GeneratorExp():
                pending += ast.iter_child_nodes(node)
            case ast.FunctionDef() | ast.ClassDef() | ast.Lambda():
                pass
            case _:
                pending += reversed(list(ast.iter_child_nodes(node)))


def _is_demonstration(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))) | ast.Expr(value=ast.Constant(value=str())):
            return True
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(value=ast.Name(id=name)))):
            return name in _DEMONSTRATIONS
    return False


def _is_companion(name: str, others: Collection[str]) -> bool:
    """Tutorials give the derivative, a plot or a test along with the function."""
    return bool(_COMPANION.search(name)) or any(name in (f"d{other}", f"d_{other}", f"{other}_d") for other in others)


def _has_entry(definition: ast.ClassDef) -> bool:
    return any(getattr(member, "name", "") in ENTRY_METHODS for member in definition.body)


def _makes_function(value: ast.expr, found: dict[str, ast.stmt]) -> bool:
    """As in `f = lambda x: …`, `f = Swish(2)`, `f = Swish.apply` and `f = partial(g, a=2)`."""
    match value:
        case ast.Lambda() | ast.Attribute(attr="apply"):
            return True
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            is_layer = isinstance(found.get(name), ast.ClassDef)
            return is_layer or name in ("partial", "vectorize", "jit", "script", "compile")
    return False


def _last_assigned(statement: ast.stmt) -> str:
    """The name that a last line such as `y[x < 0] = 0` leaves the result in."""
    match statement:
        case ast.Assign(targets=[target, *_]) | ast.AugAssign(target=target) | ast.AnnAssign(target=target):
            return ast.unparse(target.value if isinstance(target, ast.Subscript) else target)
        case ast.If(body=body) | ast.For(body=body) | ast.With(body=body):
            return _last_assigned(body[-1])
    return ""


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
