"""An activation's map of 1 − u at equal variances, for a walk through many layers.

A pair's quadrature takes milliseconds, and a batch of neighbours little more. So a region that the walk keeps visiting
is fitted once, in the logarithms of the variance and of tan(θ/2).
"""

import math
from collections import Counter
from contextlib import suppress

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.gaussian.dual import Dual
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.chebyshev import chebyshev_grid, polynomials, to_series

_TERMS = 13
_VISITS_BEFORE_A_FIT = 32
_ANGLE_WIDTH = 0.5
_SCALE_WIDTH, _EVEN_WITHIN = 0.12, 6.0  # Tiles widen where |log q| is past the second, since the map levels off.
_ZOOMS = 1, 3, 9  # Where a tile misses the tolerance, narrower ones are tried.
_TOLERANCE = 1e-13


class GapMap:
    def __init__(self, dual: Dual) -> None:
        self._dual, self._is_level = dual, dual.activation.structure.homogeneous is not None
        self._patience = _TERMS // 2 if self._is_level else _VISITS_BEFORE_A_FIT
        self._visits: Counter[tuple[int, int, int]] = Counter()
        self._tiles: dict[tuple[int, int, int], tuple[Array, float] | None] = {}
        self._known: dict[tuple[float, float], tuple[float, float]] = {}

    def __call__(self, variance: float, gap: float) -> tuple[float, float]:
        """The new gap and its error, relative to √gap. A negative gap −t stands for the correlation t − 1."""
        if (variance, gap) not in self._known:
            found = self._from_tile(variance, gap) if gap else None
            if found is None:
                pair = self._dual.pair(variance, variance, gap, slope=False)
                found = float(pair.gap), pair.error
            self._known[variance, gap] = found
        return self._known[variance, gap]

    def _from_tile(self, variance: float, gap: float) -> tuple[float, float] | None:
        across = math.asinh(math.log(variance) / _EVEN_WITHIN) / _SCALE_WIDTH
        along = math.copysign(math.log((2 - abs(gap)) / abs(gap)), -gap) / 2 / _ANGLE_WIDTH
        for zoom in _ZOOMS:
            key = zoom, round(zoom * across), round(zoom * along)
            self._visits[key] += 1
            if self._visits[key] < self._patience:
                break
            if self._visits[key] == self._patience:
                with suppress(UndecidedError), np.errstate(all="ignore"):
                    self._tiles[key] = self._fitted(*key)
            if tile := self._tiles.get(key):
                places = [2 * (zoom * each - round(zoom * each)) for each in (across, along)]
                rows, columns = polynomials(np.array(places), _TERMS)
                return math.exp(rows @ tile[0] @ columns), tile[1]
        return None

    def _fitted(self, zoom: int, across: int, along: int) -> tuple[Array, float] | None:
        nodes = chebyshev_grid(_TERMS)[0] / 2
        variances = np.exp(_EVEN_WITHIN * np.sinh((across + nodes) / zoom * _SCALE_WIDTH))[:, None]
        if not 1e-300 < variances.min() < variances.max() < 1e300:
            return None
        variances = variances[:1] if self._is_level else variances  # A homogeneous σ has one map at all variances.
        logs = 2 * _ANGLE_WIDTH * (along + nodes) / zoom
        pair = self._dual.pair(variances, variances, np.copysign(2 / (1 + np.exp(abs(logs))), -logs), slope=False)
        series = to_series(to_series(np.log(pair.gap) + np.zeros((_TERMS, 1))), 1)
        error = float((abs(series[-1]).sum() + abs(series[:, -1]).sum()) * np.sqrt(pair.gap.max()))
        return (series, pair.error + error) if error < _TOLERANCE else None
