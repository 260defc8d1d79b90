"""A list of formulas: one on each line, or a table with a column of them."""

import csv
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.files.text import read_text

# Each in order of preference. A table whose only known column is of names lists catalogue names.
_FORMULA_TITLES = ("formula", "formulas", "expression", "expr", "definition", "equation", "latex")
_EITHER_TITLES = ("activation", "activations", "activationfunction", "function", "act")
_NAME_TITLES = ("name", "names", "activationname", "label", "title")
_DELIMITERS = ",;\t|"
_TITLE_LINES = 30
_COMMENT = re.compile(r"(?:^|\s)#.*")


@dataclass(frozen=True)
class Row:
    """`line` counts from 1. `formula` is text that has yet to be read, and may be faulty."""

    line: int
    name: str | None
    formula: str


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    width: int
    formula: int
    name: int | None


def read_formula_list(path: str | os.PathLike[str]) -> list[Row]:
    """The formulas in the file at `path`, in order."""
    lines = read_text(path, limits.LIST_BYTES).split("\n")
    try:
        rows = list(_rows(lines))
    except csv.Error as error:
        raise InputError("bad-table", f"Cannot read the table in {path}: {error}.") from None
    if not rows:
        raise InputError("empty", f"{path} holds no formula: expected one on each line, or a name,formula table.")
    if len(rows) > limits.LIST_ROWS:
        raise InputError("too-large", f"{path} has too many formulas: the limit is {limits.LIST_ROWS:,}.")
    return rows


def _rows(lines: list[str]) -> Iterator[Row]:
    filled = [(number, line) for number, line in enumerate(lines, 1) if _has_content(line)]
    for index, (_, line) in enumerate(filled[:_TITLE_LINES]):
        if layout := _layout(line):
            return _table_rows(filled[index + 1 :], layout)
    return (_plain_row(number, line) for number, line in filled)


def _has_content(line: str) -> bool:
    content = line.strip().lstrip('"')
    return bool(re.search(r'[^\s,;|":-]', content)) and not content.startswith(("#", "sep=", "```"))


def _layout(line: str) -> _Layout | None:
    """The table that `line` is the header of, if it is one."""
    for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
        titles = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in _cells(line, delimiter)]
        preferred = (*_FORMULA_TITLES, *_EITHER_TITLES, *_NAME_TITLES)
        columns = [titles.index(title) for title in preferred if title in titles]
        if columns and (len(titles) == 1 or len(columns) > 1 or titles[columns[0]] not in _NAME_TITLES):
            names = (titles.index(title) for title in (*_NAME_TITLES, *_EITHER_TITLES) if title in titles)
            name = next((column for column in names if column != columns[0]), None)
            if len(titles) > 1 or titles[0] in (*_FORMULA_TITLES[:1], "expression", "activation", "name"):
                return _Layout(delimiter, len(titles), columns[0], name)
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _table_rows(lines: list[tuple[int, str]], layout: _Layout) -> Iterator[Row]:
    for number, line in _records(lines):
        if _layout(line) == layout:  # The header again, where two tables were joined.
            continue
        cells = _rejoined(_cells(line, layout.delimiter), layout)
        name = "" if layout.name is None else " ".join(cells[layout.name].split())
        yield Row(number, name or None, _formula(cells[layout.formula]))


def _records(lines: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Join the lines of a quoted cell. A quote that is never closed spoils only its own line."""
    odd = [index for index, (_, line) in enumerate(lines) if line.count('"') % 2]
    pairs = zip(odd[::2], odd[1::2], strict=False)
    ends = {start: end for start, end in pairs if re.search(rf'(?:^|[{_DELIMITERS}]) *"', lines[start][1])}
    index = 0
    while index < len(lines):
        end = ends.get(index, index) + 1
        yield lines[index][0], " ".join(line for _, line in lines[index:end])
        index = end


def _rejoined(cells: list[str], layout: _Layout) -> list[str]:
    """Give the formula back the cells that its own unquoted delimiters cut off, as in `max(0, x)` or `0,5*x`."""
    while len(cells) > layout.width and not cells[-1].strip():
        cells = cells[:-1]
    start = layout.formula
    end = start + 1 + max(len(cells) - layout.width, 0)
    while end < len(cells) and _is_open("".join(cells[start:end])) and not _is_open("".join(cells[start:])):
        end += 1
    if end > start + 1 and start < layout.width - 1:  # The surplus may belong to a later column.
        closed = (stop for stop in range(start + 1, end) if not _is_open("".join(cells[start:stop])))
        end = next((stop for stop in closed if not _continues(cells[stop - 1], cells[stop], layout)), end)
    joined = [*cells[:start], layout.delimiter.join(cells[start:end]), *cells[end:]]
    return joined + [""] * (layout.width - len(joined))


def _is_open(text: str) -> bool:
    return sum(map(text.count, "([{")) > sum(map(text.count, ")]}"))


def _continues(cell: str, following: str, layout: _Layout) -> bool:
    """Whether the cut may be a bar, or a decimal comma, which must not pass for the end of the formula."""
    return layout.delimiter == "|" or (cell[-1:].isdigit() and following[:1].isdigit())


def _plain_row(number: int, line: str) -> Row:
    """A line is a formula, though a spreadsheet may have quoted it and padded it with empty cells."""
    text = _COMMENT.sub("", line).strip().rstrip(",;\t ")
    if re.fullmatch(r'"(?:[^"]|"")*"', text):
        text = text[1:-1].replace('""', '"')
    return Row(number, None, _formula(text))


def _formula(cell: str) -> str:
    """Without the `=` or `'` that a spreadsheet puts in front."""
    text = _COMMENT.sub("", cell).strip()
    if text.startswith("'") and text.count("'") % 2:
        text = text[1:]
    return text.removeprefix("=").strip()
