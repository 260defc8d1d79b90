"""The kernels of Gram matrices, each compiled on its first use. None depends on the activation."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.description import PACK, Function, Kernel
from eftsym.codegen.gram_layers import Sequel
from eftsym.codegen.gram_series import chebyshev_features_kernel
from eftsym.codegen.gram_tiles import distance_kernel, product_kernel, survey_kernel
from eftsym.core.targets import Target
from eftsym.runtime.backends import arrays_like, is_on_card
from eftsym.runtime.cache import has_feature
from eftsym.runtime.kernels import kernel_for_either

_Tiled = Callable[[int], Kernel | list[Function]]


@cache
def compiled_kernel(describe: Callable[..., Kernel], **options: Any) -> Callable[..., Any]:
    return kernel_for_either(partial(_described, describe, options))


def _described(describe: Callable[..., Kernel], options: dict[str, Any], _: Target) -> list[Kernel]:
    return [describe(**options)]


def packed(features: Doubles) -> Doubles:
    """From (inputs, features), with a multiple of PACK inputs, to the layout of the kernels."""
    return arrays_like(features).ascontiguousarray(features.reshape(-1, PACK, features.shape[1]).swapaxes(1, 2))


def unpacked(packs: Doubles, inputs: Any) -> Doubles:
    """The features of some inputs, a row for each."""
    return packs[inputs // PACK, :, inputs % PACK]


def padding(count: int) -> Any:
    """Indices that repeat the last of `count` items, up to a multiple of PACK."""
    return np.minimum(np.arange(-(-count // PACK) * PACK), count - 1)


def _tiled(describe: _Tiled) -> Callable[..., Any]:
    return kernel_for_either(partial(_in_tiles, describe, has_feature("avx512f")))


def _in_tiles(describe: _Tiled, avx512: bool, target: Target) -> list[Function]:
    """AVX-512 has registers for twice the rows, and needs that many to keep its two multipliers busy."""
    found = describe(8 if target == "numba" and avx512 else 4)
    return found if isinstance(found, list) else [found]


def _between_packs(describe: Callable[[int], Kernel]) -> Callable[[Doubles, Doubles, int], Doubles]:
    fill = _tiled(describe)

    def matrix(left: Doubles, right: Doubles, features: int) -> Doubles:
        sums = arrays_like(left).empty((PACK * len(left), PACK * len(right)))
        fill(left, right, features, sums)
        return sums

    return matrix


half_squared_distances, one_minus_products = _between_packs(distance_kernel), _between_packs(product_kernel)


@cache
def layer_kernel(describe: Callable[[Sequel, int], list[Function]], sequel: Sequel) -> Callable[..., Any]:
    return _tiled(partial(describe, sequel))


def chebyshev_features(series: Doubles, places: Doubles, factors: Doubles) -> Doubles:
    xp, strips, side_by_side = arrays_like(places), len(places) // PACK, is_on_card(places)
    features, basis = (
        xp.empty((strips, len(series), PACK)),
        xp.empty((strips if side_by_side else 1, series.shape[1], PACK)),
    )
    compiled_kernel(chebyshev_features_kernel, side_by_side=side_by_side)(series, places, factors, basis, features)
    return features


def survey(angles: Doubles, low: float, high: float) -> tuple[int, float, float]:
    """How many angles lie in [low, high), and the least and the largest of them."""
    if (xp := arrays_like(angles)) is not np:
        angles = angles.reshape(PACK**2, -1)  # A column is a thread.
    least, largest = xp.full(angles.shape[1], np.inf), xp.zeros(angles.shape[1])
    return (
        int(compiled_kernel(survey_kernel)(angles, low, high, least, largest)),
        float(least.min()),
        float(largest.max()),
    )
