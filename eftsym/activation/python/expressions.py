"""The value of an expression's tree, in Python's order of evaluation. A method is named after its kind of node."""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import sympy

from eftsym.activation.notation import algebra, decimals, functions, sources
from eftsym.activation.notation.faults import located, quoted
from eftsym.activation.notation.spellings import parameter_name
from eftsym.activation.python import arrays, names, operators, syntax
from eftsym.activation.python.arrays import Array, Chain, Coefficients, Library, NotPythonError, Unknown, value_of
from eftsym.activation.python.definitions import Frame, Instance, usable
from eftsym.activation.python.operations import Kind, Operations
from eftsym.core import limits
from eftsym.core.errors import InputError

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
_NUMBERS = (Array, Chain, sympy.Basic, int)


class ForFloats(BaseException):
    """The text does what works only on one number, so it is read again as a function of a float."""


class Expressions(ABC):
    def __init__(self, source: syntax.Source, operations: Operations, known: names.Names, joins: bool) -> None:
        self.source, self.operations, self.names = source, operations, known
        self.joins = joins
        self.has_joined = False
        self._depth = 0

    @abstractmethod
    def call(self, callee: object, positional: list[object], keywords: dict[str, object]) -> object: ...

    @abstractmethod
    def member(self, owner: object, name: str, position: int) -> object: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: object, frame: Frame) -> None: ...

    @contextmanager
    def inside(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        self._depth += 1
        try:
            if self._depth > limits.PYTHON_DEPTH:
                raise InputError(
                    "too-deep", f"The code is nested too deeply: the limit is {limits.PYTHON_DEPTH} levels."
                )
            with located(self.source.start(node), unless=NotPythonError):
                yield
        finally:
            self._depth -= 1

    def whole_value(self, node: ast.expr, frame: Frame) -> object:
        """The value of a statement's expression. One that is mathematics and not Python goes to the grammar."""
        with located(self.source.start(node)):
            try:
                value = self.value(node, frame) if self.source.start(node) not in self.source.maths else NotImplemented
            except NotPythonError:
                value = NotImplemented
            value = self._maths(node, frame) if value is NotImplemented else value
            if isinstance(value, Array):
                value.storage.content = arrays.settled(value.storage.content)
            return value.value if isinstance(value, Chain) else value

    def _maths(self, node: ast.expr, frame: Frame) -> object:
        text, bound = self.source.segment(node), {}
        for name, value in frame.visible().items():
            if isinstance(value, _NUMBERS) and (name in text or not text.isascii()):
                bound[parameter_name(name)] = value
            elif not isinstance(value, (*_NUMBERS, Library, Instance)) and re.search(rf"\b{name}\b", text):
                usable(value)
                raise InputError("syntax", f"This is not Python, and mathematics cannot use {quoted(name)}.")
        scope = replace(self.operations.scope, bound={name: value_of(value) for name, value in bound.items()})
        value, written = sources.read_part(" " * self.source.start(node) + text, scope)
        self.names.used.update(written)
        return arrays.result(value, arrays.dtype_of(value), bound.values())

    def value(self, node: ast.expr, frame: Frame) -> Any:
        with self.inside(node):
            method = getattr(self, f"_{type(node).__name__}", None)
            if method is None:
                raise NotPythonError(f"This kind of expression ({type(node).__name__}) is not read.")
            return method(node, frame)

    def truth(self, value: object) -> bool:
        self._note_one_number(value)
        return self.operations.truth(value)

    def _note_one_number(self, value: object) -> None:
        if isinstance(value, Array) and value.layout and self.operations.kind in (Kind.NUMPY, Kind.UNSTATED):
            raise ForFloats

    # Names and literals

    def _Constant(self, node: ast.Constant, frame: Frame) -> object:
        if isinstance(node.value, float):
            return decimals.exact(self.source.segment(node).replace("_", ""))
        if isinstance(node.value, complex | bytes):
            raise NotPythonError("Only real numbers are read.")
        return node.value

    def _JoinedStr(self, node: ast.JoinedStr, frame: Frame) -> object:
        return Unknown("a formatted string")

    def _Name(self, node: ast.Name, frame: Frame) -> object:
        if holder := frame.holder(node.id):
            return usable(holder.names[node.id])
        return self.names.undefined(node.id, self.source.start(node), frame.visible())

    def _Attribute(self, node: ast.Attribute, frame: Frame) -> object:
        base = node.value
        if isinstance(base, ast.Name) and not frame.holder(base.id) and self.names.setting(base.id) is None:
            if base.id == "self":
                return self.member(Instance(), node.attr, self.source.start(node))
            if names.is_module(base.id):
                return names.library_member(Library((base.id,)), node.attr)
        return self.member(self.value(base, frame), node.attr, self.source.start(node))

    def _List(self, node: ast.List, frame: Frame) -> object:
        return self.items(node.elts, frame)

    def _Tuple(self, node: ast.Tuple, frame: Frame) -> object:
        return tuple(self.items(node.elts, frame))

    def _Dict(self, node: ast.Dict, frame: Frame) -> object:
        keys = [self.value(key, frame) if key else None for key in node.keys]
        if not all(isinstance(key, str) for key in keys):
            raise InputError("syntax", "The keys of a dict must be strings.")
        return dict(zip(keys, self.items(node.values, frame), strict=True))

    def items(self, nodes: list[ast.expr], frame: Frame) -> list[object]:
        values: list[object] = []
        for node in nodes:
            value = self.value(node.value if isinstance(node, ast.Starred) else node, frame)
            is_unpacked = isinstance(node, ast.Starred) and not isinstance(value, Unknown)
            values += names.entries(value) if is_unpacked else [value]
        return names.listed(values)

    def _NamedExpr(self, node: ast.NamedExpr, frame: Frame) -> object:
        self.operations.changes += 1
        self.assign(node.target, self.value(node.value, frame), frame)
        return frame.names[node.target.id]

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp, frame: Frame) -> object:
        loop, *others = node.generators
        if others or loop.ifs or loop.is_async:
            raise InputError("syntax", "A comprehension is read with one `for` and no `if` after it.")

        def entry(item: object) -> object:
            inner = Frame(frame)
            self.assign(loop.target, item, inner)
            return self.value(node.elt, inner)

        items = self.value(loop.iter, frame)
        if isinstance(items, Array) and items.layout:
            return self.operations.on_each_entry(entry, items)
        return [entry(item) for item in names.entries(items)]

    _GeneratorExp = _ListComp

    # Operators

    def _UnaryOp(self, node: ast.UnaryOp, frame: Frame) -> object:
        operand = self.value(node.operand, frame)
        if not isinstance(node.op, ast.Not):
            return self.operations.operate(OPERATORS[type(node.op)], operand)
        if not isinstance(operand, _NUMBERS):
            return operand if isinstance(operand, Unknown) else not operand
        self._note_one_number(operand)
        return arrays.result(sympy.Not(functions.as_condition(value_of(operand))), bool, [operand])

    def _BinOp(self, node: ast.BinOp, frame: Frame) -> object:
        steps = [node]
        while isinstance(steps[-1].left, ast.BinOp):  # A long sum is long, not deep.
            steps.append(steps[-1].left)
        value = self.value(steps[-1].left, frame)
        for step in reversed(steps):
            value = self.binary(operator_name(step.op), value, self.value(step.right, frame))
        return value

    def binary(self, name: str, left: object, right: object) -> object:
        if isinstance(left, list | tuple) and not isinstance(left, Coefficients):
            if name == "add" and isinstance(right, type(left)) and not isinstance(right, Coefficients):
                return type(left)(names.listed([*left, *right]))
            if name == "mul" and isinstance(right, int):
                names.check_length(len(left) * right)
                return left * max(right, 0) if left else left
            if not isinstance(right, Array | Unknown):
                raise NotPythonError("A list is used as a number.")
        return self.operations.operate(name, left, right)

    def _Compare(self, node: ast.Compare, frame: Frame) -> object:
        sides = self.items([node.left, *node.comparators], frame)
        first, *others = map(self._related, node.ops, sides, sides[1:])
        for other in others:
            self._note_one_number(other)
            first = self.operations.operate("and", first, other)
        return first

    def _related(self, relation: ast.cmpop, left: object, right: object) -> object:
        if isinstance(relation, ast.In | ast.NotIn):
            if not isinstance(left, str | Unknown | None) or not isinstance(right, list | tuple | dict):
                raise NotPythonError("`in` is read for a word in a list.")
            return left if isinstance(left, Unknown) else (left in right) == isinstance(relation, ast.In)
        if isinstance(relation, ast.Is | ast.IsNot):
            if right is not None and not isinstance(right, bool):
                raise InputError("syntax", "`is` is read only before None, True or False.")
            return left if isinstance(left, Unknown) else (left is right) == isinstance(relation, ast.Is)
        name = OPERATORS[type(relation)]
        if name in ("eq", "ne") and any(side is None or isinstance(side, str) for side in (left, right)):
            unknowns = (side for side in (left, right) if isinstance(side, Unknown))
            return next(unknowns, (left == right) == (name == "eq"))
        if isinstance(left, Library) and left.path[0] == "dtype":
            return Unknown("the array's type or device")
        return self.operations.operate(name, left, right)

    def _BoolOp(self, node: ast.BoolOp, frame: Frame) -> object:
        name, value = "or" if isinstance(node.op, ast.Or) else "and", self.value(node.values[0], frame)
        for following in node.values[1:]:
            if self._may_join(value) and arrays.dtype_of(value) is bool:
                other = self.value(following, frame)
                if arrays.dtype_of(other) is bool:
                    value = self.operations.operate(name, value, other)
                    continue
            if self.truth(value) == (name == "or"):
                return name == "or" if isinstance(value, Unknown) else value
            value = self.value(following, frame)
        return value

    def _IfExp(self, node: ast.IfExp, frame: Frame) -> object:
        test = self.value(node.test, frame)
        if self._may_join(test):
            sides = [self.value(node.body, frame), self.value(node.orelse, frame)]
            if all(isinstance(side, _NUMBERS) for side in sides):
                condition = arrays.attached(functions.as_condition(value_of(test)))
                value = algebra.if_else(condition, *map(arrays.number_of, sides))
                return arrays.result(value, float, [test, *sides])
        return self.value(node.body if self.truth(test) else node.orelse, frame)

    def _may_join(self, test: object) -> bool:
        """Taking both sides at once spares the paths, which double each time. It holds only if nothing is changed."""
        self._note_one_number(test)
        may_join = self.joins and isinstance(test, Array | sympy.Basic) and not value_of(test).is_Atom
        self.has_joined |= may_join
        return may_join

    # Subscripts and calls

    def _Slice(self, node: ast.Slice, frame: Frame) -> object:
        return slice(*(self.value(part, frame) if part else None for part in (node.lower, node.upper, node.step)))

    def _Subscript(self, node: ast.Subscript, frame: Frame) -> object:
        return self.item(self.value(node.value, frame), self.value(node.slice, frame))

    def item(self, owner: object, index: object) -> object:
        if isinstance(owner, Unknown):
            return Unknown(owner.what)
        if isinstance(owner, Array | sympy.Symbol):
            if isinstance(index, Array | sympy.Basic | int) and isinstance(owner, sympy.Symbol):
                raise InputError("arguments", f"{owner} has several entries; write them out, or give each a name.")
            return operators.item(arrays.as_array(owner), index)
        if isinstance(owner, dict) and isinstance(index, str) and index in owner:
            return owner[index]
        if isinstance(owner, list | tuple) and isinstance(index, slice):
            parts = (index.start, index.stop, index.step)
            return type(owner)(owner[slice(*(None if part is None else names.whole(part) for part in parts))])
        if isinstance(owner, list | tuple) and isinstance(index, int) and -len(owner) <= index < len(owner):
            return owner[index]
        if isinstance(owner, Coefficients):
            arrays.as_array(owner)
        if isinstance(owner, list | tuple | dict):
            raise InputError("arguments", "There is no item with this index.")
        raise NotPythonError("A subscript needs an array or a list.")

    def _Call(self, node: ast.Call, frame: Frame) -> object:
        callee = self._callee(node.func, frame)
        positional, keywords = self.items(node.args, frame), dict[str, object]()
        for keyword in node.keywords:
            value = self.value(keyword.value, frame)
            if keyword.arg is None and not isinstance(value, dict):
                raise InputError("arguments", "** needs a dict.")
            if keyword.arg in keywords:
                raise InputError("arguments", f"{quoted(keyword.arg)} is given twice.")
            keywords |= value if keyword.arg is None else {keyword.arg: value}
        if isinstance(callee, Library) and callee.path[0] == "math" and positional:
            self._note_one_number(positional[0])
        return self.call(callee, positional, keywords)

    def _callee(self, node: ast.expr, frame: Frame) -> object:
        if not isinstance(node, ast.Name) or frame.holder(node.id):
            callee = self.value(node, frame)
            if isinstance(node, ast.Attribute) and isinstance(callee, sympy.Symbol):
                raise InputError(
                    "unknown-name", f"{quoted(node.attr)} is not defined in the text; paste the whole class."
                )
            return callee
        if node.id.endswith("_") and functions.find(node.id):
            return Library((node.id,))
        if function := self.names.function(node.id):
            return function
        raise NotPythonError(f"Unknown function {quoted(node.id)}.")


def operator_name(operator: ast.operator) -> str:
    if type(operator) not in OPERATORS:
        raise NotPythonError("This operator is not elementwise arithmetic.")
    return OPERATORS[type(operator)]
