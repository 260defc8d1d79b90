"""Blocks that differ only by the chance of their weights, as one `repeat` with the mean variances."""

import math
from typing import Any, NamedTuple

import numpy as np

from eftsym.network.layers import Layer, repeat
from eftsym.numerics.arithmetic import Array
from eftsym.torch._reader.tape import rounded

Counts = dict[Layer, tuple[int, int]]
"""From how many numbers a layer's cw and its cb were measured."""

_MEASURED = ("cw", "cb")
_BEYOND_CHANCE = 4.5
_LONGEST_BLOCK = 24


class _Measured(NamedTuple):
    """A layer without its variances; those; and the relative standard error of each."""

    form: Layer
    values: Array
    errors: Array


def _measured(layer: Layer, counts: Counts) -> _Measured:
    values, errors = [], []

    def taken(part: Layer) -> dict[str, Any]:
        for name, count in zip(_MEASURED, counts.get(part, (math.inf, math.inf)), strict=True):
            if getattr(part, name, None):
                values.append(float(getattr(part, name)))
                errors.append(math.sqrt(2 / count))
        return {name: 1 for name in _MEASURED if getattr(part, name, None)}

    return _Measured(layer.changed(taken), np.array(values), np.array(errors))


def _are_alike(first: _Measured, second: _Measured) -> bool:
    if first.form != second.form:
        return False
    return bool(
        (abs(np.log(first.values / second.values)) <= _BEYOND_CHANCE * np.hypot(first.errors, second.errors)).all()
    )


def _mean(alike: list[_Measured]) -> Layer:
    values = iter(np.mean([each.values for each in alike], axis=0))
    return alike[0].form.changed(
        lambda part: {name: rounded(next(values)) for name in _MEASURED if getattr(part, name, None)}
    )


def folded(steps: list[Layer], counts: Counts) -> list[Layer]:
    measured, found, start = [_measured(step, counts) for step in steps], list[Layer](), 0

    def times(length: int) -> int:
        end = start + length
        while end < len(steps) and _are_alike(measured[start + (end - start) % length], measured[end]):
            end += 1
        return (end - start) // length

    while start < len(steps):
        options = [(length, count) for length in range(1, _LONGEST_BLOCK + 1) if (count := times(length)) > 1]
        length, count = max(options, key=math.prod, default=(1, 1))
        block = [_mean(measured[at : start + length * count : length]) for at in range(start, start + length)]
        found.append(repeat(count, *block) if count > 1 else steps[start])
        start += length * count
    return found
