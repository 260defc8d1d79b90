"""One activation at many variances at once, on shared nodes, so that all their pairs are one matrix product."""

import math
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from eftsym.gaussian.hermite import hermite_rows
from eftsym.gaussian.pairs.rule import Axis, line_rule
from eftsym.gaussian.profile import Profile
from eftsym.numerics.arithmetic import Array

_RADIANS_IN_A_PANEL = 22.0
_ORDERS_AT_ONCE = 64
_RADIUS_MARGIN = 1.3  # A Hermite function decays only like the root of the density.


class Family:
    """The functions z ↦ σ(s·z) of a standard Gaussian z, for each deviation s in `scales`."""

    def __init__(self, sigma: Profile, scales: Array) -> None:
        self.sigma, self.scales = sigma, scales
        self._hermite: dict[int, Array] = {}

    @cached_property
    def axis(self) -> Axis:
        return shared_axis([self.sigma.axis(scale) for scale in self.scales])

    def values(self, points: Array) -> Array:
        return self.sigma.values(np.outer(self.scales, points))

    def slopes(self, points: Array) -> Array:
        """In z."""
        return self.sigma.slopes(np.outer(self.scales, points)) * self.scales[:, None]

    def hermite(self, count: int) -> Array:
        """E σ(sZ) He_k(Z)/√k!, of shape (scales, count). `count` is a multiple of 64."""
        if count not in self._hermite:
            self._hermite[count] = self._coefficients(count)
        return self._hermite[count]

    def _coefficients(self, count: int) -> Array:
        radius = self.axis.radius * _RADIUS_MARGIN
        waves = np.arange(-radius, radius, _RADIANS_IN_A_PANEL / math.sqrt(count))
        points, weights = line_rule(np.append(self.axis.edges, waves), radius)
        points, weights = points[weights > 0], weights[weights > 0]
        roots = np.sqrt(weights)
        masses, rows = np.nan_to_num(self.values(points), posinf=0, neginf=0) * roots, hermite_rows(points, roots)
        batches = (np.array(list(islice(rows, _ORDERS_AT_ONCE))) for _ in range(count // _ORDERS_AT_ONCE))
        return np.hstack([masses @ batch.T for batch in batches])


def shared_axis(axes: list[Axis]) -> Axis:
    """Every corner, and between them the fewest panels that are everywhere as fine as each axis asks."""
    radius, corners = max(axis.radius for axis in axes), np.unique(np.concatenate([axis.corners for axis in axes]))
    meshes = [np.concatenate([[-radius], axis.edges, [radius]]) for axis in axes]
    every = np.unique(np.concatenate(meshes))
    widths = np.min([np.diff(mesh)[np.searchsorted(mesh, every[:-1], "right") - 1] for mesh in meshes], axis=0)
    needed = np.append(0, np.cumsum(np.diff(every) / widths))
    edges = [corners]
    for low, high in pairwise(needed[np.searchsorted(every, [-radius, *corners, radius])]):
        edges.append(np.interp(np.linspace(low, high, 1 + math.ceil(high - low - 1e-9))[1:-1], needed, every))
    return Axis(radius, np.unique(np.concatenate(edges)), corners)
