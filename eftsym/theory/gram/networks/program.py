"""The list of instructions that takes one block of pairs of inputs through every segment."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from eftsym.codegen.network_cells import CellCode
from eftsym.codegen.network_layers import Fused
from eftsym.codegen.network_steps import Kind, Sized
from eftsym.core.targets import Target
from eftsym.network.graph import Graph
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like, holder
from eftsym.runtime.programs import program_runner
from eftsym.theory.gram.networks.layout import Block, Layout, Memory, Table
from eftsym.theory.gram.networks.segments import Segment, Transfer
from eftsym.theory.gram.networks.steps import Step, steps_of
from eftsym.theory.gram.networks.transfers import Instruction, Offset, Sink

_CELLS_WORTH_COMPILING = 5 * 10**8
_ALIGNMENT = 64  # Bytes: a line of the cache.


@dataclass(frozen=True, eq=False)
class Stage:
    """A segment, ready to run. `stores` says where each of its loads starts, by its node."""

    layout: Layout
    steps: list[Step]
    stores: dict[int, int]
    instructions: Array


def aligned(size: int) -> Array:
    """Not initialised."""
    spare = np.empty(size + _ALIGNMENT // 8)
    return spare[-spare.ctypes.data % _ALIGNMENT // 8 :][:size]


class Program:
    def __init__(
        self,
        graph: Graph,
        segments: list[Segment],
        codes: Mapping[int, CellCode],
        block: Block,
        ntk: bool,
        pairs: int = 0,
    ) -> None:
        """Steps that so many `pairs` of inputs keep busy are compiled for their layout."""
        self._pairs = pairs
        self.block, self._ntk = block, ntk
        self._layouts = {segment: Layout(segment, block, 1 + ntk) for segment in segments}
        self._memory, self._table, self._stores = Memory(), Table(), dict[Transfer, int]()
        self._kinds: dict[Kind, int] = {}
        self.stages = [self._stage(segment, steps_of(graph, segment, codes)) for segment in segments]
        self.size, self._whole_table, self._runners = self._memory.size, self._table.whole(), dict[Target, Any]()
        del self._table

    def run(self, stage: Stage, left: Array, right: Array, work: Array) -> None:
        """Wherever `work` is. The first call compiles."""
        xp, target = arrays_like(work), holder(work)
        if target not in self._runners:
            self._runners[target] = program_runner(target, list(self._kinds), self._ntk), xp.asarray(self._whole_table)
        run, table = self._runners[target]
        run(stage.instructions, table, xp.asarray(left), xp.asarray(right), work)

    def _stage(self, segment: Segment, steps: list[Step]) -> Stage:
        layout, memory, table = self._layouts[segment], self._memory, self._table
        numbers = _slot_numbers(segment, steps)
        slots = [memory.take(layout.slot) for _ in range(max(numbers.values()) + 1)] if segment.sinks else []
        sinks = [Sink(each, layout, self._layouts[each.target]) for each in segment.sinks]
        pools, listed = [memory.take(max(sink.pool_size, 8)) for sink in sinks], list[Instruction]()
        for sink, pool in zip(sinks, pools, strict=True):
            target = self._layouts[sink.transfer.target]  # A spare plane takes what a tile has no place for.
            self._stores[sink.transfer] = memory.take(target.stored + target.plane)
            listed.append(sink.prepare(table, pool, self._stores[sink.transfer]))
        stores = {each.node: self._stores[each] for each in segment.loads}
        if sinks:
            places = {name: slots[number] for name, number in numbers.items()}
            listed += self._sweep(layout, steps, places, stores, sinks)
        for start in (*slots, *pools, *stores.values()):
            memory.give_back(start)
        rows = [(self._kinds.setdefault(each.kind, len(self._kinds)), *each[1:]) for each in listed]
        return Stage(layout, steps, stores, np.array(rows, np.int64).reshape(-1, len(Instruction._fields)))

    def _kinds_of(self, layout: Layout, steps: list[Step]) -> list[Kind]:
        special = [
            replace(step.kind, is_first=True) if isinstance(step.kind, Fused) and step.inputs[0] == 0 else step.kind
            for step in steps
        ]
        uses, cells = Counter(special), layout.segment.cells * self._pairs
        return [
            Sized(kind, layout.lanes, layout.geometry) if uses[kind] * cells >= _CELLS_WORTH_COMPILING else step.kind
            for step, kind in zip(steps, special, strict=True)
        ]

    def _sweep(
        self, layout: Layout, steps: list[Step], places: dict[Hashable, int], stores: dict[int, int], sinks: list[Sink]
    ) -> Iterator[Instruction]:
        """Each offset of the outer axes, through all the steps."""
        table, segment = self._table, layout.segment
        arguments = [table.put(_arguments(layout, number, step, places)) for number, step in enumerate(steps)]
        kinds = self._kinds_of(layout, steps)
        slots = np.unique(list(places.values()))[:, None]
        used: Array | None = None
        for offset in product(*(each.tolist() for each in segment.offsets[:2])):
            numbers, (z, y), seconds = _planes(segment, offset)
            planes = layout.in_slot(z, y)
            stale = np.arange(0, layout.slot, layout.plane) if used is None else np.setdiff1d(used, planes)
            if any(layout.halos) and stale.size:  # A window must find zeros around the planes of this offset.
                yield Instruction("clear", slots.size * stale.size, layout.plane, table.put(slots + stale))
            used = planes
            for node, store in stores.items():
                terms = table.put(store + layout.in_store(numbers), 1.0) + 2 * np.arange(planes.size)
                yield Instruction(
                    "sum", planes.size, layout.plane, table.put(places[node] + planes.ravel(), 0, terms, 1)
                )
            firsts = (np.arange(layout.block.rows)[:, None] * segment.lengths[0] + z) * segment.lengths[1] + y
            # The block's rows innermost, since they share the second input's features.
            listed = table.put((planes + layout.origin).T, firsts.T, seconds[:, None])
            for kind, given in zip(kinds, arguments, strict=True):
                yield Instruction(kind, planes.size, layout.lanes, listed, given)
            for sink in sinks:
                yield from sink.at(offset, places[sink.transfer.source])


def _planes(segment: Segment, offset: Offset) -> tuple[Array, tuple[Array, Array], Array]:
    """At this offset: their numbers in a store, the first input's positions, and the second's flat index."""
    z, y = (
        np.flatnonzero(second - first == each) for (first, second), each in zip(segment.pairs, offset, strict=False)
    )
    down, across = z.repeat(len(y)), np.tile(y, len(z))
    (z_first, z_second), (y_first, y_second), _ = segment.pairs
    seconds = z_second[down] * segment.lengths[1] + y_second[across]
    return down * segment.counts[1] + across, (z_first[down], y_first[across]), seconds


def _arguments(layout: Layout, number: int, step: Step, places: dict[Hashable, int]) -> list[int]:
    sources = [places[each] for each in step.inputs]
    if sources:
        sources[0] -= sum(before * stride for (before, _), stride in zip(step.window, layout.tap_strides, strict=True))
    return [number, *layout.geometry, *sources, *(places[each] for each in step.outputs)]


def _slot_numbers(segment: Segment, steps: list[Step]) -> dict[Hashable, int]:
    """A slot is used again once its signal has been read for the last time."""
    last_read: dict[Hashable, int] = {each: at for at, step in enumerate(steps) for each in step.inputs}
    last_read |= {sink.source: len(steps) for sink in segment.sinks}
    numbers: dict[Hashable, int] = {load.node: at for at, load in enumerate(segment.loads)}
    count, free = len(numbers), list[int]()
    for at, step in enumerate(steps):
        for output in step.outputs:
            numbers[output], count = (free.pop(), count) if free else (count, count + 1)
        free += [numbers[each] for each in dict.fromkeys(step.inputs) if last_read[each] == at]
    return numbers
