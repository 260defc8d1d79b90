"""Text files as people save them: any usual encoding, and any line ending."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.files.inputs import unreadable

# A short file fits many other code pages as well, in which its ² or µ would be another character.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_END_OF_FILE = "\x1a"


def read_text(path: str | os.PathLike[str], largest: int) -> str:
    """The text of a file of at most `largest` bytes, with every line ended by a line feed."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(largest + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise unreadable(path, error) from None
    if len(content) > largest:
        raise InputError("too-large", f"{path} is too large: the limit is {largest:,} bytes.")
    whole = io.BufferedReader(io.BytesIO(content), len(content) + 1)
    return "".join(f"{line}\n" for line in read_lines(whole, str(path)))


def read_lines(stream: "io.BufferedReader[Any]", name: str) -> Iterator[str]:
    """The lines of a file of any size, without their endings. What fits the stream's buffer decides the encoding."""
    import chardet

    start = stream.peek().rstrip(_END_OF_FILE.encode())
    encoding = chardet.detect(start, include_encodings=_ENCODINGS, max_bytes=len(start) + 1)["encoding"]
    if encoding is None:
        raise _not_text(name)
    # What starts as ASCII may go on as UTF-8.
    with io.TextIOWrapper(stream, encoding.replace("ascii", "utf-8"), errors="replace") as text:
        while line := text.readline(limits.LINE_CHARACTERS + 1):
            if "\0" in line:
                raise _not_text(name)
            if len(line) > limits.LINE_CHARACTERS:
                raise InputError("too-large", f"{name} has a line of over {limits.LINE_CHARACTERS:,} characters.")
            yield line.replace("\ufeff", "").rstrip("\n" + _END_OF_FILE)


def _not_text(name: str) -> InputError:
    return InputError("not-text", f"{name} is not a text file; save it as CSV or plain text, in UTF-8.")
