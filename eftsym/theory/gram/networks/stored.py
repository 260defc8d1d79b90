"""The layers that act on a stored signal in place, through arrays: attention, Fourier layers, and rough activations."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from eftsym.codegen.gram_layers import Sequel
from eftsym.gaussian.dual import SQUARED_SLOPE, Dual
from eftsym.gaussian.job import SET_UP, Job, Lowered, Points, Side, Span
from eftsym.network.layers import fourier
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like
from eftsym.runtime.gram import padding
from eftsym.symbolic.normalised import ACT_TANGENT, GAP
from eftsym.theory.gram.networks.layout import Cells, Layout, cells_of, everything
from eftsym.theory.signal.mixing import through_modes

_ROWS_OF_A_TILE, _COLUMNS_OF_A_TILE = 256, 1024


def attend(store: Array, layout: Layout, left: Array, right: Array) -> None:
    """`left` and `right` hold each input's weights."""
    xp = arrays_like(store)
    places = xp.asarray(everything(layout))
    store[places] = xp.asarray(left[:, None]) @ store[places] @ xp.asarray(right.swapaxes(1, 2))


def keep_modes(store: Array, layout: Layout, layer: fourier) -> None:
    for places in arrays_like(store).asarray(everything(layout)):
        store[places] = through_modes(layer, layout.segment.shape, store[places])


class TiledActivation:
    """An activation that has no cell. Its pairs are gathered into tiles, which the Dual moves as it does a stack's."""

    size, constants = len(Points._fields), ()

    def __init__(self, dual: Dual, span: Span, pairs: int, ntk: bool, rounding: float) -> None:
        self._dual, self._rounding, none = dual, rounding, np.zeros(1)
        sequel, variances = Sequel(GAP, ACT_TANGENT if ntk else None, (), ()), np.array([span[:2]])
        tiles = math.ceil(pairs / _ROWS_OF_A_TILE / _COLUMNS_OF_A_TILE)
        with SET_UP:
            self.lowered: Lowered = dual.lowered(
                Job(sequel, pairs, tiles, variances, span.has_zero, none, none, none, True)
            )
        self.name = self.lowered.name

    def move(
        self, store: Array, layout: Layout, left: Points, right: Points, counts: tuple[int, int]
    ) -> Iterator[None]:
        """Only so many inputs of the block are wanted. The others keep their covariance, which is harmless."""
        xp = arrays_like(store)
        for first, second, cells in _tiles(layout):
            rows = Points(*(each[: counts[0], first].ravel() for each in left))
            columns = Points(*(each[: counts[1], second].ravel() for each in right))
            places = xp.asarray(layout.spread(cells.places)[:, : counts[0], : counts[1]])
            down = np.arange(counts[0])[:, None, None] * len(first) + cells.first
            across = np.arange(counts[1])[:, None] * len(second) + cells.second
            found: list[Array] = []
            yield from self._moved(store[places], rows, columns, down, across, found)
            store[places] = np.stack(found)

    def _moved(
        self, pairs: Array, rows: Points, columns: Points, down: Array, across: Array, found: list[Array]
    ) -> Iterator[None]:
        xp = arrays_like(pairs)

        def products(first: Array, second: Array) -> Any:
            return xp.asarray(first[down] * second[across])

        sizes = products(np.sqrt(rows.variances), np.sqrt(columns.variances))
        roots, is_blank = products(np.sqrt(rows.squares), np.sqrt(columns.squares)), sizes == 0
        gaps = 1 - pairs[0] / (sizes + is_blank)
        gaps = np.where(gaps < self._rounding, 0.0, np.where(gaps > 2 - self._rounding, 2.0, gaps))
        is_equal = (gaps == 0) & xp.asarray(
            np.isclose(rows.variances[down], columns.variances[across], self._rounding, 0)
        )
        sides = [_side(each) for each in (rows, columns)]
        shape = sides[0].variances.size, sides[1].variances.size
        state, places = [xp.full(shape, np.nan), xp.ones(shape)][: len(pairs)], xp.asarray(down * shape[1] + across)
        state[0].reshape(-1)[places] = np.where(is_blank | is_equal, np.nan, gaps)
        yield from self.lowered.through(sides[0], sides[1], state)
        moved = [each.reshape(-1)[places] for each in state]
        # A constant is independent of everything.
        found.append(
            np.where(is_blank, products(rows.means, columns.means), roots * np.where(is_equal, 1.0, 1 - moved[0]))
        )
        if len(pairs) > 1:
            slopes = moved[1] * roots / (sizes + is_blank)
            with SET_UP:
                if is_equal.any():
                    own = self._dual.mean(SQUARED_SLOPE, rows.variances)
                    slopes = np.where(is_equal, xp.asarray(own[down]), slopes)
                if pairs[1][is_blank].any():
                    rates = (self._dual.mean_slope(each.variances) for each in (rows, columns))
                    slopes = np.where(is_blank, products(*rates), slopes)
            found.append(slopes * pairs[1])


def _side(points: Points) -> Side:
    members = padding(len(points.variances))
    return Side(points.variances[None, members], points.squares[None, members], np.zeros((1, 1, len(members))))


@lru_cache(maxsize=8)
def _tiles(layout: Layout) -> list[tuple[Array, Array, Cells]]:
    """The positions of each tile's rows and columns, and its cells, which count them from 0."""
    cells, found = cells_of(layout), []
    down, across = max(_ROWS_OF_A_TILE // layout.block.rows, 1), max(_COLUMNS_OF_A_TILE // layout.block.columns, 1)
    numbers = cells.first // down * (cells.second.max() + 1) + cells.second // across
    order = np.argsort(numbers, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        (first, rows), (second, columns) = (np.unique(each[own], return_inverse=True) for each in cells[:2])
        found.append((first, second, Cells(rows, columns, cells.places[own])))
    return found
