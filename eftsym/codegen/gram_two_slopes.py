"""Many layers of an activation with two slopes, fused, with no division and no arccos.

Its kernel mixes the identity with ReLU's: κ(u) = u + bend·(κ_ReLU(u) − u). At the distance t = 1 − |u| from either
end, κ_ReLU − max(u, 0) is t^(3/2) times an analytic function, and its derivative is t^(1/2) times one.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Kernel, Statement, reals
from eftsym.codegen.elementary.polynomials import mp, polynomial
from eftsym.codegen.gram_layers import Sequel, fused_kernel, g, within_ends
from eftsym.codegen.gram_tiles import distance_from_end, is_obtuse, t
from eftsym.core.vocabulary import x
from eftsym.symbolic.normalised import GAP, PAIR_SLOPE, VALUE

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


def _in_wide_floats(formula: sympy.Expr) -> Callable[[Any], Any]:
    return sympy.lambdify(x, formula, [{name: getattr(mp, name) for name in ("asin", "sqrt", "pi")}, "mpmath"])


def _beside_minus_one(target: sympy.Symbol, order: int, reach: float) -> list[Statement]:
    """That derivative of κ_ReLU at u = t − 1, over its power of t."""
    function = _in_wide_floats(_relu_kappa()(x).diff(x, order))
    # The nearest singularity is at t = 2, and is so weak that one or two terms fewer than its rate says will do.
    terms = math.ceil(-_LOG_ERROR / math.acosh(4 / reach - 1) - (2.3 - order) * (1 + reach) + 1)
    return polynomial(target, t, lambda t: function(t - 1) / t ** (1.5 - order), (0, reach), max(terms, 4))


def value_and_slope(correlation: sympy.Expr) -> list[Statement]:
    """From t, they set VALUE, which is κ, and PAIR_SLOPE, to 1e-15 and not relative to the gap.

    κ − uκ′ is a multiple of √(1 − u²), so one polynomial and one root serve both.
    """
    slope = _relu_kappa()(x).diff(x)
    rest = sympy.simplify((_relu_kappa()(x) - x * slope) / sympy.sqrt(1 - x**2))
    quotient = _in_wide_floats(slope / sympy.sqrt(1 - x**2))
    return [
        Assign(root, bend * op.sqrt(t * (2.0 - t))),
        *polynomial(turn, t, lambda t: quotient(t - 1), (0, 1), 19),
        Assign(PAIR_SLOPE, op.select(op.less(correlation, 0.0), op.fma(root, turn, 1.0 - bend), 1.0 - root * turn)),
        Assign(VALUE, op.copysign(1.0 - t, correlation) * PAIR_SLOPE + float(rest) * root),
    ]


def two_slope_kernel(reach: float, sequel: Sequel) -> Kernel:
    either_sign, span, ntk = reach > 1, min(reach, 1.0), sequel.tangent is not None
    gap, slope = t * (1.0 - root * excess), 1.0 - root * turn
    if either_sign:
        gap = within_ends(op.select(is_obtuse, 2.0 - t - bend * (1.0 - t), t) - t * root * excess)
        slope = op.select(is_obtuse, 1.0 - bend + root * turn, slope)
    body: list[Statement] = [
        Assign(t, op.no_less_than(distance_from_end, 0.0) if either_sign else g),
        Assign(root, op.sqrt(t)),
        *_beside_minus_one(excess, 0, span),
        *(_beside_minus_one(turn, 1, span) if ntk else []),
        Assign(root, root * bend),
        Assign(GAP, gap),
        *([Assign(PAIR_SLOPE, slope)] if ntk else []),
    ]
    return fused_kernel("two_slope_layers", bend, body, sequel)
