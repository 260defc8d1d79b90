"""The layers that move or mix positions. Where one has dense weights, those are the next node."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from eftsym.network import layers, sampled_layers
from eftsym.network.windows import Shape, Sliding, by_axis, runs, shape_after, taps
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.channels.fresh import mean_squares, random_signs, unit_normals, with_mean_squares
from eftsym.theory.signal.channels.pointwise import rates
from eftsym.theory.signal.channels.sample import Passed, Sample, passed, position_axes, require_room
from eftsym.theory.signal.mixing import kept_modes

_Place = tuple[Any, ...]
_Convolution = layers.conv | sampled_layers.conv_transpose


class _Window:
    """Each tap of a window copies some stretches of the input to stretches of the output."""

    def __init__(self, layer: Sliding, shape: Shape) -> None:
        self._start, self._end = shape, shape_after(layer, shape)
        axes = [[runs(tap) for tap in places.T] for places in taps(layer, shape)]
        self._taps = [[tuple(zip(*each, strict=True)) for each in product(*tap)] for tap in product(*axes)]
        self.size, self.fan_in, self.points = len(self._taps), float(len(self._taps)), math.prod(self._end)
        if isinstance(layer, sampled_layers.conv_transpose):
            self._taps = [[places[::-1] for places in tap] for tap in self._taps]
            self.fan_in /= math.prod(stride for _, stride in by_axis(shape, layer.stride))

    def __iter__(self) -> Iterator[tuple[int, _Place, _Place]]:
        """The tap's number, where it writes and where it reads."""
        for number, tap in enumerate(self._taps):
            for written, read in tap:
                yield number, (slice(None), *written), (slice(None), *read)

    def outputs(self, examples: int, *channels: int) -> Array:
        return np.zeros((examples, *self._end, *channels))

    def inputs(self, examples: int, *channels: int) -> Array:
        return np.zeros((examples, *self._start, *channels))

    def summed(self, z: Array, weights: Array | None = None, backwards: bool = False) -> Array:
        """Over the taps, each with its row of `weights`. `backwards` is the transpose."""
        total = (self.inputs if backwards else self.outputs)(len(z), z.shape[-1])
        for number, written, read in self:
            target, source = (read, written) if backwards else (written, read)
            total[target] += z[source] if weights is None else weights[number] * z[source]
        return total


@passed.register
def _conv(layer: _Convolution, sample: Sample, z: Array) -> Passed:
    """Signs for each tap and channel make the taps independent."""
    window = _Window(layer, z.shape[1:-1])
    if layer.group_size is not None:
        return _grouped(layer, layer.group_size, window, sample, z)
    if z.shape[-1] < sample.channels:
        return _side_by_side(window, z)
    require_room(window.size * z.shape[-1], "weights of a convolution")
    signs = random_signs(sample.rng, window.size, z.shape[-1]) / math.sqrt(window.fan_in)

    def summed(values: Array, backwards: bool) -> Array:
        wanted = window.summed(mean_squares(values), None, backwards) / window.fan_in
        return with_mean_squares(window.summed(values, signs, backwards), wanted)

    return summed(z, False), lambda gradient: [summed(gradient, True)]


def _side_by_side(window: _Window, z: Array) -> Passed:
    """The few channels of an input stay apart for each tap."""
    require_room(len(z) * window.points * window.size * z.shape[-1], "windows of a convolution")
    image, gain = window.outputs(len(z), window.size, z.shape[-1]), math.sqrt(window.size / window.fan_in)
    for number, written, read in window:
        image[(*written, number)] = gain * z[read]
    shape = image.shape

    def back(gradient: Array) -> list[Array]:
        total, parts = window.inputs(shape[0], shape[-1]), gradient.reshape(shape)
        for number, written, read in window:
            total[read] += gain * parts[(*written, number)]
        return [total]

    return image.reshape(*shape[:-2], -1), back


def _grouped(layer: _Convolution, size: int, window: _Window, sample: Sample, z: Array) -> Passed:
    """Its fan-in is finite, so its weights are drawn one by one."""
    (wide, narrowed), (cw, cb) = sample.widened(z, size), layer.weights.scales
    shape, groups, fan_in = wide.shape, wide.shape[-1] // size, size * window.fan_in
    require_room(window.size * shape[-1] * size * (1 if sample.ntk is None else len(z)), "weights of a convolution")
    weights = math.sqrt(cw / fan_in) * unit_normals(sample.rng, window.size * shape[-1] * size)
    weights, signal = weights.reshape(-1, groups, size, size), wide.reshape(*shape[:-1], groups, size)

    def through(values: Array, matrices: Array) -> Array:
        return values * matrices[..., 0] if size == 1 else np.einsum("...gi,gio->...go", values, matrices)

    image = window.outputs(len(z), groups, size)
    for number, written, read in window:
        image[written] += through(signal[read], weights[number])
    image += math.sqrt(cb) * unit_normals(sample.rng, shape[-1]).reshape(groups, size)

    def back(gradient: Array) -> list[Array]:
        total, after = np.zeros(signal.shape), gradient.reshape(*gradient.shape[:-1], groups, size)
        for number, written, read in window:
            total[read] += through(after[written], weights[number].mT)
        if sample.ntk is not None:
            in_weights = np.zeros((len(total), *weights.shape))
            for number, written, read in window:
                products = signal[read][..., None] * after[written][..., None, :]
                in_weights[:, number] += products.sum(axis=position_axes(gradient))
            sample.add_vector(rates(layer.weights)[0] / fan_in, in_weights)
            sample.add_bias(rates(layer.weights)[1], gradient)
        return [narrowed(total.reshape(shape))]

    return image.reshape(*image.shape[:-2], -1), back


