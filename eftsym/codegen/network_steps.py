"""The kernels that take the pairs of positions of a block of inputs through a network.

A signal is a stack of planes in one array of work. A plane holds K, and then Θ, for one row of the first input's
positions against one row of the second's. Within it, each position x of the first has a run of lanes: the positions
of the second that are wanted with it, times the block's columns. So the first input's features are scalars, the
second's are vectors, and a convolution reads the same lanes of neighbouring runs.

Every kernel has the parameters `PARAMETERS`. `table` holds its list of planes at `listed` and its arguments at `given`.
`left` and `right` hold features, and start with three places for each step: constants, features, and how many.
`reading` and `writing` are both the array of work; no kernel writes what it reads through the other.
"""

import math
from dataclasses import dataclass
from itertools import count, product
from typing import NamedTuple

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import PACK, Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.gram_series import in_packs
from eftsym.codegen.network_cells import ClosedCode, TwoSlopeCode, rounding
from eftsym.codegen.targets import kernels_source
from eftsym.codegen.templates import render
from eftsym.core.targets import Target
from eftsym.network.layers import act
from eftsym.symbolic.nodes import PRODUCT, SLOPES, NodeRule, node_rule, numbered
from eftsym.symbolic.rules import SAME

RUN = 2 * PACK
"""The length of a run is a multiple of this, so that no vector is ragged."""
LENGTH_LEVELS = 64
"""A series has a length for each of so many ranges of u²."""

_NAME = "network_step"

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


class Operation(NamedTuple):
    """A node's rule on earlier values of its step: first the step's inputs, and then the operations' results."""

    rule: NodeRule
    inputs: tuple[int, ...]
    cell: TwoSlopeCode | ClosedCode | None = None

    @property
    def sizes(self) -> tuple[int, ...]:
        """Its features on each side. Where the rule holds SAME, a last one numbers the points."""
        return self.cell.sizes if self.cell else (len(self.rule.features) + self.rule.covariance.has(SAME),) * 2


@dataclass(frozen=True)
class Fused:
    """Operations on each pair, with no store between them. The first input is averaged over the `window`."""

    inputs: int
    window: tuple[int, ...]
    operations: tuple[Operation, ...]
    outputs: tuple[int, ...]


def _whole(array: Array, at: sympy.Expr) -> sympy.Expr:
    return op.truncate(array[at])


def _arguments(places: tuple[sympy.Symbol, ...]) -> list[Statement]:
    headers = (constants_at, left, 0), (left_start, left, 1), (left_size, left, 2), (right_start, right, 1)
    return [
        *(Assign(symbol, _whole(table, given + at)) for at, symbol in enumerate((*GEOMETRY, *places))),
        *(Assign(symbol, _whole(side, 3 * step + at)) for symbol, side, at in (*headers, (right_size, right, 2))),
    ]


def _over_runs(*body: Statement) -> Loop:
    """Sets where the run and the two sides' features start."""
    plane, left_plane, right_plane = places = integers("plane left_plane right_plane")
    each_run: list[Statement] = [
        Assign(run, plane + x * run_stride),
        Assign(left_at, left_start + (left_plane * length + x) * left_size),
        Assign(right_at, right_start + right_plane * right_size * width + x * slide),
        *body,
    ]
    starts = (Assign(symbol, _whole(table, listed + 3 * row + at)) for at, symbol in enumerate(places))
    return Loop(row, rows, Schedule.PARALLEL, [*starts, Loop(x, length, Schedule.SEQUENTIAL, each_run)])


