"""What `reproduce` returns."""

from dataclasses import dataclass, field

from eftsym.render.report import Block, Heading
from eftsym.render.results.result import OPTIONAL, Result

_VERDICTS = {None: "", True: ", confirmed", False: ", NOT confirmed"}


@dataclass(frozen=True)
class Reproduced:
    """`files` are relative to the folder. Errata and open problems have `confirmed`: the evidence's verdict."""

    name: str
    title: str
    files: tuple[str, ...]
    summary: str
    confirmed: bool | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, eq=False)
class Reproduction(Result):
    """`passed` is true when every erratum and every answer to an open problem that was asked for is confirmed."""

    output: str
    index: str
    items: tuple[Reproduced, ...]
    errata: tuple[Reproduced, ...]
    passed: bool
    quick: bool
    seed: int

    def _report(self) -> list[Block]:
        groups = {
            "Tables and figures": [each for each in self.items if each.confirmed is None],
            "The papers' open problems": [each for each in self.items if each.confirmed is not None],
            "Errata": list(self.errata),
        }
        blocks: list[Block] = []
        for heading, entries in groups.items():
            lines = [f"{each.name}{_VERDICTS[each.confirmed]}: {each.summary}" for each in entries]
            blocks += [Heading(heading), *lines] if lines else []
        return [*blocks, f"Wrote {self.index} and the files that it names in {self.output}."]
