"""What a call does to arrays, for text and for objects alike.

A function's value comes from the notation's table. Here is what Python adds: storage, types, shapes and layers.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import sympy

from eftsym.activation.notation import algebra, building, calls, decimals, functions, libraries, words
from eftsym.activation.notation.libraries import Signature
from eftsym.activation.notation.scope import Scope
from eftsym.activation.python import arrays, operators, storage_calls
from eftsym.activation.python.arrays import Array, Coefficients, Layout, Library, Unknown, dtype_of, value_of
from eftsym.activation.python.paths import Paths
from eftsym.activation.python.storage_calls import Call
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x

NO_GRAD = "The activation computes a part under no_grad, which autograd leaves out"
OWN_BACKWARD = "The activation has a backward pass of its own, which is not read"

_DETACHES = "The activation detaches a term, so autograd's gradient is not its derivative"
_OPERATORS = {
    **{name: name for name in ("add", "sub", "mul", "pow", "neg", *operators.RELATIONS)},
    "subtract": "sub",
    "multiply": "mul",
    "negative": "neg",
    "positive": "pos",
    "floor_divide": "floordiv",
    "equal": "eq",
    "not_equal": "ne",
    "logical_xor": "ne",
    "invert": "invert",
    "bitwise_not": "invert",
    **{f"bitwise_{name}": name for name in ("and", "or", "xor")},
}
_KEEP_INTEGERS = {"where", "max", "min", "maximum", "minimum", "abs", "clip", "clamp", "sign", "square", "power"}
_OF_SHAPE = {"shape", "size", "ndim", "dim", "numel", "len", "ndimension"}
_OF_TYPE = {"device", "is_cuda", "requires_grad", "is_floating_point", "isscalar", "isinstance", "is_tensor", "type"}
_STEPS = (sympy.sign, sympy.Heaviside, sympy.floor, sympy.ceiling, sympy.Rel)


class Kind(Enum):
    """What the function is called on. It decides whether `+=` changes its operand, and whether True + True is 2."""

    FLOAT = auto()
    NUMPY = auto()
    TORCH = auto()
    IMMUTABLE = auto()
    UNSTATED = auto()


@dataclass
class Operations:
    """`notes` say how the gradient in training differs from the formula's derivative. `changes` counts effects."""

    kind: Kind
    scope: Scope = field(default_factory=Scope)
    paths: Paths = field(default_factory=Paths)
    notes: set[str] = field(default_factory=set)
    changes: int = 0

    def formula(self, function: Callable[[Array], object]) -> sympy.Expr:
        """What `function` makes of the input, on every path."""
        return self.paths.explore(lambda: self._output(function(Array(arrays.Storage(x), Layout()))))

    def _output(self, output: object) -> sympy.Expr:
        if output is None:
            raise InputError("incomplete-cases", "It returns nothing, at least for some x; end it with `return`.")
        if isinstance(output, tuple) or (isinstance(output, list) and len(output) != 1):
            raise InputError("not-elementwise", "It returns several values, and an activation returns one.")
        if (arrays.as_array(output).layout or Layout()).mask is not sympy.true:
            cure = "write x*(x > 0) to zero others"
            raise InputError("not-elementwise", f"It returns only the entries under a mask; {cure}.")
        value = _without_unset(arrays.number_of(output))
        if _has_slope_in(value, arrays.DETACHED):
            self.notes.add(_DETACHES)
        return arrays.attached(value)

    def truth(self, value: object) -> bool:
        if isinstance(value, Unknown):
            return self.paths.decide(value)
        if isinstance(value, Array | arrays.Chain | sympy.Basic):
            return self.paths.decide(arrays.attached(functions.as_condition(value_of(value))))
        return bool(value)

    def operate(self, name: str, *operands: object) -> object:
        is_of_masks = all(isinstance(operand, Array) and dtype_of(operand) is bool for operand in operands)
        if name == "add" and is_of_masks and self.kind not in (Kind.FLOAT, Kind.UNSTATED):
            name = "or"
        if name == "pos" and isinstance(operands[0], Array):
            return operands[0].copy_or_view("+x copies in NumPy, and not in PyTorch")
        return operators.operate(name, *operands)

    def augment(self, name: str, target: object, operand: object) -> object:
        """`target += operand` and its like."""
        self.changes += 1
        value = self.operate(name, target, operand)
        if not isinstance(target, Array) or self.kind in (Kind.FLOAT, Kind.IMMUTABLE):
            return value
        if self.kind is Kind.UNSTATED:
            target = target.copy_or_view("+= changes an array and not a float, so annotate x as one or the other")
        if dtype_of(target) is not float and dtype_of(value) is float:
            if self.kind is Kind.UNSTATED:
                return value
            raise InputError("arguments", "An array of whole numbers cannot take fractions in place; cast it first.")
        return operators.write(target, value)

    def set_item(self, array: Array, index: object, new: object) -> None:
        self.changes += 1
        operators.set_item(array, index, new)

    def attribute(self, array: Array, name: str) -> object:
        if name == "data":
            return replace(array, is_detached=True)
        if name == "dtype":
            return Library(("dtype", dtype_of(array).__name__))
        if name in ("shape", "ndim", "device", "is_cuda", "requires_grad"):
            return self.call(("torch", name), [array], {})
        if name in ("T", "mT"):
            raise InputError("not-elementwise", "A transpose moves entries, so it is not elementwise.")
        return lambda *positional, **keywords: self.method(array, name, [*positional], keywords)

    def method(self, array: Array, name: str, positional: list[object], keywords: dict[str, object]) -> object:
        if name == "where":
            return self.call(("torch", name), [*positional[:1], array, *positional[1:]], keywords)
        return self.call(("torch", "Tensor", name), [array, *positional], keywords)

    def call(self, path: tuple[str, ...], positional: list[object], keywords: dict[str, object]) -> object:
        """A library's function, with its effect on the arrays that it is given."""
        call = Call(path, list(positional), dict(keywords))
        out, mask = storage_calls.take_destination(call)
        if call.name.endswith("_") and call.name not in storage_calls.TABLE:
            out = call.first if call.is_in_place and isinstance(call.first, Array) else out
            call = replace(call, path=(*path[:-1], call.name.strip("_")))
        self.changes += out is not None or call.name in storage_calls.WRITERS
        value = self._value(call)
        if out is None:
            return value
        if not isinstance(out, Array):
            raise InputError("arguments", f"{call.name} can only write into an array; got {arrays.describe(out)}.")
        return operators.write(out, value) if mask is True else operators.write_where(out, mask, value)

    def _value(self, call: Call) -> object:
        name, operands = call.name, call.positional
        if name in _OF_SHAPE:
            is_whole = name in ("shape", "size") and len(operands) == 1
            return Unknown("the array's shape", arrays.common_layout(operands) if is_whole else None)
        if name in _OF_TYPE and not (name == "type" and len(operands) > 1):
            return Unknown("the array's type or device")
        if name in _OPERATORS and len(operands) == 1 + (_OPERATORS[name] not in operators.UNARY) and not call.keywords:
            return self.operate(_OPERATORS[name], *map(arrays.as_array, operands))
        if name in storage_calls.TABLE and (value := storage_calls.apply(call)) is not NotImplemented:
            return value
        if name in ("vectorize", "frompyfunc") and callable(call.first):
            return lambda *positional, **keywords: self.on_each_entry(call.first, *positional, **keywords)
        if name == "Sequential":
            return lambda array: _composed(operands, array)
        return self._from_table(call)

    def on_each_entry(self, function: Any, *positional: object, **keywords: object) -> Array:
        with self.on_floats():
            entries = (each.copy() if isinstance(each, Array) else each for each in positional)
            value = arrays.number_of(function(*entries, **keywords))
        return Array(arrays.Storage(value), arrays.common_layout(positional))

    @contextmanager
    def on_floats(self) -> Iterator[None]:
        kind, self.kind = self.kind, Kind.FLOAT
        try:
            yield
        finally:
            self.kind = kind

    def _from_table(self, call: Call) -> object:
        path = [part for part in call.path[:-1] if part != "Tensor"] + [call.name]
        kind, spelling = words.library_word(path) if len(path) > 1 else ("FUNCTION", call.name)
        if kind != "FUNCTION":
            raise arrays.NotPythonError(f"{call.name} is a number, not a function.")
        function = calls.resolve(spelling)
        if _builds_layer(function, call):
            return lambda array: self._applied(spelling, replace(call, positional=[array, *call.positional]))
        return self._applied(spelling, call)

    def _applied(self, spelling: str, call: Call) -> object:
        function = calls.resolve(spelling)
        names = dict(enumerate(function.ordered)) if isinstance(function, Signature) else {}
        keywords = {name: value for name, value in call.keywords.items() if name not in calls.HARMLESS_KEYWORDS}
        positional = [_inert(value, names.get(index, "")) for index, value in enumerate(call.positional)]
        if call.name == "interp":  # Its tables are lists, not one number for each channel.
            positional = list(map(_table, positional))
            keywords = {name: _table(value) for name, value in keywords.items()}
        operands = [*positional, *keywords.values()]
        arguments = calls.Arguments(
            list(map(_argument, positional)),
            {name: _argument(value) for name, value in keywords.items()},
            ends_in_integer=bool(positional) and type(positional[-1]) is int,
        )
        value = calls.call(spelling, arguments, self.scope, building.build_definition)
        numbers = operands[call.name == "where" :]
        is_whole = call.name in _KEEP_INTEGERS and all(dtype_of(each) is not float for each in numbers)
        dtype = storage_calls.dtype_in([call.keywords.get("dtype")])
        dtype = dtype or (int if is_whole else float if isinstance(value, sympy.Expr) else bool)
        output = arrays.result(value if is_whole else arrays.converted(value, dtype), dtype, operands)
        if isinstance(call.first, Array) and self.truth(_inplace(function, call)):
            self.changes += 1
            return operators.write(call.first, output)
        return output


