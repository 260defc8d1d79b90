"""What `kernel` returns."""

import math
from dataclasses import dataclass, field

import numpy as np
import sympy

from eftsym.certify.balls import exact_scalar
from eftsym.core.limits import DOUBLE_DIGITS
from eftsym.core.scalar import Kind
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.render.figures import Figure, correlation_grid, saved
from eftsym.render.kernel_plots import Corrections, kernel_figure
from eftsym.render.phrases import shown
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.finite_width import KernelAtWidth, kernel_width_blocks
from eftsym.render.results.on_sphere import OfNetwork, title_of
from eftsym.render.results.result import OPTIONAL
from eftsym.runtime import backends
from eftsym.theory.signal.correlation.graph_kernel import gaps_on_array
from eftsym.theory.signal.depth_kernel import DepthKernel, binary_correlation
from eftsym.theory.signal.kernel_values import of_model, on_array
from eftsym.theory.signal.width_terms import width_terms
from eftsym.theory.sphere.graph_network import GraphNetwork
from eftsym.theory.sphere.network import CalibratedStack

LISTED_ROWS = 40
_PLOTTED_INPUTS = (-0.5, 0.0, 0.9, 0.999)
_CORRECTED_POINTS, _CORRECTED_STEPS = (9, 61), 20_000
"""The fewest and the most points of a curve of terms in 1/n, and the points times layers that it aims at."""


@dataclass(frozen=True)
class KernelAccuracy:
    """The largest error in each array: absolute in κ, and relative in 1 − κ and in max(1, |NTK|)."""

    kind: Kind
    kappa: float | str
    one_minus_kappa: float | str
    ntk: float | str | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, eq=False)
class Kernel(OfNetwork):
    """κ_L at the correlations `at`. The arrays have the shape of `at`."""

    depth: int
    at: Array
    kappa: Array
    one_minus_kappa: Array
    ntk: Array | None = field(metadata=OPTIONAL)
    method: str
    accuracy: KernelAccuracy
    finite_width: KernelAtWidth | None = field(metadata=OPTIONAL)
    _network: CalibratedStack | GraphNetwork = field(repr=False)
    _labels: list[str] = field(repr=False)

    def plot(self, output: PathLike | None = None) -> Figure:
        """κ at several depths up to this one, and 1 − κ by layer; and the NTK and the terms in 1/n, if asked for."""
        network, grid = self._network, correlation_grid()
        depths = sorted({round(self.depth ** (step / 4)) for step in range(5)} if self.depth else {0})
        starts = map(binary_correlation, _PLOTTED_INPUTS)
        if isinstance(network, GraphNetwork):
            curves = {each.depth: 1 - gaps_on_array(each.steps, 1 - grid, False) for each in network.at_depths(depths)}
            gaps = [network.kernel.gaps_by_block(start) for start in starts]
        else:
            activation, bias = network.activation, network.bias
            curves = {depth: on_array(activation, bias, depth, grid, False, None).kappa for depth in depths}
            gaps = [[each.gap for each in DepthKernel(activation, bias).orbit(start, self.depth)] for start in starts]
        log_gaps = {
            u: np.array([float(gap.log_base(10)) for gap in row]) for u, row in zip(_PLOTTED_INPUTS, gaps, strict=True)
        }
        tangents = self._tangents(grid, depths)
        return saved(kernel_figure(title_of(self), grid, curves, log_gaps, tangents, self._corrections()), output)

    def _tangents(self, grid: Array, depths: list[int]) -> dict[int, Array]:
        if self.ntk is None:
            return {}
        if isinstance(network := self._network, GraphNetwork):
            stages = network.at_depths(depths)
            found = {each.depth: of_model(each.finite_model, grid, True, DOUBLE_DIGITS, None) for each in stages}
        else:
            found = {depth: on_array(network.activation, network.bias, depth, grid, True, None) for depth in depths}
        return {depth: backends.on_host(values.ntk) for depth, values in found.items()}

    def _corrections(self) -> Corrections | None:
        if self.finite_width is None or isinstance(network := self._network, GraphNetwork):
            return None
        width, count = self.finite_width.width, np.clip(_CORRECTED_STEPS // (self.depth + 1), *_CORRECTED_POINTS)
        grid = correlation_grid(int(count) | 1)
        terms = width_terms(network.activation, network.bias, self.depth, width, grid, self.ntk is not None)
        return Corrections(self.depth, width, grid, terms)

    def _report(self) -> list[Block]:
        columns = [self.kappa, self.one_minus_kappa, *([] if self.ntk is None else [self.ntk])]
        error = max(float(self.accuracy.one_minus_kappa), float(self.accuracy.ntk or 0), 1e-16)
        digits = math.floor(-math.log10(min(error, 1)))
        listed = (backends.on_host(part.reshape(-1)[:LISTED_ROWS]) for part in columns)
        rows = [(u, *(shown(each, digits) for each in row)) for u, *row in zip(self._labels, *listed, strict=True)]
        return [
            Heading(f"{title_of(self)}, depth {self.depth}"),
            Table(rows, ("u", "κ_L(u)", "1 − κ_L(u)", "NTK")[: 1 + len(columns)]),
            *([f"… and {self.at.size - len(rows):,} more rows."] if self.at.size > len(rows) else []),
            f"By {self.method}. The {self.accuracy.kind} error is {self.accuracy.kappa} in κ, and "
            f"{self.accuracy.one_minus_kappa} of 1 − κ.",
            *kernel_width_blocks(self.finite_width, self._labels),
        ]


def label(u: sympy.Expr | float) -> str:
    """Inputs too near ±1 for a double are told apart by their distance from it."""
    if isinstance(u, float) or not 0 < 1 - abs(u) < 1e-14:
        return repr(float(u))
    return f"{'1 − ' if u > 0 else '−1 + '}{exact_scalar(1 - abs(u), 3)}"
