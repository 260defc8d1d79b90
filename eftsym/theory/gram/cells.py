"""One layer's action on a box of two deviations and an angle, as a short sum of products.

The action is sampled at Chebyshev points in (log s₁, log s₂, θ). It becomes a polynomial in θ, and each of its
coefficients, a matrix over the two deviations, keeps only the singular values that matter.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from eftsym.codegen.description import PACK
from eftsym.codegen.gram_tiles import merge_kernel
from eftsym.core.errors import EftsymError
from eftsym.gaussian.pairs.families import Family
from eftsym.gaussian.profile import Profile, profile_of
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like
from eftsym.runtime.gram import chebyshev_features, compiled_kernel, half_squared_distances, sum_series
from eftsym.theory.gram.layer import Layer
from eftsym.theory.gram.samples import Samples, signed_gap

ANGLE_NODES = 24
TOLERANCE = 2e-14

_CHECK_TOLERANCE = 2e-12
_CHECK_POSITIONS = (-0.71, 0.83, -0.9)
_LARGEST_MONOMIALS = 100  # Beside the function. Larger ones would cancel.


@dataclass(frozen=True)
class Span:
    """The deviations 2^low to 2^high. Both are −∞ for the variance zero."""

    low: float
    high: float

    @property
    def is_point(self) -> bool:
        return self.low == self.high

    def scales(self, positions: Array) -> Array:
        if self.is_point:
            return np.full_like(positions, 2.0**self.low)
        return 2.0**self.low * np.exp2((1 + positions) * ((self.high - self.low) / 2))

    def positions(self, variances: Array) -> Array:
        """The inverse of `scales`, from variances."""
        if self.is_point:
            return np.zeros(len(variances))
        return np.log2(variances / (2.0**self.low) ** 2) / (self.high - self.low) - 1


class Unresolved(Enum):
    ANGLES = "the band of angles is too wide"
    SCALES = "the spans of deviations need more nodes"


@dataclass(frozen=True, eq=False)
class Cell:
    """The new gap is the offset plus θ^`power` times the growth.

    `left` and `right` hold the features' Chebyshev series: `offsets` of them, then `ranks` for growth and slope.
    """

    spans: tuple[Span, Span]
    band: tuple[float, float]
    power: int
    left: Array
    right: Array
    offsets: int
    ranks: tuple[Array, ...]

    def apply(
        self, variances: tuple[Array, Array], angles: Array, limits: tuple[float, float], state: list[Array]
    ) -> None:
        """Moves the pairs whose angle is within `limits`. `state` holds their gaps, and their tangents if any."""
        left, right = (
            chebyshev_features(series, arrays_like(angles).asarray(span.positions(part)))
            for series, span, part in zip((self.left, self.right), self.spans, variances, strict=True)
        )
        centre, scale = sum(self.band) / 2, 2 / (self.band[1] - self.band[0])
        offsets, sums, start = half_squared_distances(left, right, self.offsets), [], self.offsets
        for ranks in self.ranks:
            sums.append(np.empty_like(angles))
            sum_series(left, right, start, ranks, angles, centre, scale, sums[-1])
            start += int(ranks.sum())
        arrays = [array.ravel() for pair in zip(sums, state, strict=True) for array in pair]
        factors = float(self.power == 1), float(self.power == 2)
        compiled_kernel(merge_kernel, ntk=len(sums) > 1)(angles.ravel(), *limits, *factors, offsets.ravel(), *arrays)


@lru_cache(maxsize=64)
def _family(sigma: Profile, span: Span, nodes: int) -> Family:
    return Family(sigma, span.scales(chebyshev.chebpts1(1 if span.is_point else nodes)))


@lru_cache(maxsize=16)
def _samples(layer: Layer, spans: tuple[Span, Span], nodes: int) -> Samples:
    return Samples(layer, *(_family(profile_of(layer.activation), span, nodes) for span in spans))


@lru_cache(maxsize=16)
def _to_series(count: int) -> Array:
    return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(count), count - 1))


@lru_cache(maxsize=1024)
def fit_cell(layer: Layer, spans: tuple[Span, Span], band: tuple[float, float], nodes: int) -> Cell | Unresolved:
    if spans[0].low > spans[1].low:  # The action is symmetric in the two inputs.
        cell = fit_cell(layer, (spans[1], spans[0]), band, nodes)
        return cell if isinstance(cell, Unresolved) else replace(cell, spans=spans, left=cell.right, right=cell.left)
    try:
        cell = _fit(layer, spans, band, _samples(layer, spans, nodes))
        return cell if isinstance(cell, Unresolved) or _agrees(cell, layer) else Unresolved.ANGLES
    except EftsymError:  # The box reaches past the inputs, perhaps to where the quadrature cannot follow.
        return Unresolved.SCALES


def _sampled(layer: Layer, band: tuple[float, float], samples: Samples) -> tuple[int, list[tuple[Array, float]]]:
    """The power of θ taken out of the growth; and the growth and the slope, each with the error that it may have."""
    angles = _angles(band, chebyshev.chebpts1(ANGLE_NODES))
    growths, slopes, noise = samples.at(angles)
    if not profile_of(layer.activation).scales_freely:
        growths = growths + samples.offsets
    power = 1 if noise or layer.activation.roughness == 0 else 2
    growths, divisor = growths / angles[:, None, None] ** power, band[1] ** power
    # A difference of two values of σ has their rounding, which a small gap shows as noise of the order of its root.
    size, steepest = float(np.abs(growths).max()), float(np.abs(slopes).max())
    parts = [
        (growths, TOLERANCE * (size + math.sqrt(size / divisor) / 8) + noise / angles[0]),
        (slopes, TOLERANCE * (steepest + math.sqrt(steepest) / 8) + noise),
    ]
    return power, parts[: 1 + layer.ntk]


def _fit(layer: Layer, spans: tuple[Span, Span], band: tuple[float, float], samples: Samples) -> Cell | Unresolved:
    power, parts = _sampled(layer, band, samples)
    series = [(np.tensordot(_to_series(ANGLE_NODES), values, 1), tolerance) for values, tolerance in parts]
    if not all(np.abs(terms[-2:]).max() <= tolerance for terms, tolerance in series):
        return Unresolved.ANGLES
    features = np.empty((len(samples.offsets), 0)), np.empty((len(samples.offsets.T), 0))
    # An offset of its own keeps the gap's digits near θ = 0, but is smooth only if no breakpoint moves.
    if profile_of(layer.activation).scales_freely:
        features = samples.features
        parts.append((samples.offsets[None], TOLERANCE * math.sqrt(samples.offsets.max()) + 1e-30))
    if not all(_tail_in_scale(values) <= tolerance for values, tolerance in parts):
        return Unresolved.SCALES
    lefts, rights, ranks = [features[0]], [features[1]], []
    for terms, tolerance in series:
        if not (factors := _low_rank_monomials(terms, tolerance)):
            return Unresolved.ANGLES
        lefts, rights = lefts + [left for left, _ in factors], rights + [right for _, right in factors]
        ranks.append(np.trim_zeros(np.array([float(left.shape[1]) for left, _ in factors]), "f"))
    left, right = (np.ascontiguousarray((_to_series(len(side[0])) @ np.hstack(side)).T) for side in (lefts, rights))
    return Cell(spans, band, power, left, right, features[0].shape[1], tuple(ranks))


def _angles(band: tuple[float, float], positions: Array) -> Array:
    return band[0] + (1 + positions) * ((band[1] - band[0]) / 2)


def _tail_in_scale(values: Array) -> float:
    sides = (side for side in (values, values.swapaxes(1, 2)) if side.shape[1] > 1)
    return max((float(np.abs(_to_series(side.shape[1])[-2:] @ side).max()) for side in sides), default=0.0)


def _low_rank_monomials(series: Array, tolerance: float) -> list[tuple[Array, Array]]:
    """Factors of each monomial's coefficient, the highest first; none if the monomials would cancel.

    What a factorisation drops from x^k is handed down to the lower powers, but for a small multiple of T_k.
    """
    factors, rest, total = [], series.copy(), 0.0
    for order in reversed(range(len(series))):
        left, sizes, right = np.linalg.svd(rest[order], full_matrices=False)
        kept = sizes * np.abs(left).max(axis=0) * np.abs(right).max(axis=1) > tolerance / 2
        left, right = left[:, kept] * sizes[kept], right[kept].T
        leading, lower = _split_chebyshev(order)
        factors.append((left * leading, right))
        rest[:order] += np.multiply.outer(lower, left @ right.T)
        total += np.abs(left @ right.T).max() * leading
    return factors if total * TOLERANCE <= _LARGEST_MONOMIALS * tolerance else []


@lru_cache(maxsize=ANGLE_NODES)
def _split_chebyshev(order: int) -> tuple[float, Array]:
    """T_k as a multiple of x^k plus a Chebyshev series of lower order."""
    monomials = chebyshev.cheb2poly(np.eye(order + 1)[order])
    lower = chebyshev.poly2cheb(np.append(monomials[:order], 0))
    return float(monomials[order]), np.append(lower, np.zeros(order))[:order]


def _agrees(cell: Cell, layer: Layer) -> bool:
    """Whether the cell gives what the pair's own computation does, at a point that was not sampled."""
    *positions, position = np.array(_CHECK_POSITIONS)[:, None]
    first, second = (np.repeat(span.scales(at) ** 2, PACK) for span, at in zip(cell.spans, positions, strict=True))
    angle = float(_angles(cell.band, position)[0])
    state = [np.ones((PACK, PACK)) for _ in cell.ranks]
    cell.apply((first, second), np.full((PACK, PACK), angle), (0.0, math.inf), state)
    gap, slope = layer.step(first[0], second[0], signed_gap(angle))
    if not (first[0] and second[0]) and not (layer.variance(first[0]) and layer.variance(second[0])):
        gap = state[0][0, 0]  # A dead input has no correlation.
    misses = [abs(state[0][0, 0] - gap) / (math.sqrt(gap) + 1e-15)]
    misses += [abs(tangents[0, 0] - (1 - gap + slope)) / (1 + abs(slope)) for tangents in state[1:]]
    return all(miss <= _CHECK_TOLERANCE for miss in misses)
