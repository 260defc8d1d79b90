"""Kernels on a tile of pairs that serve every activation.

A pair's state is its gap g = 1 − u, which keeps its digits as two inputs approach each other. A negative gap −t stands
for u = t − 1, which does the same for opposite inputs. Features are packed as (inputs / PACK, features, PACK).
"""

import math
from collections.abc import Callable, Collection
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
from eftsym.codegen.gram_layers import Sequel, following, g, high, is_inside, low, theta
from eftsym.codegen.lookup import tabulated_by_gap
from eftsym.symbolic.normalised import GAP, PAIR_SLOPE, TANGENT

left, right, sums, positions = Array("left", 3), Array("right", 3), Array("sums", 2), Array("positions", 2)
gaps, angles = Array("gaps"), Array("angles")
strip, group, own, lane, term, power, step, count, i, j = integers("strip group own lane term power step count i j")
t, column, part = reals("t column part")

is_obtuse = op.either(op.less(op.copysign(1.0, g), 0.0), op.less(1.0, g))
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

    def cleared(self) -> list[Statement]:
        return [Assign(total, op.spread(0.0)) for total in self.totals]

    def stored(self, result: Callable[[sympy.Symbol], sympy.Expr]) -> list[Statement]:
        return [Assign(self.at(sums, row), result(total)) for row, total in enumerate(self.totals)]

    def everywhere(self, *body: Statement) -> list[Statement]:
        tiles = PACK // self.height
        inner: list[Statement] = [
            Assign(own, op.shift_right(group, tiles.bit_length() - 1)),
            Assign(lane, self.height * op.bit_and(group, tiles - 1)),
            *self.cleared(),
            *body,
        ]
        groups = Loop(group, tiles * left.extent(), Schedule.PARALLEL, inner)
        return [Loop(strip, right.extent(), Schedule.PARALLEL, [groups])]


def product_kernel(height: int = 4) -> Kernel:
    tile = _RegisterTile(height)
    return Kernel(
        "one_minus_products",
        "One less the product over the first `count` features: for unit vectors, the gap, unless it is near 0 or 2.",
        (left, right, count, sums),
        tile.everywhere(tile.over_features(0, count), *tile.stored(lambda total: _in_packs(1 - total))),
    )


def distance_kernel(height: int = 4) -> Kernel:
    tile = _RegisterTile(height)
    return Kernel(
        "half_squared_distances",
        "Half the squared distance over the first `count` features: for unit vectors, the gap, with no cancellation.",
        (left, right, count, sums),
        tile.everywhere(tile.over_features(0, count, distances=True), *tile.stored(lambda total: _in_packs(total / 2))),
    )


def series_kernel(sequel: Sequel, height: int = 4) -> Kernel:
    """A whole layer by a fit of low rank, with all that lies between the loads and the stores in registers."""
    tile, (offsets,), abscissas, halves = (
        _RegisterTile(height),
        integers("offsets"),
        reals(f"x0:{height}"),
        reals(f"half0:{height}"),
    )
    centre, scale, constant, linear, quadratic = scalars = reals("centre scale constant linear quadratic")
    rows, columns, ranks = Array("rows", 2), Array("columns", 2), (Array("growth_ranks"), Array("slope_ranks"))

    def summed(ranks: Array) -> list[Statement]:
        horner: list[Statement] = [
            *(Assign(total, op.pack_product(total, x)) for total, x in zip(tile.totals, abscissas, strict=True)),
            Assign(count, op.truncate(ranks[power])),
            tile.over_features(term, count),
            Assign(term, term + count),
        ]
        return [*tile.cleared(), Loop(power, ranks.extent(), Schedule.SEQUENTIAL, horner)]

    body: list[Statement] = [tile.over_features(0, offsets, distances=True), Assign(term, offsets)]
    for row, (total, x, half) in enumerate(zip(tile.totals, abscissas, halves, strict=True)):
        body += [Assign(half, total), Assign(x, _in_packs((tile.at(positions, row) - centre) * scale, scalars))]
    body += summed(ranks[0])
    for row, (total, half) in enumerate(zip(tile.totals, halves, strict=True)):
        at = tile.at(positions, row)
        body.append(Assign(half, _in_packs(half / 2 + (constant + at * (linear + quadratic * at)) * total, scalars)))
    body += summed(ranks[1]) if sequel.tangent is not None else []
    body += [Assign(symbol, columns.pack(at, PACK * strip)) for at, symbol in enumerate(sequel.column_features)]
    none, most = op.spread(0.0), op.spread(2.0)
    for row, (total, half) in enumerate(zip(tile.totals, halves, strict=True)):
        body += [
            *(
                Assign(symbol, op.spread(rows[at, height * group + row]))
                for at, symbol in enumerate(sequel.row_features)
            ),
            Assign(GAP, op.pack_if_less(half, none, none, op.pack_if_less(most, half, most, half))),
            Assign(PAIR_SLOPE, total),
            Assign(theta, tile.at(positions, row)),
            *(Assign(TANGENT, tile.at(each, row)) for each in sequel.state[1:]),
            *(Assign(each.target, _in_packs(each.value)) for each in sequel.steps()),
        ]
        for array, new in zip(sequel.state, (following, TANGENT), strict=False):
            old = tile.at(array, row)
            moved = op.pack_if_less(theta, op.spread(low), old, new)
            body.append(Assign(old, op.pack_if_less(theta, op.spread(high), moved, old)))
    return Kernel(
        "layer_by_series",
        "Moves the pairs whose angle, in `positions`, is in [low, high). Growth and slope are polynomials in "
        "(angle - centre) scale, whose falling coefficients are products of so many features each.",
        (
            left,
            right,
            low,
            high,
            *scalars,
            offsets,
            positions,
            rows,
            columns,
            *ranks[: len(sequel.state)],
            *sequel.state,
        ),
        tile.everywhere(*body),
    )


