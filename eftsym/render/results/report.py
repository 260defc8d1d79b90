"""What `report` returns."""

from dataclasses import dataclass, field

from eftsym.render.report import Block, Table
from eftsym.render.results.result import OPTIONAL, Result


@dataclass(frozen=True)
class Omission:
    """A part of a section that does not apply to an activation, and why."""

    activation: str
    section: str
    reason: str


@dataclass(frozen=True, eq=False)
class Report(Result):
    """`activation` is one formula, or one for each that was compared. `html` is the page."""

    activation: str | tuple[str, ...]
    output: str | None = field(metadata=OPTIONAL)
    sections: tuple[str, ...]
    omitted: tuple[Omission, ...]
    _html: str = field(repr=False)
    _verdict: tuple[Table, ...] = field(repr=False)
    network: str | None = field(default=None, metadata=OPTIONAL)

    @property
    def html(self) -> str:
        return self._html

    def _report(self) -> list[Block]:
        omitted = dict.fromkeys(f"{each.section}: {each.reason}" for each in self.omitted)
        return [*self._verdict, *omitted, *([] if self.output is None else [f"Wrote {self.output}."])]
