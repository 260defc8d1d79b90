"""The gaps between two blocks of unit vectors."""

from collections.abc import Callable

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import on_host
from eftsym.runtime.gram import half_squared_distances, one_minus_products, packed, padding, unpacked

_CLOSE = 2.0**-6  # Nearer to either end, a product would leave the gap under 14 digits.


def gaps_of_packs(left: Array, right: Array) -> Array:
    """On the processor, by a kernel of ours: unlike BLAS, it gives a pair the same bits wherever it stands."""
    gaps = one_minus_products(left, right, left.shape[1])
    return _refined(gaps, lambda rows: unpacked(left, rows), lambda columns: unpacked(right, columns), left is right)


def gaps_of_rows(left: Array, right: Array) -> Array:
    """On the card, by cuBLAS."""
    return _refined(1 - left @ right.T, left.__getitem__, right.__getitem__, left is right)


def _refined(gaps: Array, left: Callable[[Array], Array], right: Callable[[Array], Array], is_square: bool) -> Array:
    """Pairs that are nearly equal or opposite are taken again from their distance, which does not cancel."""
    diagonal = gaps.reshape(-1)[:: len(gaps) + 1] if is_square else gaps[:0]
    diagonal[...] = 1
    if gaps.min() < _CLOSE or gaps.max() > 2 - _CLOSE:
        close = (gaps < _CLOSE) | (gaps > 2 - _CLOSE)
        rows, columns = (on_host(np.flatnonzero(close.any(axis=axis))) for axis in (1, 0))
        exact = _by_distance(packed(left(rows[padding(len(rows))])), packed(right(columns[padding(len(columns))])))
        among = (slice(None),) if (len(rows), len(columns)) == gaps.shape else np.ix_(rows, columns)
        gaps[among] = np.where(close[among], exact[: len(rows), : len(columns)], gaps[among])
    diagonal[...] = 0
    return gaps


def _by_distance(left: Array, right: Array) -> Array:
    gaps = half_squared_distances(left, right, left.shape[1])
    if gaps.max() > 2 - _CLOSE:
        np.copyto(gaps, -half_squared_distances(left, -right, left.shape[1]), where=gaps > 2 - _CLOSE)
    return gaps
