"""What `networks` returns."""

import textwrap
from dataclasses import dataclass

from eftsym.render.report import Block, Code
from eftsym.render.results.result import Result

_NAME_WIDTH, _LINE_WIDTH = 12, 76


@dataclass(frozen=True)
class NamedNetwork:
    name: str
    text: str
    summary: str


@dataclass(frozen=True, eq=False)
class NetworkCatalogue(Result):
    networks: tuple[NamedNetwork, ...]

    def _report(self) -> list[Block]:
        return [
            Code("\n\n".join(map(_lines, self.networks))),
            "A name stands for its text, and any other text works too. act() is the command's activation.",
        ]


def _lines(entry: NamedNetwork) -> str:
    indent = " " * _NAME_WIDTH
    text = textwrap.fill(entry.text, _LINE_WIDTH, initial_indent=indent, subsequent_indent=indent)
    return f"{entry.name:{_NAME_WIDTH}}{entry.summary}\n{text}"
