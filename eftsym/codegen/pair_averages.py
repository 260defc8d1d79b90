"""The kernels with which a stand-alone module takes E σσ and E σ′σ′ of any activation, at any two variances.

A quick kernel reads a row of a table for each point of a pair, and gives NaN where it does not hold. Those pairs are
left to a quadrature. `templates/pair_averages.py.jinja` fills the tables and chooses the panels.
"""

import math
from dataclasses import dataclass, replace

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import (
    Accumulate,
    Array,
    Assign,
    Function,
    Inline,
    Kernel,
    Loop,
    Schedule,
    Statement,
    integers,
    reals,
)
from eftsym.codegen.elementary.exponentials import exp
from eftsym.codegen.formulas import Patch, activation_functions, derivative_functions, lower
from eftsym.codegen.gram_closed_form import OWN_FEATURES, feature_symbol
from eftsym.codegen.network_cells import ClosedCode, TwoSlopeCode, rounding, u
from eftsym.core.targets import Target
from eftsym.core.vocabulary import x
from eftsym.symbolic.nodes import PRODUCT, SLOPES

VARIANCE, INVERSE, ROOT, TAIL, MEAN, MEAN_SLOPE = range(6)
"""The columns of a table. From MEAN on, the Hermite coefficients of σ and of σ′ alternate."""
TERMS, NODES, _SERIES_ERROR = 192, 16, 1e-13

_first, _second, _covariances = Array("first", 2), Array("second", 2), Array("covariances")
_results = Array("products"), Array("slope_products")
i, row, column = integers("i row column")


@dataclass(frozen=True)
class TwoSlopeMethod:
    constants: tuple[float, ...]
    """Those of `TwoSlopeCode`."""
    square: float
    mean: float
    """E σ² and E σ at the variance 1."""


@dataclass(frozen=True)
class GeneralMethod:
    """`landmarks` are places near which σ changes, and all `corners` are known within `window` of 0."""

    expression: sympy.Expr
    patches: tuple[Patch, ...]
    corners: list[float]
    landmarks: list[float]
    window: float
    closed: ClosedCode | None = None
    closed_range: tuple[float, float] = (0.0, 0.0)
    """The variances at which the closed form keeps its digits."""


Method = TwoSlopeMethod | GeneralMethod


def method_functions(method: Method, suffix: str, target: Target) -> list[Function]:
    """The kernel `quick_pairs`, and for a general method `fill_values` and `integrate_pairs`, each with the suffix."""
    if isinstance(method, TwoSlopeMethod):
        return [_quick_kernel(suffix, "The closed form for two slopes.", _two_slopes(method))]
    value, slope = (
        Inline(f"{name}{suffix}_at", each.summary, each.parameters, each.body)
        for name, describe in (("activation", activation_functions), ("derivative", derivative_functions))
        for each in describe(method.expression, method.patches)[:1]
    )
    points, values, slopes = Array("points"), Array("values"), Array("slopes")
    both: list[Statement] = [Assign(values[i], value(points[i])), Assign(slopes[i], slope(points[i]))]
    loop = Loop(i, points.extent(), Schedule.LANES, both)
    if method.closed:
        quick = _quick_kernel(suffix, "The closed form.", _closed_form(method.closed, *method.closed_range))
    else:
        quick = _quick_kernel(suffix, "Mehler's series.", _series(), Schedule.PARALLEL)
    fill = Kernel(f"fill_values{suffix}", "The activation and its derivative.", (points, values, slopes), [loop])
    return [value, slope, fill, quick, replace(_quadrature(value, slope, target), name=f"integrate_pairs{suffix}")]


