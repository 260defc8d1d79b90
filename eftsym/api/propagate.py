"""`propagate`: the variance, its susceptibilities and the four-point vertex of a dense network, layer by layer."""

from decimal import ROUND_UP, Context

import sympy

from eftsym.activation.activation import Activation
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_depth
from eftsym.api.layer_inputs import LayerVariances, PerLayer, as_given, read_steps, read_variance
from eftsym.core.errors import UndecidedError
from eftsym.files.outputs import PathLike
from eftsym.render.figures import with_plot
from eftsym.render.initialization_words import fate_in_words, fate_of, phase_of
from eftsym.render.results.propagate import Propagation, PropagationAccuracy, earned_array
from eftsym.theory.signal.fixed_points import FixedPoint, fixed_point
from eftsym.theory.signal.propagation import Flow, flow


@with_plot
def propagate(
    activation: Source,
    *,
    depth: int,
    cw: PerLayer = 1,
    cb: PerLayer = 0,
    variance: Constant = 1,
    set: Settings = None,
    plot: PathLike | None = None,
) -> Propagation:
    """Follow a signal of this variance through `depth` layers, and on to where it ends up.

    >>> propagate("relu", cw=2, depth=3).vertex
    array([ 0.,  5., 10., 15.])
    >>> result = propagate("tanh", cw=2.75, depth=3)
    >>> result.signals, result.phase, f"{result.fixed_point.variance:.6f}"
    ('survive', 'chaotic', '1.157793')
    """
    depth = read_depth(depth)
    steps, start = read_steps(cw, cb, depth), read_variance(variance, "--variance")
    text, analysed = read_activation(activation, set)
    found = flow(analysed, steps.cw, steps.cb, start).up_to(depth)
    point, signals, summary = _outcome(analysed, steps, start, found)
    columns, errors = (list(zip(*rows, strict=True)) for rows in (found.states, found.errors))
    variances, parallel, perpendicular, vertices = map(earned_array, columns, errors)
    worst = map(max, (errors[0], found.parallel_errors, *errors[2:]))
    return Propagation(
        activation=text,
        cw=as_given(steps.cw),
        cb=as_given(steps.cb),
        depth=depth,
        variance=variances,
        chi_parallel=parallel,
        chi_perp=perpendicular,
        vertex=vertices,
        fixed_point=point,
        signals=signals,
        phase=None if point is None else phase_of(point),
        summary=summary,
        accuracy=PropagationAccuracy("exact" if found.is_exact else "estimated", *map(_rounded_up, worst)),
        _flow=found,
    )


def _outcome(
    activation: Activation, steps: LayerVariances, start: sympy.Expr, found: Flow
) -> tuple[FixedPoint | None, str, str]:
    try:
        point = fixed_point(activation, steps.cw[-1], steps.cb[-1], start if steps.is_uniform else found.last_variance)
    except UndecidedError as error:
        return None, "undecided", fate_in_words(error, steps.is_uniform)
    return point, fate_of(point), fate_in_words(point, steps.is_uniform)


def _rounded_up(error: float) -> float:
    return float(Context(prec=2, rounding=ROUND_UP).create_decimal_from_float(error))
