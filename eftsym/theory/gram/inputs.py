"""A set of inputs in fixed blocks: their directions at layer 0, and their variances at every layer."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from eftsym.codegen.description import PACK
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.gram import packed, padding
from eftsym.theory.gram.network import LARGEST, SMALLEST, Network, check_range

BLOCK = 40 * PACK
"""Inputs in a block on the processor. A pair of blocks is always computed whole, so no tiling can change a value."""

SET_UP = threading.RLock()
"""Guards the work that fills shared caches, some of it at a precision that Arb keeps for the whole process."""

_KEPT_DOUBLES = 1 << 23


class Inputs:
    """`first` and `last` are the variances at the two ends, and `tangents` the NTK's diagonal over `last`.

    `ranges` holds the least positive and the largest variance of each layer.
    """

    def __init__(self, network: Network, rows: Array, side: int = BLOCK) -> None:
        self.network, self.rows, self.side = network, rows, side
        self.first, self._weights = _first_layer(network, rows)
        distinct, self._places = np.unique(self.first, return_inverse=True)
        is_small = len(distinct) * (network.depth + 1) <= _KEPT_DOUBLES
        history, ranges = [], []
        for variances, tangents in network.orbit(distinct):  # noqa: B007
            ranges.append((variances.min() or variances.min(where=variances > 0, initial=math.inf), variances.max()))
            history += [variances] if is_small else []
        self._history = np.array(history) if is_small else None
        self.last, self.tangents, self.ranges = variances[self._places], tangents[self._places], np.array(ranges)
        self.directions = self.remembered(self._directions, rows.shape[1] + 1)
        self.variances = self.remembered(self._variances, network.depth + 1)

    def __len__(self) -> int:
        return len(self.rows)

    def remembered(self, compute: Callable[[int], Array], doubles_per_input: int) -> Callable[[int], Array]:
        """`compute` with as many recent blocks kept as a fixed amount of memory holds."""
        return lru_cache(maxsize=max(2, _KEPT_DOUBLES // (self.side * doubles_per_input)))(compute)

    def size(self, block: int) -> int:
        return min(self.side, len(self) - self.side * block)

    def members(self, block: int) -> Array:
        """The inputs of a block, the last one repeated to fill its pack."""
        return self.side * block + padding(self.size(block))

    def unit_vectors(self, members: Array) -> Array:
        """Vectors whose products are the correlations at layer 0. Those of variance zero share an axis of their own."""
        vectors, variances = np.empty((len(members), self.rows.shape[1] + 1)), self.first[members]
        np.multiply(self.rows[members], self._weights[members, None], out=vectors[:, :-1])
        is_dead = variances == 0
        vectors[:, -1] = math.sqrt(self.network.cb[0]) / np.sqrt(variances + is_dead) + is_dead
        return vectors

    def _directions(self, block: int) -> Array:
        return packed(self.unit_vectors(self.members(block)))

    def _variances(self, block: int) -> Array:
        """Of shape (layers, members)."""
        members = self.members(block)
        if self._history is not None:
            return self._history.take(self._places[members], axis=1)
        with SET_UP:
            return np.array([variances for variances, _ in self.network.orbit(self.first[members])])


def _first_layer(network: Network, rows: Array) -> tuple[Array, Array]:
    """The variances, and the factor that takes each row to its unit vector."""
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", rows, rows)
        if network.calibrated:
            if (wrong := np.flatnonzero((squares < SMALLEST) | (squares > LARGEST))).size:
                fault = "has an extreme length" if rows[wrong[0]].any() else "is zero"
                raise InputError(
                    "zero-row", f"row {wrong[0] + 1:,} {fault}, so {arg.calibrate} cannot scale it to the sphere"
                )
            return np.ones(len(rows)), np.sqrt(network.cw[0] / squares)
        weight = network.cw[0] / rows.shape[1]
        variances = network.cb[0] + (weight * squares if weight else np.zeros(len(rows)))
        positive = squares > 0
        positive[~positive] = rows[~positive].any(axis=1)
        check_range(variances, positive & (weight > 0), 0)
        return variances, math.sqrt(weight) / np.sqrt(np.where(variances > 0, variances, 1))
