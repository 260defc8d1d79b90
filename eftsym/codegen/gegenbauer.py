"""Kernels for the Gegenbauer recursions of `symbolic.sphere`: a table, a projection and a change of basis."""

from functools import cache

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.cuda_layout import batched
from eftsym.codegen.description import (
    Accumulate,
    Array,
    Assign,
    Kernel,
    Loop,
    Schedule,
    Statement,
    integers,
    reals,
)
from eftsym.codegen.targets import module_source
from eftsym.core.targets import Target
from eftsym.symbolic.sphere import d, multiplication_step, recursion_step

DEGREES_IN_A_PASS = 4  # Even, so that each has a fixed parity. They share one load and store of the state.
POINTS_IN_A_BLOCK = 512  # Five arrays of this length stay in the first-level cache.

_NEGLIGIBLE = 1e-300  # Flushed to zero, since subnormal numbers are a hundred times slower.

degree, a, b, u, t, sign, value, change = reals("degree a b u t sign value change")
i, row, count = integers("i row count")
steps, changes = Array("steps", 2), Array("changes")


@cache
def gegenbauer_module(target: Target = "numba") -> str:
    """Source that defines `gegenbauer`, `project` and `from_powers`."""
    projection = _projection_kernel()
    if target == "cupy":  # All blocks of points at once.
        projection = batched(projection, "gaps", "even", "odd", "values", "changes", "sums")
    return module_source(
        "gegenbauer.py.jinja",
        target,
        [_steps_kernel(), _table_kernel(), projection, _basis_kernel()],
        degrees_in_a_pass=DEGREES_IN_A_PASS,
        points_in_a_block=POINTS_IN_A_BLOCK,
    )


def _steps_kernel() -> Kernel:
    first, later = ((*recursion_step(each), *multiplication_step(each)) for each in (0, degree))
    fill: list[Statement] = [Assign(steps[k, i + 1], weight) for k, weight in enumerate(later)]
    return Kernel(
        "fill_steps",
        "Column l: a, b in G[l+1] = a u G[l] - b G[l-1], and up, down in u G[l] = up G[l+1] + down G[l-1].",
        (d, steps),
        [
            *(Assign(steps[k, 0], weight) for k, weight in enumerate(first)),
            Loop(i, steps.extent(1) - 1, Schedule.LANES, [Assign(degree, i + 1.0), *fill]),
        ],
    )


def _next_change(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    """G_{l+1} − G_l at u = 1 − t, where `value` is G_l and `change` is G_l − G_{l−1}. It uses a − b = 1.

    This is Reinsch's form. The plain recursion loses l² units in the last place near u = 1.
    """
    return b * change - a * t * value


def _table_kernel() -> Kernel:
    points, table, before = Array("points"), Array("table", 2), Array("before")
    step: list[Statement] = [
        Assign(u, points[i]),
        Assign((t, sign), (1.0 - op.absolute(u), op.copysign(1.0, u))),
        Assign((value, change), (table[row, i], changes[i])),
        Assign(changes[i], sign * _next_change(a, b), "Near the ends, differences are carried."),
        Assign(table[row + 1, i], op.select(op.less(t, 0.5), sign * value + changes[i], a * u * value - b * before[i])),
        Assign(before[i], value),
    ]
    rows: list[Statement] = [
        Assign((a, b), (steps[0, row], steps[1, row])),
        Loop(i, points.extent(), Schedule.LANES, step),
    ]
    return Kernel(
        "fill_table",
        "Every row of the table after the first. `changes` and `before` start at zero.",
        (steps, points, table, changes, before),
        [Loop(row, table.extent() - 1, Schedule.SEQUENTIAL, rows)],
    )


def _projection_kernel() -> Kernel:
    gaps, values, sums, weights = Array("gaps"), Array("values"), Array("sums"), (Array("even"), Array("odd"))
    totals, firsts, seconds = (reals(f"{name}:{DEGREES_IN_A_PASS}") for name in ("total", "a", "b"))
    before: list[Statement] = []
    inside: list[Statement] = [Assign((t, value, change), (gaps[i], values[i], changes[i]))]
    after: list[Statement] = []
    for k, (total, first, second) in enumerate(zip(totals, firsts, seconds, strict=True)):
        at = DEGREES_IN_A_PASS * row + k
        before.append(Assign((total, first, second), (0.0, steps[0, at], steps[1, at])))
        inside += [
            Accumulate(total, weights[k % 2][i] * value),
            Assign(change, _next_change(first, second)),
            Assign(value, value + change),
        ]
        after.append(Assign(sums[at], sums[at] + total))
    inside += [Assign(values[i], value), Assign(changes[i], change)]
    return Kernel(
        "add_projection",
        "Adds weight * G[l](1 - gap), over the points, to sums[l]. `values` start at one and `changes` at zero.",
        (steps, count, gaps, *weights, values, changes, sums),
        [Loop(row, count, Schedule.SEQUENTIAL, [*before, Loop(i, gaps.extent(), Schedule.LANES, inside), *after])],
    )


def _basis_kernel() -> Kernel:
    powers, up, down, result, scratch = map(Array, ("powers", "up", "down", "result", "scratch"))
    (reach,) = integers("reach")
    body: list[Statement] = []
    for half, (old, new) in enumerate([(result, scratch), (scratch, result)]):
        step: list[Statement] = [
            Assign(value, up[i] * old[i] + down[i + 2] * old[i + 2]),
            Assign(new[i + 1], op.select(op.less(op.absolute(value), _NEGLIGIBLE), 0.0, value)),
        ]
        body += [
            Assign(new[0], powers[2 * row + half] + down[1] * old[1]),
            Loop(i, reach, Schedule.LANES, step),
        ]
    highest = op.truncate(op.no_more_than(2.0 * row + 2.0, degree + 2.0 * (count - row)))
    return Kernel(
        "change_basis",
        "Horner's rule in the Gegenbauer basis, up to `degree`, on `count` pairs of powers, the highest first.",
        (up, down, count, powers, degree, result, scratch),
        [
            Loop(
                row, count, Schedule.SEQUENTIAL, [Assign(reach, highest, "Higher ones are 0, or cannot return."), *body]
            )
        ],
    )
