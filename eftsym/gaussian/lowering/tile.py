"""A rectangle of pairs about to cross one layer, and the kernels that move some of them."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from eftsym.codegen.description import PACK
from eftsym.codegen.gram_layers import Sequel, sequel_kernel
from eftsym.codegen.gram_series import fit_kernel
from eftsym.gaussian.lowering.boxes import ANGLES, STRAIGHT, ZERO, Scales
from eftsym.gaussian.lowering.fits import Fit, Request, weights
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like
from eftsym.runtime.gram import chebyshev_features, compiled_kernel, layer_kernel, survey


class Inputs(NamedTuple):
    """The rows or the columns of a tile. `ranges` cover their variances."""

    variances: Array
    squares: Array
    features: Array
    ranges: list[Scales]

    def parts(self) -> Iterator[tuple["Inputs", slice, Array]]:
        """For each range that has inputs: the whole packs that hold them, their place, and NaN for the others there."""
        bounds = [0.0, *((2.0**each.low) ** 2 for each in self.ranges[1:])] if self.ranges != [ZERO] else [math.inf]
        places = np.searchsorted(bounds, self.variances)
        for place in np.flatnonzero(np.bincount(places)).tolist():
            members = np.flatnonzero(places == place)
            at = slice(members[0] // PACK * PACK, members[-1] // PACK * PACK + PACK)
            is_member, features = places[at] == place, np.ascontiguousarray(self.features[:, at])
            variances, squares = (np.where(is_member, each[at], each[members[0]]) for each in self[:2])
            part = Inputs(variances, squares, features, [[ZERO, *self.ranges][place]])
            yield part, at, np.where(is_member, 0.0, np.nan)


@dataclass(frozen=True, eq=False)
class Tile:
    """Only the pairs whose angles lie from ANGLES[low] to ANGLES[high] are moved. `state` is written in place."""

    rows: Inputs
    columns: Inputs
    sequel: Sequel
    floor: float
    angles: Array
    state: list[Array]
    low: int = 0
    high: int = STRAIGHT

    @property
    def limits(self) -> tuple[float, float]:
        return ANGLES[self.low], ANGLES[self.high] if self.high < STRAIGHT else math.inf

    @property
    def is_wanted(self) -> Array:
        return (self.limits[0] <= self.angles) & (self.angles < self.limits[1])

    @property
    def margin(self) -> float:
        """From the nearer of 0 and π."""
        return ANGLES[min(self.low, STRAIGHT - self.high)]

    @property
    def is_single(self) -> bool:
        """Whether each side lies in one range."""
        return len(self.rows.ranges) == len(self.columns.ranges) == 1

    @property
    def octaves(self) -> float:
        return max(self.rows.ranges[0].octaves, self.columns.ranges[0].octaves)

    def between(self, low: int, high: int) -> "Tile":
        return Tile(self.rows, self.columns, self.sequel, self.floor, self.angles, self.state, low, high)

    @cached_property
    def surveyed(self) -> tuple["Tile", int, float]:
        """The tile with the narrowest limits that keep its pairs; how many those are; and their largest |u|."""
        count, least, largest = survey(self.angles, *self.limits)
        low, high = min(bisect_right(ANGLES, least), STRAIGHT) - 1, min(bisect_right(ANGLES, largest), STRAIGHT)
        return self.between(low, high), count, max(math.cos(least), -math.cos(largest)) if count else 0.0

    def halved(self) -> "Tile":
        rows, columns = (side._replace(ranges=side.ranges[0].halves()) for side in (self.rows, self.columns))
        return replace(self, rows=rows, columns=columns)

    def parts(self) -> Iterator["Tile"]:
        """A copy for each two ranges that have pairs to move. It is written back when the next one is asked for."""
        xp, every = arrays_like(self.angles), product(self.rows.parts(), self.columns.parts())
        for (rows, down, row_mask), (columns, across, column_mask) in every:
            angles = self.angles[down, across] + xp.asarray(column_mask)
            angles += xp.asarray(row_mask[:, None])
            state: list[Array] = []
            tile = Tile(rows, columns, self.sequel, self.floor, angles, state, self.low, self.high)
            if tile.surveyed[1]:  # Only then is the state worth copying.
                state += [xp.ascontiguousarray(part[down, across]) for part in self.state]
                yield tile
                for whole, part in zip(self.state, state, strict=True):
                    whole[down, across] = part

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The last ones of every kernel that moves pairs."""
        return *self.limits, self.angles, self.rows.features, self.columns.features, *self.state

    def move_to(self, gaps: Array, slopes: Array) -> None:
        """From what the activation made of the pairs."""
        compiled_kernel(sequel_kernel, sequel=self.sequel)(gaps, slopes, *self.arguments)

    def move_by(self, fit: Fit, request: Request) -> None:
        xp, box, features = arrays_like(self.angles), request.box, []
        for series, scales, side in ((fit.left, box.first, self.rows), (fit.right, box.second, self.columns)):
            factors = damping = weights(side.squares, request.floor)
            if request.floor:
                factors = np.divide(1, damping, out=np.zeros(len(damping)), where=damping > 1e-17)
            features.append(chebyshev_features(series, xp.asarray(scales.positions(side.variances)), factors))
        centre, scale = (box.least_angle + box.largest_angle) / 2, 2 / (box.largest_angle - box.least_angle)
        powers = (float(fit.power == power) for power in range(3))
        kernel = layer_kernel(fit_kernel, self.sequel)
        kernel(*features, centre, scale, *powers, fit.offsets, *fit.ranks, *self.arguments)