def _quick_kernel(suffix: str, summary: str, steps: list[Statement], schedule: Schedule = Schedule.LANES) -> Kernel:
    rows, columns = Array("rows"), Array("columns")
    body = [
        Assign(row, op.truncate(rows[i])),
        Assign(column, op.truncate(columns[i])),
        *steps,
        *(Assign(result[i], value) for result, value in zip(_results, (PRODUCT, SLOPES), strict=True)),
    ]
    parameters = rounding, _covariances, rows, columns, _first, _second, *_results
    return Kernel(f"quick_pairs{suffix}", summary, parameters, [Loop(i, rows.extent(), schedule, body)])


def _of_both(at: object) -> tuple[sympy.Expr, sympy.Expr]:
    return _first[row, at], _second[column, at]


def _two_slopes(method: TwoSlopeMethod) -> list[Statement]:
    constants = map(Assign, TwoSlopeCode.constants, method.constants)
    first, second = zip(_of_both(INVERSE), _of_both(ROOT), strict=True)
    return [*constants, *TwoSlopeCode().steps(_covariances[i], first, second, True)]


def _closed_form(code: ClosedCode, low: float, high: float) -> list[Statement]:
    steps: list[Statement] = []
    sides, variances = [], _of_both(VARIANCE)
    for side, own in enumerate(code.form.features):
        sides.append([feature_symbol(side, at) for at in range(OWN_FEATURES + len(own))])
        features = (
            _of_both(INVERSE)[side],
            _of_both(ROOT)[side],
            *(lower(each).xreplace({x: variances[side]}) for each in own),
        )
        steps += map(Assign, sides[-1], features)
    is_sound = op.both(*(op.both(op.at_most(low, each), op.at_most(each, high)) for each in variances))
    is_blank = op.equal(sympy.Mul(*variances), 0.0)
    return [
        *steps,
        *code.steps(_covariances[i], sides[0], sides[1], True),
        Assign(PRODUCT, op.select(is_sound, PRODUCT, sympy.nan)),
        Assign(PRODUCT, op.select(is_blank, sympy.Mul(*_of_both(MEAN)), PRODUCT), "A constant is independent of all."),
        Assign(SLOPES, op.select(is_blank, sympy.Mul(*_of_both(MEAN_SLOPE)), SLOPES)),
    ]


def _series() -> list[Statement]:
    term, at = integers("term at")
    horner: list[Statement] = [
        Assign(at, MEAN + 2 * (TERMS - 1 - term)),
        Assign(PRODUCT, PRODUCT * u + sympy.Mul(*_of_both(at))),
        Assign(SLOPES, SLOPES * u + sympy.Mul(*_of_both(at + 1))),
    ]
    is_enough = op.less(u**TERMS * sympy.Mul(*_of_both(TAIL)), _SERIES_ERROR)
    return [
        Assign(u, _covariances[i] * sympy.Mul(*_of_both(INVERSE))),
        Assign(u, op.select(op.less(op.absolute(u), 1.0 - rounding), u, op.copysign(1.0, u))),
        Assign((PRODUCT, SLOPES), (0.0, 0.0)),
        Loop(term, TERMS, Schedule.SEQUENTIAL, horner),
        Assign(PRODUCT, op.select(is_enough, PRODUCT, sympy.nan), "Cauchy and Schwarz bound the terms left out."),
    ]