def _in_packs(node: sympy.Expr, scalars: Collection[sympy.Symbol] = ()) -> sympy.Expr:
    """A polynomial in packs, numbers and `scalars`, in the operations that packs have."""
    if node.is_number or node in scalars:
        return op.spread(float(node) if node.is_number else node)
    if node.is_Add:
        *rest, last = sorted(node.args, key=lambda each: (each.could_extract_minus_sign(), bool(each.is_Mul)))
        others = _in_packs(sympy.Add(*rest), scalars)
        if last.could_extract_minus_sign():
            return op.pack_difference(others, _in_packs(-last, scalars))
        return op.pack_fma(*(_in_packs(each, scalars) for each in _two_factors(last)), others)
    if node.is_Mul or node.is_Pow:
        return op.pack_product(*(_in_packs(each, scalars) for each in _two_factors(node)))
    return node


def _two_factors(node: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    if node.is_Pow:
        return node.base, node.base ** (node.exp - 1)
    return node.as_two_terms() if node.is_Mul else (sympy.S.One, node)


def feature_kernel(*, side_by_side: bool = False) -> Kernel:
    """Strips that run `side_by_side`, as on a GPU, each have scratch of their own."""
    series, places, factors, basis = Array("series", 2), Array("places"), Array("factors"), Array("basis", 3)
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
        Assign(current, factors.pack(PACK * strip)),
        Assign(previous, op.pack_product(x, current)),
        Loop(step, series.extent(1), Schedule.SEQUENTIAL, recurrence),
        Loop(term, series.extent(), Schedule.SEQUENTIAL, one_feature),
    ]
    return Kernel(
        "fill_features",
        "Each row of Chebyshev coefficients at every place, times its factor, packed. `basis` is scratch.",
        (series, places, factors, basis, left),
        [Loop(strip, left.extent(), Schedule.PARALLEL if side_by_side else Schedule.SEQUENTIAL, body)],
    )


def survey_kernel() -> Kernel:
    least, largest, (found,) = Array("least"), Array("largest"), reals("found")
    body: list[Statement] = [
        Assign(theta, positions[i, j]),
        Assign(part, op.select(is_inside, theta, math.inf)),
        Assign(least[j], op.no_more_than(part, least[j])),
        Assign(part, op.select(is_inside, theta, 0.0)),
        Assign(largest[j], op.no_less_than(part, largest[j])),
        Accumulate(found, op.select(is_inside, 1.0, 0.0)),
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
        Assign(t, op.no_less_than(distance_from_end, 0.0)),
        *polynomial(theta, t, lambda t: mp.acos(1 - t) / mp.sqrt(t), (0, 1), 19),
        Assign(theta, theta * op.sqrt(t)),
        Assign(angles[i], op.select(is_obtuse, math.pi - theta, theta)),
    ]
    return Kernel(
        "fill_angles", "The angle of each gap.", (gaps, angles), [Loop(i, gaps.extent(), Schedule.LANES, body)]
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
