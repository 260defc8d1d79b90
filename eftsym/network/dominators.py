"""Where the branches of a graph part. A node is anything that sorts after its inputs."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar


class _Ordered(Protocol):
    def __lt__(self, other: Any, /) -> bool: ...


_Node = TypeVar("_Node", bound=_Ordered)


def parting(ends: Iterable[_Node], dominators: Mapping[_Node, _Node | None]) -> _Node | None:
    """The last node that every path to each of `ends` passes."""
    left = set(ends)
    while len(left) > 1:
        last = max(left)
        if (before := dominators[last]) is None:
            return None
        left = left - {last} | {before}
    return next(iter(left), None)


def dominators_of(inputs: Mapping[_Node, Iterable[_Node]]) -> dict[_Node, _Node | None]:
    """For each node, the last one before it that every path to it passes. The nodes come in their order.

    >>> dominators_of({0: [], 1: [0], 2: [1], 3: [1, 2], 4: [], 5: [3, 4]})
    {0: None, 1: 0, 2: 1, 3: 1, 4: None, 5: None}
    """
    found: dict[_Node, _Node | None] = {}
    for node, own in inputs.items():
        found[node] = parting(own, found)
    return found
