"""`kernel`: the correlation of two inputs after L layers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.api.correlations import echo, label, read_correlations
from eftsym.api.finite_width import kernel_at_width, read_width
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_depth, read_digits
from eftsym.core import limits
from eftsym.core.scalar import Kind
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.render.dense_plots import kernel_figure
from eftsym.render.figures import correlation_grid, saved, with_plot
from eftsym.render.phrases import network_title, shown
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.finite_width import KernelAtWidth, kernel_width_blocks
from eftsym.render.results.result import OPTIONAL, Computed
from eftsym.runtime import backends
from eftsym.theory.signal.depth_kernel import DepthKernel, binary_correlation
from eftsym.theory.signal.kernel_values import at_exact_points, on_array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_LISTED_ROWS = 40
_PLOTTED_INPUTS = (-0.5, 0.0, 0.9, 0.999)


@dataclass(frozen=True)
class KernelAccuracy:
    """The largest error in each array: absolute in κ, and relative in 1 − κ and in max(1, |NTK|)."""

    kind: Kind
    kappa: float | str
    one_minus_kappa: float | str
    ntk: float | str | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, eq=False)
class Kernel(Computed):
    """κ_L at the correlations `at`. The arrays have the shape of `at`."""

    activation: str
    bias: str
    depth: int
    at: Array
    kappa: Array
    one_minus_kappa: Array
    ntk: Array | None = field(metadata=OPTIONAL)
    method: str
    accuracy: KernelAccuracy
    finite_width: KernelAtWidth | None = field(metadata=OPTIONAL)
    _activation: Activation = field(repr=False)
    _labels: list[str] = field(repr=False)

    def plot(self, output: PathLike | None = None) -> "Figure":
        """κ at several depths up to this one, and how 1 − κ moves from layer to layer."""
        bias = read_bias(self.bias)
        grid = correlation_grid()
        depths = sorted({round(self.depth ** (step / 4)) for step in range(5)} if self.depth else {0})
        curves = {depth: on_array(self._activation, bias, depth, grid, False, None).kappa for depth in depths}
        network = DepthKernel(self._activation, bias)
        log_gaps = {
            u: np.array([float(value.gap.log_base(10)) for value in network.orbit(binary_correlation(u), self.depth)])
            for u in _PLOTTED_INPUTS
        }
        return saved(kernel_figure(network_title(self.activation, self.bias), grid, curves, log_gaps), output)

    def _report(self) -> list[Block]:
        columns = [self.kappa, self.one_minus_kappa, *([] if self.ntk is None else [self.ntk])]
        error = max(float(self.accuracy.one_minus_kappa), float(self.accuracy.ntk or 0), 1e-16)
        digits = math.floor(-math.log10(min(error, 1)))
        rows = [
            (u, *(shown(entry, digits) for entry in entries))
            for u, *entries in zip(
                self._labels, *(backends.on_host(part.reshape(-1)[:_LISTED_ROWS]) for part in columns), strict=True
            )
        ]
        return [
            Heading(f"{network_title(self.activation, self.bias)}, depth {self.depth}"),
            Table(rows, ("u", "κ_L(u)", "1 − κ_L(u)", "NTK")[: 1 + len(columns)]),
            *([f"… and {self.at.size - len(rows):,} more rows."] if self.at.size > len(rows) else []),
            f"By {self.method}. The {self.accuracy.kind} error is {self.accuracy.kappa} in κ, and "
            f"{self.accuracy.one_minus_kappa} of 1 − κ.",
            *kernel_width_blocks(self.finite_width, self._labels),
        ]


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
    listed = points if isinstance(points, list) else backends.on_host(points.reshape(-1)[:_LISTED_ROWS])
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
        _labels=[label(u) for u in listed[:_LISTED_ROWS]],
    )
