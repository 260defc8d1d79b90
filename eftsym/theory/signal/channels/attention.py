"""Softmax attention. Each head takes some of the sampled channels of the queries, the keys and the values."""

import math

import numpy as np

from eftsym.network.layers import attention
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.channels.fresh import Back, fresh, resized
from eftsym.theory.signal.channels.sample import Passed, Sample, passed, require_room
from eftsym.theory.signal.mixing import attention_weights, softmax

_WIDE_HEAD = 256
"""The fewest channels that stand for an infinite head. The logits' excess kurtosis is 6 over this."""
_FEWEST_HEADS, _MOST_HEADS = 8, 64


def heads_of(layer: attention, channels: int) -> tuple[int, int]:
    """How many heads are sampled, and their size."""
    if layer.head_size:
        return 2 ** max(int(math.log2(channels / layer.head_size)), 0), layer.head_size
    count = min(max(channels // _MOST_HEADS, _FEWEST_HEADS), _MOST_HEADS)
    return count, max(_WIDE_HEAD, 2 * channels // count)


@passed.register
def _attention(layer: attention, sample: Sample, *inputs: Array) -> Passed:
    points, positions = inputs[0][..., 0].size, inputs[0][0, ..., 0].size
    if not layer.is_sampled:
        require_room(points * positions, "logits of attention")
        return _tied(layer, inputs[0])
    shape, (count, size) = inputs[0].shape[:-1], heads_of(layer, sample.channels)
    require_room(points * count * max(positions, size), "heads of attention")
    widths = count * size, count * size, max(sample.channels // count, 1) * count
    parts, backs = zip(*map(_with_channels, inputs, widths, [sample] * 3), strict=True)
    queries, keys, values = (
        each.reshape(shape[0], -1, count, each.shape[-1] // count).swapaxes(1, 2) for each in parts
    )
    turns = _turns(layer, positions, size)
    queries, keys = _turned(queries, turns) * math.sqrt(layer.cqk / size), _turned(keys, turns)
    hidden, seed, kept = _hidden(layer, sample, positions), sample.rng.integers(2**63), 1 - float(layer.dropout)

    def shares() -> tuple[Array, Array]:
        """Before and after dropout. They are the largest arrays, so they are made again on the way back."""
        found = softmax(queries @ keys.mT, hidden)
        if kept == 1:
            return found, found
        return found, found / kept * (np.random.default_rng(seed).random(found.shape, np.float32) < kept)

    def joined(heads: Array) -> Array:
        return heads.swapaxes(1, 2).reshape(*shape, -1)

    def back(gradient: Array) -> list[Array]:
        whole, dropped = shares()
        after = gradient.reshape(shape[0], -1, count, values.shape[-1]).swapaxes(1, 2)
        in_logits = (after @ values.mT) * dropped
        in_logits -= whole * in_logits.sum(axis=-1, keepdims=True)
        if layer.padded and hidden is not None:  # A query that sees no key has equal weights, whatever its logits.
            in_logits *= ~hidden
        found = (
            _turned(in_logits @ keys, turns.conj()) * math.sqrt(layer.cqk / size),
            _turned(in_logits.mT @ queries, turns.conj()),
            dropped.mT @ after,
        )
        return [narrowed(joined(each)) for narrowed, each in zip(backs, found, strict=True)]

    return joined(shares()[1] @ values), back


def _with_channels(z: Array, count: int, sample: Sample) -> tuple[Array, Back]:
    """Repeated channels would make a head narrower than it is, so more are drawn."""
    if count <= (present := z.shape[-1]):
        return resized(z, count)
    return fresh(z, count, sample.rng), lambda after: math.sqrt(count / present) * fresh(after, present, sample.rng)


def _turns(layer: attention, positions: int, size: int) -> Array:
    """A complex factor for each position, and each pair of channels that it turns."""
    pairs = 0 if layer.rotary is None else min(round(size * float(layer.rotary_share) / 2), size // 2)
    return np.exp(1j * np.outer(np.arange(positions), float(layer.rotary or 1) ** -(np.arange(pairs) / max(pairs, 1))))


def _turned(heads: Array, turns: Array) -> Array:
    found = np.array(heads, order="C")
    pairs = found[..., : 2 * turns.shape[1]].view(complex)
    pairs *= turns
    return found


def _hidden(layer: attention, sample: Sample, positions: int) -> Array | None:
    """The keys that each query does not see."""
    back = np.subtract.outer(np.arange(positions), np.arange(positions))
    hidden = ((back < 0) & layer.causal) | (abs(back) >= (layer.window or positions))
    if layer.padded and sample.present is not None:
        padding = ~sample.present.reshape(len(sample.present), 1, 1, -1)
        class_tokens = [0] * (positions - padding.shape[-1])
        hidden = hidden | np.insert(padding, class_tokens, False, -1)
    return hidden if hidden.any() else None


def _tied(layer: attention, z: Array) -> Passed:
    """Its logits are the covariance itself, so that no gradient passes through them."""
    shape, tokens = z.shape, z.reshape(len(z), -1, z.shape[-1])
    shares = attention_weights(layer, tokens @ tokens.mT / shape[-1])
    return (shares @ tokens).reshape(shape), lambda after: [
        (shares.mT @ after.reshape(*shares.shape[:2], -1)).reshape(shape)
    ]
