"""Commands on networks at any initialization."""

from typing import Annotated

from typer import Option

import eftsym
from eftsym.cli.options import Act, Channels, Drop, Header, Json, Network, OptionalDepth, Output, Plot, Set, Shape
from eftsym.cli.output import answered, show, warn


def propagate(
    activation: Act,
    depth: OptionalDepth = None,
    cw: Annotated[str, Option(metavar="W[,W…]", help="C_W, the weights' variance times fan-in; or one a layer.")] = "1",
    cb: Annotated[str, Option(metavar="B[,B…]", help="C_b, the biases' variance; or one a layer.")] = "0",
    variance: Annotated[str, Option(metavar="K0", help="The variance of layer 0, or of a network's inputs.")] = "1",
    order: Annotated[int | None, Option(metavar="N", help="Add the variance's cumulants through 1/n^N.")] = None,
    ntk: Annotated[bool, Option("--ntk", help="Add the NTK, and its terms in 1/n.")] = False,
    weight_rate: Annotated[str | None, Option(metavar="R[,R…]", help="For --ntk: λ_W; C_W by default.")] = None,
    bias_rate: Annotated[str | None, Option(metavar="R[,R…]", help="For --ntk: λ_b; C_b by default.")] = None,
    width: Annotated[int | None, Option(metavar="N", help="Add the law of the variance at this width.")] = None,
    jacobian: Annotated[bool, Option("--jacobian", help="Add the moments of the Jacobian's spectrum.")] = False,
    weights: Annotated[str | None, Option(metavar="gaussian|orthogonal", help="For --jacobian.")] = None,
    network: Network = None,
    correlation: Annotated[
        str | None, Option(metavar="U", help="That of a network's two inputs; 0 by default.")
    ] = None,
    input_file: Annotated[str | None, Option(metavar="X", help="Real inputs, of which a few are followed.")] = None,
    channels: Channels = None,
    shape: Shape = None,
    drop: Drop = None,
    header: Header = None,
    seed: Annotated[int, Option(help="For a network that has to be sampled.")] = 0,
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
    network: Network = None,
    depth: Annotated[
        int | None, Option(metavar="L", help="For shape: the number of activation layers, or depth in --network.")
    ] = None,
    shaping: Annotated[str | None, Option(metavar="tat|dks", help="For shape; tat by default.")] = None,
    tau: Annotated[str | None, Option(metavar="NUMBER", help="For tat: the network's κ″(1); 0.3 by default.")] = None,
    zeta: Annotated[str | None, Option(metavar="NUMBER", help="For dks: the network's κ′(1); 1.5 by default.")] = None,
    eta: Annotated[
        str | None, Option(metavar="NUMBER", help="For tat of a rectifier: the network's κ(0); 0.9 by default.")
    ] = None,
    set: Set = None,
    plot: Plot = None,
    format: Annotated[str | None, Option(metavar="text|latex", help="By default, as -o's name says.")] = None,
    standalone: Annotated[bool, Option("--standalone", help="A whole LaTeX document.")] = False,
    output: Output = None,
    json: Json = False,
) -> None:
    """Find an initialization at which a deep network trains."""
    result = answered(eftsym.init, locals())
    if output is None or json:
        show(result, json)
    else:
        warn(f"wrote {output}")
