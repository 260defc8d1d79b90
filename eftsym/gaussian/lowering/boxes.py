"""Boxes of two deviations and an angle. Their ends lie on grids, so that layers, blocks and runs share their fits."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.numerics.arithmetic import Array

_WIDEST, _WIDEST_IF_FREE, _NEAR, _FAR_WIDTHS = 3.0, 5.0, 3.0, (6.0, 12.0, 24.0)  # In octaves.
_REACH = 9.5  # Standard deviations.
_FINEST_GRID = 0.25
_SAME_SCALE = 2.0**-48
_LAYERS_WORTH_SHARING = 8

_RIGHT, _MOST_STEPS = 100, 8
_ACUTE = np.append(0, math.pi / 2 * 2 ** (np.arange(1 - _RIGHT, 0) / 2))
ANGLES = np.concatenate([_ACUTE, [math.pi / 2], math.pi - _ACUTE[::-1]]).tolist()
"""Where a box's angles may start and end: two to an octave, closing in on 0 and π. The others here are indices."""
STRAIGHT, NARROW = 2 * _RIGHT, _RIGHT - 8


class Scales(NamedTuple):
    """The deviations from 2^low to 2^high. Both are −∞ for the variance zero."""

    low: float
    high: float

    @property
    def octaves(self) -> float:
        return 0.0 if self.low == self.high else self.high - self.low

    def variances(self, positions: Array) -> Array:
        """At positions from −1 to 1."""
        return (2.0**self.low) ** 2 * np.exp2((1 + positions) * self.octaves)

    def positions(self, variances: Array) -> Array:
        if not self.octaves:
            return np.zeros(len(variances))
        return np.log2(variances / (2.0**self.low) ** 2) / self.octaves - 1

    def halves(self) -> list["Scales"]:
        middle = (self.low + self.high) / 2
        return [Scales(self.low, middle), Scales(middle, self.high)] if self.octaves else [self]

    @property
    def fewest_nodes(self) -> float:
        """With a chance of resolving it."""
        near = max(min(self.high, _NEAR) - max(self.low, -_NEAR), 0)
        return 7.5 + 6 * near + min(3 * (self.octaves - near), 24) if self.octaves else 1


ZERO = Scales(-math.inf, -math.inf)


class Box(NamedTuple):
    first: Scales
    second: Scales
    least_angle: float
    largest_angle: float

    @property
    def margin(self) -> float:
        """From the nearer of 0 and π."""
        return min(self.least_angle, math.pi - self.largest_angle)

    def angles(self, positions: Array) -> Array:
        return self.least_angle + (1 + positions) * ((self.largest_angle - self.least_angle) / 2)


@lru_cache(maxsize=64)
def free_octaves(activation: Activation) -> float:
    """Up to the deviation 2^this, no corner but one at 0 is within the Gaussian's reach, and σ is not 0 there."""
    places = [abs(float(corner.point)) for corner in activation.breakpoints if float(corner.point)]
    if not places:
        return math.inf if activation.is_complete else math.log2(activation.window / _REACH)
    central = [piece for piece in activation.resolved if float(piece.low) <= 0 <= float(piece.high)]
    return math.log2(min(places) / _REACH) if any(piece.expression != 0 for piece in central) else -math.inf


def covers(variances: Array, free: float, slack: float) -> list[list[Scales]]:
    """For each layer, the ranges that cover its positive variances. `free` is from `free_octaves`.

    Neighbouring layers share a range that is up to `slack` octaves wider than they need. A lone variance has a range
    to itself, which is far quicker to fit, unless many layers share a wider one.
    """
    octaves = [(math.log2(least) / 2, math.log2(largest) / 2) if largest else None for least, largest in variances]
    found: list[list[Scales]] = []
    while len(found) < len(octaves):
        if not (ends := octaves[len(found)]):
            found.append([])
            continue
        (low, high), count, narrowest = ends, 1, ends[1] - ends[0]
        for later in range(len(found) + 1, len(octaves)):
            if not (following := octaves[later]):
                break
            wider, narrowest = (
                (min(low, following[0]), max(high, following[1])),
                min(narrowest, following[1] - following[0]),
            )
            if wider[1] > free or wider[1] - wider[0] > min(narrowest + slack, 4 * narrowest, _WIDEST):
                break
            (low, high), count = wider, count + 1
        found += [_cover(low, high, free)] * count
    uses = Counter(scales for cover in found for scales in cover)
    for layer, (cover, ends) in enumerate(zip(found, octaves, strict=True)):
        if (
            ends
            and ends[1] - ends[0] <= _SAME_SCALE
            and not (ends[1] <= free and uses[cover[0]] >= _LAYERS_WORTH_SHARING)
        ):
            found[layer] = [Scales(ends[0], ends[0])]
    return found


def _cover(low: float, high: float, free: float) -> list[Scales]:
    is_free = high <= free
    if not is_free and low + 1 / 2 < free < high - 1 / 2:  # What no corner reaches is far easier to fit.
        edge = _FINEST_GRID * math.floor(free / _FINEST_GRID)
        below, above = _cover(low, edge - _FINEST_GRID / 2, free), _cover(edge, high, -math.inf)
        return [*below[:-1], below[-1]._replace(high=edge), above[0]._replace(low=edge), *above[1:]]
    grid = 2.0 ** math.floor(math.log2(max((high - low) / 3, _FINEST_GRID if is_free else _SAME_SCALE / 4)))
    start, end = grid * math.floor(low / grid), grid * (math.floor(high / grid) + 1)
    if end - start <= (_WIDEST_IF_FREE if is_free else _WIDEST):
        return [Scales(start, end)]
    middle = [max(math.floor(low), -_NEAR), min(math.floor(high) + 1, _NEAR)] if is_free else [-_NEAR, 0.0, _NEAR]
    edges = sorted({*(-edge for edge in _far_edges(-low)), *np.clip(middle, -_NEAR, _NEAR).tolist(), *_far_edges(high)})
    return [Scales(first, last) for first, last in pairwise(edges) if low < last and first <= high]


def _far_edges(reach: float) -> list[float]:
    """Far from the variance 1 most activations are close to a power of x, so wider ranges serve there."""
    width = next((each for each in _FAR_WIDTHS if reach < _NEAR + each), _FAR_WIDTHS[-1])
    return [_NEAR + width * step for step in range(2 + math.floor((reach - _NEAR) / width))] if reach >= _NEAR else []


def angle_ranges(low: int, high: int, to_the_ends: bool) -> Iterator[tuple[float, float]]:
    """Those that a fit may have if it is to cover these two, the most widely useful first."""
    if to_the_ends and min(high, STRAIGHT - low) <= NARROW:
        for end in range(NARROW, max(min(high, STRAIGHT - low), NARROW - 63) - 1, -_MOST_STEPS // 2):
            yield (0.0, ANGLES[end]) if high <= NARROW else (ANGLES[STRAIGHT - end], math.pi)
    if high - low <= _MOST_STEPS and low > 0 and high < STRAIGHT and ANGLES[low] < ANGLES[high]:
        yield ANGLES[low], ANGLES[high]
