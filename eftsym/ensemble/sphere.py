"""One finite network, with explicit weight matrices, at every point of a grid on the sphere S²."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.pair_layers import AGREEMENT, CLOSE
from eftsym.core.errors import UndecidedError
from eftsym.core.sphere_grid import SphereField, grid_angles
from eftsym.runtime import backends, gpu
from eftsym.runtime.activations import CompiledActivation
from eftsym.runtime.blas import one_blas_thread
from eftsym.runtime.scheduling import run_on

_TASK = "Running the network"
_NEURONS_IN_A_CHUNK = 1 << 18
_NANOSECONDS = 0.05  # For a point and weight.
_BYTES_OF_A_NEURON = 96


@dataclass(frozen=True, eq=False)
class Network:
    """Layer l is `weights[l]` @ σ(layer l − 1) + `biases[l]`. The first takes the point, and the last is one neuron."""

    activation: CompiledActivation
    weights: list[Doubles]
    biases: list[Doubles]


def random_network(
    activation: CompiledActivation, *, cw: float, bias: float, width: int, depth: int, seed: int
) -> Network:
    """The calibrated network, whose every layer has variance 1 at infinite width."""
    generator = np.random.Generator(np.random.Philox(seed))
    sizes = [3, *[width] * depth, 1]
    weights, biases = [], []
    for layer, variance in enumerate([1 - bias, *[cw / width] * depth]):
        weights.append(generator.normal(0, math.sqrt(variance), (sizes[layer + 1], sizes[layer])))
        biases.append(generator.normal(0, math.sqrt(bias), sizes[layer + 1]))
    return Network(activation, weights, biases)


def network_field(network: Network, rows: int, threads: int | None = None) -> SphereField:
    """The output at the north pole, and its difference from that at each point of the grid."""
    colatitudes, longitudes = grid_angles(rows)
    variation = np.empty(2 * rows**2)
    target = backends.target(_NANOSECONDS * variation.size * sum(each.size for each in network.weights))
    xp, width = backends.arrays(target), len(network.weights[0])

    def work(chunk: slice, transfers: gpu.Transfers | None = None) -> Iterator[None]:
        row, column = np.divmod(np.arange(chunk.start, chunk.stop), 2 * rows)
        theta, phi = colatitudes[row], longitudes[column]
        steps = np.stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta) - 1], axis=1)
        differences = xp.asarray(steps) @ matrices[0].T
        for pole, weights in zip(at_pole, matrices[1:], strict=False):
            with np.errstate(all="ignore"):
                differences = _finite(_activated(network.activation, pole, differences) @ weights.T)
            yield
        gpu.store(variation[chunk], differences[:, 0], transfers)

    with one_blas_thread():
        with gpu.enough_memory() if target == "cupy" else nullcontext():
            at_pole, matrices = (list(map(xp.asarray, part)) for part in (_at_pole(network), network.weights))
        points, size = max(1, _NEURONS_IN_A_CHUNK // width), _BYTES_OF_A_NEURON * width
        run_on(target, _TASK, variation.size, work, threads, chunk=points, bytes_per_item=size)
    return SphereField(float(at_pole[-1][0]), variation.reshape(rows, 2 * rows))


def _at_pole(network: Network) -> list[Doubles]:
    layers = [network.weights[0][:, 2] + network.biases[0]]
    for weights, biases in zip(network.weights[1:], network.biases[1:], strict=True):
        with np.errstate(all="ignore"):
            layers.append(_finite(weights @ network.activation.activation(layers[-1], 1) + biases))
    return layers


def _activated(activation: CompiledActivation, pole: Doubles, differences: Doubles) -> Doubles:
    """σ(pole + differences) − σ(pole). Tiny differences go by the slope, except across a kink or jump."""
    start = activation.activation(pole, 1)
    direct = activation.activation(pole + differences, 1)
    direct -= start
    if max(differences.max(), -differences.min()) > CLOSE * np.abs(pole).max():
        return direct
    slopes = activation.derivative(pole + differences / 2, 1)
    linear = slopes * differences
    return np.where(np.abs(linear - direct) <= AGREEMENT * (np.abs(start) + np.abs(slopes * pole)), linear, direct)


def _finite(values: Doubles) -> Doubles:
    if not np.isfinite(values).all():
        message = "the variance of this finite network drifts until it overflows a double"
        raise UndecidedError("range", f"{message}; lower --depth, or leave out --width for the Gaussian limit")
    return values
