"""A piecewise polynomial, such as ReLU6, hardswish or a quantizer, as the data of `codegen.corners`."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.polynomial import Polynomial

from eftsym.activation.activation import Activation
from eftsym.codegen.corners import corner_kernel, moment_count
from eftsym.codegen.description import PACK
from eftsym.codegen.gram_series import hermite_features_kernel
from eftsym.core.vocabulary import x
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like
from eftsym.runtime.gram import compiled_kernel, packed

WIDEST_ANGLE = math.pi / 2**2.5
"""From either end. The kernel's series needs no more terms within it, and Mehler's needs few beyond it."""

_HIGHEST_DEGREE = 4
_FARTHEST = 38.0
_LARGEST_RAMPS = 40.0  # Beside σ itself. Larger ones would cancel.
_erfc = np.frompyfunc(math.erfc, 1, 1)


class Features(NamedTuple):
    """Of the functions z ↦ σ(√q z)/√(E σ²), with the inputs along the last axis.

    `pieces` and `ramps` are for close pairs. `leading` and `corners` give Mehler's series for the others.
    """

    pieces: Array
    ramps: Array
    leading: Array
    corners: Array


@dataclass(frozen=True, eq=False)
class Spline:
    """`polynomials` hold between the ascending `places`. `lowest` is the lowest derivative that jumps."""

    places: list[float]
    polynomials: list[Polynomial]
    lowest: int

    @cached_property
    def degree(self) -> int:
        return max(each.degree() for each in self.polynomials)

    @cached_property
    def mirrored(self) -> "Spline":
        flipped = [each(Polynomial([0, -1])) for each in self.polynomials]
        return Spline([-place for place in self.places[::-1]], flipped[::-1], self.lowest)

    @cached_property
    def _distances(self) -> Array:
        """From 0 to the corners on either side, and 0 itself."""
        return np.unique(np.abs([0.0, *self.places]))

    @cached_property
    def _pieces(self) -> Array:
        """In the shape (pieces, sides, orders): the coefficients in the distance from 0, on the right and the left."""
        found = np.zeros((len(self._distances), 2, self.degree + 1))
        for side, spline in enumerate((self, self.mirrored)):
            for row, index in zip(
                found[:, side], np.searchsorted(spline.places, self._distances, "right"), strict=True
            ):
                row[: len(spline.polynomials[index])] = spline.polynomials[index].coef
        return found

    @cached_property
    def _ramps(self) -> tuple[Array, Array]:
        """Their distances, and their derivatives outwards in the shape of `_pieces`. The central one is first."""
        orders, distances = range(self.degree + 1), np.append(0, np.unique(np.abs(self.places)))
        found = np.zeros((len(distances), 2, len(orders)))
        found[0, 0] = self._pieces[0, 0] * [math.factorial(n) for n in orders]
        for place, (left, right) in zip(self.places, pairwise(self.polynomials), strict=True):
            side = 1 if place > 0 else -1
            jumps = [side ** (n + 1) * (right - left).deriv(n)(place) * (n >= self.lowest) for n in orders]
            found[np.searchsorted(distances, abs(place), "right") - 1, int(side < 0)] = jumps
        return distances, found

    def is_sound(self, variances: Array, squares: Array) -> Array:
        """Whether the kernel keeps its digits beside √`squares`, the size of σ that errors count against."""
        with np.errstate(all="ignore"):
            starts, jumps = _scaled(*self._ramps, np.sqrt(variances), squares**-0.5)
            shares = np.abs(jumps).sum(axis=(1, 2)) * np.exp(-np.square(np.maximum(starts - 5, 0)) / 4)
            return (variances > 0) & (shares.sum(axis=0) <= _LARGEST_RAMPS)

    def features(self, variances: Array, squares: Array) -> Features:
        law = np.sqrt(variances), np.where(squares > 0, squares, math.inf) ** -0.5
        edges, coefficients = _scaled(np.append(self._distances, math.inf), self._pieces, *law)
        tails = np.stack(_tail_moments(edges, moment_count(self.degree)), axis=1)
        pieces = _stacked(np.ones((len(coefficients), 2)), edges[:-1], edges[1:], coefficients, tails[:-1], tails[1:])

        starts, jumps = _scaled(*self._ramps, *law)
        orders, sides = np.arange(self.degree + 1), np.array([1.0, -1.0])[:, None, None]
        # E f⁽ⁿ⁾, of each ramp and of its polynomial.
        cut, whole = (
            np.einsum("rsmi,mnri->rsni", jumps, moments[orders[:, None] - orders[1:]]) * sides ** orders[1:, None]
            for moments in _shifted_moments(starts, self.degree)
        )
        # The central polynomial is never cut, meets the ramps of both sides, and is the inner one.
        whole[0], cut[0] = whole[0, 0], whole[0, 0] / 2
        derivatives = (total / math.sqrt(math.factorial(n)) for n, total in enumerate(cut.sum(axis=(0, 1)), 1))
        leading = np.array([*_mean_and_variance(coefficients, tails[:-1] - tails[1:]), *derivatives])
        has_corner = self._ramps[1].any(axis=2) & (np.arange(len(starts)) > 0)[:, None]
        places = sides[:, 0] * starts[:, None]
        corners = np.concatenate(
            [np.stack([places, _density(places)], axis=2), sides ** (orders[:, None] + 1) * jumps], 2
        )
        own = np.concatenate(
            [jumps * (np.exp(-np.square(starts) / 4) / math.sqrt(math.pi))[:, None, None], cut, whole], 2
        )
        starts[0] = -1
        return Features(pieces, _stacked(has_corner, starts, starts, own), leading, _flushed(corners[has_corner]))

    def series(self, features: Features, largest_correlation: float, xp: Any) -> Array:
        """The packed features of `mehler_kernel`. Its terms fall at least like k^(−3/2) uᵏ."""
        rate = -math.log(max(largest_correlation, 0.1))
        length = math.ceil((36 - math.log(34**1.5 / math.sqrt(rate))) / rate)
        found = xp.zeros((features.leading.shape[1] // PACK, 2 + length, PACK))
        found[:, : len(features.leading)] = packed(xp.asarray(features.leading.T))
        constants = _hermite_constants(self.degree, 1 << length.bit_length())
        compiled_kernel(hermite_features_kernel, degree=self.degree)(features.corners, constants, found)
        return found

    def moved(
        self,
        rows: Features,
        columns: Features,
        gaps: Array,
        slope: bool,
        wanted: Array | None = None,
        widest: float = WIDEST_ANGLE,
    ) -> Array:
        """The new gaps and the slopes, as far as they are `wanted`, for angles up to `widest`.

        The columns' features are the same for all rows, or else there is one for each pair.
        """
        xp, width = arrays_like(gaps), gaps.shape[1]
        spans, reach = xp.zeros((len(gaps), 2)), math.tan(widest / 2)
        spans[:, 1] = width
        if wanted is not None:  # Whole packs, since a ragged end is slow.
            packs = wanted.view(f"u{PACK}") != 0
            spans[:, 0] = PACK * packs.argmax(axis=1)
            spans[:, 1] = (width - PACK * packs[:, ::-1].argmax(axis=1) - spans[:, 0]) * packs.any(axis=1)
        features, found = (rows.pieces, columns.pieces, rows.ramps, columns.ramps), xp.empty((3, *gaps.shape))
        kernel = compiled_kernel(corner_kernel, lowest=self.lowest, degree=self.degree, slope=slope)
        kernel(*features, width * (columns.pieces.shape[2] > width), reach, spans, gaps, found[2], found[0], found[1])
        return found[:2]


def _scaled(distances: Array, coefficients: Array, scales: Array, units: Array) -> tuple[Array, Array]:
    """For z ↦ unit·σ(scale·z), with the inputs along a new last axis. What is out of reach is 0, lest it overflow."""
    powers = scales ** np.arange(coefficients.shape[2])[:, None] * units
    places = np.minimum(distances[:, None] / scales, _FARTHEST)
    is_felt = places[: len(coefficients), None, None] < _FARTHEST
    return places, coefficients[..., None] * (powers * is_felt)


def _stacked(sides: Array, starts: Array, stops: Array, *own: Array) -> Array:
    bounds = (extreme(ends, axis=1, keepdims=True) for ends in (starts, stops) for extreme in (np.min, np.max))
    head = np.stack(np.broadcast_arrays(sides[:, :1], sides[:, 1:], *bounds, starts, stops), axis=1)
    return _flushed(np.concatenate([head, *(part.reshape(len(head), -1, head.shape[2]) for part in own)], axis=1))


def _flushed(features: Array) -> Array:
    features[np.abs(features) < 1e-100] = 0  # Their products would be subnormal, which is slow.
    return features


def _mean_and_variance(coefficients: Array, moments: Array) -> tuple[Array, Array]:
    """From each piece's polynomial and its ∫ tⁿ φ."""
    orders, sides = np.arange(coefficients.shape[2]), coefficients.swapaxes(0, 1)
    mean = (sides * moments[:, orders]).sum(axis=(0, 1, 2))
    centred = sides - np.outer(orders == 0, mean)
    return mean, np.einsum("spmi,spni,pmni->i", centred, centred, moments[:, orders[:, None] + orders])


