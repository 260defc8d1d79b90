"""Inputs with positions, such as images and sequences, in the shape (examples, positions…, channels)."""

import math
import re
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from eftsym.activation.reading import read_numbers
from eftsym.api.inputs import read_choice
from eftsym.core import limits
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named
from eftsym.files.columns import Choices
from eftsym.files.matrices import read_arrays
from eftsym.network.description import Network
from eftsym.network.layers import avg_pool, conv, fourier
from eftsym.numerics.arithmetic import Array

ShapeSource: TypeAlias = str | Iterable[int] | None
"""(28, 28, 1) or "28,28,1"."""

_MOST_COLOURS = 4


def read_examples(
    sources: dict[str, object], network: Network, channels: str | None, shape: ShapeSource, choices: Choices
) -> list[Array]:
    """`sources` are arrays or files, by what messages call them. All must have the same positions and channels."""
    order = None if channels is None else read_choice("--channels", channels, ("last", "first", "none"))
    folded = None if shape is None else _read_shape(shape)
    found = [_arranged(name, values, network, order, folded) for name, values in read_arrays(sources, choices)]
    if len(shapes := dict.fromkeys(each.shape[1:] for each in found)) > 1:
        listed = " and ".join(map(str, shapes))
        raise InputError("shape", f"the examples of {' and '.join(sources)} differ in shape: {listed}")
    return found


def _read_shape(source: str | Iterable[int]) -> tuple[int, ...]:
    if isinstance(source, str):
        source = re.sub(r"(?<=\d)\s*[x×]\s*(?=\d)", ",", source.strip().strip("()"))
    counts = (int(count) if count.is_Integer else count for count in read_numbers(source, "--shape"))
    return tuple(limits.whole_number("--shape", count, 1, 2**40) for count in counts)


def _arranged(name: str, values: Array, network: Network, order: str | None, shape: tuple[int, ...] | None) -> Array:
    if values.ndim < 2:
        raise InputError("shape", f"{name} has shape {values.shape}, but needs (examples, positions…, channels)")
    if shape is not None:
        if (size := math.prod(values.shape[1:])) != math.prod(shape):
            cure = f"; leave a column of labels out with {arg.drop}" * (size == math.prod(shape) + 1)
            fault = f"{arg.shape} has {math.prod(shape):,} values, and each example of {name} has {size:,}"
            raise InputError("shape", fault + cure)
        values = values.reshape(len(values), *shape)
    if any(isinstance(layer, conv | avg_pool | fourier) for layer in network.parts()):
        _warn_of_order(name, values.shape, order)
    values = values[..., None] if order == "none" else np.moveaxis(values, 1, -1) if order == "first" else values
    if len(positions := values.shape[1:-1]) > limits.POSITION_AXES:
        raise InputError("shape", f"{name} has {len(positions)} axes of positions; the limit is {limits.POSITION_AXES}")
    if (count := math.prod(positions)) > limits.POSITIONS:
        raise InputError("too-large", f"{name} has {count:,} positions, and the limit is {limits.POSITIONS:,}")
    return values


def _warn_of_order(name: str, shape: tuple[int, ...], order: str | None) -> None:
    first, last = shape[1], shape[-1]
    if len(shape) < 3:
        return
    if order == "none":
        likely = None if len(shape) < 4 else "last" if last <= _MOST_COLOURS < first else None
        likely = "first" if len(shape) > 3 and first <= _MOST_COLOURS < last else likely
    elif len(shape) == 3 and first == last > _MOST_COLOURS:
        likely = None if order else "none"
    elif order == "first":
        likely = "last" if last <= _MOST_COLOURS < first else None
    else:
        likely = "first" if first <= _MOST_COLOURS < last and (len(shape) > 3 or not order) else None
    if likely:
        count = {"none": 1, "first": first}.get(order or "last", last)
        looks = "grey images" if likely == "none" else f"it has its channels {likely}"
        warn(
            f"{name} has shape {shape} and is read with {count} channel{'s' * (count > 1)}, but looks like {looks}; "
            f"if so, give {named('--channels', likely)}"
        )
