"""What the reader finds: steps from signal to signal, in the order in which they ran."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from eftsym.network.layers import Layer
from eftsym.network.windows import Shape

Index = NDArray[np.int64]
_NUMBERS = count()


class NoRuleError(Exception):
    """An operation does something that no layer describes. Its text, if it has one, says what."""


@dataclass(eq=False)
class Space:
    """The entries of a signal, numbered in the order (examples, positions…, channels).

    An input, or what an unknown operation gives, is `loose` until a later operation shows which axes are which. Then
    `table` takes the numbers of its entries in memory to those.
    """

    examples: int
    shape: Shape
    channels: int
    loose: Shape | None = None
    table: Index | None = None

    @property
    def points(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.examples * self.points * self.channels

    def split(self, index: Index) -> tuple[Index, Index, Index]:
        """The example, point and channel of each. NumPy 2.4's `unravel_index` errs on large strided arrays."""
        points, channels = np.divmod(index, self.channels)
        examples, points = np.divmod(points, self.points)
        return examples, points, channels

    def like(self, shape: Shape | None = None, channels: int | None = None) -> "Space":
        return Space(self.examples, self.shape if shape is None else shape, channels or self.channels)


@dataclass(frozen=True, eq=False)
class Slot:
    """Numbers that a step uses, with their output channels along the first axis, of which it may use only `rows`.

    `name` is that of the parameter which they are a view of. It is None if they are computed, from `sources`.
    """

    view: Tensor
    name: str | None
    sources: frozenset[str]
    rows: Index | None = None

    @property
    def values(self) -> Tensor:
        return self.view if self.rows is None else self.view[self.rows]


@dataclass(eq=False)
class Step:
    """It has a `layer`, or a `fault`, or else it is the input or a piece of a layer that is not yet complete."""

    space: Space
    inputs: tuple["Step", ...] = ()
    layer: Layer | None = None
    module: str = ""
    """The innermost module that was running."""
    fault: str | None = None
    slots: dict[str, Slot] = field(default_factory=dict)
    """By their roles: weight, bias, gain."""
    fan_in: float = 1.0
    detail: Any = None
    """What the file that made it needs to go on with it."""
    derived: dict[Any, "Step"] = field(default_factory=dict)
    """Its slices and rearrangements, so that each is made once."""
    parts: list["Step"] = field(default_factory=list)
    """Fused weights count as these, each with some of the output channels."""
    is_used: bool = False
    mean_square: float = math.nan
    """Of the real tensor."""
    noise: float = 0.0
    """The relative variance that its random mask gives to that."""
    number: int = field(default_factory=lambda: next(_NUMBERS))

    def __lt__(self, other: "Step") -> bool:
        return self.number < other.number


def ancestry(ends: Iterable[Step], after: Step | None = None) -> list[Step]:
    """These and all that lead to them, in order. With `after`, only those that ran after it."""
    found, waiting = set[Step](), list(ends)
    while waiting:
        if (step := waiting.pop()) not in found and (after is None or after < step):
            found.add(step)
            waiting += step.inputs
    return sorted(found)
