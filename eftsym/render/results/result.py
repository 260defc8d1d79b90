"""What every result can do: become JSON, a report for a terminal, and a display in a notebook."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from eftsym.core.targets import Target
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
