"""Any pairs, at any variances and angles: the choice of a method for each."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eftsym.core.errors import UndecidedError
from eftsym.core.progress import report
from eftsym.gaussian.averages import SECOND_MOMENT
from eftsym.gaussian.job import nearer_end
from eftsym.gaussian.mesh_checks import count_waves
from eftsym.gaussian.pairs.corners import WIDEST_ANGLE, Spline, spline
from eftsym.gaussian.pairs.quadrature import by_quadrature
from eftsym.gaussian.pairs.series import LENGTHS, Expansion, least_gap
from eftsym.numerics.arithmetic import Array

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

_ERROR = 2e-14
_ALL_BUT_ZERO = 5e-324  # A closed form may be 0/0 at the variance zero, where a continuous σ has its limit.
_TERMS_FOR_A_QUADRATURE = 64, 1024
"""One pair's quadrature costs as much as so many terms of a series; and as so many coefficients of one variance."""
_CORNERS_WORTH_COMPILING = 100  # Pairs of them, in all pairs of inputs.
_MOST_WAVES = 16  # Radians in a standard deviation.
_FEATURES_AT_ONCE = 1 << 16

_Law = tuple[float, float, float, float]
"""The two variances, 1 − |u|, and 1 if u is negative."""


class Pair(NamedTuple):
    """With n₁² and n₂² for the two E σ², E σσ is n₁n₂(1 − gap), and E σ′σ′ is n₁n₂·slope/√(q₁q₂).

    `error` is an estimate. It is absolute in the slope, and relative to √gap in the gap. Where n is 0, both are void.
    """

    gap: Array
    slope: Array
    squares: tuple[Array, Array]
    error: float


def pairs(dual: "Dual", q1: ArrayLike, q2: ArrayLike, gap: ArrayLike, slope: bool) -> Pair:
    first, second, gaps = np.broadcast_arrays(*(np.asarray(each, dtype=float) for each in (q1, q2, gap)))
    laws = np.array([first.ravel(), second.ravel(), *nearer_end(gaps.ravel())])
    found, pieces = np.full((4, gaps.size), np.nan), spline(dual.activation)
    is_large = pieces is not None and gaps.size * len(pieces.places) ** 2 >= _CORNERS_WORTH_COMPILING
    if pieces and is_large:
        _by_corners(dual, pieces, laws, slope, found)
    for length in LENGTHS[:-1]:
        _by_series(dual, laws, length, found, is_forced=is_large and length == LENGTHS[0])
    for done, index in enumerate(rest := np.flatnonzero(np.isnan(found[0]))):
        report("Averaging pairs", done, len(rest))
        law: _Law = tuple(laws[:, index].tolist())
        is_closed = dual.closed and (dual.activation.roughness > 0 or (law[0] and law[1]))
        found[:, index] = in_closed_form(dual, *law) if is_closed else by_quadrature(dual.profile, *law, slope)
    gaps, slopes, left, right = found.reshape(4, *gaps.shape)
    return Pair(gaps.clip(0, 2), slopes if slope else np.nan * slopes, (left, right), max(_ERROR, dual.error))


def refereed(dual: "Dual", q1: float, q2: float, gap: float, slope: bool) -> Pair:
    """By quadrature, which shares nothing with the quick methods; in closed form only where that cannot follow."""
    distance, negative = nearer_end(gap)
    law = q1, q2, float(distance), float(negative)
    found = None
    if not (count_waves(dual.activation, max(q1, q2)) > _MOST_WAVES and dual.closed):
        try:
            found = by_quadrature(dual.profile, *law, slope)
        except UndecidedError:
            if not dual.closed:
                raise
    found = in_closed_form(dual, *law) if found is None else found
    return Pair(found[0], found[1], (found[2], found[3]), dual.profile.error)


def _by_corners(dual: "Dual", pieces: Spline, laws: Array, slope: bool, found: Array) -> None:
    squares, step = dual.mean(SECOND_MOMENT, laws[:2]), 1 + _FEATURES_AT_ONCE // len(pieces.polynomials)
    for negative, facing in enumerate((pieces, pieces.mirrored)):
        near = np.flatnonzero((laws[2] <= 1 - math.cos(WIDEST_ANGLE)) & (laws[3] == negative))
        for chosen in (near[start : start + step] for start in range(0, len(near), step)):
            first, second = (pieces.is_sound(laws[side, chosen], squares[side, chosen]) for side in (0, 1))
            if len(chosen := chosen[first & second]):
                rows = pieces.features(laws[0, chosen], squares[0, chosen])
                columns = facing.features(laws[1, chosen], squares[1, chosen])
                gaps, slopes = pieces.moved(rows, columns, laws[2, chosen, None], slope)[:, :, 0]
                found[:, chosen] = gaps, -slopes if negative else slopes, *squares[:, chosen]


def _by_series(dual: "Dual", laws: Array, length: int, found: Array, is_forced: bool) -> None:
    is_covered = laws[2] >= least_gap(length)
    chosen = np.flatnonzero(np.isnan(found[0]) & (is_covered | math.isinf(dual.activation.roughness)))
    variances, places = np.unique(laws[:2, chosen], return_inverse=True)
    cost = length / _TERMS_FOR_A_QUADRATURE[0] + length * len(variances) / _TERMS_FOR_A_QUADRATURE[1]
    if len(chosen) < (1 if is_forced else cost):
        return
    try:
        expansion = Expansion(dual, variances)
        is_served = is_covered[chosen] | expansion.is_whole(length)
    except UndecidedError:  # A closed form may still serve.
        return
    if len(chosen := chosen[is_served]):
        first, second = places.reshape(2, -1)[:, is_served]
        found[:2, chosen] = expansion.at_pairs(first, second, laws[2, chosen], 1 - 2 * laws[3, chosen], length)
        found[2:, chosen] = expansion.squares[first], expansion.squares[second]


def in_closed_form(dual: "Dual", q1: float, q2: float, gap: float, negative: float) -> Array:
    assert dual.closed
    with dual.closed.averages(q1 or _ALL_BUT_ZERO, q2 or _ALL_BUT_ZERO, gap, bool(negative)) as found:
        left, right, product, slopes = found
        if (size := (left * right).sqrt()).is_zero():
            return np.array([0, 0, left, right], dtype=float)
        # A variance of zero must stay so, though σ(0)² is approached from one that is not.
        squares = (each if variance or each > 1e-300 else 0 for each, variance in ((left, q1), (right, q2)))
        return np.array([1 - product / size, slopes * math.sqrt(q1) * math.sqrt(q2) / size, *squares], dtype=float)
