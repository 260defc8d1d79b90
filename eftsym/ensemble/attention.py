"""Softmax attention in finite networks: the usual kind, with heads of a finite size, and the tied kind."""

import math

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.passes import Batch, equally_wide, forward, tiled
from eftsym.ensemble.positions import Passed
from eftsym.ensemble.weights import inner
from eftsym.network.layers import attention, dense, identity


@forward.register
def _attention(layer: attention, batch: Batch, z: Doubles) -> Passed:
    shape = z.shape
    image, back = (_by_heads if layer.is_sampled else _tied)(layer, batch, z.reshape(*shape[:2], -1, shape[-1]))
    return image.reshape(*shape[:-1], -1), lambda gradient: back(gradient.reshape(image.shape)).reshape(shape)


def _tied(layer: attention, batch: Batch, tokens: Doubles) -> Passed:
    """One head as wide as the network, with a matrix for the queries and keys, the values and the output."""
    sharpness = math.sqrt(layer.cqk) / batch.width
    (keys, keys_back), (values, values_back) = (forward(dense(1, 0), batch, tokens) for _ in range(2))
    shares = _softmax(sharpness * inner(keys), _seen(layer, batch, tokens.shape[2]))
    image, output_back = forward(dense(layer.cvo, 0), batch, shares @ values)

    def back(gradient: Doubles) -> Doubles:
        mixed = output_back(gradient)
        in_logits = _before_softmax(shares, mixed @ values.mT)
        return values_back(shares.mT @ mixed) + keys_back(sharpness * (in_logits + in_logits.mT) @ keys)

    return image, back


def _by_heads(layer: attention, batch: Batch, tokens: Doubles) -> Passed:
    """Without a `head_size`, the heads' size grows as their number does."""
    size, count = layer.head_size or math.isqrt(batch.width), tokens.shape[2]
    projected = equally_wide(layer.projections, batch, tokens)
    copies = size // math.gcd(size, projected[0][0].shape[-1])
    parts, backs = zip(*(tiled(image, copies, back) for image, back in projected), strict=True)

    def split(values: Doubles) -> Doubles:
        return values.reshape(*values.shape[:3], -1, size).swapaxes(2, 3)

    def joined(heads: Doubles) -> Doubles:
        return heads.swapaxes(2, 3).reshape(*heads.shape[:2], count, -1)

    angles, sharpness, seen = _angles(layer, count, size), math.sqrt(layer.cqk / size), _seen(layer, batch, count)
    queries, keys, values = _turned(split(parts[0]), angles), _turned(split(parts[1]), angles), split(parts[2])
    shares = _softmax(sharpness * (queries @ keys.mT), seen)
    mask = batch.mask(float(layer.dropout), *shares.shape[1:]) if layer.dropout else 1.0
    image, output_back = forward(layer.weights or identity(), batch, joined((mask * shares) @ values))

    def back(gradient: Doubles) -> Doubles:
        mixed = split(output_back(gradient))
        in_logits = (sharpness * seen) * _before_softmax(shares, mask * (mixed @ values.mT))
        return (
            backs[0](joined(_turned(in_logits @ keys, -angles)))
            + backs[1](joined(_turned(in_logits.mT @ queries, -angles)))
            + backs[2](joined((mask * shares).mT @ mixed))
        )

    return image, back


def _seen(layer: attention, batch: Batch, count: int) -> np.ndarray:
    """Whether a query, by rows, sees a key. Class tokens stand before the inputs' own positions."""
    reach = (layer.window or count) - 1
    seen = np.triu(np.tri(count, k=0 if layer.causal else reach, dtype=bool), -reach)
    if not layer.padded or batch.present is None:
        return seen
    return seen & np.pad(batch.present, [(0, 0), (count - batch.present.shape[1], 0)], constant_values=1)[:, None, None]


def _softmax(logits: Doubles, seen: np.ndarray) -> Doubles:
    """A query that sees no key takes the mean of all."""
    if not seen.all():
        logits = np.where(seen, logits, np.where(seen.any(axis=-1, keepdims=True), -np.inf, 0))
    shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def _before_softmax(shares: Doubles, gradient: Doubles) -> Doubles:
    return shares * (gradient - np.vecdot(gradient, shares)[..., None])


def _angles(layer: attention, count: int, size: int) -> Doubles:
    """Of rotary positions: a row for each position, and a column for each pair of channels that turns."""
    if layer.rotary is None:
        return np.zeros((count, 0))
    pairs = min(round(float(layer.rotary_share) * size / 2), size // 2)
    return np.arange(count)[:, None] / float(layer.rotary) ** np.linspace(0, 1, pairs, endpoint=False)


def _turned(heads: Doubles, angles: Doubles) -> Doubles:
    if not (pairs := angles.shape[1]):
        return heads
    first, second, rest = np.split(heads, [pairs, 2 * pairs], -1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([cos * first - sin * second, sin * first + cos * second, rest], -1)