def fused_kernel(fused: Fused, ntk: bool) -> Kernel:
    sources, targets = integers(f"source0:{fused.inputs}"), integers(f"target0:{len(fused.outputs)}")
    values = [reals(f"cov{at} ntk{at}")[: 1 + ntk] for at in range(fused.inputs + len(fused.operations))]
    constants, firsts, seconds = [rounding], list[sympy.Symbol](), list[sympy.Symbol]()
    body: list[Statement] = []
    for at, source in enumerate(sources):
        for part, value in enumerate(values[at]):
            body += _mean_over(() if at else fused.window, source + part * half + run + lane, value)
    for at, operation in enumerate(fused.operations, fused.inputs):
        names = [
            each.name for each in (*operation.rule.constants, *(operation.cell.constants if operation.cell else ()))
        ]
        own = {sympy.Symbol(each): sympy.Symbol(f"{each}{at}") for each in names}
        first, second = (
            numbered(f"{side}{at}_", size) for side, size in zip(("first", "second"), operation.sizes, strict=True)
        )
        body += _applied(operation, [values[each] for each in operation.inputs], values[at], own, first, second)
        constants, firsts, seconds = constants + list(own.values()), firsts + list(first), seconds + list(second)
    low, high = integers("low high")
    is_real = op.both(op.at_most(low, lane), op.less(lane, high))
    for target, output in zip(targets, fused.outputs, strict=True):
        for part, value in enumerate(values[output]):
            body.append(Assign(writing[target + part * half + run + lane], op.select(is_real, value, 0.0)))
    loads = (Assign(symbol, right[right_at + at * width + lane]) for at, symbol in enumerate(seconds))
    runs = _over_runs(
        *(Assign(symbol, left[left_at + at]) for at, symbol in enumerate(firsts)),
        Assign(low, margin - x * slide, "The other lanes lie past the edge, where a convolution must find zeros."),
        Assign(high, low + length * columns),
        Loop(lane, lanes, Schedule.LANES, [*loads, *body]),
    )
    given_constants = (Assign(symbol, left[constants_at + at]) for at, symbol in enumerate(constants))
    return Kernel(_NAME, "Fused layers.", PARAMETERS, [*_arguments((*sources, *targets)), *given_constants, runs])


def _mean_over(window: tuple[int, ...], first: sympy.Expr, total: sympy.Symbol) -> list[Statement]:
    shifts = (sum(map(sympy.Mul, taps, TAP_STRIDES)) for taps in product(*map(range, window)))
    places = [reading[first + shift] for shift in shifts]
    if len(places) == 1:
        return [Assign(total, places[0])]
    # In threes, so that few additions wait for each other.
    parts = reals(f"taps0:{-(-len(places) // 3)}")
    sums = [Assign(part, sum(places[at : at + 3])) for part, at in zip(parts, count(0, 3), strict=False)]
    return [*sums, Assign(total, sum(parts)), Assign(total, total * (1.0 / math.prod(window)))]


def _applied(
    operation: Operation,
    inputs: list[tuple[sympy.Symbol, ...]],
    results: tuple[sympy.Symbol, ...],
    constants: dict[sympy.Symbol, sympy.Symbol],
    first: tuple[sympy.Symbol, ...],
    second: tuple[sympy.Symbol, ...],
) -> list[Statement]:
    rule, names = operation.rule, dict[sympy.Expr, sympy.Expr](constants)
    for prefix, own in zip(("K", "T", "first", "second"), (*_by_part(inputs), first, second), strict=True):
        names |= zip(numbered(prefix, len(own)), own, strict=True)
    if rule.covariance.has(SAME):
        names[SAME] = op.select(op.equal(first[-1], second[-1]), 1.0, 0.0)
    cell = operation.cell.steps(inputs[0][0], first, second, len(results) > 1) if operation.cell else []
    renamed = [
        Assign(each.target, sympy.S(each.value).xreplace(constants), each.note)
        for each in cell
        if isinstance(each, Assign)
    ]
    return [*renamed, *map(Assign, results, (each.xreplace(names) for each in (rule.covariance, rule.ntk)))]


def _by_part(inputs: list[tuple[sympy.Symbol, ...]]) -> tuple[tuple[sympy.Symbol, ...], ...]:
    return (*zip(*inputs, strict=True), ())[:2]


def _in_strips(summary: str, places: tuple[sympy.Symbol, ...], *body: Statement) -> Kernel:
    """For a loop inside a pair, whose sums stay in registers. Lanes past the edge have the features 0, and stay 0."""
    shifted = (Assign(each, each + RUN * strip) for each in (run, right_at))
    strips = Loop(strip, op.shift_right(lanes, RUN.bit_length() - 1), Schedule.PARALLEL, [_over_runs(*shifted, *body)])
    return Kernel(_NAME, summary, PARAMETERS, [*_arguments(places), strips])


