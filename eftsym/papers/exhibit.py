"""One table, figure, open problem or erratum: what it is, and what recomputing it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from eftsym.render.figures import Figure
from eftsym.render.report import Block, Table


@dataclass(frozen=True)
class Run:
    quick: bool
    seed: int
    threads: int


@dataclass(frozen=True)
class Drawing:
    """`numbers` are the plotted values, which go into a file and not onto the page."""

    figure: Figure
    caption: str
    alt: str
    numbers: Table | None = None


@dataclass(frozen=True)
class Exhibit:
    """`confirmed` says whether the evidence bears an erratum or an answer out, and is None for a table or figure."""

    summary: str
    parts: Sequence[Block | Drawing]
    confirmed: bool | None = None


@dataclass(frozen=True)
class Item:
    name: str
    title: str
    compute: Callable[[Run], Exhibit]


@dataclass(frozen=True)
class Erratum(Item):
    printed: str
    corrected: str


@dataclass(frozen=True)
class Problem(Item):
    """A question that a paper ends on, eftsym's answer, and what that leaves open."""

    question: str
    answer: str
    command: tuple[str, ...]
    """The words of a command that gives the answer."""
    remains: str
