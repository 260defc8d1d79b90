"""Holds a closed-form kernel against certified quadrature, which shares nothing with the rules that found it.

By Mehler's formula E σ(X)σ(Y) = Σ_k h_k(q1) h_k(q2) u^k, and each h_k is a one-dimensional integral. At a small
correlation a few terms do, and Cauchy–Schwarz bounds the rest. E σ² and E σ′² test the other end, u = 1.
A separate κ(−1) must be the limit of the formula for κ.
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
from eftsym.gaussian.symbolic_means import Hermite, scaled
from eftsym.symbolic.bivariate import in_balls
from eftsym.symbolic.cases import Sample
from eftsym.symbolic.pair_kernels import PairKernel, q1, q2, u

_TERMS = 10
_BITS = 40
_EFFORTS = ((4 * _BITS, False), (4 * _BITS, True), (16 * _BITS, True), (64 * _BITS, True))
"""The working bits, and whether far tails of Φ₂ are computed."""
_OTHER_VARIANCE = Rational(9, 16)
_WIDEST_WITH_EXPONENTIALS = sympy.Integer(8)
_CORRELATIONS = (Rational(-1, 12), Rational(1, 9))
_PARAMETER_SCALES = (S.One, S.NegativeOne, S(2), Rational(1, 8), Rational(-1, 8), S(4))
_SAMPLES = 2


@dataclass(frozen=True)
class _Quadrature:
    coefficients: list[arb]
    second_moment: arb
    slope_moment: arb | None


def check_kernel(formula: Expr, kernel: PairKernel) -> None:
    """Raises UndecidedError unless every formula of the kernel lies in its enclosure, at sample parameter values."""
    checked = 0
    for values in _samples(kernel):
        try:
            sides = {each: _quadrature(formula.xreplace(values), each) for each in _variances(kernel, values)}
        except InputError:
            if not values:
                raise
            continue
        _compare(kernel, values, sides)
        checked += 1
        if checked == _SAMPLES:
            break
    if not checked:
        raise UndecidedError(
            "check", f"found no parameter values at which to check the closed form; give some with {arg.set}"
        )


def _samples(kernel: PairKernel) -> Iterator[Sample]:
    for scale in _PARAMETER_SCALES if kernel.sample else (S.One,):
        values = {symbol: scale * value for symbol, value in kernel.sample.items()}
        if _holds(kernel, values, S.One):
            yield values


def _holds(kernel: PairKernel, values: Sample, variance: Expr) -> bool:
    return all(assumption.xreplace({**values, q1: variance, q2: variance}) for assumption in kernel.assumptions)


def _variances(kernel: PairKernel, values: Sample) -> tuple[Expr, Expr]:
    """The second brings the farthest kink within two deviations, or its terms would be too small to see."""
    places = [abs((gate.offset / gate.slope).xreplace(values)) for shape in kernel.terms for gate in shape.gates]
    deviation = sympy.ceiling(max(places, default=S.Zero) / 2)
    if any(shape.linear != 0 for shape in kernel.terms):
        deviation = min(deviation, _WIDEST_WITH_EXPONENTIALS)
    is_wide = deviation > 1 and _holds(kernel, values, deviation**2)
    return S.One, deviation**2 if is_wide else _OTHER_VARIANCE


def _compare(kernel: PairKernel, values: Sample, sides: dict[Expr, _Quadrature]) -> None:
    """A formula that cancels gets more bits, since a wide ball would agree with anything."""
    for bits, tails in _EFFORTS:
        with precision(bits):
            found = list(_comparisons(kernel, values, sides, tails))
            if all(value.rad() < 2.0**-_BITS * (1 + abs(enclosure)) for _, value, enclosure in found):
                break
    else:
        raise UndecidedError("check", "the closed form cancels too much to be checked; it is not shown")
    for name, value, enclosure in found:
        if not (enclosure.is_finite() and value.overlaps(enclosure)):
            raise UndecidedError("check", f"the closed form of {name} disagrees with quadrature; it is not shown")


def _quadrature(formula: Expr, variance: Expr) -> _Quadrature:
    activation = scaled(formula, variance)
    continuous = activation.roughness > 0
    *means, second, slope = activation.enclose(
        lambda sigma, prime: [*(Hermite(k)(sigma) for k in range(_TERMS)), sigma**2, prime**2], _BITS
    )
    with precision(8 * _BITS):
        coefficients = [mean / arb.fac_ui(k).sqrt() for k, mean in enumerate(means)]
    return _Quadrature(coefficients, second, slope if continuous else None)


def _comparisons(
    kernel: PairKernel, values: Sample, sides: dict[Expr, _Quadrature], tails: bool
) -> Iterator[tuple[str, arb, arb]]:
    unit = sides[S.One]
    pairs = in_balls([kernel.pair.xreplace(values), kernel.derivative_pair.xreplace(values)], q1, q2, u, tails=tails)
    kappa = in_balls([kernel.kappa.xreplace(values)], u, tails=tails)
    for first, second, correlation in product(sides, sides, map(ball, _CORRELATIONS)):
        pair, derivative = _mehler(sides[first], sides[second], correlation)
        closed = pairs(ball(first), ball(second), correlation)
        yield "the pair", closed[0], pair
        yield "the derivative pair", closed[1], derivative / ball(first * second).sqrt()
        if first == second == 1:
            yield "κ", kappa(correlation)[0], pair / unit.second_moment
    # As 1/(1 + slope), so that the infinite slope of a jump is compared like any other.
    damped = arb(0) if unit.slope_moment is None else 1 / (1 + unit.slope_moment / unit.second_moment)
    second_moment, slope = in_balls(
        [each.xreplace(values) for each in (kernel.second_moment, 1 / (1 + kernel.slope))], u
    )(0)
    yield "E σ²", second_moment, unit.second_moment
    yield "κ′(1)", slope, damped
    if (end := kernel.at_minus_one[0]) is not None:
        near = kappa(arb(2) ** (-3 * _BITS) - 1)[0]
        yield "κ(−1)", in_balls([end.xreplace(values)], u)(0)[0], near + arb(0, 2.0**-_BITS)


def _mehler(first: _Quadrature, second: _Quadrature, correlation: arb) -> tuple[arb, arb]:
    """The series and its derivative in u. Past `_TERMS`, both |u|^k and k|u|^(k−1) fall."""
    terms = [a * b for a, b in zip(first.coefficients, second.coefficients, strict=True)]
    left, right = ((side.second_moment - sum(h * h for h in side.coefficients)).abs_upper() for side in (first, second))
    rest = (left * right).sqrt() * abs(correlation) ** (_TERMS - 1)
    pair = sum(term * correlation**k for k, term in enumerate(terms))
    derivative = sum(k * term * correlation ** (k - 1) for k, term in enumerate(terms))
    return pair + arb(0, rest * abs(correlation)), derivative + arb(0, rest * _TERMS)
