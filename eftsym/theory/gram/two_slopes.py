"""ReLU, leaky ReLU, |x| and every other activation with two slopes: a closed form, for any norms."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np

from eftsym.codegen.gram_two_slopes import REACHES, two_slope_kernel
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.gram import compiled_kernel
from eftsym.theory.gram.block import LAYERS_AT_ONCE, Block
from eftsym.theory.gram.inputs import Inputs
from eftsym.theory.gram.network import Network

_LAYERS_WORTH_A_KERNEL = 8


class TwoSlopes:
    name = "the closed form for two slopes"

    def __init__(self, network: Network, slopes: tuple[float, float], sets: set[Inputs], ranges: Array) -> None:
        left, right = slopes
        self._network, self._bend = network, (right - left) ** 2 / (left**2 + right**2)
        self._gains = np.array(network.cw[1:]) * (left**2 + right**2) / 2
        self._shares = {
            inputs: inputs.remembered(partial(self._block_shares, inputs), 2 * network.depth + 1) for inputs in sets
        }
        has_zero = any(not inputs.first.all() for inputs in sets) or not (ranges[:, 0] <= ranges[:, 1]).all()
        self._stages = list(_stages(self._reaches(ranges, has_zero)))

    def advance(self, block: Block) -> Iterator[None]:
        rows, columns = self._shares[block.first](block.row), self._shares[block.second](block.column)
        return self._by_shares(rows, columns, block.state)

    def through(self, rows: Array, columns: Array, state: list[Array]) -> Iterator[None]:
        """`rows` and `columns` hold variances for each layer."""
        return self._by_shares(self._shares_of(rows[:-1]), self._shares_of(columns[:-1]), state)

    def _by_shares(self, rows: Array, columns: Array, state: list[Array]) -> Iterator[None]:
        for layers, reach in self._stages:
            kernel = compiled_kernel(two_slope_kernel, reach=reach, ntk=self._network.ntk)
            kernel(self._bend, rows[0, layers], rows[1, layers], columns[0, layers], columns[1, layers], *state)
            yield

    def _block_shares(self, inputs: Inputs, block: int) -> Array:
        return self._shares_of(inputs.variances(block)[:-1])

    def _shares_of(self, variances: Array) -> Array:
        """The roots of the shares of weights and bias in the next variance. A dead input counts as all weight."""
        weights, biases = self._gains[:, None] * variances, np.array(self._network.cb[1:])[:, None] + 0 * variances
        weights[weights + biases == 0] = 1.0
        return np.sqrt(np.array([weights, biases]) / (weights + biases))

    def _reaches(self, ranges: Array, has_zero: bool) -> list[float]:
        """For each layer, a bound on the gaps that enter it."""
        weights, biases = self._shares_of(np.where(has_zero & np.array([True, False]), 0.0, ranges[:-1]))
        offsets = (np.diff(weights)[:, 0] ** 2 + np.diff(biases)[:, 0] ** 2) / 2
        bound, reaches = 2.0, []
        for offset, weight in zip(offsets.tolist(), weights.max(axis=1).tolist(), strict=True):
            reaches.append(next(reach for reach in REACHES if bound <= reach))
            # κ_ReLU − u is at least 0.3 g^(3/2), and 1 − κ is at most 1 wherever the slopes do not share a sign.
            shrunk = bound if self._bend > 1 else bound - 0.3 * self._bend * bound**1.5
            bound = min(offset + weight**2 * shrunk, 1.0 if self._bend >= 1 else 2.0)
        return reaches


def _stages(reaches: list[float]) -> Iterator[tuple[slice, float]]:
    """Runs of layers that share a kernel. A short run joins the kernel for all acute pairs, which saves compiling."""
    start, counts = 0, Counter(reaches)
    for reach, run in groupby(each if counts[each] >= _LAYERS_WORTH_A_KERNEL else max(each, 1.0) for each in reaches):
        stop = start + len(list(run))
        for low in range(start, stop, LAYERS_AT_ONCE):
            yield slice(low, min(low + LAYERS_AT_ONCE, stop)), reach
        start = stop
