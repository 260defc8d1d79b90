"""Small random inputs that suit a network."""

import numpy as np

from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.network.description import Network
from eftsym.network.graph import unrolled
from eftsym.network.layers import Mixing, avg_pool, conv, fourier
from eftsym.network.windows import Shape
from eftsym.numerics.arithmetic import Array

_CHANNELS = 3
_SIDES = {1: range(8, 1025), 2: range(4, 33), 3: range(3, 11)}
_MOST_FOR_MODES = {1: 32, 2: 6, 3: 4}


def examples_for(positions: Shape) -> int:
    """How many inputs a check takes."""
    return 2 if positions else 3


def drawn_inputs(network: Network, variance: float, seed: int) -> Array:
    """Each has the mean square `variance`. They share a part, and have a mean, so that no term of a rule is idle."""
    positions = _positions(network)
    generator, shape = np.random.default_rng(seed), (examples_for(positions), *positions, _CHANNELS)
    inputs = generator.standard_normal(shape) + 0.5 * generator.standard_normal(shape[1:]) + 0.5
    return inputs * np.sqrt(variance / np.mean(inputs**2, axis=tuple(range(1, inputs.ndim)), keepdims=True))


def _positions(network: Network) -> Shape:
    """The smallest square images that its windows fit, or sequences if it has none or they fit no small image."""
    mixing = [layer for layer in network.parts() if isinstance(layer, Mixing)]
    if not mixing:
        return ()
    windows = [layer for layer in mixing if isinstance(layer, conv | avg_pool)]
    tuples = [
        each for layer in windows for each in (layer.size, layer.stride, layer.padding) if isinstance(each, tuple)
    ]
    modes = max((2 * layer.kmax + 2 for layer in mixing if isinstance(layer, fourier)), default=0)
    fault = ""
    for axes in [len(tuples[0])] if tuples else [2, 1] if windows else [1]:
        for side in _SIDES[axes]:
            if side < min(modes, _MOST_FOR_MODES[axes]):  # If it is cheap, some mode is dropped.
                continue
            try:
                unrolled(network, (side,) * axes)
            except InputError as error:
                if error.cause != "shape":
                    raise
                fault = fault or error.message
            else:
                return (side,) * axes
    raise InputError("shape", f"no small input fits this network: {fault}. Or give inputs with {arg.input_file}")
