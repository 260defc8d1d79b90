"""What `field --geometry` adds: the excursion sets' mean geometry, and that of the draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy
from flint import arb

from eftsym.activation.reading import read_numbers
from eftsym.api.inputs import Constant
from eftsym.certify.balls import ball_scalar
from eftsym.checks.excursions import measure_excursion
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.progress import tracked
from eftsym.core.scalar import INFINITE, Kind, Scalar
from eftsym.core.sphere_grid import SphereField
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.ball_arrays import number_array, relative_error
from eftsym.render.phrases import brief
from eftsym.render.report import Block, Heading, Table
from eftsym.theory.sphere.geometry import gradient_variance, mean_geometry, resolved_share
from eftsym.theory.sphere.network import CalibratedStack

Levels = Constant | Sequence[Constant] | None

_USUAL_LEVELS = "-2,-1,0,1,2"
_DEPTH_STEPS = 10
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


def read_levels(geometry: bool, levels: Levels) -> list[sympy.Expr] | None:
    """Levels ask for the geometry by themselves."""
    if levels is None and not geometry:
        return None
    values = read_numbers(_USUAL_LEVELS if levels is None else levels, "--levels")
    if not 0 < len(values) <= limits.FIELD_LEVELS or max(map(abs, values)) > limits.FIELD_LEVEL:
        raise InputError(
            "out-of-range",
            f"--levels takes from 1 to {limits.FIELD_LEVELS:,} numbers from -{limits.FIELD_LEVEL} to "
            f"{limits.FIELD_LEVEL}, in standard deviations of the field",
        )
    return values


def excursion_geometry(
    network: CalibratedStack, levels: list[sympy.Expr], drawn: SphereField, is_limit: bool
) -> Geometry:
    by_depth, balls = [], []
    for depth in sorted({network.depth * step // _DEPTH_STEPS for step in range(_DEPTH_STEPS + 1)}):
        slope = gradient_variance(network, depth)
        means = [mean_geometry(slope, level) for level in levels]
        area, length, euler = map(number_array, zip(*means, strict=True))
        by_depth.append(MeansAtDepth(area, length, euler, depth, _slope_scalar(slope)))
        balls += [value for mean in means for value in mean]
    measured = [measure_excursion(drawn, float(level)) for level in tracked("Measuring excursion sets", levels)]
    return Geometry(
        levels=np.array(levels, dtype=float),
        mean=by_depth[-1],
        measured=Measures(*map(np.array, zip(*measured, strict=True))),
        by_depth=tuple(by_depth),
        accuracy=GeometryAccuracy("certified", relative_error(balls, limits.DOUBLE_DIGITS)),
        notes=tuple(_notes(network, len(drawn.variation), is_limit)),
    )


def _slope_scalar(slope: arb) -> Scalar:
    return ball_scalar(slope, limits.DOUBLE_DIGITS) if slope.is_finite() else INFINITE


def _notes(network: CalibratedStack, rows: int, is_limit: bool) -> list[str]:
    if not gradient_variance(network, network.depth).is_finite():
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
            "than the limit. More --rows resolve more."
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