@passed.register
def _avg_pool(layer: layers.avg_pool, sample: Sample, z: Array) -> Passed:
    window = _Window(layer, z.shape[1:-1])
    return window.summed(z) / window.size, lambda gradient: [window.summed(gradient / window.size, backwards=True)]


@passed.register
def _max_pool(layer: sampled_layers.max_pool, sample: Sample, z: Array) -> Passed:
    window = _Window(layer, z.shape[1:-1])
    image = window.outputs(len(z), z.shape[-1]) - np.inf
    winners = np.zeros(image.shape, np.min_scalar_type(window.size))
    for number, written, read in window:
        np.copyto(winners[written], number, where=z[read] > image[written])
        np.maximum(image[written], z[read], out=image[written])

    def back(gradient: Array) -> list[Array]:
        total = window.inputs(len(gradient), gradient.shape[-1])
        for number, written, read in window:
            total[read] += gradient[written] * (winners[written] == number)
        return [total]

    return image, back


@passed.register
def _global_pool(layer: layers.global_pool, sample: Sample, z: Array) -> Passed:
    shape, axes, count = z.shape, position_axes(z), math.prod(z.shape[1:-1])
    return z.mean(axis=axes), lambda gradient: [np.broadcast_to(np.expand_dims(gradient / count, axes), shape)]


@passed.register
def _flatten(layer: layers.flatten, sample: Sample, z: Array) -> Passed:
    shape, order = z.shape, sample.order(z[0].size)
    return z.reshape(len(z), -1)[:, order], lambda gradient: [gradient[:, np.argsort(order)].reshape(shape)]


@passed.register
def _reshape(layer: sampled_layers.reshape, sample: Sample, z: Array) -> Passed:
    shape, positions = z.shape, shape_after(layer, z.shape[1:-1])
    if (count := math.prod(positions)) == math.prod(shape[1:-1]):
        return z.reshape(len(z), *positions, -1), lambda gradient: [gradient.reshape(shape)]
    # The same channels in another order stand for those of another position.
    wide, narrowed = sample.widened(z.reshape(len(z), -1))
    orders = sample.rng.permuted(np.tile(np.arange(wide.shape[-1]), (count, 1)), axis=1)

    def back(gradient: Array) -> list[Array]:
        parts = np.take_along_axis(gradient.reshape(shape[0], count, -1), np.argsort(orders)[None], -1)
        return [narrowed(parts.sum(axis=1)).reshape(shape)]

    return wide[:, orders].reshape(len(z), *positions, -1), back


@passed.register
def _take(layer: sampled_layers.take, sample: Sample, z: Array) -> Passed:
    shape = z.shape

    def back(gradient: Array) -> list[Array]:
        total = np.zeros(shape)
        total.reshape(shape[0], -1, shape[-1])[:, layer.position] = gradient
        return [total]

    return z.reshape(shape[0], -1, shape[-1])[:, layer.position].copy(), back


@passed.register
def _class_token(layer: sampled_layers.class_token, sample: Sample, z: Array) -> Passed:
    wide, narrowed = sample.widened(z)
    shape, count = wide.shape, layer.tokens
    tokens = math.sqrt(layer.cw) * unit_normals(sample.rng, 1, count, shape[-1])

    def back(gradient: Array) -> list[Array]:
        sample.add_vector(float(layer.cw), gradient[:, :count])
        return [narrowed(gradient[:, count:].reshape(shape))]

    return np.concatenate([tokens.repeat(len(z), 0), wide.reshape(len(z), -1, shape[-1])], 1), back


@passed.register
def _upsample(layer: sampled_layers.upsample, sample: Sample, z: Array) -> Passed:
    axes = by_axis(z.shape[1:-1], layer.factor)
    split = (len(z), *(length for axis in axes for length in axis), z.shape[-1])
    copies = tuple(range(2, len(split) - 1, 2))
    image = np.broadcast_to(np.expand_dims(z, copies), split).reshape(len(z), *map(math.prod, axes), -1)
    return image, lambda gradient: [gradient.reshape(split).sum(axis=copies)]


@passed.register
def _fourier(layer: layers.fourier, sample: Sample, z: Array) -> Passed:
    """A random phase for each mode and channel leaves only the spectrum."""
    wide, narrowed = sample.widened(z)
    grid, variances = kept_modes(layer, z.shape[1:-1])
    noise = grid.modes(sample.rng.standard_normal((wide.shape[-1], *grid.shape)))
    factors = np.sqrt(variances) * noise / abs(noise)

    def filtered(values: Array, factors: Array) -> Array:
        return np.moveaxis(grid.fields(grid.modes(np.moveaxis(values, -1, 1)) * factors), 1, -1)

    return filtered(wide, factors), lambda gradient: [narrowed(filtered(gradient, factors.conj()))]
