"""The one-layer map κ as data, and the kernel that iterates it while carrying t = 1 − |u| and the sign of u."""

from dataclasses import dataclass

import numpy as np
import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.elementary.logarithms import power
from eftsym.numerics.interpolation import Interpolant
from eftsym.symbolic import stack

_SCRATCH = tuple(map(Array, ("t", "sign", "root", "owner", "y", "b1", "b2")))
SCRATCH_ROWS = len(_SCRATCH)
BLOCK = 128


@dataclass(frozen=True, eq=False)
class LayerMapData:
    """With r = √(1 − |u|): 1 − κ(u) = r^power R₊(r) for u ≥ 0, and κ(u) − κ(−1) = r^power R₋(r) for u < 0.

    R₊ and R₋ are fitted on [0, 1], with equally many terms. κ includes the bias. Layer 0 maps u to bias + rest·u.
    `rest` is 1 − bias, which a subtraction would round where it is small.
    """

    power: float
    bias: float
    rest: float
    positive: Interpolant
    negative: Interpolant
    gap_at_minus_one: float
    rise_at_minus_one: float

    def constants(self) -> Doubles:
        ends = self.gap_at_minus_one, self.rise_at_minus_one
        return np.array([self.power, self.bias, *ends, self.rest], dtype=np.float64)

    def pieces(self) -> Doubles:
        """A row for each piece, those for u < 0 first: its sign, its two edges, then its coefficients."""
        blocks = []
        for sign, side in ((-1.0, self.negative), (1.0, self.positive)):
            series = side.coefficients[:, :, 0]
            blocks.append(np.column_stack([np.full(len(series), sign), side.edges[:-1], side.edges[1:], series]))
        return np.concatenate(blocks)


_HEADER = 3
constants, pieces, gaps = Array("constants"), Array("pieces", 2), Array("gaps")
distances, signs = Array("distances"), Array("signs")
depth, halvings, i, piece, term, step, halving, layer = integers("depth halvings i piece term step _halving _layer")
gap, rise, value, probe, r, left, reach = reals("gap rise value probe r left reach")
# What each lane carries between loops.
_t, _sign, _root, _piece, _position, _newer, _older = (array[i] for array in _SCRATCH)


def _lanes(*body: Statement) -> Loop:
    return Loop(i, gaps.extent(), Schedule.LANES, list(body))


def _carry() -> list[Statement]:
    """Keeps whichever of 1 − u and 1 + u is smaller."""
    negative = op.less(rise, gap)
    return [
        Assign(value, op.select(negative, rise, gap)),
        Assign(_t, op.no_less_than(op.no_more_than(value, 1.0), 0.0)),
        Assign(_sign, op.select(negative, -1.0, 1.0)),
    ]


def _by_sign(sign: sympy.Expr, negative: sympy.Expr, positive: sympy.Expr) -> sympy.Expr:
    return op.select(op.less(sign, 0.0), negative, positive)


def _layer_zero() -> Loop:
    bias, rest = constants[1], constants[4]
    return _lanes(
        Assign(value, distances[i], "Layer 0 adds the bias."),
        Assign(gap, stack.biased_gap(rest, _by_sign(signs[i], 2.0 - value, value))),
        Assign(rise, stack.biased_rise(bias, rest, _by_sign(signs[i], value, 2.0 - value))),
        *_carry(),
    )


def _find_pieces() -> list[Statement]:
    same_sign_and_past = op.both(op.equal(value, _sign), op.at_most(left, _root))
    bisect = _lanes(
        Assign(probe, op.no_more_than(_piece + reach, pieces.extent() - 1.0)),
        Assign(value, pieces[op.truncate(probe), 0]),
        Assign(left, pieces[op.truncate(probe), 1]),
        Assign(_piece, op.select(op.either(op.less(value, _sign), same_sign_and_past), probe, _piece)),
    )
    return [
        _lanes(Assign(_root, op.sqrt(_t)), Assign(_piece, 0.0), Assign(_newer, 0.0), Assign(_older, 0.0)),
        Assign(reach, 1.0 * op.shift_left(1, halvings), "Bisect for each point's piece."),
        Loop(halving, halvings, Schedule.SEQUENTIAL, [Assign(reach, 0.5 * reach), bisect]),
        _lanes(
            Assign(piece, op.truncate(_piece)),
            Assign(left, pieces[piece, 1]),
            Assign(r, _root - left),
            Assign(_position, 2.0 * r / (pieces[piece, 2] - left) - 1.0),
        ),
    ]


def _layer() -> list[Statement]:
    clenshaw = _lanes(
        Assign(value, pieces[op.truncate(_piece), term] - _older),
        Assign(_older, _newer),
        Assign(_newer, 2.0 * _position * _newer + value),
    )
    return [
        *_find_pieces(),
        Loop(
            step,
            pieces.extent(1) - _HEADER,
            Schedule.SEQUENTIAL,
            [Assign(term, pieces.extent(1) - 1 - step, "Clenshaw's recursion."), clenshaw],
        ),
        _lanes(
            Assign(value, op.select(op.equal(constants[0], 2.0), _t, power(_t, 0.5 * constants[0], 0.0))),
            Assign(value, value * (_newer - _position * _older)),
            Assign(gap, _by_sign(_sign, constants[2] - value, value)),
            Assign(rise, _by_sign(_sign, constants[3] + value, 2.0 - value)),
            *_carry(),
        ),
    ]


def iteration_kernel() -> Kernel:
    return Kernel(
        "iterate_layers",
        "Sets gaps to 1 - kappa_depth(u) at u = sign (1 - distance). 2^halvings is at least the number of pieces.",
        (constants, pieces, halvings, depth, distances, signs, gaps, *_SCRATCH),
        [
            _layer_zero(),
            Loop(layer, depth, Schedule.SEQUENTIAL, _layer()),
            _lanes(Assign(gaps[i], _by_sign(_sign, 2.0 - _t, _t))),
        ],
    )
