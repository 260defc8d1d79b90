"""Kernels on a tile of pairs that serve every activation.

A pair's state is its gap g = 1 − u, which keeps its digits as two inputs approach each other. A negative gap −t stands
for u = t − 1, which does the same for opposite inputs. Features are packed as (inputs / PACK, features, PACK).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import (
    PACK,
    Accumulate,
    Array,
    Assign,
    Kernel,
    Loop,
    Return,
    Schedule,
    Statement,
    integers,
    reals,
)
from eftsym.codegen.elementary.polynomials import mp, polynomial
from eftsym.codegen.lookup import tabulated_by_gap

left, right, sums, positions = Array("left", 3), Array("right", 3), Array("sums", 2), Array("positions", 2)
gaps, angles, tangents, ranks = Array("gaps"), Array("angles"), Array("tangents"), Array("ranks")
strip, group, own, lane, term, power, step, start, count, i, j = integers(
    "strip group own lane term power step start count i j"
)
g, t, theta, column, part, low, high = reals("g t theta column part low high")

is_obtuse = op.either(op.less(op.copysign(1.0, g), 0.0), op.less(1.0, g))
_is_inside = op.both(op.at_most(low, theta), op.less(theta, high))
distance_from_end = op.no_more_than(op.absolute(g), 2.0 - op.absolute(g))


@dataclass(frozen=True)
class _RegisterTile:
    """A pack of columns by `height` rows, whose sums stay in registers. The height never changes a result."""

    height: int

    @property
    def totals(self) -> tuple[sympy.Symbol, ...]:
        return reals(f"total0:{self.height}")

    def at(self, matrix: Array, row: int) -> sympy.Expr:
        return matrix.pack(self.height * group + row, PACK * strip)

    def over_features(self, first: Any, number: Any, *, distances: bool = False) -> Loop:
        """Adds the products of the two sides' features to the totals, or else their squared differences."""
        body: list[Statement] = [Assign(column, right.pack(strip, first + step, 0))]
        for row, total in enumerate(self.totals):
            feature = op.spread(left[own, first + step, lane + row])
            if distances:
                body.append(Assign(part, op.pack_difference(column, feature)))
            body.append(Assign(total, op.pack_fma(*((part, part) if distances else (feature, column)), total)))
        return Loop(step, number, Schedule.SEQUENTIAL, body)

    def everywhere(self, body: list[Statement], result: Callable[[sympy.Symbol], sympy.Expr]) -> list[Statement]:
        tiles = PACK // self.height
        inner: list[Statement] = [
            Assign(own, op.shift_right(group, tiles.bit_length() - 1)),
            Assign(lane, self.height * op.bit_and(group, tiles - 1)),
            *(Assign(total, op.spread(0.0)) for total in self.totals),
            *body,
            *(Assign(self.at(sums, row), result(total)) for row, total in enumerate(self.totals)),
        ]
        groups = Loop(group, tiles * left.extent(), Schedule.PARALLEL, inner)
        return [Loop(strip, right.extent(), Schedule.PARALLEL, [groups])]


def product_kernel(height: int = 4) -> Kernel:
    tile = _RegisterTile(height)
    return Kernel(
        "one_minus_products",
        "One less the product over the first `count` features: for unit vectors, the gap, unless it is near 0 or 2.",
        (left, right, count, sums),
        tile.everywhere([tile.over_features(0, count)], lambda total: op.pack_difference(op.spread(1.0), total)),
    )


def distance_kernel(height: int = 4) -> Kernel:
    tile = _RegisterTile(height)
    return Kernel(
        "half_squared_distances",
        "Half the squared distance over the first `count` features: for unit vectors, the gap, with no cancellation.",
        (left, right, count, sums),
        tile.everywhere(
            [tile.over_features(0, count, distances=True)], lambda total: op.pack_product(total, op.spread(0.5))
        ),
    )


def series_kernel(height: int = 4) -> Kernel:
    tile, abscissas, (centre, scale) = _RegisterTile(height), reals(f"x0:{height}"), reals("centre scale")
    horner: list[Statement] = [
        *(Assign(total, op.pack_product(total, x)) for total, x in zip(tile.totals, abscissas, strict=True)),
        Assign(count, op.truncate(ranks[power])),
        tile.over_features(term, count),
        Assign(term, term + count),
    ]
    body: list[Statement] = [
        *(
            Assign(x, op.pack_product(op.pack_difference(tile.at(positions, row), op.spread(centre)), op.spread(scale)))
            for row, x in enumerate(abscissas)
        ),
        Assign(term, start),
        Loop(power, ranks.extent(), Schedule.SEQUENTIAL, horner),
    ]
    return Kernel(
        "sum_series",
        "A polynomial in (position - centre) scale, whose falling coefficients are products of `ranks` features each.",
        (left, right, start, ranks, positions, centre, scale, sums),
        tile.everywhere(body, lambda total: total),
    )


