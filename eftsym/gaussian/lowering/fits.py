"""The pair averages on a box of two deviations and an angle, as a short sum of products.

They are sampled at Chebyshev points in (log s₁, log s₂, θ), and become polynomials in θ. Each coefficient is a matrix
over the two deviations, and keeps only the singular values that matter. Fits are kept on disk.
"""

import math
from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from eftsym.codegen.gram_series import FEATURES_AT_ONCE
from eftsym.core.errors import EftsymError
from eftsym.core.remembering import remembered
from eftsym.gaussian.lowering.boxes import Box
from eftsym.gaussian.lowering.samples import Sampled, samples_of, signed_gap
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.chebyshev import chebyshev_grid, polynomials, to_series

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

ANGLE_NODES = 24
TOLERANCE = 2e-14

_CHECK_TOLERANCE = 2e-12
_CHECK_POSITIONS = (-0.71, 0.83, -0.9)
_LARGEST_MONOMIALS = 100  # Beside the function. Larger ones would cancel.


class Unresolved(Enum):
    ANGLES = "the range of angles is too wide"
    SCALES = "the ranges of deviations need more nodes"
    COST = "the samples need quadrature, which the pairs do not repay"


class Request(NamedTuple):
    """Errors count beside E σ² + `floor`."""

    box: Box
    nodes: int
    floor: float
    slope: bool
    may_integrate: bool


class Fit(NamedTuple):
    """The new gap is an offset plus θ^`power` times the growth. Growth and slope hold both inputs' `weights`.

    `left` and `right` are the features' Chebyshev series: `offsets` of them, then `ranks` for growth and slope.
    """

    power: int
    left: Array
    right: Array
    offsets: int
    ranks: tuple[Array, ...]


def weights(squares: Array, floor: float) -> Array:
    """Where σ is all but zero its averages change fast, and do not matter. These factors damp them."""
    return np.sqrt(squares / (squares + floor)) if floor else np.ones(squares.shape)


@lru_cache(maxsize=4096)
def fitted(dual: "Dual", request: Request) -> Fit | Unresolved:
    box = request.box
    if box.first.low > box.second.low:  # The averages are symmetric in the two inputs.
        fit = fitted(dual, request._replace(box=box._replace(first=box.second, second=box.first)))
        return fit if isinstance(fit, Unresolved) else fit._replace(left=fit.right, right=fit.left)

    def attempt() -> Fit | Unresolved:
        try:
            fit = _fit(dual, request)
            return fit if isinstance(fit, Unresolved) or _agrees(fit, dual, request) else Unresolved.ANGLES
        except EftsymError:  # The box reaches past the inputs, perhaps to where the quadrature cannot follow.
            return Unresolved.SCALES

    return remembered("fit", (dual.key, request), attempt)


def _fit(dual: "Dual", request: Request) -> Fit | Unresolved:
    box, samples = request.box, samples_of(dual, request.box.first, request.box.second, request.nodes)
    if _tail_in_scale(samples.offsets[None]) > TOLERANCE * math.sqrt(samples.offsets.max()) + 1e-30:
        return Unresolved.SCALES
    damping = np.outer(*(weights(side.squares, request.floor) for side in samples.sides))
    vanishes = samples.is_free or (box.first == box.second and not box.first.octaves)
    every = box.angles(chebyshev_grid(ANGLE_NODES)[0])
    for angles in (every[[0, -1]], every):  # Two angles mostly show whether the deviations are resolved.
        if (found := samples.at(box, angles, request.slope, request.may_integrate)) is None:
            return Unresolved.COST
        power = 0 if not vanishes else 1 if found.noise or dual.activation.roughness == 0 else 2
        parts = _with_tolerances(found, damping, angles, power)[: 1 + request.slope]
        if not all(_tail_in_scale(values) <= tolerance for values, tolerance in parts):
            return Unresolved.SCALES
    series = [(to_series(values), tolerance) for values, tolerance in parts]
    if not all(np.abs(terms[-2:]).max() <= tolerance for terms, tolerance in series):
        return Unresolved.ANGLES
    lefts, rights, ranks = [samples.features[0]], [samples.features[1]], []
    for terms, tolerance in series:
        if not (factors := _low_rank_monomials(terms, tolerance)):
            return Unresolved.ANGLES
        lefts, rights = lefts + [left for left, _ in factors], rights + [right for _, right in factors]
        ranks.append(np.trim_zeros(np.array([float(left.shape[1]) for left, _ in factors]), "f"))
    spare = (0, -sum(part.shape[1] for part in lefts) % FEATURES_AT_ONCE), (0, 0)
    left, right = (np.ascontiguousarray(np.pad(to_series(np.hstack(side)).T, spare)) for side in (lefts, rights))
    return Fit(power, left, right, lefts[0].shape[1], tuple(ranks))


def _with_tolerances(found: Sampled, damping: Array, angles: Array, power: int) -> list[tuple[Array, float]]:
    """The growth over θ^power and the slope, each with the error that it may have."""
    growths, slopes = damping * found.growths / angles[:, None, None] ** power, damping * found.slopes
    # A difference of two values of σ has their rounding, which a small gap shows as noise of the order of its root.
    size, steepest = float(np.abs(growths).max()), float(np.abs(slopes).max())
    return [
        (growths, TOLERANCE * (size + math.sqrt(size / angles[-1] ** power) / 8) + found.noise / angles[0] ** power),
        (slopes, TOLERANCE * (steepest + math.sqrt(steepest) / 8) + found.noise),
    ]


def _tail_in_scale(values: Array) -> float:
    axes = (axis for axis in (1, 2) if values.shape[axis] > 1)
    return max((float(np.abs(to_series(values, axis).take([-2, -1], axis)).max()) for axis in axes), default=0.0)


def _low_rank_monomials(series: Array, tolerance: float) -> list[tuple[Array, Array]]:
    """Factors of each monomial's coefficient, the highest first; none if the monomials would cancel.

    What a factorisation drops from x^k is handed down to the lower powers, but for a small multiple of T_k.
    """
    factors, rest, total = [], series.copy(), 0.0
    for order in reversed(range(len(series))):
        if np.abs(rest[order]).max() <= tolerance / 2:
            factors.append((rest[order, :, :0], rest[order].T[:, :0]))
            continue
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


def _agrees(fit: Fit, dual: "Dual", request: Request) -> bool:
    """Whether the fit gives what the referee does, at a point that was not sampled."""
    box, (first, second, position) = request.box, np.array(_CHECK_POSITIONS)
    angle = float(box.angles(position))
    variances = float(box.first.variances(first)), float(box.second.variances(second))
    pair = dual.refereed_pair(*variances, signed_gap(angle), request.slope)
    left, right = (side @ polynomials(at, side.shape[1]) for side, at in ((fit.left, first), (fit.right, second)))
    terms, sums = iter((left * right)[fit.offsets :].tolist()), []
    for ranks in fit.ranks:
        sums.append(np.polyval([sum(next(terms) for _ in range(int(rank))) for rank in ranks], position))
    gap = np.square(left - right)[: fit.offsets].sum() / 2 + angle**fit.power * sums[0]
    damping = weights(np.array(pair.squares), request.floor).prod()
    misses = [abs(gap - damping * pair.gap) / (math.sqrt(pair.gap) + 1e-15)]
    misses += [abs(slope - damping * pair.slope) / (1 + abs(pair.slope)) for slope in sums[1:]]
    return not all(pair.squares) or all(miss <= _CHECK_TOLERANCE for miss in misses)