@lru_cache(maxsize=64)
def _hermite_constants(degree: int, length: int) -> Array:
    """For the orders k from 1. Those up to the degree are among the leading features, and get no weight."""
    k = np.arange(1.0, length + 1)
    weights = np.cumprod([(k - n).clip(1) ** -0.5 for n in range(degree + 1)], axis=0) * (k > degree)
    return np.ascontiguousarray(np.array([k**-0.5, np.sqrt(1 - 1 / k), *weights]).T)


def _density(points: Array) -> Array:
    return np.exp(-np.square(points) / 2) / math.sqrt(math.tau)


def _density_and_tail(points: Array) -> tuple[Array, Array]:
    return _density(points), np.asarray(_erfc(points / math.sqrt(2)), float) / 2


def _tail_moments(starts: Array, count: int) -> list[Array]:
    """∫ tⁿ φ from each start to infinity."""
    density, tail = _density_and_tail(starts)
    moments = [tail, density]
    for n in range(2, count):
        moments.append(starts ** (n - 1) * density + (n - 1) * moments[n - 2])
    return moments[:count]


def _shifted_moments(starts: Array, degree: int) -> list[Array]:
    """E (z − start)ⁿ/n! for |n| ≤ degree: beyond the start, and on the whole line. Negative orders are derivatives."""
    found = []
    for below, level in (_density_and_tail(starts), (0 * starts, 1 + 0 * starts)):
        moments = {-1: below, 0: level}
        for n in range(1, degree + 1):
            moments[n] = (moments[n - 2] - starts * moments[n - 1]) / n
            moments[-1 - n] = starts * moments[-n] + (1 - n) * moments[1 - n]
        found.append(np.array([moments[n] for n in (*range(degree + 1), *range(-degree, 0))]))
    return found


@lru_cache(maxsize=64)
def spline(activation: Activation) -> Spline | None:
    """None unless all pieces are known, and are polynomials of low degree."""
    formulas = [piece.expression for piece in activation.pieces]
    if not (activation.is_complete and activation.breakpoints and all(each.is_polynomial(x) for each in formulas)):
        return None
    if max(sympy.degree(each, x) for each in formulas) > _HIGHEST_DEGREE:
        return None
    polynomials = [Polynomial([float(term) for term in sympy.Poly(each, x).all_coeffs()[::-1]]) for each in formulas]
    lowest = min(activation.roughness, max(each.degree() for each in polynomials))
    return Spline([float(corner.point) for corner in activation.breakpoints], polynomials, int(lowest))