def _both(at: sympy.Expr, pack: int) -> tuple[sympy.Expr, sympy.Expr]:
    """A feature of the two sides."""
    return op.spread(left[left_at + at]), right.pack(right_at + at * width + PACK * pack)


def products_kernel(ntk: bool) -> Kernel:
    (target,), totals, (part,) = integers("target"), reals(f"total0:{RUN // PACK}"), reals("part")
    each_channel: list[Statement] = []
    ending: list[Statement] = []
    for pack, total in enumerate(totals):
        each_channel += [
            Assign(part, op.pack_difference(*_both(term + 1, pack))),
            Assign(total, in_packs(total + part**2)),
        ]
        place = target + run + PACK * pack
        ending.append(
            Assign(writing.pack(place), op.pack_product(op.pack_product(*_both(0, pack)), in_packs(1 - total / 2)))
        )
        ending += [Assign(writing.pack(place + half), op.spread(0.0))] * ntk
    summary = (
        "The inputs' K, from their deviations and the distance of their unit vectors, which is 0 if they are equal."
    )
    channels = Loop(term, left_size - 1, Schedule.SEQUENTIAL, each_channel)
    return _in_strips(summary, (target,), *(Assign(each, op.spread(0.0)) for each in totals), channels, *ending)


def series_kernel(ntk: bool) -> Kernel:
    """E σσ = m m′ + K (g₁g₁′ + uᵃ Σ g g′ (uᵇ)ⁿ), with g_k = h_k/√q. A parity of σ, or of σ′ − ½, leaves terms out.

    The features are the two of every cell, m, g₁ and the other g. The constants are `rounding`, a, b and the lengths.
    """
    (source, target), (a, b, largest, first, second) = integers("source target"), reals("a b largest first second")
    (count_,), rule, packs = integers("count"), node_rule(act(), (True,)), range(RUN // PACK)
    start: list[Statement] = [Assign(each, left[constants_at + at]) for at, each in enumerate((rounding, a, b))]
    start.append(Assign(largest, op.spread(0.0)))
    horner: list[Statement] = [Assign(term, count_ + 3 - lane)]
    ending: list[Statement] = []
    for pack in packs:
        covariance, u, w, total, slope = reals(
            " ".join(f"{each}{pack}" for each in ("cov", "u", "w", "total", "slope"))
        )
        place, square = run + PACK * pack, op.pack_product(u, u)
        start += [
            Assign(covariance, reading.pack(source + place)),
            Assign(u, op.pack_product(covariance, op.pack_product(*_both(0, pack)))),
            Assign(w, square),
            Assign(largest, op.pack_if_less(largest, w, w, largest)),
            Assign(w, op.pack_if_less(op.spread(b), op.spread(2.0), u, w)),
            *(Assign(each, op.spread(0.0)) for each in (total, slope)),
        ]
        horner += [Assign(slope, in_packs(slope * w + total))] * ntk
        horner.append(Assign(total, op.pack_fma(total, w, op.pack_product(*_both(term, pack)))))
        means, linear, roots, v = reals("means linear roots v")
        ending += [
            *(Assign(each, op.pack_product(*_both(at, pack))) for at, each in enumerate((roots, means, linear), 1)),
            Assign(v, op.pack_if_less(op.spread(a), op.spread(2.0), u, square)),
            Assign(PRODUCT, in_packs(means + covariance * (linear + v * total))),
            *map(Assign, (first, second), _both(0, pack)),
            Assign(second, in_packs(first - second)),
            Assign(second, op.pack_if_less(second, op.spread(0.0), in_packs(-second), second)),
            Assign(second, in_packs((1 - u) * first + second)),
            Assign(PRODUCT, op.pack_if_less(second, in_packs(rounding * first, [rounding]), roots, PRODUCT)),
            Assign(writing.pack(target + place), in_packs(rule.covariance)),
        ]
        if ntk:
            tangent = rule.ntk.xreplace({numbered("T", 1)[0]: reading.pack(source + half + place)})
            ending += [
                Assign(SLOPES, in_packs(linear + v * (total + a * total + b * w * slope), [a, b])),
                Assign(writing.pack(target + half + place), in_packs(tangent)),
            ]
    level = op.truncate(
        LENGTH_LEVELS * op.select(op.less(op.pack_largest(largest), 1.0), op.pack_largest(largest), 1.0)
    )
    terms = Assign(count_, _whole(left, constants_at + 3 + level)), Loop(lane, count_, Schedule.SEQUENTIAL, horner)
    return _in_strips("An activation, by Mehler's series.", (source, target), *start, *terms, *ending)


def sum_kernel(ntk: bool) -> Kernel:
    """An entry of the list has the target, whether it is kept, and where and how many its (source, weight) are."""
    (target, start, terms, source), (kept, weight) = integers("target start terms source"), reals("kept weight")
    before = op.select(op.less(0.0, kept), writing[target + lane], 0.0)
    each_source: list[Statement] = [
        Assign(source, _whole(table, start + 2 * term)),
        Assign(weight, table[start + 2 * term + 1]),
        Loop(lane, lanes, Schedule.LANES, [Assign(writing[target + lane], before + weight * reading[source + lane])]),
        Assign(kept, 1.0),
    ]
    body: list[Statement] = [
        Assign(kept, table[listed + 4 * row + 1]),
        *(Assign(each, _whole(table, listed + 4 * row + at)) for each, at in ((target, 0), (start, 2), (terms, 3))),
        Loop(term, terms, Schedule.SEQUENTIAL, each_source),
    ]
    return Kernel(_NAME, "Weighted sums of whole planes.", PARAMETERS, [Loop(row, rows, Schedule.PARALLEL, body)])


def clear_kernel(ntk: bool) -> Kernel:
    (target,) = integers("target")
    zeros = Loop(lane, lanes, Schedule.LANES, [Assign(writing[target + lane], 0.0)])
    planes = Loop(row, rows, Schedule.PARALLEL, [Assign(target, _whole(table, listed + row)), zeros])
    return Kernel(_NAME, "Sets planes to 0.", PARAMETERS, [planes])


def map_kernel(ntk: bool) -> Kernel:
    """The list has a target and a source for each plane. Each tap has a place for every lane, and then a weight."""
    taps, source_half, target_half, start = arguments = integers("taps source_half target_half start")
    (target, source, tap_at, place), (weight,) = integers("target source tap_at place"), reals("weight")
    each_lane = [Assign(place, source + _whole(table, tap_at + lane)), Assign(weight, table[tap_at + lanes + lane])]
    for part in range(1 + ntk):
        total = writing[target + part * target_half + lane]
        each_lane.append(Assign(total, total + weight * reading[place + part * source_half]))
    each_tap: list[Statement] = [
        Assign(tap_at, start + 2 * term * lanes),
        Loop(lane, lanes, Schedule.LANES, [*each_lane]),
    ]
    body: list[Statement] = [
        *(Assign(each, _whole(table, listed + 2 * row + at)) for at, each in enumerate((target, source))),
        Loop(term, taps, Schedule.SEQUENTIAL, each_tap),
    ]
    loads = (Assign(each, _whole(table, given + at)) for at, each in enumerate(arguments))
    summary = "Adds a sparse linear map of one plane to another."
    return Kernel(_NAME, summary, PARAMETERS, [*loads, Loop(row, rows, Schedule.PARALLEL, body)])


FIXED = {
    "products": products_kernel,
    "series": series_kernel,
    "sum": sum_kernel,
    "clear": clear_kernel,
    "map": map_kernel,
}
Kind = Fused | str
"""What an instruction does: fused layers, or one of the `FIXED` kernels."""


def step_kernel(kind: Kind, ntk: bool) -> Kernel:
    return fused_kernel(kind, ntk) if isinstance(kind, Fused) else FIXED[kind](ntk)


def step_module(target: Target, kind: Kind, ntk: bool) -> str:
    kernel = step_kernel(kind, ntk)
    return kernels_source(target, kernel.summary, kernel)


def program_module() -> str:
    """The loop over instructions, for the processor."""
    return render("network_program.py.jinja", cupy=False, used=())
