"""The layers of finite networks that pick positions, repeat them or arrange them anew."""

import math

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.passes import Batch, cycled, forward
from eftsym.ensemble.positions import Passed, lined_up, windows
from eftsym.network.sampled_layers import max_pool, reshape, take, upsample


@forward.register
def _max_pool(layer: max_pool, batch: Batch, z: Doubles) -> Passed:
    side_by_side, back = windows(layer, z)
    shape = side_by_side.shape
    taps = side_by_side.reshape(*shape[:-1], -1, z.shape[-1])
    wins = np.arange(taps.shape[-2])[:, None] == taps.argmax(axis=-2, keepdims=True)
    return taps.max(axis=-2), lambda gradient: back((wins * gradient[..., None, :]).reshape(shape))


@forward.register
def _upsample(layer: upsample, batch: Batch, z: Doubles) -> Passed:
    factors = list(enumerate(np.broadcast_to(layer.factor, z.ndim - 3).tolist(), 2))
    for axis, factor in factors:
        z = z.repeat(factor, axis)

    def back(gradient: Doubles) -> Doubles:
        for axis, factor in factors:
            gradient = np.add.reduceat(gradient, np.arange(0, gradient.shape[axis], factor), axis)
        return gradient

    return z, back


@forward.register
def _take(layer: take, batch: Batch, z: Doubles) -> Passed:
    shape, chosen = z.shape, np.zeros((math.prod(z.shape[2:-1]), 1))
    chosen[layer.position] = 1
    return lined_up(z)[:, :, layer.position], lambda gradient: (chosen * gradient[:, :, None]).reshape(shape)


@forward.register
def _reshape(layer: reshape, batch: Batch, z: Doubles) -> Passed:
    """Channels that are dealt out make the signal narrower. Those that are left over are dropped."""
    positions = np.atleast_1d(layer.positions).tolist()
    share = math.prod(positions) // math.prod(z.shape[2:-1])
    dealt, back = cycled(z, share * max(z.shape[-1] // share, 1))
    shape = dealt.shape
    return dealt.reshape(*shape[:2], *positions, -1), lambda gradient: back(gradient.reshape(shape))
