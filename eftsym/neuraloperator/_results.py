"""What is predicted, measured and changed. Spectra are in the layout of `numpy.fft.rfftn`."""

from dataclasses import dataclass, field

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import OPTIONAL, Result

_NEUTRAL = 0.05
_SILENT = 0.01


def deep_mean(growth: Array) -> Array:
    """The geometric mean over the second half of the blocks, which lie along the last axis."""
    deep = growth[..., growth.shape[-1] // 2 :]
    with np.errstate(divide="ignore", invalid="ignore"):  # A skip can revive a perturbation, and then 0 meets ∞.
        return np.where(deep.all(axis=-1), np.exp(np.log(deep).mean(axis=-1)), 0.0)


def _verdict(growth: float, error: str = "") -> str:
    fate = "keeps its size" if abs(growth - 1) <= _NEUTRAL else "dies out" if growth < 1 else "blows up"
    return f"In the second half of the depth a perturbation {fate}: its power grows by {growth:.3f}{error} per block."


def _by_block(columns: dict[str, Array]) -> Table:
    rows = zip(*columns.values(), strict=True)
    return Table([[layer, *(f"{value:.3g}" for value in row)] for layer, row in enumerate(rows)], ["block", *columns])


@dataclass(frozen=True, eq=False)
class Prediction(Result):
    """Sampled at infinite width; each `_error` is a standard error. Layer l enters block l."""

    grid: tuple[int, ...]
    weight_spectra: Array
    spectra: Array
    spectra_error: Array
    variance: Array
    variance_error: Array
    growth: Array
    growth_error: Array
    deep_growth: float
    deep_growth_error: float
    spectral_share: Array
    fields: int
    runs: int
    method: str = "sampled"

    def _report(self) -> list[Block]:
        columns = {
            "variance": self.variance[1:],
            "± variance": self.variance_error[1:],
            "growth": self.growth,
            "± growth": self.growth_error,
            "spectral share": self.spectral_share,
        }
        silent = self.spectral_share.max() < _SILENT
        return [
            Heading(f"Predicted at infinite width, from {self.runs} runs of {self.fields} sampled fields"),
            _verdict(self.deep_growth, f" ± {self.deep_growth_error:.3f}"),
            *([f"The spectral branch is silent: it carries under {_SILENT:.0%} in every block."] if silent else []),
            _by_block(columns),
        ]


@dataclass(frozen=True, eq=False)
class Measurement(Result):
    """One forward and one backward pass of the model, for one random perturbation and one random gradient.

    `grids` holds each layer's own grid. All `spectra` are laid out on `grid`, the finest of them on each axis.
    """

    grid: tuple[int, ...]
    spectra: Array
    variance: Array
    growth: Array
    gradient_growth: Array
    deep_growth: float
    method: str = "sampled"
    grids: tuple[tuple[int, ...], ...] = field(default=(), kw_only=True)

    def _report(self) -> list[Block]:
        columns = {"variance": self.variance[1:], "growth": self.growth, "gradient growth": self.gradient_growth}
        return [Heading("Measured in the model, for one perturbation"), _verdict(self.deep_growth), _by_block(columns)]


@dataclass(frozen=True, eq=False)
class Rescaling(Result):
    """For each block: `factors` times `corrections` went on the weights, and the others on the gate and the bias.

    `fields` is how many each run sampled in the end. `growth` is what the calibration reached.
    """

    factors: Array
    factors_error: Array
    gate_factors: Array
    bias_factors: Array
    corrections: Array
    method: str = "sampled"
    fields: int = field(default=0, kw_only=True)
    growth: Array | None = field(default=None, kw_only=True, metadata=OPTIONAL)

    def _shortfall(self) -> str | None:
        growths = enumerate(() if self.growth is None else self.growth)
        missed = [f"{growth:.3g} in block {layer}" for layer, growth in growths if abs(growth - 1) > _NEUTRAL]
        if not missed:
            return None
        return (
            f"For this draw of the weights, the calibration came no nearer to a growth of 1 than {', '.join(missed)}. "
            "A wider model, or another draw, is likely to do better."
        )

    def _report(self) -> list[Block]:
        columns = {
            "weights, by the theory": self.factors,
            "±": self.factors_error,
            "correction for this draw": self.corrections,
            "gate": self.gate_factors,
            "bias": self.bias_factors,
        }
        heading = Heading(f"The factors that were applied, from {self.fields} sampled fields")
        return [heading, _by_block(columns), *filter(None, [self._shortfall()])]
