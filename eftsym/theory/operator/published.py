"""The paper's series, for comparison. It is evaluated on each layer's right kernel, and never iterated."""

import math

import numpy as np
import sympy

from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.operator_series import convolution_series
from eftsym.symbolic import series
from eftsym.theory.operator.network import Operator
from eftsym.theory.operator.response import EPSILON, Response, Spectrum, without_round_off
from eftsym.theory.operator.taylor import derivatives_at_zero


class PublishedSeries:
    """Theorem 1 of "Analysis of Fourier Neural Operators via Effective Field Theory"; with a skip, its Theorem 3."""

    def __init__(self, operator: Operator, width: int, order: int) -> None:
        taylor = derivatives_at_zero(operator.activation, order)
        if taylor is None:
            raise InputError(
                "not-analytic", f"{arg.as_published} needs an analytic activation, with no kink, jump or 0/0 at x = 0"
            )
        self._grid = operator.grid
        printed = series.published_series([*map(sympy.Float, taylor), sympy.S.Zero])
        rows = printed.reduced, printed.parallel, printed.perpendicular
        self._weights = np.array([[float(term.xreplace({series.n: sympy.S(width)})) for term in row] for row in rows])
        if gamma := operator.residual:
            # Theorem 3 has one more factor k in χ∥, and puts the skip into χ̃.
            self._weights[1] *= np.arange(order + 1)
            self._weights[2, 0] += gamma + 2 * math.sqrt(gamma) * taylor[1]

    def respond(self, kernel: Array, layer: int) -> Response:
        try:
            return Response(*(self._summed(weights, kernel) for weights in self._weights))
        except OverflowError:
            raise UndecidedError("overflow", f"the published series overflows a double at layer {layer}") from None

    def _summed(self, weights: Array, kernel: Array) -> Spectrum:
        grid = self._grid
        low = grid.at_origin(weights[0]) + weights[1] * kernel
        high = convolution_series([0.0, 0.0, *weights[2:]], grid.whole(kernel))[..., : grid.half[-1]]
        size = grid.total(abs(high))
        rest = without_round_off(high, size, len(weights) * EPSILON * size)
        return Spectrum(low + rest.values, rest.error + EPSILON * abs(low))
