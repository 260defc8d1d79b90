"""Results out: checked before the work starts, and written atomically."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from eftsym.core.atomic import replacing
from eftsym.core.errors import InputError

PathLike = str | os.PathLike[str]


def destination(path: PathLike, suffixes: Collection[str] = (), folder: bool = False) -> Path:
    """Refuse a path that cannot take the result, before any time is spent on it. The result may be a `folder`."""
    target = Path(path).expanduser()
    if suffixes and target.suffix.lower() not in suffixes:
        raise InputError("output", f"cannot write {target}: its name must end in {' or '.join(suffixes)}")
    try:
        if target.exists() and not target.is_file() and not folder:
            raise InputError("output", f"cannot write {target}: it is not a plain file")
        if not target.parent.is_dir():
            raise InputError("output", f"cannot write {target}: the folder {target.parent} does not exist")
    except OSError as error:
        raise InputError("output", f"cannot write {target}: {error.strerror}") from None
    return target


def folder_destination(path: PathLike) -> Path:
    """A folder for several results, made if it is not there."""
    if not os.fspath(path):
        raise InputError("output", "the name of the folder to write is empty")
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError("output", f"cannot write in {folder}: {reason}") from None
    return folder


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    target = destination(path)
    try:
        with replacing(target) as stream:
            yield stream
    except OSError as error:
        raise InputError("output", f"cannot write {target}: {error.strerror or error}") from None


def write_text(path: PathLike, text: str) -> None:
    with writing(path) as stream:
        stream.write(text.encode())
