"""What a caller tells the Dual about a matrix of pairs, and what it gets back."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from eftsym.codegen.gram_layers import Sequel
from eftsym.numerics.arithmetic import Array

LAYERS_AT_ONCE = 32
"""A fused kernel takes this many, so that their data stay in the processor's cache."""

SET_UP = threading.RLock()
"""Guards the work that fills shared caches, some of it at a precision that Arb keeps for the whole process."""


@dataclass(frozen=True, eq=False)
class Job:
    """`pairs` in `blocks` are to cross layers, each of which is the activation and then the `sequel`.

    The arrays have an entry for each layer. `variances` holds the least positive one and the largest that enter it.
    Errors count beside E σ² plus the `floor`. The sequel leaves a gap g at no more than `offset` + `factor`·g.
    """

    sequel: Sequel
    pairs: int
    blocks: int
    variances: Array
    has_zero: bool
    floors: Array
    offsets: Array
    factors: Array
    is_tabulated: bool = False
    """Then even the least gaps must keep their own digits."""


@dataclass(frozen=True, eq=False)
class Side:
    """The rows or the columns of a block: for each layer, their variances, their E σ², and the sequel's features."""

    variances: Array
    squares: Array
    features: Array
    derived: dict[Any, Array] = field(default_factory=dict)
    """What a method makes of them, for the next block that has this side."""

    def taken(self, members: Array) -> "Side":
        return Side(self.variances.take(members, 1), self.squares.take(members, 1), self.features.take(members, 2))


class Lowered(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def keeps_equal_pairs(self) -> bool:
        """Whether it is exact where two inputs are the same, and gains nothing from NaN."""

    def through(self, rows: Side, columns: Side, state: list[Array]) -> Iterator[None]:
        """Moves the gaps, and the tangents if any, in place. Yields wherever the work may be abandoned.

        A pair whose gap is NaN is not wanted. The result depends on the block and the job, and never on a cache.
        If `rows` is `columns`, the state is symmetric but for NaN.
        """


def nearer_end(gaps: Any) -> tuple[Any, Any]:
    """1 − |u|, and whether u is negative. A gap is 1 − u; or, to keep the digits near u = −1, it is −(1 + u)."""
    sizes = abs(gaps)
    return np.maximum(np.minimum(sizes, 2 - sizes), 0.0), np.signbit(gaps) | (gaps > 1)


def correlations(gaps: Array) -> Array:
    values = 1 - np.abs(gaps)
    return values if gaps.min() > 0 else np.where(np.signbit(gaps), -values, values)
