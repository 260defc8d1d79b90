"""The kernel of a fused step: a window, and the rules of some layers, in one vectorised loop."""

from dataclasses import dataclass
from itertools import count, product
from typing import NamedTuple

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.network_cells import ClosedCode, TwoSlopeCode, rounding
from eftsym.codegen.network_frame import (
    NAME,
    PARAMETERS,
    TAP_STRIDES,
    arguments_of,
    columns,
    constants_at,
    half,
    lane,
    lanes,
    left,
    left_at,
    length,
    margin,
    over_runs,
    reading,
    right,
    right_at,
    run,
    slide,
    width,
    writing,
    x,
)
from eftsym.symbolic.nodes import NodeRule, numbered
from eftsym.symbolic.rules import SAME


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
    """Operations on each pair, with no store between them. The first input is summed over the `window`."""

    inputs: int
    window: tuple[int, ...]
    operations: tuple[Operation, ...]
    outputs: tuple[int, ...]
    clears_edges: bool
    """Whether lanes that are no pair must be 0, for a window to read. Otherwise they hold anything."""
    is_first: bool = False
    """Whether the first input is known to have the NTK 0, which is then not read."""


def fused_kernel(fused: Fused, ntk: bool) -> Kernel:
    sources, targets = integers(f"source0:{fused.inputs}"), integers(f"target0:{len(fused.outputs)}")
    values = [reals(f"cov{at} ntk{at}")[: 1 + ntk] for at in range(fused.inputs + len(fused.operations))]
    constants, firsts, seconds = [rounding], list[sympy.Symbol](), list[sympy.Symbol]()
    body: list[Statement] = []
    for at, source in enumerate(sources):
        for part, value in enumerate(values[at]):
            read = _sum_over(() if at else fused.window, source + part * half + run + lane, value)
            body += [Assign(value, 0.0)] if fused.is_first and (at, part) == (0, 1) else read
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
            body.append(
                Assign(
                    writing[target + part * half + run + lane],
                    op.select(is_real, value, 0.0) if fused.clears_edges else value,
                )
            )
    loads = (Assign(symbol, right[right_at + at * width + lane]) for at, symbol in enumerate(seconds))
    runs = over_runs(
        *(Assign(symbol, left[left_at + at]) for at, symbol in enumerate(firsts)),
        Assign(low, margin - x * slide, "The other lanes lie past the edge, where a convolution must find zeros."),
        Assign(high, low + length * columns),
        Loop(lane, lanes, Schedule.LANES, [*loads, *body]),
    )
    given_constants = (Assign(symbol, left[constants_at + at]) for at, symbol in enumerate(constants))
    return Kernel(NAME, "Fused layers.", PARAMETERS, [*arguments_of((*sources, *targets)), *given_constants, runs])


def _sum_over(window: tuple[int, ...], first: sympy.Expr, total: sympy.Symbol) -> list[Statement]:
    shifts = (sum(map(sympy.Mul, taps, TAP_STRIDES)) for taps in product(*map(range, window)))
    places = [reading[first + shift] for shift in shifts]
    if len(places) == 1:
        return [Assign(total, places[0])]
    # In threes, so that few additions wait for each other.
    parts = reals(f"taps0:{-(-len(places) // 3)}")
    sums = [Assign(part, sum(places[at : at + 3])) for part, at in zip(parts, count(0, 3), strict=False)]
    return [*sums, Assign(total, sum(parts))]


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
