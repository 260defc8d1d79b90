"""The columns of a table: which of them the user leaves out, and how those of two tables are paired."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named

Drop: TypeAlias = str | int | Iterable[str | int] | None
"""Columns by name or by number from 1: "id,label", 4 or ["id", 4]."""

_TITLES_SHOWN = 8
_DIGITS = re.compile(r"[0-9]{1,18}")
_LEADING_MARK = re.compile(r"^(#|%|//)(?=\s*\w)")


@dataclass(frozen=True)
class Choices:
    """What the user says of a table. Where `header` is None, the table's own form decides."""

    drop: tuple[str, ...] = ()
    header: bool | None = None

    @classmethod
    def read(cls, drop: Drop, header: bool | None = None) -> "Choices":
        if header is not None and not isinstance(header, bool | np.bool_):
            raise InputError("bad-choice", f"header must be True, False or None; got {header!r:.40}")
        if isinstance(drop, str):
            try:
                drop = [cell for cell in next(csv.reader([drop], skipinitialspace=True)) if cell.strip()]
            except csv.Error:
                raise InputError("bad-choice", f"{arg.drop} takes a list such as id,label; got {drop!r:.40}") from None
        wanted = list(drop) if isinstance(drop, Iterable) else [] if drop is None else [drop]
        for column in wanted:
            if isinstance(column, bool) or not isinstance(column, str | Integral):
                raise InputError("bad-choice", f"{arg.drop} takes names, and numbers from 1; got {column!r:.40}")
        return cls(tuple(str(column).strip() for column in wanted), None if header is None else bool(header))


@dataclass(frozen=True)
class Columns:
    """Those of the table `name`, by their places from 0. `titles` has one for each, or is empty.

    `absent` is what the user asked to leave out, and this table does not have.
    """

    name: str
    titles: Sequence[str]
    kept: Sequence[int]
    absent: tuple[str, ...] = ()

    @classmethod
    def without(cls, drop: Iterable[str], name: str, titles: Sequence[str], places: Sequence[int]) -> "Columns":
        found = {wanted: _places(wanted, name, titles, places[-1] + 1 if places else 0) for wanted in drop}
        dropped = {place for places in found.values() for place in places}
        kept = [place for place in places if place not in dropped]
        if places and not kept:
            raise InputError("empty", f"{arg.drop} leaves no column of {name}.")
        return cls(name, titles, kept, tuple(wanted for wanted in found if not found[wanted]))

    @property
    def kept_titles(self) -> list[str]:
        return [self.titles[place] for place in self.kept] if self.titles else []

    def title(self, place: int) -> str:
        return self.titles[place] if self.titles else ""

    def called(self, place: int) -> str:
        return f"column {self.title(place)!r:.40}" if self.title(place) else f"column {place + 1}"

    def cell(self, index: Sequence[int]) -> str:
        """Where the value at `index` among those kept stood in the user's own array."""
        if len(index) != 2:
            return f"index {list(map(int, index))}"
        return f"row {index[0] + 1}, {self.called(self.kept[index[1]])} (counting from 1)"

    def flag(self, place: int) -> str:
        """What leaves this column out, ready to paste."""
        title = self.title(place)
        is_usable = title and title.isprintable() and not {*title} & {*',"'} and self.titles.count(title) == 1
        return named("--drop", title if is_usable else place + 1)


@dataclass(frozen=True)
class Table:
    """`values` has the columns that are kept."""

    values: NDArray[np.float64]
    columns: Columns


def warn_of_shuffled_pixels(columns: Columns) -> None:
    """Titles such as p1, p10, p2 show that the columns were sorted or moved, which scrambles an image."""
    titles = columns.kept_titles
    if len({_DIGITS.sub("0", title) for title in titles}) != 1:
        return
    numbers = [[int(each) for each in _DIGITS.findall(title)] for title in titles]
    if at := next((at for at in range(1, len(titles)) if numbers[at] < numbers[at - 1]), None):
        fault = f"{columns.name} has the column {titles[at]!r:.40} after {titles[at - 1]!r:.40}"
        warn(f"{fault}; {arg.shape} folds the columns in the order in which they stand, so sort them if that is wrong")


