"""Finite dense networks with two inputs, exact in law.

Given one layer, the next layer's neurons are independent Gaussian pairs whose covariance is that layer's sample
kernel. So a layer costs O(width), and needs no weight matrix.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from types import ModuleType

import numpy as np
import sympy
from numpy.typing import ArrayLike

from eftsym.codegen import pair_layers
from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.formulas import Patch
from eftsym.codegen.random_numbers import philox_keys
from eftsym.codegen.targets import kernels_source
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.targets import Target
from eftsym.runtime import backends, gpu
from eftsym.runtime.activations import CompiledActivation, compiled
from eftsym.runtime.cluster.jobs import gathered
from eftsym.runtime.kernels import generated_module
from eftsym.runtime.scheduling import run_on

_NEURONS_IN_A_CHUNK = 1 << 15
_TASK = "Sampling networks"
_NANOSECONDS = 5  # For a neuron and layer.
_BYTES_OF_A_NEURON = 64
_RECORDS = 200_000_000  # Networks times layers; 24 bytes each.


@dataclass(frozen=True, eq=False)
class PairSamples:
    """The sample kernel of each network (rows) at each layer (columns; column 0 is the input).

    `gap` is 1 − the sample correlation. A variance below 1e-290 is dead, and recorded as 0: the gap is 0 between
    two dead inputs, and 1 between a dead and a live one. Once a network overflows, all three are inf.
    """

    variance_a: Doubles
    variance_b: Doubles
    gap: Doubles


@dataclass(frozen=True)
class _Network:
    activation: CompiledActivation
    width: int
    scales: list[tuple[float, float]]
    normalise: bool
    keys: tuple[int, int, int]


@cache
def _kernels(target: Target) -> ModuleType:
    return generated_module(_source, target)


def _source(target: Target) -> str:
    steps = pair_layers.draw_kernel(), pair_layers.refine_kernel(), pair_layers.measure_kernel()
    return kernels_source(target, "One layer of finite networks with two inputs.", *steps)


def sample_pairs(
    expression: sympy.Expr,
    *,
    cw: ArrayLike,
    cb: ArrayLike,
    variance: float,
    gap: float,
    width: int,
    depth: int,
    networks: int,
    seed: int,
    stream: int = 0,
    normalise: bool = False,
    patches: Sequence[Patch] = (),
    threads: int | None = None,
) -> PairSamples:
    """Samples networks whose layer 0 has the covariance variance·[[1, 1 − gap], [1 − gap, 1]].

    `cw` and `cb` are numbers, or one for each layer. `normalise` rescales both variances to 1 after recording each
    sampled layer. Network n depends on `seed`, `stream` and n, and not on `networks` or `threads`.
    """
    width = limits.whole_number("--width", width, 1, limits.WIDTH)
    depth = limits.whole_number("--depth", depth, 0, limits.DEPTH)
    networks = limits.whole_number("--samples", networks, 1, min(limits.SAMPLES, _RECORDS // (depth + 1)))
    keys = philox_keys(limits.checked_seed(seed), limits.whole_number("stream", stream, 0, 2**32 - 1))
    scales = list(zip(_for_each_layer("--cw", cw, depth), _for_each_layer("--cb", cb, depth), strict=True))
    network = _Network(compiled(expression, patches), width, scales, normalise, keys)
    size = max(1, _NEURONS_IN_A_CHUNK // width)
    return PairSamples(*gathered(_TASK, partial(_records, network, variance, gap, size, threads), networks, size, 1))


def _records(network: _Network, variance: float, gap: float, size: int, threads: int | None, span: slice) -> Doubles:
    """Of the networks in `span`, which the processor takes `size` at a time."""
    networks, width, depth = span.stop - span.start, network.width, len(network.scales)
    state, records = _first_state(variance, gap), np.empty((3, networks, depth + 1))
    target = backends.target(_NANOSECONDS * networks * width * depth)
    xp = backends.arrays(target)

    def work(chunk: slice, transfers: gpu.Transfers | None = None) -> Iterator[None]:
        own = xp.empty((3, chunk.stop - chunk.start, depth + 1))
        own[:2, :, 0], own[2, :, 0] = variance, gap
        yield from _propagate(network, span.start + chunk.start, xp.tile(xp.asarray(state), (own.shape[1], 1)), own)
        gpu.store(records[:, chunk], own, transfers)

    _kernels(target)  # Generated once here, and not by every thread.
    run_on(target, _TASK, networks, work, threads, chunk=size, bytes_per_item=_BYTES_OF_A_NEURON * (width + depth))
    return records


def _for_each_layer(flag: str, given: ArrayLike, depth: int) -> list[float]:
    values = np.asarray(given, dtype=np.float64)
    if values.shape not in ((), (1,), (depth,)):
        raise InputError("out-of-range", f"{flag} takes one value, or one for each of the {depth} layers")
    if not np.all(np.isfinite(values) & (values >= 0)):
        raise InputError("out-of-range", f"{flag} must be finite and not negative")
    return np.broadcast_to(values, depth).tolist()


def _first_state(variance: float, gap: float) -> Doubles:
    if not 0 <= variance < math.inf:
        raise InputError("out-of-range", f"--variance must be finite and not negative; got {variance}")
    if not 0 <= gap <= 2:
        raise InputError("out-of-range", f"the gap, 1 minus a correlation, must be from 0 to 2; got {gap}")
    close = variance > 0 and 0 < 2 * gap < pair_layers.CLOSE**2
    return np.array([math.sqrt(variance), math.sqrt(variance), 0, gap, 2 - gap, close])


def _propagate(network: _Network, first: int, states: Doubles, records: Doubles) -> Iterator[None]:
    """Fills the records of networks `first`, `first` + 1, …, yielding after each layer."""
    kernels, activation = _kernels(backends.holder(states)), network.activation
    neurons = backends.arrays_like(states).empty((6, len(states), network.width))
    pre_a, pre_b, post_a, post_b, differences, slopes = neurons
    pre, post = neurons[:2].ravel(), neurons[2:4].ravel()
    any_close = states[0, -1]
    for layer, (cw, cb) in enumerate(network.scales):
        kernels.draw(*network.keys, first, layer, states, pre_a, pre_b, differences)
        activation.fill_activation(pre, post)
        if any_close:
            with np.errstate(all="ignore"):
                middles = 0.5 * (pre_a + pre_b)
            activation.fill_derivative(middles.ravel(), slopes.ravel())
            kernels.refine(states, pre_a, post_a, post_b, slopes, differences)
        any_close = kernels.measure(
            cw, cb, float(network.normalise), layer, post_a, post_b, differences, states, records
        )
        yield
