"""The kernels of Gram matrices, each compiled on its first use. None depends on the activation."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.description import PACK, Kernel
from eftsym.codegen.gram_tiles import distance_kernel, feature_kernel, survey_kernel
from eftsym.codegen.numba_printer import numba_source
from eftsym.runtime.cache import load


@cache
def compiled_kernel(describe: Callable[..., Kernel], **options: Any) -> Callable[..., Any]:
    kernel = describe(**options)
    return getattr(load(numba_source("A step of a Gram matrix.", kernel)), kernel.name)


def packed(features: Doubles) -> Doubles:
    """From (inputs, features), with a multiple of PACK inputs, to the layout of the kernels."""
    return np.ascontiguousarray(features.reshape(-1, PACK, features.shape[1]).swapaxes(1, 2))


def padding(count: int) -> Any:
    """Indices that repeat the last of `count` items, up to a multiple of PACK."""
    return np.minimum(np.arange(-(-count // PACK) * PACK), count - 1)


def half_squared_distances(left: Doubles, right: Doubles, features: int) -> Doubles:
    sums = np.empty((PACK * len(left), PACK * len(right)))
    compiled_kernel(distance_kernel)(left, right, features, sums)
    return sums


def chebyshev_features(series: Doubles, places: Doubles) -> Doubles:
    features = np.empty((len(places) // PACK, len(series), PACK))
    compiled_kernel(feature_kernel)(series, places, np.empty((series.shape[1], PACK)), features)
    return features


def survey(angles: Doubles, low: float, high: float) -> tuple[int, float, float]:
    """How many angles lie in [low, high), and the least and the largest of them."""
    least, largest = np.full(angles.shape[1], np.inf), np.zeros(angles.shape[1])
    return int(compiled_kernel(survey_kernel)(angles, low, high, least, largest)), least.min(), largest.max()
