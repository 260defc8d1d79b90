"""Working out from a table's first lines how it is written: delimiter, decimal mark, header and index."""

import inspect
import itertools
import re
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from eftsym.core.errors import InputError, InputWarning
from eftsym.files.cells import SPACES, is_not_finite, is_value, number, split

_DELIMITERS = ("\t", ";", "|", ",", SPACES)  # The earlier one wins a tie.
_CELLS_JUDGED = 20
_LINES_JUDGED = 40
_SURELY_NUMBERED = 8  # No data count 0, 1, 2, … this far by chance.
_INDEX_TITLE = re.compile(r"|unnamed: ?0(\.\d+)?|#|index|id|row|rownames?", re.IGNORECASE)
_LABEL_TITLE = re.compile(r"labels?|target|class", re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"\W*\d")


class Line(NamedTuple):
    number: int
    text: str


class _Row(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """A row has `margin` empty cells, then its index if it has one, and numbers from cell `start` to `end`."""

    delimiter: str
    first_line: int
    header: list[str]
    margin: int
    start: int
    end: int


def find_layout(sample: list[Line], delimiter: str | None, name: str) -> Layout:
    """`delimiter` is the one that the file declares, if it does."""
    delimiter = delimiter or max(_DELIMITERS, key=lambda candidate: _fit(sample, candidate))
    rows = [_Row(line.number, [cell.strip() for cell in split(line.text, delimiter)]) for line in sample]
    titles, data = _titles_and_data([row for row in rows if row.cells], name)
    end = _usual_width(data)
    margin = min(_margin(row.cells) for row in data)
    header = _header(titles, data, delimiter)
    start = margin + _index_columns(header[margin:], [row.cells[margin:] for row in data], end - margin, name)
    _warn_of_columns(header, data, delimiter, start, name)
    return Layout(delimiter, data[0].number, header, margin, start, end)


def _warn(message: str) -> None:
    """In the name of the user's own line of code."""
    packages = (
        frame.f_globals.get("__name__", "").partition(".")[0]
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    level = next((level for level, package in enumerate(packages, 1) if package != "eftsym"), 1)
    warnings.warn(message, InputWarning, stacklevel=level)


def _fit(sample: list[Line], delimiter: str) -> float:
    """How many lines' worth of numbers `delimiter` separates."""
    rows = (split(line.text, delimiter)[:_CELLS_JUDGED] for line in sample if delimiter in line.text.strip())
    return sum(fmean(map(is_value, filled)) for cells in rows if (filled := [cell for cell in cells if cell.strip()]))


def _margin(cells: list[str]) -> int:
    return next(column for column, cell in enumerate(cells) if cell)


def _usual_width(rows: list[_Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _titles_and_data(rows: list[_Row], name: str) -> tuple[list[_Row], list[_Row]]:
    first = _first_data_row(rows, name)
    for row in rows[:first]:
        if all(_STARTS_AS_NUMBER.match(cell) for cell in row.cells if cell):
            _warn(f"{name}, line {row.number}: taken as a title, since it does not consist of plain numbers.")
    has_header = first > 0 and sum(map(bool, rows[first - 1].cells)) == len(rows[first].cells)
    if not has_header and _numbers_the_columns(rows[first], rows[first + 1 :], name):
        first += 1
    return rows[:first], rows[first:]


def _first_data_row(rows: list[_Row], name: str) -> int:
    numeric = [row for row in reversed(rows) if any(map(is_value, row.cells))]
    width = _usual_width(numeric) if numeric else 0  # In a tie, the later line is less likely to be a title.
    candidates = [index for index, row in enumerate(rows) if _is_data(row.cells, width)]
    if not candidates:
        raise InputError("empty", f"{name} holds no rows of numbers.")
    for index in candidates:  # Notes such as "samples,100" may stand above the header.
        if is_value(rows[index].cells[0]):
            return candidates[0] if index - 1 in candidates else index
    return candidates[0]


def _is_data(cells: list[str], width: int) -> bool:
    """A faulty first row must be refused as data, not dropped as a title."""
    values, filled = sum(map(is_value, cells)), sum(map(bool, cells))
    if values == sum(map(is_not_finite, cells)):  # Words, or units with a dash for none.
        return values == filled
    return len(cells) == width or 2 * values > filled


def _counts(cells: list[str], first: int) -> bool:
    return cells == [str(first + step) for step in range(len(cells))]


def _numbers_the_columns(row: _Row, below: list[_Row], name: str) -> bool:
    """Whether `row` is the header 0, 1, 2, … that pandas gives to columns without names."""
    numbers = [cell for cell in row.cells if is_value(cell)]
    if not below or not _counts(numbers, 0):
        return False
    if not row.cells[0] and below[0].cells[0]:  # The empty title of the index.
        return True
    if len(row.cells) + 1 == len(below[0].cells) and len(below) > 2 and _counts([cells[0] for _, cells in below], 0):
        return True  # Between spaces, that title leaves no trace.
    if len(numbers) < sum(map(bool, row.cells)):
        is_header = len(numbers) > 1
    elif len(numbers) >= _SURELY_NUMBERED:
        is_header = not _counts(below[0].cells, len(numbers))
    else:
        # Among floats, pandas writes 2 as 2.0.
        is_header = len(numbers) > 1 and not any(cell.lstrip("-+").isdigit() for _, cells in below for cell in cells)
    if is_header:
        _warn(f"{name}, line {row.number}: taken as column numbers and left out; if it is data, write 0 as 0.0.")
    else:
        _warn(f"{name}, line {row.number}: taken as data; if it only numbers the columns, delete it.")
    return is_header


def _header(titles: list[_Row], data: list[_Row], delimiter: str) -> list[str]:
    """The first title that is as wide as the data, since units may follow; failing that, the last."""
    width = _usual_width(data)
    if delimiter == SPACES:  # Any sentence splits into cells.
        titles = [row for row in titles[-1:] if len(row.cells) in (width, width - 1)]
    return next((row.cells for row in titles if len(row.cells) == width), titles[-1].cells if titles else [])


def _index_columns(header: list[str], data: list[list[str]], width: int, name: str) -> int:
    """How many columns at the left name the rows."""
    labels = [cells[0] for cells in data]
    counting = _counts(labels, 0) or _counts(labels, 1)
    if len(header) == width - 1 > 1 and ((counting and len(data) > 2) or not any(map(is_value, labels))):
        _warn(f"{name}: the first column has no title, so it is taken as the index and left out.")
        return 1
    count = 0
    while len(header) == width > count + 1 and _INDEX_TITLE.fullmatch(header[count]):
        if header[count].isalpha():
            _warn(f"{name}: the column {header[count]!r} is taken as the index and left out; rename it if it is data.")
        count += 1
    if not count and counting and width > 1 and len(data) >= _SURELY_NUMBERED:
        _warn(f"{name}: the first column counts the rows, but is taken as data; delete it if it is an index.")
    return count


def _warn_of_columns(header: list[str], data: list[_Row], delimiter: str, start: int, name: str) -> None:
    width = _usual_width(data)
    if delimiter != SPACES and len(header) > 1 and len(header) not in (width, width - start):
        _warn(f"{name}: the header has {len(header)} columns, but the rows have {width}, and are read so.")
    pairs = (re.fullmatch(r"[-+]?\d+,\d+(e[-+]?\d+)?", ",".join(row.cells), re.IGNORECASE) for row in data)
    if delimiter == "," and width == 2 != len(header) and all(pairs):
        _warn(f"{name}: read as two columns; if the commas are decimal commas, put the line sep=; at the top.")
    for title in filter(_LABEL_TITLE.fullmatch, header[start:]):
        _warn(f"{name}: the column {title!r} is read as a feature like the others; delete it if it is not one.")


def decimal_mark(lines: list[Line], layout: Layout, name: str) -> str | None:
    """None if `lines` have only whole numbers. 1,5 and 1.234,5 have one reading, and so decide that of 1,234."""
    votes: Counter[str] = Counter()
    doubtful: dict[str, str] = {}
    marked = (line for line in lines if _may_have_mark(line.text, layout.delimiter))
    for line in itertools.islice(marked, _LINES_JUDGED):
        for column, cell in enumerate(split(line.text, layout.delimiter)[layout.start :], layout.start + 1):
            written = [mark for mark in ".," if mark in cell]
            readings = [mark for mark in ".," if written and number(cell, mark) is not None]
            if len(readings) == 2:
                doubtful.setdefault(written[0], f"{name}, line {line.number}, column {column}: {cell.strip()}")
            else:
                votes.update(readings)
    if not votes:
        return _conventional_mark(doubtful, layout.delimiter) if doubtful else None
    decimal = votes.most_common(1)[0][0]
    for mark in doubtful.keys() - {decimal}:
        _warn(f"{doubtful[mark]} is read as thousands, since other cells have the decimal mark {decimal!r}.")
    return decimal


def _may_have_mark(text: str, delimiter: str) -> bool:
    return "." in text or ("," in text and (delimiter != "," or '"' in text))


def _conventional_mark(doubtful: dict[str, str], delimiter: str) -> str:
    """For a table whose every mark might also separate thousands. `doubtful` has a place for each mark."""
    mark = min(doubtful)
    if mark == "," and (delimiter != ";" or len(doubtful) > 1):
        raise InputError(
            "ambiguous", f"{doubtful[mark]} may have a decimal comma or a thousands separator; use decimal points."
        )
    if delimiter in ";\t":
        _warn(f"{doubtful[mark]} is read as a decimal; if it means thousands, save it without the separator.")
    return mark
