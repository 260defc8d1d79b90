"""A whole network, checked when it is built."""

from collections.abc import Sequence
from itertools import groupby
from typing import SupportsFloat

from eftsym.network.layers import Layer, act, dense, repeat, serial


class Network(serial):
    """Steps from the inputs, which are not Gaussian, to the output."""

    def __init__(self, *steps: Layer) -> None:
        super().__init__(*steps)
        self.gives_gaussian(False)

    @property
    def depth(self) -> int:
        return self.count(act)

    def __str__(self) -> str:
        return ", ".join(map(str, self.steps))


def plain_stack(depth: int, hidden: dense | None = None, first: dense | None = None) -> Network:
    """`hidden` follows each activation. It is also the first layer, unless that is given.

    >>> print(plain_stack(3))
    dense(), repeat(3, act(), dense())
    """
    hidden = hidden or dense()
    return Network(first or hidden, repeat(depth, act(), hidden))


def stack_by_layer(cw: Sequence[SupportsFloat], cb: Sequence[SupportsFloat]) -> Network:
    """The plain stack with a value for each dense layer, the input's first.

    >>> print(stack_by_layer([1, 2, 2], [0, 0.5, 0.5]))
    dense(cw=1, cb=0), repeat(2, act(), dense(cw=2, cb=0.5))
    """
    first, *hidden = zip(cw, cb, strict=True)
    return Network(dense(*first), *(repeat(len(list(run)), act(), dense(*scales)) for scales, run in groupby(hidden)))
