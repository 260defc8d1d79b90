"""Which positions each output of a convolution or a pool reads."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.network.layers import Mixing, avg_pool, conv, flatten, global_pool

Shape = tuple[int, ...]
"""The lengths of the axes of positions."""

PADDED = -1
Windowed = conv | avg_pool | global_pool | flatten


def shape_after(layer: Mixing, shape: Shape) -> Shape:
    if isinstance(layer, global_pool | flatten):
        return ()
    if not shape:
        raise InputError(
            "shape",
            "there are no positions here; it must come before any flatten() or global_pool(), and needs inputs of the "
            f"shape (examples, positions…, channels), into which {arg.shape} folds the rows of a table",
        )
    if not isinstance(layer, conv | avg_pool):
        return shape
    found = tuple(outputs for *_, outputs in _geometry(layer, shape))
    if min(found) < 1:
        fault = f"its window is larger than the {sized(shape)} positions that are left"
        raise InputError("shape", f"{fault}; give it padding='same', or use fewer strides and pools before it")
    if math.prod(found) > limits.POSITIONS:
        raise InputError("too-large", f"it gives {math.prod(found):,} positions, and the limit is {limits.POSITIONS:,}")
    return found


def sized(shape: Shape) -> str:
    return " × ".join(map(str, shape)) or "no"


@lru_cache(maxsize=256)
def taps(layer: Windowed, shape: Shape) -> tuple[NDArray[np.intp], ...]:
    """For each axis, a row for each output with the positions that it reads. A padded zero is `PADDED`.

    >>> taps(conv(3, stride=2), (5,))[0].tolist()
    [[-1, 0, 1], [1, 2, 3], [3, 4, -1]]
    """
    if isinstance(layer, global_pool | flatten):
        return tuple(np.arange(length)[None] for length in shape)
    found = []
    for length, (size, stride, before, outputs) in zip(shape, _geometry(layer, shape), strict=True):
        places = stride * np.arange(outputs)[:, None] + np.arange(size) - before
        is_inside = (places >= 0) & (places < length)
        found.append(places % length if layer.padding == "circular" else np.where(is_inside, places, PADDED))
    return tuple(found)


def margins(layer: conv, shape: Shape) -> list[tuple[int, int]] | None:
    """The zeros before and after each axis, if the window slides over every position and keeps their number."""
    axes = _geometry(layer, shape)
    if layer.padding == "circular" or [(stride, outputs) for _, stride, _, outputs in axes] != [(1, n) for n in shape]:
        return None
    return [(before, size - 1 - before) for size, _, before, _ in axes]


def _geometry(layer: conv | avg_pool, shape: Shape) -> list[tuple[int, int, int, int]]:
    """For each axis: the size, the stride, the places before the first input, and the number of outputs."""
    given = layer.size, layer.stride or layer.size, 0 if layer.padding == "valid" else layer.padding
    for each in given:
        if isinstance(each, tuple) and len(each) != len(shape):
            raise InputError("shape", f"{each} does not have one number for each axis of {sized(shape)} positions")
    by_axis = (each if isinstance(each, tuple) else (each,) * len(shape) for each in given)
    found = []
    for length, size, stride, padding in zip(shape, *by_axis, strict=True):
        if isinstance(padding, str):
            outputs = -(-length // stride)
            found.append((size, stride, max((outputs - 1) * stride + size - length, 0) // 2, outputs))
        else:
            found.append((size, stride, padding, (length + 2 * padding - size) // stride + 1))
        if size * found[-1][-1] > limits.WINDOW_TAPS:
            raise InputError("too-large", f"its windows along one axis have over {limits.WINDOW_TAPS:,} taps in all")
    return found
