"""What `--width` adds to `kernel` and `spectrum`: the terms in 1/n, and how far they can be trusted."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.scalar import Kind
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.ball_arrays import largest_error, number_array
from eftsym.render.phrases import brief
from eftsym.render.report import Block, Heading, Table
from eftsym.runtime.backends import on_host
from eftsym.theory.signal.finite_width import Departure, departure, width_shifts
from eftsym.theory.sphere.law import Law
from eftsym.theory.sphere.network import BITS, CalibratedStack
from eftsym.theory.sphere.width_law import law_shifts

_SMALL = 0.1
_LISTED_DEGREES = 65
_WORST_MASS_ERROR = 1e-4  # In units of the scale over the width.
_CAUSES = {
    "variance": "the variance of a single input then fluctuates by as much as its value",
    "separation": "the squared distance of two close inputs is then typically e times {} than at infinite width",
}


@dataclass(frozen=True)
class WidthAccuracy:
    """The largest absolute error of a term in 1/n. The terms in 1/n² are left out, and are not counted in it."""

    kind: Kind
    error: float | str


@dataclass(frozen=True, eq=False)
class AtWidth:
    """`expansion_parameter` is the largest relative shift or variance of the sample kernel, in any layer.

    `leaves_regime_at` is a depth, and None where the terms in 1/n show none. `variance` is E K(x, x).
    """

    width: int
    expansion_parameter: float
    is_small: bool
    leaves_regime_at: int | None
    leaves_regime_by: Literal["variance", "separation"] | None
    notes: tuple[str, ...]
    variance: float
    accuracy: WidthAccuracy


@dataclass(frozen=True, eq=False)
class KernelAtWidth(AtWidth):
    """`mean_kernel` is E K(x, y), which is κ_L + `correction`. One network's K(x, y) scatters by `deviation`.

    `gap_ratio` is E[K(x, x) − K(x, y)] over 1 − κ_L, and keeps its digits however close the inputs have come.
    """

    mean_kernel: Array
    correction: Array
    deviation: Array
    gap_ratio: Array


@dataclass(frozen=True, eq=False)
class SpectrumAtWidth(AtWidth):
    """`mass` is the law of E K(x, y)/E K(x, x): that of infinite width, plus `correction`. None is unresolved."""

    mass: Array
    correction: Array


def read_width(width: int | None) -> int | None:
    return None if width is None else limits.whole_number("--width", width, 1, limits.THEORY_WIDTH)


def read_spectrum_width(width: int | None, dim: int | None, lmax: int) -> int | None:
    if width is not None:
        limits.whole_number("--lmax, with --width,", lmax, 0, limits.FINITE_WIDTH_LMAX)
        if dim is None:
            raise InputError("usage", "--width needs a finite --dim")
    return read_width(width)


def kernel_at_width(
    activation: Activation, bias: sympy.Expr, depth: int, width: int, points: list[sympy.Expr] | Array, kappa: Array
) -> KernelAtWidth:
    """`kappa` holds the values of infinite width, and gives the arrays their shape."""
    limit = on_host(kappa).astype(float)
    fine, coarse = width_shifts(activation, bias, depth, np.hstack([_logs(points), _logs([sympy.S.One])]))
    errors = fine.errors(coarse)

    def term(values: Array, bounds: Array) -> Array:
        earned = np.where(np.abs(values) > bounds, values, 0) / width
        return np.where(np.isfinite(values + bounds), earned, np.nan)

    correction, variance, gap, scatter = (term(*pair) for pair in zip(fine[:4], errors[:4], strict=True))
    correction, gap, scatter = (part[:-1].reshape(limit.shape) for part in (correction, gap, scatter))
    return KernelAtWidth(
        **_validity(activation, bias, width, float(fine.size.max())),
        variance=1 + float(variance[-1]),
        accuracy=_accuracy([arb(float(np.max(errors[:4]))) / width]),
        mean_kernel=limit + correction,
        correction=correction,
        deviation=np.sqrt(scatter),
        gap_ratio=1 + gap,
    )


def _logs(points: list[sympy.Expr] | Array) -> Array:
    """log(1 + u) and log(1 − u)."""
    if isinstance(points, list):
        distances = ([1 + u for u in points], [1 - u for u in points])
        return np.array([[float(sympy.log(d.evalf(20))) if d != 0 else -math.inf for d in row] for row in distances])
    with np.errstate(divide="ignore"):
        return np.log1p(np.outer([1, -1], on_host(points)))


def spectrum_at_width(network: CalibratedStack, dim: int, width: int, law: Law) -> SpectrumAtWidth:
    shifts = law_shifts(network, dim, len(law.masses) - 1)
    resolved = shifts.errors < _WORST_MASS_ERROR * max(1, min(shifts.size, 1e300))
    with precision(BITS):
        unit = (1 if network.is_affine else network.scale) / arb(width)
        corrections = [
            arb(0) if (-1) ** degree == -network.parity else arb(value, error) * unit if is_resolved else arb.nan()
            for degree, (value, error, is_resolved) in enumerate(zip(*shifts[:2], resolved, strict=True))
        ]
        masses = [mass + correction for mass, correction in zip(law.masses, corrections, strict=True)]
    unresolved = next((degree for degree, value in enumerate(corrections) if not value.is_finite()), None)
    notes = [] if unresolved is None else [f"From degree {unresolved} on, doubles do not resolve the correction."]
    has_shift = not abs(shifts.variance) <= shifts.variance_error
    return SpectrumAtWidth(
        **_validity(network.activation, network.bias, width, shifts.size, *notes),
        variance=1 + shifts.variance / width if has_shift else 1.0,
        accuracy=_accuracy([arb(shifts.variance_error) / width, *(value.rad() for value in corrections)]),
        mass=number_array(masses),
        correction=number_array(corrections),
    )


def _accuracy(errors: list[arb]) -> WidthAccuracy:
    """The first error is unknown if the terms overflow."""
    return WidthAccuracy("estimated", largest_error(errors, limits.DOUBLE_DIGITS) if errors[0].is_finite() else "inf")


def _validity(activation: Activation, bias: sympy.Expr, width: int, size: float, *notes: str) -> dict[str, Any]:
    leaving, parameter = departure(activation, bias, width), float(f"{size / width:.3g}")
    warning = (
        f"Warning: the expansion parameter is {parameter:.3g}, above {_SMALL}, so the correction is no longer small "
        "and the terms in 1/n² may rival it. `verify` samples real networks."
    )
    return {
        "width": width,
        "expansion_parameter": parameter,
        "is_small": parameter <= _SMALL,
        "leaves_regime_at": leaving and leaving.depth,
        "leaves_regime_by": leaving and leaving.cause,
        "notes": (_departure_in_words(leaving, width), *([warning] if parameter > _SMALL else []), *notes),
    }


def _departure_in_words(leaving: Departure | None, width: int) -> str:
    if leaving is None:
        return f"The terms in 1/n show no depth at which a network of width {width:,} leaves its regime."
    cause = _CAUSES[leaving.cause].format("larger" if leaving.grows else "smaller")
    return f"A network of width {width:,} leaves its regime near depth {leaving.depth:,}: {cause}."


def kernel_width_blocks(found: KernelAtWidth | None, labels: list[str]) -> list[Block]:
    if found is None:
        return []
    columns = (part.flat for part in (found.mean_kernel, found.correction, found.deviation, found.gap_ratio))
    rows = [(label, *map(_brief, entries)) for label, *entries in zip(labels, *columns, strict=False)]
    return _blocks(found, Table(rows, ("u", "E K(x, y)", "correction", "one network's deviation", "gap ratio")))


def spectrum_width_blocks(found: SpectrumAtWidth | None) -> list[Block]:
    if found is None:
        return []
    pairs = zip(range(_LISTED_DEGREES), found.mass, found.correction, strict=False)
    rows = [(degree, *map(_brief, entries)) for degree, *entries in pairs]
    return _blocks(found, Table(rows, ("ℓ", "P(X = ℓ)", "correction")))


def depths_width_blocks(by_depth: dict[int, SpectrumAtWidth], degrees: int) -> list[Block]:
    if not by_depth:
        return []
    rows = [
        (depth, *map(_brief, (*each.mass[:degrees], each.variance, each.expansion_parameter)))
        for depth, each in by_depth.items()
    ]
    header = "L", *(f"P(X = {degree})" for degree in range(degrees)), "E K(x, x)", "expansion parameter"
    deepest = by_depth[max(by_depth)]
    return [_heading(deepest), Table(rows, header), f"At depth {max(by_depth)}:", *deepest.notes]


def _heading(found: AtWidth) -> Heading:
    return Heading(f"At width n = {found.width:,}, to first order in 1/n")


def _blocks(found: AtWidth, table: Table) -> list[Block]:
    summary = (
        f"E K(x, x) is {_brief(found.variance)}, and the expansion parameter {found.expansion_parameter:.3g}. The "
        f"{found.accuracy.kind} error is {found.accuracy.error}, apart from the terms in 1/n²."
    )
    return [_heading(found), table, summary, *found.notes]


def _brief(entry: object) -> str:
    return "unresolved" if entry is None or (isinstance(entry, float) and math.isnan(entry)) else brief(entry)
