"""The instructions that take a signal from a segment's slot, offset by offset, into a later segment's store.

The map is one for each axis. Along the outer axes it adds whole planes, in a small pool. Once a plane there has all its
terms, the last axis is mapped into the store, and the pool takes the next. So the source is never held whole.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eftsym.codegen.network_steps import Kind
from eftsym.network.windows import PADDED
from eftsym.numerics.arithmetic import Array
from eftsym.theory.gram.networks.layout import Layout, Table
from eftsym.theory.gram.networks.segments import AxisMap, Transfer

Offset = tuple[int, int]


class Instruction(NamedTuple):
    """A kind of kernel, and its scalar parameters."""

    kind: Kind
    rows: int
    lanes: int
    listed: int
    given: int = 0


class _Terms:
    """Along one outer axis: by the source's offset, the target's pairs and the source's first position for each."""

    def __init__(self, mapping: AxisMap, pairs: tuple[Array, Array]) -> None:
        first, second = mapping.sources(*pairs)
        is_real, offsets = (first != PADDED) & (second != PADDED), second - first
        self.earliest = offsets.min(axis=1, where=is_real, initial=np.iinfo(np.intp).max)
        self.latest = offsets.max(axis=1, where=is_real, initial=np.iinfo(np.intp).min)
        order = np.argsort(offsets[is_real], kind="stable")
        distinct, starts = np.unique(offsets[is_real][order], return_index=True)
        columns = (np.split(each[order], starts[1:]) for each in (np.nonzero(is_real)[0], first[is_real]))
        self.by_offset = dict(zip(distinct.tolist(), zip(*columns, strict=True), strict=False))


class _Round(NamedTuple):
    """What one offset adds. The terms come target by target, and `counts` says how many each has."""

    z: Array
    y: Array
    targets: Array
    counts: Array
    is_first: Array
    is_last: Array
    places: Array
    """Of the targets, in the pool."""


class Sink:
    def __init__(self, transfer: Transfer, source: Layout, target: Layout) -> None:
        self.transfer, self._source, self._target, self._planes = transfer, source, target, 0
        self._rounds = dict(self._planned())
        self.pool_size = self._planes * source.block.rows * source.plane

    def _planned(self) -> Iterator[tuple[Offset, _Round]]:
        segment = self._target.segment
        outer, inner = map(_Terms, self.transfer.maps[:2], segment.pairs)
        free: list[int] = []
        held: dict[int, int] = defaultdict(lambda: free.pop() if free else len(held))
        for z_offset, (z_pairs, z) in outer.by_offset.items():
            for y_offset, (y_pairs, y) in inner.by_offset.items():
                numbers = (z_pairs[:, None] * segment.counts[1] + y_pairs).ravel()
                order, (targets, counts) = np.argsort(numbers, kind="stable"), np.unique(numbers, return_counts=True)
                down, across = np.divmod(targets, segment.counts[1])
                is_first = (outer.earliest[down] == z_offset) & (inner.earliest[across] == y_offset)
                is_last = (outer.latest[down] == z_offset) & (inner.latest[across] == y_offset)
                places = np.array([held[each] for each in targets.tolist()])
                self._planes = max(self._planes, len(held))
                free += [held.pop(each) for each in targets[is_last].tolist()]
                terms = z[order // len(y)], y[order % len(y)]
                yield (z_offset, y_offset), _Round(*terms, targets, counts, is_first, is_last, places)

    def prepare(self, table: Table, pool: int, store: int) -> Instruction:
        """The instruction that clears the store."""
        self._table, self._pool, self._store = table, pool, store
        source, target, mapping = self._source, self._target, self.transfer.maps[-1]
        first, second = mapping.sources(*target.segment.pairs[-1])
        is_real, columns = (first != PADDED) & (second != PADDED), np.arange(source.block.columns)
        lanes = (target.in_plane(*target.segment.pairs[-1]) - target.origin)[:, None] + columns
        self._lanes = int(lanes.max()) + 1
        # A lane that is no pair, and a padded tap, read a real pair with the weight 0.
        anywhere = source.in_plane(np.array(0), np.array(0))
        taps = np.zeros((mapping.terms, 2, self._lanes))
        taps[:, 0] = anywhere
        taps[:, 0, lanes] = np.where(is_real, source.in_plane(first, second), anywhere).T[:, :, None] + columns
        taps[:, 1, lanes] = is_real.T[:, :, None] / mapping.terms
        self._given = table.put([mapping.terms, source.half, target.half, table.put(taps)])
        planes = store + np.arange(0, target.stored, target.plane)
        return Instruction("clear", len(planes), target.plane, table.put(planes))

    def at(self, offset: Offset, slot: int) -> Iterator[Instruction]:
        if not (found := self._rounds.get(offset)):
            return
        source, table, rows = self._source, self._table, np.arange(self._source.block.rows)[:, None]
        weight = 1 / (self.transfer.maps[0].terms * self.transfer.maps[1].terms)
        terms = table.put(slot + source.in_slot(found.z, found.y), weight)
        starts = terms + 2 * (rows * len(found.z) + np.cumsum(found.counts) - found.counts)
        pooled = self._pool + (found.places * len(rows) + rows) * source.plane
        yield Instruction("sum", pooled.size, source.plane, table.put(pooled, ~found.is_first, starts, found.counts))
        if found.is_last.any():
            stored = self._store + self._target.origin + self._target.in_store(found.targets[found.is_last])
            yield Instruction("map", stored.size, self._lanes, table.put(stored, pooled[:, found.is_last]), self._given)
