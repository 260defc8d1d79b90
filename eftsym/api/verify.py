"""`verify`: the theory against sampled finite networks."""

from typing import TypedDict, Unpack, overload

import sympy
from numpy.typing import ArrayLike

from eftsym.activation.activation import Activation
from eftsym.api.image_inputs import ShapeSource, read_examples
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_choice, read_depth
from eftsym.api.layer_inputs import PerLayer, as_given, read_steps, read_variance
from eftsym.api.network_inputs import NetworkSource, drawn_variance, model_at_depth, read_model
from eftsym.checks.design import Design
from eftsym.checks.expansion import ExpansionExperiment
from eftsym.checks.layers import LayerExperiment
from eftsym.checks.network import NetworkExperiment
from eftsym.checks.network_inputs import drawn_inputs
from eftsym.checks.regime import claim_check, sampled_regime
from eftsym.checks.sphere import SphereExperiment
from eftsym.checks.statistics import WIDENING
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.files.columns import Choices, Drop
from eftsym.files.outputs import PathLike
from eftsym.render.figures import with_plot
from eftsym.render.results.verify import LayerVerification, NetworkVerification, Verification
from eftsym.runtime.backends import with_backend
from eftsym.runtime.cluster.connection import Scheduler
from eftsym.runtime.cluster.jobs import with_scheduler
from eftsym.runtime.threads import thread_count
from eftsym.theory.signal.depth_kernel import DepthKernel
from eftsym.theory.signal.propagation import flow
from eftsym.theory.signal.regime import REGIMES, decide

_FEWEST_NETWORKS = 10


class _Default(int):
    """An argument that was left out: its value is the plain stack's, and a network may choose another."""


_WIDTH, _SAMPLES, _DEPTH = map(_Default, (512, 700, 8))


class _Options(TypedDict, total=False):
    """What the overloads share."""

    set: Settings
    bias: Constant
    width: int
    samples: int
    depth: int
    seed: int
    claim: str | None
    plot: PathLike | None
    threads: int | None
    backend: str
    scheduler: Scheduler


