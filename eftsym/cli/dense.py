"""Commands on dense networks at unit variance."""

from typing import Annotated

from typer import Exit, Option

import eftsym
from eftsym.cli.options import (
    Act,
    AtWidth,
    Backend,
    Bias,
    Depth,
    Digits,
    Json,
    OptionalAct,
    Plot,
    Scheduler,
    Seed,
    Set,
    Threads,
)
from eftsym.cli.output import answered, show, warn


def activations(json: Json = False) -> None:
    """List the activations that are known by name."""
    show(eftsym.activations(), json)


def classify(
    activation: OptionalAct = None,
    from_: Annotated[str | None, Option("--from", metavar="FILE", help="Classify every formula of a list.")] = None,
    set: Set = None,
    bias: Bias = "0",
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
    over: Annotated[str, Option(metavar="NAME=LOW:HIGH", help="A parameter of the formula, or bias, and its range.")],
    set: Set = None,
    bias: Bias = "0",
    digits: Digits = 17,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Find where the regime changes as a parameter moves."""
    show(answered(eftsym.phases, locals()), json)


def kernel(
    activation: Act,
    depth: Depth,
    at: Annotated[str, Option(metavar="U,U,…", help="Input correlations.")] = "-1,-0.5,0,0.5,0.9,0.99,1",
    set: Set = None,
    bias: Bias = "0",
    ntk: Annotated[bool, Option("--ntk", help="Add the neural tangent kernel.")] = False,
    width: AtWidth = None,
    digits: Digits = 17,
    plot: Plot = None,
    threads: Threads = None,
    backend: Backend = "auto",
    json: Json = False,
) -> None:
    """The correlation of two inputs after L layers."""
    show(answered(eftsym.kernel, locals()), json)


def verify(
    activation: Act,
    set: Set = None,
    bias: Bias = "0",
    cw: Annotated[str | None, Option(metavar="W[,W…]", help="Check this C_W, and not unit variance.")] = None,
    cb: Annotated[str | None, Option(metavar="B[,B…]", help="Check this C_b, and not unit variance.")] = None,
    variance: Annotated[str | None, Option(metavar="K0", help="With --cw or --cb: the variance of layer 0.")] = None,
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
    result = answered(eftsym.verify, locals())
    show(result, json)
    raise Exit(0 if result.passed else 1)
