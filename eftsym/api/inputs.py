"""The arguments that commands share, read and checked."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import sympy

from eftsym.activation import catalogue
from eftsym.activation.activation import Activation, analyse
from eftsym.activation.reading import read_formula, read_number
from eftsym.core import limits
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named

Source: TypeAlias = str | sympy.Expr | Callable[..., Any]
"""A name, a formula as text, a SymPy expression, a Python function, or a PyTorch module."""

Settings = Mapping[str, object] | Iterable[str] | None
"""Values of parameters: {"a": 0.5}, or "a=0.5" as on the command line."""

Constant: TypeAlias = str | float | sympy.Expr
"""A number. A float counts as its shortest decimal, and text may be an expression such as "sqrt(2)"."""

_Name = TypeVar("_Name", bound=str)


def read_choice(flag: str, given: object, names: Collection[_Name]) -> _Name:
    for name in names:
        if isinstance(given, str) and given == name:
            return name
    listed = (" or " if len(names) == 2 else ", ").join(names)
    raise InputError("usage", f"{named(flag)} takes {listed}; got {str(given)[:40]!r}")


def read_settings(settings: Settings) -> dict[str, object]:
    if settings is None or isinstance(settings, Mapping):
        return dict(settings or {})
    values: dict[str, object] = {}
    for setting in [settings] if isinstance(settings, str) or not isinstance(settings, Iterable) else settings:
        name, equals, value = (part.strip() for part in str(setting).partition("="))
        if not (name and equals):
            raise InputError("bad-setting", f"{arg.set} takes NAME=VALUE, such as a=0.5; got {str(setting)[:40]!r}")
        if name in values:
            raise InputError("bad-setting", f"{arg.set} gives {name} twice")
        values[name] = value
    return values


def read_activation(source: Source, settings: Settings = None) -> tuple[str, Activation]:
    """The formula as it was understood, and its analysis."""
    values = read_settings(settings)
    if isinstance(source, str) and not values and catalogue.find(source):
        return _named_activation(source)
    formula = read_formula(source, values)
    analysed = analyse(formula.expression)
    for assumption in analysed.assumptions[:1]:
        warn(f"the results assume that {assumption}: no digit says otherwise, but no rule proves it")
    return formula.text, analysed


@lru_cache(maxsize=256)
def _named_activation(name: str) -> tuple[str, Activation]:
    """Reading a name again would take a tenth of a small Gram matrix's time. Unlike a formula, it gives no warning."""
    formula = read_formula(name)
    return formula.text, analyse(formula.expression)


def read_listed_activation(text: Source, values: Mapping[str, object]) -> tuple[str, Activation]:
    """A row of a list takes those of the values that it has a use for."""
    names = [parameter.name for parameter in read_formula(text, free=True).parameters]
    return read_activation(text, {name: value for name, value in values.items() if name in names})


def read_bias(bias: Constant) -> sympy.Expr:
    value = read_number(bias, "--bias")
    if value < 0 or value > 1:
        raise InputError("out-of-range", f"{arg.bias} is Γb, the bias's share of the variance, from 0 to 1; got {bias}")
    return value


def read_digits(digits: int) -> int:
    return limits.whole_number("--digits", digits, 1, limits.DIGITS)


def read_depth(depth: int, lowest: int = 0) -> int:
    return limits.whole_number("--depth", depth, lowest, limits.DEPTH)
