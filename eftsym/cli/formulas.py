"""Commands that write formulas: as closed forms, or as compiled kernels."""

from typing import Annotated

from typer import Argument, Option

import eftsym
from eftsym.cli.options import Bias, Cb, Cw, Json, Network, OptionalAct, Output, Set
from eftsym.cli.output import answered, show, warn
from eftsym.core.errors import InputError
from eftsym.core.limits import DOUBLE_DIGITS

_TOPICS = (
    "faa-di-bruno, depth, field-variance, moment-coefficients, gegenbauer, kernel, fno-series, wick, vertex,"
    " cumulants, ntk, flow, jacobian, limit-law or network."
)


def derive(
    topic: Annotated[str, Argument(metavar="TOPIC", help=_TOPICS)],
    act: OptionalAct = None,
    activation: Annotated[str | None, Option(metavar="ACT", help="The same as the argument ACT.")] = None,
    order: Annotated[int | None, Option(metavar="N", help="The highest order: 4, or 2 for cumulants.")] = None,
    sparse: Annotated[bool, Option("--sparse", help="The case κ′(1) = 1.")] = False,
    as_published: Annotated[bool, Option("--as-published", help="fno-series as printed, uncorrected.")] = False,
    powers: Annotated[str | None, Option(metavar="P,P,…", help="The powers in a Wick moment.")] = None,
    bias: Annotated[str | None, Option(metavar="NUMBER", help="Γb, for the topics at unit variance.")] = None,
    variance: Annotated[str | None, Option(metavar="NUMBER", help="Fixes the variance K.")] = None,
    network: Network = None,
    cw: Annotated[str | None, Option(metavar="NUMBER", help="C_W, for network and jacobian.")] = None,
    cb: Annotated[str | None, Option(metavar="NUMBER", help="For network; the symbol C_b by default.")] = None,
    weight_rate: Annotated[str | None, Option(metavar="NUMBER", help="For flow: λ_W; C_W by default.")] = None,
    bias_rate: Annotated[str | None, Option(metavar="NUMBER", help="For flow: λ_b; C_b by default.")] = None,
    weights: Annotated[str | None, Option(metavar="gaussian|orthogonal", help="For jacobian.")] = None,
    dim: Annotated[int | None, Option(metavar="D", help="For limit-law: the sphere is S^D.")] = None,
    set: Set = None,
    digits: Annotated[int, Option(metavar="N", help="Digits of certified numbers, up to 100.")] = DOUBLE_DIGITS,
    steps: Annotated[bool, Option("--steps", help="Show the rules used.")] = False,
    format: Annotated[str | None, Option(metavar="text|latex|python", help="By default, as -o's name says.")] = None,
    standalone: Annotated[bool, Option("--standalone", help="A whole LaTeX document.")] = False,
    output: Output = None,
    json: Json = False,
) -> None:
    """Derive closed forms, as text, LaTeX or Python."""
    if act is not None and activation is not None:
        raise InputError("usage", "the activation is given twice: as an argument, and with --activation")
    flags = {**locals(), "activation": activation if act is None else act}
    del flags["act"]
    result = answered(eftsym.derive, flags)
    if output is None or json:
        show(result, json)
    else:
        warn(f"wrote {output}")


def generate(
    activation: OptionalAct = None,
    what: Annotated[str, Option(metavar="KIND", help="activation, moments, gegenbauer or fno-series.")] = "activation",
    order: Annotated[int | None, Option(metavar="N", help="Of moments and fno-series; 4 by default.")] = None,
    target: Annotated[str, Option(metavar="numba|cupy", help="What compiles the module.")] = "numba",
    output: Output = None,
    set: Set = None,
    bias: Bias = "0",
    network: Network = None,
    depth: Annotated[int | None, Option(metavar="L", help="The value of depth in --network.")] = None,
    cw: Cw = None,
    cb: Cb = None,
    json: Json = False,
) -> None:
    """Write a stand-alone module of compiled kernels."""
    module = answered(eftsym.generate, locals())
    for note in module.notes if output is None else ():
        warn(note)
    show(module, json)
