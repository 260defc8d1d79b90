"""σ′ as the quadrature of close pairs sees it: on a finite range, in units of its size, and perhaps mirrored."""

import math
from copy import copy
from functools import cached_property

import numpy as np
from flint import arb
from numpy.polynomial.polynomial import polyval

from eftsym.activation.activation import Activation
from eftsym.gaussian.features import features_of
from eftsym.gaussian.hermite import slope_coefficients
from eftsym.gaussian.mesh import mesh
from eftsym.gaussian.profile import profile_of
from eftsym.gaussian.quadrature import Panels, grading, nodes_on, slope_measure
from eftsym.numerics.arithmetic import Arithmetic, Array, Number

_MOST_TERMS = 8_000


class Derivative:
    """σ′/size on [−radius, radius], or with `mirrored` x ↦ σ′(−x)/size. Positions are a base and an offset."""

    def __init__(self, activation: Activation, arithmetic: Arithmetic, radius: float, size: arb) -> None:
        self.arithmetic, self.radius = arithmetic, radius
        self._factor, self._direction = arithmetic.number(1 / size), 1
        self._profile = profile = profile_of(activation.widened(radius), arithmetic)
        self.features = features_of(profile.activation)
        inside = [corner.point.ball() for corner in profile.activation.breakpoints if abs(float(corner.point)) < radius]
        self._cuts = arithmetic.array([-radius, *inside, radius])
        # The first side of each piece between those cuts, and the first beyond.
        self._sides = 2 * np.array([(profile.cuts[1:] <= cut).sum() for cut in self._cuts[:-1]])
        self._sides = np.append(self._sides, 2 * (profile.cuts[:-1] < radius).sum()).tolist()
        graded = [side for side in profile.powers if abs(profile.bases[side]) < radius]
        self.is_graded, self._reach = bool(graded), max(map(profile.plain_reach, graded), default=0.0)
        self.is_all_jumps = bool(profile.is_flat[self._sides[0] : self._sides[-1]].all())

    def mirrored(self) -> "Derivative":
        mirror = copy(self)
        mirror._direction = -self._direction
        return mirror

    @property
    def cuts(self) -> Array:
        return self._direction * self._cuts[:: self._direction]

    @property
    def feature_bounds(self) -> Array:
        bounds = self.features.bounds
        return self._direction * bounds[np.abs(bounds) < self.radius]

    @property
    def anchors(self) -> list[Number]:
        """The cuts and the origin, where steep formulas mostly are: a position measured from afar is rounded."""
        return sorted([*(cut for cut in self.cuts if cut != 0), self.arithmetic.number(0)], key=float)

    @property
    def mesh(self) -> Array:
        return self._direction * self._mesh[:: self._direction]

    @cached_property
    def _mesh(self) -> Array:
        """Without the cuts, which rules take exactly, and fine enough for the Gaussian."""
        fitted, widest = mesh(self._profile, self.radius), self.arithmetic.nodes / 10
        counts = np.ceil(np.diff(fitted) / widest).astype(int)
        edges = np.concatenate(list(map(np.linspace, fitted[:-1], fitted[1:], counts + 1)))
        return np.setdiff1d(edges, self._cuts.astype(float))

    @property
    def jumps(self) -> list[tuple[Number, Number]]:
        every = self._profile.jumps(0.0)
        return [(self._direction * place, height * self._factor) for place, height in every if abs(place) < self.radius]

    def values(self, base: Number, offsets: Array) -> Array | None:
        """At base + offsets, which lie within one piece; None where that piece is flat."""
        base, offsets, profile = self._direction * base, self._direction * offsets, self._profile
        index = int(np.searchsorted((self._cuts - base).astype(float), float(offsets[len(offsets) // 2]))) - 1
        if not 0 <= index < len(self._cuts) - 1 or profile.is_flat[self._sides[index]]:
            return None
        return profile.at(offsets, 1, base, range(*self._sides[index : index + 2])) * self._factor

    def rule(self, length: Number, edges: Array, nearest: float) -> tuple[Array, Array]:
        """Nodes and weights on (0, length) that respect `edges`, a singularity at 0 and one `nearest` behind it."""
        arithmetic, top = self.arithmetic, min(float(length), self._reach)
        edges = np.append(edges, grading(top, nearest, self._profile.decay, arithmetic)) if self.is_graded else edges
        inner = np.unique(edges[(edges > 0) & (edges < float(length))])
        if not self.is_graded:
            return arithmetic.gauss(arithmetic.array([0, *inner, length]))
        ends = arithmetic.array([*inner, length])
        return nodes_on(Panels(inner, ends[:-1], ends[1:], inner < top), arithmetic)[1:]

    def measure(self, widest: float) -> tuple[Array, Array, Array]:
        """Points, weights and values for integrals against functions that are smooth over `widest`."""
        points, weights, values = slope_measure(self._profile, mesh(self._profile, self.radius), widest)
        return self._direction * points, weights, values * self._factor

    def hermite(self, count: int) -> Array:
        """E σ′(Z) He_k(Z)/√k! for k < count, in units of the size."""
        return slope_coefficients(self._profile, [(1.0, mesh(self._profile, self.radius))], count)[0] * self._factor


def converged_squares(derivative: Derivative, squares: Array, total: arb) -> Array | None:
    """Lengthen the squared coefficients until they sum to `total`, as Parseval requires; None if too many."""
    epsilon = derivative.arithmetic.epsilon
    while True:
        missing, last = abs(float(1 - squares.sum() / total)), float(squares[-len(squares) // 8 :].sum() / total)
        if missing < 1024 * epsilon and last < epsilon / 4:
            return squares
        # Poles off the real line make the squares fall like exp(−c√k).
        growth = 1.2 * (math.log(epsilon / 4) / math.log(max(missing, last))) ** 2 if missing < 1e-3 else 4
        count = math.ceil(max(growth, 1.25) * len(squares))
        if count > _MOST_TERMS:
            return None
        squares = derivative.hermite(count) ** 2


def series_near_end(coefficients: Array, distances: Array, side: int) -> Array:
    """Σ c_k u^k at u = side·(1 − distance). In doubles, powers come from the distance: rounding u blurs it."""
    if coefficients.dtype == object:
        return polyval(side * (1 - distances), coefficients)
    orders = np.arange(len(coefficients))
    return np.exp(np.log1p(-distances)[:, None] * orders) @ (coefficients * side**orders)
