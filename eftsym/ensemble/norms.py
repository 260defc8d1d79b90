"""The norms of finite networks: over a position's channels, over the batch, or over groups of channels."""

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.passes import Batch, forward, mean_product, widened
from eftsym.ensemble.positions import Passed
from eftsym.network.layers import layer_norm, rms_norm
from eftsym.network.sampled_layers import batch_norm, group_norm

_ROUNDING = 1e-15


@forward.register
def _norm(layer: rms_norm | layer_norm, batch: Batch, z: Doubles) -> Passed:
    return _along_last(z, float(layer.eps), isinstance(layer, layer_norm))


@forward.register
def _batch_norm(layer: batch_norm, batch: Batch, z: Doubles) -> Passed:
    """It ties the inputs together, so that the gradient is that of the sum of their outputs."""
    shape, rows = z.shape, (len(z), -1, z.shape[-1])
    image, back = _along_last(z.reshape(rows).mT, float(layer.eps))
    return image.mT.reshape(shape), lambda gradient: back(gradient.reshape(rows).mT).mT.reshape(shape)


@forward.register
def _group_norm(layer: group_norm, batch: Batch, z: Doubles) -> Passed:
    size = layer.group_size or z.shape[-1]
    wide, narrowed = widened(z, 1, size)
    shape, groups = wide.shape, wide.shape[-1] // size

    def by_groups(values: Doubles) -> Doubles:
        return values.reshape(*shape[:2], -1, groups, size).swapaxes(2, 3).reshape(*shape[:2], groups, -1)

    def by_positions(values: Doubles) -> Doubles:
        return values.reshape(*shape[:2], groups, -1, size).swapaxes(2, 3).reshape(shape)

    image, back = _along_last(by_groups(wide), float(layer.eps))
    return by_positions(image), lambda gradient: narrowed(by_positions(back(by_groups(gradient))))


def _along_last(z: Doubles, eps: float, centres: bool = True) -> Passed:
    def centred(values: Doubles) -> Doubles:
        return values - values.mean(axis=-1, keepdims=True) if centres else values

    signal = centred(z)
    squares = mean_product(signal, signal) + eps
    gains = np.where(squares <= _ROUNDING * mean_product(z, z), 0, squares**-0.5)  # A blank position stays blank.
    image = gains * signal
    return image, lambda gradient: gains * centred(gradient - image * mean_product(gradient, image))