def _plain(title: str) -> str:
    return " ".join(_LEADING_MARK.sub("", title).casefold().replace("_", " ").split())


def places_titled(wanted: str, titles: Sequence[str]) -> list[int]:
    """Letter case, spaces, underscores and a leading comment mark matter only where they tell two titles apart."""
    exact = [place for place, title in enumerate(titles) if title == wanted]
    return exact or [place for place, title in enumerate(titles) if _plain(title) == _plain(wanted)]


def _places(wanted: str, name: str, titles: Sequence[str], width: int) -> list[int]:
    titled = places_titled(wanted, titles)
    is_number = wanted.isdecimal() and len(wanted) < 20 and 1 <= int(wanted) <= width
    numbered = [int(wanted) - 1] if is_number else []
    if titled and numbered and titled != numbered and titles[numbered[0]]:
        warn(
            f"{name}: {named('--drop', wanted)} leaves out the column of that title, which is number {titled[0] + 1}; "
            f"number {wanted} has the title {titles[numbered[0]]!r:.40}."
        )
    return titled or numbered


def check_dropped(tables: Sequence[Columns]) -> None:
    """One table may lack a column that is left out, as a test set lacks the labels; but not all of them."""
    for wanted in tables[0].absent:
        if all(wanted in table.absent for table in tables):
            names = " or ".join(dict.fromkeys(table.name for table in tables))
            if titles := [title for table in tables for title in table.kept_titles]:
                cure = f"give a number from 1, or one of {_listed(titles)}"
            else:
                cure = "there is no header, so give the number, from 1, of a column that it has"
            raise InputError("no-such-column", f"{arg.drop}: {names} has no column {wanted!r:.40}; {cure}.")


def in_order_of(first: Table, second: Table) -> NDArray[np.float64]:
    """The values of `second`, with its columns where `first` has those of the same titles."""
    left, right = first.columns.kept_titles, second.columns.kept_titles
    if sorted(left) != sorted(right):
        left, right = [*map(_plain, left)], [*map(_plain, right)]
    if left != right and sorted(left) == sorted(right):
        return second.values.take(np.argsort(right, kind="stable")[np.argsort(np.argsort(left, kind="stable"))], 1)
    widths = first.values.shape[1], second.values.shape[1]
    if left != right and _are_names(left) and _are_names(right):
        if {*left} & {*right} - {""} and {*left} != {*right}:
            raise _unpaired(first.columns, second.columns)
        if widths[0] == widths[1]:
            names = f"{first.columns.name} and {second.columns.name}"
            warn(f"{names} have different titles, so their columns are paired in the order in which they stand.")
    if widths[0] != widths[1]:
        raise InputError("shape", f"X has {widths[0]:,} columns and Y has {widths[1]:,}; they must agree")
    return second.values


def _are_names(titles: list[str]) -> bool:
    """0, 1, 2, … is what pandas calls columns that have no names."""
    return titles != [str(place) for place in range(len(titles))]


def _unpaired(first: Columns, second: Columns) -> InputError:
    faults = []
    for table, other in ((first, second), (second, first)):
        known = {*map(_plain, other.kept_titles)}
        if extra := [title for title in table.kept_titles if _plain(title) not in known]:
            faults.append(f"only {table.name} has {_listed(extra)}")
    return InputError(
        "shape",
        f"Columns are paired by name, but {', and '.join(faults)}; rename them, or leave them out with {arg.drop}.",
    )


def _listed(titles: Iterable[str]) -> str:
    shown = [f"{title!r:.40}" for title in dict.fromkeys(titles)]
    return ", ".join(shown[:_TITLES_SHOWN]) + (", …" if len(shown) > _TITLES_SHOWN else "")
