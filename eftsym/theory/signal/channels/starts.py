"""The inputs of one sample: some of the real examples, or drawn ones."""

import math
from dataclasses import dataclass

import numpy as np

from eftsym.network.graph import Graph
from eftsym.network.sampled_layers import embedding
from eftsym.network.windows import Shape
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.channels.fresh import fresh, unit_normals
from eftsym.theory.signal.channels.sample import Sample, require_room


def embedding_of(graph: Graph) -> embedding | None:
    """If it has one, the network's inputs are token ids."""
    return next((node.layer for node in graph[1:2] if isinstance(node.layer, embedding)), None)


@dataclass(frozen=True, eq=False)
class RealInputs:
    """`values` have the shape (examples, positions…, channels). Token ids are one channel."""

    values: Array
    present: Array | None = None
    is_paired = False

    @property
    def examples(self) -> int:
        return len(self.values)

    def drawn(self, graph: Graph, count: int, sample: Sample) -> Array:
        """Each sample has examples of its own, so that the standard error counts their choice."""
        chosen = np.sort(sample.rng.choice(self.examples, count, replace=False))
        sample.present = None if self.present is None else self.present[chosen]
        table = embedding_of(graph)
        return _vectors(self.values[chosen, ..., 0], table, sample) if table else self.values[chosen]


@dataclass(frozen=True)
class DrawnInputs:
    """Pairs of examples with this `correlation`. `channels` is None for infinitely many."""

    positions: Shape
    channels: int | None
    examples: int
    variance: float
    correlation: float
    position_correlation: float
    is_paired = True

    def drawn(self, graph: Graph, count: int, sample: Sample) -> Array:
        pairs, points, rng = -(-count // 2), math.prod(self.positions), sample.rng
        if table := embedding_of(graph):
            return _vectors(self._ids(pairs, points, rng)[:count].reshape(count, *self.positions), table, sample)
        rows, channels = 2 * pairs * (points + 1), self.channels or sample.channels
        require_room(rows * channels, "drawn inputs")
        if self.channels is None and rows <= channels:  # They are then exactly uncorrelated.
            noise = fresh(fresh(math.sqrt(rows) * np.eye(rows), channels, rng), channels, rng)
        else:
            noise = rng.standard_normal((rows, channels)) if self.channels else unit_normals(rng, rows, channels)
        noise, shared = noise.reshape(pairs, 2, points + 1, channels), self.position_correlation
        found = math.sqrt(shared) * noise[:, :, :1] + math.sqrt(1 - shared) * noise[:, :, 1:]
        found[:, 1] = self.correlation * found[:, 0] + math.sqrt(1 - self.correlation**2) * found[:, 1]
        return math.sqrt(self.variance) * found.reshape(2 * pairs, *self.positions, channels)[:count]

    def _ids(self, pairs: int, points: int, rng: np.random.Generator) -> Array:
        """Two positions hold the same token, and so do two examples, as often as their correlations say."""
        ids = -1.0 - np.arange(2 * pairs * (1 + points)).reshape(pairs, 2, -1)
        shared, own = ids[..., :1], ids[..., 1:]
        ids = np.where(rng.random(own.shape) < math.sqrt(self.position_correlation), shared, own)
        ids[:, 1] = np.where(rng.random((pairs, points)) < self.correlation, ids[:, 0], ids[:, 1])
        return ids.reshape(-1, points)


Inputs = RealInputs | DrawnInputs


def _vectors(ids: Array, table: embedding, sample: Sample) -> Array:
    """They have the covariance of one-hot inputs of mean square 1."""
    known, places = np.unique(ids, return_inverse=True)
    vectors = unit_normals(sample.rng, len(known), sample.channels) * (known != table.padding)[:, None]
    return vectors[places.reshape(ids.shape)]
