"""One layer's action on every pair from two short lists of deviations, one angle at a time."""

import math
from functools import cached_property

import numpy as np

from eftsym.gaussian.pairs.families import Family, shared_axis
from eftsym.gaussian.pairs.rule import line_rule, pair_rule
from eftsym.numerics.arithmetic import Array
from eftsym.theory.gram.layer import Layer

_LENGTHS = (256, 1024, 4096, 8192, 16384)
_DECAY, _DECAY_OF_SLOPES = 34.0, 40.0
_NEGLIGIBLE_POWER = 1e-40  # Smaller ones lead to subnormal products, which are slow.
_SERIES_NOISE = 2e-15
_NEGLIGIBLE_FEATURE = 1e-9  # It counts by its square.

LEAST_SERIES_ANGLE = math.sqrt(2 * _DECAY / _LENGTHS[-1])
"""Mehler's series serves any activation this far from θ = 0 and θ = π."""


def signed_gap(angle: float) -> float:
    return 2 * math.sin(angle / 2) ** 2 if angle <= math.pi / 2 else -2 * math.cos(angle / 2) ** 2


class Samples:
    """An input's next pre-activation is a unit vector, made of the bias and the function z ↦ σ(sz).

    The new gap is an offset, half the squared distance of two such vectors, plus a growth that vanishes at θ = 0.
    """

    def __init__(self, layer: Layer, first: Family, second: Family) -> None:
        self._layer, self._families = layer, (first, second)
        self._axis = first.axis if first is second else shared_axis([first.axis, second.axis])
        points, weights = line_rule(self._axis.edges, self._axis.radius)
        vectors = [family.values(points) * np.sqrt(layer.cw * weights) for family in self._families]
        vectors = [np.hstack([part, np.full((len(part), 1), math.sqrt(layer.cb))]) for part in vectors]
        sizes = [np.linalg.norm(part, axis=1, keepdims=True) for part in vectors]
        inverses = [np.divide(1, size, out=np.zeros_like(size), where=size > 0) for size in sizes]
        self._vectors = [part * inverse for part, inverse in zip(vectors, inverses, strict=True)]
        self._weights = [math.sqrt(layer.cw) * inverse for inverse in inverses]
        self._series: dict[int, list[Array]] = {}

    @cached_property
    def features(self) -> tuple[Array, Array]:
        """Few coordinates for each input, in which distances are those of the unit vectors."""
        centred = np.vstack(self._vectors) - self._vectors[0][0]
        _, sizes, directions = np.linalg.svd(centred, full_matrices=False)
        coordinates = centred @ directions[sizes > _NEGLIGIBLE_FEATURE * sizes[0]].T
        return coordinates[: len(self._vectors[0])], coordinates[len(self._vectors[0]) :]

    @cached_property
    def offsets(self) -> Array:
        return np.array([np.square(self._vectors[1] - vector).sum(axis=1) / 2 for vector in self._vectors[0]])

    def at(self, angles: Array) -> tuple[Array, Array, float]:
        """The growth of the gap and the slope for every angle and pair, and the growth's absolute noise."""
        noise = 0.0
        if self._whole_length:
            found = [self._by_series(angle, self._whole_length) for angle in angles]
        elif min(angles.min(), math.pi - angles.max()) >= LEAST_SERIES_ANGLE:
            length = next(length for length in _LENGTHS if np.abs(np.cos(angles)).max() ** length <= math.exp(-_DECAY))
            found, noise = [self._by_series(angle, length) for angle in angles], _SERIES_NOISE
        else:
            found = list(
                map(self._by_shared_rule if self._families[0].sigma.scales_freely else self._pair_by_pair, angles)
            )
        return np.array([growths for growths, _ in found]), np.array([slopes for _, slopes in found]), noise

    @cached_property
    def _whole_length(self) -> int:
        """A length that holds all of Mehler's series, or 0."""
        for length in _LENGTHS[:3] if math.isinf(self._layer.activation.roughness) else ():
            energies = np.vstack(self._hermite(length)) ** 2 * np.arange(length)
            if (energies[:, -length // 4 :].sum(axis=1) <= 1e-16 * energies.sum(axis=1)).all():
                return length
        return 0

    def _hermite(self, length: int) -> list[Array]:
        if length not in self._series:
            pairs = zip(self._weights, self._families, strict=True)
            self._series[length] = [weight * family.hermite(length) for weight, family in pairs]
        return self._series[length]

    @cached_property
    def _covariances(self) -> Array:
        """The whole series at θ = 0, less its constant term."""
        points, weights = line_rule(self._axis.edges, self._axis.radius)
        left, right = (
            weight * family.values(points) for weight, family in zip(self._weights, self._families, strict=True)
        )
        left, right = (part - (part @ weights)[:, None] for part in (left, right))
        return (left * weights) @ right.T

    def _by_series(self, angle: float, length: int) -> tuple[Array, Array]:
        u = math.cos(angle)
        count = length if self._whole_length else min(length, 3 + int(_DECAY_OF_SLOPES / -math.log(abs(u))))
        (left, right), orders = (part[:, 1:count] for part in self._hermite(length)), np.arange(1, count)
        powers = np.exp((orders - 1) * math.log1p(-signed_gap(angle))) if u > 0.5 else u ** (orders - 1)
        powers[np.abs(powers) < _NEGLIGIBLE_POWER] = 0
        slopes = (left * (orders * powers)) @ right.T
        if not self._whole_length:
            return self._covariances - (left * (u * powers)) @ right.T, slopes
        losses = -np.expm1(orders * math.log1p(-signed_gap(angle))) if u > 0.5 else 1 - u * powers
        return (left * losses) @ right.T, slopes

    def _by_shared_rule(self, angle: float) -> tuple[Array, Array]:
        first, second = self._families
        gap, growths, slopes = signed_gap(angle), np.zeros_like(self.offsets), np.zeros_like(self.offsets)
        for a, b, weights in pair_rule(self._axis, self._axis, abs(gap), gap < 0):
            left = self._weights[0] * (first.values(a) - first.values(b))
            right = left if first is second else self._weights[1] * (second.values(a) - second.values(b))
            growths += (left * (weights / 2)) @ right.T
            if self._layer.ntk:
                slopes += (self._weights[0] * first.slopes(a) * weights) @ (self._weights[1] * second.slopes(b)).T
        return growths, slopes

    def _pair_by_pair(self, angle: float) -> tuple[Array, Array]:
        first, second = self._families
        i, j = np.triu_indices(len(first.scales)) if first is second else np.indices(self.offsets.shape).reshape(2, -1)
        steps = np.empty((2, *self.offsets.shape))
        steps[:, i, j] = self._layer.steps(
            first.scales[i] ** 2, second.scales[j] ** 2, np.full(len(i), signed_gap(angle))
        )
        if first is second:
            steps[:, j, i] = steps[:, i, j]
        return steps[0] - self.offsets, steps[1]
