"""An estimate of an effective support that is too large to be found, from the laws that it follows."""

import math
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal

import sympy
from flint import arb

from eftsym.certify.balls import ball, precision
from eftsym.core.errors import UndecidedError
from eftsym.numerics.roots import crossings
from eftsym.numerics.wide import Correlation
from eftsym.symbolic.depth import L
from eftsym.theory.signal.depth_kernel import DepthKernel
from eftsym.theory.sphere.deep.continuous import continuous_law
from eftsym.theory.sphere.deep.near_one import NearOne
from eftsym.theory.sphere.law import Law
from eftsym.theory.sphere.network import BITS, CalibratedStack, SphereNetwork
from eftsym.theory.sphere.projection import LOWEST_FAR_DEGREE

_LARGE_POPULATION = 100
_LEAST_SHARE = 1e-9


def estimate_clause(
    network: SphereNetwork, dim: int | None, alpha: sympy.Expr, low: int, law: Callable[[int], Law]
) -> str:
    """To follow the statement that the support is at least `low`; it may be empty. `law` is exact, up to a degree."""
    if not isinstance(network, CalibratedStack):
        return ""
    found = None
    with precision(BITS):
        if not network.slope.is_finite():
            found = _power_of_ten(_rough_log(network, dim, alpha), 2)
        with suppress(UndecidedError):
            found = found or _by_limit_law(network, dim, alpha, low)
        with suppress(UndecidedError):
            found = found or _by_power_tail(network, dim, alpha, low, law)
    return f"; the asymptotic estimate is {found}" if found else ""


def _by_limit_law(network: CalibratedStack, dim: int | None, alpha: sympy.Expr, low: int) -> str | None:
    """None unless the network is deep enough for that law."""
    layer = NearOne(network.activation, network.bias)
    if layer.is_on_integers or network.depth < 2:
        return None
    law = continuous_law(layer)
    population, survival = (
        ball(formula.xreplace({L: sympy.Integer(network.depth)}).replace(lambda each: each.is_Float, sympy.Rational))
        for formula in (law.population, law.survival)
    )
    share = ball(alpha) / survival.min(arb(1))
    is_far, is_heavy = share < _LEAST_SHARE, network.finite_below.is_finite
    # Where κ″(1) is finite, a sparse limit has lost the heavy tail of every finite depth.
    loses_tail = is_heavy and layer.regime == "sparse" and layer.excess == 1
    if population < _LARGE_POPULATION or not share < 1 or (is_far and loses_tail):
        return None
    eigenvalue = population * law.quantile(dim, max(float(share), _LEAST_SHARE)) ** (2 if dim else 1)
    if is_far and is_heavy:
        eigenvalue *= (_LEAST_SHARE / share) ** (2 / ball(network.finite_below))
    # X(X + d − 1) has the same limit as X², and keeps it where the dimension is as large as the degree.
    degree = 2 * eigenvalue / (dim - 1 + ((dim - 1) ** 2 + 4 * eigenvalue).sqrt()) if dim else eigenvalue
    return "above " * (is_far and not is_heavy) + _degree_text(degree, low, 2 if is_far else 3)


def _by_power_tail(
    network: CalibratedStack, dim: int | None, alpha: sympy.Expr, low: int, law: Callable[[int], Law]
) -> str | None:
    if not network.finite_below.is_finite or low <= 1:
        return None
    degree = min(low - 1, LOWEST_FAR_DEGREE)
    tail, power = law(degree).tails[-1], ball(network.finite_below) / (1 if dim else 2)
    return _degree_text(degree * (tail / ball(alpha)) ** (1 / power), low, 2) if tail > 0 else None


def _degree_text(degree: arb, low: int, digits: int) -> str:
    return _power_of_ten(degree.mid().max(arb(low)).log_base(10), digits)


def _rough_log(network: CalibratedStack, dim: int | None, alpha: sympy.Expr) -> arb:
    """log10 of the support. The tail at n is near 1 − κ_L at the angle √d/n, and for d = ∞ at the angle 1/√n.

    Each further layer multiplies log n by 1/(a + ½).
    """
    stretch = 1 / ball(network.activation.roughness + sympy.S.Half)
    depth = min(network.depth, math.ceil(math.log(1e6) / max(math.log(float(stretch)), 1e-9)))
    kernel = DepthKernel(network.activation, network.bias)

    def side(decades: float) -> float:
        return 1 if kernel.value(Correlation.from_gap(arb(100) ** -decades / 2), depth).gap.mid() > ball(alpha) else -1

    found = (each.after for each in crossings(side, (1e-3, 1e12), relative=5e-4, absolute=5e-4))
    decades = next(found, 1e-3 if side(1e-3) < 0 else 1e12) * stretch ** (network.depth - depth)
    return decades + math.log10(dim) / 2 if dim else 2 * decades


def _power_of_ten(logarithm: arb, digits: int) -> str:
    if logarithm < 1e4:
        return f"{Decimal(10) ** Decimal(float(logarithm)):.{digits - 1}e}"
    return f"10^({logarithm.mid().str(2, radius=False)})"
