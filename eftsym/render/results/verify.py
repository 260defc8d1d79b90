"""What `verify` returns."""

from dataclasses import dataclass, field

import numpy as np

from eftsym.checks.dense import DenseFindings
from eftsym.checks.layers import LayerFindings
from eftsym.checks.statistics import WIDENING, Check
from eftsym.files.outputs import PathLike
from eftsym.render.check_table import check_table
from eftsym.render.comparison_plots import agreement_figure
from eftsym.render.dense_plots import verification_figure
from eftsym.render.figures import Figure, correlation_grid, saved
from eftsym.render.initialization_plots import layers_figure
from eftsym.render.phrases import layers_title, network_title
from eftsym.render.report import Block, Heading
from eftsym.render.results.result import OPTIONAL, Computed
from eftsym.theory.signal.depth_kernel import DepthKernel
from eftsym.theory.signal.regime import Regime


@dataclass(frozen=True, eq=False)
class _Sampled(Computed):
    activation: str
    passed: bool
    checks: tuple[Check, ...]
    z_limit: float
    false_alarm_rate: float
    width: int
    samples: int
    depth: int
    seed: int
    notes: tuple[str, ...]

    def _evidence(self, title: str, *opening: str) -> list[Block]:
        return [
            Heading(f"{'PASSED' if self.passed else 'FAILED'}: {title}"),
            *opening,
            check_table(self.checks, self.z_limit),
            f"{self.samples:,} networks of widths {self.width} and {WIDENING * self.width}, seed {self.seed}. A check "
            f"fails past |z| = {self.z_limit:.2f}, so a right theory fails at most {self.false_alarm_rate:.1%} of "
            "runs.",
            *self.notes,
        ]


@dataclass(frozen=True, eq=False)
class Verification(_Sampled):
    """`passed` is true when every |z| is within `z_limit`, and the `claim`, if there is one, is right."""

    bias: str
    regime: Regime
    regime_sampled: str
    claim: str | None = field(metadata=OPTIONAL)
    _findings: DenseFindings = field(repr=False)
    _kernel: DepthKernel = field(repr=False)

    def plot(self, output: PathLike | None = None) -> Figure:
        """Theory over samples, for one layer and by depth, and every z-score."""
        grid = correlation_grid()
        kappa = np.array([1 - self._kernel.gap_after(1 - u) for u in grid])
        title = network_title(self.activation, self.bias)
        return saved(verification_figure(title, grid, kappa, self._findings, self.z_limit), output)

    def _report(self) -> list[Block]:
        seen = "cannot tell κ′(1) from 1" if self.regime_sampled == "unresolved" else f"show {self.regime_sampled}"
        claim = "" if self.claim is None else f" By that proof, the claim is {str(self.claim == self.regime).lower()}."
        title = network_title(self.activation, self.bias)
        return self._evidence(title, f"The regime is proven {self.regime}; the samples {seen}.{claim}")


@dataclass(frozen=True, eq=False)
class LayerVerification(_Sampled):
    """The same at a given C_W and C_b. A regime belongs to unit variance, so there is none here."""

    cw: float | tuple[float, ...]
    cb: float | tuple[float, ...]
    variance: float
    _findings: LayerFindings = field(repr=False)

    def plot(self, output: PathLike | None = None) -> Figure:
        """Theory over samples by layer, and every z-score."""
        title = layers_title(self.activation, self.cw, self.cb)
        return saved(layers_figure(title, self._findings.curves, self.checks, self.z_limit), output)

    def _report(self) -> list[Block]:
        return self._evidence(layers_title(self.activation, self.cw, self.cb))


@dataclass(frozen=True, eq=False)
class NetworkVerification(_Sampled):
    """The same for a described network. `input_shape` is (examples, positions…, channels). No regime is sampled."""

    network: str
    cw: float | tuple[float, ...]
    cb: float | tuple[float, ...]
    input_shape: tuple[int, ...]
    regime: None = None
    regime_sampled: None = None

    def plot(self, output: PathLike | None = None) -> Figure:
        """Samples against theory, and every z-score."""
        title = f"σ(x) = {self.activation}, in {self.network}"
        return saved(agreement_figure(title, self.checks, self.z_limit), output)

    def _report(self) -> list[Block]:
        count, *positions, channels = self.input_shape
        where = f" at {' × '.join(map(str, positions))} positions" if positions else ""
        inputs = f"{count} input{'s' * (count > 1)} of {channels:,} channel{'s' * (channels > 1)}{where}"
        return self._evidence(
            layers_title(self.activation, self.cw, self.cb), f"Network: {self.network}", f"On {inputs}."
        )
