"""Extrapolation by a polynomial."""

import math
from collections.abc import Sequence


def weights_at_zero(nodes: Sequence[float]) -> list[float]:
    """What multiplies the value at each node, in the value at 0 of the polynomial through them all.

    >>> weights_at_zero([1, 2, 3])
    [3.0, -3.0, 1.0]
    """
    return [math.prod(other / (other - node) for other in nodes if other != node) for node in nodes]
