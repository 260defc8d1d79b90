"""A quadrature rule for two standard Gaussians a, b at an angle θ, split at every kink of both factors.

With m and δ independent, a = m cos(θ/2) − δ sin(θ/2) and b = m cos(θ/2) + δ sin(θ/2). The inner integral runs over m,
so nothing steepens as θ → 0. An obtuse angle is an acute one with b mirrored.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from eftsym.numerics.arithmetic import Array

_NODES, _WEIGHTS = legendre.leggauss(24)
_NODES, _WEIGHTS = (1 + _NODES) / 2, _WEIGHTS / 2
_WIDEST_PANEL = 4.6
_POINTS_AT_ONCE = 1 << 14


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
    return _on_panels(np.union1d(_plain_edges(radius), edges[np.abs(edges) < radius]))


def line_rules(edges: Array, radius: float) -> tuple[Array, Array]:
    """A row of points and weights for each row of edges."""
    plain = np.tile(_plain_edges(radius), (len(edges), 1))
    return _on_panels(np.sort(np.hstack([plain, edges.clip(-radius, radius)])))


def _on_panels(edges: Array) -> tuple[Array, Array]:
    widths, shape = np.diff(edges)[..., None], (*edges.shape[:-1], -1)
    points = (edges[..., :-1, None] + widths * _NODES).reshape(shape)
    return points, (widths * _WEIGHTS).reshape(shape) * np.exp(-(points**2) / 2) / math.sqrt(2 * math.pi)


def pair_rule(first: Axis, second: Axis, gap: float, negative: bool) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of a, b and weights, for the correlation 1 − gap, or gap − 1 if `negative`."""
    second, sign = (second.mirrored(), -1.0) if negative else (second, 1.0)
    radius = max(first.radius, second.radius)
    if gap == 0:
        points, weights = line_rule(np.append(first.edges, second.edges), radius)
        yield points, sign * points, weights
        return
    spread, cosine = math.sqrt(2 * gap), math.sqrt(1 - gap / 2)
    halves, outer_weights = line_rule(_outer_edges(first, second, spread, radius), radius)
    step = 1 + _POINTS_AT_ONCE // (len(_NODES) * (len(first.edges) + len(second.edges) + 4))
    for start in range(0, len(halves), step):
        shifts, weights = spread * halves[start : start + step, None], outer_weights[start : start + step, None]
        a, b, widths, weights = _inner_panels(first, second, shifts, weights, cosine, radius)
        density = np.exp(np.square(a + b) * (-1 / (8 * cosine**2)))
        density *= np.outer(widths * weights / (cosine * math.sqrt(2 * math.pi)), _WEIGHTS)
        yield a.ravel(), sign * b.ravel(), density.ravel()


def _plain_edges(radius: float) -> Array:
    count = math.ceil(radius / _WIDEST_PANEL)
    return np.arange(-count, count + 1) * (radius / count)


def _inner_panels(
    first: Axis, second: Axis, shifts: Array, weights: Array, cosine: float, radius: float
) -> tuple[Array, Array, Array, Array]:
    """Nodes in a and in b = a + shift, and each panel's width and outer weight.

    Every edge is kept in both coordinates, so that a distance of 1e-30 from either singularity survives.
    """
    own, other, plain = first.edges + 0 * shifts, second.edges + 0 * shifts, cosine * _plain_edges(radius)
    a = np.hstack([own, other - shifts, plain - shifts / 2])
    b = np.hstack([own + shifts, other, plain + shifts / 2])
    order = np.lexsort((b, a))
    a, b = np.take_along_axis(a, order, 1), np.take_along_axis(b, order, 1)
    steps = np.diff(a), np.diff(b)
    a, b = a[:, :-1], b[:, :-1]
    widths = np.where(np.abs(a) < np.abs(b), *steps)
    distances = (np.abs(a + b + widths) - widths) / (2 * cosine)
    kept = (widths > 0) & (distances < radius * (1 - 1e-9))
    offsets = np.outer(widths[kept], _NODES)
    outer = np.broadcast_to(weights, kept.shape)[kept]
    return a[kept][:, None] + offsets, b[kept][:, None] + offsets, widths[kept], outer


def _crossings(first: Axis, second: Axis, radius: float) -> Array:
    """The ranges of b − a, as two rows, in which a panel passes a panel or a corner of the other axis.

    A corner resolves the panel that it passes, however wide its own panels are.
    """
    own, other = (np.concatenate([[-radius], axis.edges, [radius]]) for axis in (first, second))
    ranges = [np.array([other[:-1, None] - own[1:], other[1:, None] - own[:-1]])]
    for edges, corners, sign in ((other, first.corners, 1), (own, second.corners, -1)):
        widths = np.diff(edges)[:, None]
        centres = sign * (edges[:-1, None] + widths / 2 - corners)
        ranges.append(np.array([centres - widths, centres + widths]))
    return np.hstack([part.reshape(2, -1) for part in ranges])


def _outer_edges(first: Axis, second: Axis, spread: float, radius: float) -> Array:
    """Edges in δ = (b − a)/spread: where two kinks meet, and no wider apart than any two panels that meet there."""
    lows, highs = _crossings(first, second, radius) / spread
    narrow = (highs - lows < 2 * _WIDEST_PANEL) & (lows < radius) & (highs > -radius)
    lows, highs = lows[narrow], highs[narrow]
    meetings = ((second.corners[:, None] - first.corners) / spread).ravel()
    edges = np.union1d(_plain_edges(radius), meetings[np.abs(meetings) < radius])
    found, starts, ends = [edges], edges[:-1], edges[1:]
    while len(starts) and len(lows):
        meet = (lows < ends[:, None]) & (highs > starts[:, None])
        finest = np.where(meet, highs - lows, math.inf).argmin(axis=1)
        size, centre, widths = (highs - lows)[finest], (highs + lows)[finest] / 2, ends - starts
        # Far finer panels at one end mark a singularity, which a graded mesh reaches in fewer steps.
        share = np.where(widths > 8 * size, np.clip((centre - starts) / widths, 0.2, 0.8), 0.5)
        middles = starts + share * widths
        split = meet.any(axis=1) & (widths > size) & (starts < middles) & (middles < ends)
        found.append(middles[split])
        starts, ends = np.append(starts[split], middles[split]), np.append(middles[split], ends[split])
    return np.concatenate(found)
