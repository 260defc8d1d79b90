"""The layers that keep the positions as they are: weights, activations, norms and joins."""

import math
from functools import reduce

import numpy as np

from eftsym.gaussian.dual import dual_of
from eftsym.network import layers, sampled_layers
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.nodes import inverse_roots
from eftsym.theory.signal.channels.fresh import fresh, mean_squares, resized, unit_normals, with_mean_squares
from eftsym.theory.signal.channels.sample import Passed, Sample, passed, position_axes, require_room

_BESIDE_ZERO = np.array([-1e-100, 1e-100])
_FEWEST_GROUPS = 64


def rates(layer: layers.dense) -> tuple[float, float]:
    given = layer.weight_rate, layer.bias_rate
    weights, biases = (own if rate is None else float(rate) for rate, own in zip(given, layer.scales, strict=True))
    return weights, biases


@passed.register
def _dense(layer: layers.dense, sample: Sample, z: Array) -> Passed:
    (cw, cb), present = layer.scales, z.shape[-1]
    image = fresh(z, sample.channels, sample.rng)
    # Real inputs may be sparse, which one rotation does not make Gaussian.
    if present != sample.channels or sample.may_be_sparse:
        image = fresh(image, sample.channels, sample.rng)
    image *= math.sqrt(cw)
    if cb:
        wanted = mean_squares(image) + cb
        image += math.sqrt(cb) * unit_normals(sample.rng, sample.channels)
        with_mean_squares(image, wanted)
    read = z if sample.ntk is not None else z[:0].copy()

    def back(gradient: Array) -> list[Array]:
        sample.add_weights(rates(layer)[0], read, gradient)
        sample.add_bias(rates(layer)[1], gradient)
        return [math.sqrt(cw * sample.channels / present) * fresh(gradient, present, sample.rng)]

    return image, back


@passed.register
def _embedding(layer: sampled_layers.embedding, sample: Sample, z: Array) -> Passed:
    """Each token comes as a Gaussian vector of its own."""
    size = math.sqrt(layer.cw)

    def back(gradient: Array) -> list[Array]:
        sample.add_weights(float(layer.cw), z, gradient)
        return [size * gradient]

    return size * z, back


@passed.register
def _added(layer: sampled_layers.bias | sampled_layers.position_embedding, sample: Sample, z: Array) -> Passed:
    wide, narrowed = sample.widened(z)
    is_bias = isinstance(layer, sampled_layers.bias)
    variance = float(layer.cb if isinstance(layer, sampled_layers.bias) else layer.cw)

    def back(gradient: Array) -> list[Array]:
        (sample.add_bias if is_bias else sample.add_vector)(variance, gradient)
        return [narrowed(gradient)]

    return wide + math.sqrt(variance) * unit_normals(sample.rng, *wide.shape[-1 if is_bias else 1 :]), back


@passed.register
def _act(layer: layers.act, sample: Sample, z: Array) -> Passed:
    profile = dual_of(sample.activation_of(layer)).profile

    def back(gradient: Array) -> list[Array]:
        slopes = profile.compiled(z, 1)
        slopes[mean_squares(z)[..., 0] == 0] = profile.compiled(_BESIDE_ZERO, 1).mean()  # A blank position, on a kink.
        slopes *= gradient
        return [slopes]

    return profile.compiled(z, 0), back


@passed.register
def _scale(layer: layers.scale, sample: Sample, z: Array) -> Passed:
    return float(layer.c) * z, lambda gradient: [float(layer.c) * gradient]


@passed.register
def _gain(layer: sampled_layers.gain, sample: Sample, z: Array) -> Passed:
    wide, narrowed = sample.widened(z)
    gains = float(layer.mean) + math.sqrt(layer.variance) * unit_normals(sample.rng, wide.shape[-1])
    read = None if sample.ntk is None else wide

    def back(gradient: Array) -> list[Array]:
        if read is not None:
            sample.add_bias(float(layer.variance), read * gradient)
        return [narrowed(gains * gradient)]

    return gains * wide, back


