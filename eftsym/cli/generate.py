"""The command that writes stand-alone modules."""

from typing import Annotated

from typer import Option

import eftsym
from eftsym.cli.options import Bias, Json, OptionalAct, Output, Set
from eftsym.cli.output import answered, show, warn


def generate(
    activation: OptionalAct = None,
    what: Annotated[str, Option(metavar="KIND", help="activation, moments, gegenbauer or fno-series.")] = "activation",
    order: Annotated[int | None, Option(metavar="N", help="Of moments and fno-series; 4 by default.")] = None,
    target: Annotated[str, Option(metavar="numba|cupy", help="What compiles the module.")] = "numba",
    output: Output = None,
    set: Set = None,
    bias: Bias = "0",
    json: Json = False,
) -> None:
    """Write a stand-alone module of compiled kernels."""
    module = answered(eftsym.generate, locals())
    for note in module.notes if output is None else ():
        warn(note)
    show(module, json)
