"""Any activation and any variances, one layer at a time.

A tile of pairs is divided, by its inputs' variances and by the pairs' angles, until one method serves each part: a fit;
the kernel for corners, if the pairs are close and σ is a piecewise polynomial; or `Dual.pair`, if they are few.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from eftsym.codegen.description import PACK
from eftsym.codegen.gram_layers import sequel_kernel
from eftsym.codegen.gram_series import fit_kernel, mehler_kernel
from eftsym.codegen.gram_tiles import angle_kernel
from eftsym.gaussian.job import SET_UP, Job, Side, nearer_end
from eftsym.gaussian.lowering.boxes import (
    ANGLES,
    NARROW,
    STRAIGHT,
    ZERO,
    Box,
    Scales,
    angle_ranges,
    covers,
    free_octaves,
)
from eftsym.gaussian.lowering.fits import ANGLE_NODES, Fit, Request, Unresolved, fitted, weights
from eftsym.gaussian.pairs.corners import WIDEST_ANGLE, Features, Spline, spline
from eftsym.gaussian.pairs.series import LENGTHS, least_gap
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like, on_host
from eftsym.runtime.gram import chebyshev_features, compiled_kernel, layer_kernel, survey

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

_NODES = (8, 16, 24, 32, 48, 64)
_LEAST_MEHLER_ANGLE = 0.14  # The features of a longer series would not stay in the processor's cache.
_OCTAVES_IN_AN_ANGLE = 16
"""Where two corners meet, the averages change over a range of variances as narrow as the angle. No fit spans more."""
_FLOOR_STEP = 16
_WIDEST_UNSORTED = 1.5  # Octaves.
_KEPT_FEATURES = 1 << 23

# Costs are in quadratures of one pair, about a millisecond each.
_LEAST_COST = 30
_CORNER_COST, _MEHLER_COST = 1e-5, 4e-6  # For a pair: times its pairs of corners, or over its angle squared.
_COST_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class _Inputs:
    """The rows or the columns of a tile, at one layer. `ranges` cover their variances."""

    variances: Array
    squares: Array
    features: Array
    ranges: list[Scales]

    def parts(self) -> Iterator[tuple["_Inputs", slice, Array]]:
        """For each range that has inputs: the whole packs that hold them, their place, and NaN for the others there."""
        bounds = [0.0, *((2.0**each.low) ** 2 for each in self.ranges[1:])] if self.ranges != [ZERO] else [math.inf]
        places = np.searchsorted(bounds, self.variances)
        for place in np.unique(places).tolist():
            members = np.flatnonzero(places == place)
            at = slice(members[0] // PACK * PACK, members[-1] // PACK * PACK + PACK)
            features, scales = np.ascontiguousarray(self.features[:, at]), [ZERO, *self.ranges][place]
            is_member = places[at] == place
            variances, squares = (
                np.where(is_member, each[at], each[members[0]]) for each in (self.variances, self.squares)
            )
            yield _Inputs(variances, squares, features, [scales]), at, np.where(is_member, 0.0, np.nan)


@dataclass(frozen=True, eq=False)
class _Tile:
    """Pairs about to cross a layer. Those whose angle is NaN are left alone. `state` is written in place."""

    rows: _Inputs
    columns: _Inputs
    floor: float
    angles: Array
    state: list[Array]

    @cached_property
    def is_single(self) -> bool:
        """Whether each side lies in one range."""
        return len(self.rows.ranges) == len(self.columns.ranges) == 1

    @cached_property
    def octaves(self) -> float:
        return max(sum(each.octaves for each in side.ranges) for side in (self.rows, self.columns))

    def arguments(self, low: int, high: int) -> tuple[Any, ...]:
        """The last ones of every kernel that moves the pairs between two of ANGLES."""
        return *_limits(low, high), self.angles, self.rows.features, self.columns.features, *self.state


class Tiles:
    keeps_equal_pairs = False

    def __init__(self, dual: "Dual", job: Job) -> None:
        self._dual, self._job, self._slope = dual, job, job.sequel.tangent is not None
        self._free = free_octaves(dual.activation)
        self._spline = None if self._free == math.inf else spline(dual.activation)
        self._corners = len(dual.activation.breakpoints)
        even = math.sqrt(_MEHLER_COST / _CORNER_COST) / max(self._corners / 2, 1)
        self._close = bisect_right(ANGLES, np.clip(even, _LEAST_MEHLER_ANGLE, WIDEST_ANGLE * (1 + 1e-9))) - 1
        self._covers = covers(job.variances, self._free)
        with np.errstate(divide="ignore"):
            floors = _FLOOR_STEP ** np.floor(np.log(job.floors.clip(max=1e200)) / math.log(_FLOOR_STEP))
        self._floors = floors.tolist()
        self._uses = job.blocks * (1 + len(self._covers) / 8 if self._free == math.inf else 1)
        single = "the closed form" if not self._spline and dual.closed else "quadrature"
        is_few = job.pairs * self._uses / job.blocks < _LEAST_COST
        self.name = f"{single}, pair by pair" if is_few else "low-rank series in the angle, checked against quadrature"
        if self._spline:
            self.name = "Price's theorem at the corners, and series in the angle, checked against quadrature"
            size = 400 * len(self._spline.polynomials) * (16 + 8 * self._spline.degree)
            self._corner_features = lru_cache(maxsize=max(2, _KEPT_FEATURES // size))(_corner_features)

    def through(self, rows: Side, columns: Side, state: list[Array]) -> Iterator[None]:
        if not self._job.has_zero and all(
            len(cover) == 1 and cover[0].octaves <= _WIDEST_UNSORTED for cover in self._covers
        ):
            yield from self._layers(rows, columns, state)
            return
        # In the order of their variances, inputs that are alike are neighbours, and kernels can skip whole stretches.
        xp, orders = arrays_like(state[0]), [np.argsort(side.variances[0], kind="stable") for side in (rows, columns)]
        forth, back = ([xp.asarray(way(order)) for order in orders] for way in (np.asarray, np.argsort))
        ordered = [part.take(forth[0], axis=0).take(forth[1], axis=1) for part in state]
        yield from self._layers(rows.taken(orders[0]), columns.taken(orders[1]), ordered)
        for part, moved in zip(state, ordered, strict=True):
            part[...] = moved.take(back[0], axis=0).take(back[1], axis=1)

    def _layers(self, rows: Side, columns: Side, state: list[Array]) -> Iterator[None]:
        angles = np.empty_like(state[0])
        for layer, (cover, floor) in enumerate(zip(self._covers, self._floors, strict=True)):
            compiled_kernel(angle_kernel)(state[0].ravel(), angles.ravel())
            sides = (
                _Inputs(each.variances[layer], each.squares[layer], each.features[layer], cover)
                for each in (rows, columns)
            )
            tile = _Tile(*sides, floor, angles, state)
            yield from (self._by_ranges if self._job.has_zero else self._move)(tile, 0, STRAIGHT)

    def _by_ranges(self, tile: _Tile, low: int, high: int) -> Iterator[None]:
        xp = arrays_like(tile.angles)
        for (rows, down, row_mask), (columns, across, column_mask) in product(tile.rows.parts(), tile.columns.parts()):
            angles = tile.angles[down, across] + xp.asarray(column_mask)
            angles += xp.asarray(row_mask[:, None])
            if survey(angles, *_limits(low, high))[0]:
                state = [xp.ascontiguousarray(part[down, across]) for part in tile.state]
                yield from self._move(_Tile(rows, columns, tile.floor, angles, state), low, high)
                for whole, part in zip(tile.state, state, strict=True):
                    whole[down, across] = part

    def _move(self, tile: _Tile, low: int, high: int) -> Iterator[None]:
        """Moves the pairs whose angles lie between two of ANGLES."""
        count, least, largest = survey(tile.angles, *_limits(low, high))
        if not count:
            return
        low, high = min(bisect_right(ANGLES, least), STRAIGHT) - 1, min(bisect_right(ANGLES, largest), STRAIGHT)
        margin, found = ANGLES[min(low, STRAIGHT - high)], None
        is_direct = self._spline is not None and all(self._features(tile, side) for side in (tile.rows, tile.columns))
        budget = count * self._uses * (self._direct_cost(margin) if is_direct else self._single_cost(tile))
        if tile.is_single and (not is_direct or tile.octaves <= margin):
            found = self._fit_and_move(tile, low, high, budget, is_direct)
        if isinstance(found, Fit):
            yield
        elif is_direct:
            yield from self._directly(tile, low, high, max(math.cos(least), -math.cos(largest)))
        elif budget < _LEAST_COST:
            yield from self._one_by_one(tile, low, high)
        elif not tile.is_single:
            yield from self._by_ranges(tile, low, high)
        elif high - low > (3 if found is Unresolved.SCALES else 1):
            middle = next((each for each in (NARROW, STRAIGHT - NARROW) if low < each < high), (low + high) // 2)
            yield from self._move(tile, low, middle)
            yield from self._move(tile, middle, high)
        elif found is Unresolved.SCALES and tile.octaves > 2.0**-40:  # With a narrower range, there is another cause.
            rows, columns = (replace(side, ranges=side.ranges[0].halves()) for side in (tile.rows, tile.columns))
            yield from self._by_ranges(replace(tile, rows=rows, columns=columns), low, high)
        else:
            yield from self._one_by_one(tile, low, high)

    def _is_free(self, tile: _Tile) -> bool:
        return max(tile.rows.ranges[-1].high, tile.columns.ranges[-1].high) <= self._free

    def _single_cost(self, tile: _Tile) -> float:
        """A mesh gains panels with every corner, and with every octave of a large deviation."""
        largest = (max((each.high for each in side.ranges), default=0) for side in (tile.rows, tile.columns))
        return math.prod(1 + max(high, 0) / 3 + self._corners / 20 for high in largest)

    def _direct_cost(self, margin: float) -> float:
        return _CORNER_COST * self._corners**2 if margin < ANGLES[self._close] else _MEHLER_COST / margin**2

    def _fit_and_move(
        self, tile: _Tile, low: int, high: int, budget: float, is_direct: bool
    ) -> Fit | Unresolved | None:
        """The fit that moved the pairs; else why the last attempt failed, or None if none was worth making."""
        found: Fit | Unresolved | None = None
        first, second = tile.rows.ranges[0], tile.columns.ranges[0]
        is_free = self._is_free(tile)
        fewest = max(first.fewest_nodes, second.fewest_nodes) + 8 * (not is_free and tile.octaves > 1)
        for angles in angle_ranges(low, high, is_free or not tile.octaves):
            box = Box(first, second, *angles)
            if not is_free and first == second and tile.octaves > _OCTAVES_IN_AN_ANGLE * box.margin:
                return Unresolved.SCALES
            length = next((each for each in LENGTHS if 1 - math.cos(box.margin) >= least_gap(each)), 0)
            is_cheap = is_direct and min(angles[1], math.pi - angles[0]) <= WIDEST_ANGLE
            for nodes in [each for each in _NODES if each >= fewest][:3] if tile.octaves else [1]:
                if budget < (_LEAST_COST / 4 if is_cheap else _LEAST_COST + nodes * length / 2000) + nodes**2 / 40:
                    break
                request = Request(box, nodes, 0.0 if is_free else tile.floor, self._slope, may_integrate=False)
                quadratures = ANGLE_NODES * nodes * (1 if is_free else 1 + nodes * self._corners / 8)
                with SET_UP:
                    found = fitted(self._dual, request)
                    if found is Unresolved.COST and not is_direct and budget >= quadratures * self._single_cost(tile):
                        found = fitted(self._dual, request._replace(may_integrate=True))
                if isinstance(found, Fit):
                    self._by_fit(tile, low, high, found, request)
                    return found
                if found is not Unresolved.SCALES:
                    break
        return found

    def _by_fit(self, tile: _Tile, low: int, high: int, fit: Fit, request: Request) -> None:
        xp, box, features = arrays_like(tile.angles), request.box, []
        for series, scales, side in ((fit.left, box.first, tile.rows), (fit.right, box.second, tile.columns)):
            damping = weights(side.squares, request.floor)
            factors = np.divide(1, damping, out=np.zeros(len(damping)), where=damping > 1e-17)
            features.append(chebyshev_features(series, xp.asarray(scales.positions(side.variances)), factors))
        centre, scale = (box.least_angle + box.largest_angle) / 2, 2 / (box.largest_angle - box.least_angle)
        powers = (float(fit.power == power) for power in range(3))
        kernel = layer_kernel(fit_kernel, self._job.sequel)
        kernel(*features, centre, scale, *powers, fit.offsets, *fit.ranks, *tile.arguments(low, high))

    def _features(self, tile: _Tile, side: _Inputs, mirrored: bool = False) -> Features | None:
        pieces = self._spline and (self._spline.mirrored if mirrored else self._spline)
        return self._corner_features(pieces, side.variances.tobytes(), side.squares.tobytes(), tile.floor)

    def _directly(self, tile: _Tile, low: int, high: int, largest_correlation: float) -> Iterator[None]:
        """Close pairs by the kernel for corners, and the others by Mehler's series."""
        rows, columns, close = self._features(tile, tile.rows), self._features(tile, tile.columns), self._close
        assert self._spline and rows and columns
        if (wide := (max(low, close), min(high, STRAIGHT - close)))[0] < wide[1]:
            largest, xp = min(largest_correlation, math.cos(ANGLES[close])), arrays_like(tile.angles)
            series = (self._spline.series(side, largest, xp) for side in (rows, columns))
            yield layer_kernel(mehler_kernel, self._job.sequel)(*series, *tile.arguments(*wide))
        for is_obtuse, ends in enumerate([(low, min(high, close)), (max(low, STRAIGHT - close), high)]):
            if ends[0] < ends[1]:
                least, beyond = _limits(*ends)
                gaps = nearer_end(tile.state[0])[0] if is_obtuse else tile.state[0]
                gaps = np.where((least <= tile.angles) & (tile.angles < beyond), gaps, np.nan)
                found = self._spline.moved(
                    rows, self._features(tile, tile.columns, bool(is_obtuse)) or columns, gaps, self._slope
                )
                yield self._finish(tile, *ends, found[0], -found[1] if is_obtuse else found[1])

    def _one_by_one(self, tile: _Tile, low: int, high: int) -> Iterator[None]:
        (least, beyond), xp = _limits(low, high), arrays_like(tile.angles)
        pairs = on_host(np.argwhere((least <= tile.angles) & (tile.angles < beyond)))
        gaps, slopes = np.zeros_like(tile.angles), np.zeros_like(tile.angles)
        for start in range(0, len(pairs), _COST_AT_ONCE):
            i, j = pairs[start : start + _COST_AT_ONCE].T
            law = tile.rows.variances[i], tile.columns.variances[j], on_host(tile.state[0][i, j])
            with SET_UP:
                found = self._dual.pair(*law, self._slope)
            gaps[i, j], slopes[i, j] = xp.asarray(found.gap), xp.asarray(found.slope)
            yield
        self._finish(tile, low, high, gaps, slopes)

    def _finish(self, tile: _Tile, low: int, high: int, gaps: Array, slopes: Array) -> None:
        compiled_kernel(sequel_kernel, sequel=self._job.sequel)(gaps, slopes, *tile.arguments(low, high))


def _limits(low: int, high: int) -> tuple[float, float]:
    return ANGLES[low], ANGLES[high] if high < STRAIGHT else math.inf


def _corner_features(pieces: Spline, variances: bytes, squares: bytes, floor: float) -> Features | None:
    """None where the kernel would lose digits."""
    law = np.frombuffer(variances), np.frombuffer(squares)
    return pieces.features(*law) if pieces.is_sound(law[0], law[1] + floor).all() else None
