"""Reads the table that `binade_fit` builds. The piece is the exponent and the top mantissa bits of t = 1 − |u|."""

from eftsym.codegen import operations as op
from eftsym.codegen.binade_fit import BINADES, TABLE_TERMS
from eftsym.codegen.description import (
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
piece_bits, shift, piece, row, i = integers("piece_bits shift piece row i")
rows, correlations, kappas, gaps = Array("rows"), Array("correlations"), Array("kappas"), Array("gaps")

_BELOW_EVERY_T = 2.0 ** -(BINADES + 1)


@routine(rows, piece_bits, u)
def tabulated_gap() -> list[Statement]:
    """1 - kappa(u) from the flattened table. A u outside [-1, 1], or a NaN, is read as the nearer end."""
    return [Assign(t, 1.0 - op.absolute(u)), *_table_row()]


@routine(rows, piece_bits, u)
def tabulated_by_gap() -> list[Statement]:
    """The same table, at a u that holds t with the sign of the correlation."""
    return [Assign(t, op.absolute(u)), *_table_row()]


def _table_row() -> list[Statement]:
    rows_of_a_sign = op.shift_left(BINADES + 1, piece_bits) + 1
    return [
        Assign(t, op.select(op.less(_BELOW_EVERY_T, t), t, _BELOW_EVERY_T)),
        Assign(shift, op.MANTISSA_BITS - piece_bits),
        Assign(piece, op.shift_right(op.bits(t), shift)),
        Assign(offset, t - op.from_bits(op.shift_left(piece, shift))),
        Assign(row, piece - op.shift_right(op.bits_of(_BELOW_EVERY_T), shift)),
        Assign(row, row + op.bit_and(op.shift_right(op.bits(u), 63), rows_of_a_sign)),
        Assign(gap, rows[TABLE_TERMS * row + TABLE_TERMS - 1]),
        *(Assign(gap, gap * offset + rows[TABLE_TERMS * row + term]) for term in reversed(range(TABLE_TERMS - 1))),
        Return(gap),
    ]


def lookup_kernel(*, with_gaps: bool) -> Kernel:
    body: list[Statement] = [
        Assign(u, correlations[i]),
        Accumulate(invalid, op.select(op.at_most(op.absolute(u), 1.0), 0.0, 1.0)),
        Assign(gap, tabulated_gap(rows, piece_bits, u)),
        Assign(gap, op.no_more_than(gap, 2.0)),
        Assign(kappas[i], 1.0 - gap),
        *([Assign(gaps[i], gap)] if with_gaps else []),
    ]
    return Kernel(
        "look_up_with_gaps" if with_gaps else "look_up",
        "Reads the table at every correlation, and counts those that are not in [-1, 1].",
        (rows, piece_bits, correlations, kappas, *([gaps] if with_gaps else [])),
        [Assign(invalid, 0.0), Loop(i, correlations.extent(), Schedule.LANES, body), Return(invalid)],
    )
