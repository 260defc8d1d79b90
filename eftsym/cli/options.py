"""Flags that several commands share."""

from typing import Annotated

from typer import Argument, Option

_ACTIVATION_HELP = "A name (gelu), or a formula in x in Python, mathematics or LaTeX."

Act = Annotated[str, Argument(metavar="ACT", help=_ACTIVATION_HELP)]
OptionalAct = Annotated[str | None, Argument(metavar="ACT", help=_ACTIVATION_HELP)]
Set = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="A value for a parameter; repeatable.")]
Bias = Annotated[str, Option(metavar="NUMBER", help="Γb, the bias's share of the unit variance.")]
Depth = Annotated[int, Option(metavar="L", help="The number of activation layers.")]
OptionalDepth = Annotated[
    int | None, Option(metavar="L", help="The number of activation layers, or the value of depth in --network.")
]
Network = Annotated[
    str | None, Option(metavar="TEXT|NAME|FILE", help="The architecture, if not a plain stack; see eftsym networks.")
]
Cw = Annotated[str | None, Option(metavar="W", help="With --network: C_W where a layer has none; 1 by default.")]
Cb = Annotated[str | None, Option(metavar="B", help="With --network: C_b where a layer has none; 0 by default.")]
Channels = Annotated[
    str | None, Option(metavar="last|first|none", help="The axis of the channels in arrays of images; last by default.")
]
Shape = Annotated[str | None, Option(metavar="N,N,…", help="Fold each row of a table into this shape, as 28,28,1.")]
Digits = Annotated[int, Option(metavar="N", help="Significant digits, up to 1000.")]
AtWidth = Annotated[int | None, Option(metavar="N", help="Add the correction in 1/N for networks of this width.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same bits.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use; all cores by default.")]
Backend = Annotated[str, Option(metavar="auto|numba|cupy", help="auto takes a GPU, if one works, for large jobs.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS|local", help="Spread the work over a Dask cluster.")]
Drop = Annotated[
    list[str] | None, Option("--drop", metavar="A,B", help="Columns to leave out, by name or by number from 1.")
]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether a table's first row names the columns; by default its form decides."),
]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw a picture: .png, .pdf, .svg or .eps.")]
Output = Annotated[str | None, Option("-o", "--output", metavar="FILE", help="The file to write.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of a report.")]
