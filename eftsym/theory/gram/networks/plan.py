"""The kernels of any network between two sets of inputs: the methods, chosen once, and the tiles that they compute."""

import math
import threading
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from eftsym.codegen.network_cells import SeriesCode
from eftsym.core.errors import InputError
from eftsym.core.machine import physical_memory
from eftsym.core.naming import arg
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.job import Span
from eftsym.network import layers
from eftsym.network.graph import Graph
from eftsym.network.model import Model
from eftsym.network.windows import sized
from eftsym.numerics.arithmetic import Array
from eftsym.runtime import backends, gpu
from eftsym.runtime.blas import one_blas_thread
from eftsym.runtime.scheduling import run_on
from eftsym.runtime.threads import thread_count
from eftsym.theory.gram.networks import blocks
from eftsym.theory.gram.networks.compiled import Compiled, Side
from eftsym.theory.gram.networks.layout import Block, Layout
from eftsym.theory.gram.networks.points import Follower, MethodChanged
from eftsym.theory.gram.networks.program import aligned
from eftsym.theory.gram.networks.sets import Sets
from eftsym.theory.gram.stack import check_finite_ntk

_TASK = "Blocks of the Gram matrix"
_KEPT_ROWS, _KEPT_COLUMNS = 2**23, 2**25  # Doubles.
_FEWEST_CHUNKS, _TILE_NANOSECONDS = 64, 6e10
_LARGEST_TILE, _VALUES_OF_A_TILE = 2048, 2**22


def entry_of(graph: Graph) -> tuple[int, ...]:
    """The shape of what two inputs give."""
    return (math.prod(graph[-1].shape),) * 2 if graph[-1].shape else ()


def first_follower(model: Model, inputs: Array, ntk: bool, pairs: int) -> Follower:
    """With the methods that would serve the variance 1. It has looked only at the inputs' shape."""
    graph, codes = model.graph(inputs.shape[1:-1]), dict[int, object]()
    for at, node in enumerate(graph):
        if isinstance(node.layer, layers.act):
            if ntk:
                check_finite_ntk(model.activation_of(node.layer))
            cell = dual_of(model.activation_of(node.layer)).cell(Span.of(np.ones(1)), ntk)
            codes[at] = cell and cell.code
    return _with_room(Follower(model, graph, ntk, codes, pairs))


def _with_room(follower: Follower) -> Follower:
    layouts = [Layout(each, Block(1, 1), 1 + follower.ntk) for each in follower.segments]
    needed = 8 * max(3 * each.slot + 2 * each.stored * bool(each.segment.loads) for each in layouts)
    if needed > physical_memory() / 2:
        fault = f"with {sized(follower.graph[0].shape)} positions, one pair of inputs needs {needed / 1e9:,.0f} GB"
        raise InputError("too-large", f"{fault}; make the inputs smaller, or start with a stride")
    return follower


