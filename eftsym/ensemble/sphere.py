"""One finite network, with explicit weight matrices, at every point of a grid on the sphere S²."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.pair_layers import AGREEMENT, CLOSE
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg
from eftsym.core.sphere_grid import SphereField, grid_angles
from eftsym.network.description import Network
from eftsym.network.layers import Layer, act, dense
from eftsym.runtime import backends, gpu
from eftsym.runtime.activations import CompiledActivation
from eftsym.runtime.blas import one_blas_thread
from eftsym.runtime.scheduling import run_on

_TASK = "Running the network"
_NEURONS_IN_A_CHUNK = 1 << 18
_NANOSECONDS = 0.05  # For a point and weight.
_BYTES_OF_A_NEURON = 96


Step = Callable[[Doubles], Doubles]
"""What a layer does to the differences from the pole, which have a row for each point."""


@dataclass(frozen=True, eq=False)
class Draw:
    """Each dense layer has a matrix and biases. The first takes the point, and the last is one neuron."""

    activation: CompiledActivation
    network: Network
    weights: list[Doubles]
    biases: list[Doubles]


class Parts(NamedTuple):
    """What a forward pass may use. `arrays` is NumPy, or CuPy where the differences are on a card."""

    activation: CompiledActivation
    parameters: Iterator[tuple[Doubles, Doubles]]
    arrays: Any


def random_network(activation: CompiledActivation, network: Network, *, width: int, seed: int) -> Draw:
    """A point of the unit sphere counts as an input of mean square 1."""
    generator = np.random.Generator(np.random.Philox(seed))
    scales = [layer.scales for layer in network.walk() if isinstance(layer, dense)]
    sizes = [3, *[width] * (len(scales) - 1), 1]
    weights, biases = [], []
    for at, (cw, cb) in enumerate(scales):
        weights.append(generator.normal(0, math.sqrt(cw / width if at else cw), (sizes[at + 1], sizes[at])))
        biases.append(generator.normal(0, math.sqrt(cb), sizes[at + 1]))
    return Draw(activation, network, weights, biases)


def network_field(draw: Draw, rows: int, threads: int | None = None) -> SphereField:
    """The output at the north pole, and its difference from that at each point of the grid."""
    colatitudes, longitudes = grid_angles(rows)
    variation = np.empty(2 * rows**2)
    target = backends.target(_NANOSECONDS * variation.size * sum(each.size for each in draw.weights))
    xp, width = backends.arrays(target), len(draw.weights[0])

    def work(chunk: slice, transfers: gpu.Transfers | None = None) -> Iterator[None]:
        row, column = np.divmod(np.arange(chunk.start, chunk.stop), 2 * rows)
        theta, phi = colatitudes[row], longitudes[column]
        chords = np.stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta) - 1], axis=1)
        differences = xp.asarray(chords)
        for step in steps:
            with np.errstate(all="ignore"):
                differences = step(differences)
            yield
        gpu.store(variation[chunk], differences[:, 0], transfers)

    parts = Parts(draw.activation, zip(draw.weights, draw.biases, strict=True), xp)
    pole, steps = np.array([0.0, 0.0, 1.0]), []
    with one_blas_thread():
        with gpu.enough_memory() if target == "cupy" else nullcontext(), np.errstate(all="ignore"):
            for layer in draw.network.walk():
                pole, step = forward(layer, pole, parts)
                steps.append(step)
        points, size = max(1, _NEURONS_IN_A_CHUNK // width), _BYTES_OF_A_NEURON * width
        run_on(target, _TASK, variation.size, work, threads, chunk=points, bytes_per_item=size)
    return SphereField(float(pole[0]), variation.reshape(rows, 2 * rows))


@singledispatch
def forward(layer: Layer, pole: Doubles, parts: Parts) -> tuple[Doubles, Step]:
    """The layer's output at the pole, from its input there."""
    raise NotImplementedError(f"{layer} has no forward pass")


@forward.register
def _dense(layer: dense, pole: Doubles, parts: Parts) -> tuple[Doubles, Step]:
    weights, biases = next(parts.parameters)
    matrix = parts.arrays.asarray(weights)
    return _finite(weights @ pole + biases), lambda differences: _finite(differences @ matrix.T)


@forward.register
def _act(layer: act, pole: Doubles, parts: Parts) -> tuple[Doubles, Step]:
    return parts.activation.activation(pole, 1), partial(_activated, parts.activation, parts.arrays.asarray(pole))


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
        raise UndecidedError("range", f"{message}; lower {arg.depth}, or leave out {arg.width} for the Gaussian limit")
    return values
