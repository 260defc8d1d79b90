"""Match the arguments of a call with the parameters of its function.

A function's spelling is `name`, or `prefix:name` where the text names a library, as in `keras.ops:gelu`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy

from eftsym.activation.catalogue import Entry, key
from eftsym.activation.notation import algebra, functions, libraries, parsing
from eftsym.activation.notation.faults import quoted, suggestion
from eftsym.activation.notation.libraries import Signature
from eftsym.activation.notation.scope import Scope
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.naming import named

Evaluate = Callable[[parsing.Node, Scope], sympy.Basic]

HARMLESS_KEYWORDS = ("inplace", "name", "dtype", "device", "num_parameters", "param_dtype")
_INPUT_KEYWORDS = ("x", "input", "features")
_LITERALS: dict[str, object] = {"None": None, "True": sympy.true, "False": sympy.false}


@dataclass
class Arguments:
    """`ends_in_integer` says that the last positional one is a Python int, which PyTorch takes for an axis."""

    positional: list[object] = field(default_factory=list)
    keywords: dict[str, object] = field(default_factory=dict)
    ends_in_integer: bool = False

    @property
    def count(self) -> int:
        return len(self.positional) + len(self.keywords)

    def after(self, first: object) -> "Arguments":
        return replace(self, positional=[first, *self.positional])


def resolve(spelling: str) -> functions.Operation | Entry | Signature | None:
    """The function that a token names, as its library defines it."""
    prefix, _, name = spelling.rpartition(":")
    return libraries.find(prefix, name) or functions.find("sqrt" if name == "√" else name)


def takes_settings(spelling: str) -> bool:
    """Whether `name(2)`, in a text without a variable, sets a parameter of an activation."""
    found = resolve(spelling)
    if isinstance(found, Signature):
        own = functions.find(found.name)
        return found.is_layer or (len(found.parameters) > 1 and _has_settings(own, found.formula))
    return _has_settings(found)


def _has_settings(function: object, formula: str | None = None) -> bool:
    return isinstance(function, Entry) and function.is_activation and bool(function.parameters or formula)


def call(spelling: str, arguments: Arguments, scope: Scope, evaluate: Evaluate) -> sympy.Basic:
    (prefix, _, name), function = spelling.rpartition(":"), resolve(spelling)
    if function is None:
        functions.refuse_unknown(name)
    if isinstance(function, Signature):
        return _call_library(function, arguments, scope, evaluate)
    if libraries.names_library(prefix) and (arguments.count > 1 or libraries.is_disputed(name)):
        warn(f"{prefix} has no {name}, so it is read as {name} without the prefix.")
    if _has_settings(function) and any(map(is_flag, arguments.positional[1:])):
        return _call_with_flag(name, arguments, scope, evaluate)
    return _call_own(name, function, arguments, scope, evaluate)


def is_flag(value: object) -> bool:
    return value is sympy.true or value is sympy.false


def _call_with_flag(name: str, arguments: Arguments, scope: Scope, evaluate: Evaluate) -> sympy.Basic:
    """`SELU(True)` is PyTorch's, where that argument is `inplace`."""
    entry = functions.find(name)
    for signature in libraries.signatures("torch.nn").values():
        if functions.find(signature.name) is entry:
            return _call_library(signature, arguments, scope, evaluate)
    raise InputError("arguments", f"{name} takes numbers, not True or False.")


def _call_library(signature: Signature, arguments: Arguments, scope: Scope, evaluate: Evaluate) -> sympy.Basic:
    name, own = signature.name, functions.find(signature.name)
    if (signature.module, name) in (("torch", "max"), ("torch", "min")):
        _refuse_axis(name, arguments)
    values = arguments.positional if "*args" in signature.parameters else _bind(signature, arguments, scope, evaluate)
    if signature.formula is None:
        assert own is not None
        return _call_own(name, own, Arguments(values), scope, evaluate)
    bound = dict(zip(filter(signature.uses, signature.parameters), values, strict=True))
    return _evaluated(signature.formula, bound, evaluate)


def _refuse_axis(name: str, arguments: Arguments) -> None:
    if arguments.ends_in_integer or "dim" in arguments.keywords or arguments.count < 2:
        cure = f"x.clamp({'min' if name == 'max' else 'max'}=0)"
        raise InputError("not-elementwise", f"torch.{name} along an axis is not elementwise; for a bound write {cure}.")


def _bind(signature: Signature, arguments: Arguments, scope: Scope, evaluate: Evaluate) -> list[object]:
    """The values of the parameters that the function's value depends on."""
    own = functions.find(signature.name)
    entry = own if isinstance(own, Entry) else Entry(signature.name, "")
    given = _match(signature.name, entry, signature.parameters, signature.ordered, arguments)
    values = []
    for index, (parameter, text) in enumerate(signature.parameters.items()):
        if signature.uses(parameter):
            if parameter not in given:
                if index == 0:
                    raise _needs_argument(signature.name)
                is_settable = entry.is_activation or signature.is_layer
                given[parameter] = _default(entry, parameter, text, scope if is_settable else None, evaluate)
            values.append(given[parameter])
        elif parameter in given:
            _check_unused(signature, parameter, given[parameter], literal(text or "None", evaluate))
    return values


