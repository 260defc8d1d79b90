"""A report for a person, as blocks that can be laid out for a terminal or as HTML."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_WIDEST_PARAGRAPH = 100


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Table:
    """Without a header it is a list of labelled values."""

    rows: Sequence[Sequence[object]]
    header: Sequence[str] = ()


Block = Heading | Code | Table | str


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_text(block) for block in blocks)


def _text(block: Block) -> str:
    if isinstance(block, Heading):
        return block.text
    if isinstance(block, Code):
        return textwrap.indent(block.text, "    ")
    if isinstance(block, Table):
        return _table_text(block)
    width = min(_WIDEST_PARAGRAPH, shutil.get_terminal_size((_WIDEST_PARAGRAPH, 0)).columns)
    return textwrap.fill(block, max(width, 40), break_long_words=False, break_on_hyphens=False)


def _table_text(table: Table) -> str:
    rows = [[_printable(cell) for cell in row] for row in ([table.header] if table.header else []) + [*table.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if table.header:
        rows.insert(1, ["-" * min(width, 60) for width in widths])
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def _printable(cell: object) -> str:
    """A name from a user's file must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in str(cell))
