"""`verify`: the theory against sampled finite networks."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, overload

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.api.inputs import Constant, Settings, Source, read_activation, read_bias, read_depth
from eftsym.api.layer_inputs import LayerVariances, PerLayer, as_given, read_steps, read_variance
from eftsym.checks.dense import Findings
from eftsym.checks.design import WIDENING, Design
from eftsym.checks.layers import LayerExperiment, LayerFindings
from eftsym.checks.sphere import SphereExperiment
from eftsym.checks.statistics import Check
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.files.outputs import PathLike
from eftsym.render.check_table import check_table
from eftsym.render.dense_plots import verification_figure
from eftsym.render.figures import correlation_grid, picture_destination, saved
from eftsym.render.initialization_plots import layers_figure
from eftsym.render.phrases import layers_title, network_title
from eftsym.render.report import Block, Heading
from eftsym.render.results.result import OPTIONAL, Computed
from eftsym.runtime.backends import with_backend
from eftsym.runtime.cluster.connection import Scheduler
from eftsym.runtime.cluster.jobs import with_scheduler
from eftsym.runtime.threads import thread_count
from eftsym.theory.signal.depth_kernel import DepthKernel
from eftsym.theory.signal.propagation import flow
from eftsym.theory.signal.regime import REGIMES, Regime, decide

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_NETWORKS = 10


@dataclass(frozen=True, eq=False)
class Verification(Computed):
    """`passed` is true when every |z| is within `z_limit`, and the `claim`, if there is one, is right."""

    activation: str
    bias: str
    passed: bool
    regime: Regime
    regime_sampled: str
    claim: str | None = field(metadata=OPTIONAL)
    checks: tuple[Check, ...]
    z_limit: float
    false_alarm_rate: float
    width: int
    samples: int
    depth: int
    seed: int
    notes: tuple[str, ...]
    _findings: Findings = field(repr=False)
    _kernel: DepthKernel = field(repr=False)

    def plot(self, output: PathLike | None = None) -> "Figure":
        """Theory over samples, for one layer and by depth, and every z-score."""
        grid = correlation_grid()
        kappa = np.array([1 - self._kernel.gap_after(1 - u) for u in grid])
        title = network_title(self.activation, self.bias)
        return saved(verification_figure(title, grid, kappa, self._findings, self.z_limit), output)

    def _report(self) -> list[Block]:
        seen = "cannot tell κ′(1) from 1" if self.regime_sampled == "unresolved" else f"show {self.regime_sampled}"
        claim = "" if self.claim is None else f" By that proof, the claim is {str(self.claim == self.regime).lower()}."
        return [
            Heading(f"{'PASSED' if self.passed else 'FAILED'}: {network_title(self.activation, self.bias)}"),
            f"The regime is proven {self.regime}; the samples {seen}.{claim}",
            *_evidence(self),
        ]


@dataclass(frozen=True, eq=False)
class LayerVerification(Computed):
    """The same at a given C_W and C_b. A regime belongs to unit variance, so there is none here."""

    activation: str
    cw: float | tuple[float, ...]
    cb: float | tuple[float, ...]
    variance: float
    passed: bool
    checks: tuple[Check, ...]
    z_limit: float
    false_alarm_rate: float
    width: int
    samples: int
    depth: int
    seed: int
    notes: tuple[str, ...]
    _findings: LayerFindings = field(repr=False)

    def plot(self, output: PathLike | None = None) -> "Figure":
        """Theory over samples by layer, and every z-score."""
        title = layers_title(self.activation, self.cw, self.cb)
        return saved(layers_figure(title, self._findings.curves, self.checks, self.z_limit), output)

    def _report(self) -> list[Block]:
        title = layers_title(self.activation, self.cw, self.cb)
        return [Heading(f"{'PASSED' if self.passed else 'FAILED'}: {title}"), *_evidence(self)]


def _evidence(run: Verification | LayerVerification) -> list[Block]:
    return [
        check_table(run.checks, run.z_limit),
        f"{run.samples:,} networks of widths {run.width} and {WIDENING * run.width}, seed {run.seed}. A check fails "
        f"past |z| = {run.z_limit:.2f}, so a right theory fails at most {run.false_alarm_rate:.1%} of runs.",
        *run.notes,
    ]


@overload
def verify(
    activation: Source,
    *,
    set: Settings = ...,
    bias: Constant = ...,
    width: int = ...,
    samples: int = ...,
    depth: int = ...,
    seed: int = ...,
    claim: str | None = ...,
    plot: PathLike | None = ...,
    threads: int | None = ...,
    backend: str = ...,
    scheduler: Scheduler = ...,
) -> Verification: ...
@overload
def verify(
    activation: Source,
    *,
    set: Settings = ...,
    bias: Constant = ...,
    cw: PerLayer | None = ...,
    cb: PerLayer | None = ...,
    variance: Constant | None = ...,
    width: int = ...,
    samples: int = ...,
    depth: int = ...,
    seed: int = ...,
    claim: str | None = ...,
    plot: PathLike | None = ...,
    threads: int | None = ...,
    backend: str = ...,
    scheduler: Scheduler = ...,
) -> Verification | LayerVerification: ...
@with_backend
@with_scheduler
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
    if claim is not None and claim not in REGIMES:
        raise InputError("usage", f"--claim takes {', '.join(REGIMES)}; got {str(claim)[:40]!r}")
    exact_bias = read_bias(bias)
    picture_destination(plot)
    result: Verification | LayerVerification
    if cw is None and cb is None and variance is None:
        result = _at_unit_variance(*read_activation(activation, set), exact_bias, claim, design)
    elif claim is not None or exact_bias != 0:
        raise InputError("usage", "--bias and --claim belong to unit variance, and not with --cw, --cb or --variance")
    else:
        steps = read_steps(1 if cw is None else cw, 0 if cb is None else cb, design.depth)
        start = read_variance(1 if variance is None else variance, "--variance")
        result = _at_initialization(*read_activation(activation, set), steps, start, design)
    if plot is not None:
        result.plot(plot)
    return result


def _at_initialization(
    text: str, analysed: Activation, steps: LayerVariances, start: sympy.Expr, design: Design
) -> LayerVerification:
    findings = LayerExperiment(
        analysed, *steps.floats(), flow(analysed, steps.cw, steps.cb, start).states, design
    ).run()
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
    excess = (slope.sampled - 1) / slope.error if slope.error else math.copysign(math.inf, slope.sampled - 1)
    # A chord is less steep than κ′(1), so it can show high disorder and nothing else.
    shows_low = excess < -limit and not experiment.slope_is_secant
    if claim is not None:
        against = {"low-disorder": max(excess, 0), "sparse": excess, "high-disorder": min(excess, 0)}[claim]
        z = max(against, 0) if experiment.slope_is_secant else against
        findings.checks.append(Check(f"claim: {claim}", 1.0, slope.sampled, slope.error, float(z)))
    verdict = design.verdict(findings.checks, findings.notes, limit)
    verdict["passed"] &= claim in (None, regime)
    return Verification(
        activation=text,
        bias=str(exact_bias),
        regime=regime,
        regime_sampled="high-disorder" if excess > limit else "low-disorder" if shows_low else "unresolved",
        claim=claim,
        depth=design.depth,
        _findings=findings,
        _kernel=kernel,
        **verdict,
    )
