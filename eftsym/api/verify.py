"""`verify`: the theory against sampled finite networks."""

from typing import TypedDict, Unpack, overload

import sympy

from eftsym.activation.activation import Activation
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_choice, read_depth
from eftsym.api.layer_inputs import PerLayer, as_given, read_steps, read_variance
from eftsym.checks.design import Design
from eftsym.checks.layers import LayerExperiment
from eftsym.checks.regime import claim_check, sampled_regime
from eftsym.checks.sphere import SphereExperiment
from eftsym.checks.statistics import WIDENING
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.files.outputs import PathLike
from eftsym.render.figures import with_plot
from eftsym.render.results.verify import LayerVerification, Verification
from eftsym.runtime.backends import with_backend
from eftsym.runtime.cluster.connection import Scheduler
from eftsym.runtime.cluster.jobs import with_scheduler
from eftsym.runtime.threads import thread_count
from eftsym.theory.signal.depth_kernel import DepthKernel
from eftsym.theory.signal.propagation import flow
from eftsym.theory.signal.regime import REGIMES, decide

_FEWEST_NETWORKS = 10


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
    width: int = 512,
    samples: int = 700,
    depth: int = 8,
    seed: int = 0,
    claim: str | None = None,
    plot: PathLike | None = None,
    threads: int | None = None,
    backend: str = "auto",
    scheduler: Scheduler = None,
) -> Verification | LayerVerification:
    """Sample finite networks, and compare the one-step map, the depth kernel, the slope and the regime with them.

    With `cw`, `cb` or `variance`, the networks have that initialization, and the variance, the kernel and the vertex
    are compared.

    >>> verify("tanh", width=128, samples=200, depth=4).passed
    True
    >>> verify("tanh", width=128, samples=200, depth=4, claim="low-disorder").passed
    False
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
    if cw is None and cb is None and variance is None:
        return _at_unit_variance(*read_activation(activation, set), exact_bias, claim, design)
    if claim is not None or exact_bias != 0:
        raise InputError(
            "usage",
            f"{arg.bias} and {arg.claim} belong to unit variance, and not with {arg.cw}, {arg.cb} or {arg.variance}",
        )
    steps = read_steps(1 if cw is None else cw, 0 if cb is None else cb, design.depth)
    start = read_variance(1 if variance is None else variance, "--variance")
    text, analysed = read_activation(activation, set)
    states = flow(analysed, steps.cw, steps.cb, start).states
    findings = LayerExperiment(analysed, *steps.floats(), states, design).run()
    return LayerVerification(
        activation=text,
        cw=as_given(steps.cw),
        cb=as_given(steps.cb),
        variance=float(start),
        depth=design.depth,
        _findings=findings,
        **design.verdict(findings.checks, findings.notes),
    )


def _at_unit_variance(
    text: str, analysed: Activation, exact_bias: sympy.Expr, claim: str | None, design: Design
) -> Verification:
    regime, kernel = decide(analysed, exact_bias).regime, DepthKernel(analysed, exact_bias)
    experiment = SphereExperiment(analysed, exact_bias, kernel, design)
    findings, slope = experiment.run()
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
