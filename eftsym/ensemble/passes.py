"""What each layer does in finite networks, forwards and backwards.

A signal has the shape (networks, inputs, positions…, channels), and so has a gradient: each input's is that of its own
output. A pass changes neither in place. Norms, convolutions, attention and the like are in files of their own.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial, reduce, singledispatch

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.operator_draws import Draws
from eftsym.ensemble.positions import Back, Passed, chained, lined_up, modes, windows
from eftsym.ensemble.weights import Conditioned, Explicit, inner, is_explicit
from eftsym.network import layers
from eftsym.network.layers import Layer, dense
from eftsym.runtime.activations import CompiledActivation

_BESIDE_ZERO = -1e-100, 1e-100


class Batch:
    """Networks that are drawn together. On the way back, every layer with weights adds its part to `ntk`."""

    def __init__(
        self,
        draws: Draws,
        width: int,
        activations: Mapping[str | None, CompiledActivation],
        present: Doubles | None = None,
    ) -> None:
        self.draws, self.width, self.activations = draws, width, activations
        self.present = present
        """For each input and position, whether it is more than padding."""
        self.ntk: Doubles | float = 0.0
        self.largest: dict[str | None, Doubles | float] = dict.fromkeys(activations, 0.0)
        """The largest mean square of a position that each activation has met, in each network."""
        self.faintest: Doubles | float = 1.0
        """The smallest of those in any one layer, up to 1, and leaving out zeros. It shows an underflow."""

    def learn(self, rate: float, gradients: Doubles) -> None:
        """Adds the NTK of parameters in which each network and input has these gradients."""
        if rate:
            self.ntk += rate * inner(gradients.reshape(*gradients.shape[:2], -1))

    def mask(self, p: float, *shape: int) -> Doubles:
        """Of dropout. Half the squared length of two normal numbers is exponential."""
        return ((self.draws.normal(2, *shape) ** 2).sum(axis=1) >= -2 * math.log(1 - p)) / (1 - p)


@singledispatch
def forward(layer: Layer, batch: Batch, z: Doubles) -> Passed:
    """The layer's output, and the function from the gradient there to that at its input."""
    raise NotImplementedError(f"{layer} has no forward pass")


@forward.register
def _serial(layer: layers.serial | layers.repeat, batch: Batch, z: Doubles) -> Passed:
    return chained((partial(forward, step, batch) for step in layer.walk()), z)


def rates(layer: dense) -> tuple[float, float]:
    (cw, cb), of_weights, of_biases = layer.scales, layer.weight_rate, layer.bias_rate
    return cw if of_weights is None else float(of_weights), cb if of_biases is None else float(of_biases)


@forward.register
def _dense(layer: dense, batch: Batch, z: Doubles) -> Passed:
    (cw, cb), shape, width = layer.scales, z.shape, batch.width
    weight_rate, bias_rate = rates(layer)
    rows = z.reshape(len(z), -1, shape[-1])
    kind = Explicit if is_explicit(*rows.shape[1:], width) else Conditioned
    weights = kind(batch.draws, rows, width, math.sqrt(cw / shape[-1]))
    if cb:
        weights.image += math.sqrt(cb) * batch.draws.normal(1, width)

    def back(gradient: Doubles) -> Doubles:
        before, products = weights.pulled(gradient.reshape(shape[0], -1, width), shape[1])
        batch.ntk += weight_rate / shape[-1] * products
        if bias_rate:
            batch.learn(bias_rate, lined_up(gradient).sum(axis=2))
        return before.reshape(shape)

    return weights.image.reshape(*shape[:-1], width), back


@forward.register
def _act(layer: layers.act, batch: Batch, z: Doubles) -> Passed:
    function, squares = batch.activations[layer.formula], mean_product(z, z).reshape(len(z), -1)
    largest = squares.max(axis=1)
    batch.largest[layer.formula] = np.maximum(batch.largest[layer.formula], largest)
    batch.faintest = np.minimum(batch.faintest, np.where(largest > 0, largest, 1))

    def back(gradient: Doubles) -> Doubles:
        slopes = function.derivative(z, 1)
        if not squares.all():  # A blank position may sit on a kink, which has the mean of its two slopes.
            slopes[z == 0] = function.derivative(_BESIDE_ZERO, 1).mean()
        slopes *= gradient
        return slopes

    return function.activation(z, 1), back


def mean_product(first: Doubles, second: Doubles) -> Doubles:
    return np.vecdot(first, second)[..., None] / first.shape[-1]


@forward.register
def _dropout(layer: layers.dropout, batch: Batch, z: Doubles) -> Passed:
    wide, back = widened(z, batch.width)
    mask = batch.mask(float(layer.p), *wide.shape[1:])
    return mask * wide, lambda gradient: back(mask * gradient)


@forward.register
def _scale(layer: layers.scale, batch: Batch, z: Doubles) -> Passed:
    return float(layer.c) * z, lambda gradient: float(layer.c) * gradient


