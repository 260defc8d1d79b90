"""Where each pair of a segment stands in the array of work. `codegen.network_frame` describes a plane."""

import math
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from eftsym.codegen.description import PACK
from eftsym.codegen.network_frame import RUN
from eftsym.numerics.arithmetic import Array
from eftsym.theory.gram.networks.segments import Segment


class Block(NamedTuple):
    """How many inputs of the first set and of the second go through the program together."""

    rows: int
    columns: int


class Cells(NamedTuple):
    """Stored pairs of positions, by their flat indices, and the place of each for the block's first two inputs."""

    first: Array
    second: Array
    places: Array


def rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


class Layout:
    """A slot holds one offset of the two outer axes, with zeros around it. A stored signal holds all of them."""

    def __init__(self, segment: Segment, block: Block, parts: int) -> None:
        self.segment, self.block, self.parts = segment, block, parts
        self.halos = [max((max(each[axis]) for each in segment.windows.values()), default=0) for axis in range(3)]
        length, columns, halo, is_whole = segment.lengths[-1], block.columns, self.halos[-1], segment.band is None
        self.lanes = rounded_up(segment.partners * columns, RUN)
        # In a band, the lanes start at x − band, so the diagonal that a window follows keeps its lane.
        self.slide, self.margin = (0, 0) if segment.band is None else (columns, segment.band * columns)
        self.run_stride = max(self.lanes, rounded_up((length + halo) * columns, PACK) * is_whole)
        self.origin = halo * self.run_stride + rounded_up(halo * columns, PACK) * is_whole
        self.half = 2 * self.origin + length * self.run_stride
        self.plane = parts * self.half
        self.width = rounded_up((length - 1) * self.slide + self.lanes, PACK) | PACK  # Odd, for the cache's sets.
        self._padded = [length + 2 * halo for length, halo in zip(segment.lengths[:2], self.halos, strict=False)]
        self.tap_strides = self._padded[1] * self.plane, self.plane, self.run_stride + columns - self.slide
        self.geometry = (
            length,
            columns,
            self.half,
            self.run_stride,
            self.slide,
            self.margin,
            self.width,
            *self.tap_strides,
        )
        """In the order of `network_frame.GEOMETRY`."""
        self.slot = block.rows * math.prod(self._padded) * self.plane
        self.stored_row = math.prod(segment.counts[:2]) * self.plane
        self.stored = block.rows * self.stored_row
        self._key = segment.lengths, segment.band, block, parts, halo, *(each.tobytes() for each in segment.offsets)

    def __eq__(self, other: object) -> bool:
        """Layers that are laid out alike share their indices, which are as large as the signal."""
        return isinstance(other, Layout) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def in_plane(self, first: Array, second: Array) -> Array:
        """For positions on the last axis, and the block's first column."""
        lane = second * self.block.columns + self.margin - first * self.slide
        return self.origin + first * self.run_stride + lane

    def in_slot(self, z: Array, y: Array) -> Array:
        """The planes of these positions of the first input, along a new first axis for the block's rows."""
        rows = np.arange(self.block.rows).reshape(-1, *[1] * z.ndim)
        return ((rows * self._padded[0] + z + self.halos[0]) * self._padded[1] + y + self.halos[1]) * self.plane

    def in_store(self, numbers: Array) -> Array:
        """The same for planes that are numbered by the segment's `pairs` on the two outer axes."""
        return np.arange(self.block.rows)[:, None] * self.stored_row + numbers * self.plane

    def spread(self, places: Array) -> Array:
        """For both parts and every two inputs of the block: the shape is (parts, rows, columns, places…)."""
        steps = np.ix_(*(np.arange(count) for count in (self.parts, *self.block)))
        shifts = steps[0] * self.half + steps[1] * self.stored_row + steps[2]
        return shifts.reshape(*shifts.shape, *[1] * places.ndim) + places

    @cached_property
    def diagonal(self) -> Array:
        pairs, last = self.segment.pairs, np.arange(self.segment.lengths[-1])
        z, y = (np.flatnonzero(first == second) for first, second in pairs[:2])
        planes = (z[:, None] * self.segment.counts[1] + y).reshape(-1, 1) * self.plane
        return (planes + self.in_plane(last, last)).ravel()


def cells_of(layout: Layout) -> Cells:
    segment = layout.segment
    first, second = (
        np.ravel_multi_index(np.ix_(*side), segment.lengths).ravel() for side in zip(*segment.pairs, strict=True)
    )
    planes = np.arange(math.prod(segment.counts[:2]))[:, None] * layout.plane
    return Cells(first, second, (planes + layout.in_plane(*segment.pairs[-1])).ravel())


@lru_cache(maxsize=4)
def everything(layout: Layout) -> Array:
    """The places of a signal that has all its pairs, in the shape (parts, rows, columns, positions, positions)."""
    cells, positions = cells_of(layout), math.prod(layout.segment.lengths)
    found = np.empty((positions, positions), np.intp)
    found[cells.first, cells.second] = cells.places
    return layout.spread(found)


class Memory:
    """Hands out parts of the array of work. What is given back is used again for the same size."""

    def __init__(self) -> None:
        self.size, self._free, self._sizes = 0, defaultdict[int, list[int]](list), dict[int, int]()

    def take(self, size: int) -> int:
        if self._free[size]:
            return self._free[size].pop()
        start, self.size = self.size, self.size + size
        self._sizes[start] = size
        return start

    def give_back(self, start: int) -> None:
        self._free[self._sizes[start]].append(start)


class Table:
    """The lists and arguments of a program's instructions, as one array."""

    def __init__(self) -> None:
        self._parts, self._size = list[Array](), 0

    def put(self, *columns: object) -> int:
        """Appends a row for each entry of the columns, and says where they start."""
        self._parts.append(np.stack(np.broadcast_arrays(*columns), axis=-1).astype(float).ravel())  # type: ignore[arg-type]
        self._size += self._parts[-1].size
        return self._size - self._parts[-1].size

    def whole(self) -> Array:
        return np.concatenate(self._parts)
