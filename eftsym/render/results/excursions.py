"""What `geometry` adds to a field: the mean geometry of the limit, and that of the draw."""

import math
from dataclasses import dataclass

import numpy as np
import sympy

from eftsym.core.naming import arg
from eftsym.core.scalar import Kind, Scalar
from eftsym.numerics.arithmetic import Array
from eftsym.render.phrases import brief
from eftsym.render.report import Block, Heading, Table
from eftsym.theory.sphere.geometry import resolved_share
from eftsym.theory.sphere.network import SphereNetwork

_WELL_RESOLVED = 0.95


@dataclass(frozen=True, eq=False)
class Measures:
    """Of the set {T ≥ t} on the unit sphere, for each level t: its area, boundary length and Euler characteristic."""

    area: Array
    length: Array
    euler: Array


@dataclass(frozen=True, eq=False)
class MeansAtDepth(Measures):
    """The means at infinite width. They depend on the network through `slope`, κ_L′(1), alone."""

    depth: int
    slope: Scalar


@dataclass(frozen=True)
class GeometryAccuracy:
    """The largest relative error of a mean."""

    kind: Kind
    relative: float | str


@dataclass(frozen=True, eq=False)
class Geometry:
    """`by_depth` has the means at up to 11 depths, the last of which is `mean`. `measured` is of one draw.

    `saddles`, `maxima` and `minima` are mean numbers. They and `level_set_dimension` are None for a constant field.
    """

    levels: Array
    mean: MeansAtDepth
    measured: Measures
    by_depth: tuple[MeansAtDepth, ...]
    saddles: Scalar | None
    maxima: Scalar | None
    minima: Scalar | None
    level_set_dimension: Scalar | None
    accuracy: GeometryAccuracy
    notes: tuple[str, ...]


def geometry_notes(network: SphereNetwork, rows: int, is_limit: bool) -> list[str]:
    if network.is_flat:
        return ["The field is constant: every point is critical, and a level set is empty or the whole sphere."]
    if not network.gradient_variance().is_finite():
        return [
            "κ′(1) is infinite, so the limit field has no gradient: its level curves have infinite mean length, and "
            "the Euler characteristic is undefined. What is measured of those two depends on the grid. It has "
            "infinitely many maxima and minima."
        ]
    notes = []
    if network.finite_below <= 4:
        notes.append(
            "κ″(1) is infinite, so the field is rougher than the kinematic formula assumes. The Euler characteristic's "
            "mean is the limit for ever less smoothed fields, and so are the numbers of critical points."
        )
    if not is_limit:
        notes.append("The means are those of infinite width, and the draw is a real network.")
    if (share := resolved_share(network, rows)) < _WELL_RESOLVED:
        notes.append(
            f"This grid resolves {share:.0%} of the gradient's variance, so draws have shorter curves, on average, "
            f"than the limit. More {arg.rows} resolve more."
        )
    return notes


def geometry_blocks(geometry: Geometry) -> list[Block]:
    mean, drawn = geometry.mean, geometry.measured
    columns = geometry.levels, mean.area, drawn.area, mean.length, drawn.length, mean.euler, drawn.euler
    header = "t", "mean area", "drawn", "mean length", "drawn", "mean Euler characteristic", "drawn"
    place = int(np.abs(geometry.levels - 1).argmin())
    depths = [
        (each.depth, *map(brief, (each.slope.value, each.length[place], each.euler[place])))
        for each in geometry.by_depth
    ]
    return [
        Heading("The sets where T ≥ t"),
        Table([[*map(brief, row)] for row in zip(*columns, strict=True)], header),
        f"The means are {geometry.accuracy.kind}, and one draw scatters about them. By depth, at t = "
        f"{geometry.levels[place]:g}:",
        Table(depths, ("L", "κ_L′(1)", header[3], header[5])),
        *_critical_blocks(geometry),
        *geometry.notes,
    ]


def _critical_blocks(geometry: Geometry) -> list[Block]:
    facts = {
        "Mean number of maxima": geometry.maxima,
        "Mean number of minima": geometry.minima,
        "Mean number of saddles": geometry.saddles,
        "Dimension of a level set": geometry.level_set_dimension,
    }
    rows = [(name, _with_kind(number)) for name, number in facts.items() if number]
    return [Heading("Critical points and level sets"), Table(rows)] if rows else []


def _with_kind(number: Scalar) -> str:
    """An exact number says when it is rounded, and never passes for a whole number that it is only near."""
    text = brief(number.value)
    if number.kind != "exact" or number.exact is None or math.isinf(float(number)):
        return f"{text} ({number.kind})"
    rest = sympy.sympify(number.exact) - sympy.Rational(text)
    if rest == 0:
        return f"{text} (exact)"
    if float(text).is_integer():
        text += f" {'−' if rest < 0 else '+'} {brief(str(abs(rest).evalf(6)))}"
    return f"{text} (exact, then rounded)"