@forward.register
def _identity(layer: layers.identity, batch: Batch, z: Doubles) -> Passed:
    return z, lambda gradient: gradient


@forward.register
def _avg_pool(layer: layers.avg_pool, batch: Batch, z: Doubles) -> Passed:
    return windows(layer, z)


@forward.register
def _global_pool(layer: layers.global_pool, batch: Batch, z: Doubles) -> Passed:
    shape, count = z.shape, math.prod(z.shape[2:-1])
    pooled = z.reshape(*shape[:2], count, -1).mean(axis=2)
    return pooled, lambda gradient: (gradient[:, :, None] / count).repeat(count, axis=2).reshape(shape)


@forward.register
def _flatten(layer: layers.flatten, batch: Batch, z: Doubles) -> Passed:
    shape = z.shape
    return z.reshape(*shape[:2], -1), lambda gradient: gradient.reshape(shape)


@forward.register
def _fourier(layer: layers.fourier, batch: Batch, z: Doubles) -> Passed:
    return chained([partial(modes, layer), partial(forward, dense(1, 0), batch)], z)


@forward.register
def _residual(layer: layers.residual, batch: Batch, z: Doubles) -> Passed:
    skip, branch = float(layer.skip), float(layer.branch)
    branches = layers.identity(), layers.serial(*layer.steps)
    (kept, kept_back), (image, back) = _at_all_positions(equally_wide(branches, batch, z))
    return skip * kept + branch * image, lambda gradient: kept_back(skip * gradient) + back(branch * gradient)


@forward.register
def _add_or_multiply(layer: layers.add | layers.multiply, batch: Batch, z: Doubles) -> Passed:
    images, backs = zip(*_at_all_positions(equally_wide(layer.steps, batch, z)), strict=True)

    def back(gradient: Doubles) -> Doubles:
        factors = images if isinstance(layer, layers.multiply) else ()
        parts = (math.prod(factors[:at] + factors[at + 1 :], start=gradient) for at in range(len(backs)))
        return reduce(np.add, (each(part) for each, part in zip(backs, parts, strict=True)))

    return reduce(np.multiply if isinstance(layer, layers.multiply) else np.add, images), back


@forward.register
def _concat(layer: layers.concat, batch: Batch, z: Doubles) -> Passed:
    passes = equally_wide(layer.steps, batch, z)
    if layer.widths:
        present = passes[0][0].shape[-1]
        total = len(passes) * present * math.ceil(batch.width / present)
        ends = np.round(np.cumsum([0, *layer.widths]) * total / sum(layer.widths)).astype(int)
        passes = [cycled(image, count, back) for (image, back), count in zip(passes, np.diff(ends), strict=True)]
    images, backs = zip(*passes, strict=True)
    cuts = np.cumsum([image.shape[-1] for image in images[:-1]])

    def back(gradient: Doubles) -> Doubles:
        return reduce(np.add, (each(part) for each, part in zip(backs, np.split(gradient, cuts, -1), strict=True)))

    return np.concatenate(images, -1), back


def equally_wide(branches: Sequence[Layer], batch: Batch, z: Doubles) -> list[Passed]:
    """A narrower branch, such as the input itself, repeats its channels. That changes no mean over them."""
    passes = [forward(branch, batch, z) for branch in branches]
    channels = math.lcm(*(image.shape[-1] for image, _ in passes))
    return [tiled(image, channels // image.shape[-1], back) for image, back in passes]


def _at_all_positions(passes: list[Passed]) -> list[Passed]:
    """A branch without positions serves all those of the others."""
    axes = tuple(range(2, max(image.ndim for image, _ in passes) - 1))

    def spread(image: Doubles, back: Back) -> Passed:
        return np.expand_dims(image, axes), lambda gradient: back(gradient.sum(axis=axes))

    return [spread(image, back) if axes and image.ndim == 3 else (image, back) for image, back in passes]


def widened(z: Doubles, width: int, multiple: int = 1) -> Passed:
    """What is random for each channel needs many of them, even at the input."""
    period = math.lcm(z.shape[-1], multiple)
    return tiled(z, period // z.shape[-1] * math.ceil(width / period))


def tiled(z: Doubles, copies: int, back: Back = lambda gradient: gradient) -> Passed:
    if copies == 1:
        return z, back
    return np.tile(z, copies), lambda gradient: back(gradient.reshape(*gradient.shape[:-1], copies, -1).sum(axis=-2))


def cycled(z: Doubles, count: int, back: Back = lambda gradient: gradient) -> Passed:
    """So many channels: the first ones, or all again and again."""
    wide, narrowed = tiled(z, count // z.shape[-1] + bool(count % z.shape[-1] or not count), back)
    margins = [(0, 0)] * (z.ndim - 1) + [(0, wide.shape[-1] - count)]
    return wide[..., :count], lambda gradient: narrowed(np.pad(gradient, margins))
