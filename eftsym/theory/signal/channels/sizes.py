"""How many channels and examples a sample can afford. Costs come from the shapes, and never from a clock."""

import math
from typing import NamedTuple

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.network import layers, sampled_layers
from eftsym.network.graph import Graph, Node
from eftsym.network.windows import Sliding, by_axis

_USUAL_WORK = 5e8
"""In values that go through a simple layer and back. It takes a few seconds."""
_VALUES_IN_A_LAYER = 2**18
_FEWEST, _ENOUGH, _MOST = 64, 512, 2**15
_FEWEST_FOR_HEADS = 256
_MOST_TAPS = 2**16
_VALUES_IN_A_BATCH = 256
"""Over so many values of a channel, batch_norm is close to what it is over all."""


class Size(NamedTuple):
    channels: int
    examples: int


def afforded(graph: Graph, examples: int, runs: int, effort: float = 1.0, keeps_examples: bool = False) -> Size:
    """Examples are left out before the channels become few, unless it `keeps_examples`.

    `effort` multiplies the usual work.
    """
    points = [math.prod(node.shape) for node in graph]
    work = runs * sum(count * _cost(node, graph) for count, node in zip(points[1:], graph[1:], strict=True)) or 1
    normed = [count for count, node in zip(points, graph, strict=True) if type(node.layer) is sampled_layers.batch_norm]
    needed = max([2, *(math.ceil(_VALUES_IN_A_BATCH / count) for count in normed)])
    fewest = _FEWEST_FOR_HEADS if any(isinstance(node.layer, layers.attention) for node in graph) else _FEWEST
    held = sum(points[1:]) or 1
    if not keeps_examples:
        most = int(min(limits.SAMPLED_CHANNEL_VALUES / held, limits.SAMPLED_CHANNEL_WORK / work) / fewest)
        examples = min(examples, max(needed, int(effort * _USUAL_WORK / work / _ENOUGH)), max(most, 2))
    wanted = max(effort * _VALUES_IN_A_LAYER / examples / max(points[1:] or points), _ENOUGH)
    room = limits.SAMPLED_CHANNEL_VALUES / examples / held
    channels = 2 ** int(math.log2(max(min(effort * _USUAL_WORK / work / examples, wanted, room, _MOST), fewest)))
    if channels > room or channels * examples * work > limits.SAMPLED_CHANNEL_WORK:
        fault = (
            f"the layers ({len(graph) - 1:,}) and positions (up to {max(points):,}) are too many to follow by sampling"
        )
        raise InputError("too-large", f"{fault}; use shorter or smaller inputs, or fewer layers")
    return Size(channels, examples)


def _cost(node: Node, graph: Graph) -> float:
    """For each value of its output."""
    layer = node.layer
    if isinstance(layer, Sliding) and graph[node.inputs[0]].shape:
        taps = math.prod(size for _, size in by_axis(node.shape, layer.size))
        if taps > _MOST_TAPS:
            fault = f"the window of {node.name} has {taps:,} taps"
            raise InputError("too-large", f"{fault}, and sampling follows {_MOST_TAPS:,} at most")
        group = getattr(layer, "group_size", None) or 1
        return 1 + (taps * group / 4 if node.inputs[0] or not node.awaits_weights else 2)
    if isinstance(layer, layers.attention):
        return (2 if layer.head_size else 16) + math.prod(node.shape) * (0.05 + 3 / (layer.head_size or 32))
    return 1
