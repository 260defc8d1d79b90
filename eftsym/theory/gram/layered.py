"""Any activation and any norms, one layer at a time.

A block's pairs are covered by cells, which are fitted on first use. Pairs too few to be worth a cell are computed one
by one. Every choice depends on the block and the plan alone, and never on what happens to be cached.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eftsym.codegen.gram_tiles import angle_kernel
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.pairs.splines import spline
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import arrays_like, on_host
from eftsym.runtime.gram import compiled_kernel, padding, survey
from eftsym.theory.gram.block import Block
from eftsym.theory.gram.cells import ANGLE_NODES, Cell, Span, Unresolved, fit_cell
from eftsym.theory.gram.inputs import SET_UP
from eftsym.theory.gram.layer import Layer
from eftsym.theory.gram.network import Network
from eftsym.theory.gram.samples import LEAST_SERIES_ANGLE

_NODES = (8, 16, 24, 32, 48)
_WIDEST_SPAN, _FAR_SPAN = 3.0, 6.0
_NEAR_OCTAVES = (-3.0, 3.0)
_FINEST_GRID = 0.25
_SAME_SCALE = 2.0**-48
_LAYERS_WORTH_A_SPAN = 8
_SERIES_COST = 60  # Of a cell, in single pairs.
_SPLINE_COST = 0.01  # Of a pair that is computed with many others.
_LARGEST_SPLINE_OCTAVES = 9.0  # Of the two deviations together. Beyond, pairs may fall back on quadrature.
_COST_AT_ONCE = 8

# Bands of angles start and end at marks: two to an octave, closing in on both ends.
_LAST_MARK, _END_MARK, _WIDEST_BAND = 100, 8, 8
_ACUTE_MARKS = np.append(0, math.pi / 2 * 2 ** (np.arange(1 - _LAST_MARK, 0) / 2))
_MARKS = np.concatenate([_ACUTE_MARKS, [math.pi / 2], math.pi - _ACUTE_MARKS[::-1]]).tolist()
_LOW_END, _HIGH_END, _TOP = _LAST_MARK - _END_MARK, _LAST_MARK + _END_MARK, 2 * _LAST_MARK


@dataclass(frozen=True)
class _Sheet:
    """Pairs about to cross a layer. Those whose angle is NaN are left alone. `state` is written in place."""

    layer: Layer
    spans: tuple[Span, Span]
    variances: tuple[Array, Array]
    angles: Array
    state: list[Array]

    @property
    def pair_cost(self) -> float:
        """A mesh gains panels with every octave of a large deviation."""
        if spline(self.layer.activation) and sum(max(span.high, 0) for span in self.spans) <= _LARGEST_SPLINE_OCTAVES:
            return _SPLINE_COST
        if dual_of(self.layer.activation).closed:
            return 1.0
        return math.prod(1 + max(span.high, 0) / 3 for span in self.spans)


class Layered:
    def __init__(self, network: Network, ranges: Array, pairs: int, blocks: int) -> None:
        self._network, self._blocks = network, blocks
        self._is_free = dual_of(network.activation).profile.scales_freely
        self._layers = [
            Layer(network.activation, cw, cb, network.ntk)
            for cw, cb in zip(network.cw[1:], network.cb[1:], strict=True)
        ]
        self._spans = self._spans_by_layer(ranges[:-1].tolist())
        self._reuse = 1 + network.depth / 8 if self._is_free else 1
        single = "the closed form" if dual_of(network.activation).closed else "quadrature"
        is_few = pairs * self._reuse * (_SPLINE_COST if spline(network.activation) else 1) < _SERIES_COST
        self.name = f"{single}, pair by pair" if is_few else f"low-rank series in the angle, checked against {single}"

    def _spans_by_layer(self, ranges: list[list[float]]) -> list[list[Span]]:
        """A lone variance has a span to itself, which is far quicker to fit, unless many layers share a wider one."""
        covers = [self._spans_of(*extremes) for extremes in ranges]
        uses = Counter(span for cover in covers for span in cover)
        for cover, (least, largest) in zip(covers, ranges, strict=True):
            if cover and math.log2(largest) / 2 - (low := math.log2(least) / 2) <= _SAME_SCALE:
                is_shared = self._is_free and uses[cover[0]] >= _LAYERS_WORTH_A_SPAN
                cover[:] = cover if is_shared else [Span(low, low)]
        return covers

    def _spans_of(self, least: float, largest: float) -> list[Span]:
        """Spans that cover the positive variances of a layer. They lie on a grid, so that layers can share cells."""
        if not largest:
            return []
        low, high = math.log2(least) / 2, math.log2(largest) / 2
        grid = 2.0 ** math.floor(math.log2(max((high - low) / 3, _FINEST_GRID if self._is_free else _SAME_SCALE / 4)))
        start, end = grid * math.floor(low / grid), grid * (math.floor(high / grid) + 1)
        if end - start <= _WIDEST_SPAN:
            return [Span(start, end)]
        steps = range(math.floor(low / _WIDEST_SPAN), math.floor(high / _WIDEST_SPAN) + 1)
        return list(dict.fromkeys(_span_around(_WIDEST_SPAN * step) for step in steps))

    def advance(self, block: Block) -> Iterator[None]:
        rows, columns = block.first.variances(block.row), block.second.variances(block.column)
        gaps, (height, width) = block.gaps, block.shape
        equal = block.equal_pairs()
        gaps[equal] = gaps[height:] = gaps[:, width:] = np.nan
        if block.is_diagonal:
            gaps[arrays_like(gaps).tri(len(gaps), dtype=bool)] = np.nan
        yield from self.through(rows, columns, block.state)
        block.finish_equal_pairs(equal)

    def through(self, rows: Array, columns: Array, state: list[Array]) -> Iterator[None]:
        """`rows` and `columns` hold variances for each layer. Pairs whose gap is NaN are left alone."""
        angles = np.empty_like(state[0])
        for layer, spans, *variances in zip(self._layers, self._spans, rows, columns, strict=False):
            compiled_kernel(angle_kernel)(state[0].ravel(), angles.ravel())
            nowhere = Span(-math.inf, -math.inf)
            sheet = _Sheet(layer, (nowhere, nowhere), (variances[0], variances[1]), angles, state)
            yield from self._by_spans(sheet, (spans, spans), 0, _TOP)

    def _by_spans(self, sheet: _Sheet, spans: tuple[list[Span], list[Span]], low: int, high: int) -> Iterator[None]:
        row_groups, column_groups = map(_grouped, sheet.variances, spans)
        for row_span, rows in row_groups:
            for column_span, columns in column_groups:
                if len(row_groups) == len(column_groups) == 1:
                    yield from self._by_bands(replace(sheet, spans=(row_span, column_span)), low, high)
                    continue
                padded = np.ix_(rows[padding(len(rows))], columns[padding(len(columns))])
                angles, state = sheet.angles[padded], [part[padded] for part in sheet.state]
                angles[len(rows) :] = angles[:, len(columns) :] = np.nan
                variances = sheet.variances[0][padded[0].ravel()], sheet.variances[1][padded[1].ravel()]
                yield from self._by_bands(
                    _Sheet(sheet.layer, (row_span, column_span), variances, angles, state), low, high
                )
                for whole, part in zip(sheet.state, state, strict=True):
                    whole[np.ix_(rows, columns)] = part[: len(rows), : len(columns)]

    def _by_bands(self, sheet: _Sheet, low: int, high: int) -> Iterator[None]:
        """Moves the pairs whose angles lie between two marks."""
        limits = _MARKS[low], _MARKS[high] if high < _TOP else math.inf
        count, least, largest = survey(sheet.angles, *limits)
        if (budget := count * self._blocks * self._reuse * sheet.pair_cost) < _SERIES_COST:
            yield from _one_by_one(sheet, limits)
            return
        low, high = min(bisect_right(_MARKS, least), _TOP) - 1, min(bisect_right(_MARKS, largest), _TOP)
        cell = self._cell(sheet, low, high, budget)
        if isinstance(cell, Cell):
            cell.apply(sheet.variances, sheet.angles, limits, sheet.state)
            yield
        elif high - low > (3 if cell is Unresolved.SCALES else 1):
            middle = next((mark for mark in (_LOW_END, _HIGH_END) if low < mark < high), (low + high) // 2)
            yield from self._by_bands(sheet, low, middle)
            yield from self._by_bands(sheet, middle, high)
        elif cell is Unresolved.SCALES and not all(span.is_point for span in sheet.spans) and _can_halve(sheet.spans):
            yield from self._by_spans(sheet, (_halves(sheet.spans[0]), _halves(sheet.spans[1])), low, high)
        else:
            yield from _one_by_one(sheet, limits)

    def _cell(self, sheet: _Sheet, low: int, high: int, budget: float) -> Cell | Unresolved | None:
        """A cell that covers the marks; else why the last attempt failed, or None if none was worth making."""
        found: Cell | Unresolved | None = None
        is_point = all(span.is_point for span in sheet.spans)
        for first, last in _bands(low, high, self._is_free or is_point):
            band = _MARKS[first], _MARKS[last]
            for nodes in (1,) if is_point else _node_counts(sheet.spans):
                if band[0] >= band[1] or budget < self._cost(band, nodes, sheet.pair_cost):
                    break
                with SET_UP:
                    found = fit_cell(sheet.layer, sheet.spans, band, nodes)
                if found is not Unresolved.SCALES:
                    break
            if isinstance(found, Cell):
                break
        return found

    def _cost(self, band: tuple[float, float], nodes: int, pair_cost: float) -> float:
        if (margin := min(band[0], math.pi - band[1])) >= LEAST_SERIES_ANGLE:
            return _SERIES_COST + nodes / (2 * margin) ** 2  # Mehler's series lengthens like 1/θ².
        return pair_cost * ANGLE_NODES * nodes * (1 if self._is_free else nodes)


def _span_around(low: float) -> Span:
    """Far from the variance 1 most activations are close to a power of x, so wider spans serve there."""
    if _NEAR_OCTAVES[0] <= low < _NEAR_OCTAVES[1]:
        return Span(low, low + _WIDEST_SPAN)
    start = low - (low - _NEAR_OCTAVES[low > 0]) % _FAR_SPAN
    return Span(start, start + _FAR_SPAN)


def _bands(low: int, high: int, to_the_ends: bool) -> Iterator[tuple[int, int]]:
    """Bands that cover the marks, the most widely useful first."""
    if to_the_ends and high <= _LOW_END:
        yield from ((0, end) for end in range(_LOW_END, high - 1, -_WIDEST_BAND // 2) if end > _LOW_END - 64)
    if to_the_ends and low >= _HIGH_END:
        yield from ((end, _TOP) for end in range(_HIGH_END, low + 1, _WIDEST_BAND // 2) if end < _HIGH_END + 64)
    if high - low <= _WIDEST_BAND and low > 0 and high < _TOP:
        yield low, high


def _node_counts(spans: tuple[Span, Span]) -> list[int]:
    """Those that have a chance of resolving spans so wide."""
    octaves = max(span.high - span.low for span in spans if not span.is_point)
    return [nodes for nodes in _NODES if nodes >= 7.5 + 6 * min(octaves, _WIDEST_SPAN)]


def _can_halve(spans: tuple[Span, Span]) -> bool:
    """Where the variances are all but equal, a failure has another cause."""
    return any(span.high - span.low > 2.0**-40 for span in spans)


def _halves(span: Span) -> list[Span]:
    middle = (span.low + span.high) / 2
    return [span] if span.is_point else [Span(span.low, middle), Span(middle, span.high)]


def _grouped(variances: Array, spans: list[Span]) -> list[tuple[Span, Array]]:
    """The inputs in each span. Those of variance zero have a span of their own."""
    if len(spans) == 1 and variances.all():
        return [(spans[0], np.arange(len(variances)))]
    places = np.searchsorted([0.0, *((2.0**span.low) ** 2 for span in spans[1:])], variances)
    every = [Span(-math.inf, -math.inf), *spans]
    return [(every[place], np.flatnonzero(places == place)) for place in np.unique(places)]


def _one_by_one(sheet: _Sheet, limits: tuple[float, float]) -> Iterator[None]:
    (gaps, *tangents), xp = sheet.state, arrays_like(sheet.angles)
    pairs = on_host(np.argwhere((limits[0] <= sheet.angles) & (sheet.angles < limits[1])))
    at_once = max(1, int(_COST_AT_ONCE / sheet.pair_cost))
    for start in range(0, len(pairs), at_once):
        i, j = pairs[start : start + at_once].T
        with SET_UP:
            found = sheet.layer.steps(sheet.variances[0][i], sheet.variances[1][j], on_host(gaps[i, j]))
        gaps[i, j], slopes = xp.asarray(found)
        for part in tangents:
            part[i, j] = 1 - gaps[i, j] + slopes * part[i, j]
        yield
