"""The critical point that a deep stack approaches, its universality class, and the averages of σ near it."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import sympy
from flint import arb
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from eftsym.activation.activation import Activation, analyse
from eftsym.activation.reading import Formula
from eftsym.certify.balls import precision, rational
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg, named
from eftsym.core.vocabulary import x
from eftsym.gaussian.dual import dual_of
from eftsym.symbolic.expansions import Expansion, NoLawError
from eftsym.symbolic.origin import Departure, Origin, departure, has_finite_start, origin_moment, shortest, usual_sign
from eftsym.symbolic.sides import sides
from eftsym.symbolic.terms import NoRule
from eftsym.theory.signal.criticality import Setting, critical_points, obstacle
from eftsym.theory.signal.fixed_points import Layer, fixed_point

Moment = Callable[[int, int, Expr], Expansion]
"""E[(C_W σ²)^a (C_W σ′²)^b] in powers of K − K*: from a, b, and how many powers of 1/L they are to serve."""

_DERIVATIVES, _BITS = 4, 128
_RESONANCE = 1e-9
_ROUNDINGS = 25, 18
_NEEDED = (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)


@dataclass(frozen=True)
class CriticalPoint:
    """`side` is the sign of K − K* on the way in. Near K*, a layer moves K by a multiple of |K − K*|^(1 + `power`).

    A point that is known only in numbers has a twin that is `moved` by their errors. Beside a half-stable one,
    `at_zero` says whether a critical point at K* = 0 is "absent", "unstable", or neither.
    """

    universality: Literal["scale-invariant", "K*=0", "half-stable"]
    cw: Expr
    cb: Expr
    variance: Expr
    moment: Moment
    side: int = 0
    power: Expr = S.Zero
    conditions: tuple[Boolean, ...] = ()
    origin: Origin | None = None
    moved: "CriticalPoint | None" = None
    at_zero: str = "absent"


def origin_of(activation: Activation) -> Origin:
    left, right = activation.structure.beside_origin
    return Origin(left.stable, right.stable)


def critical_origin(activation: Activation) -> Departure:
    """Of a stable K* = 0. Else it raises NoLawError, with a reason whose cause is "unstable" if that is so."""
    is_critical = activation.structure.passes_through_origin and dual_of(activation).has_finite_slope
    if not (is_critical and has_finite_start(origin_of(activation))):
        raise NoLawError("K* = 0 is no critical point, for which σ must pass through 0 with a slope", "absent")
    found = _departure(origin_of(activation))
    if usual_sign(found.decay) < 0:
        raise NoLawError("the critical point at K* = 0 is unstable: every positive variance moves away", "unstable")
    return found


def _departure(origin: Origin) -> Departure:
    if found := departure(origin):
        return found
    raise NoLawError(
        "σ is so straight near 0 that no power of K, up to the eighth, moves the variance. If σ has straight pieces"
        " there, as hardtanh does, the variance can fall only as 1/log L"
    )


def tends_to_zero(activation: Activation, cw: Expr, start: Expr) -> bool:
    end = fixed_point(activation, cw, S.Zero, start)
    return end is not None and not float(end.variance)


def critical_point(formula: Formula, start: Expr | None) -> CriticalPoint:
    """The one of least variance that attracts the variance: from `start`, if that is given."""
    if slopes := two_slopes(formula):
        return _scale_invariant(*slopes, start)
    if formula.parameters:
        return _with_parameters(formula, start)
    activation = analyse(formula.expression)
    if reason := obstacle(activation):
        raise UndecidedError("no-solution", f"there is no critical point: {reason}")
    try:
        found = critical_origin(activation)
        if start is None or tends_to_zero(activation, found.cw, start):
            return _at_zero_in_numbers(origin_of(activation), found)
        raise NoLawError(f"K* = 0 attracts small variances, but not {float(start):g}")
    except NoLawError as error:
        at_origin = error
    points, notes = critical_points(activation)
    reasons = [] if at_origin.cause == "absent" else [at_origin.message]
    for setting in (each for each in points if each.universality != "K*=0"):
        try:
            return replace(_half_stable(activation, setting, start), at_zero=at_origin.cause)
        except NoLawError as error:
            reasons.append(error.message)
    if not reasons:
        advice = f"The edge of chaos, where only χ⊥ = 1, is found by init with {named('--method', 'edge')}"
        raise UndecidedError("no-solution", " ".join(["no law for large depth follows.", *notes, advice]))
    raise UndecidedError("no-solution", f"no power law in the depth follows, since {'; and '.join(reasons)}")


def two_slopes(formula: Formula) -> tuple[Origin, tuple[Boolean, ...]] | None:
    """The two straight lines of a scale-invariant σ, and what that assumes of its parameters."""
    if not formula.parameters:
        slopes = analyse(formula.expression).structure.slopes
        return slopes and (Origin(slopes.left * x, slopes.right * x), ())
    with suppress(NoRule):
        left, right, assumptions = sides(formula.expression)
        if not any(shortest(sympy.expand(each / x)).has(x) for each in (left, right)):
            return Origin(left, right), tuple(assumptions)
    return None


def _with_parameters(formula: Formula, start: Expr | None) -> CriticalPoint:
    with suppress(NoRule, UndecidedError):
        left, right, assumptions = sides(formula.expression)
        if start is None and has_finite_start(origin := Origin(left, right)):
            found = _departure(origin)
            if (is_stable := sympy.Gt(found.decay, 0)) != sympy.false:
                return _at_zero(origin, found, (*assumptions, *[is_stable] * (is_stable != sympy.true)))
    names = ", ".join(parameter.name for parameter in formula.parameters)
    raise InputError(
        "missing-parameter", f"the critical point is found in numbers; give a value to {names} with {arg.set}"
    )


def _scale_invariant(origin: Origin, conditions: tuple[Boolean, ...], start: Expr | None) -> CriticalPoint:
    variance = S.One if start is None else start
    cw = shortest(1 / origin_moment(origin, 1, 0, 1).terms[S.One])

    def moment(squares: int, slopes: int, span: Expr) -> Expansion:
        """It is a multiple of (K* + δ)^squares."""
        factor = cw ** (squares + slopes) * origin_moment(origin, squares, slopes, 1).terms[squares]
        weights = (sympy.binomial(squares, j) * variance ** (squares - j) for j in range(squares + 1))
        return Expansion({S(j): shortest(factor * weight) for j, weight in enumerate(weights)})

    return CriticalPoint("scale-invariant", cw, S.Zero, variance, moment, conditions=conditions, origin=origin)


def _at_zero(origin: Origin, found: Departure, conditions: tuple[Boolean, ...] = ()) -> CriticalPoint:
    def moment(squares: int, slopes: int, span: Expr) -> Expansion:
        # In Var σ′², as many as twice `power` cancel.
        series = origin_moment(origin, squares, slopes, math.ceil(found.power * (span + (2 if slopes else 1))))
        return Expansion(
            {p: shortest(c * found.cw ** (squares + slopes)) for p, c in series.terms.items()}, series.order
        )

    return CriticalPoint("K*=0", found.cw, S.Zero, S.Zero, moment, 1, found.power, conditions, origin)


def _at_zero_in_numbers(origin: Origin, found: Departure) -> CriticalPoint:
    """Powers of L such as 1/(1 + 1/π²) would make every formula swell, so σ is then rounded, in two ways."""
    if found.decay.has(sympy.Add) or found.cw.has(sympy.Add):
        fine, coarse = (origin._replace(digits=digits) for digits in _ROUNDINGS)
        first, second = _departure(fine), _departure(coarse)
        if first.power == second.power == found.power:
            return replace(_at_zero(fine, first), origin=origin, moved=_at_zero(coarse, second))
    return _at_zero(origin, found)


def _half_stable(activation: Activation, setting: Setting, start: Expr | None) -> CriticalPoint:
    variance = float(setting.variance)
    if setting.universality == "line":
        raise NoLawError("χ∥ = χ⊥ at every variance, though σ is not scale-invariant")
    if not setting.stability.startswith("stable from"):
        raise NoLawError(f"the critical point at K* = {variance:.6g} is too flat to be expanded in numbers")
    side = 1 if setting.stability == "stable from above" else -1
    if start is not None and not _approaches(activation, setting, float(start), side):
        where = setting.stability.removeprefix("stable ")
        raise NoLawError(f"K* = {variance:.6g} attracts only nearby variances {where}, and not {float(start):g}")
    moved = _in_numbers(activation, variance + float(setting.variance.error), side, 1)
    point = _in_numbers(activation, variance, side, 0)
    return replace(point, moved=moved)


def _approaches(activation: Activation, setting: Setting, start: float, side: int) -> bool:
    variance, averages = float(setting.variance), dual_of(activation)
    with np.errstate(all="ignore"):
        growths = Layer(averages, float(setting.cw), float(setting.cb)).growth(np.geomspace(start, variance, 256))
    return side * (start - variance) > 0 and bool((side * growths < 16 * averages.noise).all())


def _in_numbers(activation: Activation, variance: float, side: int, errors: int) -> CriticalPoint:
    """The doubles are taken as exact fractions, after each is moved by so many of its `errors`."""
    with precision(_BITS):
        table = dual_of(activation).power_means(dict.fromkeys(_NEEDED, _DERIVATIVES)).moments(arb(variance))
    if not all(table[index][0].is_finite() for index in [(1, 0), (0, 1), (2, 0)]):
        raise NoLawError(f"E σ⁴ is infinite at the critical point K* = {variance:.6g}")

    def fraction(value: arb, order: int) -> Expr:
        moved = 0.0 if value.contains(0) else float(value) + errors * (-1) ** order * float(value.rad())
        return rational(arb(moved)) / math.factorial(order)

    cw = 1 / fraction(table[0, 1][0], 0)
    taylor = {
        index: [cw ** sum(index) * fraction(value, order) for order, value in enumerate(values)]
        for index, values in table.items()
        if values[0].is_finite()
    }
    # χ∥ = 1 defines the point, and holds in the numbers only to their error.
    taylor[1, 0][1] = S.One
    if not side * (bend := taylor[1, 0][2]) < 0:
        raise NoLawError(f"the critical point at K* = {variance:.6g} is too flat to be expanded in numbers")
    # χ⊥ is 1 − γ/L. Where 2γ is whole, powers of L meet and make logarithms, which rounding must not pull apart.
    twice = 2 * taylor[0, 1][1] / bend
    if abs(twice - round(twice)) < _RESONANCE:
        taylor[0, 1][1] = round(twice) * bend / 2

    def moment(squares: int, slopes: int, span: Expr) -> Expansion:
        if (squares, slopes) not in taylor:
            raise NoLawError("the fourth moment of the slope is infinite")
        terms = {S(order): each for order, each in enumerate(taylor[squares, slopes]) if each}
        return Expansion(terms, S(_DERIVATIVES + 1))

    exact = rational(arb(variance))
    return CriticalPoint("half-stable", cw, exact - taylor[1, 0][0], exact, moment, side, S.One)
