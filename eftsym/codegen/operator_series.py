"""Kernels for the multinomial series of `symbolic.series`. K^{*k} is the transform of the covariance's k-th power."""

from collections.abc import Sequence

import sympy

from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.formulas import lower
from eftsym.codegen.targets import module_source
from eftsym.codegen.templates import inert
from eftsym.core.targets import Target
from eftsym.symbolic import series
from eftsym.symbolic.bell import numbered

taylor, coefficients = Array("taylor"), Array("coefficients", 2)


def series_module(order: int, text: str = "", derivatives: Sequence[float] = (), target: Target = "numba") -> str:
    """Source that defines `corrected` and `sum_series`; given σ(0), σ′(0), …, the three series of that σ too."""
    return module_source(
        "operator_series.py.jinja",
        target,
        [_corrected_kernel(order), _horner_kernel(order)],
        order=order,
        text=inert(text),
        taylor=[float(value) for value in derivatives],
    )


def _corrected_kernel(order: int) -> Kernel:
    s, h = numbered("s", order, first=0), numbered("h", order, first=0)
    derived = series.corrected_series([*h, sympy.S.Zero, sympy.S.Zero])
    rows = derived.reduced, derived.parallel, derived.perpendicular
    return Kernel(
        "fill_coefficients",
        "What multiplies the k-th convolution power in S, in A and in chi. h[k] is the mean k-th derivative.",
        (taylor, series.V, coefficients),
        [
            *(Assign(symbol, taylor[j]) for j, symbol in enumerate(s)),
            *map(Assign, h, map(lower, series.mean_derivatives(s, order + 1))),
            *(Assign(coefficients[r, k], lower(value)) for r, row in enumerate(rows) for k, value in enumerate(row)),
        ],
    )


def _horner_kernel(order: int) -> Kernel:
    weights, covariances, values = Array("weights"), Array("covariances"), Array("values")
    (i,), (total,) = integers("i"), reals("total")
    body: list[Statement] = [
        Assign(total, 0.0),
        *(Assign(total, (total + weights[k]) * covariances[i]) for k in range(order, 0, -1)),
        Assign(values[i], total),
    ]
    return Kernel(
        "fill_powers",
        "The series at every lag, without its constant term.",
        (weights, covariances, values),
        [Loop(i, covariances.extent(), Schedule.LANES, body)],
    )
