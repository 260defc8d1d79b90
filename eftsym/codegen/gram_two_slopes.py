"""Many layers of an activation with two slopes, fused, with no division and no arccos.

Its kernel mixes the identity with ReLU's: κ(u) = u + bend·(κ_ReLU(u) − u). At the distance t = 1 − |u| from either
end, κ_ReLU − max(u, 0) is t^(3/2) times an analytic function, and its derivative is t^(1/2) times one.
"""

import math
from functools import cache

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.elementary.polynomials import mp, polynomial
from eftsym.codegen.gram_tiles import distance_from_end, g, is_obtuse, t
from eftsym.core.vocabulary import x
from eftsym.symbolic import pair_kernels

REACHES = (2.0**-8, 2.0**-3, 1.0, 2.0)
"""A kernel serves gaps up to one of these. The smaller the reach, the shorter its polynomials."""

_LOG_ERROR = math.log(1e-15)

row_weights, row_biases = Array("row_weights", 2), Array("row_biases", 2)
column_weights, column_biases = Array("column_weights", 2), Array("column_biases", 2)
gaps, tangents = Array("gaps", 2), Array("tangents", 2)
i, j, layer = integers("i j layer")
bend, weight, bias, root, excess, turn, product, apart, offset = reals(
    "bend weight bias root excess turn product apart offset"
)


@cache
def _relu_kappa() -> sympy.Expr:
    form = pair_kernels.pair_kernel(sympy.Max(x, 0))
    assert form is not None
    return form.kappa


def _beside_minus_one(target: sympy.Symbol, order: int, reach: float) -> list[Statement]:
    """That derivative of κ_ReLU at u = t − 1, over its power of t."""
    functions = {name: getattr(mp, name) for name in ("asin", "sqrt", "pi")}
    function = sympy.lambdify(pair_kernels.u, _relu_kappa().diff(pair_kernels.u, order), [functions, "mpmath"])
    # The nearest singularity is at t = 2, and is so weak that one or two terms fewer than its rate says will do.
    terms = math.ceil(-_LOG_ERROR / math.acosh(4 / reach - 1) - (2.3 - order) * (1 + reach) + 1)
    return polynomial(target, t, lambda t: function(t - 1) / t ** (1.5 - order), (0, reach), max(terms, 4))


def _one_layer(reach: float, ntk: bool) -> list[Statement]:
    either_sign = reach > 1
    span = min(reach, 1.0)
    body: list[Statement] = [
        Assign(g, gaps[i, j]),
        Assign(t, distance_from_end if either_sign else g),
        Assign(root, op.sqrt(t)),
        *_beside_minus_one(excess, 0, span),
        *(_beside_minus_one(turn, 1, span) if ntk else []),
        Assign(root, root * bend),
    ]
    if either_sign:
        body += [
            Assign(excess, op.select(is_obtuse, 2.0 - t - bend * (1.0 - t), t) - t * root * excess),
            Assign(excess, op.no_less_than(excess, 0.0)),
            *([Assign(turn, op.select(is_obtuse, 1.0 - bend + root * turn, 1.0 - root * turn))] if ntk else []),
        ]
    else:
        body += [Assign(excess, t * (1.0 - root * excess)), *([Assign(turn, 1.0 - root * turn)] if ntk else [])]
    body += [
        Assign(product, weight * column_weights[layer, j]),
        Assign(apart, weight - column_weights[layer, j]),
        Assign(offset, apart * apart),
        Assign(apart, bias - column_biases[layer, j]),
        Assign(offset, op.fma(apart, apart, offset)),
        Assign(g, op.fma(product, excess, 0.5 * offset)),
        Assign(gaps[i, j], op.no_more_than(g, 2.0) if either_sign else g),
    ]
    return [*body, *([Assign(tangents[i, j], op.fma(product * turn, tangents[i, j], 1.0 - g))] if ntk else [])]


def two_slope_kernel(reach: float, ntk: bool) -> Kernel:
    columns: list[Statement] = [
        Assign(weight, row_weights[layer, i]),
        Assign(bias, row_biases[layer, i]),
        Loop(j, gaps.extent(1), Schedule.LANES, _one_layer(reach, ntk)),
    ]
    return Kernel(
        "two_slope_layers",
        "Moves gaps through layers. Squared, an input's weight and bias are their shares of its next variance.",
        (bend, row_weights, row_biases, column_weights, column_biases, gaps, *([tangents] if ntk else [])),
        [Loop(i, gaps.extent(), Schedule.PARALLEL, [Loop(layer, row_weights.extent(), Schedule.SEQUENTIAL, columns)])],
    )
