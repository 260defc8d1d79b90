"""The terms in 1/n of the kernel at given correlations, each set to 0 where it is below its own error."""

import math
from typing import NamedTuple

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import on_host
from eftsym.theory.signal.finite_width import width_shifts


class WidthTerms(NamedTuple):
    """As in `Shifts`, but over the width; NaN where a term overflows. `size` is not divided."""

    kernel: Array
    gap: Array
    scatter: Array
    variance: float
    error: float
    size: float


def width_terms(
    activation: Activation, bias: sympy.Expr, depth: int, width: int, points: list[sympy.Expr] | Array
) -> WidthTerms:
    fine, coarse = width_shifts(activation, bias, depth, np.hstack([_logs(points), _logs([sympy.S.One])]))
    values, errors = np.array(fine[:4]), np.array(fine.errors(coarse)[:4])
    earned = np.where(np.abs(values) > errors, values, 0) / width
    kernel, variance, gap, scatter = np.where(np.isfinite(values + errors), earned, np.nan)
    return WidthTerms(
        kernel[:-1], gap[:-1], scatter[:-1], float(variance[-1]), float(errors.max()) / width, float(fine.size.max())
    )


def _logs(points: list[sympy.Expr] | Array) -> Array:
    """log(1 + u) and log(1 − u)."""
    if isinstance(points, list):
        distances = ([1 + u for u in points], [1 - u for u in points])
        return np.array([[float(sympy.log(d.evalf(20))) if d != 0 else -math.inf for d in row] for row in distances])
    with np.errstate(divide="ignore"):
        return np.log1p(np.outer([1, -1], on_host(points)))
