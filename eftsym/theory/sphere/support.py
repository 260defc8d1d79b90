"""The effective support: the least n with P(X_L > n) ≤ α, bracketed with the errors of the tails."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

import numpy as np
import sympy
from flint import arb

from eftsym.certify.balls import ball, bits_for, precision
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.core.progress import report
from eftsym.numerics.roots import Probe, crossings, narrowed
from eftsym.numerics.wide import Correlation
from eftsym.theory.signal.depth_kernel import DepthKernel
from eftsym.theory.sphere.estimate import Estimate
from eftsym.theory.sphere.law import HIGHEST_WIDE_DEGREE, Law, spectral_law, wide_law, with_drift
from eftsym.theory.sphere.network import BITS, CalibratedStack, SphereNetwork
from eftsym.theory.sphere.powers import COMPOSED_POWERS, composed_law, power_counts, power_law
from eftsym.theory.sphere.projection import (
    HIGHEST_FAR_DIM,
    HIGHEST_PROJECTED_DIM,
    LOWEST_FAR_DEGREE,
    far_tail,
    projected_law,
)

TIE = 2  # Parity makes two neighbouring tails equal, so one tie leaves up to three candidates.
_STRIDE = 16
_ROUNDING = 1e-11
_TIE_DIGITS = 10
_ANCHOR_DIGITS = 6


@dataclass(frozen=True)
class Bracket:
    """The support lies from `low` to `high`. It is `low` if α equals the tails that cannot be told from it."""

    low: int = 0
    high: float = math.inf

    def __and__(self, other: "Bracket") -> "Bracket":
        return Bracket(max(self.low, other.low), min(self.high, other.high))


def support(network: SphereNetwork, dim: int, alpha: sympy.Expr, digits: int = limits.DOUBLE_DIGITS) -> Bracket:
    if network.is_affine:
        return Bracket(degree := network.affine_support(alpha), degree)
    level = level_of(network, alpha)
    found = _in_doubles(network, dim, level)
    is_tie = found.high - found.low <= TIE
    if found.low < found.high and found.low < HIGHEST_WIDE_DEGREE and (not is_tie or digits > limits.DOUBLE_DIGITS):
        found = _in_many_digits(network, dim, alpha, found, digits)
    if found.high - found.low > TIE:
        raise _undecided(network, dim, alpha, found)
    return found


def level_of(network: SphereNetwork, alpha: sympy.Expr) -> float:
    with precision(BITS):
        return min(max(float(ball(alpha) / network.scale), 1e-300), 4.0)


def _in_doubles(network: SphereNetwork, dim: int, level: float) -> Bracket:
    found = Bracket(low=int(network.parity < 0))
    for bracket in _brackets(network, dim, level):
        found &= bracket
        if found.high <= found.low or found.low > limits.SUPPORT:
            break
    return found


def bracket_at(network: SphereNetwork, found: Estimate, level: float) -> Bracket:
    errors = with_drift(network, found).tail_errors
    above, within = np.flatnonzero(found.tails - errors > level), np.flatnonzero(found.tails + errors <= level)
    return Bracket(int(above[-1]) + 1 if len(above) else 0, int(within[0]) if len(within) else math.inf)


def _brackets(network: SphereNetwork, dim: int, level: float) -> Iterator[Bracket]:
    """From each route that applies, the cheapest first."""
    bracket = partial(bracket_at, network, level=level)
    if dim <= HIGHEST_PROJECTED_DIM:
        yield (near := bracket(projected_law(network, dim, LOWEST_FAR_DEGREE)))
        if near.high > LOWEST_FAR_DEGREE and dim <= HIGHEST_FAR_DIM:
            yield (near := near & _far_bracket(network, dim, level))
    for count in power_counts(network, 0) if dim > 2 else ():
        law = power_law(network, dim, min(count, 4 * math.isqrt(count * dim)), count)
        yield (found := bracket(law))
        # More powers help only while the ones left out, and not rounding, are what blurs the tail.
        deciding = int(min(found.high, len(law.tails) - 1))
        if law.tail_errors[deciding] < _ROUNDING and (found.high < math.inf or law.tails[-1] < _ROUNDING):
            break
    for count in (COMPOSED_POWERS, 4 * COMPOSED_POWERS):
        if composed := composed_law(network, dim, count, count):
            yield bracket(composed)


def _far_bracket(network: SphereNetwork, dim: int, level: float) -> Bracket:
    crossing = _crossing(network, dim, level)

    def first_sure(direction: int) -> int | None:
        """The nearest degree on one side, among doubling steps, whose tail is on that side beyond doubt."""
        step = int(direction < 0)
        while LOWEST_FAR_DEGREE <= (degree := crossing + direction * step) <= limits.SUPPORT:
            tail, error = far_tail(network, dim, degree)
            if direction * (level - tail) >= error:
                return degree
            step = step + 1 if step < TIE else 4 * step
        return None

    below, above = first_sure(-1), first_sure(1)
    return Bracket(0 if below is None else below + 1, math.inf if above is None else above)


def _crossing(network: SphereNetwork, dim: int, level: float) -> int:
    """Where the computed tail falls to `level` or into its own error."""

    def excess(place: float) -> Probe:
        report("Searching for the support", degree := round(place), 0)
        tail, error = far_tail(network, dim, degree)
        return Probe(degree, math.log(max(tail, error / 2, 1e-305) / max(level, error)))

    low = high = excess(LOWEST_FAR_DEGREE)
    while high.value > 0:
        if high.place == limits.SUPPORT:
            return limits.SUPPORT + 1
        low, high = high, excess(min(_STRIDE * high.place, limits.SUPPORT))
    return narrowed(excess, (low, high), relative=0, absolute=0.75)[1].place


def _in_many_digits(network: SphereNetwork, dim: int, alpha: sympy.Expr, found: Bracket, digits: int) -> Bracket:
    with precision(BITS):
        digits = max(digits, _TIE_DIGITS + math.ceil(float((network.scale / ball(alpha)).log_base(10))))
    lmax = found.low
    with suppress(UndecidedError):
        while True:
            lmax = int(min(2 * lmax + 32, found.high, HIGHEST_WIDE_DEGREE))
            found &= _bracket_of(wide_law(network, dim, lmax, digits), alpha, digits)
            if lmax >= min(found.high, HIGHEST_WIDE_DEGREE):
                break
    return found


def _bracket_of(law: Law, alpha: sympy.Expr, digits: int) -> Bracket:
    with precision(bits_for(2 * digits)):
        level = ball(alpha)
    low = max((degree + 1 for degree, tail in enumerate(law.tails) if tail > level), default=0)
    return Bracket(low, min((degree for degree, tail in enumerate(law.tails) if tail <= level), default=math.inf))


def _undecided(network: SphereNetwork, dim: int, alpha: sympy.Expr, found: Bracket) -> UndecidedError:
    subject = f"at depth {network.depth}, the support for α = {_alpha_text(alpha)}"
    if found.high < math.inf:
        message = f"{subject} is from {found.low:,} to {found.high:,}: the tails there are within their error of α"
        return UndecidedError("resolution", message)
    beyond = found.low > limits.SUPPORT
    reason = f"beyond the limit of {limits.SUPPORT:,}" if beyond else f"past what can be resolved on S^{dim}"
    message = f"{subject} is at least {found.low:,}, {reason}"
    if (
        isinstance(network, CalibratedStack)
        and (logarithm := _asymptotic_log(network, dim, alpha, found.low)) is not None
    ):
        message += f"; the asymptotic estimate is {_power_of_ten(logarithm)}"
    return UndecidedError("support", message)


def _alpha_text(alpha: sympy.Expr) -> str:
    return f"{Decimal(str(alpha.evalf(6))).normalize():g}"


def _power_of_ten(logarithm: arb) -> str:
    if logarithm < 1e4:
        return f"{Decimal(10) ** Decimal(float(logarithm)):.1e}"
    return f"10^({logarithm.mid().str(2, radius=False)})"


def _asymptotic_log(network: CalibratedStack, dim: int, alpha: sympy.Expr, low: int) -> arb | None:
    """log10 of the support, from the law by which it grows with depth or with 1/α."""
    with precision(BITS):
        if not network.slope.is_finite():
            return _rough_log(network, dim, alpha)
        per_layer = network.slope.log_base(10) / 2
        if per_layer * network.depth > _ANCHOR_DIGITS:
            # Each layer stretches the law by √κ′(1), and the support of a wide law grows like √d.
            anchor = replace(network, depth=max(1, int(_ANCHOR_DIGITS / 2 / float(per_layer))))
            if known := _in_doubles(anchor, min(dim, 3), level_of(anchor, alpha)).low:
                return (known * arb(max(dim / 3, 1)).sqrt()).log_base(10) + per_layer * (network.depth - anchor.depth)
        if network.finite_below.is_finite and low > 1:
            degree = min(low - 1, LOWEST_FAR_DEGREE)
            if (tail := spectral_law(network, dim, degree).tails[-1]) > 0:
                logarithm = (degree * (tail / ball(alpha)) ** (1 / ball(network.finite_below))).log_base(10)
                return logarithm.max(arb(low).log_base(10))
        return None


def _rough_log(network: CalibratedStack, dim: int, alpha: sympy.Expr) -> arb:
    """The tail at n is near 1 − κ_L at the angle √d/n. Each further layer multiplies log n by 1/(a + ½)."""
    stretch = 1 / ball(network.activation.roughness + sympy.S.Half)
    depth = min(network.depth, math.ceil(math.log(1e6) / max(math.log(float(stretch)), 1e-9)))
    kernel = DepthKernel(network.activation, network.bias)

    def side(decades: float) -> float:
        return 1 if kernel.value(Correlation.from_gap(arb(100) ** -decades / 2), depth).gap.mid() > ball(alpha) else -1

    found = (each.after for each in crossings(side, (1e-3, 1e12), relative=5e-4, absolute=5e-4))
    high = next(found, 1e-3 if side(1e-3) < 0 else 1e12)
    return high * stretch ** (network.depth - depth) + math.log10(dim) / 2
