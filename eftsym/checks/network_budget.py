"""The width and the number of networks that a check can afford. Costs come from the shapes, and never from a clock."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eftsym.checks.design import Design
from eftsym.checks.statistics import WIDENING
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.ensemble.weights import is_explicit
from eftsym.network import layers, sampled_layers
from eftsym.network.graph import Graph, Node
from eftsym.network.windows import Shape, Sliding, by_axis
from eftsym.numerics.arithmetic import Array

_SECONDS, _MOST_SECONDS = 6, 600
_WIDTHS = 2048, 1536, 1024, 768, 512, 384, 256, 192, 128, 96, 64, 48, 32
_FEWEST, _MOST = 100, 700
_MOST_VALUES = 2**27
_WIDENING_LAYERS = (
    sampled_layers.position_embedding,
    sampled_layers.bias,
    sampled_layers.gain,
    sampled_layers.class_token,
)


class Cost(NamedTuple):
    """Of one network: the time on one core, and the doubles that it keeps for the way back."""

    seconds: float
    values: int


def afforded(
    graph: Graph, inputs: Array, design: Design, free_width: bool, free_networks: bool, stretch: int = 1
) -> Design:
    """The error depends on width × networks, and the bias on the width alone. So networks are few and wide.

    A free width is `stretch` times the one that takes a few seconds. Any width is raised to hold whole heads and
    groups, since their number must grow as the width does.
    """
    unit = math.lcm(*(_unit(node, graph) for node in graph[1:]))

    def whole(width: int) -> int:
        return width + -width % unit

    def seconds(width: int) -> float:
        return sum(_cost(graph, inputs, factor * whole(width)).seconds for factor in (1, WIDENING))

    width, networks = design.width, _FEWEST if free_networks else design.networks
    if free_width:
        width = stretch * next(
            (each for each in _WIDTHS if min(networks, _FEWEST) * seconds(each) <= _SECONDS), _WIDTHS[-1]
        )
    width = whole(width)
    if free_networks:
        networks = int(np.clip(_SECONDS / seconds(width), _FEWEST, _MOST) // 50 * 50)
    cure = f"lower {arg.width} or {arg.depth}, or use smaller inputs"
    if (values := _cost(graph, inputs, WIDENING * width).values) > _MOST_VALUES:
        fault = f"a network of width {WIDENING * width:,} would hold {8e-9 * values:,.1f} GB"
        raise InputError("too-large", f"{fault}; {cure}")
    if (total := networks * seconds(width)) > _MOST_SECONDS and (free_width or free_networks):
        fault = f"sampling would take about {total / 60:,.0f} minutes of one core"
        raise InputError("too-large", f"{fault}; {cure}, or insist by giving both {arg.width} and {arg.samples}")
    return replace(design, width=width, networks=networks)


def _unit(node: Node, graph: Graph) -> int:
    """The channels that the layer takes together."""
    if isinstance(node.layer, sampled_layers.reshape):
        return math.prod(node.shape) // math.prod(graph[node.inputs[0]].shape)
    return getattr(node.layer, "head_size", None) or getattr(node.layer, "group_size", None) or 1


def _cost(graph: Graph, inputs: Array, width: int) -> Cost:
    channels, nanoseconds, values = [inputs.shape[-1]], 0.0, 0
    for node in graph[1:]:
        rows, before = len(inputs) * math.prod(node.shape), [channels[each] for each in node.inputs]
        shape, unit = graph[node.inputs[0]].shape, _unit(node, graph)
        channels.append(_channels(node.layer, shape, before, width, unit))
        size = rows * channels[-1]
        if isinstance(node.layer, layers.dense):
            size += rows * before[0]
            matrix = before[0] * width * is_explicit(rows, before[0], width)
            nanoseconds += 10 * size + (matrix * (4 + 0.15 * rows) if matrix else 0.33 * rows * size)
            values += matrix
        elif isinstance(node.layer, layers.attention) and node.layer.is_sampled:
            logits = size // unit * math.prod(shape)
            nanoseconds += 15 * size + logits * (25 + 0.3 * unit)
            size += 3 * logits
        elif isinstance(node.layer, Sliding) and (node.layer.is_sampled and not node.awaits_weights):
            size *= _taps(node.layer, shape)
            nanoseconds += size * (10 + 3 * unit)
            values += channels[-1] * unit * _taps(node.layer, shape) * (1 + len(inputs))
        elif isinstance(node.layer, layers.attention):  # With its queries and values.
            nanoseconds += size * (60 + 1.5 * min(rows, width) + 0.2 * rows)
            size = 6 * size + rows**2
        nanoseconds += 1000 + 4 * size
        values += size
    return Cost(1e-9 * (1000 + nanoseconds), values)


def _taps(layer: Sliding, shape: Shape) -> int:
    return math.prod(size for _, size in by_axis(shape, layer.size))


def _channels(layer: layers.Layer, shape: Shape, before: list[int], width: int, unit: int) -> int:
    is_tied = isinstance(layer, layers.attention) and not layer.is_sampled
    if is_tied or isinstance(layer, layers.dense | sampled_layers.embedding):
        return width
    if isinstance(layer, layers.conv | sampled_layers.conv_transpose):
        return before[0] * _taps(layer, shape) if layer.group_size is None else max(math.lcm(*before, unit), width)
    if isinstance(layer, sampled_layers.reshape):
        return max(before[0] // unit, 1)
    if isinstance(layer, _WIDENING_LAYERS):
        return before[0] * math.ceil(width / before[0])
    if isinstance(layer, layers.fourier):
        return before[0] * math.prod(min(length, 2 * layer.kmax + 1) for length in shape)
    if isinstance(layer, layers.flatten):
        return before[0] * math.prod(shape)
    return math.lcm(*before, unit) * (len(before) if isinstance(layer, layers.concat) else 1)
