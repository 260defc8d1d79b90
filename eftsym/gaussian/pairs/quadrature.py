"""The referee for pairs: plain quadrature in two dimensions, split at every kink. It is slow, and serves any formula.

With a and w independent, b = u·a + sin θ·w. The inner integral runs over w. It smooths the second factor over the
width sin θ, which the outer panels follow. An obtuse angle is an acute one with b mirrored.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.polynomial import legendre

from eftsym.gaussian.pairs.corners import spline
from eftsym.gaussian.pairs.rule import Axis, line_rule, plain_edges
from eftsym.gaussian.profile import Profile
from eftsym.numerics.arithmetic import Array

_NODES, _NODES_IF_THIN = 24, 8
_RULES = {count: np.array(legendre.leggauss(count)) / 2 + [[0.5], [0]] for count in (_NODES, _NODES_IF_THIN)}
_WIDEST_PANEL, _THIN_PANEL, _REACH = 4.6, 0.1, 9.2  # In standard deviations.
_POINTS_AT_ONCE = 1 << 15


def by_quadrature(sigma: Profile, q1: float, q2: float, gap: float, negative: float, slope: bool) -> Array:
    """The new gap, the slope and the two E σ². The gap is half a mean squared difference, so nothing cancels in it."""
    scales = math.sqrt(q1), math.sqrt(q2)
    axes = [sigma.axis(scale) for scale in scales]
    squares = [_mean_square(sigma, scale, axis) for scale, axis in zip(scales, axes, strict=True)]
    (s1, s2), (f1, f2) = scales, (1 / math.sqrt(square) if square else 0.0 for square in squares)
    distance = steepness = 0.0
    for a, b, weights in pair_rule(axes[0], axes[1], gap, bool(negative), spline(sigma.activation) is not None):
        x, y = s1 * a, s2 * b
        distance += float(np.vdot(np.square(f1 * sigma.compiled(x, 0) - f2 * sigma.compiled(y, 0)), weights))
        if slope:
            steepness += float(np.vdot(f1 * s1 * sigma.compiled(x, 1) * weights, f2 * s2 * sigma.compiled(y, 1)))
    return np.array([min(distance / 2, 2.0), steepness, *squares])


def _mean_square(sigma: Profile, scale: float, axis: Axis) -> float:
    points, weights = line_rule(axis.edges, axis.radius)
    return float(np.square(sigma.compiled(scale * points, 0) * np.sqrt(weights)).sum())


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
    parts = list(_nodes(np.diff(edges), thin * sine))
    outer = np.concatenate([(edges[chosen, None] + offsets).ravel() for chosen, offsets, _ in parts])
    masses = np.concatenate([weights.ravel() for _, _, weights in parts]) * np.exp(-(outer**2) / 2) / math.tau
    step = 1 + _POINTS_AT_ONCE // (_NODES * 4 + _NODES_IF_THIN * len(second.edges))
    for start in range(0, len(outer), step):
        a = outer[start : start + step]
        owners, w, b, widths = _inner_panels(a, second.edges, u, sine, radius)
        for chosen, offsets, weights in _nodes(widths, thin):
            weights *= np.exp(np.square(w[chosen, None] + offsets) / -2) * masses[start + owners[chosen], None]
            yield a[owners[chosen], None], sign * (b[chosen, None] + sine * offsets), weights


def _nodes(widths: Array, thin: float) -> Iterator[tuple[Array, Array, Array]]:
    """For the wide panels and then the thin ones: their indices, the nodes' offsets in them, and the weights."""
    for count, is_chosen in ((_NODES, widths > thin), (_NODES_IF_THIN, widths <= thin)):
        if len(chosen := np.flatnonzero(is_chosen)):
            yield chosen, np.outer(widths[chosen], _RULES[count][0]), np.outer(widths[chosen], _RULES[count][1])


def _outer_edges(first: Axis, second: Axis, u: float, sine: float, radius: float) -> Array:
    """The first factor's edges, and the second one's as they are after smoothing, which leaves even panels."""
    own, smoothed = np.union1d(first.edges, plain_edges(radius)), _WIDEST_PANEL * sine
    widths = np.diff(second.edges, prepend=-math.inf, append=math.inf)
    is_sharp = (np.minimum(widths[:-1], widths[1:]) < smoothed) | np.isin(second.edges, second.corners)
    u = max(u, 1 / radius)
    halo = math.ceil(_REACH / _WIDEST_PANEL / u)
    even = (np.unique(np.floor(second.edges[is_sharp] / u / smoothed))[:, None] + np.arange(-halo, halo + 2)) * smoothed
    # An edge that is close to one of the first factor's adds nothing.
    kept, sizes = second.edges[~is_sharp] / u, np.minimum(widths[:-1], widths[1:])[~is_sharp].clip(max=_WIDEST_PANEL)
    kept = kept[np.abs(kept[:, None] - own).min(axis=1) > sizes / 16]
    edges = np.unique(np.concatenate([own, even.ravel(), kept]))
    return edges[np.abs(edges) <= radius * (1 + 1e-15)]


def _inner_panels(a: Array, edges: Array, u: float, sine: float, radius: float) -> tuple[Array, Array, Array, Array]:
    """For each panel: the index of its a, its start in w and in b, and its width in w.

    Every edge is kept in both coordinates, so that a distance of 1e-30 from a singular point survives.
    """
    centres, plain = u * a[:, None], plain_edges(radius)
    w = np.hstack([(edges - centres) / sine, plain + 0 * centres]).clip(plain[0], plain[-1])
    b = np.hstack([edges + 0 * centres, centres + sine * plain])
    b = b.clip(centres + sine * plain[0], centres + sine * plain[-1])
    order = np.lexsort((b, w))
    w, b = np.take_along_axis(w, order, 1), np.take_along_axis(b, order, 1)
    widths = np.where(np.abs(b[:, :-1]) < sine * np.abs(w[:, :-1]), np.diff(b) / sine, np.diff(w))
    nearest = np.maximum(np.maximum(w[:, :-1], -w[:, 1:]), 0)
    owners, panels = np.nonzero((widths > 0) & (nearest**2 + a[:, None] ** 2 < radius**2))
    return owners, w[owners, panels], b[owners, panels], widths[owners, panels]
