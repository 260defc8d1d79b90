"""The arguments of layers: checked, in one form for each value, and as text that reads back."""

import re
from collections.abc import Callable, Collection
from dataclasses import is_dataclass
from numbers import Integral
from typing import Any, TypeAlias

import sympy
from sympy.printing.str import sstr

from eftsym.activation.reading import read_formula, read_number
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.wording import joined_by

depth = sympy.Symbol("depth", real=True)
"""Stands for the command's `depth`, in a count or in a number such as 1/sqrt(depth)."""

Number: TypeAlias = Any
"""An int, a float, which counts as its shortest decimal, or a SymPy expression. `exact` gives its value."""
Sizes: TypeAlias = int | tuple[int, ...]
"""One for all axes of positions, or one for each."""
Reader = Callable[[str, Any], Any]
"""From an argument's name and what was given, to what is stored."""

_SHOWN = 40
_SMALLEST, _LARGEST = 1e-308, 1e308
_SWALLOWED = re.compile(r"[\a\b\f\v]|\r(?!\n)|(?<![\n\t])\t[a-z]")
"""What Python makes of LaTeX's \\alpha, \\beta, \\frac, \\varepsilon, \\right and \\tanh."""


def exact(value: Number) -> sympy.Expr:
    return value if isinstance(value, sympy.Expr) else read_number(value, "a layer's argument")


def text_of(value: object) -> str:
    if isinstance(value, sympy.Basic):
        return sstr(value)
    return str(value) if is_dataclass(value) else repr(value)


def _refusal(name: str, wanted: str, value: object) -> InputError:
    if isinstance(value, int | sympy.Rational) and max(abs(value.numerator), value.denominator) > 10**_SHOWN:
        value = sympy.Float(value, 3)
    return InputError("bad-layer", f"{name} must be {wanted}; got {text_of(value)[:_SHOWN]}")


def number(name: str, value: Any) -> Number:
    if isinstance(value, sympy.Expr) and value.free_symbols:
        return value.replace(lambda part: part.is_Float, lambda part: exact(float(part)))
    if type(value) not in (int, float):
        if isinstance(value, str | bool | tuple | list | None):
            raise _refusal(name, "a number", value)
        value = read_number(float(value) if isinstance(value, sympy.Float) else value, name)
    if not (value == 0 or (abs(value) <= _LARGEST and float(abs(value)) >= _SMALLEST)):
        raise _refusal(name, "0, or from 1e-308 to 1e308 in size", value)
    if isinstance(value, sympy.Expr) and exact(float(value)) != value:
        return value
    return int(value) if float(value).is_integer() and abs(value) < 2**53 else float(value)


def variance(name: str, value: Any) -> Number:
    found = number(name, value)
    if not is_symbolic(found) and found < 0:
        raise _refusal(name, "at least 0", found)
    return found


def probability(name: str, value: Any) -> Number:
    found = number(name, value)
    if not is_symbolic(found) and not 0 <= found < 1:
        raise _refusal(name, "at least 0 and below 1", found)
    return found


def is_symbolic(value: object) -> bool:
    return isinstance(value, sympy.Expr) and bool(value.free_symbols)


def _whole(name: str, value: Any, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise _refusal(name, f"a whole number from {lowest} to {highest:,}", value)
    return int(value)


def count(name: str, value: Any) -> Any:
    return number(name, value) if is_symbolic(value) else _whole(name, value, 0, 10**18)


def correlation(name: str, value: Any) -> Number:
    found = number(name, value)
    if not is_symbolic(found) and not 0 <= found <= 1:
        raise _refusal(name, "from 0 to 1", found)
    return found


def at_least(lowest: int) -> Reader:
    def read(name: str, value: Any) -> Number:
        found = number(name, value)
        if not is_symbolic(found) and found < lowest:
            raise _refusal(name, f"at least {lowest}", found)
        return found

    return read


def whole_from(lowest: int) -> Reader:
    return lambda name, value: _whole(name, value, lowest, limits.POSITIONS)


def place(name: str, value: Any) -> int:
    return _whole(name, value, -limits.POSITIONS, limits.POSITIONS)


def widths(name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, tuple | list):
        raise _refusal(name, "a number for each branch, as in (64, 32)", value)
    return tuple(_whole(name, each, 1, limits.WIDTH) for each in value)


def margins(name: str, value: Any) -> Sizes:
    return sizes(name, value, 0)


def wavenumber(name: str, value: Any) -> int:
    return _whole(name, value, 0, limits.GRID_POINTS)


def sizes(name: str, value: Any, lowest: int = 1) -> Sizes:
    if not isinstance(value, tuple | list):
        return _whole(name, value, lowest, limits.POSITIONS)
    if not 1 <= len(value) <= limits.POSITION_AXES:
        raise _refusal(name, f"one number, or one for each of up to {limits.POSITION_AXES} axes", value)
    return tuple(_whole(name, each, lowest, limits.POSITIONS) for each in value)


def padding(name: str, value: Any) -> str | Sizes:
    return one_of("same", "circular", "valid")(name, value) if isinstance(value, str) else margins(name, value)


def one_of(*choices: object) -> Reader:
    def read(name: str, value: Any) -> object:
        found = value.lower() if isinstance(value, str) else value
        if not isinstance(found, type(choices[0])) or found not in choices:
            raise _refusal(name, _listed(choices), value)
        return found

    return read


def _listed(choices: Collection[object]) -> str:
    return joined_by("or", map(repr, choices))


def formula(name: str, value: Any) -> str:
    """Text is kept as it was typed, and is read when the network is used."""
    if isinstance(value, str):
        if not value.strip():
            raise InputError("empty", f"{name} is empty; leave it out, or give a name or a formula")
        if _SWALLOWED.search(value):
            raise InputError("syntax", f"{name}: a backslash in {value[:_SHOWN]!r} needs doubling, as in Python")
        return value
    is_formula = not value.has(depth) if isinstance(value, sympy.Expr) else callable(value)
    if not is_formula:
        raise _refusal(name, "a name or a formula in quotes", value)
    return read_formula(value).text


def spectrum(name: str, value: Any) -> Number:
    return formula(name, value) if isinstance(value, str) else variance(name, value)
