"""Independent samples of channels through a graph and back, and what is read off them."""

import math
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.gaussian.dual import dual_of
from eftsym.network.graph import Graph
from eftsym.network.layers import act
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.blas import one_blas_thread
from eftsym.runtime.threads import run_chunks
from eftsym.theory.signal.channels import attention, pointwise, positions  # noqa: F401  They register their layers.
from eftsym.theory.signal.channels.fresh import random_signs
from eftsym.theory.signal.channels.sample import Sample, passed
from eftsym.theory.signal.channels.sizes import Size, afforded
from eftsym.theory.signal.channels.starts import Inputs

RUNS = 8
_KERNEL_RUNS = 32
_Found = TypeVar("_Found")


class Statistics(NamedTuple):
    """Of one signal. NaN is undefined."""

    variance: float
    example_correlation: float
    """The mean cosine between two whole examples."""
    position_correlation: float
    """The mean covariance between two positions of an example, over the mean variance."""
    position_cosine: float
    gradient: float = math.nan


def statistics(z: Array, is_paired: bool = False) -> Statistics:
    """Of an array (examples, positions…, channels). If they are paired, an example is compared with its partner."""
    points = z.reshape(len(z), -1, z.shape[-1])
    squares = np.vecdot(points, points)
    total, others, whole = _unless_underflow(squares.sum(), z), points.shape[1] - 1, points.reshape(1, len(z), -1)
    sums = points.sum(axis=1)
    covariance = (float(np.vdot(sums, sums)) - total) / others / total if others and total else math.nan
    groups = whole[0, : len(z) // 2 * 2].reshape(-1, 2, whole.shape[-1]) if is_paired else whole
    between = _mean_cosine(groups, squares.sum(axis=1)[: math.prod(groups.shape[:2])].reshape(groups.shape[:2]))
    return Statistics(total / z.size, between, covariance, _mean_cosine(points, squares))


def _unless_underflow(squared_norm: float, values: Array) -> float:
    """It is 0 only if the values are."""
    return float(squared_norm) or sys.float_info.min * bool(values.any())


def _mean_cosine(groups: Array, squares: Array) -> float:
    """Between two members of a group, which have these squared lengths. A blank one has none."""
    counts = (squares > 0).sum(axis=1)
    if not (pairs := int(counts @ (counts - 1))) or not np.isfinite(squares).all():
        return math.nan
    sums = np.divide(1, np.sqrt(squares), out=np.zeros(squares.shape), where=squares > 0)[:, None] @ groups
    return min((float(np.vdot(sums, sums)) - int(counts.sum())) / pairs, 1.0)


class Walk:
    """One sample on its way through a graph."""

    def __init__(self, graph: Graph, sample: Sample) -> None:
        self._graph, self._sample = graph, sample
        self._backs: dict[int, Callable[[Array], Collection[Array]]] = {}

    def forwards(self, start: Array) -> Iterator[Array]:
        """The signal at each node, the input first."""
        last_use = {each: index for index, node in enumerate(self._graph) for each in node.inputs}
        held = {0: start}
        yield start
        for index, node in enumerate(self._graph[1:], 1):
            self._sample.may_be_sparse = not self._graph[node.inputs[0]].source
            image, self._backs[index] = passed(node.layer, self._sample, *(held[each] for each in node.inputs))
            held = {each: z for each, z in held.items() if last_use.get(each, 0) > index} | {index: image}
            yield image

    def backwards(self, output: int, gradient: Array) -> Iterator[tuple[int, Array]]:
        """The gradient at each node that leads to `output`."""
        held = {output: gradient}
        while held:
            gradient = held.pop(index := max(held))
            yield index, gradient
            parts = self._backs.pop(index)(gradient) if index else ()
            for source, part in zip(self._graph[index].inputs, parts, strict=True):
                held[source] = held[source] + part if source in held else part


@dataclass(frozen=True, eq=False)
class Following:
    """A graph with its inputs. Equal seeds give equal answers, on any number of threads."""

    graph: Graph
    activation_of: Callable[[act], Activation]
    inputs: Inputs
    seed: int = 0
    threads: int | None = None

    def readings(self, nodes: Collection[int], output: int | None) -> tuple[dict[int, Array], Size]:
        """For each of these nodes, a row of `Statistics` for each run. The gradient is white noise at `output`."""
        size = afforded(self.graph, self.inputs.examples, RUNS)

        def run(sample: Sample, start: Array) -> dict[int, Statistics]:
            walk, found, shape = Walk(self.graph, sample), {}, start.shape
            for index, z in enumerate(walk.forwards(start)):
                shape = z.shape if index == output else shape
                if index in nodes:
                    found[index] = statistics(z, self.inputs.is_paired)
            for index, gradient in () if output is None else walk.backwards(output, random_signs(sample.rng, *shape)):
                if index in nodes:
                    squared_norm = _unless_underflow(float(np.vdot(gradient, gradient)), gradient)
                    found[index] = found[index]._replace(gradient=squared_norm / math.prod(shape))
            return found

        runs = self._sampled(run, RUNS, size)
        return {index: np.array([each[index] for each in runs]) for index in nodes}, size

    def kernels(self, readout: Array, ntk: bool) -> tuple[Array, Array]:
        """K and the NTK, in the shape (runs, examples, examples), of all examples at once.

        Each example's output is summed over its positions with its row of `readout`. Where batch_norm ties the examples
        together, only the sum of the NTK's entries means anything: it is the NTK of the sum of those outputs.
        """
        count = self.inputs.examples
        size = afforded(self.graph, count, _KERNEL_RUNS, keeps_examples=True)

        def run(sample: Sample, start: Array) -> tuple[Array, Array]:
            walk, sample.ntk = Walk(self.graph, sample), np.zeros((count, count))
            for z in walk.forwards(start):
                last = z
            outputs = np.einsum("ip,ipc->ic", readout, last.reshape(count, -1, last.shape[-1]))
            gradient = readout[..., None] * random_signs(sample.rng, last.shape[-1]) / math.sqrt(last.shape[-1])
            for _ in walk.backwards(len(self.graph) - 1, gradient.reshape(last.shape)) if ntk else ():
                pass
            return outputs @ outputs.T / outputs.shape[1], sample.ntk

        covariances, ntks = zip(*self._sampled(run, _KERNEL_RUNS, size), strict=True)
        return np.array(covariances), np.array(ntks)

    def started(self, number: int, size: Size) -> tuple[Sample, Array]:
        """The sample with that number, and its inputs."""
        group = math.lcm(*(getattr(node.layer, "group_size", None) or 1 for node in self.graph))
        sample = Sample(size.channels, np.random.default_rng([self.seed, number]), self.activation_of, group=group)
        return sample, self.inputs.drawn(self.graph, size.examples, sample)

    def _sampled(self, run: Callable[[Sample, Array], _Found], count: int, size: Size) -> list[_Found]:
        found: dict[int, _Found] = {}

        def work(chunk: slice) -> None:
            with np.errstate(all="ignore"):
                found[chunk.start] = run(*self.started(chunk.start, size))

        for layer in {node.layer for node in self.graph if isinstance(node.layer, act)}:
            for order in (0, 1):  # Each is compiled once here, and not by every thread.
                dual_of(self.activation_of(layer)).profile.compiled(np.zeros(1), order)
        with one_blas_thread():
            run_chunks("Following sampled channels", count, 1, work, self.threads)
        return [found[number] for number in range(count)]


def mean_and_error(samples: Array) -> tuple[Array, Array]:
    """Along the first axis, with one standard error."""
    with np.errstate(all="ignore"):
        size = np.where(samples.any(axis=0), abs(samples).max(axis=0), 1)  # Squares of a huge variance would overflow.
        return samples.mean(axis=0), size * (samples / size).std(axis=0, ddof=1) / math.sqrt(len(samples))
