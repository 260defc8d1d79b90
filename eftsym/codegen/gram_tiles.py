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
from eftsym.codegen.gram_layers import g, high, is_inside, low, theta
from eftsym.codegen.lookup import tabulated_by_gap

left, right, sums, positions = Array("left", 3), Array("right", 3), Array("sums", 2), Array("positions", 2)
gaps, angles = Array("gaps"), Array("angles")
strip, group, own, across, term, step, count, i, j = integers("strip group own across term step count i j")
t, column, part = reals("t column part")

is_obtuse = op.either(op.less(op.copysign(1.0, g), 0.0), op.less(1.0, g))
distance_from_end = op.no_more_than(op.absolute(g), 2.0 - op.absolute(g))


@dataclass(frozen=True)
class RegisterTile:
    """A pack of columns by `height` rows, whose sums stay in registers. The height never changes a result."""

    height: int

    @property
    def totals(self) -> tuple[sympy.Symbol, ...]:
        return reals(f"total0:{self.height}")

    @property
    def rows(self) -> tuple[sympy.Symbol, ...]:
        return integers(f"row0:{self.height}")

    @property
    def lanes(self) -> tuple[sympy.Symbol, ...]:
        """Where the rows are in their pack."""
        return integers(f"lane0:{self.height}")

    def at(self, matrix: Array, row: int) -> sympy.Expr:
        return matrix.pack(self.rows[row], across)

    def over_features(self, first: Any, number: Any, *, distances: bool = False) -> Loop:
        """Adds the products of the two sides' features to the totals, or else their squared differences."""
        body: list[Statement] = [Assign(term, first + step), Assign(column, right.pack(strip, term, 0))]
        for row, total in enumerate(self.totals):
            feature = op.spread(left[own, term, self.lanes[row]])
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
            Assign(across, PACK * strip),
            *(Assign(row, self.height * group + at) for at, row in enumerate(self.rows)),
            *(Assign(lane, op.bit_and(row, PACK - 1)) for lane, row in zip(self.lanes, self.rows, strict=True)),
            *self.cleared(),
            *body,
        ]
        groups = Loop(group, tiles * left.extent(), Schedule.PARALLEL, inner)
        return [Loop(strip, right.extent(), Schedule.PARALLEL, [groups])]


def product_kernel(height: int = 4) -> Kernel:
    tile = RegisterTile(height)
    return Kernel(
        "one_minus_products",
        "One less the product over the first `count` features: for unit vectors, the gap, unless it is near 0 or 2.",
        (left, right, count, sums),
        tile.everywhere(
            tile.over_features(0, count), *tile.stored(lambda total: op.pack_difference(op.spread(1.0), total))
        ),
    )


def distance_kernel(height: int = 4) -> Kernel:
    tile = RegisterTile(height)
    return Kernel(
        "half_squared_distances",
        "Half the squared distance over the first `count` features: for unit vectors, the gap, with no cancellation.",
        (left, right, count, sums),
        tile.everywhere(
            tile.over_features(0, count, distances=True),
            *tile.stored(lambda total: op.pack_product(total, op.spread(0.5))),
        ),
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
