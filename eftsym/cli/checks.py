"""The command that checks the theory against finite networks."""

from typing import Annotated

from typer import Context, Exit, Option

import eftsym
from eftsym.cli.options import (
    Act,
    Backend,
    Bias,
    Channels,
    Depth,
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


def verify(
    context: Context,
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
    width: Annotated[int, Option(metavar="N", help="Networks of this width and four times it are sampled.")] = 512,
    samples: Annotated[int, Option(metavar="M", help="Networks for each check.")] = 700,
    depth: Depth = 8,
    seed: Seed = 0,
    claim: Annotated[str | None, Option(metavar="REGIME", help="Exit 1 unless this is the regime.")] = None,
    plot: Plot = None,
    threads: Threads = None,
    backend: Backend = "auto",
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Check the theory against sampled finite networks."""
    flags = dict(locals())
    # A network chooses the width and the samples that were not typed.
    typed = {name for name in flags if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"}
    result = answered(eftsym.verify, {name: flags[name] for name in typed})
    show(result, json)
    raise Exit(0 if result.passed else 1)
