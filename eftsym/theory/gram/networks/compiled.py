"""A network with a method for each activation: how a block of inputs is packed for its program, and run."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from eftsym.codegen.description import PACK
from eftsym.gaussian.job import Cell
from eftsym.network import layers
from eftsym.network.graph import Graph
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like
from eftsym.symbolic.nodes import constants_of
from eftsym.theory.gram.networks import stored
from eftsym.theory.gram.networks.layout import everything, rounded_up
from eftsym.theory.gram.networks.program import Program, Stage, aligned

Facts = dict[int, Any]
"""What some inputs bring to each node, with the inputs along the last axis but one: an activation's `Points`, or an
array of features. Attention's weights have the inputs first."""

Methods = Mapping[int, Cell | stored.TiledActivation]


class Side(NamedTuple):
    """Some inputs, of which the first so many are `wanted`, and their features for each stage."""

    facts: Facts
    wanted: int
    packs: list[Array]


class Compiled:
    """`nudge` shrinks every C_W for the pairs and not for the variances, which imitates an error in each layer."""

    def __init__(self, graph: Graph, program: Program, methods: Methods, rounding: float, nudge: float = 0.0) -> None:
        self.graph, self.program, self._methods, self._rounding, self._nudge = graph, program, methods, rounding, nudge
        windows = (each for stage in program.stages for each in stage.layout.segment.windows.items())
        self._taps = {node: math.prod(sum(reach) + 1 for reach in window) for node, window in windows}

    def side(self, facts: Facts, count: int, side: int) -> Side:
        """For the rows (0) or the columns (1) of a block."""
        kept = {node: facts[node] for stage in self.program.stages for node in stage.stores if node in facts}
        return Side(kept, count, [self.packed(stage, facts, side) for stage in self.program.stages])

    def packed(self, stage: Stage, facts: Facts, side: int) -> Array:
        layout, count, length = stage.layout, self.program.block[side], stage.layout.segment.lengths[-1]
        planes, size, parts = math.prod(layout.segment.lengths[:2]), 3 * len(stage.steps), []
        for step in stage.steps:
            constants = (
                [] if side else [self._rounding, *(each for node in step.nodes for each in self._constants(node))]
            )
            features = [self._features(node, facts, side) for node in step.nodes if node in facts]
            number, start = sum(map(len, features)), rounded_up(size + len(constants), PACK)
            parts.append((size, start, number, constants, features))
            size = start + number * planes * (layout.width if side else count * length)
        pack = aligned(size)
        for place, (at, start, number, constants, features) in enumerate(parts):
            pack[3 * place : 3 * place + 3], pack[at : at + len(constants)] = (at, start, number), constants
            if number and side:
                lanes = pack[start : start + number * planes * layout.width].reshape(planes, number, -1)
                lanes[:, :, : layout.margin] = lanes[:, :, layout.margin + length * count :] = 0
                own = lanes[:, :, layout.margin : layout.margin + length * count].reshape(planes, number, length, count)
                np.concatenate(
                    [each.reshape(-1, count, planes, length) for each in features], out=own.transpose(1, 3, 0, 2)
                )
            elif number:
                scalars = pack[start : start + number * planes * count * length].reshape(count, -1, number)
                np.concatenate(features, out=scalars.transpose(2, 0, 1))
        return pack

    def _constants(self, node: int) -> list[float]:
        given, taps = constants_of(self.graph[node].layer), self._taps.get(node - 1, 1)
        # A step only sums its window. The weights that follow it take the mean, at no cost.
        factors = {"cw": (1 - self._nudge) / taps, "weight_rate": 1 / taps}
        own = [value * factors.get(name, 1) for name, value in given.items()]
        return [*own, *(self._methods[node].constants if node in self._methods else ())]

    def _features(self, node: int, facts: Facts, side: int) -> Array:
        method = self._methods.get(node)
        assert not isinstance(method, stored.TiledActivation)
        return method.features(facts[node], side) if method else facts[node]

    def on_store(self, stage: Stage, node: int, work: Array, left: Side, right: Side) -> Iterator[None]:
        """Applies a layer whose transfer only copied its input."""
        layer, method, store = self.graph[node].layer, self._methods.get(node), work[stage.stores[node] :]
        if all(load.source == node for load in stage.layout.segment.loads if load.node == node):
            return
        if isinstance(layer, layers.attention):
            stored.attend(store, stage.layout, left.facts[node], right.facts[node])
        elif isinstance(layer, layers.fourier):
            stored.keep_modes(store, stage.layout, layer)
        elif isinstance(method, stored.TiledActivation):
            yield from method.move(
                store, stage.layout, (left.facts[node], right.facts[node]), (left.wanted, right.wanted)
            )

    def through(self, left: Side, right: Side, work: Array, found: list[Array]) -> Iterator[None]:
        """Appends K, and Θ if it is carried, each of the shape (rows, columns, positions, positions)."""
        for stage, *packs in zip(self.program.stages, left.packs, right.packs, strict=True):
            for node in stage.stores:
                yield from self.on_store(stage, node, work, left, right)
            self.program.run(stage, packs[0], packs[1], work)
            yield
        (start,) = stage.stores.values()
        layout, store = stage.layout, work[start : start + stage.layout.stored]
        if layout.segment.cells == 1:  # A copy of whole rows is far quicker than one by index.
            found += [
                *store.reshape(-1, layout.parts, layout.half, 1, 1)[:, :, : layout.block.columns].swapaxes(0, 1).copy()
            ]
        else:
            found += [*store[arrays_like(work).asarray(everything(layout))]]
