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
from eftsym.codegen.corners import corner_kernel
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
    def _pieces(self) -> Array:
        """Rows of the side, the two distances from 0, and the coefficients in that distance."""
        rows = [
            [side, max(low, 0), high, *(side**n * _coefficient(polynomial, n) for n in range(self.degree + 1))]
            for ends, polynomial in zip(pairwise([-math.inf, *self.places, math.inf]), self.polynomials, strict=True)
            for side, (low, high) in ((1, ends), (-1, (-ends[1], -ends[0])))
            if high > 0
        ]
        return np.array(rows)

    @cached_property
    def _ramps(self) -> Array:
        """Rows of the side, the distance from 0, and the derivatives outwards. The central polynomial comes first."""
        orders, central = range(self.degree + 1), self.polynomials[sum(place <= 0 for place in self.places)]
        rows = [[0, 0, *(central.deriv(n)(0.0) for n in orders)]]
        for place, (left, right) in zip(self.places, pairwise(self.polynomials), strict=True):
            side = 1 if place > 0 else -1
            jumps = (side ** (n + 1) * (right - left).deriv(n)(place) * (n >= self.lowest) for n in orders)
            rows.append([side, abs(place), *jumps])
        return np.array(rows)

    def is_sound(self, variances: Array, squares: Array) -> Array:
        """Whether the kernel keeps its digits beside √`squares`, the size of σ that errors count against."""
        with np.errstate(all="ignore"):
            distances, jumps = self._scaled(self._ramps, 2, np.sqrt(variances), squares**-0.5)
            shares = np.abs(jumps).sum(axis=1) * np.exp(-np.square((distances[:, 0] - 5).clip(0)) / 4)
            return (variances > 0) & (shares.sum(axis=0) <= _LARGEST_RAMPS)

    def features(self, variances: Array, squares: Array) -> Features:
        scales, units = np.sqrt(variances), np.where(squares > 1e-200, squares.clip(1e-200) ** -0.5, 0.0)
        ends, coefficients = self._scaled(self._pieces, 3, scales, units)
        tails = [np.stack(_tail_moments(end, 2 * self.degree + 1), axis=1) for end in ends.swapaxes(0, 1)]
        pieces = _stacked(self._pieces[:, 0], ends[:, 0], ends[:, 1], coefficients, *tails)

        distances, jumps = self._scaled(self._ramps, 2, scales, units)
        starts, sides = distances[:, 0], self._ramps[:, 0]
        means = np.zeros((2, len(sides), self.degree, len(scales)))
        for found, shifted in zip(means, _shifted_moments(starts, self.degree), strict=True):
            for n in range(1, self.degree + 1):
                found[:, n - 1] = sum(jumps[:, m] * shifted[m - n] for m in range(self.degree + 1))
                found[sides < 0, n - 1] *= (-1) ** n
        places, outwards = sides[1:, None] * starts[1:], sides[1:, None, None] ** np.arange(1, self.degree + 2)[:, None]
        corners = np.concatenate([np.stack([places, _density(places)], axis=1), outwards * jumps[1:]], axis=1)
        means[0, 0], starts[0] = means[1, 0], -1  # The central polynomial is never cut, and is the inner one.
        damped = jumps * (np.exp(-np.square(starts) / 4) / math.sqrt(math.pi))[:, None]
        derivatives = (total / math.sqrt(math.factorial(n)) for n, total in enumerate(means[0].sum(axis=0), 1))
        leading = np.array([*_mean_and_variance(coefficients, tails[0] - tails[1]), *derivatives])
        return Features(pieces, _stacked(sides, starts, starts, damped, *means), leading, _flushed(corners))

    def series(self, features: Features, largest_correlation: float, xp: Any) -> Array:
        """The packed features of `mehler_kernel`. Its terms fall at least like k^(−3/2) uᵏ."""
        rate = -math.log(max(largest_correlation, 0.1))
        length = math.ceil((36 - math.log(34**1.5 / math.sqrt(rate))) / rate)
        found = xp.zeros((features.leading.shape[1] // PACK, 2 + length, PACK))
        found[:, : len(features.leading)] = packed(xp.asarray(features.leading.T))
        constants = _hermite_constants(self.degree, 1 << length.bit_length())
        compiled_kernel(hermite_features_kernel, degree=self.degree)(features.corners, constants, found)
        return found

    def _scaled(self, rows: Array, first_order: int, scales: Array, units: Array) -> tuple[Array, Array]:
        """The distances and the coefficients of the rows, with the inputs along a last axis."""
        powers = scales ** np.arange(self.degree + 1)[:, None] * units
        return np.minimum(rows[:, 1:first_order, None] / scales, _FARTHEST), rows[:, first_order:, None] * powers

    def moved(self, rows: Features, columns: Features, gaps: Array, slope: bool) -> Array:
        """The new gaps and the slopes, from `features`. A pair whose gap is NaN is not wanted.

        The columns' features are the same for all rows, or else there is one for each pair.
        """
        xp = arrays_like(gaps)
        found, tangents = xp.zeros((2, *gaps.shape)), np.sqrt(np.maximum(gaps, 1e-300) / (2 - gaps))
        features = rows.pieces, columns.pieces, rows.ramps, columns.ramps
        stride = gaps.shape[1] * (columns.pieces.shape[2] > gaps.shape[1])
        reaches = np.where(np.isnan(tangents), -1.0, tangents).max(axis=1)
        kernel = compiled_kernel(corner_kernel, lowest=self.lowest, degree=self.degree, slope=slope)
        kernel(*features, stride, reaches, gaps, tangents, found[0], found[1])
        return found


def _coefficient(polynomial: Polynomial, order: int) -> float:
    return float(polynomial.coef[order]) if order < len(polynomial.coef) else 0.0


def _stacked(sides: Array, starts: Array, stops: Array, *own: Array) -> Array:
    shared = sides[:, None], starts.min(axis=1, keepdims=True), stops.max(axis=1, keepdims=True)
    return _flushed(np.concatenate([np.stack(np.broadcast_arrays(*shared, starts, stops), axis=1), *own], axis=1))


def _flushed(features: Array) -> Array:
    features[np.abs(features) < 1e-100] = 0  # Their products would be subnormal, which is slow.
    return features


def _mean_and_variance(coefficients: Array, moments: Array) -> tuple[Array, Array]:
    """From each piece's polynomial and its ∫ tⁿ φ."""
    orders = np.arange(coefficients.shape[1])
    mean = (coefficients * moments[:, orders]).sum(axis=(0, 1))
    centred = coefficients - np.outer(orders == 0, mean)
    return mean, np.einsum("pmi,pni,pmni->i", centred, centred, moments[:, orders[:, None] + orders])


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


def _shifted_moments(starts: Array, degree: int) -> list[dict[int, Array]]:
    """E (z − start)ⁿ/n! for |n| ≤ degree: beyond the start, and on the whole line. Negative orders are derivatives."""
    found = []
    for below, level in (_density_and_tail(starts), (0 * starts, 1 + 0 * starts)):
        moments = {-1: below, 0: level}
        for n in range(1, degree + 1):
            moments[n] = (moments[n - 2] - starts * moments[n - 1]) / n
            moments[-1 - n] = starts * moments[-n] + (1 - n) * moments[1 - n]
        found.append(moments)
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
