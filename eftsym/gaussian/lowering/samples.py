"""The pair averages on a grid of variances and angles, for a fit. They share far more work than single pairs do."""

import math
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from eftsym.gaussian.job import nearer_end
from eftsym.gaussian.lowering.boxes import Box, Scales, free_octaves
from eftsym.gaussian.pairs.corners import WIDEST_ANGLE, spline
from eftsym.gaussian.pairs.quadrature import pair_rule
from eftsym.gaussian.pairs.rule import Axis, line_rule
from eftsym.gaussian.pairs.series import LENGTHS, NOISE, Expansion, least_gap
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.chebyshev import chebyshev_grid

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

_PANELS_AT_ONCE = 96  # They stay in the processor's cache.
_NEGLIGIBLE_FEATURE, _ROUNDING = 1e-9, 1e-15  # A feature counts by its square.


class Sampled(NamedTuple):
    """Of the shape (angles, first variances, second variances). `noise` is absolute."""

    growths: Array
    slopes: Array
    noise: float


def signed_gap(angle: float) -> float:
    return 2 * math.sin(angle / 2) ** 2 if angle <= math.pi / 2 else -2 * math.cos(angle / 2) ** 2


@lru_cache(maxsize=64)
def _expansion(dual: "Dual", scales: Scales, nodes: int) -> Expansion:
    return Expansion(dual, scales.variances(chebyshev_grid(nodes if scales.octaves else 1)[0]))


class Samples:
    """Where no corner within reach moves with the variance, the new gap is an offset plus a growth that is 0 at θ = 0.

    The offset is half the squared distance of the two functions. Otherwise it is not smooth, and counts as growth.
    """

    def __init__(self, dual: "Dual", first: Scales, second: Scales, nodes: int) -> None:
        self._dual, self.is_free = dual, max(first.high, second.high) <= free_octaves(dual.activation)
        self._sigma = dual.profile
        self.sides = _expansion(dual, first, nodes), _expansion(dual, second, nodes)

    @cached_property
    def _axis(self) -> Axis:
        variances = np.append(*(side.variances for side in self.sides))
        return _shared_axis([self._sigma.axis(math.sqrt(each)) for each in np.unique(variances)])

    def _values(self, side: Expansion, points: Array, order: int = 0) -> Array:
        """σ or σ′ at each deviation times the points, along a new first axis."""
        return self._sigma.compiled(np.multiply.outer(np.sqrt(side.variances), points), order)

    def _vectors(self) -> list[Array]:
        points, weights = line_rule(self._axis.edges, self._axis.radius)
        return [self._values(side, points) * side.units[:, None] * np.sqrt(weights) for side in self.sides]

    @cached_property
    def features(self) -> tuple[Array, Array]:
        """Few coordinates for each variance, in which half the squared distances are the offsets."""
        count = len(self.sides[0].variances)
        if not self.is_free:
            return np.empty((count, 0)), np.empty((len(self.sides[1].variances), 0))
        vectors = np.vstack(self._vectors())
        centred = np.transpose(np.linalg.qr((vectors - vectors[0]).T, mode="r"))
        _, sizes, directions = np.linalg.svd(centred, full_matrices=False)
        coordinates = centred @ directions[sizes > max(_NEGLIGIBLE_FEATURE * sizes[0], _ROUNDING)].T
        return coordinates[:count], coordinates[count:]

    @cached_property
    def offsets(self) -> Array:
        return np.square(self.features[0][:, None] - self.features[1]).sum(axis=2) / 2

    def at(self, box: Box, angles: Array, slope: bool, may_integrate: bool) -> Sampled | None:
        """None if that needs quadrature, and may not use it."""
        if not self.is_free and self._suits_corners(box):
            return self._by_corners(angles, slope)
        for length in LENGTHS:
            is_whole = all(side.is_whole(length) for side in self.sides)
            if is_whole or signed_gap(box.margin) >= least_gap(length):
                found = [self.sides[0].on_grid(self.sides[1], angle, length, is_whole) for angle in angles.tolist()]
                gaps, slopes = np.swapaxes(found, 0, 1)
                noise = 0.0 if is_whole else NOISE * max(side.spreads.max() for side in self.sides)
                return Sampled(gaps + self._whole_offsets(length) if is_whole else gaps - self.offsets, slopes, noise)
        if not may_integrate:
            return None
        growths, slopes = np.swapaxes([self._by_shared_rule(angle, slope) for angle in angles.tolist()], 0, 1)
        if not self.is_free:
            left, right = self._vectors()
            growths += [np.square(right - vector).sum(axis=1) / 2 for vector in left]
        return Sampled(growths, slopes, 0.0)

    def _whole_offsets(self, length: int) -> Array | float:
        """Those that count as growth."""
        if self.is_free:
            return 0.0
        left, right = (np.column_stack([side.means, side.coefficients(length)]) for side in self.sides)
        return np.array([np.square(right - vector).sum(axis=1) / 2 for vector in left])

    def _suits_corners(self, box: Box) -> bool:
        pieces, is_near = (
            spline(self._dual.activation),
            min(box.largest_angle, math.pi - box.least_angle) <= WIDEST_ANGLE,
        )
        return bool(
            pieces and is_near and all(pieces.is_sound(each.variances, each.squares).all() for each in self.sides)
        )

    def _by_corners(self, angles: Array, slope: bool) -> Sampled:
        pieces, (first, second) = spline(self._dual.activation), self.sides
        gaps, is_obtuse = nearer_end(np.array([signed_gap(angle) for angle in angles.tolist()]))
        assert pieces
        rows = pieces.features(first.variances, first.squares)
        columns = (pieces.mirrored if is_obtuse[0] else pieces).features(second.variances, second.squares)
        shape = len(first.variances), len(second.variances)
        found = np.array([pieces.moved(rows, columns, np.full(shape, gap), slope) for gap in gaps.tolist()])
        return Sampled(found[:, 0], -found[:, 1] if is_obtuse[0] else found[:, 1], 0.0)

    def _by_shared_rule(self, angle: float, slope: bool) -> Array:
        """The growth is half the mean of (f(a) − f(b))(g(a) − g(b))."""
        (first, second), gap, found = self.sides, signed_gap(angle), np.zeros((2, *self.offsets.shape))

        def changes(side: Expansion, a: Array, b: Array, roots: Array) -> Array:
            values = self._values(side, b)
            values -= self._values(side, a)
            return np.multiply(values, roots, out=values).reshape(len(values), -1)

        for batch in pair_rule(self._axis, self._axis, abs(gap), gap < 0):
            for start in range(0, len(batch[0]), _PANELS_AT_ONCE):
                a, b, weights = (part[start : start + _PANELS_AT_ONCE] for part in batch)
                left = changes(first, a, b, roots := np.sqrt(weights / 2))
                found[0] += left @ (left if first is second else changes(second, a, b, roots)).T
                if slope:
                    found[1] += self._values(first, a[:, 0], 1) @ np.einsum(
                        "ipn,pn->pi", self._values(second, b, 1), weights
                    )
        factors = [np.array([side.units, side.units * np.sqrt(side.variances)]) for side in self.sides]
        return found * factors[0][:, :, None] * factors[1][:, None]


samples_of = lru_cache(maxsize=16)(Samples)


def _shared_axis(axes: list[Axis]) -> Axis:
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
