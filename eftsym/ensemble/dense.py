"""Finite dense networks with two inputs, exact in law.

Given one layer, the next layer's neurons are independent Gaussian pairs whose covariance is that layer's sample
kernel. So a layer costs O(width), and needs no weight matrix.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, singledispatch
from itertools import islice

import numpy as np
import sympy

from eftsym.codegen import pair_layers
from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.formulas import Patch
from eftsym.codegen.random_numbers import philox_keys
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.core.vocabulary import x
from eftsym.network.description import Network
from eftsym.network.layers import Layer, act, dense
from eftsym.runtime import backends, gpu
from eftsym.runtime.activations import CompiledActivation, compiled
from eftsym.runtime.cluster.jobs import gathered
from eftsym.runtime.kernels import kernels_module
from eftsym.runtime.scheduling import run_on

_NEURONS_IN_A_CHUNK = 1 << 15
_TASK = "Sampling networks"
_NANOSECONDS = 5  # For a neuron and layer.
_BYTES_OF_A_NEURON = 64
_RECORDS = 200_000_000  # Networks times layers; 24 bytes each.
_KERNELS = pair_layers.draw_kernel, pair_layers.refine_kernel, pair_layers.measure_kernel


@dataclass(frozen=True, eq=False)
class PairSamples:
    """The sample kernel of each network (rows) after each dense layer (columns).

    `gap` is 1 − the sample correlation. A variance below 1e-290 is dead, and recorded as 0: the gap is 0 between
    two dead inputs, and 1 between a dead and a live one. Once a network overflows, all three are inf.
    """

    variance_a: Doubles
    variance_b: Doubles
    gap: Doubles


@dataclass(frozen=True)
class _Job:
    activation: CompiledActivation
    network: Network
    width: int
    normalise: bool
    keys: tuple[int, int, int]


def sample_pairs(
    expression: sympy.Expr,
    network: Network,
    *,
    variance: float,
    gap: float,
    width: int,
    networks: int,
    seed: int,
    stream: int = 0,
    normalise: bool = False,
    patches: Sequence[Patch] = (),
    threads: int | None = None,
) -> PairSamples:
    """Samples networks on two inputs whose mean square is `variance`, and whose correlation is 1 − gap.

    `normalise` rescales both variances to 1 after recording each sampled layer.
    Network n depends on `seed`, `stream` and n, and not on `networks` or `threads`.
    """
    width = limits.whole_number("--width", width, 1, limits.WIDTH)
    depth = limits.whole_number("--depth", network.count(dense) - 1, 0, limits.DEPTH)
    networks = limits.whole_number("--samples", networks, 1, min(limits.SAMPLES, _RECORDS // (depth + 1)))
    keys = philox_keys(limits.checked_seed(seed), limits.whole_number("stream", stream, 0, 2**32 - 1))
    for layer in network.walk():
        if isinstance(layer, dense) and not all(0 <= scale < math.inf for scale in layer.scales):
            raise InputError("out-of-range", f"cw and cb must be finite and not negative; got {layer}")
    job = _Job(compiled(expression, patches), network, width, normalise, keys)
    size = max(1, _NEURONS_IN_A_CHUNK // width)
    work = partial(_records, job, *_first_layer(next(network.walk()), variance, gap), size, threads)
    return PairSamples(*gathered(_TASK, work, networks, size, 1))


def _first_layer(layer: Layer, variance: float, gap: float) -> tuple[float, float]:
    """Its variance and gap, which are the same in every network, because the inputs are not random."""
    if not 0 <= variance < math.inf:
        raise InputError("out-of-range", f"{arg.variance} must be finite and not negative; got {variance}")
    if not 0 <= gap <= 2:
        raise InputError("out-of-range", f"the gap, 1 minus a correlation, must be from 0 to 2; got {gap}")
    assert isinstance(layer, dense)
    cw, cb = layer.scales
    return cb + cw * variance, gap * (cw * variance / (cb + cw * variance)) if cb else gap


def _records(job: _Job, variance: float, gap: float, size: int, threads: int | None, span: slice) -> Doubles:
    """Of the networks in `span`, which the processor takes `size` at a time."""
    networks, width, depth = span.stop - span.start, job.width, job.network.count(dense) - 1
    close = variance > 0 and 0 < 2 * gap < pair_layers.CLOSE**2
    state = np.array([math.sqrt(variance), math.sqrt(variance), 0, gap, 2 - gap, close])
    records = np.empty((3, networks, depth + 1))
    target = backends.target(_NANOSECONDS * networks * width * depth)
    xp = backends.arrays(target)

    def work(chunk: slice, transfers: gpu.Transfers | None = None) -> Iterator[None]:
        own = xp.empty((3, chunk.stop - chunk.start, depth + 1))
        own[:2, :, 0], own[2, :, 0] = variance, gap
        pairs = Pairs(job, span.start + chunk.start, xp.tile(xp.asarray(state), (own.shape[1], 1)), own)
        for layer in islice(job.network.walk(), 1, None):
            forward(layer, pairs)
            yield
        gpu.store(records[:, chunk], own, transfers)

    kernels_module(target, *_KERNELS)  # Generated once here, and not by every thread.
    run_on(target, _TASK, networks, work, threads, chunk=size, bytes_per_item=_BYTES_OF_A_NEURON * (width + depth))
    return records


class Pairs:
    """The signal in networks `first`, `first` + 1, …. After a dense layer it is a covariance, until it is drawn."""

    def __init__(self, job: _Job, first: int, states: Doubles, records: Doubles) -> None:
        self.job, self._first, self._states, self._records = job, first, states, records
        self._kernels = kernels_module(backends.holder(states), *_KERNELS)
        self._rows = backends.arrays_like(states).empty((6, len(states), job.width))
        self._layer, self._is_drawn, self._any_close = 0, False, states[0, -1]

    def neurons(self) -> Doubles:
        """Their values at the two inputs, and the differences of those, in the shape (3, networks, width)."""
        if not self._is_drawn:
            self.apply(compiled(x))
        return self._rows[2:5]

    def apply(self, function: CompiledActivation) -> None:
        pre_a, pre_b, post_a, post_b, differences, slopes = rows = self._rows
        if self._is_drawn:
            rows[:2] = rows[2:4]
        else:
            self._kernels.draw(*self.job.keys, self._first, self._layer, self._states, pre_a, pre_b, differences)
        function.fill_activation(rows[:2].ravel(), rows[2:4].ravel())
        if self._any_close:
            with np.errstate(all="ignore"):
                middles = 0.5 * (pre_a + pre_b)
            function.fill_derivative(middles.ravel(), slopes.ravel())
            self._kernels.refine(self._states, pre_a, post_a, post_b, slopes, differences)
        self._is_drawn = True

    def measure(self, cw: float, cb: float) -> None:
        """Records the sample kernel, which is the covariance of the next neurons."""
        settings = cw, cb, float(self.job.normalise), self._layer
        self._any_close = self._kernels.measure(*settings, *self.neurons(), self._states, self._records)
        self._layer, self._is_drawn = self._layer + 1, False


@singledispatch
def forward(layer: Layer, pairs: Pairs) -> None:
    raise NotImplementedError(f"{layer} has no forward pass")


@forward.register
def _dense(layer: dense, pairs: Pairs) -> None:
    pairs.measure(*layer.scales)


@forward.register
def _act(layer: act, pairs: Pairs) -> None:
    pairs.apply(pairs.job.activation)
