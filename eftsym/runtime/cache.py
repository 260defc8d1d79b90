"""Compiles generated source, and keeps the machine code in the user's cache folder.

The source that runs is always the text in memory; the copy on disk is for people.

Numba's public cache trusts its files, crashes on a damaged one, and loads the whole compiler to read a binary. So this
module uses its private names, and pyproject.toml bounds its version. tests/runtime/test_cache.py fails if they change.
"""

import pickle
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from eftsym.core.cache_files import cache_folder, digest, read, read_checked, write, write_checked

_LOADING = threading.Lock()


def load(source: str) -> ModuleType:
    """The module that `source` defines. Each kernel is compiled, or read from the cache, on its first call."""
    key = digest(source, *_toolchain())
    name = f"eftsym_kernels_{key}"
    with _LOADING:
        if name not in sys.modules:
            sys.modules[name] = _module(name, source, cache_folder() / key)
        return sys.modules[name]


def address_of(kernel: Dispatcher, arguments: Sequence[object]) -> int:
    """Of its machine code for arguments like these, which other compiled code can call."""
    signature = tuple(map(numba.typeof, arguments))
    kernel.compile(signature)
    compiled = kernel.overloads[signature]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _toolchain() -> tuple[object, ...]:
    """Everything but the source that shapes the machine code. The options of `njit` are in the source."""
    settings = [getattr(numba.config, name) for name in ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "BOUNDSCHECK")]
    return numba.__version__, llvmlite.__version__, sys.implementation.cache_tag, _processor(), settings


def _processor() -> tuple[str, str, str]:
    """The architecture, the model and the features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def has_feature(name: str) -> bool:
    return f"+{name}" in _processor()[2].split(",")


def _module(name: str, source: str, folder: Path) -> ModuleType:
    path = folder / "kernels.py"
    if read(path) != source.encode():
        write(path, source.encode())
    module = ModuleType(name)
    exec(compile(source, str(path), "exec"), vars(module))
    for function, value in vars(module).items():
        if isinstance(value, Dispatcher) and value.targetoptions.get("nogil"):
            value._cache = _CheckedCache(folder, function)
    return module


class _CheckedCache(NullCache):
    def __init__(self, folder: Path, function: str) -> None:
        self._folder, self._function = folder, function

    def _path(self, signature: Any) -> Path:
        return self._folder / f"{self._function}-{digest(str(signature))[:12]}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (payload := read_checked(self._path(signature))) is None:
            return None
        if b"NRT_" in payload:  # Numba's allocator is compiled as it starts, and our kernels do not call it.
            rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            write_checked(self._path(signature), serialize.dumps(result._reduce()))
