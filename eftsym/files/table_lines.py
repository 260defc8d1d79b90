"""The lines of a text table that may hold titles or data, apart from its rules and blank lines."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from eftsym.core.caution import warn

_BLANK = re.compile(r'[\s,;|"]*')
_RULE = re.compile(r"[\s|:+]*[-=]{3}[-=\s|:+]*|```\w*")
# A spreadsheet's error value, and the title of a column of row numbers, start like comments.
_HASH = r"#(?!N/?A\b|NV\b|[A-Z/0]+[!?]|#{2,}[,;\t]|[,;\t]+[^\s,;])"
_COMMENT_LINE = re.compile(rf'\s*"?({_HASH}|%|//)')
_END_COMMENT = re.compile(rf"(?<=[\d.])\s+(?!(?<=\t)#\w+\t+[-+.\d]){_HASH}")  # Not a cell between tabs.
_OPENS_CELL = re.compile(r'(?:^|[,;|\t]) *"(?:[^"]|"")*+$')
_CLOSES_CELL = re.compile(r'(?:[^"]|"")*+"(?:[,;|\t]|$)')
_LINES_IN_A_CELL = 100
_LINES_SHOWN = 5


class Line(NamedTuple):
    """One that starts with a comment `mark` may yet be a row or the header."""

    number: int
    text: str
    mark: str = ""

    @property
    def is_quoted(self) -> bool:
        return self.text.lstrip().startswith('"')

    @property
    def is_tight(self) -> bool:
        """Whether no space follows the mark."""
        return bool(self.text.partition(self.mark)[2][:1].strip())

    def unmarked(self) -> "Line":
        return Line(self.number, self.text.replace(self.mark, "", 1))


class FilledLines:
    """What is passed over is noted, as far as it is of use."""

    def __init__(self) -> None:
        self.separators: list[Line] = []  # Each with its first separator, or with none if it has only tabs.

    def of(self, texts: Iterable[str]) -> Iterator[Line]:
        for position, text in _with_whole_cells(enumerate(texts, 1)):
            if _BLANK.fullmatch(text):
                if text.strip() or "\t" in text:
                    self.separators.append(Line(position, text.strip()[:1]))
            elif comment := _COMMENT_LINE.match(text):
                yield Line(position, _without_end_comment(text), comment[1])
            elif not _RULE.fullmatch(text):
                yield Line(position, _without_end_comment(text))


def warn_of_lines(name: str, numbers: list[int], message: str) -> None:
    if numbers:
        places = ", ".join(f"line {number}" for number in numbers[:_LINES_SHOWN])
        more = f" and {len(numbers) - _LINES_SHOWN:,} more" if len(numbers) > _LINES_SHOWN else ""
        warn(f"{name}, {places}{more}: {message}")


def _without_end_comment(text: str) -> str:
    start = found.start() if "#" in text and (found := _END_COMMENT.search(text)) else len(text)
    return text if start == len(text) or _OPENS_CELL.search(text[:start]) else text[:start]


def _with_whole_cells(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Join the lines of a quoted cell. A quote that is never closed spoils only its own line."""
    ahead: list[tuple[int, str]] = []
    while line := ahead.pop(0) if ahead else next(lines, None):
        position, text = line
        while text.count('"') % 2 and _OPENS_CELL.search(text) and not _COMMENT_LINE.match(text):
            ahead += itertools.islice(lines, _LINES_IN_A_CELL - len(ahead))
            end = next((index for index, (_, later) in enumerate(ahead) if '"' in later.replace('""', "")), None)
            if end is None or not _CLOSES_CELL.match(ahead[end][1]):
                break
            text = " ".join([text, *(later for _, later in ahead[: end + 1])])
            del ahead[: end + 1]
        yield position, text
