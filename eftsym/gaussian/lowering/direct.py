"""A piecewise polynomial needs no fit: Price's theorem moves the close pairs, and Mehler's series the others."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from eftsym.codegen.gram_series import mehler_kernel
from eftsym.gaussian.job import nearer_end
from eftsym.gaussian.lowering.boxes import ANGLES, STRAIGHT
from eftsym.gaussian.lowering.tile import Inputs, Tile
from eftsym.gaussian.pairs.corners import WIDEST_ANGLE, Features, Spline
from eftsym.runtime.backends import arrays_like
from eftsym.runtime.gram import layer_kernel

_CORNER_COST, _MEHLER_COST = 1e-5, 4e-6
"""Of a pair, beside its quadrature: times its pairs of corners, or over its angle squared."""
_LEAST_MEHLER_ANGLE = 0.14  # The features of a longer series would not stay in the processor's cache.
_NEGLIGIBLE = 1e-40
_KEPT_FEATURES = 1 << 23


class Direct:
    def __init__(self, spline: Spline) -> None:
        self._spline, self.close_cost = spline, _CORNER_COST * len(spline.places) ** 2
        even = 2 * math.sqrt(_MEHLER_COST / self.close_cost)
        self._close = bisect_right(ANGLES, np.clip(even, _LEAST_MEHLER_ANGLE, WIDEST_ANGLE * (1 + 1e-9))) - 1
        size = 400 * len(spline.polynomials) * (16 + 8 * spline.degree)
        self._remembered = lru_cache(maxsize=max(2, _KEPT_FEATURES // size))(_features)

    def serves(self, tile: Tile) -> bool:
        return all(self._features(tile, side, self._spline) for side in (tile.rows, tile.columns))

    def cost(self, tile: Tile) -> float:
        return self.close_cost if tile.margin < ANGLES[self._close] else _MEHLER_COST / tile.margin**2

    def move(self, tile: Tile, largest_correlation: float) -> Iterator[None]:
        spline, close, far = self._spline, self._close, STRAIGHT - self._close
        rows, columns = (self._features(tile, side, spline) for side in (tile.rows, tile.columns))
        assert rows and columns
        if (wide := tile.between(max(tile.low, close), min(tile.high, far))).low < wide.high:
            largest, xp = min(largest_correlation, math.cos(ANGLES[close])), arrays_like(tile.angles)
            series = (spline.series(side, largest, xp) for side in (rows, columns))
            layer_kernel(mehler_kernel, tile.sequel)(*series, *wide.arguments)
            yield
        if (acute := tile.between(tile.low, min(tile.high, close))).low < acute.high:
            gaps, slopes = spline.moved(rows, columns, tile.state[0], _slope(tile), acute.is_wanted, ANGLES[acute.high])
            acute.move_to(gaps, slopes)
            yield
        if (obtuse := tile.between(max(tile.low, far), tile.high)).low < obtuse.high:
            facing, rises = self._features(tile, tile.columns, spline.mirrored), nearer_end(tile.state[0])[0]
            assert facing
            gaps, slopes = spline.moved(rows, facing, rises, _slope(tile), obtuse.is_wanted)
            obtuse.move_to(gaps, -slopes)

    def _features(self, tile: Tile, side: Inputs, spline: Spline) -> Features | None:
        return self._remembered(spline, side.variances.tobytes(), side.squares.tobytes(), tile.floor)


def _slope(tile: Tile) -> bool:
    return tile.sequel.tangent is not None


def _features(spline: Spline, variances: bytes, squares: bytes, floor: float) -> Features | None:
    """None where the kernels would lose digits."""
    entering, sizes = np.frombuffer(variances), np.frombuffer(squares)
    if not spline.is_sound(entering, sizes + floor).all():
        return None
    return spline.features(entering, np.where(sizes > _NEGLIGIBLE * floor, sizes, 0.0))
