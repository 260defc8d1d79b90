"""What the kernels of a network's steps share: their parameters, and their loop over the pairs of a block of inputs.

A signal is a stack of planes in one array of work. A plane holds K, and then Θ, for one row of the first input's
positions against one row of the second's. Within it, each position x of the first has a run of lanes: the positions
of the second that are wanted with it, times the block's columns. So the first input's features are scalars, the
second's are vectors, and a convolution reads the same lanes of neighbouring runs.

Every kernel has the parameters `PARAMETERS`. `table` holds its list of planes at `listed` and its arguments at `given`.
`left` and `right` hold features, and start with three places for each step: constants, features, and how many.
`reading` and `writing` are both the array of work; no kernel writes what it reads through the other.
"""

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import PACK, Array, Assign, Loop, Schedule, Statement, integers

RUN = 2 * PACK
"""The length of a run is a multiple of this, so that no vector is ragged."""

NAME = "network_step"

table, left, right, reading, writing = map(Array, ("table", "left", "right", "reading", "writing"))
rows, lanes, listed, given = integers("rows lanes listed given")
PARAMETERS = (rows, lanes, listed, given, table, left, right, reading, writing)

GEOMETRY = integers("step length columns half run_stride slide margin width z_stride y_stride x_stride")
"""The arguments of a step. The places of its inputs and outputs follow."""
step, length, columns, half, run_stride, slide, margin, width, *TAP_STRIDES = GEOMETRY
row, x, lane, strip, term, run, left_at, right_at = integers("row x lane strip term run left_at right_at")
constants_at, left_start, left_size, right_start, right_size = integers(
    "constants_at left_start left_size right_start right_size"
)


def whole_number(array: Array, at: sympy.Expr) -> sympy.Expr:
    return op.truncate(array[at])


def arguments_of(places: tuple[sympy.Symbol, ...]) -> list[Statement]:
    headers = (constants_at, left, 0), (left_start, left, 1), (left_size, left, 2), (right_start, right, 1)
    return [
        *(Assign(symbol, whole_number(table, given + at)) for at, symbol in enumerate((*GEOMETRY, *places))),
        *(Assign(symbol, whole_number(side, 3 * step + at)) for symbol, side, at in (*headers, (right_size, right, 2))),
    ]


def over_runs(*body: Statement) -> Loop:
    """Sets where the run and the two sides' features start."""
    plane, left_plane, right_plane = places = integers("plane left_plane right_plane")
    each_run: list[Statement] = [
        Assign(run, plane + x * run_stride),
        Assign(left_at, left_start + (left_plane * length + x) * left_size),
        Assign(right_at, right_start + right_plane * right_size * width + x * slide),
        *body,
    ]
    starts = (Assign(symbol, whole_number(table, listed + 3 * row + at)) for at, symbol in enumerate(places))
    return Loop(row, rows, Schedule.PARALLEL, [*starts, Loop(x, length, Schedule.SEQUENTIAL, each_run)])
