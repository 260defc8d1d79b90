"""The lines of a text table that may hold titles or data, apart from its comments, rules and blank lines."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_BLANK = re.compile(r'[\s,;|"]*')
_RULE = re.compile(r"[\s|:+]*[-=]{3}[-=\s|:+]*|```\w*")
# A spreadsheet's error value, and the title of a column of row numbers, start like comments.
_HASH = r"#(?!N/?A\b|NV\b|[A-Z/0]+[!?]|#{2,}[,;\t]|[,;\t]+[^\s,;])"
_COMMENT_LINE = re.compile(rf'\s*"?(?:{_HASH}|%|//)')
_END_COMMENT = re.compile(rf"(?<=[\d.])\s+{_HASH}.*")
_OPENS_CELL = re.compile(r'(?:^|[,;|\t]) *"(?:[^"]|"")*+$')
_CLOSES_CELL = re.compile(r'(?:[^"]|"")*+"(?:[,;|\t]|$)')
_LINES_IN_A_CELL = 100


class Line(NamedTuple):
    number: int
    text: str


class FilledLines:
    """What is passed over is noted, as far as it is of use."""

    def __init__(self) -> None:
        self.comment: Line | None = None  # The last before any other line, without its mark.
        self.separators: list[Line] = []  # Each with its first separator, or with none if it has only tabs.

    def of(self, texts: Iterable[str]) -> Iterator[Line]:
        has_started = False
        for position, text in _with_whole_cells(enumerate(texts, 1)):
            if _BLANK.fullmatch(text):
                if text.strip() or "\t" in text:
                    self.separators.append(Line(position, text.strip()[:1]))
            elif comment := _COMMENT_LINE.match(text):
                if not has_started:
                    self.comment = Line(position, text[comment.end() :])
            elif not _RULE.fullmatch(text):
                has_started = True
                yield Line(position, _END_COMMENT.sub("", text) if "#" in text else text)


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
