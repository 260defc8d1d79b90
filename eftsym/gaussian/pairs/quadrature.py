"""The referee for pairs: plain quadrature in two dimensions, split at every kink. It is slow, and serves any formula.

With a and w independent, b = u·a + sin θ·w. The inner integral runs over w. It smooths the second factor over the
width sin θ, which the outer panels follow. An obtuse angle is an acute one with b mirrored.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from eftsym.gaussian.pairs.corners import spline
from eftsym.gaussian.pairs.rule import NODES, Axis, line_rule, plain_edges, widest_panel
from eftsym.gaussian.profile import Profile
from eftsym.numerics.arithmetic import Array, unit_gauss_rule

_NODES_IF_THIN, _THIN_PANEL, _REACH = 8, 0.1, 9.2  # Lengths are in standard deviations.
_POINTS_AT_ONCE = 15_000


def by_quadrature(sigma: Profile, q1: float, q2: float, gap: float, negative: float, slope: bool) -> Array:
    """The new gap, the slope and the two E σ². The gap is half a mean squared difference, so nothing cancels in it."""
    (first, left), (second, right) = _axis_and_square(sigma, q1), _axis_and_square(sigma, q2)
    squares = left, right
    (s1, s2), (f1, f2) = map(math.sqrt, (q1, q2)), (1 / math.sqrt(square) if square else 0.0 for square in squares)
    distance = steepness = 0.0
    for a, b, weights in pair_rule(first, second, gap, bool(negative), spline(sigma.activation) is not None):
        x, y = s1 * a, np.multiply(b, s2, out=b)
        differences = sigma.compiled(y, 0)
        differences *= f2
        differences -= f1 * sigma.compiled(x, 0)
        distance += float(np.vdot(np.square(differences, out=differences), weights))
        if slope:
            inner = np.einsum("ij,ij->i", sigma.compiled(y, 1), weights) * (f2 * s2)
            steepness += float(f1 * s1 * sigma.compiled(x[:, 0], 1) @ inner)
    return np.array([min(distance / 2, 2.0), steepness, *squares])


@lru_cache(maxsize=256)
def _axis_and_square(sigma: Profile, variance: float) -> tuple[Axis, float]:
    axis = sigma.axis(scale := math.sqrt(variance))
    points, weights = line_rule(axis.edges, axis.radius)
    return axis, float(np.square(sigma.compiled(scale * points, 0) * np.sqrt(weights)).sum())


def pair_rule(
    first: Axis, second: Axis, gap: float, negative: bool, is_polynomial: bool = False
) -> Iterator[tuple[Array, Array, Array]]:
    """Batches for the correlation 1 − gap, or gap − 1 if `negative`: a column of a, and rows of b and of weights.

    Where the integrand `is_polynomial` between the corners, thin panels get fewer nodes.
    """
    second, sign = (second.mirrored(), -1.0) if negative else (second, 1.0)
    radius = max(first.radius, second.radius)
    if gap == 0:
        points, weights = line_rule(np.append(first.edges, second.edges), radius)
        yield points[:, None], sign * points[:, None], weights[:, None]
        return
    u, sine, thin = 1 - gap, math.sqrt(gap * (2 - gap)), _THIN_PANEL * is_polynomial
    edges = _outer_edges(first, second, u, sine, radius)
    widths = np.diff(edges)[:, None]
    parts = [
        (edges[at, None] + widths[at] * rule[0], widths[at] * rule[1])
        for at, rule in _batches(widths[:, 0], thin * sine)
    ]
    outer, masses = (np.concatenate([part.ravel() for part in column]) for column in zip(*parts, strict=True))
    masses *= np.exp(-(outer**2) / 2) / math.tau
    step = 1 + _POINTS_AT_ONCE // (4 + len(second.edges))
    for start in range(0, len(outer), step):
        a = outer[start : start + step]
        owners, w, b, widths = _inner_panels(a, second.edges, u, sine, radius)
        for chosen, (nodes, weights) in _batches(widths, thin):
            # A panel's start and width, times 1 and a node, is one matrix product.
            basis, spans, rows = np.array([1 + 0 * nodes, nodes]), widths[chosen], owners[chosen]
            density = np.column_stack([w[chosen], spans]) @ (basis * math.sqrt(0.5))
            np.exp(np.subtract(np.log(weights), np.square(density, out=density), out=density), out=density)
            density *= (spans * masses[start + rows])[:, None]
            yield a[rows, None], np.column_stack([b[chosen], sine * spans]) @ (sign * basis), density


def _batches(widths: Array, thin: float) -> Iterator[tuple[Array, Array]]:
    """The indices of some panels that stay in the processor's cache, with their rule on (0, 1)."""
    for count, is_chosen in ((NODES, widths > thin), (_NODES_IF_THIN, widths <= thin)):
        chosen, step = np.flatnonzero(is_chosen), _POINTS_AT_ONCE // count
        for start in range(0, len(chosen), step):
            yield chosen[start : start + step], unit_gauss_rule(count)


