"""Commands on dense networks at any initialization."""

from typing import Annotated

from typer import Argument, Option

import eftsym
from eftsym.cli.options import Act, Backend, Depth, Drop, Header, Json, Output, Plot, Scheduler, Set, Threads
from eftsym.cli.output import answered, show

_PER_LAYER = "One number, or L + 1 of them, the input layer first."


def propagate(
    activation: Act,
    depth: Depth,
    cw: Annotated[str, Option(metavar="W[,W…]", help="C_W, the weights' variance times fan-in; or one a layer.")] = "1",
    cb: Annotated[str, Option(metavar="B[,B…]", help="C_b, the biases' variance; or one a layer.")] = "0",
    variance: Annotated[str, Option(metavar="K0", help="The variance of layer 0.")] = "1",
    set: Set = None,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Follow the variance through the layers: do signals die, explode or survive?"""
    show(answered(eftsym.propagate, locals()), json)


def init(
    activation: Act,
    method: Annotated[
        str, Option(metavar="edge|point|shape", help="The edge of chaos, the critical points, or kernel shaping.")
    ] = "edge",
    cb: Annotated[str | None, Option(metavar="B", help="For edge: the biases' variance C_b; 0 by default.")] = None,
    depth: Annotated[int | None, Option(metavar="L", help="For shape: the number of activation layers.")] = None,
    shaping: Annotated[str | None, Option(metavar="tat|dks", help="For shape; tat by default.")] = None,
    tau: Annotated[str | None, Option(metavar="NUMBER", help="For tat: the network's κ″(1); 0.3 by default.")] = None,
    zeta: Annotated[str | None, Option(metavar="NUMBER", help="For dks: the network's κ′(1); 1.5 by default.")] = None,
    set: Set = None,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Find an initialization at which a deep network trains."""
    show(answered(eftsym.init, locals()), json)


def gram(
    activation: Act,
    x: Annotated[str, Argument(metavar="X", help="Inputs, one in each row: .npy, .npz or CSV.")],
    depth: Depth,
    y: Annotated[str | None, Argument(metavar="[Y]", help="A second set of inputs; X by default.")] = None,
    set: Set = None,
    cw: Annotated[
        str | None, Option(metavar="W", help=f"The weights' variance C_W, 1 by default. {_PER_LAYER}")
    ] = None,
    cb: Annotated[str | None, Option(metavar="B", help=f"The biases' variance C_b, 0 by default. {_PER_LAYER}")] = None,
    ntk: Annotated[bool, Option("--ntk", help="Add the neural tangent kernel.")] = False,
    calibrate: Annotated[
        bool, Option("--calibrate", help="Scale the rows to the sphere, and use unit variance.")
    ] = False,
    bias: Annotated[str | None, Option(metavar="NUMBER", help="Γb, with --calibrate.")] = None,
    drop: Drop = None,
    header: Header = None,
    dtype: Annotated[str, Option(metavar="float64|float32", help="How the result is stored.")] = "float64",
    output: Output = None,
    threads: Threads = None,
    backend: Backend = "auto",
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """NNGP and NTK matrices between the rows of X and Y."""
    show(answered(eftsym.gram, locals()), json)
