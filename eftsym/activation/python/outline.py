"""What a Python text is about, seen without evaluating it: its input, its activation, and what it is written for."""

import ast
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from eftsym.activation.notation.spellings import parameter_name
from eftsym.activation.python.definitions import ENTRY_METHODS
from eftsym.activation.python.operations import Kind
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


class Outline:
    def __init__(self, tree: ast.Module) -> None:
        self.statements = [statement for statement in tree.body if not _is_demonstration(statement)]
        if all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in self.statements):
            raise InputError("syntax", "The text has only import statements or demonstrations, and no formula.")
        self._is_lone = len(tree.body) == 1
        self._nodes = list(ast.walk(tree))

    @cached_property
    def arguments(self) -> set[str]:
        return {node.arg for node in self._nodes if isinstance(node, ast.arg)}

    @cached_property
    def written(self) -> set[str]:
        """The names that it reads or assigns, those after `self.` among them."""
        names = set()
        for node in self._nodes:
            match node:
                case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="self"), attr=name):
                    names.add(parameter_name(name))
        return names

    @cached_property
    def inputs(self) -> set[str]:
        """The names that the top level reads before it has assigned them."""
        inputs: set[str] = set()
        assigned: set[str] = set()
        for statement in self.statements:
            for name in _names_in_order(statement):
                if isinstance(name.ctx, ast.Store):
                    assigned.add(name.id)
                elif name.id not in assigned:
                    inputs.add(name.id)
            assigned.add(getattr(statement, "name", ""))
        return inputs

    def is_for_grammar(self, variable: str | None) -> bool:
        """`nn.ELU(0.5)` is a name with its settings, and in `np.sin(a*x); a = 2` the last part is a remark."""
        last = self.statements[-1]
        if variable is not None:
            return isinstance(last, ast.Assign) and last_assigned(last) in self.inputs - {variable}
        makes_function = any(isinstance(node, ast.expr) and _makes_function(node, {}) for node in self._nodes)
        return self._is_lone and isinstance(last, ast.Expr | ast.Assign) and not makes_function

    @cached_property
    def _definitions(self) -> dict[str, ast.stmt]:
        found: dict[str, ast.stmt] = {}
        for statement in self.statements:
            match statement:
                case ast.FunctionDef(name=name):
                    found[name] = statement
                case ast.ClassDef(name=name, bases=bases) if bases or _has_entry(statement):
                    found[name] = statement
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if _makes_function(value, found):
                    found[name] = statement
        return found

    @cached_property
    def companions(self) -> list[str]:
        """The definitions that are passed over for their names alone."""
        unused = _unused(self._definitions)
        names = [name for name in unused if _is_companion(name, self._definitions)]
        return names if len(names) < len(self._definitions) else []

    @cached_property
    def candidates(self) -> dict[str, ast.stmt]:
        """The functions and classes that no other one uses."""
        return _unused({name: each for name, each in self._definitions.items() if name not in self.companions})

    @property
    def ends_in_function(self) -> bool:
        """A last line such as `Swish(2)` chooses the activation, whereas `swish(2)` only tries it out."""
        match self.statements[-1]:
            case ast.Expr(value=ast.Call(func=ast.Name(id=name))) if callee := self._definitions.get(name):
                inner = sum(isinstance(node, ast.FunctionDef | ast.Lambda) for node in ast.walk(callee)) - 1
                return isinstance(callee, ast.ClassDef) or inner > 0
            case ast.Expr(value=value):
                return not isinstance(value, ast.Call) or _makes_function(value, {})
        return False

    @property
    def kind(self) -> Kind:
        """What it is written for, by the libraries, annotations and assignments in it."""
        words = {word for node in self._nodes for word in _words_in(node)}
        called = (word for node in self._nodes if isinstance(node, ast.Call) for word in _words_in(node.func))
        if any(word.endswith("_") and not word.startswith("_") for word in called):
            return Kind.TORCH
        signatures = [node.args for node in self._nodes if isinstance(node, ast.arguments)]
        if len(signatures) == 1 and signatures[0] and getattr(signatures[0][0].annotation, "id", "") == "float":
            return Kind.FLOAT
        found = next((kind for kind, evidence in _EVIDENCE.items() if evidence & words), Kind.UNSTATED)
        has_masks = any(isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for node in self._nodes)
        return Kind.NUMPY if has_masks and found in (Kind.UNSTATED, Kind.IMMUTABLE) else found


def _words_in(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word) | ast.arg(arg=word) | ast.keyword(arg=str(word)):
            return [word]
        case ast.alias(name=path) | ast.ImportFrom(module=str(path)):
            return path.split(".")
    return []


def _unused(definitions: dict[str, ast.stmt]) -> dict[str, ast.stmt]:
    used = {
        node.id
        for name, statement in definitions.items()
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and node.id != name
    }
    return {name: statement for name, statement in definitions.items() if name not in used}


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
            return is_layer or name in ("partial", "vectorize", "jit", "script", "compile", "Sequential")
    return False


def last_assigned(statement: ast.stmt) -> str:
    """The name that a last line such as `y[x < 0] = 0` leaves the result in."""
    match statement:
        case ast.Assign(targets=[target, *_]) | ast.AugAssign(target=target) | ast.AnnAssign(target=target):
            return ast.unparse(target.value if isinstance(target, ast.Subscript) else target)
        case ast.If(body=body) | ast.For(body=body) | ast.With(body=body):
            return last_assigned(body[-1])
    return ""
