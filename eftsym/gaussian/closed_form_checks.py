"""Holds a closed-form kernel against certified quadrature, which shares nothing with the rules that found it.

By Mehler's formula E σ(X)σ(Y) = Σ_k h_k(q1) h_k(q2) u^k, and each h_k is a one-dimensional integral. At a small
correlation a few terms do, and Cauchy–Schwarz bounds the rest. E σ² and E σ′² test the other end, u = 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import sympy
from flint import arb
from sympy import Expr, Rational, S

from eftsym.certify.balls import ball, precision
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.core.vocabulary import x
from eftsym.gaussian.symbolic_means import Hermite, scaled
from eftsym.symbolic.pair_kernels import PairKernel, q1, q2, u
from eftsym.symbolic.sides import sample_values

_TERMS = 10
_BITS = 40
_VARIANCES = (S.One, Rational(9, 16))
_CORRELATIONS = (Rational(-1, 12), Rational(1, 9))
_PARAMETER_SCALES = (S.One, S.NegativeOne, Rational(1, 8), Rational(-1, 8), S(4))
_SAMPLES = 2


@dataclass(frozen=True)
class _Quadrature:
    coefficients: list[arb]
    second_moment: arb
    slope_moment: arb | None


def check_kernel(formula: Expr, kernel: PairKernel) -> None:
    """Raises UndecidedError unless every formula of the kernel lies in its enclosure, at sample parameter values."""
    checked = 0
    for values in _samples(formula, kernel):
        try:
            sides = {variance: _quadrature(formula.xreplace(values), variance) for variance in _VARIANCES}
        except InputError:
            if not values:
                raise
            continue
        with precision(8 * _BITS):
            for name, closed, enclosure in _comparisons(kernel, sides):
                value = ball(closed.xreplace(values))
                if not (value.is_finite() and enclosure.is_finite() and value.overlaps(enclosure)):
                    raise UndecidedError(
                        "check", f"the closed form of {name} disagrees with quadrature; it is not shown"
                    )
        checked += 1
        if checked == _SAMPLES:
            break
    if not checked:
        raise UndecidedError(
            "check", f"found no parameter values at which to check the closed form; give some with {arg.set}"
        )


def _samples(formula: Expr, kernel: PairKernel) -> Iterator[dict[sympy.Symbol, Expr]]:
    usual = sample_values(formula.free_symbols - {x})
    for scale in _PARAMETER_SCALES if usual else (S.One,):
        values = {symbol: scale * value for symbol, value in usual.items()}
        if all(assumption.xreplace({**values, q1: S.One, q2: S.One}) for assumption in kernel.assumptions):
            yield values


def _quadrature(formula: Expr, variance: Expr) -> _Quadrature:
    activation = scaled(formula, variance)
    continuous = activation.roughness > 0
    *means, second, slope = activation.enclose(
        lambda sigma, prime: [*(Hermite(k)(sigma) for k in range(_TERMS)), sigma**2, prime**2], _BITS
    )
    with precision(8 * _BITS):
        coefficients = [mean / arb.fac_ui(k).sqrt() for k, mean in enumerate(means)]
    return _Quadrature(coefficients, second, slope if continuous else None)


def _comparisons(kernel: PairKernel, sides: dict[Expr, _Quadrature]) -> Iterator[tuple[str, Expr, arb]]:
    unit = sides[S.One]
    for first, second, correlation in product(_VARIANCES, _VARIANCES, _CORRELATIONS):
        at = {q1: first, q2: second, u: correlation}
        pair, derivative = _mehler(sides[first], sides[second], ball(correlation))
        yield "the pair", kernel.pair.xreplace(at), pair
        yield "the derivative pair", kernel.derivative_pair.xreplace(at), derivative / ball(first * second).sqrt()
        if first == second == 1:
            yield "κ", kernel.kappa.xreplace(at), pair / unit.second_moment
    yield "E σ²", kernel.second_moment, unit.second_moment
    # As 1/(1 + slope), so that the infinite slope of a jump is compared like any other.
    damped = arb(0) if unit.slope_moment is None else 1 / (1 + unit.slope_moment / unit.second_moment)
    yield "κ′(1)", 1 / (1 + kernel.slope), damped


def _mehler(first: _Quadrature, second: _Quadrature, correlation: arb) -> tuple[arb, arb]:
    """The series and its derivative in u. Past `_TERMS`, both |u|^k and k|u|^(k−1) fall."""
    terms = [a * b for a, b in zip(first.coefficients, second.coefficients, strict=True)]
    left, right = ((side.second_moment - sum(h * h for h in side.coefficients)).abs_upper() for side in (first, second))
    rest = (left * right).sqrt() * abs(correlation) ** (_TERMS - 1)
    pair = sum(term * correlation**k for k, term in enumerate(terms))
    derivative = sum(k * term * correlation ** (k - 1) for k, term in enumerate(terms))
    return pair + arb(0, rest * abs(correlation)), derivative + arb(0, rest * _TERMS)
