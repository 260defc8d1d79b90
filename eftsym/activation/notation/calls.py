"""Match the arguments of a call with the parameters of its function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import sympy

from eftsym.activation.catalogue import Entry, key
from eftsym.activation.notation import functions, parsing
from eftsym.activation.notation.faults import quoted, suggestion
from eftsym.activation.notation.scope import Scope
from eftsym.core.errors import InputError

Evaluate = Callable[[parsing.Node, Scope], sympy.Basic]

HARMLESS_KEYWORDS = ("inplace", "name", "dtype", "device", "num_parameters")
_INPUT_KEYWORDS = ("x", "input", "features")


@dataclass
class Arguments:
    positional: list[object] = field(default_factory=list)
    keywords: dict[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.positional[:0] = [self.keywords.pop(name) for name in _INPUT_KEYWORDS if name in self.keywords]

    def after(self, first: object) -> "Arguments":
        return Arguments([first, *self.positional], self.keywords)


def resolve(spelling: str) -> functions.Operation | Entry | None:
    """The function that a token names, as its library defines it."""
    library, _, name = spelling.rpartition(":")
    found = functions.find("sqrt" if name == "√" else name)
    return found.in_library(library) if isinstance(found, Entry) else found


def takes_settings(spelling: str) -> bool:
    """Whether `name(2)`, in a text without a variable, sets a parameter of an activation."""
    found = resolve(spelling)
    if ".layers:" in spelling:
        return isinstance(found, Entry) and bool(found.libraries)
    return isinstance(found, Entry) and bool(found.parameters) and found.is_activation


def call(spelling: str, arguments: Arguments, scope: Scope, evaluate: Evaluate) -> sympy.Basic:
    name, function = spelling.rpartition(":")[2], resolve(spelling)
    if function is None:
        functions.refuse_unknown(name)
    if not arguments.positional:
        raise InputError("arguments", f"{name} needs an argument, as in {name}(x).")
    if isinstance(function, functions.Operation):
        return _operate(name, function, arguments)
    given = _match(name, function, arguments)
    bound = {"x": functions.as_number(arguments.positional[0])}
    for parameter in function.parameters:
        value = given.get(parameter)
        bound[parameter] = (
            _default(function, parameter, scope, evaluate) if value is None else _setting(function, value)
        )
    return evaluate(parsing.parse_definition(function.formula, tuple(function.parameters)), Scope(bound))


def _operate(name: str, operation: functions.Operation, arguments: Arguments) -> sympy.Basic:
    values = list(arguments.positional)
    for keyword, value in arguments.keywords.items():
        if keyword not in ("other", "values", "base"):
            raise InputError("arguments", f"{name} takes no argument called {quoted(keyword)}.")
        values.append(value)
    if not operation.fewest <= len(values) <= operation.most:
        count = operation.fewest if len(values) < operation.fewest else operation.most
        raise InputError("arguments", f"{name} takes {count} argument{'s' * (count > 1)}, not {len(values)}.")
    return operation.build(*values)


def _match(name: str, entry: Entry, arguments: Arguments) -> Mapping[str, object]:
    settings = arguments.positional[1:]
    if len(settings) == len(entry.parameters) + 1 and (settings[-1] is sympy.true or settings[-1] is sympy.false):
        settings = settings[:-1]  # PyTorch's `inplace`.
    if len(settings) > len(entry.parameters):
        raise InputError("arguments", f"Too many arguments for {name}({', '.join(['x', *entry.parameters])}).")
    given = dict(zip(entry.parameters, settings, strict=False))
    for keyword, value in arguments.keywords.items():
        parameter = entry.synonyms.get(keyword, keyword)
        if parameter not in entry.parameters:
            hint = suggestion(keyword, entry.parameters)
            raise InputError("arguments", f"{name} has no parameter {quoted(keyword)}.{hint}")
        if parameter in given:
            raise InputError("arguments", f"{name} is given {parameter} twice.")
        given[parameter] = value
    return given


def _setting(entry: Entry, value: object) -> sympy.Expr:
    if not isinstance(value, str):
        return functions.as_number(value)
    if key(value) not in entry.words:
        expected = " or ".join(map(quoted, entry.words)) or "a number"
        raise InputError("arguments", f"{entry.name} takes {expected}, not {quoted(value)}.")
    return sympy.Integer(entry.words[key(value)])


def _default(entry: Entry, parameter: str, scope: Scope, evaluate: Evaluate) -> sympy.Basic:
    if entry.is_activation:
        scope.offered.add(parameter)
        chosen = scope.setting([parameter, *(name for name, meant in entry.synonyms.items() if meant == parameter)])
        if chosen is not None:
            return chosen
    default = entry.parameters[parameter]
    if default is None:
        advice = f"; give it in the call, or with --set {parameter}=…" if entry.is_activation else ""
        raise InputError("missing-value", f"{entry.name} needs a value for its parameter '{parameter}'{advice}.")
    return evaluate(parsing.parse_definition(default), Scope())
