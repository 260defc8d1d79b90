"""`propagate`: the variance layer by layer, with its susceptibilities and vertex, or with correlation and gradient."""

from typing import overload

import sympy

from eftsym.activation.activation import Activation
from eftsym.activation.reading import read_number, read_numbers
from eftsym.api.expansion import Extras, extended
from eftsym.api.image_inputs import ShapeSource, read_examples
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_depth
from eftsym.api.layer_inputs import LayerVariances, PerLayer, as_given, read_steps, read_variance
from eftsym.api.network_inputs import NetworkSource, drawn_variance, model_at_depth, read_model, required_depth
from eftsym.core import limits
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg, named
from eftsym.files.columns import Choices, Drop
from eftsym.files.outputs import PathLike
from eftsym.network.model import Model
from eftsym.render.earned import earned_array, rounded_up
from eftsym.render.figures import with_plot
from eftsym.render.initialization_words import fate_in_words, fate_of, phase_of
from eftsym.render.results.propagate import (
    NetworkPropagation,
    Propagation,
    PropagationAccuracy,
)
from eftsym.theory.signal.fixed_points import FixedPoint, fixed_point
from eftsym.theory.signal.passage.readings import Passage
from eftsym.theory.signal.passage.real_examples import passage_of_examples
from eftsym.theory.signal.passage.sampled import drawn_inputs, sampled_passage
from eftsym.theory.signal.passage.two_inputs import passage_of_pair
from eftsym.theory.signal.propagation import Flow, flow


@overload
def propagate(  # type: ignore[overload-overlap]
    activation: Source,
    *,
    depth: int,
    cw: PerLayer = ...,
    cb: PerLayer = ...,
    variance: Constant = ...,
    order: int | None = ...,
    ntk: bool = ...,
    weight_rate: PerLayer | None = ...,
    bias_rate: PerLayer | None = ...,
    width: int | None = ...,
    jacobian: bool = ...,
    weights: str | None = ...,
    set: Settings = ...,
    plot: PathLike | None = ...,
) -> Propagation: ...
@overload
def propagate(
    activation: Source,
    *,
    depth: int | None = ...,
    cw: PerLayer = ...,
    cb: PerLayer = ...,
    variance: Constant = ...,
    network: NetworkSource | None = ...,
    correlation: Constant | None = ...,
    input_file: object = ...,
    channels: str | None = ...,
    shape: ShapeSource = ...,
    drop: Drop = ...,
    header: bool | None = ...,
    seed: int = ...,
    set: Settings = ...,
    plot: PathLike | None = ...,
) -> NetworkPropagation: ...
@with_plot
def propagate(
    activation: Source,
    *,
    depth: int | None = None,
    cw: PerLayer = 1,
    cb: PerLayer = 0,
    variance: Constant = 1,
    order: int | None = None,
    ntk: bool = False,
    weight_rate: PerLayer | None = None,
    bias_rate: PerLayer | None = None,
    width: int | None = None,
    jacobian: bool = False,
    weights: str | None = None,
    network: NetworkSource | None = None,
    correlation: Constant | None = None,
    input_file: object = None,
    channels: str | None = None,
    shape: ShapeSource = None,
    drop: Drop = None,
    header: bool | None = None,
    seed: int = 0,
    set: Settings = None,
    plot: PathLike | None = None,
) -> Propagation | NetworkPropagation:
    """Follow a signal of this variance through `depth` layers, and on to where it ends up.

    >>> propagate("relu", cw=2, depth=3).vertex
    array([ 0.,  5., 10., 15.])
    >>> result = propagate("tanh", cw=2.75, depth=3)
    >>> result.signals, result.phase, f"{result.fixed_point.variance:.6f}"
    ('survive', 'chaotic', '1.157793')

    `order` adds the cumulants of a finite network's variance through 1/n^order. `ntk` adds the NTK and its terms in
    1/n, for the learning rates `weight_rate` and `bias_rate`, which are C_W and C_b unless given.

    >>> result = propagate("relu", cw=2, depth=3, order=2, ntk=True)
    >>> result.cumulants["3_2"], result.ntk_statistics.A
    (array([  0.,  44., 238., 582.]), array([  0.,   8.,  38., 104.]))

    `width` adds the law of that variance at the ratio of depth to this width. `jacobian` adds the moments of the
    eigenvalues of JJᵀ, for `weights` that are "gaussian" or "orthogonal".

    >>> propagate("relu", cw=2, depth=5, jacobian=True).jacobian_moments
    array([1.000e+00, 1.100e+01, 1.710e+02, 3.101e+03])

    With `network`, or with `correlation` or `input_file`, which alone mean "mlp", the result has `steps`. Two inputs
    have the mean square `variance` and the `correlation` (default 0). A step's `gradient` is the squared norm of the
    gradient at its output, over that of a white-noise gradient at the network's output.

    >>> steps = propagate("relu", network="resnet", depth=2).steps
    >>> [(step.name, step.variance, round(step.correlation, 3), step.gradient) for step in steps[1:]]
    [('dense', 1.0, 0.0, 2.25), ('residual #1', 1.5, 0.106, 1.5), ('residual #2', 2.25, 0.195, 1.0)]

    Of an `input_file`, a few evenly spaced examples are taken. `variance` and `gradient` are then means over them, and
    the variance over the positions too. `correlation` is the mean cosine between two whole examples.
    `position_correlation` is the mean covariance between two positions of one example, over the mean variance.

    A network with layers that have no Gaussian rule, or with `inputs()` of several positions, is followed by sampled
    channels, from `seed`. Its steps then have standard errors.

    >>> result = propagate("gelu", network="transformer", depth=2)
    >>> result.accuracy.kind, round(result.steps[-1].variance, 1)
    ('sampled', 2.2)
    """
    seed = limits.checked_seed(seed)
    if input_file is None:
        for name, value in {"channels": channels, "shape": shape, "drop": drop or None, "header": header}.items():
            if value is not None:
                raise InputError("usage", f"{named(f'--{name}')} says how to read {arg.input_file}, which is not given")
    extras = Extras(order, ntk, weight_rate, bias_rate, jacobian, weights, width)
    is_plain = network is None and correlation is None and input_file is None
    extras.check(is_plain)
    if is_plain:
        return _through_stack(activation, required_depth(depth), cw, cb, variance, set, extras)
    text, analysed = read_activation(activation, set)
    network = "mlp" if network is None else network
    model = model_at_depth(read_model(network, analysed, cw, cb, may_sample=True), depth, may_sample=True)
    start = read_variance(variance, "--variance")
    is_sampled = model.network.is_sampled or model.network.stated_inputs.positions is not None
    if input_file is None:
        found = _of_drawn_inputs(model, start, 0 if correlation is None else correlation, is_sampled, seed)
    elif correlation is not None or start != 1:
        raise InputError(
            "usage", f"{arg.input_file} sets the inputs, so leave {arg.correlation} and {arg.variance} out"
        )
    else:
        choices = Choices.read(drop, header)
        [inputs] = read_examples({arg.input_file: input_file}, model.written, channels, shape, choices)
        is_sampled |= model.graph(inputs.shape[1:-1], may_sample=True)[-1].is_sampled
        found = sampled_passage(model, inputs, seed) if is_sampled else passage_of_examples(model, inputs)
    scales = read_steps(cw, cb, 0)
    return NetworkPropagation.of(text, model, as_given(scales.cw), as_given(scales.cb), depth, found)


