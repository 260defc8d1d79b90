"""κ_L and the NTK, certified to any number of digits, where a rule gives the one-layer map in closed form."""

from functools import lru_cache

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import GUARD_BITS, ball, precision
from eftsym.certify.equality import is_zero
from eftsym.gaussian.dual import dual_of
from eftsym.symbolic import pair_kernels, stack
from eftsym.theory.signal.depth_kernel import DepthKernel, KernelValue, Layers, at_depth, exact_correlation

_MOST_EXTRA_BITS = 1 << 15
_PROBES = (sympy.Rational(-3, 5), sympy.Rational(1, 3), sympy.Rational(4, 5))


class ClosedKernel:
    def __init__(self, activation: Activation, bias: sympy.Expr) -> None:
        closed = dual_of(activation).closed
        assert closed is not None
        form, self._unbiased = closed.form, closed.kappa
        self.bias, self.parity = bias, activation.structure.parity
        self.kappa = stack.biased_value(bias, 1 - bias, form.kappa)
        self.slope = self.kappa.diff(pair_kernels.u)
        self.slope_at_one = stack.biased_slope(1 - bias, form.slope)
        self.fixes_zero = is_zero(self.kappa.xreplace({pair_kernels.u: sympy.S.Zero}))

    def value(self, start: sympy.Expr, depth: int, bits: int, wants_ntk: bool = False) -> KernelValue:
        """Each part has `bits` bits of its own, unless that takes an absurd working precision."""
        extra = GUARD_BITS + 2 * depth.bit_length()
        while True:
            with precision(bits + extra):
                found = at_depth(self._layers(start), depth)
            parts = found if wants_ntk and start != 1 and start != -1 else found[:2]
            if extra >= _MOST_EXTRA_BITS or all(part.rel_accuracy_bits() >= bits for part in parts):
                return found
            extra = min(4 * extra, _MOST_EXTRA_BITS)

    def _layers(self, start: sympy.Expr) -> Layers:
        bias, rest = ball(self.bias), ball(1 - self.bias)
        u, rate = ball(stack.biased_value(self.bias, 1 - self.bias, start)), arb(0)
        while True:
            yield u, 1 - u, rate
            if u == 1 or u == -1:
                u, rate = self._at_end(int(u.unique_fmpz()))
            else:
                image, slope = self._unbiased(u)
                u = u if self.fixes_zero and u.is_zero() else stack.biased_value(bias, rest, image)
                rate = stack.biased_slope(rest, slope)

    def _at_end(self, end: int) -> tuple[arb, arb]:
        """κ and κ′ at ±1, where the formulas are not analytic."""
        rate = arb.pos_inf() if self.slope_at_one == sympy.oo else ball(self.slope_at_one)
        if end > 0:
            return arb(1), rate
        if self.parity:
            return ball(stack.biased_value(self.bias, 1 - self.bias, self.parity)), -self.parity * rate
        image, rate = (part.xreplace({pair_kernels.u: sympy.S.NegativeOne}) for part in (self.kappa, self.slope))
        return (arb(0) if is_zero(image) else ball(image)), (ball(rate) if rate.is_finite else arb("nan"))


@lru_cache(maxsize=64)
def closed_kernel(activation: Activation, bias: sympy.Expr) -> ClosedKernel | None:
    """None where no rule applies, or the formula that it gives disagrees with quadrature."""
    if bias == 1 or not dual_of(activation).closed:
        return None
    closed, numerical = ClosedKernel(activation, bias), DepthKernel(activation, bias)
    for probe in _PROBES:
        found = numerical.value(exact_correlation(probe, numerical.bits), 1).gap
        if not abs(closed.value(probe, 1, numerical.bits).gap / found - 1) < 1e-10:
            return None
    return closed