def _quadrature(value: Inline, slope: Inline, target: Target) -> Kernel:
    nodes, weights, edges, laws = Array("nodes"), Array("weights"), Array("edges"), Array("laws", 2)
    outer = Array("outer_edges", 2)
    radius, widest, a, w, y, mass, weight = reals("radius widest a w y mass weight")
    centre, spread, inner, inner_slope = reals("centre spread inner inner_slope")
    y_low, y_high, w_low, w_high, width, outer_width = reals("y_low y_high w_low w_high width outer_width")
    # A load that only a loop's index moves would be shared through barriers, which threads out of step cannot use.
    k, n = integers("k n")

    def panel(name: str, length: sympy.Expr, schedule: Schedule, body: list[Statement]) -> list[Statement]:
        """Cuts it into parts no wider than `widest`. For each node, `place` runs from 0 to 1, and `share` sums to 1."""
        (parts,), (part, node) = reals(f"{name}_parts"), integers(f"{name}_part {name}_node")
        rule = [Assign(n, node), Assign(place, (part + nodes[n]) / parts), Assign(share, weights[n] / parts)]
        loop = Loop(node, NODES, schedule, [*rule, *body])
        return [Assign(parts, -op.floor(-length / widest)), Loop(part, op.truncate(parts), Schedule.SEQUENTIAL, [loop])]

    def finite(each: sympy.Expr) -> sympy.Expr:  # A node that rounds onto a cusp has no weight.
        return op.select(op.less(op.absolute(each), sympy.oo), each, 0.0)

    def within(each: sympy.Expr, middle: object, reach: sympy.Expr) -> sympy.Expr:
        return op.no_more_than(op.no_less_than(each, middle - reach), middle + reach)

    place, share, steepness = reals("place share steepness")
    density = 1 / math.sqrt(math.tau)
    along_y: list[Statement] = [
        Assign(w, w_low + width * place),
        Assign(y, y_low + (y_high - y_low) * place),
        Assign(weight, density * width * share * exp(-0.5 * w**2)),
        Assign(steepness, slope(y)),
        Accumulate(inner, weight * value(y)),
        Accumulate(inner_slope, weight * finite(steepness)),
    ]
    inner_edge, outer_edge = integers("inner_edge outer_edge")
    is_finer = op.less(op.absolute(y_low), spread * op.absolute(w_low))
    inner_panel: list[Statement] = [
        Assign(k, inner_edge),
        *(Assign(end, within(edges[k + at], centre, radius * spread)) for at, end in enumerate((y_low, y_high))),
        *(Assign(end, within((edges[k + at] - centre) / spread, 0, radius)) for at, end in enumerate((w_low, w_high))),
        Assign(width, op.select(is_finer, (y_high - y_low) / spread, w_high - w_low), "Whichever has more digits."),
        *panel("inner", width, Schedule.SEQUENTIAL if target == "cupy" else Schedule.LANES, along_y),
    ]
    is_line = op.equal(spread, 0.0)
    along_x: list[Statement] = [
        Assign(a, outer[i, outer_edge] + outer_width * place),
        Assign(mass, density * outer_width * share * exp(-0.5 * a**2)),
        Assign(centre, laws[i, 1] * a),
        Assign(steepness, slope(centre)),
        Assign((inner, inner_slope), (op.select(is_line, value(centre), 0.0), op.select(is_line, steepness, 0.0))),
        Loop(
            inner_edge,
            op.truncate(op.select(is_line, 0.0, 1.0)) * (edges.extent() - 1),
            Schedule.SEQUENTIAL,
            inner_panel,
        ),
        Assign(steepness, slope(laws[i, 0] * a)),
        Accumulate(PRODUCT, mass * value(laws[i, 0] * a) * inner),
        Accumulate(SLOPES, mass * finite(steepness) * finite(inner_slope)),
    ]
    outer_panel = [
        Assign(outer_width, outer[i, outer_edge + 1] - outer[i, outer_edge]),
        *panel("outer", outer_width, Schedule.SEQUENTIAL, along_x),
    ]
    body: list[Statement] = [
        Assign((PRODUCT, SLOPES, spread), (0.0, 0.0, laws[i, 2])),
        Loop(outer_edge, outer.extent(1) - 1, Schedule.SEQUENTIAL, outer_panel),
        *(Assign(result[i], total) for result, total in zip(_results, (PRODUCT, SLOPES), strict=True)),
    ]
    summary = "With independent normal a and w, the first point is laws[0] a, and the second laws[1] a + laws[2] w."
    parameters = radius, widest, nodes, weights, laws, outer, edges, *_results
    return Kernel("integrate_pairs", summary, parameters, [Loop(i, laws.extent(), Schedule.PARALLEL, body)])
