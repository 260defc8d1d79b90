"""Many layers of an activation with two slopes, fused, with no division and no arccos.

Its kernel mixes the identity with ReLU's: κ(u) = u + bend·(κ_ReLU(u) − u). At the distance t = 1 − |u| from either
end, κ_ReLU − max(u, 0) is t^(3/2) times an analytic function, and its derivative is t^(1/2) times one.
"""

import math
from functools import cache

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Kernel, Statement, reals
from eftsym.codegen.elementary.polynomials import mp, polynomial
from eftsym.codegen.gram_layers import Sequel, fused_kernel, g, within_ends
from eftsym.codegen.gram_tiles import distance_from_end, is_obtuse, t
from eftsym.core.vocabulary import x
from eftsym.symbolic.normalised import GAP, PAIR_SLOPE

REACHES = (2.0**-8, 2.0**-3, 1.0, 2.0)
"""A kernel serves gaps up to one of these. The smaller the reach, the shorter its polynomials."""

_LOG_ERROR = math.log(1e-15)

bend, root, excess, turn = reals("bend root excess turn")


@cache
def _relu_kappa() -> sympy.Lambda:
    from eftsym.symbolic.pair_kernels import pair_kernel, u  # Not loaded when the kernel is in the cache.

    form = pair_kernel(sympy.Max(x, 0))
    assert form is not None
    return sympy.Lambda(u, form.kappa)


def _beside_minus_one(target: sympy.Symbol, order: int, reach: float) -> list[Statement]:
    """That derivative of κ_ReLU at u = t − 1, over its power of t."""
    functions = {name: getattr(mp, name) for name in ("asin", "sqrt", "pi")}
    function = sympy.lambdify(x, _relu_kappa()(x).diff(x, order), [functions, "mpmath"])
    # The nearest singularity is at t = 2, and is so weak that one or two terms fewer than its rate says will do.
    terms = math.ceil(-_LOG_ERROR / math.acosh(4 / reach - 1) - (2.3 - order) * (1 + reach) + 1)
    return polynomial(target, t, lambda t: function(t - 1) / t ** (1.5 - order), (0, reach), max(terms, 4))


def two_slope_steps(reach: float, ntk: bool, is_obtuse: sympy.Expr = is_obtuse) -> list[Statement]:
    """From t and the constant `bend`, they set GAP and PAIR_SLOPE."""
    either_sign, span = reach > 1, min(reach, 1.0)
    gap, slope = t * (1.0 - root * excess), 1.0 - root * turn
    if either_sign:
        gap = op.select(is_obtuse, 2.0 - t - bend * (1.0 - t), t) - t * root * excess
        slope = op.select(is_obtuse, 1.0 - bend + root * turn, slope)
    return [
        Assign(root, op.sqrt(t)),
        *_beside_minus_one(excess, 0, span),
        *(_beside_minus_one(turn, 1, span) if ntk else []),
        Assign(root, root * bend),
        Assign(GAP, gap),
        *([Assign(PAIR_SLOPE, slope)] if ntk else []),
    ]


def two_slope_kernel(reach: float, sequel: Sequel) -> Kernel:
    body = [Assign(t, g), *two_slope_steps(reach, sequel.tangent is not None)]
    if reach > 1:
        body = [Assign(t, op.no_less_than(distance_from_end, 0.0)), *body[1:], Assign(GAP, within_ends(GAP))]
    return fused_kernel("two_slope_layers", bend, body, sequel)
