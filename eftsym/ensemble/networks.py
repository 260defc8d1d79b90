"""The kernel and the empirical NTK of finite networks of any description."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble import attention, convolutions, norms, rearranging, vectors  # noqa: F401  They register passes.
from eftsym.ensemble.operator_draws import Draws
from eftsym.ensemble.passes import Batch, forward
from eftsym.ensemble.weights import inner
from eftsym.network.input_shapes import unpadded
from eftsym.network.layers import Layer
from eftsym.network.model import Model
from eftsym.runtime.activations import CompiledActivation, compiled_activation
from eftsym.runtime.blas import one_blas_thread
from eftsym.runtime.cluster.jobs import gathered
from eftsym.runtime.threads import run_chunks

_TASK = "Sampling networks, with their gradients"
_VALUES_IN_A_LAYER, _VALUES_KEPT = 1 << 15, 1 << 22
"""Of a chunk of networks. Every layer keeps its values for the way back."""


@dataclass(frozen=True, eq=False)
class KernelSamples:
    """The first two have the shape (networks, inputs, inputs). A network that overflows has inf or NaN."""

    covariance: Doubles
    ntk: Doubles
    faintest: Doubles
    largest: Doubles
    """As in `Batch`. `largest` has a column for each of the model's activations."""


@dataclass(frozen=True, eq=False)
class Job:
    network: Layer
    activations: Mapping[str | None, CompiledActivation]
    inputs: Doubles
    readout: Doubles
    width: int
    ntk: bool


def sample_kernels(
    model: Model,
    inputs: Doubles,
    readout: Doubles | None = None,
    *,
    width: int,
    networks: int,
    seed: int,
    stream: int = 0,
    ntk: bool = True,
    threads: int | None = None,
) -> KernelSamples:
    """For inputs of the shape (examples, positions…, channels). The output's positions are summed with `readout`.

    That has one row for all examples, or one for each. Where batch_norm ties them together, only the sum of the NTK's
    entries means anything: it is the NTK of the sum of their outputs.

    Network n depends on `seed`, `stream` and n, and not on `networks` or `threads`. Without `ntk`, that is 0.
    """
    activations = {formula: compiled_activation(activation) for formula, activation in model.activations}
    job = Job(model.network, activations, inputs, np.ones(1) if readout is None else readout, width, ntk)
    values = min(_VALUES_IN_A_LAYER, _VALUES_KEPT // model.network.count(Layer))
    size, count = max(1, values // (max(width, inputs.shape[-1]) * math.prod(inputs.shape[:-1]))), len(inputs)
    records = gathered(_TASK, partial(_records, job, seed, stream, size, threads), networks, size)
    covariance, tangent = records[:, : 2 * count**2].reshape(-1, 2, count, count).swapaxes(0, 1)
    return KernelSamples(covariance, tangent, records[:, 2 * count**2], records[:, 2 * count**2 + 1 :])


def _records(job: Job, seed: int, stream: int, size: int, threads: int | None, span: slice) -> Doubles:
    records = np.empty((span.stop - span.start, 2 * len(job.inputs) ** 2 + 1 + len(job.activations)))

    def work(chunk: slice) -> None:
        draws = Draws(seed, stream, slice(span.start + chunk.start, span.start + chunk.stop))
        _, *parts = passed_through(job, draws, chunk.stop - chunk.start)
        records[chunk] = np.hstack([part.reshape(len(part), -1) for part in parts])

    Draws(seed, stream, slice(0, 1)).normal(1)  # All is compiled once here, and not by every thread.
    for function in job.activations.values():
        function.activation(0.0)
        if job.ntk:
            function.derivative(0.0)
    with one_blas_thread():
        run_chunks(_TASK, len(records), size, work, threads)
    return records


def passed_through(job: Job, draws: Draws, networks: int) -> tuple[Doubles, ...]:
    """One number for each network and input, and the fields of `KernelSamples`. The NTK is that of those numbers.

    They sum the output's channels with random signs, so their NTK is on average the mean over the channels.
    """
    batch, count = Batch(draws, job.width, job.activations, unpadded(job.network, job.inputs)), len(job.inputs)
    readout = np.broadcast_to(job.readout, (count, job.readout.shape[-1]))
    with np.errstate(all="ignore"):
        image, back = forward(job.network, batch, np.broadcast_to(job.inputs, (networks, *job.inputs.shape)))
        channels = image.shape[-1]
        outputs = np.einsum("ip,nipc->nic", readout, image.reshape(networks, count, -1, channels))
        signs = np.copysign(channels**-0.5, draws.normal(1, channels))
        if job.ntk:
            back((readout[..., None] * signs[:, None]).reshape(image.shape))
        covariance = inner(outputs) / channels
        sizes = [np.broadcast_to(each, networks) for each in (batch.faintest, *batch.largest.values())]
        return np.vecdot(outputs, signs), covariance, batch.ntk + np.zeros_like(covariance), *sizes
