"""The layers that act on a stored signal in place, through arrays: attention, Fourier layers, and rough activations."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from eftsym.codegen.description import PACK
from eftsym.codegen.gram_layers import Sequel
from eftsym.codegen.network_tiles import gaps_kernel, results_kernel
from eftsym.gaussian.dual import SQUARED_SLOPE, Dual
from eftsym.gaussian.job import SET_UP, Job, Points, Side, Span, own_features
from eftsym.network.layers import fourier
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like
from eftsym.runtime.gram import compiled_kernel, padding
from eftsym.symbolic.normalised import ACT_TANGENT, GAP
from eftsym.theory.gram.networks.layout import Layout, cells_of, everything, rounded_up
from eftsym.theory.signal.mixing import through_modes

_ROWS_OF_A_TILE, _ROWS_OF_A_SPARSE_TILE, _COLUMNS_OF_A_TILE = 512, 128, 1024
_PAIRS_OF_A_TILE = 4096  # Few, so that a fit is made even for a corner of one: others will use it.


def attend(store: Array, layout: Layout, left: Array, right: Array) -> None:
    """`left` and `right` hold each input's weights."""
    xp = arrays_like(store)
    places = xp.asarray(everything(layout))
    store[places] = xp.asarray(left[:, None]) @ store[places] @ xp.asarray(right.swapaxes(1, 2))


def keep_modes(store: Array, layout: Layout, layer: fourier) -> None:
    for places in arrays_like(store).asarray(everything(layout)):
        store[places] = through_modes(layer, layout.segment.shape, store[places])


class TiledActivation:
    """An activation that has no cell. Its pairs are gathered into tiles, which the Dual moves as it does a stack's.

    `needs_rates` is whether a blank point may have an NTK, as it has where a bias starts at 0 and is trained.
    """

    size, constants = len(Points._fields), ()

    def __init__(self, dual: Dual, span: Span, pairs: int, ntk: bool, rounding: float, needs_rates: bool) -> None:
        self._dual, self._ntk, self._rounding, self._needs_rates = dual, ntk, rounding, needs_rates and span.has_zero
        sequel, variances, none = Sequel(GAP, ACT_TANGENT if ntk else None, (), ()), np.array([span[:2]]), np.zeros(1)
        job = Job(sequel, pairs, math.ceil(pairs / _PAIRS_OF_A_TILE), variances, False, none, none, none, True)
        with SET_UP:
            self._lowered = dual.lowered(job)
            self._stand_in = dual.points(np.full((1, 1), span.highest or 1.0))[:2]
        self.name = self._lowered.name

    def move(
        self, store: Array, layout: Layout, points: tuple[Points, Points], wanted: tuple[int, int]
    ) -> Iterator[None]:
        """Only the first `wanted` inputs of each side are moved. The others get 0."""
        xp, features = arrays_like(store), [*map(self._features, points, wanted)]
        for *members, places in _tiles(layout):
            rows, columns = (each.take(own, 1) for each, own in zip(features, members, strict=True))
            state = [xp.empty(places.shape), *([xp.ones(places.shape)] if self._ntk else [])]
            given = self._rounding, layout.stored, layout.half, store, places, rows, columns
            compiled_kernel(gaps_kernel)(*given, state[0])
            sides = (Side(each[None, -2], each[None, -1], np.zeros((1, 1, each.shape[1]))) for each in (rows, columns))
            yield from self._lowered.through(next(sides), next(sides), state)
            compiled_kernel(results_kernel, ntk=self._ntk)(*given, *state)

    def _features(self, points: Points, wanted: int) -> Array:
        """Those of `codegen.network_tiles`, and the variances and E σ² that the Dual is told. A blank is not moved."""
        (inverses, roots), variances, zeros = own_features(points), points.variances, np.zeros(points.variances.shape)
        inverses[wanted:] = -1
        with SET_UP:
            steepness = self._dual.mean(SQUARED_SLOPE, variances) if self._ntk else zeros
            rates = self._dual.mean_slope(variances) if self._ntk and self._needs_rates else zeros
        told = np.where(variances > 0, [variances, points.squares], self._stand_in)
        return np.reshape([inverses, roots, points.means, steepness, rates, *told], (7, -1))


@lru_cache(maxsize=4)
def _tiles(layout: Layout) -> list[tuple[Array, Array, Array]]:
    """The points of each tile's rows and columns, by input and then position, and where its pairs are stored."""
    cells, found, positions = cells_of(layout), [], math.prod(layout.segment.lengths)
    # Where few pairs of positions are carried, a tall tile would be nearly empty.
    height = _ROWS_OF_A_TILE if 2 * len(cells.first) > positions**2 else _ROWS_OF_A_SPARSE_TILE
    down, across = max(height // layout.block.rows, 1), max(_COLUMNS_OF_A_TILE // layout.block.columns, 1)
    numbers = cells.first // down * positions + cells.second // across
    order = np.argsort(numbers, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        (first, rows), (second, columns) = (np.unique(each[own], return_inverse=True) for each in cells[:2])
        members = [
            (np.arange(count)[:, None] * positions + each).ravel()
            for count, each in zip(layout.block, (first, second), strict=True)
        ]
        places = np.full([rounded_up(len(each), PACK) for each in members], float(layout.stored))
        down_at = np.arange(layout.block.rows)[:, None, None] * len(first) + rows
        places[down_at, np.arange(layout.block.columns)[:, None] * len(second) + columns] = layout.spread(
            cells.places[own]
        )[0]
        found.append((members[0][padding(len(members[0]))], members[1][padding(len(members[1]))], places))
    return found
