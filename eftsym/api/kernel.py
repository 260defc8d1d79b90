"""`kernel`: the correlation of two inputs after L layers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from eftsym.api.correlations import echo, read_correlations
from eftsym.api.finite_width import kernel_at_width, read_width
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_depth, read_digits
from eftsym.core import limits
from eftsym.files.outputs import PathLike
from eftsym.render.figures import with_plot
from eftsym.render.results.kernel import LISTED_ROWS, Kernel, KernelAccuracy, label
from eftsym.runtime import backends
from eftsym.theory.signal.kernel_values import at_exact_points, on_array


@backends.with_backend
@with_plot
def kernel(
    activation: Source,
    *,
    depth: int,
    at: ArrayLike | Sequence[Constant] = "-1,-0.5,0,0.5,0.9,0.99,1",
    set: Settings = None,
    bias: Constant = 0,
    ntk: bool = False,
    width: int | None = None,
    digits: int = 17,
    plot: PathLike | None = None,
    threads: int | None = None,
    backend: str = "auto",
) -> Kernel:
    """The kernel κ_L of the unit-variance network, and 1 − κ_L accurate relative to itself.

    >>> kernel("relu", depth=1, at=[0]).kappa.round(12)  # 1/π
    array([0.31830989])

    Text and short lists are read as exact decimals. A NumPy array is read as the doubles that it holds and gives
    doubles, so 1 − κ keeps its digits down to 1e-290 only; a large one runs on a compiled table. A CuPy array
    gives CuPy arrays. `width` adds `finite_width`: the mean kernel of such networks, to first order in 1/width.
    """
    depth, digits, exact_bias = read_depth(depth), read_digits(digits), read_bias(bias)
    if isinstance(at, list | tuple) and at and isinstance(at[0], list | tuple):
        at = np.array(at, dtype=object)
    points, width = read_correlations(at, digits), read_width(width)
    if threads is not None:
        limits.whole_number("--threads", threads, 1, limits.THREADS)
    text, analysed = read_activation(activation, set)
    if isinstance(points, list):
        values = at_exact_points(analysed, exact_bias, depth, points, ntk, digits)
    else:
        values = on_array(analysed, exact_bias, depth, points, ntk, threads)
    shape, xp = np.shape(at) if isinstance(at, np.ndarray) else np.shape(points), backends.arrays_like(at)
    listed = points if isinstance(points, list) else backends.on_host(points.reshape(-1)[:LISTED_ROWS])
    return Kernel(
        activation=text,
        bias=str(exact_bias),
        depth=depth,
        at=echo(points, digits).reshape(shape),
        kappa=xp.asarray(values.kappa).reshape(shape),
        one_minus_kappa=xp.asarray(values.gap).reshape(shape),
        ntk=None if values.ntk is None else xp.asarray(values.ntk).reshape(shape),
        method=values.method,
        accuracy=KernelAccuracy(values.kind, *values.errors),
        finite_width=kernel_at_width(analysed, exact_bias, depth, width, points, values.kappa.reshape(shape))
        if width
        else None,
        _activation=analysed,
        _bias=exact_bias,
        _labels=[label(u) for u in listed[:LISTED_ROWS]],
    )
