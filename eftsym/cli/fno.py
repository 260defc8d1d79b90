"""The command on Fourier neural operators."""

from typing import Annotated

from typer import Exit, Option

import eftsym
from eftsym.cli.options import Act, Backend, Depth, Drop, Header, Json, Plot, Scheduler, Seed, Set, Threads
from eftsym.cli.output import answered, show, warn


def fno(
    activation: Act,
    kmax: Annotated[int, Option(metavar="K", help="The cut-off on each component of the wavenumber.")],
    depth: Depth,
    grid: Annotated[str | None, Option(metavar="N[,N[,N]]", help="Points on each periodic axis.")] = None,
    set: Set = None,
    cr: Annotated[str, Option(metavar="FORMULA", help="C_R, the variance of the spectral weights, in f.")] = "1",
    cr0: Annotated[str | None, Option(metavar="NUMBER", help="C_R at f = 0, in place of the formula.")] = None,
    cw: Annotated[str, Option(metavar="NUMBER", help="C_W, the variance of the pointwise weights.")] = "0",
    cb: Annotated[str, Option(metavar="NUMBER", help="C_b, the variance of the bias.")] = "0",
    residual: Annotated[str, Option(metavar="GAMMA", help="γ, the square of the skip weight.")] = "0",
    input: Annotated[
        str | None, Option(metavar="FORMULA", help="The input's spectrum, in f; by default a Gaussian of variance 1.")
    ] = None,
    input_file: Annotated[str | None, Option(metavar="FILE", help="Real inputs, of shape (channels, grid…).")] = None,
    drop: Drop = None,
    header: Header = None,
    as_published: Annotated[bool, Option("--as-published", help="Add the paper's series, at --width.")] = False,
    order: Annotated[int | None, Option(metavar="N", help="Its order: a polynomial's degree, or 7.")] = None,
    vertex: Annotated[bool, Option("--vertex", help="Add the four-point vertex U(f,f).")] = False,
    critical: Annotated[
        bool, Option("--critical", help="Add the critical scale of C_R, and the C_R that keeps the input's spectrum.")
    ] = False,
    verify: Annotated[bool, Option("--verify", help="Check the theory against sampled networks.")] = False,
    width: Annotated[int | None, Option(metavar="N", help="Channels; --verify takes 64, and four times that.")] = None,
    samples: Annotated[int | None, Option(metavar="M", help="Networks for each check; up to 400 by default.")] = None,
    seed: Seed = 0,
    plot: Plot = None,
    threads: Threads = None,
    backend: Backend = "auto",
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Spectra, susceptibilities and criticality of a Fourier neural operator."""
    result = answered(eftsym.fno, locals())
    for note in result.notes if json else ():
        warn(note)
    show(result, json)
    raise Exit(1 if result.passed is False else 0)
