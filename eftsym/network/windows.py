"""Which positions each output of a convolution or a pool reads."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.network.layers import Mixing, avg_pool, conv, flatten, global_pool
from eftsym.network.sampled_layers import class_token, conv_transpose, max_pool, reshape, take, upsample

Shape = tuple[int, ...]
"""The lengths of the axes of positions."""

PADDED = -1
Windowed = conv | avg_pool | global_pool | flatten
Sliding = conv | conv_transpose | avg_pool | max_pool


class _Axis(NamedTuple):
    size: int
    stride: int
    before: int
    """The places before the first input."""
    outputs: int
    dilation: int


def shape_after(layer: Mixing, shape: Shape) -> Shape:
    if isinstance(layer, global_pool | flatten):
        return ()
    if isinstance(layer, reshape):
        found = as_shape(layer.positions)
        if math.prod(shape) not in (1, math.prod(found)):
            raise InputError("shape", f"{sized(shape)} positions cannot be arranged as {sized(found)}")
        return _within_limit(found)
    if not shape:
        raise InputError(
            "shape",
            "there are no positions here; it must come before any flatten() or global_pool(), and needs inputs of the "
            f"shape (examples, positions…, channels), into which {arg.shape} folds the rows of a table",
        )
    if isinstance(layer, take):
        if not -math.prod(shape) <= layer.position < math.prod(shape):
            raise InputError("shape", f"there are only {math.prod(shape):,} positions")
        return ()
    if isinstance(layer, class_token):
        return _within_limit((layer.tokens + math.prod(shape),))
    if isinstance(layer, upsample):
        return _within_limit(tuple(length * factor for length, factor in by_axis(shape, layer.factor)))
    if not isinstance(layer, Sliding):
        return shape
    found = tuple(axis.outputs for axis in _geometry(layer, shape))
    if min(found) < 1 and isinstance(layer, conv_transpose):
        raise InputError("shape", f"its padding cuts off all that it makes of {sized(shape)} positions")
    if min(found) < 1:
        fault = f"its window is larger than the {sized(shape)} positions that are left"
        raise InputError("shape", f"{fault}; give it padding='same', or use fewer strides and pools before it")
    return _within_limit(found)


def as_shape(lengths: int | Shape) -> Shape:
    return lengths if isinstance(lengths, tuple) else (lengths,)


def _within_limit(found: Shape) -> Shape:
    if math.prod(found) > limits.POSITIONS:
        raise InputError("too-large", f"it gives {math.prod(found):,} positions, and the limit is {limits.POSITIONS:,}")
    return found


def sized(shape: Shape) -> str:
    return " × ".join(map(str, shape)) or "no"


@lru_cache(maxsize=256)
def taps(layer: Windowed | Sliding, shape: Shape) -> tuple[NDArray[np.intp], ...]:
    """For each axis, a row for each output with the positions that it reads. A padded zero is `PADDED`.

    A transposed convolution has a row for each input, with the positions that it writes.

    >>> taps(conv(3, stride=2), (5,))[0].tolist()
    [[-1, 0, 1], [1, 2, 3], [3, 4, -1]]
    """
    if isinstance(layer, global_pool | flatten):
        return tuple(np.arange(length)[None] for length in shape)
    found = []
    for inputs, axis in zip(shape, _geometry(layer, shape), strict=True):
        rows, length = (inputs, axis.outputs) if isinstance(layer, conv_transpose) else (axis.outputs, inputs)
        places = axis.stride * np.arange(rows)[:, None] + axis.dilation * np.arange(axis.size) - axis.before
        is_inside = (places >= 0) & (places < length)
        found.append(places % length if layer.padding == "circular" else np.where(is_inside, places, PADDED))
    return tuple(found)


def margins(layer: conv, shape: Shape) -> list[tuple[int, int]] | None:
    """The zeros before and after each axis, if the window slides over every position and keeps their number."""
    axes = _geometry(layer, shape)
    if layer.padding == "circular" or [(axis.stride, axis.outputs) for axis in axes] != [(1, n) for n in shape]:
        return None
    return [(axis.before, axis.size - 1 - axis.before) for axis in axes]


def runs(tap: NDArray[np.intp]) -> list[tuple[slice, slice]]:
    """Of a column of `taps`: evenly spaced stretches of the rows, with the positions that the tap has for them."""
    rows = np.flatnonzero(tap != PADDED)
    steps = np.diff(tap[rows])
    step = int(steps.max(initial=1))
    stretches = np.split(rows, 1 + np.flatnonzero(steps != step)) if len(rows) else []
    return [(slice(run[0], run[-1] + 1), slice(tap[run[0]], tap[run[-1]] + 1, step)) for run in stretches]


def by_axis(shape: Shape, *given: Any) -> list[tuple[Any, ...]]:
    """Each axis's length, with its share of each argument that is one for all axes or a tuple."""
    for each in given:
        if isinstance(each, tuple) and len(each) != len(shape):
            raise InputError("shape", f"{each} does not have one number for each axis of {sized(shape)} positions")
    return list(zip(shape, *(each if isinstance(each, tuple) else (each,) * len(shape) for each in given), strict=True))


def _geometry(layer: Sliding, shape: Shape) -> list[_Axis]:
    given = layer.size, layer.stride or layer.size, 0 if layer.padding == "valid" else layer.padding
    more = getattr(layer, "dilation", 1), getattr(layer, "output_padding", 0)
    found = []
    for length, size, stride, padding, dilation, extra in by_axis(shape, *given, *more):
        span = dilation * (size - 1) + 1
        if isinstance(layer, conv_transpose):
            outputs = (length - 1) * stride + span + extra - 2 * padding
        elif isinstance(padding, str):
            outputs = -(-length // stride)
            padding = max((outputs - 1) * stride + span - length, 0) // 2
        else:
            outputs = (length + 2 * padding - span) // stride + 1
        if isinstance(layer, max_pool) and padding >= size:
            raise InputError("shape", "its padding must be less than its size, or a window would hold nothing")
        if size * outputs > limits.WINDOW_TAPS:
            raise InputError("too-large", f"its windows along one axis have over {limits.WINDOW_TAPS:,} taps in all")
        found.append(_Axis(size, stride, padding, outputs, dilation))
    return found
