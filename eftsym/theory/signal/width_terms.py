"""The terms in 1/n of the kernel and the NTK at given correlations, each set to 0 where it is below its own error."""

import math
from typing import NamedTuple

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.backends import on_host
from eftsym.theory.signal.finite_width import ROUNDING, Walked, walks
from eftsym.theory.signal.whitened import FINE


class TangentTerms(NamedTuple):
    """As in `TangentShifts`, but over the width; NaN where a term overflows, or rests on an infinite average.

    `error` and `size` are the largest among the rest, in units of max(1, |Θ|) for the mean and of its square for the
    variance. `size` is not divided by the width.
    """

    mean: Array
    scatter: Array
    error: float
    size: float
    infinite_power: int | None
    """2 if E σ′² is infinite, and else 4 if E σ′⁴ is"""


class WidthTerms(NamedTuple):
    """As in `Shifts`, but over the width; NaN where a term overflows. `size` is not divided."""

    kernel: Array
    gap: Array
    scatter: Array
    variance: float
    error: float
    size: float
    ntk: TangentTerms | None


def width_terms(
    activation: Activation, bias: sympy.Expr, depth: int, width: int, points: list[sympy.Expr] | Array, ntk: bool
) -> WidthTerms:
    infinite = _infinite_slope_power(activation, bias, depth) if ntk else None
    logs = np.hstack([_logs(points), _logs([sympy.S.One])])
    fine, coarse = walks(activation, bias, depth, logs, ntk and infinite != 2)
    shifts = fine.shifts
    values, errors = np.array(shifts[:4]), np.array(shifts.errors(coarse.shifts)[:4])
    kernel, variance, gap, scatter = _earned(values, errors) / width
    return WidthTerms(
        kernel[:-1],
        gap[:-1],
        scatter[:-1],
        float(variance[-1]),
        float(errors.max()) / width,
        float(fine.size.max()),
        _tangent_terms(fine, coarse, float(activation.roughness), depth, width, infinite) if ntk else None,
    )


def _infinite_slope_power(activation: Activation, bias: sympy.Expr, depth: int) -> int | None:
    rough = (power for power in (2, 4) if activation.roughness <= 1 - sympy.Rational(1, power))
    return next(rough, None) if depth and bias != 1 else None


def _tangent_terms(
    fine: Walked, coarse: Walked, roughness: float, depth: int, width: int, infinite: int | None
) -> TangentTerms:
    if infinite == 2:
        unknown = np.full(len(fine.size) - 1, np.nan)
        return TangentTerms(unknown, unknown, math.inf, 0.0, infinite)
    (limit, *found), (_, *rougher) = np.array(fine.tangent_shifts)[:, :-1], np.array(coarse.tangent_shifts)[:, :-1]
    powers = np.array([[2], [4]])[: 1 if infinite else 2]
    with np.errstate(all="ignore"):
        values, units = np.array(found[: len(powers)]), np.maximum(np.abs(limit), 1) ** (powers / 2)
        errors = 2 * np.abs(values - rougher[: len(powers)]) + ROUNDING * units * (depth + fine.size[:-1])
        if roughness < 1:  # Neither resolution sees the share of E σ′² or E σ′⁴ that lies so near a cusp.
            unseen = np.exp(FINE.floor / 2 * (1 + powers * (roughness - 1))) * (fine.closest[:-1] < FINE.floor)
            errors += depth * unseen * np.abs(values)
        mean, *scatter = _earned(values, errors) / width
        error, size = ((part / units)[np.isfinite(values + errors)].max(initial=0) for part in (errors, np.abs(values)))
    return TangentTerms(mean, scatter[0] if scatter else mean * np.nan, float(error) / width, float(size), infinite)


def _earned(values: Array, errors: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(values + errors), np.where(np.abs(values) > errors, values, 0), np.nan)


def _logs(points: list[sympy.Expr] | Array) -> Array:
    """log(1 + u) and log(1 − u)."""
    if isinstance(points, list):
        distances = ([1 + u for u in points], [1 - u for u in points])
        return np.array([[float(sympy.log(d.evalf(20))) if d != 0 else -math.inf for d in row] for row in distances])
    with np.errstate(divide="ignore"):
        return np.log1p(np.outer([1, -1], on_host(points)))
