"""The pairs of two blocks of inputs, on their way through the layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like, on_host
from eftsym.theory.gram.inputs import Inputs

LAYERS_AT_ONCE = 32
"""A fused kernel takes this many, so that their data stay in the processor's cache."""


@dataclass
class Block:
    """`gaps` are those of `codegen.gram_tiles`, and `tangents` the NTK over the two deviations.

    Only the first `shape` pairs are wanted, and on the diagonal only their upper triangle.
    """

    first: Inputs
    second: Inputs
    row: int
    column: int
    gaps: Array
    tangents: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.first.size(self.row), self.second.size(self.column)

    @property
    def is_diagonal(self) -> bool:
        return self.first is self.second and self.row == self.column

    @property
    def state(self) -> list[Array]:
        return [self.gaps] if self.tangents is None else [self.gaps, self.tangents]

    def equal_pairs(self) -> tuple[Array, Array]:
        """At layer 0, where the two inputs are the same."""
        zeros = on_host(np.flatnonzero(self.gaps.view(np.int64) == 0))  # Not −0, which is opposite.
        i, j = np.divmod(zeros, self.gaps.shape[1])
        same = self.first.variances(self.row)[0, i] == self.second.variances(self.column)[0, j]
        return i[same], j[same]

    def finish_equal_pairs(self, equal: tuple[Array, Array]) -> None:
        self.gaps[equal] = 0
        if self.tangents is not None:
            diagonal = self.first.tangents[self.first.members(self.row)[equal[0]]]
            self.tangents[equal] = arrays_like(self.tangents).asarray(diagonal)


class Method(Protocol):
    @property
    def name(self) -> str: ...

    def advance(self, block: Block) -> Iterator[None]:
        """Takes the block from layer 0 to the last, and yields wherever the work may be abandoned."""


def correlations(gaps: Array) -> Array:
    values = 1 - np.abs(gaps)
    return np.where(np.signbit(gaps), -values, values) if gaps.min() <= 0 else values


def nearer_end(gaps: Any) -> tuple[Any, Any]:
    """1 − |u|, and whether u is negative, for one gap or for an array."""
    sizes = abs(gaps)
    return np.maximum(np.minimum(sizes, 2 - sizes), 0.0), np.signbit(gaps) | (gaps > 1)
