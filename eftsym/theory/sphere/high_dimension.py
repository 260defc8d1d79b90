"""The law as d → ∞. G_{l,d}(u) tends to u^l, so the masses are the Taylor coefficients of κ_L."""

from collections.abc import Iterator
from functools import partial

import sympy

from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg, named
from eftsym.theory.sphere.law import Law, scaled_law, spectral_law, useless_error
from eftsym.theory.sphere.network import SphereNetwork
from eftsym.theory.sphere.powers import COMPOSED_POWERS, composed_law, power_counts, power_law
from eftsym.theory.sphere.support import TIE, Bracket, bracket_at, is_narrow, level_of, support
from eftsym.theory.sphere.support_estimate import estimate_clause

_COMPOSED_COUNTS = COMPOSED_POWERS, 4 * COMPOSED_POWERS
_ANY_DIM = 1  # An affine kernel has the same law on every sphere.


def high_dimension_law(network: SphereNetwork, lmax: int, digits: int = limits.DOUBLE_DIGITS) -> Law:
    if network.is_affine:
        return spectral_law(network, _ANY_DIM, lmax, digits)
    if digits > limits.DOUBLE_DIGITS:
        raise UndecidedError(
            "digits", f"the law for {named('--dim', 'inf')} is computed in doubles only; leave out {arg.digits}"
        )
    count = next(power_counts(network, lmax), None)
    if count is None or (found := power_law(network, None, lmax, count)).error > useless_error(network):
        message = (
            f"the Taylor coefficients up to {lmax:,} are beyond the limits of work; lower {arg.lmax} or {arg.depth}"
        )
        raise UndecidedError("resolution", message)
    if composed := next((count for count in _COMPOSED_COUNTS if count > lmax), None):
        found = found.merged(composed_law(network, None, lmax, composed))
    return scaled_law(network, found, "the Taylor series of κ_L in doubles")


def high_dimension_support(network: SphereNetwork, alpha: sympy.Expr) -> Bracket:
    if network.is_affine:
        return support(network, _ANY_DIM, alpha)
    found = Bracket(low=int(network.parity < 0))
    for bracket in _brackets(network, level_of(network, alpha)):
        found &= bracket
        if found.high - found.low <= TIE:
            return found
    if is_narrow(network, found):
        return found
    where = f"from {found.low:,} to {found.high:,}" if found.high < limits.SUPPORT else f"at least {found.low:,}"
    subject = f"at depth {network.depth}, the support for α = {alpha.evalf(3)} is {where}"
    message = f"{subject}: the Taylor series of κ_L resolves no more within the limits of work"
    if found.high >= limits.SUPPORT:
        message += estimate_clause(network, None, alpha, found.low, partial(high_dimension_law, network))
    raise UndecidedError("support", message)


def _brackets(network: SphereNetwork, level: float) -> Iterator[Bracket]:
    for count in power_counts(network, 0):
        composed = composed_law(network, None, count - 1, count) if count in _COMPOSED_COUNTS else None
        yield bracket_at(network, power_law(network, None, count - 1, count).merged(composed), level)
