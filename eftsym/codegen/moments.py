"""A kernel for κ_L^(n)(1) and the field's variances, from Faà di Bruno's formula and `symbolic.sphere`.

The closed form in c1^L cancels near c1 = 1. Composing by repeated squaring adds positive terms only.
"""

from collections.abc import Sequence

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Array, Assign, Inline, Kernel, Loop, Return, Schedule, Statement, integers, reals
from eftsym.codegen.formulas import lower
from eftsym.codegen.targets import module_source
from eftsym.codegen.templates import inert
from eftsym.core.targets import Target
from eftsym.symbolic.bell import composition_derivatives, numbered
from eftsym.symbolic.sphere import d, field_variances


def moments_module(
    order: int, text: str = "", derivatives: Sequence[float] = (), input_slope: float = 1.0, target: Target = "numba"
) -> str:
    """Source that defines `at_depths`; given an activation's c_n, `kernel_derivatives` and `field_variances` too."""
    compose = _composition(order)
    return module_source(
        "moments.py.jinja",
        target,
        [compose, _depth_kernel(compose, order)],
        order=order,
        text=inert(text),
        derivatives=[repr(float(value)).replace("inf", "np.inf") for value in derivatives],
        input_slope=input_slope,
    )


def _composition(order: int) -> Inline:
    outer, inner, composed = (tuple(numbered(letter, order)) for letter in "fgh")
    steps = map(Assign, composed, map(lower, composition_derivatives(outer, inner)))
    summary = "The derivatives of f(g(u)) from those of f and g (Faa di Bruno)."
    return Inline("compose", summary, (*outer, *inner), [*steps, Return(composed if order > 1 else composed[0])])


def _depth_kernel(compose: Inline, order: int) -> Kernel:
    one_layer, depths = Array("one_layer"), Array("depths")
    derivatives, variances = Array("derivatives", 2), Array("variances", 2)
    (input_slope,), (digits, digit, i, wanted) = reals("input_slope"), integers("digits digit i wanted")
    power, kappa, deeper = (tuple(numbered(name, order)) for name in ("power", "kappa", "deeper"))
    doubling: list[Statement] = [
        Assign(wanted, op.bit_and(op.shift_right(op.truncate(depths[i]), digit), 1)),
        Assign(deeper, compose(*power, *kappa)),
        *(Assign(old, op.select(op.equal(wanted, 1), new, old)) for old, new in zip(kappa, deeper, strict=True)),
        Assign(power, compose(*power, *power)),
    ]
    body: list[Statement] = [
        Assign(power, tuple(one_layer[n] for n in range(order))),
        Assign(kappa, (input_slope, *[sympy.Float(0)] * (order - 1))),
        Loop(digit, digits, Schedule.SEQUENTIAL, doubling),
        *(Assign(derivatives[i, n], value) for n, value in enumerate(kappa)),
        *(Assign(variances[i, n], lower(value)) for n, value in enumerate(field_variances(kappa))),
    ]
    return Kernel(
        "fill_moments",
        "Composes the layer with itself along the binary digits of each depth.",
        (one_layer, input_slope, d, digits, depths, derivatives, variances),
        [Loop(i, depths.extent(), Schedule.PARALLEL, body)],
    )
