"""κ_L on large arrays: the one-layer map as data, iterated by a compiled kernel into one table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
import sympy
from flint import arb
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.codegen.layer_map import LayerMapData
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.numerics.interpolation import Interpolant, fit
from eftsym.numerics.wide import Correlation
from eftsym.runtime.layer_maps import iterate
from eftsym.runtime.tables import CorrelationTable
from eftsym.theory.signal.correlation.graph_kernel import gaps_on_array, graph_kernel
from eftsym.theory.signal.depth_kernel import DepthKernel, KernelValue, binary_correlation

SMALLEST_GAP = 1e-290
"""A table holds doubles: below this, 1 − κ is accurate absolutely and not relative to itself."""

_FIRST_GAPS = [1 / 32, 1 / 8, 1 / 2, 1]
_GRADED_PIECES = 64
_BITS = 256
_PROBES = (-1.0, -0.6, 0.3, 0.95, 1 - 2.0**-40)


def _correlation(distance: arb, sign: int) -> Correlation:
    near = Correlation.from_gap(distance)
    return near if sign > 0 else Correlation(-near.value, near.rise, near.gap)


@lru_cache(maxsize=64)
def layer_map_data(activation: Activation, bias: sympy.Expr) -> LayerMapData:
    kernel = DepthKernel(activation, bias)
    with precision(_BITS):
        power = 2.0 if kernel.is_flat else float(kernel.layer.power)
        start = kernel.step(_correlation(arb(0), -1))[0]
        edges = [0.0, *np.sqrt(_FIRST_GAPS)]
        if not kernel.is_flat and kernel.layer.upper.logarithmic:
            edges[:1] = edges[1] * 2.0 ** np.arange(-_GRADED_PIECES, 0)

        def side(sign: int) -> Interpolant:
            def change(r: float) -> float:
                gap = kernel.step(_correlation(arb(r) ** 2, sign))[0].gap
                return float((gap if sign > 0 else start.gap - gap) / arb(r) ** power)

            scale = float(kernel.step(binary_correlation(0.0))[0].gap)
            table = fit(lambda roots: np.array([change(r) for r in roots]), np.array(edges), DOUBLES, scale)
            if edges[0] == 0:
                return table
            level = np.eye(DOUBLES.nodes, 1) * change(edges[0])
            return Interpolant(np.array([0, *table.edges]), np.array([level, *table.coefficients]), table.error)

        return LayerMapData(power, float(bias), float(1 - bias), side(1), side(-1), float(start.gap), float(start.rise))


@dataclass(frozen=True)
class KernelTable:
    """From 1 − κ on arrays at u = ±(1 − distance), and from the uncompiled map at one correlation."""

    gaps: Callable[[Array, bool], Array]
    value: Callable[[Correlation], KernelValue]

    @cached_property
    def kappa(self) -> CorrelationTable:
        return CorrelationTable.fit(self.gaps)

    @cached_property
    def _largest_ntk(self) -> float:
        return float(self.value(binary_correlation(1.0)).ntk)

    @property
    def holds_ntk(self) -> bool:
        """The NTK is largest at u = 1, where it may pass the range of a double."""
        return 1e-100 < self._largest_ntk < 1e100

    def ntk(self, u: ArrayLike, threads: int | None = None) -> Array:
        values = self._scaled_ntk(u, threads)[1]
        values *= self._largest_ntk
        return values

    @cached_property
    def _scaled_ntk(self) -> CorrelationTable:
        """A table holds nothing above 2."""

        def values(distances: Array, negative: bool) -> Array:
            with precision(_BITS):
                starts = [_correlation(arb(distance), -1 if negative else 1) for distance in distances.ravel()]
            return np.reshape([float(self.value(start).ntk) for start in starts], distances.shape)

        return CorrelationTable.fit(lambda t, negative: values(t, negative) / self._largest_ntk)

    def probes(self, ntk: bool) -> list[KernelValue]:
        """The table at a few points, as balls that also hold what the uncompiled map gives there."""
        found = []
        for u, gap in zip(_PROBES, self.kappa(np.array(_PROBES))[1], strict=True):
            value = self.value(binary_correlation(u))
            both = value.gap.union(arb(gap, gap * self.kappa.error)) if gap > SMALLEST_GAP else arb(0)
            tangent = value.ntk.union(arb(float(self.ntk(u)))) if ntk else value.ntk
            found.append(KernelValue(1 - both, both, tangent))
        return found


@lru_cache(maxsize=32)
def kernel_table(activation: Activation, bias: sympy.Expr, depth: int) -> KernelTable:
    def gaps(distances: Array, negative: bool) -> Array:
        return iterate(layer_map_data(activation, bias), distances, negative, depth)

    return KernelTable(gaps, partial(DepthKernel(activation, bias).value, depth=depth))


@lru_cache(maxsize=32)
def graph_table(model: Model) -> KernelTable:
    kernel = graph_kernel(model)
    return KernelTable(partial(gaps_on_array, kernel.steps), kernel.value)