def _builds_layer(function: object, call: Call) -> bool:
    if isinstance(function, Signature):
        return function.is_layer
    has_input = any(array.layout for array in arrays.arrays_in([*call.positional, *call.keywords.values()]))
    return call.name[:1].isupper() and getattr(function, "is_activation", False) and not has_input


def _inplace(function: object, call: Call) -> object:
    names = function.ordered if isinstance(function, Signature) else ()
    given = dict(zip(names, call.positional, strict=False)) | call.keywords
    # Without a library, a last True can only be PyTorch's flag.
    is_flagged = not names and call.name.lower() != "gelu" and any(each is True for each in call.positional[1:])
    return given.get("inplace", is_flagged)


def _inert(value: object, parameter: str) -> object:
    """None for a count of channels or the like that is not known, since it does not bear on the value."""
    is_open = isinstance(value, Unknown | Library | sympy.Symbol)
    return None if is_open and libraries.is_inert(parameter) else value


def _table(value: object) -> object:
    return tuple(value) if isinstance(value, Coefficients) else value


def _argument(value: object) -> object:
    if isinstance(value, str):
        return decimals.exact(value) if decimals.SIGNED.fullmatch(value) else value
    if isinstance(value, list | tuple) and not isinstance(value, Coefficients):
        return tuple(map(_argument, value))
    return None if value is None else value_of(value)


def _composed(layers: list[object], array: object) -> object:
    for layer in layers:
        if not callable(layer):
            raise InputError("arguments", f"Sequential takes layers; got {arrays.describe(layer)}.")
        array = layer(array)
    return array


def _without_unset(value: sympy.Expr) -> sympy.Expr:
    def filled(node: sympy.Basic) -> sympy.Basic | None:
        if node == arrays.UNSET:
            raise InputError("incomplete-cases", "Some entries of the empty array are never given a value.")
        if isinstance(node, sympy.Piecewise) and node.args[-1].expr == arrays.UNSET:
            return algebra.cases([(_without_unset(branch), where) for branch, where in node.args[:-1]])
        return None

    return algebra.rebuild(value, filled) if value.has(arrays.UNSET) else value


def _has_slope_in(value: sympy.Basic, symbol: sympy.Symbol) -> bool:
    return value == symbol or (
        not isinstance(value, _STEPS) and any(_has_slope_in(part, symbol) for part in value.args)
    )
