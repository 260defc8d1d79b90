"""Names that a text uses without defining them: libraries, built-in functions, and parameters for `--set`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import sympy

from eftsym.activation.notation import functions, libraries, words
from eftsym.activation.notation.scope import Scope, parameter
from eftsym.activation.notation.spellings import TOKENS, parameter_name
from eftsym.activation.python import arrays, operators, storage_calls
from eftsym.activation.python.arrays import Array, Coefficients, Library, NotPythonError, Unknown
from eftsym.core import limits
from eftsym.core.errors import InputError

_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "inf": sympy.oo, "True": True, "False": False, "None": None}
_BUILT_IN = ("len", "isinstance", "float", "int", "bool", "vectorize", "partial", "Sequential")


@dataclass
class Names:
    """`arguments` are the parameters of the text's functions. `used` are the names that took a setting."""

    scope: Scope
    arguments: Collection[str]
    used: set[str] = field(default_factory=set)
    starred: tuple[str, ...] = ()

    def setting(self, written: str) -> sympy.Expr | None:
        """The caller's choice for this name, if there is one."""
        name = parameter_name(written)
        if name not in self.scope.values and name not in self.scope.free:
            return None
        self.used.add(name)
        return self.scope.values.get(name, parameter(name))

    def assigned(self, name: str, value: object) -> object:
        """`--set` replaces a constant that the text assigns, unless it has already replaced an argument."""
        is_number = isinstance(value, int | sympy.Basic) or (isinstance(value, Array) and value.layout is None)
        chosen = self.setting(name) if is_number and name not in self.arguments else None
        if chosen is None:
            return value
        return arrays.as_array(chosen) if isinstance(value, Array) else chosen

    def open_parameter(self, written: str, position: int) -> object:
        if (chosen := self.setting(written)) is not None:
            return chosen
        if written == "inplace":
            return Unknown("the flag inplace")
        self.scope.unknown.setdefault(parameter_name(written), position)
        return parameter(parameter_name(written))

    def undefined(self, written: str, position: int, defined: Collection[str]) -> object:
        if (chosen := self.setting(written)) is not None:
            return chosen
        if function := self.function(written):
            return function
        name = parameter_name(written)
        match words.Words({"x", *self.scope.values, *self.scope.free, *map(parameter_name, defined)}).read(name, ""):
            case [("CONSTANT", constant)]:
                return _CONSTANTS[constant]
            case [("NAME", _)] if name == "x":
                raise InputError("two-variables", "The formula has two variables: x, and the function's argument.")
            case [("NAME", _)]:
                return self.open_parameter(written, position)
        raise NotPythonError(f"{written} is not defined.")

    def function(self, name: str) -> object:
        if name in BUILT_IN:
            return BUILT_IN[name]
        if functions.find(name) or name in _BUILT_IN or (self.starred and name in storage_calls.TABLE):
            return Library((*self.starred, name) if name not in ("max", "min", "abs", "pow", "round") else (name,))
        return None


def is_module(name: str) -> bool:
    return libraries.is_prefix(name) or name in ("functools", "copy", "operator", "numba")


def library_member(library: Library, name: str) -> object:
    kind, value = TOKENS.get(name, ("", ""))
    if kind == "CONSTANT" or name == "newaxis":
        return _CONSTANTS.get(value)
    return 2 * sympy.pi if (*library.path, name) == ("math", "tau") else Library((*library.path, name))


def entries(value: object) -> list[object]:
    """What a loop, or unpacking, takes from `value`."""
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Array | Unknown):
        cure = "write the function for one number, or with masks such as y[x < 0]"
        raise InputError("not-elementwise", f"A loop over an array is not read; {cure}.")
    raise InputError("arguments", f"Expected a list; got {arrays.describe(value)}.")


def listed(items: list[object]) -> list[object]:
    check_length(len(items))
    return items


def check_length(length: int) -> None:
    if length > limits.PYTHON_ITEMS:
        raise InputError("too-large", f"A list is too long: the limit is {limits.PYTHON_ITEMS:,} items.")


def whole(value: object) -> int:
    if isinstance(value, Unknown):
        entries(value)
    number = arrays.number_of(value)
    if not number.is_Integer:
        raise InputError("arguments", "Expected a whole number that is known.")
    return int(number)


def _range(*bounds: object) -> list[object]:
    return listed(list(range(*map(whole, bounds))[: limits.PYTHON_ITEMS + 1]))


def _sum(items: object, start: object = 0) -> object:
    if isinstance(items, Array | Coefficients):
        functions.refuse_if_not_elementwise("sum")
    for item in entries(items):
        start = operators.operate("add", start, item)
    return start


BUILT_IN: dict[str, Callable[..., object]] = {
    "range": _range,
    "sum": _sum,
    "enumerate": lambda items, start=0: list(enumerate(entries(items), whole(start))),
    "zip": lambda *lists, strict=False: list(zip(*map(entries, lists), strict=False)),
    "reversed": lambda items: entries(items)[::-1],
    "list": lambda items=(): items.copy() if isinstance(items, Array) else entries(items),
    "tuple": lambda items=(): tuple(entries(items)),
    "print": lambda *_, **__: None,
}
