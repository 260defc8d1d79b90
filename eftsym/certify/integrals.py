"""Enclosures of Gaussian expectations of piecewise analytic functions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import sympy
from flint import acb, arb, ctx

from eftsym.certify.balls import GUARD_BITS, AnalyticBalls, ball, precision
from eftsym.certify.germs import Germ, NoExpansionError
from eftsym.certify.points import Point, beside, coefficients_at, dyadic
from eftsym.certify.program import translate
from eftsym.certify.tails import NoBoundError, gaussian_tail, growth
from eftsym.core.errors import UndecidedError
from eftsym.core.progress import report
from eftsym.core.vocabulary import x

_DENSITY = sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi)
_NEAREST_TAIL = 8.0
_TAIL_ATTEMPTS = 60
_SCALE_SAMPLES = 48
_SCALE_SLACK = 256
_RESCALINGS = 4
MOST_EVALUATIONS, FEW_EVALUATIONS = 400_000, 20_000


@dataclass(frozen=True)
class Stretch:
    """Integrands that are analytic between two points. On a `tail_only` stretch they can be bounded, no more."""

    integrands: Sequence[sympy.Expr]
    low: Point
    high: Point
    tail_only: bool = False

    def over(self, unit: sympy.Expr) -> "Stretch":
        """The same in the variable x/unit."""

        def scaled(end: Point) -> Point:
            return Point(None, lambda: end.ball() / ball(unit)) if end.exact is None else Point(end.exact / unit)

        if unit == 1:
            return self
        integrands = [sympy.S(integrand).xreplace({x: unit * x}) for integrand in self.integrands]
        return Stretch(integrands, scaled(self.low), scaled(self.high), self.tail_only)


class WindowTooNarrowError(ArithmeticError):
    """A `tail_only` stretch holds more than the tolerance. Resolve the formula out to `radius`."""

    def __init__(self, radius: float) -> None:
        self.radius = radius


def gaussian_integrals(stretches: Sequence[Stretch], bits: int, evaluations: int = MOST_EVALUATIONS) -> list[arb]:
    """Σ ∫ f(x) φ(x) dx over the stretches, for each integrand, to about `bits` bits of ∫ |f| φ.

    An integrand that oscillates too fast for the limit on `evaluations` of each stretch gets a wider ball.
    """
    with precision(bits + GUARD_BITS):
        scales = _scales(stretches)
        for _ in range(_RESCALINGS):
            tolerances = [scale * arb(2) ** -bits for scale in scales]
            parts = [_integrals(stretch, tolerances, evaluations) for stretch in stretches]
            sizes = [sum(map(abs, column), arb(0)).lower() for column in zip(*parts, strict=True)]
            # A narrow peak that the samples missed would drown the integral that rides with it.
            if all(size < _SCALE_SLACK * scale for size, scale in zip(sizes, scales, strict=True)):
                break
            scales = [size.max(scale) for size, scale in zip(sizes, scales, strict=True)]
        return [sum(column, arb(0)) for column in zip(*parts, strict=True)]


def _scales(stretches: Sequence[Stretch]) -> list[arb]:
    """The rough size of each integral. It sets the tolerance, and has no part in the proof."""
    scales = [arb(0)] * len(stretches[0].integrands)
    for stretch in stretches:
        if stretch.tail_only:
            continue
        low, high = float(stretch.low), float(stretch.high)
        nearest = min(max(0.0, low), high)
        low, high = max(low, nearest - 40), min(high, nearest + 40)
        samples = max(3, math.ceil(_SCALE_SAMPLES * (high - low) / 80))
        run = translate(AnalyticBalls(), [integrand * _DENSITY for integrand in stretch.integrands])
        places = [low + (high - low) * (index + 0.41) / samples for index in range(samples)]
        places += [place for side in (-1, 1) if low < (place := nearest + side * 0.3 / (1 + abs(nearest))) < high]
        for place in places:
            sizes = [value.abs_upper() * min(1.0, high - low) for value in run(acb(place))]
            scales = [old.max(new).upper() if new.is_finite() else old for old, new in zip(scales, sizes, strict=True)]
    return [scale if scale > 0 else arb(2) ** -ctx.prec for scale in scales]


def _integrals(stretch: Stretch, tolerances: list[arb], evaluations: int) -> list[arb]:
    low, lower_parts = _trimmed(stretch, -1, tolerances)
    high, upper_parts = _trimmed(stretch, 1, tolerances)
    totals = [lower + upper for lower, upper in zip(lower_parts, upper_parts, strict=True)]
    if stretch.tail_only:
        return totals
    wanted = [index for index, integrand in enumerate(stretch.integrands) if integrand != 0]
    # Two real integrands ride in one complex one, so that the formula is evaluated half as often.
    for pair in (wanted[start : start + 2] for start in range(0, len(wanted), 2)):
        integrands = [stretch.integrands[index] * _DENSITY for index in pair]
        value = _quadrature(integrands, [tolerances[index] for index in pair], low, high, evaluations)
        for index, part in zip(pair, (value.real, value.imag), strict=False):
            totals[index] += part * tolerances[index]
    return totals


def _quadrature(integrands: list[sympy.Expr], tolerances: list[arb], low: Point, high: Point, most: int) -> acb:
    run = translate(AnalyticBalls(), integrands)
    weights = [unit / tolerance for unit, tolerance in zip((acb(1), acb(0, 1)), tolerances, strict=False)]

    evaluations = count(1)

    def packed(z: acb, analytic: bool) -> acb:
        if (done := next(evaluations)) % 1000 == 0:
            report("Enclosing integrals", done, 0)
        values = run(z)
        return values[0] * weights[0] + values[1] * weights[1] if len(values) == 2 else values[0] * weights[0]

    limit = most + ctx.prec**2 // 16
    try:
        value = acb.integral(
            packed, low.ball(), high.ball(), abs_tol=arb(1), eval_limit=limit, depth_limit=limit, use_heap=True
        )
    except SystemError as error:  # python-flint wraps an interruption of the integrand, such as a time limit's.
        raise error.__cause__ or error from None
    if not value.is_finite():
        raise UndecidedError("integral", f"the formula varies too fast to be integrated in {limit:,} evaluations")
    return value


def _trimmed(stretch: Stretch, side: int, tolerances: list[arb]) -> tuple[Point, list[arb]]:
    """An end that the integrator can take, and the integrals over what was cut off."""
    end, other = (stretch.high, stretch.low) if side > 0 else (stretch.low, stretch.high)
    if end.is_infinite:
        return _without_tail(stretch, side, other, tolerances)
    if stretch.tail_only or all(coefficients_at(integrand, end, 1) for integrand in stretch.integrands):
        return end, [arb(0)] * len(tolerances)
    return _without_singularity(stretch, end, -side, abs(float(end) - float(other)), tolerances)


def _without_tail(stretch: Stretch, side: int, inner: Point, tolerances: list[arb]) -> tuple[Point, list[arb]]:
    edge = side * float(inner)
    if stretch.tail_only and edge < _NEAREST_TAIL:
        raise WindowTooNarrowError(1.5 * _NEAREST_TAIL)
    radius = edge if stretch.tail_only else math.ceil(max(_NEAREST_TAIL, edge + 0.5, math.sqrt(1.3 * ctx.prec)))
    for _ in range(_TAIL_ATTEMPTS):
        try:
            bounds = [gaussian_tail(growth(integrand, side, radius)) for integrand in stretch.integrands]
        except NoBoundError:
            bounds = [arb.pos_inf()] * len(tolerances)
        if all(bound <= tolerance for bound, tolerance in zip(bounds, tolerances, strict=True)):
            if stretch.tail_only and radius > edge:
                raise WindowTooNarrowError(radius)
            return dyadic(side * radius), [arb(0, bound) for bound in bounds]
        radius = math.ceil(radius * 1.15)
    raise UndecidedError("tail", f"cannot bound the formula or its derivative as x → {'−∞' if side < 0 else '∞'}")


def _without_singularity(
    stretch: Stretch, end: Point, inwards: int, room: float, tolerances: list[arb]
) -> tuple[Point, list[arb]]:
    length = 12 + ctx.prec // 80

    def sharp(tolerance: arb, reach: arb | None) -> Callable[[Germ], tuple[arb, arb]]:
        def integrate(germ: Germ) -> tuple[arb, arb]:
            value = germ.integral() if reach is None or germ.reach <= reach else arb("nan")
            if not value.rad() <= tolerance:
                raise NoExpansionError
            return germ.reach, value

        return integrate

    def integrate_all(reach: arb | None) -> list[tuple[arb, arb]]:
        return [
            beside(integrand * _DENSITY, end, inwards, room, length, sharp(tolerance, reach))
            for integrand, tolerance in zip(stretch.integrands, tolerances, strict=True)
        ]

    found = integrate_all(None)
    reach = min((reach for reach, _ in found), key=lambda width: float(width.log()))
    if any(other != reach for other, _ in found):
        found = integrate_all(reach)
    return Point(None, lambda: end.ball() + inwards * reach), [value for _, value in found]
