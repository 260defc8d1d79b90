"""Opening a user's data file: plain, gzipped, or a pipe."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eftsym.core.errors import InputError

_GZIP_MARK = b"\x1f\x8b"
_BUFFER_BYTES = 1 << 16


@contextmanager
def reading(path: str) -> Iterator["io.BufferedReader[Any]"]:
    """The file's bytes. A failure to open it, or to read it inside the block, is an InputError."""
    try:
        file = io.FileIO(Path(path).expanduser())
    except (OSError, ValueError, RuntimeError) as error:
        raise unreadable(path, error) from None
    try:
        with io.BufferedReader(file, _BUFFER_BYTES) as stream:
            if stream.peek(len(_GZIP_MARK)).startswith(_GZIP_MARK):
                yield io.BufferedReader(gzip.GzipFile(fileobj=stream), _BUFFER_BYTES)
            else:
                yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable(path, error) from None


def known_size(stream: io.BufferedReader) -> int | None:
    """None for a pipe or a packed file, whose length shows only at its end."""
    return os.fstat(stream.fileno()).st_size if isinstance(stream.raw, io.FileIO) and stream.seekable() else None


def unreadable(path: str | os.PathLike[str], error: Exception) -> InputError:
    return InputError("unreadable-file", f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")
