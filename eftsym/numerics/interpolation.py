"""Adaptive piecewise Chebyshev interpolation of functions with one or more components."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from flint import arb

from eftsym.certify.balls import precision
from eftsym.core.errors import UndecidedError
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array, Number
from eftsym.numerics.chebyshev import chebyshev_grid, clenshaw, double_cosines, halve_panels, to_series

_MOST_PANELS = 6_000
_PANELS_IN_A_CALL = 256  # Some functions take memory in proportion to their points.
_CROWDED_PANEL = 1_000  # With this many points to a panel, one matrix product for each is quicker.
_WIDE_FUNCTION = 32  # So it is with this many components.
_TOLERANCE = 24
_ROUNDING_CEILING = 2.0**7
_NOISE_CEILING = 2.0**22


@dataclass(frozen=True)
class Interpolant:
    """`coefficients` has the shape (panels, terms, components). `error` is relative to the scale of the fit."""

    edges: Array
    coefficients: Array
    error: float

    @cached_property
    def _inner_edges(self) -> list[float]:
        return [float(edge) for edge in self.edges[1:-1]]

    @cached_property
    def _as_lists(self) -> tuple[list[Number], list[list[list[Number]]]]:
        return self.edges.tolist(), self.coefficients.transpose(0, 2, 1).tolist()

    def __call__(self, points: Array) -> Array:
        """Values of shape (points, components)."""
        panels = np.searchsorted(self._inner_edges, points.astype(float), side="right")
        low, high = self.edges[panels], self.edges[panels + 1]
        positions = (2 * points - low - high) / (high - low)
        is_wide = self.coefficients.shape[2] >= _WIDE_FUNCTION
        if (len(points) < _CROWDED_PANEL * len(self.coefficients) and not is_wide) or self.coefficients.dtype == object:
            return clenshaw(self.coefficients[panels].swapaxes(0, 1), positions[:, None])
        values = np.empty((len(points), self.coefficients.shape[2]))
        for panel, coefficients in enumerate(self.coefficients):
            inside = np.flatnonzero(panels == panel)
            values[inside] = np.polynomial.chebyshev.chebvander(positions[inside], len(coefficients) - 1) @ coefficients
        return values

    def at(self, point: Number) -> list[Number]:
        """The same at one point, without NumPy's overhead."""
        edges, coefficients = self._as_lists
        panel = bisect_right(self._inner_edges, float(point))
        low, high = edges[panel], edges[panel + 1]
        return [clenshaw(component, (2 * point - low - high) / (high - low)) for component in coefficients[panel]]


def fit(
    function: Callable[[Array], Array],
    edges: Array,
    arithmetic: Arithmetic = DOUBLES,
    scale: Number = 0,
    importance: Callable[[float, float], float] = lambda low, high: 1.0,
    *,
    terms: int | None = None,
    tolerance: float | None = None,
) -> Interpolant:
    """Halve the panels until each is accurate relative to its own values, or to `scale` if that is larger.

    `scale` may be a function of the panels' upper edges.
    `importance` scales the error of a panel, for a function that will only be integrated against a weight.
    The arithmetic sets `terms` and `tolerance` unless they are given. An infinite tolerance halves nothing.
    """
    cosines = cosines_of(arithmetic)
    allowed, panel_count = tolerance or _TOLERANCE * arithmetic.epsilon, len(edges) - 1
    with precision(arithmetic.working_bits):
        nodes = chebyshev_grid(terms or arithmetic.nodes, cosines)[0]

    def middle(lows: Array, highs: Array) -> Array:
        return arithmetic.midpoints((lows + highs) / 2)

    def attempt(lows: Array, highs: Array, parent_errors: Array) -> tuple[Array, Array, Array]:
        nonlocal panel_count
        points = arithmetic.midpoints(middle(lows, highs)[:, None] + np.outer((highs - lows) / 2, nodes))
        batches = np.split(points, range(_PANELS_IN_A_CALL, len(points), _PANELS_IN_A_CALL))
        values = np.concatenate([function(batch.ravel()).reshape(*batch.shape, -1) for batch in batches])
        weights = np.array([importance(float(low), float(high)) for low, high in zip(lows, highs, strict=True)])
        least = scale(highs) if callable(scale) else scale
        with np.errstate(all="ignore"):
            series = arithmetic.midpoints(to_series(values, 1, cosines))
            errors, earlier = (weights * _share(series, part, least) for part in (slice(-2, None), slice(-7, -5)))
        has_levelled = (earlier / 8 < errors) & (errors < _ROUNDING_CEILING * allowed)
        only_noise = has_levelled | (parent_errors / 1.5 < errors) & (errors < _NOISE_CEILING * allowed)
        halve = (errors > allowed) & ~only_noise
        panel_count += int(halve.sum())
        if halve.any() and panel_count > _MOST_PANELS:
            raise UndecidedError("resolution", f"the formula varies too fast to be resolved in {_MOST_PANELS:,} panels")
        return series, errors, halve

    if not panel_count:
        return Interpolant(edges, np.empty((0, len(nodes), 1)), 0.0)
    panels = halve_panels(edges, attempt, middle)
    return Interpolant(np.append(panels.lows, edges[-1]), panels.series, float(panels.errors.max()))


@cache
def cosines_of(arithmetic: Arithmetic) -> Callable[[int], Array]:
    if arithmetic.is_double:
        return double_cosines
    return lambda count: arithmetic.array((arb(index) / (2 * count)).cos_pi() for index in range(count + 1))


def _share(series: Array, part: slice, scale: Number) -> Array:
    """For each panel, the size of some terms beside the largest, or beside `scale`."""
    sizes = np.abs(series)
    references = np.maximum(sizes.max(axis=(1, 2)), scale)
    shares = (sizes[:, part].max(axis=(1, 2), initial=0) / np.where(references == 0, 1, references)).astype(float)
    if not np.isfinite(shares).all():
        raise UndecidedError("range", "the formula overflows a double where it matters")
    return shares
