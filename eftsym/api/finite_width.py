"""The `width` of `kernel` and `spectrum`."""

from dataclasses import replace

import numpy as np
import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.ball_arrays import largest_error, number_array
from eftsym.render.results.finite_width import KernelAtWidth, SpectrumAtWidth, WidthAccuracy, ntk_notes, validity
from eftsym.runtime.backends import on_host
from eftsym.theory.signal.finite_width import departure
from eftsym.theory.signal.width_terms import TangentTerms, coinciding_slopes, width_terms
from eftsym.theory.sphere.law import Law
from eftsym.theory.sphere.network import CalibratedStack
from eftsym.theory.sphere.width_law import corrected_masses, law_shifts


def read_width(width: int | None) -> int | None:
    return None if width is None else limits.whole_number("--width", width, 1, limits.THEORY_WIDTH)


def read_spectrum_width(width: int | None, dim: int | None, lmax: int) -> int | None:
    if width is not None:
        limits.whole_number(f"{arg.lmax}, with {arg.width},", lmax, 0, limits.FINITE_WIDTH_LMAX)
        if dim is None:
            raise InputError("usage", f"{arg.width} needs a finite {arg.dim}")
    return read_width(width)


def kernel_at_width(
    activation: Activation,
    bias: sympy.Expr,
    depth: int,
    width: int,
    points: list[sympy.Expr] | Array,
    kappa: Array,
    ntk: Array | None,
) -> KernelAtWidth:
    """`kappa` and `ntk` hold the values of infinite width. The first gives the arrays their shape."""
    limit, terms = on_host(kappa).astype(float), width_terms(activation, bias, depth, width, points, ntk is not None)
    correction, gap, scatter = (part.reshape(limit.shape) for part in (terms.kernel, terms.gap, terms.scatter))
    found = KernelAtWidth(
        **validity(width, terms.size, departure(activation, bias, width)),
        variance=1 + terms.variance,
        accuracy=_accuracy([arb(terms.error)]),
        mean_kernel=limit + correction,
        correction=correction,
        deviation=np.sqrt(scatter),
        gap_ratio=1 + gap,
    )
    if ntk is None or terms.ntk is None:
        return found
    if terms.ntk.infinite_power:
        found = replace(found, _infinite_at=coinciding_slopes(activation, bias))
    return _with_ntk(found, on_host(ntk).astype(float), terms.ntk)


def _with_ntk(found: KernelAtWidth, limit: Array, terms: TangentTerms) -> KernelAtWidth:
    correction, scatter = (part.reshape(found.correction.shape) for part in (terms.mean, terms.scatter))
    return replace(
        found,
        notes=(*found.notes, *ntk_notes(found.width, terms)),
        accuracy=replace(found.accuracy, ntk=_accuracy([arb(terms.error)]).error),
        mean_ntk=limit.reshape(correction.shape) + correction,
        ntk_correction=correction,
        ntk_deviation=np.sqrt(scatter),
    )


def spectrum_at_width(network: CalibratedStack, dim: int, width: int, law: Law) -> SpectrumAtWidth:
    shifts = law_shifts(network, dim, len(law.masses) - 1)
    corrections, masses = corrected_masses(network, shifts, width, law.masses)
    return SpectrumAtWidth(
        **validity(width, shifts.size, departure(network.activation, network.bias, width), corrections),
        variance=1.0 if abs(shifts.variance) <= shifts.variance_error else 1 + shifts.variance / width,
        accuracy=_accuracy([arb(shifts.variance_error) / width, *(value.rad() for value in corrections)]),
        mass=number_array(masses),
        correction=number_array(corrections),
    )


def _accuracy(errors: list[arb]) -> WidthAccuracy:
    """The first error is unknown if the terms overflow."""
    return WidthAccuracy("estimated", largest_error(errors, limits.DOUBLE_DIGITS) if errors[0].is_finite() else "inf")
