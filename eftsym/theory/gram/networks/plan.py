"""The kernels of any network between two sets of inputs: the methods, chosen once, and the tiles that they compute."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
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
from eftsym.runtime.threads import run_chunks, thread_count
from eftsym.theory.gram.networks import blocks
from eftsym.theory.gram.networks.compiled import Compiled, Facts, Side
from eftsym.theory.gram.networks.layout import Block, Layout
from eftsym.theory.gram.networks.points import Follower, MethodChanged, joined, taken
from eftsym.theory.gram.networks.program import aligned
from eftsym.theory.gram.networks.stored import TiledActivation
from eftsym.theory.gram.stack import check_finite_ntk

_TASK = "Blocks of the Gram matrix"
_KEPT_FACTS, _KEPT_COLUMNS = 2**24, 2**24  # Doubles.
_POINTS_IN_A_BATCH, _FACTS_IN_A_BATCH, _LEAST_BATCH = 2**15, 2**21, 4
_CHUNK_NANOSECONDS, _TILE_NANOSECONDS = 2e7, 6e10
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
    def __init__(self, model: Model, ntk: bool, first: Array, second: Array | None, threads: int | None = None) -> None:
        self.model, self.ntk, self.symmetric = model, ntk, second is None
        self.inputs = first, first if second is None else second
        self.shape = len(first), len(self.inputs[1])
        pairs = math.prod(self.shape) // (1 + self.symmetric) + 1
        self.follower = first_follower(model, first, ntk, pairs)
        graph = self.follower.graph
        self.entry = entry_of(graph)
        while True:
            try:
                self._choose_methods(threads)
                break
            except MethodChanged as change:
                self.follower = _with_room(Follower(model, graph, ntk, self._next_codes(*change.args), pairs))
        self.nanoseconds = blocks.nanoseconds(self.follower.segments, self.follower.codes)
        self.target = backends.target(self.nanoseconds * pairs)
        is_tiled = None in self.follower.codes.values()
        self.block = blocks.block_for(self.follower.segments, self.shape, self._features, is_tiled, self.target)
        self.compiled = Compiled(graph, self.follower.program(self.block), self.methods, self.follower.rounding)
        self._group = max(blocks.power_of_two(_KEPT_COLUMNS / self._features / self.block.columns) // 2, 1)
        self._columns = lru_cache(maxsize=2 * self._group)(lambda block: self._side(1, block))
        self._local = threading.local()

    def __reduce__(self) -> tuple[object, ...]:
        """A worker makes the same plan from the same inputs, for its own processor or card."""
        return NetworkPlan, (self.model, self.ntk, self.inputs[0], None if self.symmetric else self.inputs[1])

    @property
    def method_name(self) -> str:
        names = (
            each.lowered.name if isinstance(each, TiledActivation) else each.name for each in self.methods.values()
        )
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
        """Follows every input, so that a fault shows before the long work, and one method serves all blocks."""
        follower, channels = self.follower, self.inputs[0].shape[-1]
        sizes = [math.prod(node.shape) for node in follower.graph]
        attended = sum(
            size**2
            for size, node in zip(sizes, follower.graph, strict=True)
            if isinstance(node.layer, layers.attention)
        )
        doubles = sum(sizes) + sizes[0] * channels + attended
        self._batch = blocks.power_of_two(min(_POINTS_IN_A_BATCH / sizes[0], _FACTS_IN_A_BATCH / doubles))
        self._batch = min(self._batch, _LEAST_BATCH) if follower.runs_program else self._batch
        self._facts = lru_cache(maxsize=max(2, _KEPT_FACTS // (doubles * self._batch)))(self._followed)
        batches = [
            (side, at) for side in range(2 - self.symmetric) for at in range(-(-self.shape[side] // self._batch))
        ]
        spans, lock = dict[int, Span](), threading.Lock()

        def survey(chunk: slice) -> None:
            facts = self._facts(*batches[chunk.start])
            own = {at: Span.of(facts[at].variances) for at in follower.codes}
            with lock:
                spans.update({at: span.joined(spans.get(at, span)) for at, span in own.items()})

        run_chunks("Following each input", len(batches), 1, survey, threads)
        self.methods = {at: follower.method(at, span) for at, span in spans.items()}
        self._features = doubles + sum(getattr(each, "size", 0) * sizes[at] for at, each in self.methods.items())
        longest = max(self.methods, key=lambda at: getattr(self.methods[at], "size", 0), default=0)
        if isinstance(follower.codes.get(longest), SeriesCode) and not blocks.has_room(
            follower.segments, self._features
        ):
            raise MethodChanged(longest, None)

    def _followed(self, side: int, batch: int) -> Facts:
        members, found = np.arange(batch * self._batch, min((batch + 1) * self._batch, self.shape[side])), Facts()
        deque(self.follower.facts(self.inputs[side][members], -1 - members if side else members, found), 0)
        return found

    def facts(self, side: int, members: Array) -> Facts:
        """Of some inputs, in ascending order, of the first set (0) or the second (1)."""
        graph, batches = self.follower.graph, members // self._batch
        parts = [
            taken(graph, self._facts(0 if self.symmetric else side, batch), members[batches == batch] % self._batch)
            for batch in dict.fromkeys(batches.tolist())
        ]
        return joined(graph, parts)

    def _side(self, side: int, block: int) -> Side:
        size = self.block[side]
        members = np.arange(block * size, (block + 1) * size)
        count = min(size, self.shape[side] - block * size)
        return self.compiled.side(self.facts(side, members.clip(max=self.shape[side] - 1)), count, side)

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
        # A group of columns stays packed while all rows pass it. A row is packed for each piece of a group.
        pairs = len(down) * len(across) * math.prod(self.block)
        piece = self._group if pairs * self.nanoseconds > _CHUNK_NANOSECONDS and len(down) > 16 else min(self._group, 4)
        groups = -(-len(across) // piece)

        def work(chunk: slice, transfers: gpu.Transfers | None = None) -> Iterator[None]:
            group, row = divmod(chunk.start, len(down))
            row, left = down[row], None
            for column in across[group * piece : (group + 1) * piece]:
                if is_mirrored and (column + 1) * width <= row * height:
                    continue
                left, found = left or self._side(0, row), list[Array]()
                yield from self.compiled.through(left, self._columns(column), self._work(), found)
                for output, values in zip(outputs, found, strict=True):
                    _paste(output, row * height - rows.start, column * width - columns.start, values, transfers)

        workers = min(thread_count(threads), max(int(physical_memory() / 16 / self.compiled.program.size), 1))
        with np.errstate(over="ignore"):
            run_on(self.target, _TASK, groups * len(down), work, workers)
        for output in outputs:
            if is_mirrored:
                _mirror(output)
            if not (np.isfinite(output.min()) and np.isfinite(output.max())):
                cure = f"lower {arg.cw} or {arg.depth}" if output.dtype == np.float64 else "use float64"
                raise InputError("overflow", f"an entry is too large for {output.dtype.name}; {cure}")
        return tuple(xp.asarray(output.reshape(*shape, *self.entry)) for output in outputs)


def _paste(output: Array, top: int, left: int, values: Array, transfers: gpu.Transfers | None) -> None:
    """Copies what overlaps, given where the block starts in the tile."""
    target, source = output[max(top, 0) :, max(left, 0) :], values[max(-top, 0) :, max(-left, 0) :]
    height, width = map(min, target.shape[:2], source.shape[:2])
    with np.errstate(over="ignore"):
        gpu.store(target[:height, :width], source[:height, :width], transfers)


def _mirror(matrix: Array, side: int = 128) -> None:
    """Fills in what is below the diagonal, of the inputs and then of one input's positions."""
    for start in range(0, len(matrix), side):
        band = slice(start, start + side)
        matrix[band, :start] = matrix[:start, band].transpose(1, 0, 3, 2)
        corner, positions = matrix[band, band], matrix.shape[2]
        order = np.arange(len(corner) * positions).reshape(-1, positions)
        np.copyto(corner, corner.transpose(1, 0, 3, 2).copy(), where=order[:, None, :, None] > order[:, None])
