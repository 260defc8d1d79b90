"""Many layers of a closed-form kernel, fused. What depends on one input's variance alone is taken out of the loop."""

from dataclasses import dataclass
from functools import lru_cache

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.formulas import lower, straight_line
from eftsym.core.vocabulary import x
from eftsym.symbolic.pair_kernels import q1, q2, u

OWN_FEATURES = 3
"""Before the formula's features come √C_b and √C_W over the next deviation, and the latter times this deviation."""

_SIDES = (Array("rows", 3), Array("columns", 3))
i, j, layer = integers("i j layer")


@dataclass(frozen=True)
class Separated:
    """`parts` are in the correlation and in symbols for `features`: each side's functions of its variance x."""

    parts: tuple[sympy.Expr, ...]
    features: tuple[tuple[sympy.Expr, ...], ...]


def _feature(side: int, index: int) -> sympy.Symbol:
    return reals(f"{('row', 'column')[side]}{index}")[0]


@lru_cache(maxsize=64)
def separated(*parts: sympy.Expr) -> Separated:
    found: tuple[dict[sympy.Expr, int], ...] = ({}, {})

    def visit(node: sympy.Expr) -> sympy.Expr:
        for side, variance in enumerate((q1, q2)):
            if node.free_symbols == {variance}:
                index = found[side].setdefault(node.xreplace({variance: x}), len(found[side]))
                return _feature(side, OWN_FEATURES + index)
        if not node.has(q1, q2):
            return node.xreplace({u: reals("u")[0]})
        if not (node.is_Add or node.is_Mul):
            return node.func(*map(visit, node.args))
        first = [each for each in node.args if each.free_symbols <= {q1}]
        second = [each for each in node.args if each.free_symbols == {q2}]
        rest = [each for each in node.args if each not in first + second]
        return node.func(*map(visit, (node.func(*first), node.func(*second), *rest)))

    return Separated(tuple(map(visit, parts)), tuple(map(tuple, found)))


def closed_form_kernel(form: Separated) -> Kernel:
    """With a second part, E σ′σ′, the kernel moves the tangents too."""
    correlations, tangents, (old, new) = Array("correlations", 2), Array("tangents", 2), reals("u following")
    row_loads, column_loads = (
        [Assign(_feature(side, index), array[layer, index, at]) for index in range(OWN_FEATURES + len(features))]
        for side, (array, at, features) in enumerate(zip(_SIDES, (i, j), form.features, strict=True))
    )
    bias, weight, slope = (_feature(0, index) * _feature(1, index) for index in range(OWN_FEATURES))
    body: list[Statement] = [*column_loads, Assign(old, correlations[i, j])]
    steps, value = straight_line(lower(form.parts[0]))
    body += [*steps, Assign(new, op.no_less_than(op.no_more_than(bias + weight * value, 1.0), -1.0))]
    for part in form.parts[1:]:
        steps, value = straight_line(lower(part))
        body += [*steps, Assign(tangents[i, j], new + slope * value * tangents[i, j])]
    columns = Loop(j, correlations.extent(1), Schedule.LANES, [*body, Assign(correlations[i, j], new)])
    layers = Loop(layer, _SIDES[0].extent(), Schedule.SEQUENTIAL, [*row_loads, columns])
    return Kernel(
        "closed_form_layers",
        "Moves correlations through layers. `rows` and `columns` have the shape (layers, features, inputs).",
        (*_SIDES, correlations, tangents)[: 2 + len(form.parts)],
        [Loop(i, correlations.extent(), Schedule.PARALLEL, [layers])],
    )
