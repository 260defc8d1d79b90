"""The limit W of a branching process, scaled to the mean 1, as a table of 1 − E exp(−tW) in ln |t|.

On the imaginary axis it fixes the degree's law in every dimension with no loss of digits. In low dimensions the ray
of t may tilt towards the real axis, where a sharp kernel is known better.
"""

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.numerics.interpolation import Interpolant, fit

LOWEST = -40.0
"""Tables start at this ln |t| or below. The function is at most |t|."""

_PANEL = 2.0
_CLOSED_STRETCH = 32.0
_TOLERANCE = 32 * DOUBLES.epsilon
_LINEAR, _SMALLEST_START = 1e-18, 1e-240

GapMap = Callable[[Array], tuple[Array, Array]]
"""From complex t to 1 − κ(1 − t) and its relative error."""


def as_complex(columns: Array) -> Array:
    """Tables hold each real part beside its imaginary part."""
    return columns[:, 0::2] + 1j * columns[:, 1::2]


class Population(ABC):
    """The table grows to the right as far as it is asked to.

    Its relative errors are the `noise`, and the `drift`, which is smooth and acts as a change of W's size.
    """

    def __init__(self, tilt: float = 0.0) -> None:
        self.tilt, self.noise, self.drift = tilt, _TOLERANCE, 0.0
        self._pending = self._stretches()
        self._table: Interpolant | None = None

    @abstractmethod
    def _stretches(self) -> Iterator[tuple[float, Interpolant]]:
        """Adjoining tables, each in ln |t| less its offset."""

    def table(self, highest: float) -> Interpolant:
        while self._table is None or self._table.edges[-1] < highest:
            offset, stretch = next(self._pending, (0.0, None))
            if stretch is None:  # An earlier fit failed here.
                raise UndecidedError("resolution", "the law of W cannot be tabulated so far out")
            edges, series = stretch.edges + offset, stretch.coefficients
            if self._table is not None and edges[0] > LOWEST:
                edges = np.append(self._table.edges, edges[1:])
                series = np.concatenate([self._table.coefficients, series])
            self.noise = max(self.noise, stretch.error)
            self._table = Interpolant(edges, series, self.noise)
        return self._table

    def _sampled(self, function: Callable[[Array], Array], offset: float, width: float) -> Interpolant:
        start = 1j * cmath.exp(offset - 1j * self.tilt)
        return _fitted(lambda places: function(start * np.exp(places)), width)


def _fitted(function: Callable[[Array], Array], width: float, tolerance: float = _TOLERANCE) -> Interpolant:
    edges = np.linspace(0, width, 1 + math.floor(width / _PANEL + 0.5))
    return fit(lambda places: function(places).view(float), edges, tolerance=tolerance)


class ClosedPopulation(Population):
    """From 1 − E exp(−tW) as a function of complex t."""

    def __init__(self, complement: Callable[[Array], Array]) -> None:
        super().__init__()
        self._complement = complement

    def _stretches(self) -> Iterator[tuple[float, Interpolant]]:
        for offset in count(LOWEST, _CLOSED_STRETCH):
            yield offset, self._sampled(self._complement, offset, _CLOSED_STRETCH)


class GrowingPopulation(Population):
    """By Poincaré's equation: multiplying t by κ′(1) = exp(`rate`) passes `survival`·(1 − E exp(−tW)) through a layer.

    It starts where that is linear in t, up to a relative t^`excess`. Each layer adds the relative error `rounding`.
    """

    def __init__(
        self, layer: GapMap, rate: float, rounding: float, survival: float, excess: float, tilt: float
    ) -> None:
        super().__init__(tilt)
        self._layer, self._rate, self._survival, self._rounding = layer, rate, survival, rounding
        self._start = min(start_of(excess, max(_LINEAR, rounding / rate / 1024)), -_PANEL)
        self._layers = math.ceil(_PANEL / rate)
        self.drift = math.exp(excess * self._start) / excess

    def _stretches(self) -> Iterator[tuple[float, Interpolant]]:
        width = self._layers * self._rate
        first = min(self._start, LOWEST) - width
        for step in count():
            offset = first + step * width
            if offset + width <= self._start or not step:
                stretch = self._sampled(lambda t: t, offset, width)
            else:
                stretch = self._advanced(stretch, width)
            yield offset, stretch

    def _advanced(self, before: Interpolant, width: float) -> Interpolant:
        def image(places: Array) -> Array:
            gaps, errors = self._survival * as_complex(before(places))[:, 0], np.zeros(len(places))
            for _ in range(self._layers):
                gaps, fresh = self._layer(gaps)
                errors += fresh
            self.noise = max(self.noise, float(errors.max()) / math.sqrt(self._layers))
            return gaps / self._survival

        self.drift += self._layers * self._rounding + _TOLERANCE
        return _fitted(image, width, _TOLERANCE + self._rounding * math.sqrt(self._layers))


def start_of(excess: float, error: float = _LINEAR) -> float:
    """The ln |t| below which a relative t^excess is within this error."""
    return max(math.log(error) / excess, math.log(_SMALLEST_START))
