"""What `generate` returns."""

from dataclasses import dataclass, field

from eftsym.render.report import Block, Code
from eftsym.render.results.result import OPTIONAL, Result


@dataclass(frozen=True, eq=False)
class GeneratedModule(Result):
    """`source` is the module's text, and `output` the file that now holds it."""

    activation: str | None
    what: str
    target: str
    functions: tuple[str, ...]
    notes: tuple[str, ...]
    output: str | None = field(metadata=OPTIONAL)
    source: str = field(repr=False)
    network: str | None = field(default=None, metadata=OPTIONAL)

    def __str__(self) -> str:
        return self.source.rstrip("\n") if self.output is None else super().__str__()

    def _report(self) -> list[Block]:
        if self.output is None:
            return [Code(self.source)]
        return [f"Wrote {self.output}, which defines {', '.join(self.functions)}.", *self.notes]


def infinite_note(order: int) -> str:
    reason = f"σ's derivative of order {order} is not square-integrable"
    return f"From order {order} on, the values are inf at every depth but 0: {reason}."


def no_ntk_note(reason: str) -> str:
    return f"The module refuses ntk=True: {reason}."


def truncation_note(order: int) -> str:
    return (
        f"σ is replaced by its Taylor polynomial of degree {order}, so the series holds at small variance only. "
        "`eftsym fno` holds at any variance."
    )
