"""Convolutions in finite networks: whole or in groups of channels, and transposed."""

import math
from functools import partial

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.passes import Batch, forward, rates, widened
from eftsym.ensemble.positions import Passed, chained, spread, windows
from eftsym.network.layers import conv, dense
from eftsym.network.sampled_layers import conv_transpose


@forward.register
def _conv(layer: conv, batch: Batch, z: Doubles) -> Passed:
    if layer.group_size is None:
        return chained([partial(windows, layer), partial(forward, layer.weights, batch)], z)
    wide, back = widened(z, batch.width, layer.group_size)
    in_groups = partial(_in_groups, layer.weights, batch, wide.shape[-1] // layer.group_size, layer.group_size)
    return chained([lambda _: (wide, back), partial(windows, layer), in_groups], z)


@forward.register
def _conv_transpose(layer: conv_transpose, batch: Batch, z: Doubles) -> Passed:
    """An ordinary convolution of the input with zeros between its positions. Those zeros are no part of the fan-in."""
    thinning = math.prod(np.broadcast_to(layer.stride, z.ndim - 3).tolist())
    ordinary = conv(layer.size, 1, "valid", layer.cw, layer.cb, dilation=layer.dilation, group_size=layer.group_size)
    return chained([partial(spread, layer, math.sqrt(thinning)), partial(forward, ordinary, batch)], z)


def _in_groups(layer: dense, batch: Batch, groups: int, size: int, taps: Doubles) -> Passed:
    """A small matrix for each group. The taps stand side by side among the channels."""
    (cw, cb), shape = layer.scales, taps.shape
    rows = taps.reshape(*shape[:2], -1, shape[-1] // (groups * size), groups, size)
    fan_in = rows.shape[3] * size
    matrices = math.sqrt(cw / fan_in) * batch.draws.normal(*rows.shape[3:], size)
    image = np.einsum("niptgc,ntgco->nipgo", rows, matrices).reshape(*shape[:2], -1, groups * size)
    image += math.sqrt(cb) * batch.draws.normal(1, 1, groups * size)

    def back(gradient: Doubles) -> Doubles:
        after, (weight_rate, bias_rate) = gradient.reshape(*shape[:2], -1, groups, size), rates(layer)
        batch.learn(weight_rate / fan_in, np.einsum("niptgc,nipgo->nitgco", rows, after))
        batch.learn(bias_rate, after.sum(axis=2))
        return np.einsum("nipgo,ntgco->niptgc", after, matrices).reshape(shape)

    return image.reshape(*shape[:-1], -1), back
