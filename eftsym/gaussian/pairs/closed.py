"""The pair averages from their closed form, in balls, which show what the formula's cancellation has cost."""

import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache

import sympy
from flint import arb, ctx

from eftsym.activation.activation import Activation
from eftsym.certify.balls import MOST_BITS, precision
from eftsym.core.errors import UndecidedError
from eftsym.core.remembering import remembered
from eftsym.symbolic.bivariate import Phi2, in_balls
from eftsym.symbolic.pair_kernels import PairKernel, pair_kernel, q1, q2, u
from eftsym.symbolic.stein import LARGEST_SIZE

_LEAST_GAP = 2.0**-266  # At u = ±1 itself a formula may be 0/0.
_RIGHT_BITS = 320  # A gap as small as that still has those of a double.
_BIT_STEP = 512
_LARGEST_BIVARIATE = 2 * LARGEST_SIZE


class ClosedPairs:
    def __init__(self, form: PairKernel) -> None:
        self.form = form
        self.cost = len(form.kappa.atoms(Phi2))
        """How many Φ₂ there are in κ. Each takes as long as all the rest."""

    @cached_property
    def _unit_slopes(self) -> sympy.Expr:
        return self.form.derivative_pair.xreplace({q1: sympy.S.One, q2: sympy.S.One})

    @cached_property
    def kappa_slope(self) -> sympy.Expr:
        return self._unit_slopes / self.form.second_moment if self.cost else self.form.kappa.diff(u)

    def kappa(self, correlation: arb) -> tuple[arb, arb]:
        """κ and κ′ at unit variance and the working precision, strictly between ±1."""
        # The mean-value form: a plain evaluation would widen the ball at every layer.
        slope = _value(self.kappa_slope, 1, 1, correlation)
        return _value(self.form.kappa, 1, 1, correlation.mid()) + slope * arb(0, correlation.rad()), slope

    def slopes_near_end(self, root: arb, side: int, tolerance: arb) -> arb:
        """E σ′σ′ at unit variance and the correlation side·(1 − root²), for a positive root."""
        bits = ctx.prec
        while bits <= MOST_BITS:
            with precision(bits):
                correlation = side * (1 - root * root)
                if (value := _value(self._unit_slopes, 1, 1, correlation)).rad() < tolerance:
                    return value.mid()
            bits += max(bits // 2, _BIT_STEP // 4)
        raise UndecidedError("precision", "the closed form of the kernel cancels near u = ±1")

    @contextmanager
    def averages(self, first: float, second: float, gap: float, negative: bool) -> Iterator[tuple[arb, arb, arb, arb]]:
        """E σ(X)², E σ(Y)², E σσ and E σ′σ′, at positive variances and the correlation ±(1 − gap).

        Inside the block the working precision is so high that a new gap can be formed from them by subtraction.
        """
        right_bits = _RIGHT_BITS + 2 * max(abs(math.frexp(variance)[1]) for variance in (first, second))
        bits = _BIT_STEP * (1 + right_bits // _BIT_STEP)
        while bits <= MOST_BITS:
            with precision(bits):
                least = arb(_LEAST_GAP) / max(first, second, 1)  # A saturating σ turns within a gap of 1/q.
                correlation = (1 - least.max(gap)).mid() * (-1 if negative else 1)
                left, right = (_value(self.form.pair, each, each, 1 - least) for each in (first, second))
                product = _value(self.form.pair, first, second, correlation)
                slopes = _value(self.form.derivative_pair, first, second, correlation)
                size, tolerance = (left * right).sqrt(), arb(2) ** -right_bits
                steepness = abs(slopes) + size / (arb(first) * second).sqrt()
                if size.rad() + product.rad() < tolerance * size and slopes.rad() < 2.0**-64 * steepness:
                    yield left.mid(), right.mid(), product.mid(), slopes.mid()
                    return
            bits *= 2
        raise UndecidedError("precision", f"the closed form has no value at the variances {first:g} and {second:g}")


def _value(formula: sympy.Expr, *arguments: arb | float) -> arb:
    return _translated(formula, ctx.prec)(*arguments)[0]


@lru_cache(maxsize=256)
def _translated(formula: sympy.Expr, bits: int) -> Callable[..., list[arb]]:
    return in_balls([formula], q1, q2, u)


def closed_pairs(activation: Activation, bivariate: bool = False) -> ClosedPairs | None:
    """Only work in more digits than a double has repays a `bivariate` form, and no generated kernel can print one."""
    if activation.structure.is_constant or not activation.is_complete:
        return None
    if not bivariate and any(float(each.point) for each in activation.breakpoints):
        return None
    # Unpickling may rearrange an expression, and so its rounding. A fresh form therefore takes that road too.
    key = sympy.srepr(activation.expression), sympy.__version__, bivariate

    def derived() -> bytes:
        largest = _LARGEST_BIVARIATE if bivariate else LARGEST_SIZE
        return pickle.dumps(pair_kernel(activation.expression, largest, bool(activation.roughness > 0), bivariate))

    form = pickle.loads(remembered("closed-form", key, derived))
    return ClosedPairs(form) if form else None
