"""Small random inputs that suit a network."""

import numpy as np

from eftsym.network.description import Network
from eftsym.network.input_shapes import fitting_positions
from eftsym.network.windows import Shape
from eftsym.numerics.arithmetic import Array

_CHANNELS = 3
_SIDES = {1: range(8, 1025), 2: range(4, 33), 3: range(3, 11)}


def examples_for(positions: Shape) -> int:
    """How many inputs a check takes."""
    return 2 if positions else 3


def drawn_inputs(network: Network, variance: float, seed: int) -> Array:
    """Each has the mean square `variance`. They share a part, and have a mean, so that no term of a rule is idle."""
    positions = fitting_positions(network, _SIDES)
    generator, shape = np.random.default_rng(seed), (examples_for(positions), *positions, _CHANNELS)
    inputs = generator.standard_normal(shape) + 0.5 * generator.standard_normal(shape[1:]) + 0.5
    return inputs * np.sqrt(variance / np.mean(inputs**2, axis=tuple(range(1, inputs.ndim)), keepdims=True))
