"""log and the functions that rest on it."""

import math
import sys

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Return, Statement, integers, reals, routine
from eftsym.codegen.elementary.exponentials import exp, exp_of_sum, sinh
from eftsym.codegen.elementary.polynomials import mp, polynomial

x, y, y_low, a, k, f, s, z, p, u, shift, high, low, head = reals("x y y_low a k f s z p u shift high low head")
(word,) = integers("word")

_LN2_HIGH = math.ldexp(round(math.ldexp(math.log(2), 40)), -40)  # Its product with any exponent is exact.
_LN2_LOW = float(mp.ln2 - _LN2_HIGH)
_ROOT_HALF = op.bits_of(math.sqrt(0.5))
_LARGE = 1e9  # Beyond it, √(x² ± 1) rounds to x.


def _reduction(normal: sympy.Expr, terms: int) -> list[Statement]:
    """Sets k, f, s and p so that normal = 2^k (1 + f) and log(1 + f) = 2s + sp."""
    return [
        Assign(word, op.bits(normal) + (op.bits_of(1.0) - _ROOT_HALF), "2^k (1 + f), and log(1 + f) = 2s + sp."),
        Assign(k, op.word_as_real(op.bit_and(op.shift_right(word, op.MANTISSA_BITS), 0x7FF)) - (2.0**52 + 1023)),
        Assign(f, op.from_bits(op.bit_and(word, 2**op.MANTISSA_BITS - 1) + _ROOT_HALF) - 1.0),
        Assign(s, f / (f + 2.0)),
        Assign(z, s**2),
        *polynomial(p, z, lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, (0, 0.02944), terms),
        Assign(p, p * z),
    ]


def _lift_subnormal() -> list[Statement]:
    subnormal = op.less(x, sys.float_info.min)
    return [Assign(a, op.select(subnormal, x * 2.0**54, x)), Assign(shift, op.select(subnormal, 54.0, 0.0))]


def _or_limit(value: sympy.Expr) -> list[Statement]:
    """Sets `high` to `value`, or to log x where that is not finite."""
    return [
        Assign(high, op.select(op.less(x, math.inf), value, x)),
        Assign(high, op.select(op.less(0.0, x), high, op.select(op.equal(x, 0.0), -math.inf, math.nan))),
    ]


@routine(x)
def log_of_normal() -> list[Statement]:
    """log x, for a positive x that is neither subnormal nor infinite."""
    return [*_reduction(x, 7), Return(op.fma(k, math.log(2), op.fma(s, p - f, f)))]


@routine(x)
def log() -> list[Statement]:
    """The natural logarithm."""
    return [*_lift_subnormal(), *_or_limit(log_of_normal(a) - math.log(2) * shift), Return(high)]


@routine(y)
def log1p() -> list[Statement]:
    """log(1 + y)."""
    return [
        Assign(x, y + 1.0),
        Assign(u, x - 1.0),
        Assign(low, (y - u) / x, "What rounding 1 + y lost, to first order."),
        *_or_limit(log_of_normal(x) + low),
        Return(high),
    ]


@routine(x)
def softplus() -> list[Statement]:
    """log(1 + exp(x))."""
    return [Return(op.no_less_than(x, 0.0) + log1p(exp(-op.absolute(x))))]


@routine(x)
def log_cosh() -> list[Statement]:
    """log(cosh(x))."""
    return [
        Assign(a, op.absolute(x)),
        Return(op.select(op.less(a, 40.0), log1p(2.0 * sinh(0.5 * a) ** 2), a - math.log(2))),
    ]


@routine(x, y, y_low)
def power() -> list[Statement]:
    """x to the power y + y_low, for x >= 0. The logarithm is carried in two doubles."""
    return [
        *_lift_subnormal(),
        *_reduction(a, 8),
        Assign(k, k - shift),
        Assign(low, op.fma(-s, f, f - 2.0 * s) / (f + 2.0), "The rounding error of s."),
        Assign(low, op.fma(k, _LN2_LOW, op.fma(s, p, low * (2.0 * z + 2.0)))),
        Assign(head, k * _LN2_HIGH),
        Assign(u, head + 2.0 * s),
        Assign(head, head - u),
        Assign(head, head + 2.0 * s),
        Assign(low, low + head),
        Assign(head, u + low),
        Assign(u, u - head),
        Assign(low, low + u),
        *_or_limit(head),
        Assign(p, op.fma(y, high, 0.0)),
        Assign(low, op.fma(y, high, -p) + op.fma(y, low, y_low * high)),
        Return(op.select(op.either(op.equal(y, 0.0), op.equal(x, 1.0)), 1.0, exp_of_sum(p, low))),
    ]


def _log_of_one_plus(moderate: sympy.Expr) -> list[Statement]:
    """Sets p to log(1 + moderate), or to log 2a where a is large."""
    small = op.less(a, _LARGE)
    return [Assign(p, log1p(op.select(small, moderate, a - 1.0)) + op.select(small, 0.0, math.log(2)))]


@routine(x)
def asinh() -> list[Statement]:
    """The inverse hyperbolic sine."""
    return [
        Assign(a, op.absolute(x)),
        *_log_of_one_plus(a + a**2 / (1.0 + op.sqrt(1.0 + a**2))),
        Return(op.copysign(p, x)),
    ]


@routine(a)
def acosh() -> list[Statement]:
    """The inverse hyperbolic cosine."""
    return [
        Assign(u, a - 1.0),
        *_log_of_one_plus(u + op.sqrt(u * (a + 1.0))),
        Return(op.select(op.less(a, 1.0), math.nan, p)),
    ]


@routine(x)
def atanh() -> list[Statement]:
    """The inverse hyperbolic tangent."""
    return [Assign(a, op.absolute(x)), Assign(u, a / (1.0 - a)), Return(op.copysign(0.5 * log1p(2.0 * u), x))]
