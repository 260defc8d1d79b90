"""What is predicted, measured and changed. Spectra are in the layout of `numpy.fft.rfftn`."""

from dataclasses import dataclass

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import Result

_NEUTRAL = 0.05
_SILENT = 0.01


def deep_mean(growth: Array) -> Array:
    """The geometric mean over the second half of the blocks, which lie along the last axis."""
    with np.errstate(divide="ignore"):
        return np.exp(np.log(growth[..., growth.shape[-1] // 2 :]).mean(axis=-1))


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
    """One forward and one backward pass of the model, for one random perturbation and one random gradient."""

    grid: tuple[int, ...]
    spectra: Array
    variance: Array
    growth: Array
    gradient_growth: Array
    deep_growth: float
    method: str = "sampled"

    def _report(self) -> list[Block]:
        columns = {"variance": self.variance[1:], "growth": self.growth, "gradient growth": self.gradient_growth}
        return [Heading("Measured in the model, for one perturbation"), _verdict(self.deep_growth), _by_block(columns)]


@dataclass(frozen=True, eq=False)
class Rescaling(Result):
    """For each block: `factors` times `corrections` went on the weights, and the others on the gate and the bias."""

    factors: Array
    factors_error: Array
    gate_factors: Array
    bias_factors: Array
    corrections: Array
    method: str = "sampled"

    def _report(self) -> list[Block]:
        columns = {
            "weights, by the theory": self.factors,
            "±": self.factors_error,
            "correction for this draw": self.corrections,
            "gate": self.gate_factors,
            "bias": self.bias_factors,
        }
        return [Heading("The factors that were applied, from sampled fields"), _by_block(columns)]