def _outer_edges(first: Axis, second: Axis, u: float, sine: float, radius: float) -> Array:
    """The first factor's edges, and the second one's as they are after smoothing, which leaves even panels."""
    widths, smoothed = np.diff(second.edges, prepend=-math.inf, append=math.inf), widest_panel(radius) * sine
    sizes, u = np.minimum(widths[:-1], widths[1:]), max(u, 1 / radius)
    is_sharp, halo = (
        (sizes < smoothed) | np.isin(second.edges, second.corners),
        math.ceil(_REACH / widest_panel(radius) / u),
    )
    even = (np.unique(np.floor(second.edges[is_sharp] / u / smoothed))[:, None] + np.arange(-halo, halo + 2)) * smoothed
    edges = np.concatenate([[-radius], first.edges, [radius]])
    for more, widest in (
        (even.ravel(), smoothed),
        (second.edges[~is_sharp] / u, sizes[~is_sharp] / u),
        (plain_edges(radius), widest_panel(radius)),
    ):
        edges = np.union1d(edges, more[(np.abs(more) < radius) & (_width_at(edges, more) > widest)])
    return edges


def _width_at(edges: Array, points: Array) -> Array:
    """Of the panel that holds each point. One that is narrow enough needs no further edge."""
    return np.diff(edges, prepend=-math.inf, append=math.inf)[np.searchsorted(edges, points)]


def _inner_panels(a: Array, edges: Array, u: float, sine: float, radius: float) -> tuple[Array, Array, Array, Array]:
    """For each panel: the index of its a, its start in w and in b, and its width in w.

    Every edge is kept in both coordinates, so that a distance of 1e-30 from a singular point survives.
    """
    centres, plain = u * a[:, None], plain_edges(radius)
    is_needed = (_width_at(edges, centres + sine * plain) > widest_panel(radius) * sine) | (np.abs(plain) == plain[-1])
    own = np.where(is_needed, plain, plain[-1])
    w = np.hstack([(edges - centres) / sine, own]).clip(plain[0], plain[-1])
    b = np.hstack([edges + 0 * centres, centres + sine * own]).clip(
        centres + sine * plain[0], centres + sine * plain[-1]
    )
    order = np.lexsort((b, w))
    w, b = np.take_along_axis(w, order, 1), np.take_along_axis(b, order, 1)
    widths = np.where(np.abs(b[:, :-1]) < sine * np.abs(w[:, :-1]), np.diff(b) / sine, np.diff(w))
    nearest = np.maximum(np.maximum(w[:, :-1], -w[:, 1:]), 0)
    owners, panels = np.nonzero((widths > 0) & (nearest**2 + a[:, None] ** 2 < radius**2))
    return owners, w[owners, panels], b[owners, panels], widths[owners, panels]
