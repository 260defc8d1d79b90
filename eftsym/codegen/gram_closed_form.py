"""Many layers of a closed-form kernel, fused. What depends on one input's variance alone is taken out of the loop."""

from dataclasses import dataclass
from functools import lru_cache

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Kernel, Statement, reals
from eftsym.codegen.formulas import lower, straight_line
from eftsym.codegen.gram_layers import Sequel, fused_kernel, g, within_ends
from eftsym.core.vocabulary import x
from eftsym.symbolic.normalised import GAP, PAIR_SLOPE
from eftsym.symbolic.pair_kernels import q1, q2, u

OWN_FEATURES = 2
"""Before the formula's features come 1/√(E σ²) and √(q/E σ²)."""


@dataclass(frozen=True)
class Separated:
    """`parts` are in the correlation and in symbols for `features`: each side's functions of its variance x."""

    parts: tuple[sympy.Expr, ...]
    features: tuple[tuple[sympy.Expr, ...], ...]


def feature_symbol(side: int, index: int) -> sympy.Symbol:
    return reals(f"{('row', 'column')[side]}{index}")[0]


@lru_cache(maxsize=64)
def separated(*parts: sympy.Expr) -> Separated:
    found: tuple[dict[sympy.Expr, int], ...] = ({}, {})

    def visit(node: sympy.Expr) -> sympy.Expr:
        for side, variance in enumerate((q1, q2)):
            if node.free_symbols == {variance}:
                index = found[side].setdefault(node.xreplace({variance: x}), len(found[side]))
                return feature_symbol(side, OWN_FEATURES + index)
        if not node.has(q1, q2):
            return node.xreplace({u: reals("u")[0]})
        if not (node.is_Add or node.is_Mul):
            return node.func(*map(visit, node.args))
        first = [each for each in node.args if each.free_symbols <= {q1}]
        second = [each for each in node.args if each.free_symbols == {q2}]
        rest = [each for each in node.args if each not in first + second]
        return node.func(*map(visit, (node.func(*first), node.func(*second), *rest)))

    return Separated(tuple(map(visit, parts)), tuple(map(tuple, found)))


def closed_form_kernel(form: Separated, sequel: Sequel, wary: bool) -> Kernel:
    """A `wary` kernel makes a gap NaN once it comes nearer than `close` to either end."""
    correlation, close = reals("u close")
    features = [
        [feature_symbol(side, at) for at in range(OWN_FEATURES + len(own))] for side, own in enumerate(form.features)
    ]
    body: list[Statement] = [Assign(correlation, 1.0 - g)]
    for target, part, row, column in zip((GAP, PAIR_SLOPE), form.parts, *features, strict=False):
        steps, value = straight_line(lower(part))
        body += [*steps, Assign(target, 1.0 - row * column * value if target == GAP else row * column * value)]
    body.append(Assign(GAP, within_ends(GAP)))
    if wary:
        body.append(Assign(GAP, op.select(op.less(op.absolute(correlation), 1.0 - close), GAP, sympy.nan)))
    return fused_kernel("closed_form_layers", close, body, sequel, features)
