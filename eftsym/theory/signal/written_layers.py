"""A network as it is written, before its repeats are unrolled: its blocks, and a walk that keeps `depth` open."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

from eftsym.network import layers
from eftsym.network.arguments import is_symbolic
from eftsym.network.layers import Layer

_State = TypeVar("_State")


def blocks_in(layer: Layer) -> list[layers.repeat]:
    """The repeats whose count holds the depth, each before those inside it."""
    return [part for part in layer.parts() if isinstance(part, layers.repeat) and is_symbolic(part.times)]


def has_dropout(layer: Layer) -> bool:
    return any(isinstance(part, layers.dropout) and part.p != 0 for part in layer.parts())


def through(layer: Layer, signal: _State, step: Callable[[Layer, Sequence[_State]], _State]) -> _State:
    """`step` takes a single layer, or the joining of branches."""
    if isinstance(layer, layers.residual):
        return through(_as_sum(layer), signal, step)
    if isinstance(layer, layers.Join):
        return step(layer, [through(branch, signal, step) for branch in layer.steps])
    if not isinstance(layer, layers.Compound):
        return step(layer, [signal])
    for _ in range(layer.times if isinstance(layer, layers.repeat) and layer.steps else 1):
        for each in layer.steps:
            signal = through(each, signal, step)
    return signal


@lru_cache(maxsize=256)
def _as_sum(layer: layers.residual) -> layers.add:
    return layer.as_sum
