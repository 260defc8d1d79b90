"""Any activation and any variances, one layer at a time.

A tile of pairs is divided, by its inputs' variances and by the pairs' angles, until one method serves each part: a fit;
the `direct` kernels of a piecewise polynomial; or `Dual.pair`, for pairs that are too few to repay a fit.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from eftsym.codegen.gram_tiles import angle_kernel
from eftsym.gaussian.job import SET_UP, Job, Side
from eftsym.gaussian.lowering.boxes import NARROW, STRAIGHT, Box, angle_ranges, covers, free_octaves
from eftsym.gaussian.lowering.direct import Direct
from eftsym.gaussian.lowering.fits import ANGLE_NODES, Fit, Request, Unresolved, fitted
from eftsym.gaussian.lowering.tile import Inputs, Tile
from eftsym.gaussian.pairs.corners import WIDEST_ANGLE, spline
from eftsym.gaussian.pairs.series import LENGTHS, least_gap
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like, on_host
from eftsym.runtime.gram import compiled_kernel

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

_NODES = (8, 16, 24, 32, 48, 64)
_OCTAVES_IN_AN_ANGLE = 16
"""Where two corners meet, the averages change over a range of variances as narrow as the angle. No fit spans more."""
_SLACK, _PAIRS_WORTH_TIGHT_FITS = 1.5, 1_500_000
_FLOOR_STEP = 16
_WIDEST_UNSORTED = 1.5  # Octaves.
_LEAST_COST, _COMPILING_COST = 30, 2000
"""Of a fit, and of the kernels that all fits share. Costs are in quadratures of one pair, about a millisecond each."""
_PAIRS_AT_ONCE = 256


class Tiles:
    keeps_equal_pairs = False

    def __init__(self, dual: "Dual", job: Job) -> None:
        self._dual, self._job, self._slope = dual, job, job.sequel.tangent is not None
        self._free, self._corners = free_octaves(dual.activation), len(dual.activation.breakpoints)
        pieces = spline(dual.activation) if self._free < math.inf else None
        self._direct = pieces and Direct(pieces)
        self._repays_fits = not self._direct or job.pairs * len(job.floors) * self._direct.close_cost > _COMPILING_COST
        self._covers = covers(job.variances, self._free, _SLACK * (job.pairs < _PAIRS_WORTH_TIGHT_FITS))
        with np.errstate(divide="ignore"):  # Rounded down, so that similar networks share their fits.
            self._floors = _FLOOR_STEP ** np.floor(np.log(job.floors.clip(max=1e200)) / math.log(_FLOOR_STEP))
        self._uses = job.blocks * (1 + len(self._covers) / 8 if self._free == math.inf else 1)

    @property
    def name(self) -> str:
        if self._direct:
            return "Price's theorem at the corners, and Mehler's series"
        if self._job.pairs * self._uses < _LEAST_COST * self._job.blocks:
            return f"{'the closed form' if self._dual.closed else 'quadrature'}, pair by pair"
        return "low-rank series in the angle, checked against quadrature"

    def through(self, rows: Side, columns: Side, state: list[Array]) -> Iterator[None]:
        if all(len(cover) == 1 and cover[0].octaves <= _WIDEST_UNSORTED for cover in self._covers):
            yield from self._layers(rows, columns, state)
            return
        # In the order of their variances, inputs that are alike are neighbours, and kernels can skip whole stretches.
        is_symmetric = rows is columns
        xp, orders = arrays_like(state[0]), [np.argsort(side.variances[0], kind="stable") for side in (rows, columns)]
        forth, back = [xp.asarray(order) for order in orders], [xp.asarray(np.argsort(order)) for order in orders]
        ordered = [part.take(forth[0], axis=0).take(forth[1], axis=1) for part in state]
        if is_symmetric:  # The wanted half is scattered, and is gathered above the diagonal.
            below = xp.tri(len(ordered[0]), dtype=bool)
            ordered[0] = np.where(below, np.nan, np.fmin(ordered[0], ordered[0].T))
        yield from self._layers(rows.taken(orders[0]), columns.taken(orders[1]), ordered)
        ordered = [np.where(below, part.T, part) for part in ordered] if is_symmetric else ordered
        for part, moved in zip(state, ordered, strict=True):
            part[...] = moved.take(back[0], axis=0).take(back[1], axis=1)

    def _layers(self, rows: Side, columns: Side, state: list[Array]) -> Iterator[None]:
        angles = np.empty_like(state[0])
        for at, (cover, floor) in enumerate(zip(self._covers, self._floors.tolist(), strict=True)):
            compiled_kernel(angle_kernel)(state[0].ravel(), angles.ravel())
            down, across = (Inputs(s.variances[at], s.squares[at], s.features[at], cover) for s in (rows, columns))
            tile = Tile(down, across, self._job.sequel, floor, angles, state)
            for part in tile.parts() if self._job.has_zero else [tile]:
                yield from self._move(part)

    def _move(self, tile: Tile) -> Iterator[None]:
        tile, count, largest_correlation = tile.surveyed
        if not count:
            return
        direct = self._direct if self._direct and self._direct.serves(tile) else None
        budget, found = count * self._uses * (direct.cost(tile) if direct else self._single_cost(tile)), None
        if tile.is_single and (not direct or (self._repays_fits and tile.octaves <= tile.margin)):
            found = self._fit_and_move(tile, budget, bool(direct))
        if isinstance(found, Fit):
            yield
        elif direct:
            yield from direct.move(tile, largest_correlation)
        elif budget >= _LEAST_COST and (parts := _divided(tile, found)):
            for part in parts:
                yield from self._move(part)
        else:
            yield from self._one_by_one(tile)

    def _single_cost(self, tile: Tile) -> float:
        """A mesh gains panels with every corner, and with every octave of a large deviation."""
        largest = (max(side.ranges[-1].high, 0) for side in (tile.rows, tile.columns))
        return math.prod(1 + high / 3 + self._corners / 20 for high in largest)

    def _fit_and_move(self, tile: Tile, budget: float, is_direct: bool) -> Fit | Unresolved | None:
        """The fit that moved the pairs; else why the last attempt failed, or None if none was worth making."""
        found: Fit | Unresolved | None = None
        first, second, octaves = tile.rows.ranges[0], tile.columns.ranges[0], tile.octaves
        is_free = max(first.high, second.high) <= self._free
        fewest = max(first.fewest_nodes, second.fewest_nodes) + 8 * (not is_free and octaves > 1)
        for angles in angle_ranges(tile.low, tile.high, is_free or not octaves):
            box = Box(first, second, *angles)
            if not is_free and first == second and octaves > _OCTAVES_IN_AN_ANGLE * box.margin:
                return Unresolved.SCALES
            length = next((each for each in LENGTHS if 1 - math.cos(box.margin) >= least_gap(each)), 0)
            is_cheap = is_direct and min(angles[1], math.pi - angles[0]) <= WIDEST_ANGLE
            for nodes in [each for each in _NODES if each >= fewest][:3] if octaves else [1]:
                if budget < (_LEAST_COST / 4 if is_cheap else _LEAST_COST + nodes * length / 2000) + nodes**2 / 40:
                    break
                request = Request(box, nodes, 0.0 if is_free else tile.floor, self._slope, may_integrate=False)
                quadratures = ANGLE_NODES * nodes * (1 if is_free else 1 + nodes * self._corners / 8)
                with SET_UP:
                    found = fitted(self._dual, request)
                    if found is Unresolved.COST and not is_direct and budget >= quadratures * self._single_cost(tile):
                        found = fitted(self._dual, request._replace(may_integrate=True))
                if isinstance(found, Fit):
                    tile.move_by(found, request)
                    return found
                if found is not Unresolved.SCALES:
                    break
        return found

    def _one_by_one(self, tile: Tile) -> Iterator[None]:
        pairs, xp = on_host(np.argwhere(tile.is_wanted)), arrays_like(tile.angles)
        gaps, slopes = np.zeros_like(tile.angles), np.zeros_like(tile.angles)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            i, j = pairs[start : start + _PAIRS_AT_ONCE].T
            law = tile.rows.variances[i], tile.columns.variances[j], on_host(tile.state[0][i, j])
            with SET_UP:
                found = self._dual.pair(*law, self._slope)
            gaps[i, j], slopes[i, j] = xp.asarray(found.gap), xp.asarray(found.slope)
            yield
        tile.move_to(gaps, slopes)


def _divided(tile: Tile, failure: Unresolved | None) -> Iterator[Tile] | None:
    """Into parts that a fit is more likely to serve. None if nothing is left to divide."""
    low, high = tile.low, tile.high
    if not tile.is_single:
        return tile.parts()
    if high - low > (3 if failure is Unresolved.SCALES else 1):
        middle = next((each for each in (NARROW, STRAIGHT - NARROW) if low < each < high), (low + high) // 2)
        return iter((tile.between(low, middle), tile.between(middle, high)))
    # With variances that are all but equal, a failure has another cause.
    return tile.halved().parts() if failure is Unresolved.SCALES and tile.octaves > 2.0**-40 else None
