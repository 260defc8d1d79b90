"""Cuts a graph into segments, and finds which pairs of positions each must carry.

Within a segment, a pair (p, p′) only meets pairs with the same offset p′ − p, so the offsets can pass through it one
at a time. A stride, a pool, a circular edge, a Fourier layer or attention ends that, and its result is stored.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.network import layers
from eftsym.network.graph import Graph, Node
from eftsym.network.windows import PADDED, Shape, Windowed, margins, sized, taps
from eftsym.numerics.arithmetic import Array

_WIDEST_FUSED = 9  # Taps along one axis. The code of a wider window would be long.


def three_axes(shape: Shape) -> tuple[int, ...]:
    return (1,) * (limits.POSITION_AXES - len(shape)) + shape


def pairs_at(length: int, offsets: Array) -> tuple[Array, Array]:
    """The pairs (p, p′) of an axis that have these offsets, by offset and then by p."""
    counts = length - np.abs(offsets)
    first = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - np.maximum(-offsets, 0), counts)
    return first, first + np.repeat(offsets, counts)


def _check_size(count: int, shape: Shape) -> None:
    if count > limits.AXIS_PAIRS:
        raise InputError(
            "too-large",
            f"with {sized(shape)} positions, this network needs {count:,} pairs of them along one axis, and the "
            f"limit is {limits.AXIS_PAIRS:,}; end it with flatten(), or make the inputs smaller",
        )


@dataclass(frozen=True, eq=False)
class AxisMap:
    """Each output is the mean over its row of `places`. If not `together`, the two positions take them apart."""

    places: Array
    together: bool = True

    def sources(self, first: Array, second: Array) -> tuple[Array, Array]:
        """For each pair of outputs, a row with the pairs that it is the mean of. Either may be `PADDED`."""
        left, right, size = self.places[first], self.places[second], self.places.shape[1]
        return (left, right) if self.together else (left.repeat(size, axis=1), np.tile(right, size))

    @property
    def terms(self) -> int:
        return int(self.places.shape[1] ** (1 if self.together else 2))


@dataclass(eq=False)
class Segment:
    """`nodes` are computed here, from the `loads`. `wanted` holds the offsets of each axis that later layers read."""

    shape: Shape
    nodes: list[int] = field(default_factory=list)
    loads: "list[Transfer]" = field(default_factory=list)
    sinks: "list[Transfer]" = field(default_factory=list)
    windows: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """For each convolution, how far it reaches before and after a position on the three axes."""
    wanted: list[set[int]] = field(default_factory=lambda: [{0}, {0}, {0}])
    wants_all: bool = False

    @property
    def lengths(self) -> tuple[int, ...]:
        return three_axes(self.shape)

    @cached_property
    def band(self) -> int | None:
        """The last axis is carried whole, or else for all offsets up to this one."""
        reach = max(map(abs, self.wanted[-1]))
        return None if self.wants_all or 2 * reach + 1 >= self.lengths[-1] else reach

    @cached_property
    def offsets(self) -> list[Array]:
        found = [
            np.arange(1 - n, n) if self.wants_all else np.array(sorted(each))
            for n, each in zip(self.lengths, self.wanted, strict=True)
        ]
        reach = self.lengths[-1] - 1 if self.band is None else self.band
        return [*found[:-1], np.arange(-reach, reach + 1)]

    @cached_property
    def counts(self) -> list[int]:
        """Of the pairs on each axis."""
        return [int((n - np.abs(each)).sum()) for n, each in zip(self.lengths, self.offsets, strict=True)]

    @cached_property
    def pairs(self) -> list[tuple[Array, Array]]:
        return [pairs_at(*each) for each in zip(self.lengths, self.offsets, strict=True)]

    @property
    def cells(self) -> int:
        return math.prod(self.counts)

    @property
    def partners(self) -> int:
        """Of a position on the last axis."""
        return self.lengths[-1] if self.band is None else 2 * self.band + 1


@dataclass(frozen=True, eq=False)
class Transfer:
    """The `source` node's pairs, mapped axis by axis, are stored as the `node` of a later segment."""

    source: int
    node: int
    maps: tuple[AxisMap, ...]
    target: Segment


def segments_of(graph: Graph, apart: Collection[int]) -> list[Segment]:
    """In an order in which they can run. The last has only a load, the output. Nodes `apart` act on stored pairs."""
    levels, found = [0], {(0, graph[0].shape): Segment(graph[0].shape, [0])}
    homes, copies = list(found.values()), set()

    def send(source: int, node: int, target: Segment) -> None:
        transfer = Transfer(source, node, _maps(graph[node], graph[source].shape, node != source), target)
        homes[source].sinks.append(transfer)
        target.loads.append(transfer)

    for index, node in enumerate(graph[1:], 1):
        window = _fused_window(node, graph[node.inputs[0]].shape)
        is_stored = index in apart or (isinstance(node.layer, layers.Mixing) and not window)
        levels.append(max(levels[each] for each in node.inputs) + is_stored)
        homes.append(home := found.setdefault((levels[-1], node.shape), Segment(node.shape)))
        if is_stored:
            send(node.inputs[0], index, home)
            home.wants_all |= isinstance(node.layer, layers.attention | layers.fourier)
            continue
        home.nodes.append(index)
        home.windows |= {index: window} if window else {}
        for each in node.inputs:
            if homes[each] is not home and (each, home) not in copies:
                copies.add((each, home))
                send(each, each, home)
    ordered = [*(found[key] for key in sorted(found)), Segment(graph[-1].shape, wants_all=True)]
    send(len(graph) - 1, len(graph) - 1, ordered[-1])
    for segment in reversed(ordered):
        _gather_wants(segment)
    return ordered


def _fused_window(node: Node, shape: Shape) -> list[tuple[int, int]] | None:
    found = margins(node.layer, shape) if isinstance(node.layer, layers.conv) else None
    if not found or max(map(sum, found)) >= _WIDEST_FUSED:
        return None
    return [(0, 0)] * (limits.POSITION_AXES - len(found)) + found


def _maps(node: Node, shape: Shape, is_applied: bool) -> tuple[AxisMap, ...]:
    found = [AxisMap(np.arange(length)[:, None]) for length in three_axes(shape)]
    if is_applied and isinstance(node.layer, Windowed):
        found[len(found) - len(shape) :] = (
            AxisMap(each, node.layer.moves_together) for each in taps(node.layer, shape)
        )
    return tuple(found)


def _gather_wants(segment: Segment) -> None:
    for sink in segment.sinks:
        for axis, mapping in enumerate(sink.maps):
            _check_size(sink.target.counts[axis] * mapping.terms, segment.shape)
            first, second = mapping.sources(*sink.target.pairs[axis])
            segment.wanted[axis].update(np.unique((second - first)[(first != PADDED) & (second != PADDED)]).tolist())
    _check_size(max(segment.counts), segment.shape)
