"""Takes stored pairs out into a tile of gaps for the Dual to move, and puts their new covariance and NTK back.

`places` says where each pair of the tile is stored. The features of a row or column are the two of every cell, E σ,
E σ′² and E σ′; the first is negative where the input is not wanted. Blank and equal pairs need no moving.
"""

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.gram_layers import gaps, i, j, tangents
from eftsym.codegen.network_cells import apart, rounding, u
from eftsym.network.layers import act
from eftsym.symbolic.nodes import PRODUCT, SLOPES, node_rule, numbered

store, places, rows, columns = Array("store"), Array("places", 2), Array("rows", 2), Array("columns", 2)
place, spare, half = integers("place spare half")
(size,) = reals("size")
_PARAMETERS = rounding, spare, half, store, places, rows, columns, gaps

_IS_BLANK = op.equal(size, 0.0)
_IS_EQUAL = op.less(apart(u, rows[0, i], columns[0, j]), rounding * rows[0, i])
_IS_UNWANTED = op.either(op.equal(place, spare), op.either(op.less(rows[0, i], 0.0), op.less(columns[0, j], 0.0)))


def _over_pairs(*body: Statement) -> list[Statement]:
    start: list[Statement] = [
        Assign(place, op.truncate(places[i, j])),
        Assign(size, rows[0, i] * columns[0, j]),
        Assign(u, store[place] * size),
    ]
    return [Loop(i, gaps.extent(), Schedule.PARALLEL, [Loop(j, gaps.extent(1), Schedule.LANES, [*start, *body])])]


def _product(feature: int) -> sympy.Expr:
    return rows[feature, i] * columns[feature, j]


def gaps_kernel() -> Kernel:
    gap = 1.0 - op.select(op.less(op.absolute(u), 1.0 - rounding), u, op.copysign(1.0, u))
    is_skipped = op.either(_IS_UNWANTED, op.either(_IS_BLANK, _IS_EQUAL))
    body = _over_pairs(Assign(gaps[i, j], op.select(is_skipped, sympy.nan, gap)))
    return Kernel("fill_gaps", "The gap of each pair that is to be moved, and NaN for the others.", _PARAMETERS, body)


def results_kernel(ntk: bool) -> Kernel:
    rule = node_rule(act(), (True,))
    # A constant is independent of everything.
    product = op.select(_IS_BLANK, _product(2), _product(1) * op.select(_IS_EQUAL, 1.0, 1.0 - gaps[i, j]))
    slopes = op.select(_IS_BLANK, _product(4), op.select(_IS_EQUAL, rows[3, i], tangents[i, j] * _product(1) * size))
    body = [Assign(PRODUCT, product), Assign(store[place], op.select(_IS_UNWANTED, 0.0, rule.covariance))]
    if ntk:
        tangent = rule.ntk.xreplace({numbered("T", 1)[0]: store[place + half]})
        body += [Assign(SLOPES, slopes), Assign(store[place + half], op.select(_IS_UNWANTED, 0.0, tangent))]
    summary = "Stores K and the NTK from the moved gaps and tangents."
    return Kernel("store_results", summary, (*_PARAMETERS, *[tangents] * ntk), _over_pairs(*body))