@overload
def verify(activation: Source, **options: Unpack[_Options]) -> Verification: ...
@overload
def verify(
    activation: Source,
    *,
    cw: PerLayer | None = ...,
    cb: PerLayer | None = ...,
    variance: Constant | None = ...,
    **options: Unpack[_Options],
) -> Verification | LayerVerification: ...
@overload
def verify(
    activation: Source,
    *,
    network: NetworkSource,
    cw: PerLayer | None = ...,
    cb: PerLayer | None = ...,
    variance: Constant | None = ...,
    input_file: PathLike | ArrayLike | None = ...,
    channels: str | None = ...,
    shape: ShapeSource = ...,
    drop: Drop = ...,
    header: bool | None = ...,
    **options: Unpack[_Options],
) -> NetworkVerification: ...
@with_backend
@with_scheduler
@with_plot
def verify(
    activation: Source,
    *,
    set: Settings = None,
    bias: Constant = 0,
    cw: PerLayer | None = None,
    cb: PerLayer | None = None,
    variance: Constant | None = None,
    network: NetworkSource | None = None,
    input_file: PathLike | ArrayLike | None = None,
    channels: str | None = None,
    shape: ShapeSource = None,
    drop: Drop = None,
    header: bool | None = None,
    width: int = _WIDTH,
    samples: int = _SAMPLES,
    depth: int = _DEPTH,
    seed: int = 0,
    claim: str | None = None,
    plot: PathLike | None = None,
    threads: int | None = None,
    backend: str = "auto",
    scheduler: Scheduler = None,
) -> Verification | LayerVerification | NetworkVerification:
    """Sample finite networks, and compare the kernel, the NTK, the slope and the regime with them.

    Many narrow networks also test the terms in 1/n: the kernel's third cumulant, and the NTK's shift, A, B, D and F.
    With `cw`, `cb` or `variance`, the networks have that initialization, and the variance, the kernel, the vertex
    and the NTK are compared. With `network`, its kernel and NTK are, between the first examples of `input_file` or
    between small random inputs; `width` and `samples` then default to what takes a few seconds. Where a layer has no
    Gaussian rule, the theory's side comes from sampled channels, and its standard error counts in each check's.

    >>> verify("tanh", width=128, samples=200, depth=4).passed
    True
    >>> verify("tanh", width=128, samples=200, depth=4, claim="low-disorder").passed
    False
    >>> result = verify("gelu", network="pre_norm", depth=2, width=64, samples=100)
    >>> result.passed, result.checks[-1].name
    (True, 'NTK(x3, x3)')
    """
    design = Design(
        width=limits.whole_number("--width", width, 1, limits.WIDTH // WIDENING),
        networks=limits.whole_number("--samples", samples, _FEWEST_NETWORKS, limits.SAMPLES // 4),
        depth=read_depth(depth, 1),
        seed=limits.checked_seed(seed),
        threads=thread_count(threads),
    )
    claim = None if claim is None else read_choice("--claim", claim, REGIMES)
    exact_bias = read_bias(bias)
    choices = Choices.read(drop, header)
    _refuse_mixtures(
        {
            f"{arg.input_file} belongs with {arg.network}": network is None and input_file is not None,
            f"{arg.channels}, {arg.shape}, {arg.drop} and {arg.header} describe {arg.input_file}; add that": (
                input_file is None and (channels is not None or shape is not None or choices != Choices())
            ),
            f"{arg.variance} is that of drawn inputs, and not for {arg.input_file}": (
                variance is not None and input_file is not None
            ),
            f"{arg.bias} and {arg.claim} belong to unit variance, and not with {arg.network}": (
                network is not None and (claim is not None or exact_bias != 0)
            ),
        }
    )
    start = read_variance(1 if variance is None else variance, "--variance")
    if network is not None:
        text, analysed = read_activation(activation, set)
        model = read_model(network, analysed, cw, cb, may_sample=True)
        has_depth = model.network.needs_depth
        model = model_at_depth(model, design.depth if has_depth or depth is not _DEPTH else None, may_sample=True)
        if input_file is None:
            start = drawn_variance(model.network, None if variance is None else start)
            inputs = drawn_inputs(model.network, float(start), design.seed)
        else:
            (inputs,) = read_examples({arg.input_file: input_file}, model.written, channels, shape, choices)
        findings, design = NetworkExperiment(model, inputs, design, width is _WIDTH, samples is _SAMPLES).run()
        scales = read_steps(1 if cw is None else cw, 0 if cb is None else cb, 1)
        return NetworkVerification(
            activation=text,
            network=str(model.written),
            cw=as_given(scales.cw),
            cb=as_given(scales.cb),
            depth=design.depth if has_depth else model.network.depth,
            input_shape=findings.input_shape,
            **design.verdict(findings.checks, findings.notes, findings.limit(design)),
        )
    if cw is None and cb is None and variance is None:
        return _at_unit_variance(*read_activation(activation, set), exact_bias, claim, design)
    if claim is not None or exact_bias != 0:
        raise InputError(
            "usage",
            f"{arg.bias} and {arg.claim} belong to unit variance, and not with {arg.cw}, {arg.cb} or {arg.variance}",
        )
    steps = read_steps(1 if cw is None else cw, 0 if cb is None else cb, design.depth)
    text, analysed = read_activation(activation, set)
    states = flow(analysed, steps.cw, steps.cb, start).states
    by_layer = LayerExperiment(analysed, *steps.floats(), states, design).run()
    ExpansionExperiment(analysed, steps.cw, steps.cb, start, design).check(by_layer)
    return LayerVerification(
        activation=text,
        cw=as_given(steps.cw),
        cb=as_given(steps.cb),
        variance=float(start),
        depth=design.depth,
        _findings=by_layer,
        **design.verdict(by_layer.checks, by_layer.notes),
    )


def _refuse_mixtures(faults: dict[str, bool]) -> None:
    for message, is_found in faults.items():
        if is_found:
            raise InputError("usage", message)


def _at_unit_variance(
    text: str, analysed: Activation, exact_bias: sympy.Expr, claim: str | None, design: Design
) -> Verification:
    regime, kernel = decide(analysed, exact_bias).regime, DepthKernel(analysed, exact_bias)
    experiment = SphereExperiment(analysed, exact_bias, kernel, design)
    findings, slope = experiment.run()
    experiment.check_ntk()
    steps = [sympy.Rational(experiment.cw)] * design.depth, [exact_bias] * design.depth
    ExpansionExperiment(analysed, *steps, sympy.S.One, design).check(findings)
    limit = design.limit(findings.checks)
    if claim is not None:
        findings.checks.append(claim_check(claim, slope, experiment.slope_is_secant))
    verdict = design.verdict(findings.checks, findings.notes, limit)
    verdict["passed"] &= claim in (None, regime)
    return Verification(
        activation=text,
        bias=str(exact_bias),
        regime=regime,
        regime_sampled=sampled_regime(slope, experiment.slope_is_secant, limit),
        claim=claim,
        depth=design.depth,
        _findings=findings,
        _kernel=kernel,
        **verdict,
    )
