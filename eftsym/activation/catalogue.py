"""Named activations and derived functions. Each is only a name for a formula, kept in a data file."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Entry:
    """A formula in x, with its parameters in the order in which a call takes them.

    A default is the text of a number, or None where a value must be given. `synonyms` are other names of parameters,
    `words` are the quoted values that they take, and `variants` hold what differs in a library.
    """

    name: str
    formula: str
    aliases: tuple[str, ...] = ()
    parameters: Mapping[str, str | None] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()
    synonyms: Mapping[str, str] = field(default_factory=dict)
    words: Mapping[str, int] = field(default_factory=dict)
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def is_activation(self) -> bool:
        return any(entry.name == self.name for entry in entries())

    def in_library(self, library: str) -> "Entry":
        """This entry as `library` defines it. `keras.layers` falls back on `keras`."""
        return replace(self, **(self.variants.get(library) or self.variants.get(library.partition(".")[0], {})))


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
    if "variants" in table:
        fields["variants"] = {library: _fields(changes) for library, changes in table["variants"].items()}
    return fields
