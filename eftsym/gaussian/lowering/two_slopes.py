"""ReLU, leaky ReLU, |x| and every other activation with two slopes: a closed form that needs no variance."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from eftsym.codegen.gram_two_slopes import REACHES, two_slope_kernel
from eftsym.gaussian.job import LAYERS_AT_ONCE, Job, Side
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.gram import compiled_kernel

_LAYERS_WORTH_A_KERNEL = 8


def bend_of(left: float, right: float) -> float:
    return (right - left) ** 2 / (left**2 + right**2)


class TwoSlopes:
    name = "the closed form for two slopes"
    keeps_equal_pairs = True

    def __init__(self, slopes: tuple[float, float], job: Job) -> None:
        self._sequel, self._bend = job.sequel, bend_of(*slopes)
        self._stages = list(_stages(self._reaches(job)))

    def through(self, rows: Side, columns: Side, state: list[Array]) -> Iterator[None]:
        for layers, reach in self._stages:
            kernel = compiled_kernel(two_slope_kernel, reach=reach, sequel=self._sequel)
            kernel(self._bend, rows.features[layers], columns.features[layers], *state)
            yield

    def _reaches(self, job: Job) -> list[float]:
        """For each layer, a bound on the gaps that enter it."""
        bound, reaches = 2.0, []
        for offset, factor in zip(job.offsets.tolist(), job.factors.tolist(), strict=True):
            reaches.append(next(reach for reach in REACHES if bound <= reach))
            # κ_ReLU − u is at least 0.3 g^(3/2), and 1 − κ is at most 1 wherever the slopes do not share a sign.
            shrunk = bound if self._bend > 1 else bound - 0.3 * self._bend * bound**1.5
            bound = min(offset + factor * shrunk, 1.0 if self._bend >= 1 else 2.0)
        return reaches


def _stages(reaches: list[float]) -> Iterator[tuple[slice, float]]:
    """Runs of layers that share a kernel. A short run joins the kernel for all acute pairs, which saves compiling."""
    start, counts = 0, Counter(reaches)
    for reach, run in groupby(each if counts[each] >= _LAYERS_WORTH_A_KERNEL else max(each, 1.0) for each in reaches):
        stop = start + len(list(run))
        for low in range(start, stop, LAYERS_AT_ONCE):
            yield slice(low, min(low + LAYERS_AT_ONCE, stop)), reach
        start = stop
