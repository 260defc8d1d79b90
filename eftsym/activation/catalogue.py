"""Named activations and derived functions. Each is only a name for a formula, kept in a data file."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

GATED = {"swiglu": "silu", "geglu": "gelu", "reglu": "relu"}
"""Gated units are blocks of a network, each around one of the activations."""


@dataclass(frozen=True)
class Entry:
    """A formula in x, with its parameters in the order in which a call takes them.

    A default is the text of a number, or None where a value must be given. `synonyms` are other names of parameters,
    and `words` are the quoted values that they take. `at_zero` holds the formula's limit where x or a parameter is 0.
    An entry takes its parameters `by_name` alone where published code orders them differently.
    """

    name: str
    formula: str
    aliases: tuple[str, ...] = ()
    parameters: Mapping[str, str | None] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()
    synonyms: Mapping[str, str] = field(default_factory=dict)
    words: Mapping[str, int] = field(default_factory=dict)
    at_zero: Mapping[str, str] = field(default_factory=dict)
    by_name: bool = False

    @property
    def is_activation(self) -> bool:
        return any(entry.name == self.name for entry in entries())


def key(name: str) -> str:
    """Names are compared without capitals and underscores."""
    return name.lower().replace("_", "")


def entries() -> tuple[Entry, ...]:
    """The activations, with PyTorch's defaults where libraries differ.

    >>> next(entry.parameters for entry in entries() if entry.name == "leaky_relu")
    {'negative_slope': '0.01'}
    """
    return _load("catalogue.toml")


def definitions() -> tuple[Entry, ...]:
    """The activations, and the mathematical functions that are defined in the same way."""
    return entries() + _load("notation/functions.toml")


def find(name: str) -> Entry | None:
    return _index().get(key(name))


@cache
def _index() -> dict[str, Entry]:
    return {key(name): entry for entry in definitions() for name in (entry.name, *entry.aliases)}


@cache
def _load(file: str) -> tuple[Entry, ...]:
    tables = tomllib.loads((Path(__file__).parent / file).read_text(encoding="utf-8"))
    return tuple(Entry(name, **_fields(table)) for name, table in tables.items())


def _fields(table: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in table.items()}
    if "parameters" in table:
        fields["parameters"] = {name: default or None for name, default in table["parameters"].items()}
    return fields
