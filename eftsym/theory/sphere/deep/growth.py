"""The limit W in the high-disorder regime: which maps are iterated for it, and along which ray."""

import math

import numpy as np

from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.numerics.extrapolation import weights_at_zero
from eftsym.theory.sphere.deep.near_one import NearOne
from eftsym.theory.sphere.deep.populations import GapMap, GrowingPopulation, Population, start_of
from eftsym.theory.sphere.deep.radial import drawn_log_quantile, log_quantile, widest_tilt

_MOST_LAYERS = 16_000
_HASTENED_RATES = (0.03, 0.045, 0.06, 0.09, 0.12)
_SHORT_SERIES, _LONG_SERIES = 1 << 14, 1 << 16
_FAIR_NOISE = 1e-10
_ALL_BUT_ZERO = 1e-200
_JOINT, _PROBE = 1e-20, 1e-26


class Growth:
    """For κ′(1) = exp(`rate`) and P(X_L > 0) → `survival`."""

    def __init__(self, layer: NearOne, rate: float, survival: float) -> None:
        self._dual, self._rest, self._excess = dual_of(layer.activation), float(layer.rest), float(layer.excess)
        self._rate, self._survival = rate, survival
        self._is_slow = -start_of(self._excess) > _MOST_LAYERS * rate
        self._known: dict[tuple[int, float], list[Population]] = {}

    def log_quantile(self, dim: int | None, alpha: float, is_drawn: bool = False) -> tuple[float, float]:
        """As in `radial`. A sharp σ is known badly near the imaginary axis, and gets a second try."""
        found = self._attempt(first := self._populations(_SHORT_SERIES, 0.0), dim, alpha, is_drawn)
        if first[0].noise < _FAIR_NOISE:
            return found
        second = self._attempt(self._populations(_LONG_SERIES, widest_tilt(dim)), dim, alpha, is_drawn)
        return second if second[1] < found[1] else found

    def _attempt(
        self, populations: list[Population], dim: int | None, alpha: float, is_drawn: bool
    ) -> tuple[float, float]:
        if is_drawn and not self._is_slow:  # An extrapolation would magnify its errors.
            return drawn_log_quantile(populations[0], dim, alpha)
        found = [log_quantile(each, dim, alpha) for each in populations]
        return _extrapolated(self._rate, *np.transpose(found)) if self._is_slow else found[0]

    def _populations(self, terms: int, tilt: float) -> list[Population]:
        if (terms, tilt) not in self._known:
            layer = self._gap_map(terms)
            if self._is_slow:
                maps = [_hastened(layer, self._rate, rate) for rate in _HASTENED_RATES]
            else:
                maps = [(layer, self._rate, self._dual.correlation_map(DOUBLES).error)]
            self._known[terms, tilt] = [GrowingPopulation(*each, self._survival, self._excess, tilt) for each in maps]
        return self._known[terms, tilt]

    def _gap_map(self, terms: int) -> GapMap:
        disc = self._dual.disc(terms)

        def gap_map(gaps: Array) -> tuple[Array, Array]:
            image, errors = disc(gaps)
            return self._rest * image, errors

        return gap_map if self._excess >= 0.5 else _with_two_terms(gap_map, math.exp(self._rate), self._excess)


def _with_two_terms(gap_map: GapMap, slope: float, excess: float) -> GapMap:
    """Where the map's table ends, a low power t^excess is not yet small. Go on with slope·t − a·t^(1 + excess)."""
    probes = np.array([_JOINT, _PROBE], dtype=complex)
    loss, further = slope - (gap_map(probes)[0] / probes).real
    error = abs(further - loss * (_PROBE / _JOINT) ** excess) / slope

    def extended(gaps: Array) -> tuple[Array, Array]:
        images, errors = gaps * (slope - loss * (gaps / _JOINT) ** excess), np.full(len(gaps), error)
        if (wide := np.abs(gaps) > _JOINT).any():
            images[wide], errors[wide] = gap_map(gaps[wide])
        return images, errors

    return extended


def _hastened(gap_map: GapMap, rate: float, faster: float) -> tuple[GapMap, float, float]:
    """Just above κ′(1) = 1, layers take too many small steps. This map takes longer ones in the same direction.

    It has the same fixed point, and its limit is smooth in its rate. That rate and the map's rounding come with it.
    """
    slope = gap_map(np.array([_ALL_BUT_ZERO + 0j]))[0].real / _ALL_BUT_ZERO
    stride = math.expm1(faster) / math.expm1(rate)

    def stretched(gaps: Array) -> tuple[Array, Array]:
        image, errors = gap_map(gaps)
        return math.exp(faster) * gaps + stride * (image - slope * gaps), stride * errors

    return stretched, faster, stride * DOUBLES.epsilon


def _extrapolated(rate: float, values: Array, errors: Array) -> tuple[float, float]:
    """By the polynomial through as many of the hastened rates as give the least error."""
    found, before = [], values[0]
    for size in range(2, len(values) + 1):
        weights = np.array(weights_at_zero([each - rate for each in _HASTENED_RATES[:size]]))
        value = weights @ values[:size]
        found.append((float(value), float(abs(value - before) + np.abs(weights) @ errors[:size])))
        before = value
    return min(found, key=lambda each: each[1])
