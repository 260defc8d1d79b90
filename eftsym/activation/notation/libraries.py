"""What a library means by a name: its signature and its defaults, from libraries.toml."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from eftsym.activation.catalogue import key
from eftsym.core.errors import InputError

_PLAIN_PREFIXES = ("self", "Math")


@dataclass(frozen=True)
class Signature:
    """A library's function, or its layer with the input x put first.

    A default is None where a value must be given. `ordered` are the parameters that may come by position, and
    `nameless` those that must. Without a `formula`, the meaning is eftsym's function of that name.
    """

    module: str
    name: str
    parameters: Mapping[str, str | None]
    ordered: tuple[str, ...]
    nameless: tuple[str, ...]
    formula: str | None
    is_layer: bool

    def uses(self, parameter: str) -> bool:
        return not is_inert(parameter) and (self.formula is None or parameter in re.findall(r"\w+", self.formula))


def is_inert(parameter: str) -> bool:
    return parameter in table()["inert"]


@lru_cache(maxsize=1024)
def is_prefix(word: str) -> bool:
    return any(word in path.split(".") for path in (*table()["imports"], *table()["modules"], *_PLAIN_PREFIXES))


def names_library(prefix: str) -> bool:
    return prefix not in ("", *_PLAIN_PREFIXES)


def is_disputed(name: str) -> bool:
    """Whether libraries give it different meanings."""
    return key(name) in map(key, table()["disputed"])


def find(prefix: str, name: str) -> Signature | None:
    """What `prefix.name` is, or None where the library has no such name.

    >>> find("keras.ops", "gelu").parameters, find("nn", "PReLU").module, find("np", "erf")
    ({'x': None, 'approximate': 'True'}, 'torch.nn', None)
    """
    if not names_library(prefix):
        return signatures("transformers.activations").get(name) if name[:1].isupper() else None
    named = _imported(prefix)
    # People also write torch.gelu for torch.nn.functional.gelu, and nn.Relu for nn.ReLU.
    siblings = [module for module in table()["modules"] if _library(module) == _library(named[0])]
    for spelt in (str, key):
        for module in named:
            if found := _search(module, name, spelt):
                return found
        candidates = [found for module in siblings if (found := _search(module, name, spelt))]
        if is_disputed(name) and len({(*found.parameters.values(), found.formula) for found in candidates}) > 1:
            choices = " or ".join(f"{found.module}.{found.name}" for found in candidates)
            raise InputError("ambiguous", f"{prefix}.{name} has several meanings; write {choices}.")
        if candidates:
            return candidates[0]
    return None


def _search(module: str, name: str, spelt: Callable[[str], str]) -> Signature | None:
    if spelt(name) in map(spelt, others(module)):
        raise InputError("not-elementwise", f"{module}.{name} is not an elementwise function that eftsym reads.")
    return next((found for found in signatures(module).values() if spelt(found.name) == spelt(name)), None)


def others(module: str) -> list[str]:
    rows = table()["modules"].get(module, {})
    return [*rows.get("others", ()), *(others(rows["like"]) if "like" in rows else ())]


def _imported(prefix: str) -> list[str]:
    """The modules that a prefix may stand for, without what lies below them: `keras.ops.nn` is `keras.ops`."""
    imports = table()["imports"]
    head = _longest_start(prefix, imports)
    paths = [module + prefix[len(head) :] for module in imports[head]] if head else [prefix]
    return [_longest_start(path, table()["modules"]) or path for path in paths]


def _longest_start(path: str, known: Mapping[str, object]) -> str:
    return max((start for start in known if f"{path}.".startswith(f"{start}.")), key=len, default="")


def _library(module: str) -> str:
    return module.partition(".")[0]


@cache
def signatures(module: str) -> dict[str, Signature]:
    rows = table()["modules"].get(module, {})
    found = dict(signatures(rows["like"])) if "like" in rows else {}
    for kind in ("functions", "layers"):
        for names, text in rows.get(kind, {}).items():
            found |= {name: _signature(module, name, text, kind == "layers") for name in names.split()}
    return found


def _signature(module: str, name: str, text: str, is_layer: bool) -> Signature:
    header, _, formula = text.partition(" -> ")
    items = [item.partition("=") for item in ["x"] * is_layer + header.split(", ") if item]
    names = [parameter for parameter, _, _ in items]
    parameters = {parameter: default or None for parameter, _, default in items if parameter not in ("*", "/")}
    ordered = tuple(parameter for parameter in takewhile("*".__ne__, names) if parameter != "/")
    nameless = tuple(names[: names.index("/")]) if "/" in names else ()
    return Signature(module, name, parameters, ordered, nameless, formula or None, is_layer)


@cache
def table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
