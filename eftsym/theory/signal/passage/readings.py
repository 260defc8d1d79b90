"""What is read off at each step of a network, and which nodes of its graph are those steps."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from flint import arb

from eftsym.network import layers
from eftsym.network.graph import Graph
from eftsym.network.layers import Layer
from eftsym.numerics.arithmetic import Number
from eftsym.numerics.wide import ZERO
from eftsym.theory.signal.propagation import relative_error


class Reading(NamedTuple):
    """At one step. NaN is undefined."""

    variance: Number
    correlation: Number
    gradient: Number


@dataclass(frozen=True)
class Sampling:
    """Each of the independent `runs` has so many channels and examples. `positions` are those of drawn inputs."""

    runs: int
    channels: int
    examples: int
    positions: tuple[int, ...] | None


@dataclass(frozen=True)
class Passage:
    """`readings` hold wide numbers. `errors` hold doubles up to 1: absolute for a correlation, else relative."""

    names: list[str]
    readings: list[Reading]
    errors: list[Reading]
    pooling: float = 1.0
    """The factor by which the pools alone divide the gradient at the input."""
    examples: int | None = None
    position_correlations: list[float] | None = None
    sampling: Sampling | None = None
    """With it, the errors are standard errors."""


def pooling_of(graph: Graph, steps: Iterable[int]) -> float:
    pools = (graph[index] for index in steps if isinstance(graph[index].layer, layers.avg_pool | layers.global_pool))
    return math.prod(math.prod(graph[node.inputs[0]].shape) / math.prod(node.shape) for node in pools)


def errors_between(reading: Reading, other: Reading) -> Reading:
    def error(value: arb, moved: arb, size: arb) -> float:
        if not value.is_finite():
            return relative_error(ZERO, size)
        return relative_error(abs(value - moved).mid(), size) if moved.is_finite() else 1.0

    return Reading(*map(error, reading, other, (reading.variance, arb(1), reading.gradient)))


def named_steps(network: Layer, graph: Graph) -> dict[int, str]:
    """The nodes that the whole signal passes through: the input, each layer outside branches, and each join."""
    ends, earliest = [], len(graph)
    for index in range(len(graph) - 1, -1, -1):
        if earliest >= index and not graph[index].awaits_weights:
            ends.append(index)
        earliest = min((earliest, *graph[index].inputs))
    return dict(zip(reversed(ends), ["input", *_names(network, ())], strict=True))


def _names(layer: Layer, repetitions: tuple[int, ...]) -> Iterator[str]:
    if isinstance(layer, layers.serial):
        for step in layer.steps:
            yield from _names(step, repetitions)
    elif isinstance(layer, layers.repeat):
        for number in range(1, 1 + layer.times * bool(layer.steps)):
            for step in layer.steps:
                yield from _names(step, (*repetitions, number))
    elif not isinstance(layer, layers.identity):
        name = type(layer).__name__
        yield f"{name} #{'.'.join(map(str, repetitions))}" if repetitions else name
