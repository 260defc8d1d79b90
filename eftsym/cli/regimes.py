"""Commands on the regime of an activation."""

from typing import Annotated

from typer import Option

import eftsym
from eftsym.cli.options import (
    Act,
    Bias,
    Cb,
    Cw,
    Digits,
    Json,
    Network,
    OptionalAct,
    Plot,
    Scheduler,
    Set,
)
from eftsym.cli.output import answered, show, warn


def classify(
    activation: OptionalAct = None,
    from_: Annotated[str | None, Option("--from", metavar="FILE", help="Classify every formula of a list.")] = None,
    set: Set = None,
    bias: Bias = "0",
    network: Network = None,
    cw: Cw = None,
    cb: Cb = None,
    digits: Digits = 17,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Prove the regime of an activation, and give its gain."""
    result = answered(eftsym.classify, locals())
    for row in getattr(result, "results", ()):
        if hasattr(row, "error"):
            warn(f"{from_}, line {row.line}: {row.error['message']}")
    show(result, json)


def phases(
    activation: Act,
    over: Annotated[str, Option(metavar="NAME=LOW:HIGH", help="A parameter, bias, cw or cb, and its range.")],
    set: Set = None,
    bias: Bias = "0",
    network: Network = None,
    cw: Cw = None,
    cb: Cb = None,
    digits: Digits = 17,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Find where the regime changes as a parameter moves."""
    show(answered(eftsym.phases, locals()), json)
