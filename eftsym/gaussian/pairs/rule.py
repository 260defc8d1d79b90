"""A plain Gauss rule for one standard Gaussian, and the panels that a function needs in it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from eftsym.numerics.arithmetic import Array

_NODES, _WEIGHTS = legendre.leggauss(24)
_NODES, _WEIGHTS = (1 + _NODES) / 2, _WEIGHTS / 2
_WIDEST_PANEL = 4.6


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
    edges = np.union1d(plain_edges(radius), edges[np.abs(edges) < radius])
    widths = np.diff(edges)[:, None]
    points = (edges[:-1, None] + widths * _NODES).ravel()
    return points, (widths * _WEIGHTS).ravel() * np.exp(-(points**2) / 2) / math.sqrt(2 * math.pi)


def plain_edges(radius: float) -> Array:
    count = math.ceil(radius / _WIDEST_PANEL)
    return np.arange(-count, count + 1) * (radius / count)
