"""The command for kernel matrices."""

from typing import Annotated

from typer import Argument, Option

import eftsym
from eftsym.cli.options import (
    Act,
    Backend,
    Channels,
    Drop,
    Header,
    Json,
    Network,
    OptionalDepth,
    Output,
    Scheduler,
    Set,
    Shape,
    Threads,
)
from eftsym.cli.output import answered, show

_PER_LAYER = "One number, or L + 1 of them, the input layer first."


def gram(
    activation: Act,
    x: Annotated[str, Argument(metavar="X", help="Inputs, one in each row, or images: .npy, .npz or CSV.")],
    y: Annotated[str | None, Argument(metavar="[Y]", help="A second set of inputs; X by default.")] = None,
    depth: OptionalDepth = None,
    network: Network = None,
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
    channels: Channels = None,
    shape: Shape = None,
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
