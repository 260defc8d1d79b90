"""The kernel and the susceptibilities, layer by layer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.core.naming import named
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator import transfer
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.real_inputs import Covariance, Functions
from eftsym.theory.operator.response import EPSILON, Response, Spectrum, respond

Start = Array | Functions
"""Layer 0: its spectrum, or the real functions that it is lifted from."""

SMALLEST_VARIANCE, LARGEST_VARIANCE = 1e-280, 1e280

_LEAST_RESOLUTION = 1e-3


class RangeError(UndecidedError):
    """The variance has left the range of a double at `layer`."""

    def __init__(self, cause: str, layer: int, what: str) -> None:
        advice = (
            f"the layers up to {layer - 1} are in range, so try {named('--depth', layer - 1)}"
            if layer
            else "scale the input"
        )
        super().__init__(cause, f"{what} at layer {layer}; {advice}")


@dataclass(frozen=True, eq=False)
class Layer:
    """K^l, and the step from l to l + 1. `drift` is the relative error that earlier layers have left in K^l."""

    operator: Operator
    kernel: Spectrum
    response: Response
    drift: float

    @cached_property
    def variance(self) -> float:
        return self.operator.grid.total(self.kernel.values)

    @cached_property
    def spectral_radius(self) -> tuple[float, float]:
        """Its value and its error."""
        value, error = transfer.spectral_radius(self.operator, self.response.perpendicular.values)
        return value, error + self._gain_error(value)

    @cached_property
    def published_gain(self) -> tuple[float, float]:
        value = transfer.published_gain(self.operator, self.response.perpendicular.values)
        return value, self._gain_error(value)

    def _gain_error(self, gain: float) -> float:
        if math.isinf(gain):
            return 0.0
        weights = self.operator.weights
        summed = math.sqrt(self.operator.grid.total((weights * self.response.perpendicular.error) ** 2))
        return summed + (self.drift + EPSILON) * gain

    def error_of(self, spectrum: Spectrum) -> float:
        """The absolute error of its worst entry."""
        largest = float(abs(spectrum.values).max())
        return float(np.max(spectrum.error)) + self.drift * largest if math.isfinite(largest) else 0.0

    def chi_parallel(self, parallel: Spectrum) -> tuple[Array, float]:
        """γ + C A/K, and its worst error relative to max(1, |χ∥|).

        It is NaN where K is zero, and where K is so faint that the rounding of A would leave under three digits.
        """
        kernel, weights = self.kernel.values, self.operator.weights
        with np.errstate(all="ignore"):
            ratio = weights * parallel.values / kernel
            error = (weights * parallel.error + abs(ratio) * self.kernel.error) / kernel / np.maximum(1, abs(ratio))
        resolved = (kernel > 0) & np.isfinite(ratio) & (error <= _LEAST_RESOLUTION)
        worst = float(error[resolved].max(initial=0)) + self.drift + EPSILON
        return np.where(resolved, self.operator.residual + ratio, np.nan), worst


def layers_of(operator: Operator, start: Start) -> Iterator[Layer]:
    """Layers 0, 1, …, for as long as the variance stays in range."""
    grid, drift = operator.grid, 0.0
    covariance = Covariance(grid, start) if isinstance(start, Functions) else None
    kernel = start.spectrum(grid) if isinstance(start, Functions) else Spectrum(start, EPSILON * start)
    previous: Layer | None = None
    for index in count():
        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            if previous is not None:
                kernel = _next_kernel(previous)
                drift = _next_drift(previous, grid.total(kernel.values))
            _check_range(index, grid.total(kernel.values), previous)
            try:
                response = covariance.step(operator) if covariance else respond(operator.activation, grid, kernel)
                if not grid.total(response.reduced.values) < math.inf:
                    raise OverflowError
            except OverflowError:
                what = f"the variance is {grid.total(kernel.values):.3g}, and that of its activation overflows a double"
                raise RangeError("overflow", index, what) from None
        previous = Layer(operator, kernel, response, drift)
        yield previous
        if not (operator.cw or operator.residual):
            covariance = None  # Only the pointwise branch and the skip remember where the input was large.


def _next_kernel(layer: Layer) -> Spectrum:
    operator, reduced = layer.operator, layer.response.reduced
    error = operator.weights * reduced.error + operator.residual * layer.kernel.error
    return Spectrum(operator.next_kernel(layer.kernel.values, reduced.values), error)


def _next_drift(layer: Layer, variance: float) -> float:
    """An error in the variance is magnified by d log V′/d log V."""
    operator, response = layer.operator, layer.response
    if not variance:
        return 0.0
    rate = operator.residual * layer.variance + operator.grid.total(operator.weights * response.parallel.values)
    fresh = float(np.max(operator.weights * response.reduced.error))
    return (abs(rate) * layer.drift + fresh) / variance + EPSILON


def _check_range(index: int, variance: float, previous: Layer | None) -> None:
    if not variance <= LARGEST_VARIANCE:
        raise RangeError("overflow", index, f"the variance overflows (it passes {LARGEST_VARIANCE:g})")
    vanished = (
        previous is not None
        and previous.variance > 0
        and previous.operator.weights.any()
        and not previous.response.reduced.values.any()
    )
    if variance < SMALLEST_VARIANCE and (variance or vanished):
        raise RangeError("underflow", index, f"the variance underflows (it falls below {SMALLEST_VARIANCE:g})")
