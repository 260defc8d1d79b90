"""The kernels of one layer of finite networks with two inputs, a and b. None of them depends on the activation.

A network's state is a row of `states`: the two standard deviations, their difference, 1 − ρ, 1 + ρ, and 1 if the
inputs are so close that `refine` must run. The three differences are carried because they cannot be recovered once
they are small. Arrays of neurons have the shape (networks, width).
"""

import math
import sys

import sympy

from eftsym.codegen import operations as op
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
)
from eftsym.codegen.random_numbers import KEYS, NORMALS, normal_passes

CLOSE = 1e-5  # Inputs closer than this, relative to their size, lose too many digits in σ(b) − σ(a).
AGREEMENT = 16 * sys.float_info.epsilon  # Within this, the slope and σ(b) − σ(a) differ by rounding alone.
DEAD = 1e-290  # A smaller variance is a sum of squares that have underflowed.

states, records = Array("states", 2), Array("records", 3)
pre_a, pre_b, post_a, post_b, differences, slopes = (
    Array(name, 2) for name in ("pre_a", "pre_b", "post_a", "post_b", "differences", "slopes")
)
first, layer, n, i = integers("first layer n i")
std_a, std_b, excess, gap, rise = state = reals("std_a std_b excess gap rise")
a, b, difference, along, across, linear = reals("a b difference along across linear")
cw, cb, normalise, weight, variance_a, variance_b = reals("cw cb normalise weight variance_a variance_b")
total, small, inverse, stretch, spread, shared = reals("total small inverse stretch spread shared")
close, agrees, alive, in_range, waiting = reals("close agrees alive in_range waiting")


def _networks(*body: Statement) -> list[Statement]:
    return [Loop(n, states.extent(), Schedule.PARALLEL, list(body))]


def _neurons(array: Array, *body: Statement) -> Loop:
    return Loop(i, array.extent(1), Schedule.LANES, list(body))


def _read_state(*wanted: sympy.Symbol) -> list[Statement]:
    return [Assign(name, states[n, state.index(name)]) for name in wanted]


def draw_kernel() -> Kernel:
    *early, last = normal_passes((i, layer, first + n), pre_a[n, i], pre_b[n, i])
    c, s = NORMALS
    body = _networks(
        *(_neurons(pre_a, *each) for each in early),
        *_read_state(std_a, std_b, gap, rise),
        Assign(along, 0.5 * std_b * (rise - gap)),
        Assign(across, std_b * op.sqrt(gap * rise)),
        _neurons(
            pre_a,
            *last,
            Assign(pre_a[n, i], std_a * c),
            Assign(differences[n, i], across * s, "The part of b that is independent of a."),
            Assign(pre_b[n, i], op.fma(along, c, across * s)),
        ),
    )
    parameters = *KEYS, first, layer, states, pre_a, pre_b, differences
    return Kernel("draw", "Draws pre-activations with each network's covariance.", parameters, body)


def refine_kernel() -> Kernel:
    body = _networks(
        *_read_state(std_a, std_b, excess, gap),
        Assign(stretch, (excess - gap * std_b) / std_a),
        _neurons(
            pre_a,
            Assign((a, b), (post_a[n, i], post_b[n, i])),
            Assign(linear, slopes[n, i] * (differences[n, i] + stretch * pre_a[n, i])),
            Assign(spread, op.absolute(a) + op.absolute(slopes[n, i] * pre_a[n, i])),
            Assign(difference, b - a),
            Assign(agrees, op.at_most(op.absolute(linear - difference), AGREEMENT * spread)),
            Assign(differences[n, i], op.select(agrees, linear, difference)),
        ),
    )
    summary = "Sets differences to post_b - post_a: by the slope where that agrees to rounding, so not across a kink."
    return Kernel("refine", summary, (states, pre_a, post_a, post_b, slopes, differences), body)