@passed.register
def _dropout(layer: layers.dropout, sample: Sample, z: Array) -> Passed:
    (wide, narrowed), kept = sample.widened(z), 1 - float(layer.p)
    mask = sample.rng.random(wide.shape, np.float32) < kept
    return wide / kept * mask, lambda gradient: [narrowed(gradient / kept * mask)]


@passed.register
def _position_norm(layer: layers.layer_norm | layers.rms_norm, sample: Sample, z: Array) -> Passed:
    return _normalised(z, (-1,), float(layer.eps), isinstance(layer, layers.layer_norm))


@passed.register
def _batch_norm(layer: sampled_layers.batch_norm, sample: Sample, z: Array) -> Passed:
    return _normalised(z, tuple(range(z.ndim - 1)), float(layer.eps))


@passed.register
def _group_norm(layer: sampled_layers.group_norm, sample: Sample, z: Array) -> Passed:
    wide, narrowed = sample.widened(z, layer.group_size or 1)
    shape, size = wide.shape, layer.group_size or wide.shape[-1]
    grouped = (len(z), -1, shape[-1] // size, size)
    image, back = _normalised(wide.reshape(grouped), (1, 3), float(layer.eps))
    return image.reshape(shape), lambda gradient: [narrowed(back(gradient.reshape(grouped))[0].reshape(shape))]


def _normalised(z: Array, axes: tuple[int, ...], eps: float, centres: bool = True) -> Passed:
    def mean(values: Array) -> Array:
        return values.mean(axis=axes, keepdims=True)

    centre = mean(z) if centres else 0.0
    image = z - centre
    squares = mean(image**2)
    gains = inverse_roots(squares + eps, squares + centre**2)
    if not (is_in_range := (squares + eps > 0) & (squares < math.inf)).all():  # Only true zeros may stay blank.
        gains[~is_in_range & image.any(axis=axes, keepdims=True)] = math.nan
    image *= gains

    def back(gradient: Array) -> list[Array]:
        found = gradient - image * mean(gradient * image)
        found -= mean(found) if centres else 0.0
        found *= gains
        return [found]

    return image, back


@passed.register
def _add_or_multiply(layer: layers.add | layers.multiply, sample: Sample, *inputs: Array) -> Passed:
    """A branch without positions serves all of them."""
    count, rank = max(each.shape[-1] for each in inputs), max(each.ndim for each in inputs)
    wide, backs = zip(*(resized(each, count) for each in inputs), strict=True)
    parts = [np.expand_dims(each, tuple(range(1, 1 + rank - each.ndim))) for each in wide]
    are_pooled, is_sum = [each.ndim < rank for each in inputs], isinstance(layer, layers.add)
    factors = [] if is_sum else parts

    def back(gradient: Array) -> list[Array]:
        found = (reduce(np.multiply, factors[:at] + factors[at + 1 :], gradient) for at in range(len(backs)))
        return [
            narrowed(part.sum(axis=position_axes(part)) if is_pooled else part)
            for narrowed, part, is_pooled in zip(backs, found, are_pooled, strict=True)
        ]

    return reduce(np.add if is_sum else np.multiply, parts), back


@passed.register
def _concat(layer: layers.concat, sample: Sample, *inputs: Array) -> Passed:
    """Each branch gives whole groups of channels."""
    widths, groups = (
        np.array(layer.widths or [1] * len(inputs)),
        max(2 * sample.channels // sample.group, _FEWEST_GROUPS),
    )
    require_room(inputs[0][..., 0].size * groups * sample.group, "groups of channels")
    ends = np.round(np.cumsum([0, *widths]) * groups / widths.sum()).astype(int)
    counts = sample.group * np.maximum(np.diff(ends), 1)
    parts, backs = zip(*map(resized, inputs, counts), strict=True)
    order = sample.order(counts.sum())

    def back(gradient: Array) -> list[Array]:
        pieces = np.split(gradient[..., np.argsort(order)], np.cumsum(counts)[:-1], -1)
        return [narrowed(piece) for narrowed, piece in zip(backs, pieces, strict=True)]

    return np.concatenate(parts, -1)[..., order], back
