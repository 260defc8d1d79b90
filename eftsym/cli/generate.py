"""The command that writes stand-alone modules."""

from typing import Annotated

from typer import Option

import eftsym
from eftsym.cli.options import Act, Bias, Json, Output, Set
from eftsym.cli.output import show


def generate(
    activation: Act,
    target: Annotated[str, Option(metavar="numba", help="What compiles the module.")] = "numba",
    output: Output = None,
    set: Set = None,
    bias: Bias = "0",
    json: Json = False,
) -> None:
    """Write a stand-alone module of compiled kernels."""
    show(eftsym.generate(activation, target=target, output=output, set=set, bias=bias), json)
