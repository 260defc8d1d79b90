"""A description unrolled into single operations, each with its shape. All that can be wrong with it is found here."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.network import layers, sampled_layers
from eftsym.network.arguments import is_symbolic
from eftsym.network.layers import Layer
from eftsym.network.windows import Shape, as_shape, shape_after, sized

_NAME_LENGTH = 60
_PLACES_SHOWN = 4
_OTHER_CURES: dict[type[Layer], str] = {
    layers.dropout: ", or move dropout() after act()",
    layers.flatten: ", or move flatten() after act()",
    layers.concat: ", or move act() into each branch",
}
_WITH_A_RULE: dict[type[Layer], str] = {
    layers.attention: "attention(scaling='tied')",
    sampled_layers.max_pool: "avg_pool()",
    sampled_layers.batch_norm: "layer_norm()",
    sampled_layers.group_norm: "layer_norm()",
    sampled_layers.embedding: "dense() of one-hot inputs",
}
_FIRST = layers.inputs, sampled_layers.embedding
_SAMPLERS = "propagate and verify take it as it is, by sampling"


@dataclass(frozen=True)
class Node:
    """One operation on the outputs of earlier nodes. Node 0 is the input.

    A `Mixing` layer stands for its map of the positions alone; its weights are the next node. A `Join` stands for the
    joining alone, and has an input for each branch. The usual attention has three: its queries, keys and values.
    """

    layer: Layer
    inputs: tuple[int, ...]
    shape: Shape
    name: str
    """What the user wrote: conv(3) for both of its nodes, and residual for the sum."""
    is_gaussian: bool = False
    is_centred: bool = False
    """Whether its mean over the channels is 0 whatever the input."""
    is_uniform: bool = True
    """Whether all its channels have the same law."""
    source: int = 0
    """The earliest weights, or the input, whose channels reach it without passing other weights."""
    starts_block: bool = False
    """Whether it is the first of a repetition."""
    has_even_means: bool = True
    """Whether all its channels have the same expectation, if not the same law."""
    is_flat: bool = False
    """Whether it has no positions left, whatever the input."""
    awaits_weights: bool = False
    """Whether the next node is its weights. A grouped convolution holds its own."""
    is_sampled: bool = False
    """Whether it, or a node before it, has no Gaussian rule. The flags on the channels' law then mean nothing."""


Graph = tuple[Node, ...]
"""Each node comes after its inputs, and the last is the output."""


def unrolled(network: Layer, shape: Shape | None, may_sample: bool = False) -> Graph:
    """For inputs with these positions. With None, shapes are not checked, and no block is repeated more than twice.

    What has no Gaussian rule is refused, unless the caller `may_sample`.

    >>> from eftsym.network.layers import act, conv, global_pool, serial
    >>> [(node.name, node.shape) for node in unrolled(serial(conv(3, 2), act(), global_pool()), (8, 6))]
    [('input', (8, 6)), ('conv(3, stride=2)', (4, 3)), ('conv(3, stride=2)', (4, 3)), ('act()', (4, 3)), \
('global_pool()', ())]
    """
    if _unrolled_count(network, shape is not None) > limits.NETWORK_LAYERS:
        fault = f"with its repeats unrolled, a network may have {limits.NETWORK_LAYERS:,} layers at most"
        raise InputError("too-large", f"{fault}; repeat fewer times")
    builder = Builder(shape, may_sample)
    builder.through(network, 0)
    return tuple(builder.nodes)


def _repetitions(layer: layers.repeat, has_shapes: bool) -> int:
    # A third repetition takes the kind of signal that the second took.
    times = layer.times if has_shapes else 2 if is_symbolic(layer.times) else min(layer.times, 2)
    return times * bool(layer.steps)


def _unrolled_count(layer: Layer, has_shapes: bool) -> int:
    if not isinstance(layer, layers.Compound):
        return 1
    inside = sum(_unrolled_count(step, has_shapes) for step in layer.steps)
    return 1 + inside * (_repetitions(layer, has_shapes) if isinstance(layer, layers.repeat) else 1)


