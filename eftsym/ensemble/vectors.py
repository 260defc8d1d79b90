"""The layers of finite networks whose parameters are vectors: embeddings, biases, gains and class tokens."""

import math

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.passes import Batch, forward, widened
from eftsym.ensemble.positions import Passed, lined_up
from eftsym.network.sampled_layers import bias, class_token, embedding, gain, position_embedding


@forward.register
def _embedding(layer: embedding, batch: Batch, z: Doubles) -> Passed:
    """Only the rows of the tokens that occur are drawn."""
    ids = lined_up(z)[0]
    one_hot = 1.0 * ((ids == np.unique(ids)) & (ids != layer.padding))
    image = math.sqrt(layer.cw) * one_hot @ batch.draws.normal(1, one_hot.shape[-1], batch.width)

    def back(gradient: Doubles) -> Doubles:
        batch.learn(float(layer.cw), one_hot.mT @ lined_up(gradient))
        return np.zeros(z.shape)

    return image.reshape(*z.shape[:-1], -1), back


@forward.register
def _position_embedding(layer: position_embedding, batch: Batch, z: Doubles) -> Passed:
    wide, narrowed = widened(z, batch.width)

    def back(gradient: Doubles) -> Doubles:
        batch.learn(float(layer.cw), gradient)
        return narrowed(gradient)

    return wide + math.sqrt(layer.cw) * batch.draws.normal(1, *wide.shape[2:]), back


@forward.register
def _bias(layer: bias, batch: Batch, z: Doubles) -> Passed:
    wide, narrowed = widened(z, batch.width)

    def back(gradient: Doubles) -> Doubles:
        batch.learn(float(layer.cb), lined_up(gradient).sum(axis=2))
        return narrowed(gradient)

    return wide + math.sqrt(layer.cb) * _for_each_channel(batch, wide), back


@forward.register
def _gain(layer: gain, batch: Batch, z: Doubles) -> Passed:
    wide, narrowed = widened(z, batch.width)
    gains = float(layer.mean) + math.sqrt(layer.variance) * _for_each_channel(batch, wide)

    def back(gradient: Doubles) -> Doubles:
        batch.learn(float(layer.variance), lined_up(wide * gradient).sum(axis=2))
        return narrowed(gains * gradient)

    return gains * wide, back


@forward.register
def _class_token(layer: class_token, batch: Batch, z: Doubles) -> Passed:
    wide, narrowed = widened(z, batch.width)
    shape, count = wide.shape, layer.tokens
    tokens = math.sqrt(layer.cw) * batch.draws.normal(1, count, shape[-1]).repeat(shape[1], axis=1)

    def back(gradient: Doubles) -> Doubles:
        batch.learn(float(layer.cw), gradient[:, :, :count])
        return narrowed(gradient[:, :, count:].reshape(shape))

    return np.concatenate([tokens, lined_up(wide)], 2), back


def _for_each_channel(batch: Batch, z: Doubles) -> Doubles:
    return batch.draws.normal(*[1] * (z.ndim - 2), z.shape[-1])
