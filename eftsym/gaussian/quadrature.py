"""The one quadrature along the line: Gauss rules on panels that end at every cut, and close in on fractional powers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eftsym.gaussian.averages import SAMPLED_RADIUS
from eftsym.gaussian.features import features_of
from eftsym.gaussian.profile import Profile
from eftsym.numerics.arithmetic import Arithmetic, Array, unit_gauss_rule

_LOG_PANEL = 2.5
_LOWEST_LOG = -690.0
_SLOWEST_DECAY = 0.15


class Panels(NamedTuple):
    """Ranges of the distance from a cut, on sides of a `Profile`. On `steep` ones the variable is its logarithm."""

    sides: Array
    lows: Array
    highs: Array
    steep: Array

    def chosen(self, which: Array) -> "Panels":
        return Panels(*(column[which] for column in self))

    def halved(self) -> "Panels":
        """All the near halves, then all the far ones."""
        middles = np.where(self.steep, np.sqrt(self.lows) * np.sqrt(self.highs), (self.lows + self.highs) / 2)
        ends = np.append(self.lows, middles), np.append(middles, self.highs)
        return Panels(np.tile(self.sides, 2), *ends, np.tile(self.steep, 2))


class Nodes(NamedTuple):
    """For integrals in x, with no density. The nodes of one panel follow each other."""

    sides: Array
    distances: Array
    weights: Array

    def points(self, profile: Profile, origin: float = 0.0) -> Array:
        return (profile.bases - origin)[self.sides] + profile.directions[self.sides] * self.distances

    def derivative(self, profile: Profile, order: int) -> Array:
        return profile.beside(self.sides, self.distances, order)


def panels_between(profile: Profile, edges: Array, smooth: float, decay: float, steps: ArrayLike = ()) -> Panels:
    """From the least of `edges` to the largest, split at them all and at the distances `steps` from every cut.

    The integrand's other factors change little over `smooth`. Beside a fractional power its integral falls like the
    distance to the power `decay`, and the panels stop where that is lost in rounding.
    """
    arithmetic, every = profile.arithmetic, np.flatnonzero(np.isfinite(profile.bases.astype(float)))
    low, high, steps = edges.min(), edges.max(), np.append(0.0, steps)
    tops, floors = np.zeros((2, len(profile.bases)))
    sides = np.append(every, every.repeat(len(steps)))
    distances = np.append(profile.lengths[every], np.tile(steps, len(every)))
    for side in np.flatnonzero(profile.is_singular & profile.is_curved).tolist():
        top = min(profile.plain_reach(side), smooth / 4)
        ladder = top * 4.0 ** np.arange(math.log(max(-low, high), 4) - math.log(top, 4) + 1)
        if side in profile.powers:
            ladder = np.append(grading(top, top, decay, arithmetic), ladder)
            tops[side], floors[side] = top, ladder.min()
        sides, distances = np.append(sides, [side] * len(ladder)).astype(int), np.append(distances, ladder)
    rounded, given = distances.astype(float), profile.sides(edges)
    places = profile.bases.astype(float)[sides] + profile.directions[sides] * rounded
    inside = (low <= places) & (places <= high) & (rounded <= profile.lengths.astype(float)[sides])
    sides = np.append(sides[inside], given)
    distances = np.append(distances[inside], np.abs(edges - profile.bases[given]))
    order = np.lexsort((distances.astype(float), sides))
    sides, ends = sides[order], arithmetic.midpoints(distances[order])
    kept = (sides[1:] == sides[:-1]) & (ends[1:] != ends[:-1]) & (ends[:-1] >= floors[sides[1:]])
    return Panels(sides[1:], ends[:-1], ends[1:], ends[1:] <= tops[sides[1:]]).chosen(kept)


def grading(top: float, nearest: float, decay: float, arithmetic: Arithmetic) -> Array:
    """Distances from `top` down to a singular point, with another `nearest` behind it, for `steep` panels."""
    logs = [0.0]
    plateau, floor = math.log(min(nearest / top, 1.0)) - 2, _LOWEST_LOG - math.log(top)
    while logs[-1] > max(plateau + math.log(arithmetic.epsilon / 64) / decay, floor):
        logs.append(max(logs[-1] - max(_LOG_PANEL, plateau - logs[-1]), floor))
    return top * np.exp(logs)


def nodes_on(panels: Panels, arithmetic: Arithmetic) -> Nodes:
    (sides, lows, highs, steep), (nodes, unit_weights) = panels, unit_gauss_rule(arithmetic.nodes, arithmetic)
    widths = (highs - lows)[:, None]
    distances, weights = lows[:, None] + widths * nodes, widths * unit_weights
    if steep.any():
        spans = np.log(highs[steep] / lows[steep])[:, None]
        distances[steep] = lows[steep, None] * np.exp(spans * nodes)
        weights[steep] = distances[steep] * spans * unit_weights
    return Nodes(sides.repeat(len(nodes)), distances.ravel(), weights.ravel())


def slope_measure(profile: Profile, mesh: Array, widest: float) -> tuple[Array, Array, Array]:
    """Points, weights and values of σ′ for integrals over the mesh against functions that are smooth over `widest`."""
    edges = np.append(mesh, np.arange(mesh[0], mesh[-1], widest))
    panels = panels_between(profile, edges, widest, profile.decay)
    nodes = nodes_on(panels.chosen(~profile.is_flat[panels.sides]), profile.arithmetic)
    return nodes.points(profile), nodes.weights, nodes.derivative(profile, 1)


def gaussian_samples(profile: Profile, centre: float, deviation: float, count: int) -> tuple[Array, Array, Array]:
    """Nodes z, weights that sum to 1, and σ, σ′ and σ″, from `count` even panels that are split at narrow features."""
    grid = centre + deviation * np.linspace(-SAMPLED_RADIUS, SAMPLED_RADIUS, count + 1)
    edges = np.append(grid, features_of(profile.activation).between(grid[0], grid[-1]))
    nodes = nodes_on(panels_between(profile, edges, deviation, _SLOWEST_DECAY), profile.arithmetic)
    z = nodes.points(profile, centre) / deviation
    weights = nodes.weights * np.exp(-z * z / 2)
    return z, weights / weights.sum(), np.array([nodes.derivative(profile, order) for order in range(3)])
