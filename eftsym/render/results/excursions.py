"""What `geometry` adds to a field: the excursion sets' mean geometry, and that of the draw."""

from dataclasses import dataclass

import numpy as np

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
    """`by_depth` has the means at up to 11 depths, the last of which is `mean`. `measured` is of one draw."""

    levels: Array
    mean: MeansAtDepth
    measured: Measures
    by_depth: tuple[MeansAtDepth, ...]
    accuracy: GeometryAccuracy
    notes: tuple[str, ...]


def geometry_notes(network: SphereNetwork, rows: int, is_limit: bool) -> list[str]:
    if not network.gradient_variance().is_finite():
        return [
            "κ′(1) is infinite, so the limit field has no gradient: its level curves have infinite mean length, and "
            "the Euler characteristic is undefined. What is measured of those two depends on the grid."
        ]
    notes = []
    if network.finite_below <= 4:
        notes.append(
            "κ″(1) is infinite, so the field is rougher than the kinematic formula assumes. The Euler characteristic's "
            "mean is the limit for ever less smoothed fields."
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
        *geometry.notes,
    ]
