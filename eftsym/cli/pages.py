"""Commands that write an HTML page."""

from typing import Annotated

from typer import Argument, Exit, Option

import eftsym
from eftsym.cli.options import Cb, Cw, Depth, Json, Network, Seed, Set, Threads
from eftsym.cli.output import answered, show

_NAME_HELP = (
    "spectral-table-1 to -4, spectral-figure-1 or -2, operator-figure-1 to -3, operator-ablations, an open problem, "
    "an erratum, or a group: spectral, operator, items, problems, errata. All by default."
)


def report(
    activations: Annotated[list[str], Argument(metavar="ACT...", help="One activation, or several to compare.")],
    output: Annotated[str, Option("-o", "--output", metavar="FILE.html", help="The page to write.")],
    set: Set = None,
    depth: Depth = 20,
    network: Network = None,
    cw: Cw = None,
    cb: Cb = None,
    seed: Seed = 0,
    threads: Threads = None,
    json: Json = False,
) -> None:
    """Write one offline page with everything about an activation."""
    flags = {**locals(), "activation": activations}
    del flags["activations"]
    show(answered(eftsym.report, flags), json)


def reproduce(
    output: Annotated[str, Option("-o", "--output", metavar="FOLDER", help="Gets index.html, pictures and tables.")],
    name: Annotated[list[str] | None, Argument(metavar="[NAME]...", help=_NAME_HELP)] = None,
    quick: Annotated[bool, Option("--quick", help="Fewer depths, panels and networks.")] = False,
    seed: Seed = 0,
    threads: Threads = None,
    json: Json = False,
) -> None:
    """Recompute the two papers' tables, figures, open problems and errata."""
    result = answered(eftsym.reproduce, locals())
    show(result, json)
    raise Exit(0 if result.passed else 1)
