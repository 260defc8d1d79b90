"""What each layer does in finite networks, forwards and backwards.

A signal has the shape (networks, inputs, positions…, channels), and so has a gradient: each input's is that of its own
output. A pass changes neither in place.
"""

import math
from collections.abc import Mapping
from functools import partial, reduce, singledispatch

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.operator_draws import Draws
from eftsym.ensemble.positions import Back, Passed, chained, modes, windows
from eftsym.ensemble.weights import Conditioned, Explicit, inner, is_explicit
from eftsym.network import layers
from eftsym.network.layers import Layer, dense
from eftsym.runtime.activations import CompiledActivation

_ROUNDING = 1e-15
_BESIDE_ZERO = -1e-100, 1e-100


class Batch:
    """Networks that are drawn together. On the way back, every layer with weights adds its part to `ntk`."""

    def __init__(self, draws: Draws, width: int, activations: Mapping[str | None, CompiledActivation]) -> None:
        self.draws, self.width, self.activations = draws, width, activations
        self.ntk: Doubles | float = 0.0
        self.largest: dict[str | None, Doubles | float] = dict.fromkeys(activations, 0.0)
        """The largest mean square of a position that each activation has met, in each network."""
        self.faintest: Doubles | float = 1.0
        """The smallest of those in any one layer, up to 1, and leaving out zeros. It shows an underflow."""


@singledispatch
def forward(layer: Layer, batch: Batch, z: Doubles) -> Passed:
    """The layer's output, and the function from the gradient there to that at its input."""
    raise NotImplementedError(f"{layer} has no forward pass")


@forward.register
def _serial(layer: layers.serial | layers.repeat, batch: Batch, z: Doubles) -> Passed:
    return chained((partial(forward, step, batch) for step in layer.walk()), z)


@forward.register
def _dense(layer: dense, batch: Batch, z: Doubles) -> Passed:
    (cw, cb), shape, width = layer.scales, z.shape, batch.width
    weight_rate = cw if layer.weight_rate is None else float(layer.weight_rate)
    bias_rate = cb if layer.bias_rate is None else float(layer.bias_rate)
    rows = z.reshape(len(z), -1, shape[-1])
    kind = Explicit if is_explicit(*rows.shape[1:], width) else Conditioned
    weights = kind(batch.draws, rows, width, math.sqrt(cw / shape[-1]))
    if cb:
        weights.image += math.sqrt(cb) * batch.draws.normal(1, width)

    def back(gradient: Doubles) -> Doubles:
        before, products = weights.pulled(gradient.reshape(shape[0], -1, width), shape[1])
        batch.ntk += weight_rate / shape[-1] * products
        if bias_rate:
            batch.ntk += bias_rate * inner(gradient.reshape(*shape[:2], -1, width).sum(axis=2))
        return before.reshape(shape)

    return weights.image.reshape(*shape[:-1], width), back


@forward.register
def _act(layer: layers.act, batch: Batch, z: Doubles) -> Passed:
    function, squares = batch.activations[layer.formula], _mean_product(z, z).reshape(len(z), -1)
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


@forward.register
def _norm(layer: layers.rms_norm | layers.layer_norm, batch: Batch, z: Doubles) -> Passed:
    def centred(values: Doubles) -> Doubles:
        return values - values.mean(axis=-1, keepdims=True) if isinstance(layer, layers.layer_norm) else values

    signal = centred(z)
    squares = _mean_product(signal, signal) + float(layer.eps)
    gains = np.where(squares <= _ROUNDING * _mean_product(z, z), 0, squares**-0.5)  # A blank position stays blank.
    image = gains * signal
    return image, lambda gradient: gains * centred(gradient - image * _mean_product(gradient, image))


def _mean_product(first: Doubles, second: Doubles) -> Doubles:
    return np.vecdot(first, second)[..., None] / first.shape[-1]


