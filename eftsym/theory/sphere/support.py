"""The effective support: the least n with P(X_L > n) ≤ α, bracketed with the errors of the tails."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import numpy as np
import sympy

from eftsym.certify.balls import ball, bits_for, precision
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.core.progress import report
from eftsym.numerics.roots import Probe, narrowed
from eftsym.theory.sphere.estimate import Estimate
from eftsym.theory.sphere.law import HIGHEST_WIDE_DEGREE, Law, spectral_law, wide_law, with_drift
from eftsym.theory.sphere.network import BITS, SphereNetwork
from eftsym.theory.sphere.powers import COMPOSED_POWERS, composed_law, power_counts, power_law
from eftsym.theory.sphere.projection import (
    HIGHEST_FAR_DIM,
    HIGHEST_PROJECTED_DIM,
    LOWEST_FAR_DEGREE,
    far_tail,
    projected_law,
)
from eftsym.theory.sphere.support_estimate import estimate_clause

TIE = 2  # Parity makes two neighbouring tails equal, so one tie leaves up to three candidates.
_WIDEST_AT_A_LIMIT = 0.05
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
    may_widen = found.low < HIGHEST_WIDE_DEGREE and not network.is_long_limit
    if found.low < found.high and may_widen and (not is_tie or digits > limits.DOUBLE_DIGITS):
        found = _in_many_digits(network, dim, alpha, found, digits)
    if not is_narrow(network, found):
        raise _undecided(network, dim, alpha, found)
    return found


def is_narrow(network: SphereNetwork, found: Bracket) -> bool:
    """Whether it is an answer. A limit's quantile may be a range, as it has no route in many digits."""
    return found.high - found.low <= max(TIE, _WIDEST_AT_A_LIMIT * found.low * network.is_long_limit)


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
    estimate = estimate_clause(network, dim, alpha, found.low, partial(spectral_law, network, dim))
    return UndecidedError("support", f"{subject} is at least {found.low:,}, {reason}{estimate}")


def _alpha_text(alpha: sympy.Expr) -> str:
    return f"{Decimal(str(alpha.evalf(6))).normalize():g}"
