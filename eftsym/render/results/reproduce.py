"""What `reproduce` returns."""

from dataclasses import dataclass, field

from eftsym.render.report import Block, Heading
from eftsym.render.results.result import OPTIONAL, Result


@dataclass(frozen=True)
class Reproduced:
    """`files` are relative to the folder. Only an erratum has `confirmed`: whether its evidence bears it out."""

    name: str
    title: str
    files: tuple[str, ...]
    summary: str
    confirmed: bool | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, eq=False)
class Reproduction(Result):
    """`passed` is true when every erratum that was asked for is confirmed."""

    output: str
    index: str
    items: tuple[Reproduced, ...]
    errata: tuple[Reproduced, ...]
    passed: bool
    quick: bool
    seed: int

    def _report(self) -> list[Block]:
        blocks: list[Block] = [Heading("Tables and figures")] if self.items else []
        blocks += [f"{each.name}: {each.summary}" for each in self.items]
        blocks += [Heading("Errata")] if self.errata else []
        blocks += [f"{each.name}, {'' if each.confirmed else 'NOT '}confirmed: {each.summary}" for each in self.errata]
        return [*blocks, f"Wrote {self.index} and the files that it names in {self.output}."]
