"""Pickles that keep a formula as it is written."""

import io
import pickle
from importlib import import_module
from typing import Any

import sympy

_EVALUATED = (sympy.Add, sympy.Mul, sympy.Pow, sympy.Function)


def pickled(job: object) -> bytes:
    """SymPy's own pickles evaluate an expression again, which would turn a stable erfc(−x) into 2 − erfc(x)."""

    class Pickler(import_module("cloudpickle").Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, _EVALUATED):
                return _as_written, (value.func, value.args)
            return super().reducer_override(value)

    stream = io.BytesIO()
    Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(job)
    return stream.getvalue()


def _as_written(function: Any, arguments: tuple[sympy.Basic, ...]) -> sympy.Basic:
    return function(*arguments, evaluate=False)