def _check_unused(signature: Signature, parameter: str, value: object, default: object) -> None:
    place = f"In {signature.module}.{signature.name}, this argument is {parameter}"
    if libraries.is_inert(parameter):
        is_count = isinstance(default, sympy.Integer) and isinstance(value, sympy.Integer)
        if isinstance(value, sympy.Expr) and not is_count:
            raise InputError("arguments", f"{place}, which cannot be {quoted(value)}.")
    elif value != default:
        if parameter == "axis":
            raise InputError("not-elementwise", f"{place}, so it is not elementwise; write {signature.name}imum.")
        raise InputError("arguments", f"{place}, and only its default, {default}, is read.")


def _call_own(
    name: str, function: functions.Operation | Entry, arguments: Arguments, scope: Scope, evaluate: Evaluate
) -> sympy.Basic:
    if isinstance(function, functions.Operation):
        return _operate(name, function, arguments)
    if len(arguments.positional) == len(function.parameters) + 2 and is_flag(arguments.positional[-1]):
        arguments = Arguments(arguments.positional[:-1], arguments.keywords)  # PyTorch's `inplace`.
    names = ["x", *function.parameters]
    given = _match(name, function, names, names[:1] if function.by_name else names, arguments)
    if "x" not in given:
        raise _needs_argument(name)
    bound: dict[str, object] = {"x": functions.as_number(given["x"])}
    for parameter, text in function.parameters.items():
        value = given.get(parameter)
        if value is None:
            value = _default(function, parameter, text, scope if function.is_activation else None, evaluate)
        bound[parameter] = _setting(function, value)
    return _filled(function, bound, evaluate)


def _filled(entry: Entry, bound: Mapping[str, object], evaluate: Evaluate) -> sympy.Basic:
    """The entry's formula, with its limit where that is 0/0 at more than single points."""
    for name, limit in entry.at_zero.items():
        value = functions.as_number(bound[name])
        if value.is_zero:
            return _evaluated(limit, bound, evaluate)
        if functions.may_be_flat(value) and not value.is_number:
            at_zero, elsewhere = (_evaluated(text, bound, evaluate) for text in (limit, entry.formula))
            return algebra.if_else(algebra.compare("==", value, sympy.S.Zero), at_zero, elsewhere)
    return _evaluated(entry.formula, bound, evaluate)


def _evaluated(formula: str, bound: Mapping[str, object], evaluate: Evaluate) -> sympy.Basic:
    return evaluate(parsing.parse_definition(formula, tuple(bound)), Scope(dict(bound)))


def _needs_argument(name: str) -> InputError:
    return InputError("arguments", f"{name} needs an argument, as in {name}(x).")


def _operate(name: str, operation: functions.Operation, arguments: Arguments) -> sympy.Basic:
    values = list(arguments.positional)
    for keyword, value in arguments.keywords.items():
        if keyword not in (("other", "values", "base") if values else _INPUT_KEYWORDS):
            raise InputError("arguments", f"{name} takes no argument called {quoted(keyword)}.")
        values.append(value)
    while values and values[-1] is None and len(values) > operation.fewest:
        values.pop()
    if not values:
        raise _needs_argument(name)
    if not operation.fewest <= len(values) <= operation.most:
        count = operation.fewest if len(values) < operation.fewest else operation.most
        raise InputError("arguments", f"{name} takes {count} argument{'s' * (count > 1)}, not {len(values)}.")
    return operation.build(*values)


def _match(
    name: str, entry: Entry, parameters: Collection[str], ordered: Sequence[str], arguments: Arguments
) -> dict[str, object]:
    if len(arguments.positional) > len(ordered):
        header = ", ".join(parameter if parameter in ordered else f"{parameter}=…" for parameter in parameters)
        raise InputError("arguments", f"Too many arguments for {name}({header}).")
    given = dict(zip(ordered, arguments.positional, strict=False))
    for keyword, value in arguments.keywords.items():
        names = _INPUT_KEYWORDS if keyword in _INPUT_KEYWORDS else _same_names(entry, keyword)
        parameter = next((known for known in (keyword, *names) if known in parameters), None)
        if parameter is None:
            hint = suggestion(keyword, parameters)
            raise InputError("arguments", f"{name} has no parameter {quoted(keyword)}.{hint}")
        if parameter in given:
            raise InputError("arguments", f"{name} is given {parameter} twice.")
        given[parameter] = value
    return given


def _same_names(entry: Entry, parameter: str) -> list[str]:
    meant = entry.synonyms.get(parameter, parameter)
    return [parameter, meant, *(name for name, other in entry.synonyms.items() if other == meant)]


def _setting(entry: Entry, value: object) -> object:
    if not isinstance(value, str):
        return value if isinstance(value, tuple) else functions.as_number(value)
    if key(value) not in entry.words:
        expected = " or ".join(map(quoted, entry.words)) or "a number"
        raise InputError("arguments", f"{entry.name} takes {expected}, not {quoted(value)}.")
    return sympy.Integer(entry.words[key(value)])


def _default(entry: Entry, parameter: str, text: str | None, scope: Scope | None, evaluate: Evaluate) -> object:
    """The value of a parameter that the call leaves out. The caller's values reach it where there is a `scope`."""
    if scope is not None:
        scope.offered.add(parameter)
        if (chosen := scope.setting(_same_names(entry, parameter))) is not None:
            return chosen
    if text is None:
        advice = f"; give it in the call, or as in {named('--set', {parameter: 0.5})}" if scope is not None else ""
        raise InputError("missing-value", f"{entry.name} needs a value for its parameter '{parameter}'{advice}.")
    return literal(text, evaluate)


def literal(text: str, evaluate: Evaluate) -> object:
    if text in _LITERALS:
        return _LITERALS[text]
    return text.strip("'") if text.startswith("'") else _evaluated(text, {}, evaluate)
