"""The command that draws a field on the sphere."""

from typing import Annotated

from typer import Option

import eftsym
from eftsym.cli.options import Act, Backend, Bias, Depth, Json, Seed, Set, Threads
from eftsym.cli.output import show


def field(
    activation: Act,
    depth: Depth,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="A picture (.png, .pdf, .svg) or a .npy.")],
    width: Annotated[int | None, Option(metavar="N", help="A real network of this width, not the limit.")] = None,
    rows: Annotated[int | None, Option(metavar="R", help="Rows of the grid: 512, or 128 with --width.")] = None,
    seed: Seed = 0,
    set: Set = None,
    bias: Bias = "0",
    threads: Threads = None,
    backend: Backend = "auto",
    json: Json = False,
) -> None:
    """Draw the random field of a network on the sphere."""
    drawn = eftsym.field(
        activation,
        depth=depth,
        width=width,
        rows=rows,
        seed=seed,
        output=output,
        set=set,
        bias=bias,
        threads=threads,
        backend=backend,
    )
    show(drawn, json)
