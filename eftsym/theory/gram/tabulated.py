"""Equal norms: the whole network is one function of the first correlation, which is read from a table."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import numpy as np

from eftsym.codegen.binade_fit import BINADES
from eftsym.codegen.description import PACK
from eftsym.codegen.gram_tiles import table_kernel
from eftsym.core import progress
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like, on_host
from eftsym.runtime.gram import compiled_kernel, padding
from eftsym.runtime.tables import CorrelationTable
from eftsym.theory.gram.block import Block, correlations
from eftsym.theory.gram.layered import Layered
from eftsym.theory.gram.network import Network, two_slopes
from eftsym.theory.gram.two_slopes import TwoSlopes

_TASK = "Tabulating the network"
_ANY_EFFORT = 1 << 20


class Tabulated:
    name = "one table of the whole network, as all norms are equal"

    def __init__(self, network: Network, variance: float) -> None:
        orbit = list(network.orbit(np.array([variance])))
        self._network, self._variances, self._diagonal = network, np.array([q for q, _ in orbit]), orbit[-1][1][0]
        ranges, slopes = np.repeat(self._variances, 2, axis=1), two_slopes(network.activation)
        self._layers = (
            TwoSlopes(network, slopes, set(), ranges) if slopes else Layered(network, ranges, _ANY_EFFORT, _ANY_EFFORT)
        )
        self._steps = count(1)
        # A table is accurate relative to its values, so they are lifted clear of zero.
        lowest = [
            part.min() for part in self._along(np.array([-0.0, -0.01, -0.5, 1.0]) if not network.parity else np.ones(1))
        ]
        self._shifts = [1 + 2 * max(0.0, -float(value)) for value in lowest]
        self._tables = [self._table(index) for index in range(len(lowest))]

    def advance(self, block: Block) -> Iterator[None]:
        gaps, xp = block.gaps.ravel(), arrays_like(block.gaps)
        between = np.flatnonzero(np.abs(gaps) < 2.0**-BINADES) if gaps.min() < 2.0**-BINADES else xp.zeros(0, int)
        between = between[gaps[between] != 0]
        parts = [np.empty_like(block.gaps) for _ in self._tables]
        for part, table, shift in zip(parts, self._tables, self._shifts, strict=True):
            compiled_kernel(table_kernel)(table.rows, table.piece_bits, shift, gaps, part.ravel())
        if len(between):
            for part, values in zip(parts, self._along(on_host(gaps[between])), strict=True):
                part.ravel()[between] = xp.asarray(values)
        block.gaps, block.tangents = parts[0], parts[1] if self._network.ntk else None
        yield

    def _table(self, index: int) -> CorrelationTable:
        def lifted(distances: Array, negative: bool) -> Array:
            is_used = not (negative and self._network.parity)
            return self._shifts[index] + (
                self._along(-distances if negative else distances)[index] if is_used else 0 * distances
            )

        return CorrelationTable.fit(lifted)

    def _along(self, starts: Array) -> list[Array]:
        """The last gaps, and tangents if any, for a list of first gaps."""
        gaps = np.tile(starts[padding(len(starts))], (PACK, 1))
        state, equal = [gaps, correlations(gaps)][: 1 + self._network.ntk], (gaps[0] == 0) & ~np.signbit(gaps[0])
        gaps[1:] = gaps[0, equal] = np.nan
        rows, columns = (np.broadcast_to(self._variances, (len(self._variances), size)) for size in gaps.shape)
        for _ in self._layers.through(rows, columns, state):
            progress.report(_TASK, next(self._steps), 0)
        return [
            np.where(equal, end, part[0])[: len(starts)]
            for part, end in zip(state, (0.0, self._diagonal), strict=False)
        ]


tabulated = lru_cache(maxsize=8)(Tabulated)
