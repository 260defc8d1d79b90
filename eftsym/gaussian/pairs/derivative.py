"""The derivative of z ↦ σ(scale·z) on a finite range, in units of its size, and its overlaps with a moved copy."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.gaussian.features import features_of
from eftsym.gaussian.hermite import slope_coefficients
from eftsym.gaussian.mesh import mesh
from eftsym.gaussian.profile import profile_of, rounded_up
from eftsym.gaussian.quadrature import Panels, grading, nodes_on, slope_measure
from eftsym.numerics.arithmetic import Arithmetic, Array

_NODES_AT_ONCE = 1 << 15
_NODES_IN_A_UNIT = 10
_USUAL_WIDTH = 8.0  # An activation has mostly settled this far from 0.

Masses = tuple[Array, Array, Array]
"""The index of the δ that each row belongs to; the row's points m; and their masses."""


class Derivative:
    """Methods take and give z, and work in x = scale·z. There a position is a cut and a distance from it."""

    def __init__(self, activation: Activation, arithmetic: Arithmetic, scale: float, radius: float, size: arb) -> None:
        self.arithmetic, self._scale, self._reach = arithmetic, scale, scale * radius
        self._factor = arithmetic.number(1 / size)
        self._profile = profile = profile_of(activation, arithmetic).out_to(self._reach)
        self._features = features_of(profile.activation)
        first, last = np.searchsorted(profile.cuts.astype(float), [-self._reach, self._reach])
        self._cuts = arithmetic.array([-self._reach, *profile.cuts[first:last], self._reach])
        # The lower side of each piece, and whether σ′ lives there, by the number of those cuts that lie below it.
        self._sides = 2 * np.arange(first - 2, last + 1)
        self._is_live = np.concatenate([[False], ~profile.is_flat[self._sides[1:-1]], [False]])
        corners = [corner for corner in profile.activation.breakpoints if abs(float(corner.point)) < self._reach]
        self.corners = arithmetic.array(corner.point.ball() for corner in corners) / scale
        self.roughness = min((corner.roughness for corner in corners), default=math.inf)
        graded = [side for side in profile.powers if abs(profile.bases[side]) < self._reach]
        self._graded_reach = min(max(map(profile.plain_reach, graded), default=0.0), scale)
        self.is_graded, self.is_all_jumps = bool(graded), not self._is_live.any()
        self._jumps = [jump for jump in profile.jumps(self._reach) if abs(jump[0]) < self._reach]
        self.jumps = [(place / scale, height * self._factor) for place, height in self._jumps]

    @cached_property
    def _mesh(self) -> Array:
        return np.unique(mesh(self._profile, rounded_up(self._reach)).clip(-self._reach, self._reach))

    @property
    def feature_bounds(self) -> Array:
        """Where narrow features start and end. At a large scale, all that σ does near 0 is one."""
        bounds = np.append(self._features.bounds, [-_USUAL_WIDTH, _USUAL_WIDTH] * (self._scale > 4 * _USUAL_WIDTH))
        return bounds[np.abs(bounds) < self._reach] / self._scale

    def gradation(self, widest: float) -> Array:
        """Lengths that rise from the narrowest feature to below `widest`: the scales on which close pairs part."""
        rungs = widest / 4.0 ** np.arange(math.floor(math.log(self._scale, 4)), 0, -1)
        return np.append(self._features.gradation(widest * min(self._scale, 1)) / self._scale, rungs)

    @property
    def extent(self) -> float:
        """How far from 0 σ′ has edges of its own."""
        return float(np.abs(self._mesh[1:-1]).max(initial=0) + _USUAL_WIDTH) / self._scale

    @cached_property
    def measure(self) -> tuple[Array, Array, Array]:
        """Points, weights and values, in doubles, for integrals against a Gaussian."""
        points, weights, values = slope_measure(self._profile, self._mesh, 2 * self._scale)
        parts = points / self._scale, weights / self._scale, self._scaled(values)
        return parts[0].astype(float), parts[1].astype(float), parts[2].astype(float)

    def hermite(self, count: int, powers: int = 1) -> Array:
        """The first Hermite coefficients of the derivative times z^p, in a row for each p below `powers`."""
        return slope_coefficients(self._profile, [(self._scale, self._mesh)], count, powers) * self._factor

    def overlaps(self, halves: Array, sign: int) -> Iterator[Masses]:
        """The product of the derivative at m − δ and at sign·(m + δ), as masses in m, for each δ of `halves`."""
        steps, owners = self.arithmetic.midpoints(2 * self._scale * halves), np.arange(len(halves))
        for place, height in self._jumps:
            # The jump is the first factor's, and then the second's. `turn` mirrors the other factor.
            for base, offsets, turn in ((place, steps, sign), (sign * place, -steps, 1)):
                values = self._scaled(self._profile.at(turn * offsets, 1, turn * base))
                masses = values * (np.abs((base + offsets).astype(float)) < self._reach) * (height * self._factor)
                yield owners, ((base + offsets / 2) / self._scale)[:, None], masses[:, None]
        panels = 2 * len(self._mesh) + len(self._cuts) * (128 if self.is_graded else 4)
        count = 1 + _NODES_AT_ONCE // (self.arithmetic.nodes * panels)
        for start in range(0, len(halves), count):
            own, means, masses = self._smooth_overlaps(steps[start : start + count], sign)
            yield start + own, means, masses

    def _smooth_overlaps(self, steps: Array, sign: int) -> Masses:
        """The cuts of both factors divide the line, and each half of a stretch is measured from its own end.

        A cut is at base + shift, where the shift is 0 for the first factor's and −step for the second's.
        """
        cuts = np.append(self._cuts, sign * self._cuts[::sign])
        is_second = np.arange(len(cuts)) >= len(self._cuts)
        shifts = np.outer(steps, -1 * is_second)
        order = np.lexsort((shifts.astype(float), (cuts + shifts).astype(float)))
        bases, shifts = cuts[order], np.take_along_axis(shifts, order, 1)
        lengths = self.arithmetic.midpoints((np.diff(bases) + np.diff(shifts)) / 2)
        first, second = np.cumsum([~is_second[order], is_second[order]], axis=2)[:, :, :-1]
        second = second if sign > 0 else len(self._cuts) - second
        owners, stretches = np.nonzero(self._is_live[first] & self._is_live[second] & (lengths.astype(float) > 0))
        inwards, owners, ends = np.tile([1, -1], len(owners)), owners.repeat(2), np.add.outer(stretches, [0, 1]).ravel()
        first, second, lengths = (each[owners, stretches.repeat(2)] for each in (first, second, lengths))
        bases, shifts, steps = bases[owners, ends], shifts[owners, ends], steps[owners]

        edges = [
            mesh - bases.astype(float)[:, None] - moved.astype(float)[:, None]
            for mesh, moved in ((self._gaussian_edges, shifts), (sign * self._inner_edges, shifts + steps))
        ]
        half, distances, weights = self._rule(lengths, inwards[:, None] * np.hstack(edges), steps)
        bases, shifts, steps, offsets = bases[half], shifts[half], steps[half], inwards[half, None] * distances
        left = self._values(first[half], bases, shifts, offsets)
        right = self._values(second[half], sign * bases, sign * (shifts + steps), sign * offsets)
        means = (offsets + (bases + shifts + steps / 2)[:, None]) / self._scale
        return owners[half], means, weights / self._scale * left * right

    @cached_property
    def _inner_edges(self) -> Array:
        """Without the cuts, which rules take exactly."""
        return np.setdiff1d(self._mesh, self._cuts.astype(float))

    @cached_property
    def _gaussian_edges(self) -> Array:
        widest, radius = self.arithmetic.nodes / _NODES_IN_A_UNIT, self._reach / self._scale
        counts = np.ceil(np.diff(self._mesh) / self._scale / widest).astype(int)
        edges = np.concatenate(list(map(np.linspace, self._mesh[:-1], self._mesh[1:], counts + 1)))
        # The density falls ever faster, and far out σ′ may make up for it.
        far = self._scale * np.sqrt(np.arange(4 * self.arithmetic.bits, radius**2, 2 * self.arithmetic.nodes))
        return np.setdiff1d(np.concatenate([edges, far, -far]), self._cuts.astype(float))

    def _rule(self, lengths: Array, edges: Array, steps: Array) -> tuple[Array, Array, Array]:
        """Panels on (0, length), split at a row of `edges`: for each, the index of its length, nodes and weights."""
        arithmetic, top, column = self.arithmetic, self._graded_reach, np.zeros((len(lengths), 1))
        if self.is_graded and len(lengths):
            nearest = np.abs(np.append(steps, lengths).astype(float)).min()
            edges = np.hstack([edges, column + grading(top, nearest, self._profile.decay, arithmetic)])
        edges = np.sort(np.where((edges > 0) & (edges < lengths.astype(float)[:, None]), edges, np.inf))
        lows, highs = np.hstack([column, edges]), np.hstack([edges, column + np.inf])
        kept = (lows < highs) & ((lows > 0) | (not self.is_graded))
        rows, lows, highs = np.nonzero(kept)[0], lows[kept], highs[kept]
        ends = arithmetic.midpoints(lows), np.where(highs < np.inf, arithmetic.midpoints(highs), lengths[rows])
        _, nodes, weights = nodes_on(Panels(rows, *ends, lows < top), arithmetic)
        return rows, nodes.reshape(-1, arithmetic.nodes), weights.reshape(-1, arithmetic.nodes)

    def _values(self, pieces: Array, bases: Array, shifts: Array, offsets: Array) -> Array:
        """At base + shift + offset, for a row of offsets within each piece."""
        profile, starts = self._profile, bases + shifts
        sides = profile.sides(starts).clip(self._sides[pieces], self._sides[pieces] + 1)
        distances = np.abs(((bases - profile.bases[sides]) + shifts)[:, None] + offsets).ravel()
        values = profile.beside(sides.repeat(offsets.shape[1]), distances, 1, (starts[:, None] + offsets).ravel())
        return self._scaled(values).reshape(offsets.shape)

    def _scaled(self, slopes: Array) -> Array:
        """σ′ overflows only where it has no weight."""
        finite = np.nan_to_num(slopes, posinf=0, neginf=0) if self.arithmetic.is_double else slopes
        return finite * (self._factor * self._scale)
