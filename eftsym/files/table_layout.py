"""Working out from a table's first lines how it is written: its delimiter, and which cells hold the numbers."""

import re
from dataclasses import dataclass, replace
from statistics import fmean

from eftsym.core.caution import warn
from eftsym.files.cells import SPACES, is_boolean, is_value, split
from eftsym.files.columns import Choices, Columns, places_titled
from eftsym.files.table_header import Row, counts, first_data_row, header_of, names_rows, title_rows, usual_width
from eftsym.files.table_lines import Line

_DELIMITERS = ("\t", ";", "|", ",", SPACES)  # The earlier one wins a tie.
_CELLS_JUDGED = 20
_INDEX_TITLE = re.compile(r"|unnamed: ?0(\.\d+)?|#|index|id|row|rownames?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """A row has `width` cells, of which the first `margin` are empty. The numbers are in `columns.kept`.

    The data start at `first_line`, and the titles end at `last_title`, which is 0 if there are none.
    """

    delimiter: str
    last_title: int
    first_line: int
    header: list[str]
    margin: int
    width: int
    columns: Columns
    has_booleans: bool

    def cells(self, text: str) -> list[str]:
        """The last cells of a row may be empty if they are left out."""
        return split(text, self.delimiter, self.width if self.columns.kept[-1] + 1 < self.width else 0)

    def fits(self, cells: list[str]) -> bool:
        return len(cells) == self.width and not any(map(str.strip, cells[: self.margin]))


def find_layout(sample: list[Line], comment: Line | None, delimiter: str | None, choices: Choices, name: str) -> Layout:
    """`delimiter` is the one that the file declares, if it does. `comment` stands above `sample`."""
    delimiter = delimiter or max(_DELIMITERS, key=lambda candidate: _fit(sample, candidate))
    rows = _rows(sample, delimiter)
    first = first_data_row(rows, name)
    above = _rows([comment] if comment else [], delimiter)
    if not first and above and _is_commented_header(above[0].cells, usual_width(rows), delimiter, choices):
        titles, data, can_have_index = above, rows, False
    else:
        first = title_rows(rows, first, delimiter, choices, name)
        titles, data, can_have_index = rows[:first], rows[first:], choices.header is not False
    width, margin = usual_width(data), min(_margin(row.cells) for row in data)
    header = header_of(titles, width, delimiter) if choices.header is not False else []
    first_column = [row.cells[margin] for row in data]
    lacks_title = _lacks_index_title(header[margin:], first_column, width - margin)
    names = [*header[:margin], "", *header[margin:]] if lacks_title else header
    if len(names) > width and _are_left_out(names, width, choices):
        width = len(names)  # Such as a column of notes, empty in most rows.
    columns = Columns.without(choices.drop, name, names if len(names) == width else [], range(margin, width))
    if can_have_index:
        columns = _without_index(columns, margin, lacks_title, names_rows(first_column))
    _warn_of_width(header, columns, data, delimiter, choices)
    has_booleans = any(map(is_boolean, data[-1].cells))
    last_title = titles[-1].number if titles else 0
    return Layout(delimiter, last_title, data[0].number, header, margin, width, columns, has_booleans)


def _rows(lines: list[Line], delimiter: str) -> list[Row]:
    rows = (Row(line.number, [cell.strip() for cell in split(line.text, delimiter)]) for line in lines)
    return [row for row in rows if row.cells]


def _fit(sample: list[Line], delimiter: str) -> float:
    """How many lines' worth of numbers `delimiter` separates."""
    rows = (split(line.text, delimiter)[:_CELLS_JUDGED] for line in sample if delimiter in line.text.strip())
    return sum(fmean(map(is_value, filled)) for cells in rows if (filled := [cell for cell in cells if cell.strip()]))


def _margin(cells: list[str]) -> int:
    return next(column for column, cell in enumerate(cells) if cell)


def _is_commented_header(cells: list[str], width: int, delimiter: str, choices: Choices) -> bool:
    """`numpy.savetxt` writes its header as a comment. Any other comment may have as many cells by chance."""
    if len(cells) != width or choices.header is False or any(map(is_value, cells)):
        return False
    is_plain = delimiter != SPACES and width > 1 and not any(" " in cell for cell in cells)
    return is_plain or bool(choices.header) or any(places_titled(wanted, cells) for wanted in choices.drop)


def _lacks_index_title(header: list[str], first_column: list[str], width: int) -> bool:
    """As R writes a table."""
    counting = len(first_column) > 2 and (counts(first_column, 0) or counts(first_column, 1))
    return len(header) == width - 1 > 1 and (counting or not any(map(is_value, first_column)))


def _are_left_out(titles: list[str], start: int, choices: Choices) -> bool:
    """Whether the user leaves out all the columns from `start` on."""
    titled = {place for wanted in choices.drop for place in places_titled(wanted, titles)}
    return all(place in titled or str(place + 1) in choices.drop for place in range(start, len(titles)))


def _without_index(columns: Columns, margin: int, lacks_title: bool, is_like_index: bool) -> Columns:
    """The columns at the left that name the rows are left out unasked."""
    kept = list(columns.kept)
    for place in range(margin, margin + 1 if lacks_title else len(columns.titles)):
        title = columns.title(place)
        if len(kept) < 2 or not _INDEX_TITLE.fullmatch(title):
            break
        if place in kept:
            kept.remove(place)
            if title.isalpha():
                cure = "rename it if it is data"
                warn(f"{columns.name}: the column {title!r} is taken as the index and left out; {cure}.")
            elif (lacks_title or not is_like_index) and not title and place == margin:
                warn(f"{columns.name}: the first column has no title, so it is taken as the index and left out.")
    return replace(columns, kept=kept)


def _warn_of_width(header: list[str], columns: Columns, data: list[Row], delimiter: str, choices: Choices) -> None:
    name, width = columns.name, usual_width(data)
    if delimiter != SPACES and len(header) > 1 and not columns.titles:
        warn(f"{name}: the header has {len(header)} columns, but the rows have {width}, and are read so.")
    pairs = (re.fullmatch(r"[-+]?\d+,\d+(e[-+]?\d+)?", ",".join(row.cells), re.IGNORECASE) for row in data)
    if delimiter == "," and width == 2 != len(header) and not choices.drop and all(pairs):
        warn(f"{name}: read as two columns; if the commas are decimal commas, put the line sep=; at the top.")
