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

_NEAREST_TO_A_CUSP = 2.0**-42  # Where the quadrature's panels end, for two equal inputs.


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


def coinciding_slopes(activation: Activation, bias: sympy.Expr) -> tuple[float, ...]:
    """The correlations at which the first σ′ is the same for both inputs, up to its sign."""
    return (1.0, -1.0) if activation.structure.parity and bias == 0 else (1.0,)


def _infinite_slope_power(activation: Activation, bias: sympy.Expr, depth: int) -> int | None:
    rough = (power for power in (2, 4) if not activation.has_integrable_slope(power))
    return next(rough, None) if depth and bias != 1 else None


def _tangent_terms(
    fine: Walked, coarse: Walked, roughness: float, depth: int, width: int, infinite: int | None
) -> TangentTerms:
    if infinite == 2:
        unknown = np.full(len(fine.size) - 1, np.nan)
        return TangentTerms(unknown, unknown, math.inf, 0.0, infinite)
    powers = np.array([[2]] if infinite else [[2], [4]])  # Of σ′, in the mean and in the variance.
    found, rougher = (np.array(each.tangent_shifts)[: 1 + len(powers), :-1] for each in (fine, coarse))
    values, closest, sizes = found[1:], fine.closest[:-1], fine.size[:-1]
    with np.errstate(all="ignore"):
        units = np.maximum(np.abs(found[0]), 1) ** (powers / 2)
        errors = 2 * np.abs(values - rougher[1:]) + ROUNDING * units * (depth + sizes)
        errors += _unseen(closest, powers, roughness) * (depth * np.abs(values) + sizes * units)
        mean, *scatter = _earned(values, errors) / width
        is_finite = np.isfinite(values + errors)
        error, size = (float((part / units)[is_finite].max(initial=0)) for part in (errors, np.abs(values)))
    error = error / width if is_finite.any() or not is_finite.size else math.inf
    return TangentTerms(mean, scatter[0] if scatter else mean * np.nan, error, size, infinite)


def _unseen(closest: Array, powers: Array, roughness: float) -> Array:
    """The share of E σ′^power that both resolutions miss: within the least distance of X and Y that they tell apart."""
    distances = np.where(np.isneginf(closest), _NEAREST_TO_A_CUSP * (roughness < 1), math.exp(FINE.floor / 2))
    return (closest < FINE.floor) * distances ** (1 + powers * min(roughness - 1, 0))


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
