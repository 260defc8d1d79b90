"""What `width` adds to `kernel` and `spectrum`: the terms in 1/n, and how far they can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from flint import arb

from eftsym.core.scalar import Kind
from eftsym.numerics.arithmetic import Array
from eftsym.render.phrases import brief
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import OPTIONAL
from eftsym.theory.signal.finite_width import Departure
from eftsym.theory.signal.width_terms import TangentTerms

_SMALL = 0.1
_LISTED_DEGREES = 65
_CAUSES = {
    "variance": "the variance of a single input then fluctuates by as much as its value",
    "separation": "the squared distance of two close inputs is then typically e times {} than at infinite width",
}
_DIVERGENCES = {
    2: "E σ′² is infinite, so the NTK has no term in 1/n at u = 1, and none is given elsewhere.",
    4: "E σ′⁴ is infinite, so the NTK has an infinite variance at u = 1, and no deviation is given elsewhere.",
}


@dataclass(frozen=True)
class WidthAccuracy:
    """The largest absolute error of a term in 1/n. The terms in 1/n² are left out, and are not counted in it.

    `ntk` is the same for `ntk_correction`, relative to max(1, |NTK|), and for `ntk_deviation`², relative to its square.
    """

    kind: Kind
    error: float | str
    ntk: float | str | None = field(default=None, metadata=OPTIONAL)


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

    `mean_ntk`, `ntk_correction` and `ntk_deviation` are the first three again, for the NTK H(x, y) of one output.
    """

    mean_kernel: Array
    correction: Array
    deviation: Array
    gap_ratio: Array
    mean_ntk: Array | None = field(default=None, metadata=OPTIONAL)
    ntk_correction: Array | None = field(default=None, metadata=OPTIONAL)
    ntk_deviation: Array | None = field(default=None, metadata=OPTIONAL)
    _infinite_at: tuple[float, ...] = field(default=(), repr=False)
    """The correlations at which the NTK's variance is known to be infinite."""


@dataclass(frozen=True, eq=False)
class SpectrumAtWidth(AtWidth):
    """`mass` is the law of E K(x, y)/E K(x, x): that of infinite width, plus `correction`. None is unresolved."""

    mass: Array
    correction: Array


def validity(width: int, size: float, leaving: Departure | None, corrections: Sequence[arb] = ()) -> dict[str, Any]:
    """The fields of `AtWidth` that say how far it can be trusted. The `corrections` are those of the masses."""
    parameter = float(f"{size / width:.3g}")
    unresolved = [degree for degree, value in enumerate(corrections) if not value.is_finite()]
    notes = [f"From degree {degree} on, doubles do not resolve the correction." for degree in unresolved[:1]]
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


def ntk_notes(width: int, terms: TangentTerms) -> list[str]:
    notes = [_DIVERGENCES[terms.infinite_power]] if terms.infinite_power else []
    if not notes and np.isnan(terms.mean + terms.scatter).any():
        notes.append("Some of the NTK's terms in 1/n overflow doubles, and are not given.")
    if (parameter := float(f"{terms.size / width:.3g}")) > _SMALL:
        notes.append(
            f"Warning: the NTK's relative shift or variance reaches {parameter:.3g}, above {_SMALL}, so its terms in "
            "1/n² may matter."
        )
    return notes


def kernel_width_blocks(found: KernelAtWidth | None, labels: list[str]) -> list[Block]:
    if found is None:
        return []

    def table(header: tuple[str, ...], *columns: Any) -> Table:
        rows = zip(labels, *(part.flat for part in columns), strict=False)
        return Table([(label, *map(_brief, entries)) for label, *entries in rows], ("u", *header))

    scatter = "correction", "one network's deviation"
    columns = found.mean_kernel, found.correction, found.deviation, found.gap_ratio
    tangent: list[Block] = []
    if found.accuracy.ntk not in (None, "inf"):
        deviation = found.ntk_deviation
        if infinite := [repr(u) for u in found._infinite_at]:
            deviation = np.array(["infinite" if label in infinite else "not given" for label in labels], dtype=object)
        tangent = [
            table(("mean NTK", *scatter), found.mean_ntk, found.ntk_correction, deviation),
            f"The {found.accuracy.kind} error of the NTK's terms in 1/n is {found.accuracy.ntk} of max(1, |NTK|).",
        ]
    return _blocks(found, table(("E K(x, y)", *scatter, "gap ratio"), *columns), tangent)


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


def _blocks(found: AtWidth, table: Table, more: Sequence[Block] = ()) -> list[Block]:
    summary = (
        f"E K(x, x) is {_brief(found.variance)}, and the expansion parameter {found.expansion_parameter:.3g}. The "
        f"{found.accuracy.kind} error is {found.accuracy.error}, apart from the terms in 1/n²."
    )
    return [_heading(found), table, summary, *more, *found.notes]


def _brief(entry: object) -> str:
    if entry in ("infinite", "not given"):
        return str(entry)
    return "unresolved" if entry is None or (isinstance(entry, float) and math.isnan(entry)) else brief(entry)
