"""Small random inputs that suit a network."""

import math

import numpy as np

from eftsym.core.errors import InputError
from eftsym.network.description import Network
from eftsym.network.graph import unrolled
from eftsym.network.input_shapes import fitting_positions
from eftsym.network.layers import attention
from eftsym.network.sampled_layers import batch_norm, embedding, group_norm
from eftsym.network.windows import Shape
from eftsym.numerics.arithmetic import Array

_CHANNELS = 3
_CHANNELS_FOR_NORMS = 12
"""Fewer would often leave a channel almost constant, and the inverse of its variance without a reliable mean."""
_SIDES = {1: range(8, 1025), 2: range(4, 33), 3: range(3, 11)}
_MOST_STATED = 36
_VALUES_IN_A_BATCH, _LARGEST_BATCH = 16, 8


def examples_for(network: Network, positions: Shape) -> int:
    """How many inputs a check takes."""
    normed = (node for node in unrolled(network, positions, may_sample=True) if isinstance(node.layer, batch_norm))
    batch = max((math.ceil(_VALUES_IN_A_BATCH / math.prod(node.shape)) for node in normed), default=0)
    return max(2 if positions else 3, min(batch, _LARGEST_BATCH))


def drawn_inputs(network: Network, variance: float, seed: int) -> Array:
    """Each has the mean square `variance`. They share a part, and have a mean, so that no term of a rule is idle.

    Token ids repeat within an example and between examples. Where padding matters, the last example ends with some.
    """
    positions, parts, generator = _positions(network), list(network.parts()), np.random.default_rng(seed)
    count, points = examples_for(network, positions), math.prod(positions)
    table = next((layer for layer in parts if isinstance(layer, embedding)), None)
    if table:
        padding = table.padding
        inputs = (padding or 0) + 1.0 + generator.integers(max(points, 2 * count // 3), size=(count, *positions, 1))
    else:
        padding = 0 if any(isinstance(layer, attention) and layer.padded for layer in parts) else None
        has_norms = any(isinstance(layer, batch_norm | group_norm) for layer in parts)
        shape = count, *positions, _CHANNELS_FOR_NORMS if has_norms else _CHANNELS
        inputs = generator.standard_normal(shape) + 0.5 * generator.standard_normal(shape[1:]) + 0.5
        inputs *= np.sqrt(variance / np.mean(inputs**2, axis=tuple(range(1, inputs.ndim)), keepdims=True))
    if padding is not None:
        inputs.reshape(count, points, -1)[-1, points - points // 4 :] = padding
    return inputs


def _positions(network: Network) -> Shape:
    """Those of the network's `inputs()` if they are few, or if no smaller ones fit."""
    stated = network.stated_positions
    if stated is None:
        return fitting_positions(network, _SIDES)
    if math.prod(stated) <= _MOST_STATED:
        return stated
    try:
        return min(stated, fitting_positions(network, _SIDES, len(stated)), key=math.prod)
    except InputError:
        return stated
