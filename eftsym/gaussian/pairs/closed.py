"""The pair expectations from their closed form, with digits enough to survive any cancellation in it."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import mpmath
import sympy

from eftsym.activation.activation import Activation
from eftsym.symbolic.pair_kernels import PairKernel, pair_kernel, q1, q2, u

_SECONDS = 2.0
_LEAST_GAP = 1e-80  # At u = ±1 itself a formula may be 0/0.
_DIGIT_STEP = 64


class ClosedPairs:
    def __init__(self, form: PairKernel) -> None:
        self.form = form
        self._evaluators: dict[int, tuple[Any, Callable[..., Any]]] = {}

    def __call__(self, first: float, second: float, gap: float, negative: bool) -> tuple[Any, Any, Any, Any]:
        """E σ(X)², E σ(Y)², E σσ and E σ′σ′ as wide floats, at positive variances and the correlation ±(1 − gap)."""
        digits = 120 + 4 * max(abs(math.log10(first)), abs(math.log10(second)))
        context, evaluate = self._evaluator(_DIGIT_STEP * math.ceil(digits / _DIGIT_STEP))
        a, b, one = context.mpf(first), context.mpf(second), 1 - context.mpf(_LEAST_GAP)
        correlation = (1 - context.mpf(max(gap, _LEAST_GAP))) * (-1 if negative else 1)
        return evaluate(a, a, one)[0], evaluate(b, b, one)[0], *evaluate(a, b, correlation)

    def _evaluator(self, digits: int) -> tuple[Any, Callable[..., Any]]:
        if digits not in self._evaluators:
            context = mpmath.mp.clone()
            context.dps = digits
            names = {name: getattr(context, name) for name in dir(context) if not name.startswith("_")}
            parts = [self.form.pair, self.form.derivative_pair]
            self._evaluators[digits] = context, sympy.lambdify((q1, q2, u), parts, [names, "mpmath"], cse=True)
        return self._evaluators[digits]


@lru_cache(maxsize=64)
def closed_pairs(activation: Activation) -> ClosedPairs | None:
    form = None if activation.structure.is_constant else pair_kernel(activation.expression, _SECONDS)
    return ClosedPairs(form) if form else None
