"""κ_L and the NTK, certified to any number of digits, where a rule gives the one-layer map in closed form."""

from functools import lru_cache

import sympy
from flint import arb
from sympy import S

from eftsym.activation.activation import Activation
from eftsym.certify.balls import GUARD_BITS, ball, bits_for, precision
from eftsym.certify.equality import is_zero
from eftsym.core import limits
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import DOUBLES
from eftsym.symbolic import pair_kernels, stack
from eftsym.symbolic.bivariate import in_balls
from eftsym.symbolic.terms import NoRule
from eftsym.theory.signal.depth_kernel import DepthKernel, KernelValue, Layers, at_depth, exact_correlation

MOST_BIVARIATE_VALUES = 5_000
"""Φ₂ over all layers and points. Past that, a table of the one-layer map is quicker, where it has the digits."""
MOST_BIVARIATE_KINKS = 6
_MOST_EXTRA_BITS, _MOST_EXTRA_BIVARIATE_BITS = 1 << 15, 512
_PROBES = (sympy.Rational(-3, 5), sympy.Rational(1, 3), sympy.Rational(4, 5))


class ClosedKernel:
    def __init__(self, activation: Activation, bias: sympy.Expr, bivariate: bool) -> None:
        dual = dual_of(activation)
        closed = dual.correlation_map(DOUBLES).closed if bivariate else dual.closed
        if closed is None:
            raise NoRule
        form, self._closed, self.cost = closed.form, closed, closed.cost
        self.bias, self.parity = bias, activation.structure.parity
        self.kappa = stack.biased_value(bias, 1 - bias, form.kappa)
        self.slope_at_one = stack.biased_slope(1 - bias, form.slope)
        self.fixes_zero = (self.parity < 0 and bias == 0) or is_zero(self.kappa.xreplace({pair_kernels.u: S.Zero}))

    def value(
        self, start: sympy.Expr, depth: int, bits: int, wants_ntk: bool = False, most_extra: int = _MOST_EXTRA_BITS
    ) -> KernelValue:
        """Each part has `bits` bits of its own, unless that takes `most_extra` more to work with."""
        extra = GUARD_BITS + 2 * depth.bit_length()
        while True:
            with precision(bits + extra):
                found = at_depth(self._layers(start), depth)
            if extra >= most_extra or _is_sharp(found, start, bits, wants_ntk):
                return found
            extra = min(4 * extra, most_extra)

    def _layers(self, start: sympy.Expr) -> Layers:
        bias, rest = ball(self.bias), ball(1 - self.bias)
        u, rate = ball(stack.biased_value(self.bias, 1 - self.bias, start)), arb(0)
        while True:
            yield u, 1 - u, rate
            if u == 1 or u == -1:
                u, rate = self._at_end(int(u.unique_fmpz()))
            else:
                image, slope = self._closed.kappa(u)
                u = u if self.fixes_zero and u.is_zero() else stack.biased_value(bias, rest, image)
                rate = stack.biased_slope(rest, slope)

    def _at_end(self, end: int) -> tuple[arb, arb]:
        """κ and κ′ at ±1, where the formulas are not analytic."""
        rate = arb.pos_inf() if self.slope_at_one == sympy.oo else _constant(self.slope_at_one)
        if end > 0:
            return arb(1), rate
        if self.parity:
            return ball(stack.biased_value(self.bias, 1 - self.bias, self.parity)), -self.parity * rate
        form = self._closed.form
        inside = (part.xreplace({pair_kernels.u: S.NegativeOne}) for part in (form.kappa, self._closed.kappa_slope))
        image, slope = form.at_minus_one if form.is_open else inside
        image = stack.biased_value(self.bias, 1 - self.bias, image)
        is_known = slope is not None and not slope.has(S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity)
        rate = _constant(stack.biased_slope(1 - self.bias, slope)) if is_known else arb("nan")
        return (arb(0) if is_zero(image) else _constant(image)), rate


def _constant(formula: sympy.Expr) -> arb:
    return in_balls([formula], pair_kernels.u)(0)[0]


def _is_sharp(found: KernelValue, start: sympy.Expr, bits: int, wants_ntk: bool) -> bool:
    parts = found if wants_ntk and start != 1 and start != -1 else found[:2]
    return all(part.rel_accuracy_bits() >= bits for part in parts)


@lru_cache(maxsize=64)
def closed_kernel(activation: Activation, bias: sympy.Expr, bivariate: bool = False) -> ClosedKernel | None:
    """None where no rule applies, or the formula that it gives disagrees with quadrature.

    A `bivariate` one may hold Φ₂, and is then far slower.
    """
    if bias == 1 or activation.structure.is_constant:
        return None
    try:
        closed, numerical = ClosedKernel(activation, bias, bivariate), DepthKernel(activation, bias)
    except NoRule:
        return None
    for probe in _PROBES:
        found = numerical.value(exact_correlation(probe, numerical.bits), 1).gap
        if not abs(closed.value(probe, 1, numerical.bits).gap / found - 1) < 1e-10:
            return None
    return closed


def certified_values(
    activation: Activation, bias: sympy.Expr, depth: int, points: list[sympy.Expr], ntk: bool, digits: int
) -> list[KernelValue] | None:
    """None where there is no closed form, or one with Φ₂ would be far slower than quadrature."""
    bits, steps = bits_for(digits), depth * len(points)
    closed = closed_kernel(activation, bias)
    if closed or digits > limits.QUADRATURE_DIGITS:
        closed = closed or closed_kernel(activation, bias, True)
        return [closed.value(u, depth, bits, ntk) for u in tracked("Iterating", points)] if closed else None
    if steps > MOST_BIVARIATE_VALUES or len(activation.breakpoints) > MOST_BIVARIATE_KINKS:
        return None
    if not (closed := closed_kernel(activation, bias, True)) or steps * closed.cost > MOST_BIVARIATE_VALUES:
        return None
    values = []
    for u in tracked("Iterating", points):
        values.append(closed.value(u, depth, bits, ntk, _MOST_EXTRA_BIVARIATE_BITS))
        if not _is_sharp(values[-1], u, bits, ntk):
            return None
    return values
