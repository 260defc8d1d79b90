"""The pair averages from their closed form, in balls, which show what the formula's cancellation has cost."""

import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import sympy
from flint import acb, arb, ctx

from eftsym.activation.activation import Activation
from eftsym.certify.balls import MOST_BITS, AnalyticBalls, precision
from eftsym.certify.program import translate
from eftsym.core.errors import UndecidedError
from eftsym.core.remembering import remembered
from eftsym.symbolic.pair_kernels import PairKernel, pair_kernel, q1, q2, u

_LEAST_GAP = 2.0**-266  # At u = ±1 itself a formula may be 0/0.
_RIGHT_BITS = 320  # A gap as small as that still has those of a double.
_BIT_STEP = 512


class ClosedPairs:
    def __init__(self, form: PairKernel) -> None:
        self.form = form
        self._kappa_slope = form.kappa.diff(u)

    def kappa(self, correlation: arb) -> tuple[arb, arb]:
        """κ and κ′ at unit variance and the working precision, strictly between ±1."""
        # The mean-value form: a plain evaluation would widen the ball at every layer.
        slope = _value(self._kappa_slope, 1, 1, correlation)
        return _value(self.form.kappa, 1, 1, correlation.mid()) + slope * arb(0, correlation.rad()), slope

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
    return _translated(formula, ctx.prec)(*map(acb, arguments))[0].real


@lru_cache(maxsize=256)
def _translated(formula: sympy.Expr, bits: int) -> Callable[..., list[acb]]:
    return translate(AnalyticBalls(), [formula], q1, q2, u)


def closed_pairs(activation: Activation) -> ClosedPairs | None:
    if activation.structure.is_constant:
        return None
    # Unpickling may rearrange an expression, and so its rounding. A fresh form therefore takes that road too.
    key = sympy.srepr(activation.expression), sympy.__version__

    def derived() -> bytes:
        return pickle.dumps(
            pair_kernel(activation.expression, is_continuous=bool(activation.roughness > 0), bivariate=False)
        )

    form = pickle.loads(remembered("closed-form", key, derived))
    return ClosedPairs(form) if form else None
