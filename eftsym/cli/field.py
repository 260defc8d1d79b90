"""The command that draws a field on the sphere."""

from typing import Annotated

from typer import Option

import eftsym
from eftsym.cli.options import Act, Backend, Bias, Depth, Json, Seed, Set, Threads
from eftsym.cli.output import answered, show
from eftsym.core.errors import InputError


def field(
    activation: Act,
    depth: Depth,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="A picture (.png, .pdf, .svg) or a .npy.")
    ] = None,
    geometry: Annotated[
        bool, Option("--geometry", help="Add the geometry of excursion sets; -o is then optional.")
    ] = False,
    levels: Annotated[str | None, Option(metavar="T,T,…", help="Their levels: -2,-1,0,1,2 unless given.")] = None,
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
    if output is None and not geometry and levels is None:
        raise InputError("usage", "give -o FILE for the draw, or --geometry for its excursion sets")
    show(answered(eftsym.field, locals()), json)
