"""What every result can do: become JSON, a report for a terminal, and a display in a notebook."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from flint import arb

from eftsym.certify.balls import ball_scalar, decimals
from eftsym.core.limits import DOUBLE_DIGITS
from eftsym.core.scalar import decimal_text, plain, rounded
from eftsym.core.targets import Target
from eftsym.numerics.arithmetic import Array
from eftsym.render.report import Block, as_text
from eftsym.runtime.backends import on_host, used

OPTIONAL = {"optional": True}
"""Metadata of a field that is left out of the JSON while it is None."""


@dataclass(frozen=True, eq=False)
class Result:
    """Fields are the JSON keys, except those that start with an underscore."""

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return jsonable(self)

    def _report(self) -> list[Block]:
        raise NotImplementedError

    def _blocks(self) -> list[Block]:
        return self._report()

    def __str__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        from eftsym.render.page import fragment  # Loads the templates, which no command in a terminal needs.

        return fragment(self._blocks())


@dataclass(frozen=True, eq=False)
class Computed(Result):
    """The result of a command that takes `backend`: `cupy` if any of its steps ran on a GPU, and else `numba`."""

    backend: Target = field(default_factory=used, kw_only=True)

    def _blocks(self) -> list[Block]:
        return [*self._report(), *(["Computed on the GPU, with CuPy."] if self.backend == "cupy" else [])]


def jsonable(value: Any) -> Any:
    value = on_host(value)
    if is_dataclass(value):
        shown = (each for each in fields(value) if not each.name.startswith("_"))
        pairs = ((each, getattr(value, each.name)) for each in shown)
        return {each.name: jsonable(item) for each, item in pairs if item is not None or each.metadata != OPTIONAL}
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f" and not np.isinf(value).any() and np.isnan(value).any():
            return np.where(np.isnan(value), np.array(None), value).tolist()
        is_plain = value.dtype != object and (value.dtype.kind != "f" or np.isfinite(value).all())
        return value.tolist() if is_plain else jsonable(value.tolist())
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def number_array(balls: Sequence[arb], digits: int = DOUBLE_DIGITS) -> Array:
    """Doubles where they suffice. Otherwise objects: decimal strings of earned digits, and None where undefined."""
    entries = [_entry(value, digits) for value in balls]
    return np.array(entries, dtype=float if all(isinstance(entry, float) for entry in entries) else object)


def _entry(value: arb, digits: int) -> float | str | None:
    if not value.is_finite():
        return None if math.isnan(float(value)) or value.mid().is_finite() else float(value)
    centre, error = decimals(value, digits)
    if digits > DOUBLE_DIGITS:
        return decimal_text(rounded(centre, error, digits))
    return plain(centre) if centre.copy_abs() > error else 0.0


def largest_error(errors: Iterable[arb], digits: int) -> float | str:
    """The largest of the finite errors, with the rounding of a number of size 1 to `digits` digits."""
    rounding = arb(2) ** -53 if digits <= DOUBLE_DIGITS else 5 * arb(10) ** -digits
    worst = max((error.upper() for error in errors if error.is_finite()), default=arb(0))
    return ball_scalar(arb(0, worst + rounding), 2).error


def relative_error(balls: Iterable[arb], digits: int) -> float | str:
    """The largest among the entries of `number_array` that are finite and not 0."""
    return largest_error((value.rad() / abs(value.mid()) for value in balls if not value.contains(0)), digits)


def brief(entry: object) -> str:
    """Six digits of an entry of such an array, even of one past the range of a double."""
    return f"{Decimal(entry):.6g}" if isinstance(entry, str) else shown(entry, 6)


def shown(entry: object, digits: int = 15) -> str:
    """An entry of such an array, for a report."""
    return "undefined" if entry is None else f"{entry:.{max(digits, 1)}g}" if isinstance(entry, float) else str(entry)