def _variances(pair: list[Statement]) -> list[Statement]:
    sums = variance_a, variance_b, excess
    return [
        *(Assign(each, 0.0) for each in sums),
        _neurons(post_a, *pair, *map(Accumulate, sums, (a**2, b**2, difference * (a + b)))),
        *(Assign(each, cb + weight * each) for each in (variance_a, variance_b)),
        *(Assign(each, op.select(op.less(each, DEAD), 0.0, each)) for each in (variance_a, variance_b)),
        Assign((std_a, std_b), (op.sqrt(variance_a), op.sqrt(variance_b))),
        Assign(total, std_a + std_b),
        Assign(excess, op.select(op.less(0.0, total), weight * excess / total, 0.0)),
    ]


def _gap_and_rise(pair: list[Statement]) -> list[Statement]:
    """Squared lengths of the difference and the sum of the two unit vectors; the bias is one more coordinate."""
    a_is_smaller = op.less(0.0, excess)
    return [
        Assign(small, op.select(a_is_smaller, std_a, std_b)),
        Assign(inverse, 1.0 / op.select(a_is_smaller, std_b, std_a)),
        Assign(stretch, excess / small),
        Assign((gap, rise), (0.0, 0.0)),
        _neurons(
            post_a,
            *pair,
            Assign(shared, op.select(a_is_smaller, a, b)),
            Accumulate(gap, (inverse * (difference - stretch * shared)) ** 2),
            Accumulate(rise, (inverse * op.fma(op.absolute(stretch), shared, a + b)) ** 2),
        ),
        Assign(gap, weight * gap + (op.sqrt(cb) * inverse * stretch) ** 2),
        Assign(rise, weight * rise + (op.sqrt(cb) * inverse * (op.absolute(stretch) + 2.0)) ** 2),
        Assign(spread, gap + rise),
        Assign(alive, op.less(0.0, std_a * std_b), "One dead input is uncorrelated with the other; two are equal."),
        Assign(shared, op.select(op.less(0.0, total), 1.0, 0.0)),
        Assign(gap, op.select(alive, 2.0 * gap / spread, shared)),
        Assign(rise, op.select(alive, 2.0 * rise / spread, 2.0 - shared)),
    ]


def _record() -> list[Statement]:
    recorded = variance_a, variance_b, gap
    rescale = op.less(0.0, normalise)
    return [
        Assign(in_range, op.less(variance_a + variance_b + gap, math.inf), "Overflow is final."),
        Assign(in_range, op.both(in_range, op.less(records[2, n, layer], math.inf))),
        *(Assign(records[row, n, layer + 1], op.select(in_range, each, math.inf)) for row, each in enumerate(recorded)),
        *(Assign(each, op.select(op.both(rescale, op.less(0.0, each)), 1.0, each)) for each in (std_a, std_b)),
        Assign(excess, op.select(rescale, std_b - std_a, excess)),
        *(Assign(states[n, column], each) for column, each in enumerate(state)),
    ]


def measure_kernel() -> Kernel:
    pair: list[Statement] = [
        Assign((a, b), (post_a[n, i], post_b[n, i])),
        Assign(difference, op.select(close, differences[n, i], b - a)),
    ]
    layer_steps = [
        Assign(close, op.less(0.0, states[n, len(state)])),
        *_variances(pair),
        *_gap_and_rise(pair),
        *_record(),
        Assign(spread, excess**2 + 2.0 * gap * std_a * std_b),
        Assign(close, op.both(op.less(0.0, spread), op.less(spread, CLOSE**2 * std_a * std_b))),
        Assign(states[n, len(state)], op.select(close, 1.0, 0.0)),
        Accumulate(waiting, states[n, len(state)]),
    ]
    return Kernel(
        "measure",
        "Records each network's sample kernel, makes it the next state, and counts the networks to refine.",
        (cw, cb, normalise, layer, post_a, post_b, differences, states, records),
        [Assign(weight, cw / post_a.extent(1)), Assign(waiting, 0.0), *_networks(*layer_steps), Return(waiting)],
    )
