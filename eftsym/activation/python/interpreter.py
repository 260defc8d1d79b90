"""Walk the statements of a text: assignments, branches, loops over lists, and definitions."""

import ast
from dataclasses import replace

from eftsym.activation.notation.faults import located, quoted
from eftsym.activation.python import arrays, names
from eftsym.activation.python.arrays import Array, Library, Unknown
from eftsym.activation.python.base_layers import base_layer
from eftsym.activation.python.calling import KEEP_THE_VALUE, Calls
from eftsym.activation.python.definitions import Class, Frame, Function, Instance, Returned
from eftsym.activation.python.expressions import operator_name
from eftsym.activation.python.operations import NO_GRAD, OWN_BACKWARD
from eftsym.activation.python.paths import RAISES
from eftsym.core.errors import InputError

_ROLES = ("staticmethod", "classmethod", "property")
_OWN_GRADIENT = ("custom_jvp", "custom_vjp", "custom_gradient")
_PLAIN_BASES = ("Module", "Layer", "Function", "ScriptModule", "object", "ABC")


class Interpreter(Calls):
    def block(self, statements: list[ast.stmt], frame: Frame) -> Returned | None:
        for statement in statements:
            with self.inside(statement), located(self.source.start(statement)):
                method = getattr(self, f"_{type(statement).__name__}", None)
                if method is None:
                    word = self.source.text[self.source.start(statement) :].split()[0].rstrip(":")
                    raise InputError(
                        "syntax", f"The statement {quoted(word)} is not read; write the function without it."
                    )
                if returned := method(statement, frame):
                    return returned
        return None

    # Statements

    def _Pass(self, node: ast.stmt, frame: Frame) -> None:
        pass

    _Assert = _Delete = _Pass

    def _Expr(self, node: ast.Expr, frame: Frame) -> None:
        match node.value:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="warnings" | "logger" | "logging"))):
                return
        self.value(node.value, frame)

    def _Return(self, node: ast.Return, frame: Frame) -> Returned:
        return Returned(self.whole_value(node.value, frame) if node.value else None)

    def _Raise(self, node: ast.Raise, frame: Frame) -> None:
        raise InputError(RAISES, "The function raises an exception here, so it is not defined for every x.")

    def _If(self, node: ast.If, frame: Frame) -> Returned | None:
        return self.block(node.body if self.truth(self.whole_value(node.test, frame)) else node.orelse, frame)

    def _For(self, node: ast.For, frame: Frame) -> Returned | None:
        for item in names.entries(self.value(node.iter, frame)):
            self.assign(node.target, item, frame)
            if returned := self.block(node.body, frame):
                return returned
        return self.block(node.orelse, frame)

    def _With(self, node: ast.With, frame: Frame) -> Returned | None:
        for item in node.items:
            name = _last_name(item.context_expr)
            if name == "no_grad":
                self.operations.notes.add(NO_GRAD)
            elif name not in ("errstate", "autocast", "catch_warnings", "name_scope", "enable_grad"):
                raise InputError("syntax", f"`with {name}` is not read; write the function without it.")
        return self.block(node.body, frame)

    def _Import(self, node: ast.Import, frame: Frame) -> None:
        for alias in node.names:
            path = tuple(alias.name.split("."))
            frame.names[alias.asname or path[0]] = Library(path if alias.asname else path[:1])

    def _ImportFrom(self, node: ast.ImportFrom, frame: Frame) -> None:
        module = Library(tuple(("." * node.level + (node.module or "")).split(".")))
        for alias in node.names:
            if alias.name == "*":
                self.names.starred = module.path
            else:
                frame.names[alias.asname or alias.name] = names.library_member(module, alias.name)

    def _Assign(self, node: ast.Assign, frame: Frame) -> None:
        value = self.whole_value(node.value, frame)
        for target in node.targets:
            self.assign(target, value, frame)

    def _AnnAssign(self, node: ast.AnnAssign, frame: Frame) -> None:
        if node.value:
            self.assign(node.target, self.whole_value(node.value, frame), frame)

    def _AugAssign(self, node: ast.AugAssign, frame: Frame) -> None:
        target, name = node.target, operator_name(node.op)
        if isinstance(target, ast.Subscript):
            owner, index = self.value(target.value, frame), self.value(target.slice, frame)
            value = self.operations.augment(name, self.item(owner, index), self.whole_value(node.value, frame))
            self._set_item(owner, index, value)
            return
        old = self.value(target, frame)
        if isinstance(old, list | tuple):
            raise InputError("syntax", "A list cannot be changed; build it in one expression.")
        self._store(target, self.operations.augment(name, old, self.whole_value(node.value, frame)), frame)

    def assign(self, target: ast.expr, value: object, frame: Frame) -> None:
        if isinstance(target, ast.Name | ast.Attribute):
            self._store(target, self.names.assigned(_last_name(target), value), frame)
        elif isinstance(target, ast.Subscript):
            self._set_item(self.value(target.value, frame), self.value(target.slice, frame), value)
        elif isinstance(target, ast.Tuple | ast.List):
            values = [Unknown(value.what)] * len(target.elts) if isinstance(value, Unknown) else names.entries(value)
            if len(values) != len(target.elts):
                raise InputError("arguments", f"{len(values)} values cannot go to {len(target.elts)} names.")
            for part, item in zip(target.elts, values, strict=True):
                self.assign(part, item, frame)
        else:
            raise InputError("syntax", "Assignment to a starred name is not read.")

    def _store(self, target: ast.expr, value: object, frame: Frame) -> None:
        if isinstance(target, ast.Name):
            frame.names[target.id] = value
            return
        assert isinstance(target, ast.Attribute)
        owner = self.value(target.value, frame)
        self.operations.changes += 1
        if isinstance(owner, Instance):
            owner.attributes[target.attr] = value
        elif isinstance(owner, Array) and target.attr == "data":
            owner.set_data(arrays.as_array(value))
        elif not isinstance(owner, Array) or target.attr not in ("requires_grad", "requiresGrad", "no_weight_decay"):
            raise InputError("syntax", f"Setting {quoted(target.attr)} of this object is not read.")

    def _set_item(self, owner: object, index: object, value: object) -> None:
        if not isinstance(owner, Array):
            raise InputError("syntax", "Only the entries of an array can be assigned.")
        self.operations.set_item(owner, index, value)

    # Definitions

    def _Lambda(self, node: ast.Lambda, frame: Frame) -> Function:
        return self._function(node, frame)

    def _FunctionDef(self, node: ast.FunctionDef, frame: Frame) -> None:
        frame.names[node.name] = self._decorated(node, self._function(node, frame), frame)

    def _function(self, node: ast.FunctionDef | ast.Lambda, frame: Frame) -> Function:
        """Defaults are evaluated now, as in Python. One that is not understood matters only if it is used."""
        spec, defaults = node.args, dict[str, object]()
        pairs = zip(reversed([*spec.posonlyargs, *spec.args]), reversed(spec.defaults), strict=False)
        for argument, default in (*pairs, *zip(spec.kwonlyargs, spec.kw_defaults, strict=True)):
            try:
                defaults |= {argument.arg: self.whole_value(default, frame)} if default else {}
            except InputError as error:
                defaults[argument.arg] = error
        return Function(node, frame, defaults, self._run)

    def _ClassDef(self, node: ast.ClassDef, frame: Frame) -> None:
        bases = [self._base(base, frame) for base in node.bases]
        if foreign := [base for base in bases if isinstance(base, str) and base not in _PLAIN_BASES]:
            raise InputError("unknown-name", f"The base class {quoted(foreign[0])} is not defined in the text.")
        body, made = Frame(frame), Class(node.name, {}, tuple(bases))
        self.block(node.body, body)
        for name, member in body.names.items():
            made.members[name] = replace(member, frame=frame, owner=made) if isinstance(member, Function) else member
        frame.names[node.name] = self._decorated(node, made, frame)

    def _base(self, node: ast.expr, frame: Frame) -> Class | str:
        first, *rest = ast.unparse(node).split(".")
        found = frame.visible().get(first, Library((first,)))
        if isinstance(found, Library) and len(path := (*found.path, *rest)) > 1:
            return base_layer(Library(path), self.operations, self.names) or _last_name(node)
        return found if isinstance(found, Class) and not rest else _last_name(node)

    def _decorated(self, node: ast.FunctionDef | ast.ClassDef, value: object, frame: Frame) -> object:
        for decorator in reversed(node.decorator_list):
            name = _last_name(decorator)
            if isinstance(frame.visible().get(name), Function):
                value = self.call(self.value(decorator, frame), [value], {})
            elif name in _ROLES and isinstance(value, Function):
                value = replace(value, role=name)
            elif name == "vectorize" and isinstance(value, Function):
                value = replace(value, run=self._run_on_each_entry)
            elif name in _OWN_GRADIENT:
                self.operations.notes.add(OWN_BACKWARD)
            elif name not in KEEP_THE_VALUE and not name.startswith("register"):
                with located(self.source.start(decorator)):
                    raise InputError(
                        "unknown-name", f"What @{name} does is not known; remove it if it keeps the values."
                    )
        return value


def _last_name(node: ast.expr) -> str:
    """`script`, for `torch.jit.script` or for a call of it."""
    if isinstance(node, ast.Call):
        return _last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
