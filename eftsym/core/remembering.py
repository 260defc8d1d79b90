"""Work that is slow to do and depends on no user's data, such as a fit, kept in the cache folder."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import numpy as np

from eftsym.core import budget
from eftsym.core.cache_files import cache_folder, digest, read_checked, write_checked

Value = TypeVar("Value")

_CODE_SUFFIXES = (".py", ".jinja", ".lark", ".toml")
_LIBRARIES = ("flint", "mpmath", "numpy", "scipy", "sympy")


def remembered(kind: str, key: object, compute: Callable[[], Value]) -> Value:
    """`repr(key)` must tell apart all that the value depends on, beyond eftsym's own code and the machine."""
    path = cache_folder() / _edition() / f"{kind}-{digest(key)}.bin"
    if (stored := read_checked(path)) is not None:
        return pickle.loads(stored)
    value = compute()
    if not budget.ran_out.is_set():  # Otherwise another run, with more time, might find another value.
        write_checked(path, pickle.dumps(value))
    return value


@cache
def _edition() -> str:
    """Other code or another processor may round differently, and the cache must not change a result."""
    code = hashlib.sha256()
    for folder, _, names in sorted(os.walk(Path(__file__).parents[1])):
        for name in sorted(names):
            if name.endswith(_CODE_SUFFIXES):
                code.update(Path(folder, name).read_bytes())
    versions = [import_module(name).__version__ for name in _LIBRARIES]
    vectors = np.show_config(mode="dicts").get("SIMD Extensions")
    return digest(code.hexdigest(), sys.implementation.cache_tag, versions, vectors)
