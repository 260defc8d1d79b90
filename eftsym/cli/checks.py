"""The command that checks the theory against finite networks."""

from typing import Annotated, Any

from typer import CallbackParam, Context, Exit, Option

import eftsym
from eftsym.cli.options import (
    Act,
    Backend,
    Bias,
    Channels,
    Drop,
    Header,
    Json,
    Network,
    Plot,
    Scheduler,
    Seed,
    Set,
    Shape,
    Threads,
)
from eftsym.cli.output import answered, show


def _if_typed(context: Context, parameter: CallbackParam, value: int) -> int | None:
    source = context.get_parameter_source(parameter.name or "")
    return None if source and source.name == "DEFAULT" else value


def _count(metavar: str, meaning: str) -> Any:
    """A flag whose default is the plain stack's. `verify` must see that it was left out, for a network to choose."""
    return Option(metavar=metavar, help=meaning, callback=_if_typed)


def verify(
    activation: Act,
    set: Set = None,
    bias: Bias = "0",
    cw: Annotated[str | None, Option(metavar="W[,W…]", help="Check this C_W, and not unit variance.")] = None,
    cb: Annotated[str | None, Option(metavar="B[,B…]", help="Check this C_b, and not unit variance.")] = None,
    variance: Annotated[str | None, Option(metavar="K0", help="With --cw or --cb: the variance of layer 0.")] = None,
    network: Network = None,
    input_file: Annotated[
        str | None, Option(metavar="FILE", help="With --network: check on its first examples.")
    ] = None,
    channels: Channels = None,
    shape: Shape = None,
    drop: Drop = None,
    header: Header = None,
    width: Annotated[int, _count("N", "This width and four times it are sampled; a network chooses its own.")] = 512,
    samples: Annotated[int, _count("M", "Networks for each check; a network chooses its own number.")] = 700,
    depth: Annotated[int, _count("L", "The number of activation layers, or the value of depth in --network.")] = 8,
    seed: Seed = 0,
    claim: Annotated[str | None, Option(metavar="REGIME", help="Exit 1 unless this is the regime.")] = None,
    plot: Plot = None,
    threads: Threads = None,
    backend: Backend = "auto",
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Check the theory against sampled finite networks."""
    result = answered(eftsym.verify, {name: value for name, value in locals().items() if value is not None})
    show(result, json)
    raise Exit(0 if result.passed else 1)