def feature_kernel(*, side_by_side: bool = False) -> Kernel:
    """Strips that run `side_by_side`, as on a GPU, each have scratch of their own."""
    series, places, basis = Array("series", 2), Array("places"), Array("basis", 3)
    scratch = basis.pack(strip if side_by_side else 0, step, 0)
    x, current, previous = reals("x current previous")
    recurrence: list[Statement] = [
        Assign(scratch, current),
        Assign(part, op.pack_difference(op.pack_product(op.pack_product(x, op.spread(2.0)), current), previous)),
        Assign(previous, current),
        Assign(current, part),
    ]
    product = Assign(part, op.pack_fma(op.spread(series[term, step]), scratch, part))
    one_feature: list[Statement] = [
        Assign(part, op.spread(0.0)),
        Loop(step, series.extent(1), Schedule.SEQUENTIAL, [product]),
        Assign(left.pack(strip, term, 0), part),
    ]
    body: list[Statement] = [
        Assign(x, places.pack(PACK * strip)),
        Assign(current, op.spread(1.0)),
        Assign(previous, x),
        Loop(step, series.extent(1), Schedule.SEQUENTIAL, recurrence),
        Loop(term, series.extent(), Schedule.SEQUENTIAL, one_feature),
    ]
    return Kernel(
        "fill_features",
        "Each row of Chebyshev coefficients at every place, packed. `basis` is scratch.",
        (series, places, basis, left),
        [Loop(strip, left.extent(), Schedule.PARALLEL if side_by_side else Schedule.SEQUENTIAL, body)],
    )


def survey_kernel() -> Kernel:
    least, largest, (found,) = Array("least"), Array("largest"), reals("found")
    body: list[Statement] = [
        Assign(theta, positions[i, j]),
        Assign(part, op.select(_is_inside, theta, math.inf)),
        Assign(least[j], op.no_more_than(part, least[j])),
        Assign(part, op.select(_is_inside, theta, 0.0)),
        Assign(largest[j], op.no_less_than(part, largest[j])),
        Accumulate(found, op.select(_is_inside, 1.0, 0.0)),
    ]
    rows = Loop(i, positions.extent(), Schedule.SEQUENTIAL, [Loop(j, positions.extent(1), Schedule.LANES, body)])
    return Kernel(
        "survey",
        "Counts the angles in [low, high), and widens each column's extremes to hold them.",
        (positions, low, high, least, largest),
        [Assign(found, 0.0), rows, Return(found)],
    )


def angle_kernel() -> Kernel:
    body: list[Statement] = [
        Assign(g, gaps[i]),
        Assign(t, distance_from_end),
        *polynomial(theta, t, lambda t: mp.acos(1 - t) / mp.sqrt(t), (0, 1), 19),
        Assign(theta, theta * op.sqrt(t)),
        Assign(angles[i], op.select(is_obtuse, math.pi - theta, theta)),
    ]
    return Kernel(
        "fill_angles", "The angle of each gap.", (gaps, angles), [Loop(i, gaps.extent(), Schedule.LANES, body)]
    )


def merge_kernel(*, ntk: bool) -> Kernel:
    offsets, growths, slopes = Array("offsets"), Array("growths"), Array("slopes")
    linear, quadratic = reals("linear quadratic")
    body: list[Statement] = [
        Assign(theta, angles[i]),
        Assign(g, offsets[i] + theta * (linear + quadratic * theta) * growths[i]),
        Assign(g, op.no_more_than(op.select(op.less(0.0, g), g, 0.0), 2.0)),
        Assign(gaps[i], op.select(_is_inside, g, gaps[i])),
    ]
    if ntk:
        body.append(Assign(tangents[i], op.select(_is_inside, 1.0 - g + slopes[i] * tangents[i], tangents[i])))
    return Kernel(
        "merge_with_tangents" if ntk else "merge",
        "Moves the pairs whose angle is in [low, high) to the next layer.",
        (angles, low, high, linear, quadratic, offsets, growths, gaps, *((slopes, tangents) if ntk else ())),
        [Loop(i, gaps.extent(), Schedule.LANES, body)],
    )


def table_kernel() -> Kernel:
    rows, values, (piece_bits,), (shift,) = Array("rows"), Array("values"), integers("piece_bits"), reals("shift")
    body: list[Statement] = [
        Assign(g, gaps[i]),
        Assign(t, distance_from_end),
        Assign(values[i], tabulated_by_gap(rows, piece_bits, op.select(is_obtuse, -t, t)) - shift),
    ]
    return Kernel(
        "read_table",
        "A table of the whole network at each gap, less `shift`.",
        (rows, piece_bits, shift, gaps, values),
        [Loop(i, gaps.extent(), Schedule.LANES, body)],
    )


def scaling_kernel() -> Kernel:
    first, second, (level, sign) = Array("first"), Array("second"), reals("level sign")
    body: list[Statement] = [Assign(sums[i, j], (level + sign * sums[i, j]) * (first[i] * second[j]))]
    return Kernel(
        "rescale",
        "Turns each value v into (level + sign v) times the deviations of its two inputs.",
        (level, sign, first, second, sums),
        [Loop(i, sums.extent(), Schedule.PARALLEL, [Loop(j, sums.extent(1), Schedule.LANES, body)])],
    )
