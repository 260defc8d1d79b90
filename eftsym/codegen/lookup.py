"""Reads the table that `binade_fit` builds. The piece is the exponent and the top mantissa bits of t = 1 − |u|."""

from functools import reduce

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.binade_fit import BINADES, TABLE_TERMS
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
    routine,
)

u, t, offset, gap, invalid = reals("u t offset gap invalid")
piece_bits, shift, piece, row, stage, i = integers("piece_bits shift piece row stage i")
rows, correlations, kappas, gaps = Array("rows"), Array("correlations"), Array("kappas"), Array("gaps")
starts, staged = Array("starts"), Array("staged")

_STAGE_BITS = 6
STAGE = 1 << _STAGE_BITS  # Short enough for the traffic with memory to overlap the arithmetic.
_BELOW_EVERY_T = 2.0 ** -(BINADES + 1)


@routine(rows, piece_bits, u)
def tabulated_gap() -> list[Statement]:
    """1 - kappa(u) from the flattened table. A u outside [-1, 1], or a NaN, is read as the nearer end."""
    return [Assign(t, 1.0 - op.absolute(u)), *_table_row()]


@routine(rows, piece_bits, u)
def tabulated_by_gap() -> list[Statement]:
    """The same table, at a u that holds t with the sign of the correlation."""
    return [Assign(t, op.absolute(u)), *_table_row()]


def _locate() -> list[Statement]:
    rows_of_a_sign = op.shift_left(BINADES + 1, piece_bits) + 1
    return [
        Assign(t, op.select(op.less(_BELOW_EVERY_T, t), t, _BELOW_EVERY_T)),
        Assign(shift, op.MANTISSA_BITS - piece_bits),
        Assign(piece, op.shift_right(op.bits(t), shift)),
        Assign(offset, t - op.from_bits(op.shift_left(piece, shift))),
        Assign(row, piece - op.shift_right(op.bits_of(_BELOW_EVERY_T), shift)),
        Assign(row, row + op.bit_and(op.shift_right(op.bits(u), 63), rows_of_a_sign)),
    ]


def _table_row() -> list[Statement]:
    return [
        *_locate(),
        Assign(gap, rows[TABLE_TERMS * row + TABLE_TERMS - 1]),
        *(Assign(gap, gap * offset + rows[TABLE_TERMS * row + term]) for term in reversed(range(TABLE_TERMS - 1))),
        Return(gap),
    ]


def _read(at: sympy.Expr) -> list[Statement]:
    return [Assign(u, correlations[at]), Accumulate(invalid, op.select(op.at_most(op.absolute(u), 1.0), 0.0, 1.0))]


def _write(at: sympy.Expr, with_gaps: bool) -> list[Statement]:
    kappa = [Assign(gap, op.no_more_than(gap, 2.0)), Assign(kappas[at], 1.0 - gap)]
    return [*kappa, *([Assign(gaps[at], gap)] if with_gaps else [])]


def _kernel(loop: Loop, *scratch: Array, with_gaps: bool) -> Kernel:
    return Kernel(
        "look_up_with_gaps" if with_gaps else "look_up",
        "Reads the table at every correlation, and counts those that are not in [-1, 1].",
        (rows, piece_bits, correlations, kappas, *([gaps] if with_gaps else []), *scratch),
        [Assign(invalid, 0.0), loop, Return(invalid)],
    )


def lookup_kernel(*, with_gaps: bool = True) -> Kernel:
    body = [*_read(i), Assign(gap, tabulated_gap(rows, piece_bits, u)), *_write(i, with_gaps)]
    return _kernel(Loop(i, correlations.extent(), Schedule.LANES, body), with_gaps=with_gaps)


def staged_lookup_kernel() -> Kernel:
    """The same values, by packs, which is quicker on a processor. It also takes two arrays of `STAGE` zeros."""
    at, here = STAGE * stage + i, PACK * i
    count = sympy.Min(STAGE, correlations.extent() - STAGE * stage, evaluate=False)
    locate = [*_read(at), Assign(t, 1.0 - op.absolute(u)), *_locate()]
    keep = [Assign(starts[i], op.from_bits(TABLE_TERMS * row)), Assign(staged[i], offset)]
    highest, *lower = (rows.gather(starts.pack(here), term) for term in reversed(range(TABLE_TERMS)))
    horner = reduce(lambda total, term: op.pack_fma(total, staged.pack(here), term), lower, highest)
    body: list[Statement] = [
        Loop(i, count, Schedule.LANES, [*locate, *keep]),
        # Past the end of the last stage, `starts` still holds rows of the table.
        Loop(i, STAGE // PACK, Schedule.SEQUENTIAL, [Assign(staged.pack(here), horner)]),
        Loop(i, count, Schedule.LANES, [Assign(gap, staged[i]), *_write(at, with_gaps=True)]),
    ]
    stages = op.shift_right(correlations.extent() + STAGE - 1, _STAGE_BITS)
    return _kernel(Loop(stage, stages, Schedule.SEQUENTIAL, body), starts, staged, with_gaps=True)
