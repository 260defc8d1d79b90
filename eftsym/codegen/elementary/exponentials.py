"""exp and the functions that rest on it."""

import math

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Return, Statement, reals, routine
from eftsym.codegen.elementary.polynomials import as_doubles, mp, polynomial

x, low, a, k, r, p, e, w, half, scale, z = reals("x low a k r p e w half scale z")

_LN2_HIGH, _LN2_LOW = as_doubles(mp.ln2, 2)
_UNDERFLOW, _OVERFLOW = -746.0, 710.0
_SATURATED = 40.0  # exp(−40) is lost beside 1.


def _two_to_the(whole: sympy.Expr) -> sympy.Expr:
    """The sum leaves the biased exponent in the lowest bits."""
    return op.from_bits(op.shift_left(op.bits(whole + (2.0**op.MANTISSA_BITS + 1023)), op.MANTISSA_BITS))


def _reduction(correction: sympy.Expr | None = None) -> list[Statement]:
    """Sets k and p so that exp(a + correction) = 2^k (1 + p)."""
    return [
        Assign(k, op.nearest(a * (1 / math.log(2))), "a = k log 2 + r, and p = exp(r) - 1."),
        Assign(r, op.fma(k, -_LN2_LOW, op.fma(k, -_LN2_HIGH, a))),
        *([] if correction is None else [Assign(r, r + correction)]),
        *polynomial(p, r, lambda r: mp.hyp1f1(1, 3, r) / 2, (-0.3466, 0.3466), 11),
        Assign(p, p * r**2 + r),
    ]


def _exponential(correction: sympy.Expr | None = None) -> list[Statement]:
    return [
        Assign(a, op.no_more_than(x, _OVERFLOW)),
        Assign(a, op.no_less_than(a, _UNDERFLOW)),
        *_reduction(correction),
        Assign(half, op.floor(0.5 * k), "Two factors of 2^(k/2) reach the subnormal numbers and infinity."),
        Assign(scale, _two_to_the(half)),
        Assign(k, k - half),
        Return((p * scale + scale) * _two_to_the(k)),
    ]


@routine(x)
def exp() -> list[Statement]:
    """e to the power x."""
    return _exponential()


@routine(x, low)
def exp_of_sum() -> list[Statement]:
    """exp(x + low), where low holds the digits that x has no room for."""
    return _exponential(op.select(op.less(op.absolute(x), -_UNDERFLOW), low, 0.0))


@routine(x)
def expm1() -> list[Statement]:
    """exp(x) - 1."""
    return [
        Assign(a, op.no_more_than(x, _OVERFLOW)),
        Assign(a, op.no_less_than(a, -_SATURATED)),
        *_reduction(),
        Assign(scale, _two_to_the(k - 1)),
        Assign(e, op.fma(scale, p, scale - 0.5)),
        Return(op.select(op.equal(k, 0.0), p, 2.0 * e)),
    ]


@routine(x)
def tanh() -> list[Statement]:
    """The hyperbolic tangent, as e/(e + 2) with e = exp(2|x|) - 1."""
    return [
        Assign(a, op.no_more_than(2.0 * op.absolute(x), _SATURATED)),
        *_reduction(),
        Assign(scale, _two_to_the(k)),
        Assign(e, op.fma(scale, p, scale - 1.0)),
        Return(op.copysign(e / (e + 2.0), x)),
    ]


@routine(x)
def sigmoid() -> list[Statement]:
    """1/(1 + exp(-x))."""
    return [Assign(e, exp(-op.absolute(x))), Return(op.select(op.less(x, 0.0), e, 1.0) / (1.0 + e))]


@routine(x)
def tanh_softplus() -> list[Statement]:
    """tanh(log(1 + exp(x))), which is rational in exp(x)."""
    return [Assign(e, exp(op.no_more_than(x, _SATURATED))), Assign(w, e * (e + 2.0)), Return(w / (w + 2.0))]


@routine(x)
def sinh() -> list[Statement]:
    """The hyperbolic sine, as 2 sinh(x/2) cosh(x/2), which overflows no sooner than it must."""
    return [
        Assign(a, op.absolute(x)),
        Assign(e, expm1(0.5 * a)),
        Assign(w, e + 1.0),
        Assign(half, 0.5 * w + 0.5 / w),
        Assign(p, half * op.select(op.less(a, _SATURATED), e + e / w, w)),
        Return(op.select(op.less(a, 1e-9), x, op.copysign(p, x))),
    ]


@routine(x)
def cosh() -> list[Statement]:
    """The hyperbolic cosine, from exp(|x|/2), which overflows no sooner than it must."""
    return [Assign(w, exp(0.5 * op.absolute(x))), Assign(half, 0.5 * w), Return(op.fma(half, w, 0.5 / w**2))]


@routine(x)
def erfc() -> list[Statement]:
    """The complementary error function. (1 + 2a) exp(a^2) erfc(a) is a polynomial in (a - 4)/(a + 4)."""
    last = 27.5

    def scaled(r: float) -> float:
        a = 4 * (1 + r) / (1 - r)
        return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)

    return [
        Assign(a, op.no_more_than(op.absolute(x), last)),
        Assign(r, (a - 4.0) / (a + 4.0)),
        *polynomial(p, r, scaled, (-1, (last - 4) / (last + 4)), 23),
        Assign(z, -(a**2)),
        Assign(p, p / (2.0 * a + 1.0)),
        Assign(e, p * exp_of_sum(z, -op.fma(a, a, z))),
        Return(op.select(op.less(x, 0.0), 2.0 - e, e)),
    ]


@routine(x)
def erf() -> list[Statement]:
    """The error function."""
    return [
        Assign(z, x**2),
        *polynomial(p, z, lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), (0, 1), 13),
        Return(op.select(op.less(z, 1.0), x * p, op.copysign(1.0 - erfc(op.absolute(x)), x))),
    ]
