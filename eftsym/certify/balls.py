"""Ball arithmetic (Arb): working precision, constants, analytic functions, and the way out to a Scalar."""

import copyreg
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import sympy
from flint import acb, arb, ctx, fmpq

from eftsym.certify.orthant import orthant
from eftsym.certify.program import Operation, whole_power
from eftsym.core.scalar import Kind, Scalar, scalar
from eftsym.core.vocabulary import STABLE

GUARD_BITS = 20
MOST_BITS = 1 << 17

context_lock = threading.RLock()
"""Arb's precision and its length of series are global, so threads take turns."""
_NAMED = {sympy.pi: acb.pi, sympy.E: lambda: acb(1).exp(), sympy.I: lambda: acb(0, 1)}


def _pickled(value: arb) -> tuple[type[arb], tuple[Any, ...]]:
    """Results keep balls, which python-flint cannot pickle. The radius may come back a little larger."""
    parts = (value.mid(), value.rad())
    return arb, tuple(tuple(map(int, part.man_exp())) if part.is_finite() else float(part) for part in parts)


copyreg.pickle(arb, _pickled)


@contextmanager
def precision(bits: int) -> Iterator[None]:
    with context_lock, ctx.workprec(bits):
        yield


def bits_for(digits: int) -> int:
    return math.ceil(digits * math.log2(10)) + GUARD_BITS


def ball(constant: sympy.Expr, values: Mapping[sympy.Symbol, arb] | None = None) -> arb:
    """An enclosure of an exact real constant, at the working precision. `values` gives balls to its symbols."""
    known: dict[sympy.Expr, arb | None] = {}

    def varying(node: sympy.Expr) -> arb | None:
        """None for a part without symbols. A part that recurs is visited once."""
        if node.is_Symbol and values:
            return values[node]
        if node not in known:
            found = list(map(varying, node.args))
            parts = (acb(ball(part) if each is None else each) for part, each in zip(node.args, found, strict=True))
            known[node] = None if all(each is None for each in found) else _combined(node, list(parts)).real
        return known[node]

    value = varying(constant) if values else None
    return _complex_ball(constant, ctx.prec).real if value is None else value


@lru_cache(maxsize=4096)
def _complex_ball(node: sympy.Expr, bits: int) -> acb:
    if node.is_Rational:
        return acb(fmpq(node.p, node.q))
    if node in _NAMED:
        return _NAMED[node]()
    if node.is_NumberSymbol:
        return acb(arb(str(node.evalf(bits)), arb(2) ** -bits))
    return _combined(node, [_complex_ball(part, bits) for part in node.args])


def _combined(node: sympy.Expr, parts: list[acb]) -> acb:
    if node.is_Add:
        return sum(parts, acb(0))
    if node.is_Mul:
        return math.prod(parts, start=acb(1))
    if node.is_Pow:
        return whole_power(parts[0], int(node.exp)) if node.exp.is_Integer and node.exp > 0 else parts[0] ** parts[1]
    if isinstance(node, sympy.Abs):
        return acb(abs(parts[0]))
    if isinstance(node, sympy.Max | sympy.Min):
        return acb(reduce(arb.max if isinstance(node, sympy.Max) else arb.min, [part.real for part in parts]))
    name = type(node).__name__
    if name == "Phi2":
        return acb(orthant(*(part.real for part in parts)))
    if isinstance(node, STABLE):
        return AnalyticBalls.functions[name](*parts)
    return getattr(parts[0], name)() if len(parts) == 1 and hasattr(acb, name) else acb("nan")


def sharpened(enclose: Callable[[], arb], bits: int, most_bits: int = MOST_BITS) -> arb:
    """Raise the working precision until the enclosure has `bits` right bits, or `most_bits` are in use."""
    working = bits + GUARD_BITS
    while True:
        with precision(working):
            value = enclose()
        if value.rel_accuracy_bits() >= bits or working >= most_bits:
            return value
        working = min(2 * working, most_bits)


def decimals(value: arb, digits: int) -> tuple[Decimal, Decimal]:
    """The centre and radius of a ball that holds `value`, in decimal."""
    centre, radius, exponent = (int(part) for part in value.mid_rad_10exp(digits + 3))

    def scaled(whole: int) -> Decimal:
        return Decimal((whole < 0, Decimal(whole).as_tuple().digits, exponent))

    return scaled(centre), scaled(radius)


def ball_scalar(value: arb, digits: int, kind: Kind = "certified") -> Scalar:
    return scalar(*decimals(value, digits), kind, digits)


def exact_scalar(constant: sympy.Expr, digits: int) -> Scalar:
    value = sharpened(lambda: ball(constant), bits_for(digits))
    return scalar(*decimals(value, digits), "exact", digits, sympy.sstr(constant))


def earned_float(number: Scalar) -> sympy.Float:
    """Its earned digits, all of them, for a formula."""
    return sympy.Float(number.text, max(len(number.text), 15))


def rational(point: arb) -> sympy.Rational:
    """The midpoint of a ball, exactly."""
    mantissa, exponent = point.mid().man_exp()
    return int(mantissa) * sympy.Integer(2) ** int(exponent)


def simple_rational(value: float) -> sympy.Rational:
    """The nearest fraction with a small denominator: a guess at a closed form, which the caller has to confirm."""
    return sympy.Rational(Fraction(value).limit_denominator(10_000))


def _log(z: acb) -> acb:
    return z.log(analytic=True)


def _sigmoid(z: acb) -> acb:
    if z.real > 0:
        return 1 / (1 + (-z).exp())
    rising = z.exp()
    return rising / (1 + rising)


def _sech(z: acb) -> acb:
    """The cosh of a wide ball holds 0, however far out the ball lies."""
    small = (-z if z.real.mid() > 0 else z).exp()
    return 2 * small / (1 + small * small)


def _log1p(z: acb) -> acb:
    return z.log1p() if z.real > -1 else _log(1 + z)


def _softplus(z: acb) -> acb:
    # Each form is the one analytic continuation from the real line only where the real part keeps its sign.
    if z.real > 0:
        return z + _log1p((-z).exp())
    return _log1p(z.exp()) if z.real < 0 or abs(z.imag) < 3 else acb("nan")


def _off_imaginary_cuts(function: Operation) -> Operation:
    return lambda z: function(z) if not z.real.contains(0) or abs(z.imag) < 1 else acb("nan")


class AnalyticBalls:
    """Complex balls. A result is finite only if the expression is analytic on the whole ball, as Arb's integrator
    requires."""

    functions: dict[str, Operation] = {  # noqa: RUF012
        **{name: getattr(acb, name) for name in ("exp", "expm1", "sin", "cos", "sinh", "cosh", "tanh", "erf", "erfc")},
        "sech": _sech,
        "atan": _off_imaginary_cuts(acb.atan),
        "asinh": _off_imaginary_cuts(acb.asinh),
        "log": _log,
        "log1p": _log1p,
        "sigmoid": _sigmoid,
        "softplus": _softplus,
    }

    def constant(self, number: sympy.Expr) -> acb:
        return _complex_ball(number, ctx.prec)

    def power(self, exponent: sympy.Expr) -> Operation:
        if exponent.is_Integer:
            whole = int(exponent)
            return (lambda z: whole_power(z, whole)) if whole > 0 else (lambda z: whole_power(1 / z, -whole))
        fraction = self.constant(exponent)
        return lambda z: z.pow(fraction, analytic=True)
