"""A plain Gauss rule for one standard Gaussian, and the panels that a function needs in it."""

import math
from dataclasses import dataclass

import numpy as np

from eftsym.numerics.arithmetic import DOUBLES, Array

NODES, WIDEST_PANEL = 24, 4.6  # In standard deviations.
_STEEPEST_FALL = 60.0


@dataclass(frozen=True)
class Axis:
    """Where z ↦ σ(scale·z) matters to a standard Gaussian z, its panels' edges, and those that are breakpoints."""

    radius: float
    edges: Array
    corners: Array

    def thinned(self, finest: float) -> "Axis":
        """Without the edges that close in on a corner to within `finest`."""
        offsets = np.abs(self.edges[:, None] - self.corners).min(axis=1, initial=math.inf)
        return Axis(self.radius, self.edges[(offsets == 0) | (offsets > finest)], self.corners)

    def mirrored(self) -> "Axis":
        return Axis(self.radius, -self.edges[::-1], -self.corners[::-1])


def line_rule(edges: Array, radius: float) -> tuple[Array, Array]:
    """Points and weights for one standard Gaussian."""
    points, weights = DOUBLES.gauss(np.union1d(plain_edges(radius), edges[np.abs(edges) < radius]), NODES)
    return points, weights * np.exp(-(points**2) / 2) / math.sqrt(2 * math.pi)


def widest_panel(radius: float) -> float:
    """Where the weight lies far out in a tail, the density falls steeply across a panel."""
    return min(WIDEST_PANEL, _STEEPEST_FALL / radius)


def plain_edges(radius: float) -> Array:
    count = math.ceil(radius / widest_panel(radius))
    return np.arange(-count, count + 1) * (radius / count)
