"""One sample of channels in a graph whose layers are still being chosen, each from the signal that reaches it."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.network.graph import Node
from eftsym.network.layers import Layer, act
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.channels.fresh import random_signs, unit_normals
from eftsym.theory.signal.channels.runs import Following, Walk
from eftsym.theory.signal.channels.sample import passed
from eftsym.theory.signal.channels.sizes import afforded
from eftsym.theory.signal.channels.starts import Inputs


class Balance(Walk):
    """A signal is computed when it is first asked for. An `unknown` node gives noise as large as its inputs."""

    def __init__(
        self, nodes: list[Node], unknown: Collection[int], activation_of: Callable[[act], Activation], inputs: Inputs
    ) -> None:
        graph = tuple(nodes)
        sample, start = Following(graph, activation_of, inputs).started(0, afforded(graph, inputs.examples, runs=1))
        super().__init__(graph, sample)
        self._unknown, self._signals = unknown, {0: start}

    @property
    def graph(self) -> tuple[Node, ...]:
        return self._graph

    def change(self, index: int, layer: Layer) -> None:
        self._graph = (*self._graph[:index], replace(self._graph[index], layer=layer), *self._graph[index + 1 :])
        stale = {index}
        for later in range(index, max(self._signals) + 1):
            if later in stale or stale.intersection(self._graph[later].inputs):
                stale.add(later)
                self._signals.pop(later, None)

    def signal(self, index: int) -> Array:
        waiting = [index]
        while waiting:
            if missing := [each for each in self._graph[waiting[-1]].inputs if each not in self._signals]:
                waiting += missing
            elif (ready := waiting.pop()) not in self._signals:
                self._signals[ready] = self._computed(ready)
        return self._signals[index]

    def variance(self, index: int) -> float:
        values = self.signal(index)
        return float(np.vdot(values, values)) / values.size

    def gradients(self, output: int) -> dict[int, float]:
        """Squared norms, over that of white noise at `output`. No unknown node may lead there."""
        noise = random_signs(self._sample.rng, *self.signal(output).shape)
        return {index: float(np.vdot(each, each)) / noise.size for index, each in self.backwards(output, noise)}

    def _computed(self, index: int) -> Array:
        node, sample = self._graph[index], self._sample
        if index in self._unknown:
            size = math.sqrt(np.mean([self.variance(each) for each in node.inputs] or 1))
            return size * unit_normals(sample.rng, len(self._signals[0]), *node.shape, sample.channels)
        sample.may_be_sparse = not self._graph[node.inputs[0]].source
        image, self._backs[index] = passed(node.layer, sample, *(self._signals[each] for each in node.inputs))
        return image