class Builder:
    """Adds nodes to a graph, one layer at a time."""

    def __init__(self, shape: Shape | None, may_sample: bool) -> None:
        self.nodes = [Node(layers.identity(), (), shape or (), "input", is_uniform=False, has_even_means=False)]
        self._has_shapes, self._may_sample, self._path = shape is not None, may_sample, list[str]()
        self._may_come_first: tuple[type[Layer], ...] = _FIRST
        self._class_tokens = 0
        # Exact numbers are slow to check and to print, and a repeat brings the same ones many times.
        self._name, self._scale, self._weights = cache(str), cache(layers.scale), cache(lambda layer: layer.weights)

    def through(self, layer: Layer, at: int) -> int:
        """The node that holds the layer's output."""
        if isinstance(layer, _FIRST) and (len(self.nodes) > 1 or not isinstance(layer, self._may_come_first)):
            raise self._refusal("bad-layer", layer, "it must come once, before every other layer, and in no branch")
        if not isinstance(layer, layers.serial | layers.repeat) and type(layer) is not layers.identity:
            self._may_come_first = (sampled_layers.embedding,) if isinstance(layer, layers.inputs) else ()
        if isinstance(layer, layers.identity):
            return at
        if isinstance(layer, layers.serial):
            return self._in_order(layer, at)
        if isinstance(layer, layers.repeat):
            return self._repeated(layer, at)
        if isinstance(layer, layers.residual):
            with self._inside("residual"):
                end = self._in_order(layer, at)
            ends = [
                each if factor == 1 else self.through(self._scale(factor), each)
                for each, factor in ((at, layer.skip), (end, layer.branch))
            ]
            return self.joined(layers.add(layers.identity(), layers.identity()), at, ends, layer)
        if isinstance(layer, layers.Join):
            ends = []
            for number, branch in enumerate(layer.steps, 1):
                with self._inside(f"branch {number} of {type(layer).__name__}"):
                    ends.append(self.through(branch, at))
            return self.joined(layer.with_branches(*[layers.identity()] * len(ends)), at, ends, layer)
        if isinstance(layer, layers.attention) and layer.is_sampled:
            return self.attended(layer, [self.through(each, at) for each in layer.projections])
        return self._single(layer, at, self._name(layer))

    def _in_order(self, layer: layers.Compound, at: int) -> int:
        for number, step in enumerate(layer.steps, 1):
            with self._inside(f"step {number}"):
                at = self.through(step, at)
        return at

    def _repeated(self, layer: layers.repeat, at: int) -> int:
        for number in range(1, 1 + _repetitions(layer, self._has_shapes)):
            first = len(self.nodes)
            with self._inside(f"repetition {number:,}"):
                at = self._in_order(layer, at)
            if first < len(self.nodes):
                self.nodes[first] = replace(self.nodes[first], starts_block=True)
        return at

    def attended(self, layer: layers.attention, ends: list[int]) -> int:
        """From the nodes of the queries, the keys and the values."""
        if not (layer.head_size or self.nodes[ends[0]].is_centred or self.nodes[ends[1]].is_centred):
            fault = "its queries and keys both have a mean, so that the logits of infinite heads are infinite"
            raise self._refusal("bad-layer", layer, f"{fault}; give it a head_size")
        added = math.prod(self.nodes[ends[0]].shape) - math.prod(self.nodes[0].shape)
        if layer.padded and self._has_shapes and added not in (0, self._class_tokens):
            raise self._refusal("shape", layer, "padded needs the inputs' own positions, and those have changed here")
        first, end = len(self.nodes), self._single(layer, ends[0], self._name(layer))
        self.nodes[first] = replace(self.nodes[first], inputs=tuple(ends))
        return end

    def _single(self, layer: Layer, at: int, name: str) -> int:
        has_weights = isinstance(layer, layers.Mixing) and getattr(layer, "group_size", None) is None
        weights = self._weights(layer) if has_weights else None
        node = replace(
            self.nodes[at], layer=layer, inputs=(at,), name=name, starts_block=False, awaits_weights=bool(weights)
        )
        if layer.is_sampled:
            node = replace(node, is_gaussian=False, is_sampled=self._without_rule(layer))
        if isinstance(layer, layers.dense | sampled_layers.embedding) or (
            isinstance(layer, layers.scale) and layer.c == 0
        ):
            fresh = len(self.nodes)
            node = replace(node, is_gaussian=True, is_centred=True, is_uniform=True, has_even_means=True, source=fresh)
        elif isinstance(layer, layers.act):
            if not node.is_gaussian:
                before = "the input" if not at else f"the output of {self.nodes[at].name}"
                fault = f"it needs a Gaussian, which {before} is not; put dense() before act()"
                fault += _OTHER_CURES.get(type(self.nodes[at].layer), "")
                node = replace(node, is_sampled=self._sampled("not-gaussian", layer, fault))
            node = replace(node, is_gaussian=False, is_centred=False)
        elif isinstance(layer, layers.layer_norm):
            node = replace(node, is_centred=True)
        elif isinstance(layer, layers.dropout):
            node = replace(node, is_gaussian=node.is_gaussian and layer.p == 0)
        elif isinstance(layer, layers.Mixing):
            node = self._mixed(layer, node)
        self.nodes.append(node)
        return self._single(weights, len(self.nodes) - 1, name) if weights else len(self.nodes) - 1

    def _mixed(self, layer: layers.Mixing, node: Node) -> Node:
        if isinstance(layer, layers.flatten) and not node.is_flat:  # Each position brings a law of its own.
            node = replace(node, is_gaussian=False, is_uniform=False, has_even_means=_all_average_zero([node]))
        is_flat = node.is_flat or isinstance(layer, layers.flatten | layers.global_pool | sampled_layers.take)
        node = replace(node, is_flat=is_flat and not isinstance(layer, sampled_layers.reshape))
        self._class_tokens += layer.tokens if isinstance(layer, sampled_layers.class_token) else 0
        if self._has_shapes and _deals_channels(layer, node.shape) and not node.is_uniform:
            fault = "it deals out channels that are not all alike, as the inputs' or those after flatten() or concat()"
            raise self._refusal("shape", layer, f"{fault}; put dense() before it, or fold the inputs with {arg.shape}")
        try:
            return replace(node, shape=shape_after(layer, node.shape)) if self._has_shapes else node
        except InputError as error:
            raise self._refusal(error.cause, layer, error.message) from None

    def joined(self, layer: layers.Join, start: int, ends: list[int], written: Layer) -> int:
        """The node that joins the `ends` of branches, which part at `start`."""
        branches, is_sum = [self.nodes[end] for end in ends], isinstance(layer, layers.add)
        is_sampled = any(each.is_sampled for each in branches) or (layer.is_sampled and self._without_rule(written))
        if len(shapes := dict.fromkeys(each.shape for each in branches)) > 1:
            fault = f"its branches end with {' and '.join(map(sized, shapes))} positions"
            cure = "give them the same strides and pools, as in add(conv(1, stride=2), conv(3, stride=2))"
            if isinstance(layer, layers.concat) or len(shapes.keys() - {()}) > 1:
                raise self._refusal("shape", written, f"{fault}; {cure}")
            is_sampled = self._sampled("shape", written, f"{fault}; {cure}")  # A pooled branch serves every position.
        if not isinstance(layer, layers.concat):
            if sum(each.source <= start for each in branches) > 1:
                fault = "its branches are not independent, since they share their last weights"
                is_sampled = self._sampled("not-independent", written, f"{fault}; put dense() in a branch")
            # The mean of a product over the channels is the product of the means, unless both vary with the channel.
            if sum(not (each.has_even_means if is_sum else each.is_uniform) for each in branches) > 1:
                fault = "two of its branches have channels that are not all alike, as after concat() or flatten()"
                is_sampled = self._sampled("not-independent", written, f"{fault}; end a branch with dense()")
        is_centred = (any if isinstance(layer, layers.multiply) else all)(each.is_centred for each in branches)
        has_even_means = all(each.has_even_means for each in branches)
        node = Node(
            layer,
            tuple(ends),
            max(shapes),
            type(written).__name__,
            is_gaussian=is_sum and all(each.is_gaussian for each in branches),
            is_centred=is_centred,
            is_uniform=not isinstance(layer, layers.concat) and all(each.is_uniform for each in branches),
            source=min(each.source for each in branches),
            has_even_means=_all_average_zero(branches) if isinstance(layer, layers.concat) else has_even_means,
            is_flat=(all if is_sampled else any)(each.is_flat for each in branches),
            is_sampled=is_sampled,
        )
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _without_rule(self, layer: Layer) -> bool:
        other = _WITH_A_RULE.get(type(layer))
        return self._sampled("no-rule", layer, "it has no Gaussian rule" + (f", unlike {other}" if other else ""))

    def _sampled(self, cause: str, layer: Layer, fault: str) -> bool:
        if not self._may_sample:
            raise self._refusal(cause, layer, f"{fault}. But {_SAMPLERS}")
        return True

    @contextmanager
    def _inside(self, place: str) -> Iterator[None]:
        self._path.append(place)
        yield
        self._path.pop()

    def _refusal(self, cause: str, layer: Layer, fault: str) -> InputError:
        text = str(layer)
        shown = text if len(text) <= _NAME_LENGTH else f"{text[:_NAME_LENGTH]}…"
        path = self._path
        if len(path) > 2 * _PLACES_SHOWN + 1:
            path = [*path[:_PLACES_SHOWN], "…", *path[-_PLACES_SHOWN:]]
        return InputError(cause, f"{shown}, at {' > '.join(path) or 'the start'}: {fault}")


def _deals_channels(layer: Layer, shape: Shape) -> bool:
    return isinstance(layer, sampled_layers.reshape) and math.prod(shape) == 1 < math.prod(as_shape(layer.positions))


def _all_average_zero(nodes: list[Node]) -> bool:
    """Whether each single channel has the expectation 0. A centred signal's may only cancel one another."""
    return all(each.is_centred and each.has_even_means for each in nodes)
