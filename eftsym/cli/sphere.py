"""Commands on the spectral law of a network's field on the sphere."""

from typing import Annotated

from typer import Option

import eftsym
from eftsym.cli.options import Act, AtWidth, Backend, Bias, Digits, Json, Plot, Set
from eftsym.cli.output import answered, show

Depths = Annotated[str, Option(metavar="L[,L,…]", help="The number of activation layers; several give a table.")]
Dim = Annotated[int, Option(metavar="D", help="The sphere S^D, whose points have D + 1 coordinates.")]


def spectrum(
    activation: Act,
    depth: Depths,
    dim: Annotated[str, Option(metavar="D", help="The sphere S^D, in D + 1 coordinates; inf for the limit.")] = "2",
    lmax: Annotated[int, Option(metavar="N", help="The highest degree whose mass is listed.")] = 32,
    alpha: Annotated[str | None, Option(metavar="A,A,…", help="Give the supports that leave out these shares.")] = None,
    width: AtWidth = None,
    set: Set = None,
    bias: Bias = "0",
    digits: Digits = 17,
    plot: Plot = None,
    backend: Backend = "auto",
    json: Json = False,
) -> None:
    """The angular power spectrum, and the effective support and dimension."""
    show(answered(eftsym.spectrum, locals()), json)


def moments(
    activation: Act,
    depth: Depths,
    dim: Dim = 2,
    order: Annotated[int, Option(metavar="N", help="Derivatives up to this order, and moments up to twice it.")] = 2,
    set: Set = None,
    bias: Bias = "0",
    digits: Digits = 17,
    plot: Plot = None,
    backend: Backend = "auto",
    json: Json = False,
) -> None:
    """Moments of the spectrum, and variances of the field's derivatives."""
    show(answered(eftsym.moments, locals()), json)
