"""The command that writes one page about an activation."""

from typing import Annotated

from typer import Argument, Option

import eftsym
from eftsym.cli.options import Depth, Json, Seed, Set, Threads
from eftsym.cli.output import show


def report(
    activations: Annotated[list[str], Argument(metavar="ACT...", help="One activation, or several to compare.")],
    output: Annotated[str, Option("-o", "--output", metavar="FILE.html", help="The page to write.")],
    set: Set = None,
    depth: Depth = 20,
    seed: Seed = 0,
    threads: Threads = None,
    json: Json = False,
) -> None:
    """Write one offline page with everything about an activation."""
    show(eftsym.report(activations, output=output, set=set, depth=depth, seed=seed, threads=threads), json)