def _of_drawn_inputs(model: Model, variance: sympy.Expr, correlation: Constant, is_sampled: bool, seed: int) -> Passage:
    value = read_number(correlation, "--correlation")
    if not abs(value) <= 1:
        raise InputError("out-of-range", f"{arg.correlation} must be from -1 to 1; got {str(correlation)[:40]}")
    variance = drawn_variance(model.network, None if variance == 1 else variance)
    if is_sampled:
        return sampled_passage(model, drawn_inputs(model.network, float(variance), float(value)), seed)
    return passage_of_pair(model, variance, value)


def _through_stack(
    activation: Source, depth: int, cw: PerLayer, cb: PerLayer, variance: Constant, settings: Settings, extras: Extras
) -> Propagation:
    depth = read_depth(depth)
    cw, cb = read_numbers(cw, "--cw"), read_numbers(cb, "--cb")
    steps, start = read_steps(cw, cb, depth), read_variance(variance, "--variance")
    rates = extras.rates(cw, cb, start, depth)
    text, analysed = read_activation(activation, settings)
    found = flow(analysed, steps.cw, steps.cb, start).up_to(depth)
    point, signals, summary = _outcome(analysed, steps, start, found)
    columns, errors = (list(zip(*rows, strict=True)) for rows in (found.states, found.errors))
    variances, parallel, perpendicular, vertices = map(earned_array, columns, errors)
    worst = map(max, (errors[0], found.parallel_errors, *errors[2:]))
    result = Propagation(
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
        accuracy=PropagationAccuracy("exact" if found.is_exact else "estimated", *map(rounded_up, worst)),
        _flow=found,
    )
    return extended(result, analysed, steps, extras, rates)


def _outcome(
    activation: Activation, steps: LayerVariances, start: sympy.Expr, found: Flow
) -> tuple[FixedPoint | None, str, str]:
    try:
        point = fixed_point(activation, steps.cw[-1], steps.cb[-1], start if steps.is_uniform else found.last_variance)
    except UndecidedError as error:
        return None, "undecided", fate_in_words(error, steps.is_uniform)
    return point, fate_of(point), fate_in_words(point, steps.is_uniform)
