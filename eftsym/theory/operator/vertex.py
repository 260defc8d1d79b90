"""U(f,f) = n Var P(f) over networks of width n, where P is the power averaged over the channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.width.operator import GAMMA_FG, K_F, OPPOSITE, SAME, power_covariance
from eftsym.theory.operator import path_vertex, wick_vertex
from eftsym.theory.operator.recursion import Layer
from eftsym.theory.operator.response import ROUNDING, Spectrum, series_coefficients

_WIDEST_RANGE = 1e140
_power_covariance = evaluator(power_covariance(), GAMMA_FG, K_F, SAME, OPPOSITE)


@dataclass(frozen=True, eq=False)
class Vertices:
    """One spectrum for each layer. `paths` is None where Wick's theorem gave them, and the error is then rounding."""

    spectra: list[Spectrum]
    paths: int | None


def vertices(layers: Sequence[Layer], seed: int = 0, threads: int | None = None) -> Vertices:
    """For a stationary input."""
    for index, layer in enumerate(layers):
        if layer.variance and not 1 / _WIDEST_RANGE < layer.variance < _WIDEST_RANGE:
            raise _out_of_range(index, layer.variance > 1)
    taylor = series_coefficients(layers[0].operator.activation)
    with np.errstate(all="ignore"):
        if taylor is not None and wick_vertex.is_affordable(layers, len(taylor) - 1):
            paths, exact = None, enumerate(wick_vertex.excess_vertices(layers, taylor))
            excesses = [Spectrum(each, 4 * ROUNDING * index * float(abs(each).max())) for index, each in exact]
        else:
            paths = path_vertex.default_paths(layers)
            excesses = path_vertex.excess_vertices(layers, paths, seed, threads)
    return Vertices([_completed(*each) for each in zip(range(len(layers)), layers, excesses, strict=True)], paths)


def _completed(index: int, layer: Layer, excess: Spectrum) -> Spectrum:
    if not (np.isfinite(excess.values).all() and np.isfinite(excess.error).all()):
        raise _out_of_range(index, True)
    kernel = layer.kernel.values
    whole = _power_covariance(excess.values, kernel, 1, layer.operator.grid.is_own_mirror)
    values = np.where(kernel > 0, np.maximum(whole, 0), 0)
    rounding = 4 * kernel * layer.kernel.error + (2 * layer.drift + ROUNDING) * values
    return Spectrum(values, np.where(kernel > 0, excess.error + rounding, 0))


def _out_of_range(layer: int, is_large: bool) -> UndecidedError:
    cause = "overflow" if is_large else "underflow"
    return UndecidedError(cause, f"the vertex, which goes as the variance squared, {cause}s at layer {layer}")
