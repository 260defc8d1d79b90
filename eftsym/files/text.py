"""Text files as people save them: any usual encoding, and any line ending."""

import codecs
import io
import os
from collections.abc import Iterator
from pathlib import Path

from eftsym.core import limits
from eftsym.core.errors import InputError

# The UTF-32 marks come first, since one of them starts with a UTF-16 mark.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_END_OF_FILE = "\x1a"


def read_text(path: str | os.PathLike[str], largest: int) -> str:
    """The text of a file of at most `largest` bytes, with every line ended by a line feed."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(largest + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError("unreadable-file", f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if len(content) > largest:
        raise InputError("too-large", f"{path} is too large: the limit is {largest:,} bytes.")
    text = _decoded(content)
    if text is None or "\0" in text:
        raise _not_text(path)
    return text.replace("\ufeff", "").rstrip(_END_OF_FILE).replace("\r\n", "\n").replace("\r", "\n")


def read_lines(stream: io.BufferedReader, name: str) -> Iterator[str]:
    """The lines of a file of any size, without their endings. Its first bytes decide the encoding."""
    start = stream.peek()
    encoding = next((each for each in _likely_encodings(start) if _starts_as(start, each)), "latin-1")
    with io.TextIOWrapper(stream, encoding, errors="replace") as text:
        while line := text.readline(limits.LINE_CHARACTERS + 1):
            if "\0" in line:
                raise _not_text(name)
            if len(line) > limits.LINE_CHARACTERS:
                raise InputError("too-large", f"{name} has a line of over {limits.LINE_CHARACTERS:,} characters.")
            yield line.replace("\ufeff", "").rstrip("\n" + _END_OF_FILE)


def _not_text(path: object) -> InputError:
    return InputError("not-text", f"{path} is not a text file; save it as CSV or plain text, in UTF-8.")


def _starts_as(start: bytes, encoding: str) -> bool:
    try:
        codecs.getincrementaldecoder(encoding)().decode(start)
    except UnicodeError:
        return False
    return True


def _decoded(content: bytes) -> str | None:
    for encoding in _likely_encodings(content):
        try:
            return content.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def _likely_encodings(content: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return (encoding,)
    # Without a mark, UTF-16 shows by the zero in every other byte of Latin text.
    for encoding, high_bytes in (("utf-16-le", content[1::2]), ("utf-16-be", content[::2])):
        if 2 * high_bytes.count(0) > len(high_bytes):
            return (encoding,)
    return ("utf-8", "cp1252")
