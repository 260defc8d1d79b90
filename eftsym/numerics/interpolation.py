"""Adaptive piecewise Chebyshev interpolation of functions with one or more components."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.numerics.arithmetic import Arithmetic, Array, Number
from eftsym.numerics.chebyshev import chebyshev_grid

_MOST_PANELS = 6_000
_CROWDED_PANEL = 1_000  # With this many points to a panel, one matrix product for each is quicker.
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
        if len(points) < _CROWDED_PANEL * len(self.coefficients) or self.coefficients.dtype == object:
            return _clenshaw(self.coefficients[panels].swapaxes(0, 1), positions[:, None])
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
        return [_clenshaw(component, (2 * point - low - high) / (high - low)) for component in coefficients[panel]]


def _clenshaw(coefficients: Sequence[Number] | Array, position: Number) -> Number:
    twice, last, before = 2 * position, 0.0, 0.0
    for coefficient in coefficients[:0:-1]:
        last, before = coefficient + twice * last - before, last
    return coefficients[0] + position * last - before


def fit(
    function: Callable[[Array], Array],
    edges: Array,
    arithmetic: Arithmetic,
    scale: Number = 0,
    importance: Callable[[float, float], float] = lambda low, high: 1.0,
) -> Interpolant:
    """Halve the panels until each is accurate relative to its own values, or to `scale` if that is larger.

    `importance` scales the error of a panel, for a function that will only be integrated against a weight.
    """
    nodes, transform = chebyshev_grid(arithmetic.nodes, arithmetic)
    tolerance = _TOLERANCE * arithmetic.epsilon
    pending = [(low, high, math.inf) for low, high in pairwise(edges)][::-1]
    accepted_edges, panels, worst = [edges[0]], [], 0.0
    while pending:
        low, high, parent_error = pending.pop()
        middle = arithmetic.number((low + high) / 2)
        values = function(arithmetic.midpoints(middle + nodes * ((high - low) / 2))).reshape(len(nodes), -1)
        coefficients = arithmetic.midpoints(transform @ values)
        weight = importance(float(low), float(high))
        error, earlier = (
            weight * _relative_size(coefficients, part, scale) for part in (slice(-2, None), slice(-7, -5))
        )
        has_levelled = earlier / 8 < error < _ROUNDING_CEILING * tolerance
        only_noise = has_levelled or parent_error / 1.5 < error < _NOISE_CEILING * tolerance
        if error <= tolerance or only_noise or not low < middle < high:
            accepted_edges.append(high)
            panels.append(coefficients)
            worst = max(worst, error)
        elif len(panels) + len(pending) < _MOST_PANELS:
            pending += [(middle, high, error), (low, middle, error)]
        else:
            raise UndecidedError("resolution", f"the formula varies too fast to be resolved in {_MOST_PANELS:,} panels")
    return Interpolant(np.array(accepted_edges), np.array(panels), worst)


def _relative_size(coefficients: Array, part: slice, scale: Number) -> float:
    sizes = np.abs(coefficients)
    reference = max(sizes.max(), scale)
    error = float(sizes[part].max() / reference) if reference != 0 else 0.0
    if not math.isfinite(error):
        raise UndecidedError("range", "the formula overflows a double where it matters")
    return error
