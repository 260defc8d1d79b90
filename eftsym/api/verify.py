"""`verify`: the theory against sampled finite networks."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from eftsym.api.inputs import Constant, Settings, Source, network_title, read_activation, read_bias, read_depth
from eftsym.api.result import OPTIONAL, Result
from eftsym.checks.dense import WIDENING, DenseExperiment, Design, Findings
from eftsym.checks.statistics import FALSE_ALARM_RATE, Check, all_hold, z_limit
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.files.outputs import PathLike
from eftsym.render.check_table import check_table
from eftsym.render.dense_plots import verification_figure
from eftsym.render.figures import picture_destination, saved
from eftsym.render.report import Block, Heading
from eftsym.runtime.threads import thread_count
from eftsym.theory.dense.depth_kernel import DepthKernel
from eftsym.theory.dense.regime import REGIMES, Regime, decide

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_NETWORKS = 10


@dataclass(frozen=True, eq=False)
class Verification(Result):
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
        grid = -np.cos(np.linspace(0, np.pi, 201))
        kappa = np.array([1 - self._kernel.gap_after(1 - u) for u in grid])
        title = network_title(self.activation, self.bias)
        return saved(verification_figure(title, grid, kappa, self._findings, self.z_limit), output)

    def _report(self) -> list[Block]:
        seen = "cannot tell κ′(1) from 1" if self.regime_sampled == "unresolved" else f"show {self.regime_sampled}"
        claim = "" if self.claim is None else f" The claim {self.claim} is {str(self.claim == self.regime).lower()}."
        return [
            Heading(f"{'PASSED' if self.passed else 'FAILED'}: {network_title(self.activation, self.bias)}"),
            f"The regime is proven {self.regime}; the samples {seen}.{claim}",
            check_table(self.checks, self.z_limit),
            f"{self.samples:,} networks of widths {self.width} and {WIDENING * self.width}, seed {self.seed}. A check "
            f"fails past |z| = {self.z_limit:.2f}, so a right theory fails at most {self.false_alarm_rate:.1%} of runs.",
            *self.notes,
        ]


def verify(
    activation: Source,
    *,
    set: Settings = None,
    bias: Constant = 0,
    width: int = 512,
    samples: int = 1000,
    depth: int = 8,
    seed: int = 0,
    claim: str | None = None,
    plot: PathLike | None = None,
    threads: int | None = None,
) -> Verification:
    """Sample finite networks, and compare the one-step map, the depth kernel, the slope and the regime with them.

    >>> verify("tanh", width=128, samples=200, depth=4).passed
    True
    >>> verify("tanh", width=128, samples=200, depth=4, claim="low-disorder").passed
    False
    """
    design = Design(
        width=limits.whole_number("--width", width, 1, limits.WIDTH // WIDENING),
        networks=limits.whole_number("--samples", samples, _FEWEST_NETWORKS, limits.SAMPLES // 4),
        depth=read_depth(depth, 1),
        seed=limits.whole_number("--seed", seed, 0, 2**64 - 1),
        threads=thread_count(threads),
    )
    if claim is not None and claim not in REGIMES:
        raise InputError("usage", f"--claim takes {', '.join(REGIMES)}; got {str(claim)[:40]!r}")
    exact_bias = read_bias(bias)
    picture_destination(plot)
    text, analysed = read_activation(activation, set)
    regime, kernel = decide(analysed, exact_bias).regime, DepthKernel(analysed, exact_bias)
    experiment = DenseExperiment(analysed, exact_bias, kernel, design)
    findings, slope = experiment.run()
    limit = z_limit(len(findings.checks), design.networks)
    excess = (slope.sampled - 1) / slope.error if slope.error else math.copysign(math.inf, slope.sampled - 1)
    # A chord is less steep than κ′(1), so it can show high disorder and nothing else.
    shows_low = excess < -limit and not experiment.slope_is_secant
    if claim is not None:
        against = {"low-disorder": max(excess, 0), "sparse": excess, "high-disorder": min(excess, 0)}[claim]
        z = max(against, 0) if experiment.slope_is_secant else against
        findings.checks.append(Check(f"claim: {claim}", 1.0, slope.sampled, slope.error, float(z)))
    result = Verification(
        activation=text,
        bias=str(exact_bias),
        passed=all_hold(findings.checks, limit) and claim in (None, regime),
        regime=regime,
        regime_sampled="high-disorder" if excess > limit else "low-disorder" if shows_low else "unresolved",
        claim=claim,
        checks=tuple(findings.checks),
        z_limit=limit,
        false_alarm_rate=FALSE_ALARM_RATE,
        width=design.width,
        samples=design.networks,
        depth=design.depth,
        seed=design.seed,
        notes=tuple(findings.notes),
        _findings=findings,
        _kernel=kernel,
    )
    if plot is not None:
        result.plot(plot)
    return result