class NetworkPlan:
    """Between the inputs of `first` and those of `second`, or among those of `first`."""

    @one_blas_thread()
    def __init__(
        self,
        model: Model,
        ntk: bool,
        first: Array,
        second: Array | None,
        threads: int | None = None,
        pairs: int | None = None,
    ) -> None:
        """A trial gives the `pairs` of the job that it stands for, since methods depend on that number."""
        self.model, self.ntk, self.symmetric = model, ntk, second is None
        self.inputs = first, first if second is None else second
        self.shape = len(first), len(self.inputs[1])
        pairs = pairs or math.prod(self.shape) // (1 + self.symmetric) + 1
        self.follower = first_follower(model, first, ntk, pairs)
        graph = self.follower.graph
        self.entry, at_first = entry_of(graph), self.follower.codes
        while True:
            try:
                self._choose_methods(threads)
                break
            except MethodChanged as change:
                self.follower = _with_room(Follower(model, graph, ntk, self._next_codes(*change.args), pairs))
        tiled = (at for at, code in self.follower.codes.items() if at_first[at] and not code)
        self.too_large = max((self._spans[at].highest for at in tiled), default=0.0)
        """The largest variance at an activation that would have had a quicker method, or 0."""
        self.nanoseconds = blocks.nanoseconds(self.follower.segments, self.follower.codes)
        self.target = backends.target(self.nanoseconds * pairs)
        is_tiled = None in self.follower.codes.values()
        self.block = blocks.block_for(self.follower.segments, self.shape, self._features, is_tiled, self.target)
        program = self.follower.program(self.block, is_sized=self.target == "numba")
        self.compiled = Compiled(graph, program, self.methods, self.follower.rounding)
        self._local = threading.local()

    def __reduce__(self) -> tuple[object, ...]:
        """A worker makes the same plan from the same inputs, for its own processor or card."""
        return NetworkPlan, (self.model, self.ntk, self.inputs[0], None if self.symmetric else self.inputs[1])

    @property
    def method_name(self) -> str:
        names = (each.name for each in self.methods.values())
        return "; and ".join(dict.fromkeys(names)) or "the products of the inputs"

    @property
    def tile_side(self) -> int:
        """For a file or a cluster: little is lost with a tile, and there are enough to share out."""
        pairs = min(_TILE_NANOSECONDS / self.nanoseconds, _VALUES_OF_A_TILE / math.prod(self.entry))
        return min(blocks.power_of_two(min(math.sqrt(pairs), max(*self.shape, 256) / 4)), _LARGEST_TILE)

    def _next_codes(self, node: int, code: object) -> dict[int, object]:
        """From a closed form to a series, and from a series to tiles, for every layer that has the formula."""
        codes, dual = self.follower.codes, self.follower.duals[node]
        following = code if isinstance(code, SeriesCode) or type(code) is type(codes[node]) else None
        return {at: following if self.follower.duals[at] is dual else each for at, each in codes.items()}

    def _choose_methods(self, threads: int | None) -> None:
        """One method serves a node in all blocks."""
        follower = self.follower
        self.sets = Sets(follower, self.inputs[0], None if self.symmetric else self.inputs[1])
        self._spans = self.sets.spans(threads)
        self.methods = {at: follower.method(at, span) for at, span in self._spans.items()}
        sizes = {at: math.prod(follower.graph[at].shape) * each.size for at, each in self.methods.items()}
        self._features = self.inputs[0][0].size + sum(sizes.values())
        series = [at for at in sizes if isinstance(follower.codes[at], SeriesCode)]
        if series and not blocks.has_room(follower.segments, self._features):
            raise MethodChanged(max(series, key=sizes.__getitem__), None)

    def _side(self, side: int, block: int) -> Side:
        size = self.block[side]
        members = np.arange(block * size, (block + 1) * size)
        count = min(size, self.shape[side] - block * size)
        return self.compiled.side(self.sets.facts(side, members.clip(max=self.shape[side] - 1)), count, side)

    def workers(self, threads: int | None) -> int:
        """As many as fit into half of the memory."""
        return min(thread_count(threads), max(int(min(physical_memory() / 16 / self.compiled.program.size, 2**20)), 1))

    def _work(self) -> Array:
        if self.target == "cupy":
            return backends.arrays("cupy").empty(self.compiled.program.size)
        if not hasattr(self._local, "work"):
            self._local.work = aligned(self.compiled.program.size)
        return self._local.work

    @one_blas_thread()
    def tile(
        self, rows: slice, columns: slice, dtype: DTypeLike = np.float64, threads: int | None = None, xp: Any = np
    ) -> tuple[Array, ...]:
        """K, and Θ if it is carried. In a symmetric plan, a tile is on the diagonal or wholly above it.

        An entry has the same bits in every tile, on any threads.
        """
        rows, columns = (slice(*part.indices(size)[:2]) for part, size in zip((rows, columns), self.shape, strict=True))
        shape = rows.stop - rows.start, columns.stop - columns.start
        outputs = tuple(np.empty((*shape, *(self.entry or (1, 1))), dtype) for _ in range(1 + self.ntk))
        (height, width), is_mirrored = self.block, self.symmetric and rows == columns
        down, across = (
            range(part.start // size, -(-part.stop // size))
            for part, size in zip((rows, columns), self.block, strict=True)
        )
        # A group of columns stays packed while all rows pass it, and so do the rows if they all fit.
        kept = blocks.power_of_two(_KEPT_COLUMNS / self._features / width)
        piece = min(kept, max(len(across) * len(down) // _FEWEST_CHUNKS, 1))
        rows_fit = len(down) * height * self._features <= _KEPT_ROWS
        packed = [
            lru_cache(size)(partial(self._side, side)) for side, size in enumerate((len(down) * rows_fit, piece + 1))
        ]
        groups = -(-len(across) // piece)

        def work(chunk: slice, transfers: gpu.Transfers | None = None) -> Iterator[None]:
            group, row = divmod(chunk.start, len(down))
            row, left = down[row], None
            for column in across[group * piece : (group + 1) * piece]:
                if is_mirrored and (column + 1) * width <= row * height:
                    continue
                left, found = left or packed[0](row), list[Array]()
                yield from self.compiled.through(left, packed[1](column), self._work(), found)
                for output, values in zip(outputs, found, strict=True):
                    _paste(output, row * height - rows.start, column * width - columns.start, values, transfers)

        run_on(self.target, _TASK, groups * len(down), work, self.workers(threads))
        for output in outputs if is_mirrored else ():
            _mirror(output)
        return tuple(xp.asarray(output.reshape(*shape, *self.entry)) for output in outputs)


def _paste(output: Array, top: int, left: int, values: Array, transfers: gpu.Transfers | None) -> None:
    """Copies what overlaps, given where the block starts in the tile."""
    target, source = output[max(top, 0) :, max(left, 0) :], values[max(-top, 0) :, max(-left, 0) :]
    height, width = map(min, target.shape[:2], source.shape[:2])
    wanted = source[:height, :width]
    if not (largest := float(abs(wanted).max())) <= float(np.finfo(output.dtype).max):
        cure = "use float64" if math.isfinite(largest) else f"lower {arg.cw} or {arg.depth}"
        raise InputError("overflow", f"an entry is too large for {output.dtype.name}; {cure}")
    gpu.store(target[:height, :width], wanted, transfers)


def _mirror(matrix: Array, side: int = 128) -> None:
    """Fills in what is below the diagonal, of the inputs and then of one input's positions."""
    for start in range(0, len(matrix), side):
        band = slice(start, start + side)
        matrix[band, :start] = matrix[:start, band].transpose(1, 0, 3, 2)
        corner, positions = matrix[band, band], matrix.shape[2]
        order = np.arange(len(corner) * positions).reshape(-1, positions)
        np.copyto(corner, corner.transpose(1, 0, 3, 2).copy(), where=order[:, None, :, None] > order[:, None])
