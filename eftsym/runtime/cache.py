"""Compiles generated source, and keeps the machine code in the user's cache folder.

The source that runs is always the text in memory; the copy on disk is for people. A binary is one file that
starts with a checksum of its name and contents, so there is no index to damage, and a damaged binary is not read.
"""

import hashlib
import os
import pickle
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from eftsym.core.atomic import replacing

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_LOADING = threading.Lock()


def cache_folder() -> Path:
    return Path(os.environ.get("EFTSYM_CACHE") or platformdirs.user_cache_dir("eftsym")).expanduser()


def load(source: str) -> ModuleType:
    """The module that `source` defines. Each kernel is compiled, or read from the cache, on its first call."""
    digest = _digest(source, *_toolchain())
    name = f"eftsym_kernels_{digest}"
    with _LOADING:
        if name not in sys.modules:
            sys.modules[name] = _module(name, source, cache_folder() / digest)
        return sys.modules[name]


def _toolchain() -> tuple[object, ...]:
    """Everything but the source that shapes the machine code. The options of `njit` are in the source."""
    settings = [getattr(numba.config, name) for name in ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "BOUNDSCHECK")]
    return numba.__version__, llvmlite.__version__, sys.implementation.cache_tag, _processor(), settings


def _processor() -> tuple[str, str, str]:
    """The architecture, the model and the features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def has_feature(name: str) -> bool:
    return f"+{name}" in _processor()[2].split(",")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _module(name: str, source: str, folder: Path) -> ModuleType:
    path = folder / "kernels.py"
    if _read(path) != source.encode():
        _write(path, source.encode())
    module = ModuleType(name)
    exec(compile(source, str(path), "exec"), vars(module))
    for function, value in vars(module).items():
        if isinstance(value, Dispatcher) and value.targetoptions.get("nogil"):
            # Numba's own cache trusts its files, and crashes on a damaged one.
            value._cache = _CheckedCache(folder, function)
    return module


class _CheckedCache(NullCache):
    def __init__(self, folder: Path, function: str) -> None:
        self._folder, self._function = folder, function

    def _path(self, signature: Any) -> Path:
        return self._folder / f"{self._function}-{_digest(str(signature))[:12]}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature)
        stored = _read(path)
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            return None
        rtsys.initialize(context)  # All that a binary needs. Refreshing the context would load the whole compiler.
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            path, payload = self._path(signature), serialize.dumps(result._reduce())
            _write(path, _checksum(path, payload) + payload)


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _write(path: Path, contents: bytes) -> None:
    """A cache that cannot be written costs only time."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as stream:
            stream.write(contents)
