"""The geometry of `field`: excursion sets at the given levels, critical points, and the dimension of level sets."""

from collections.abc import Sequence

import numpy as np
import sympy
from flint import arb

from eftsym.activation.reading import read_numbers
from eftsym.api.inputs import Constant
from eftsym.certify.balls import ball_scalar, exact_scalar
from eftsym.checks.excursions import measure_excursion
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.core.progress import tracked
from eftsym.core.scalar import INFINITE, Kind, Scalar
from eftsym.core.sphere_grid import SphereField
from eftsym.numerics.ball_arrays import number_array, relative_error
from eftsym.render.results.excursions import Geometry, GeometryAccuracy, MeansAtDepth, Measures, geometry_notes
from eftsym.theory.sphere.geometry import level_set_dimension, mean_geometry, mean_maxima, mean_saddles
from eftsym.theory.sphere.network import CalibratedStack, SphereNetwork

Levels = Constant | Sequence[Constant] | None

_USUAL_LEVELS = "-2,-1,0,1,2"
_DEPTH_STEPS = 10


def read_levels(geometry: bool, levels: Levels) -> list[sympy.Expr] | None:
    """Levels ask for the geometry by themselves."""
    if levels is None and not geometry:
        return None
    values = read_numbers(_USUAL_LEVELS if levels is None else levels, "--levels")
    if not 0 < len(values) <= limits.FIELD_LEVELS or max(map(abs, values)) > limits.FIELD_LEVEL:
        raise InputError(
            "out-of-range",
            f"{arg.levels} takes from 1 to {limits.FIELD_LEVELS:,} numbers from -{limits.FIELD_LEVEL} to "
            f"{limits.FIELD_LEVEL}, in standard deviations of the field",
        )
    return values


def excursion_geometry(
    network: SphereNetwork, levels: list[sympy.Expr], drawn: SphereField, is_limit: bool
) -> Geometry:
    by_depth, balls = [], []
    kind: Kind = "certified" if isinstance(network, CalibratedStack) else "estimated"
    for each in network.at_depths(sorted({network.depth * step // _DEPTH_STEPS for step in range(_DEPTH_STEPS + 1)})):
        slope = each.gradient_variance()
        means = [mean_geometry(slope, level) for level in levels]
        area, length, euler = map(number_array, zip(*means, strict=True))
        by_depth.append(MeansAtDepth(area, length, euler, each.depth, _scalar(slope, kind)))
        balls += [value for mean in means for value in mean]
    measured = [measure_excursion(drawn, float(level)) for level in tracked("Measuring excursion sets", levels)]
    saddles = maxima = dimension = None
    if not network.is_flat:
        count = mean_saddles(network)
        saddles, maxima = _scalar(count, kind), _scalar(mean_maxima(count), kind)
        dimension = exact_scalar(level_set_dimension(network), limits.DOUBLE_DIGITS)
    return Geometry(
        levels=np.array(levels, dtype=float),
        mean=by_depth[-1],
        measured=Measures(*map(np.array, zip(*measured, strict=True))),
        by_depth=tuple(by_depth),
        saddles=saddles,
        maxima=maxima,
        minima=maxima,
        level_set_dimension=dimension,
        accuracy=GeometryAccuracy(kind, relative_error(balls, limits.DOUBLE_DIGITS)),
        notes=tuple(geometry_notes(network, len(drawn.variation), is_limit)),
    )


def _scalar(value: arb, kind: Kind) -> Scalar:
    return ball_scalar(value, limits.DOUBLE_DIGITS, kind) if value.is_finite() else INFINITE
