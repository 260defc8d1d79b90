"""A table of numbers in text. NumPy reads plain blocks; a block that it cannot read is taken cell by cell."""

import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from eftsym.core import progress
from eftsym.core.errors import InputError
from eftsym.files.cells import SPACES, is_not_finite, is_value, number, split, with_plain_signs
from eftsym.files.table_layout import Layout, Line, decimal_mark, find_layout

_SAMPLE_CHARACTERS = 50_000
_SAMPLE_LINES = 40
_BLOCK_CHARACTERS = 1 << 20
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_BLANK = re.compile(r'[\s,;|"]*|[\s|:+]*[-=]{3}[-=\s|:+]*|```\w*')
# A spreadsheet's error value, and the title of a column of row numbers, start like comments.
_HASH = r"#(?!N/?A\b|NV\b|[A-Z/0]+[!?]|#{2,}[,;\t]|[,;\t]+[^\s,;])"
_COMMENT_LINE = re.compile(rf'\s*"?(?:{_HASH}|%|//)')
_END_COMMENT = re.compile(rf"(?<=[\d.])\s+{_HASH}.*")


def read_table(texts: Iterable[str], name: str) -> NDArray[np.float64]:
    lines = _filled_lines(texts)
    try:
        sample = _take(lines, _SAMPLE_CHARACTERS, _SAMPLE_LINES)
        declared = _DECLARATION.fullmatch(sample[0].text) if sample else None
        layout = find_layout(sample[bool(declared) :], declared[1] if declared else None, name)
        return _rows(
            itertools.chain((line for line in sample if line.number >= layout.first_line), lines), layout, name
        )
    except csv.Error as error:
        raise InputError("bad-table", f"Cannot read the table in {name}: {error}.") from None


def _filled_lines(texts: Iterable[str]) -> Iterator[Line]:
    for position, text in enumerate(texts, 1):
        if not (_BLANK.fullmatch(text) or _COMMENT_LINE.match(text)):
            yield Line(position, _END_COMMENT.sub("", text) if "#" in text else text)


def _take(lines: Iterator[Line], characters: int, fewest: int = 1) -> list[Line]:
    taken = []
    for line in lines:
        taken.append(line)
        characters -= len(line.text)
        if characters <= 0 and len(taken) >= fewest:
            break
    return taken


def _rows(lines: Iterator[Line], layout: Layout, name: str) -> NDArray[np.float64]:
    doubles = bytearray()  # Grows in place, where joining the blocks would need the memory twice.
    decimal = None
    while block := _take(lines, _BLOCK_CHARACTERS):
        decimal = decimal or decimal_mark(block, layout, name)
        values = _plain_block(block, layout, decimal or ".")
        if values is None:
            values = np.array([value for line in block for value in _row(line, layout, decimal or ".", name)])
        doubles += values.tobytes()
        progress.report(f"reading {name}", block[-1].number, 0)
    return np.frombuffer(doubles).reshape(-1, layout.end - layout.start)


def _plain_block(block: list[Line], layout: Layout, decimal: str) -> NDArray[np.float64] | None:
    texts = [_plain_text(line.text, layout, decimal) for line in block]
    if not all(texts):
        return None
    try:
        values = np.loadtxt(texts, delimiter=";", comments=None, ndmin=2)
    except ValueError:
        return None
    return values if values.shape == (len(block), layout.end - layout.start) and np.isfinite(values).all() else None


def _plain_text(line: str, layout: Layout, decimal: str) -> str:
    """The line's numbers between semicolons and with decimal points, or nothing where that might change them."""
    if layout.delimiter != ";" and ";" in line:
        return ""
    if layout.start or layout.delimiter == SPACES or '"' in line:
        cells = split(line, layout.delimiter)
        if len(cells) != layout.end or any(cells[: layout.margin]):
            return ""
        text = ";".join(cells[layout.start :])
    else:
        text = line.replace(layout.delimiter, ";").rstrip("; ")
    return "" if ("," if decimal == "." else ".") in text else with_plain_signs(text).replace(",", ".")


def _row(line: Line, layout: Layout, decimal: str, name: str) -> list[float]:
    cells = [cell.strip() for cell in split(line.text, layout.delimiter)]
    if cells == layout.header and number(cells[-1], decimal) is None:
        return []  # The header again, where two files were joined.
    place = f"{name}, line {line.number}"
    if len(cells) != layout.end or any(cells[: layout.margin]):
        if not any(map(is_value, cells)):
            raise InputError("not-a-number", f"{place}, column 1: {line.text!r:.40} is not a row of numbers.")
        column = 1 if len(cells) == layout.end else min(len(cells), layout.end) + 1
        raise InputError(
            "ragged",
            f"{place}, column {column}: the row is ragged, with {sum(map(bool, cells))} values "
            f"where others have {layout.end - layout.margin}.",
        )
    numbered = enumerate(cells[layout.start :], layout.start + 1)
    return [_value(cell, decimal, place, column) for column, cell in numbered]


def _value(cell: str, decimal: str, line: str, column: int) -> float:
    value = number(cell, decimal)
    if value is not None and math.isfinite(value):
        return value
    place = f"{line}, column {column}"
    if not cell:
        raise InputError("not-finite", f"{place}: the value is missing.")
    if value is not None or is_not_finite(cell):
        raise InputError("not-finite", f"{place}: {cell!r:.40} is not a finite number.")
    if is_value(cell):
        raise InputError("ambiguous", f"{place}: {cell!r:.40} does not have the decimal mark {decimal!r} of the rest.")
    raise InputError("not-a-number", f"{place}: {cell!r:.40} is not a number; every column must be numeric.")