@forward.register
def _dropout(layer: layers.dropout, batch: Batch, z: Doubles) -> Passed:
    wide, back = _tiled(z, math.ceil(batch.width / z.shape[-1]))  # The rule is for many channels, even at the input.
    kept = 1 - float(layer.p)
    # Half the squared length of two normal numbers is exponential.
    mask = ((batch.draws.normal(2, *wide.shape[1:]) ** 2).sum(axis=1) >= -2 * math.log(kept)) / kept
    return mask * wide, lambda gradient: back(mask * gradient)


@forward.register
def _scale(layer: layers.scale, batch: Batch, z: Doubles) -> Passed:
    return float(layer.c) * z, lambda gradient: float(layer.c) * gradient


@forward.register
def _identity(layer: layers.identity, batch: Batch, z: Doubles) -> Passed:
    return z, lambda gradient: gradient


@forward.register
def _conv(layer: layers.conv, batch: Batch, z: Doubles) -> Passed:
    return chained([partial(windows, layer), partial(forward, layer.weights, batch)], z)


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
def _attention(layer: layers.attention, batch: Batch, z: Doubles) -> Passed:
    """One head as wide as the network, with a matrix for the queries and keys, the values and the output."""
    shape, sharpness = z.shape, math.sqrt(layer.cqk) / batch.width
    tokens = z.reshape(*shape[:2], -1, shape[-1])
    (keys, keys_back), (values, values_back) = (forward(dense(1, 0), batch, tokens) for _ in range(2))
    logits = sharpness * inner(keys)
    if layer.causal:
        logits[..., *np.triu_indices(tokens.shape[2], 1)] = -np.inf
    shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    image, output_back = forward(dense(layer.cvo, 0), batch, shares @ values)

    def back(gradient: Doubles) -> Doubles:
        mixed = output_back(gradient.reshape(image.shape))
        in_shares = mixed @ values.mT
        in_logits = shares * (in_shares - np.vecdot(in_shares, shares)[..., None])
        return (values_back(shares.mT @ mixed) + keys_back(sharpness * (in_logits + in_logits.mT) @ keys)).reshape(
            shape
        )

    return image.reshape(*shape[:-1], -1), back


@forward.register
def _residual(layer: layers.residual, batch: Batch, z: Doubles) -> Passed:
    skip, branch = float(layer.skip), float(layer.branch)
    (kept, kept_back), (image, back) = _equally_wide([layers.identity(), layers.serial(*layer.steps)], batch, z)
    return skip * kept + branch * image, lambda gradient: kept_back(skip * gradient) + back(branch * gradient)


@forward.register
def _join(layer: layers.Join, batch: Batch, z: Doubles) -> Passed:
    images, backs = zip(*_equally_wide(list(layer.steps), batch, z), strict=True)

    def back(gradient: Doubles) -> Doubles:
        if isinstance(layer, layers.concat):
            parts = np.split(gradient, len(images), -1)
        elif isinstance(layer, layers.multiply):
            parts = [math.prod(images[:at] + images[at + 1 :], start=gradient) for at in range(len(images))]
        else:
            parts = [gradient] * len(images)
        return reduce(np.add, (each(part) for each, part in zip(backs, parts, strict=True)))

    if isinstance(layer, layers.concat):
        return np.concatenate(images, -1), back
    return reduce(np.multiply if isinstance(layer, layers.multiply) else np.add, images), back


def _equally_wide(branches: list[Layer], batch: Batch, z: Doubles) -> list[Passed]:
    """A narrower branch, such as the input itself, repeats its channels. That changes no mean over them."""
    passes = [forward(branch, batch, z) for branch in branches]
    channels = math.lcm(*(image.shape[-1] for image, _ in passes))
    return [_tiled(image, channels // image.shape[-1], back) for image, back in passes]


def _tiled(z: Doubles, copies: int, back: Back = lambda gradient: gradient) -> Passed:
    if copies == 1:
        return z, back
    return np.tile(z, copies), lambda gradient: back(gradient.reshape(*gradient.shape[:-1], copies, -1).sum(axis=-2))
