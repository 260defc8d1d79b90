"""What `fno` returns."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eftsym.checks.statistics import Check
from eftsym.core.scalar import INFINITE, Scalar, estimated
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.render import operator_words as words
from eftsym.render.check_table import check_table
from eftsym.render.figures import Figure, saved
from eftsym.render.operator_plots import spectra_figure
from eftsym.render.report import Block, Heading
from eftsym.render.results.result import OPTIONAL, Computed
from eftsym.theory.operator.critical import Criticality
from eftsym.theory.operator.diagnosis import Diagnosis
from eftsym.theory.operator.preserving import Preserving
from eftsym.theory.operator.recursion import Layer
from eftsym.theory.operator.response import EPSILON, Response, Spectrum


@dataclass(frozen=True, eq=False)
class OperatorLayer:
    """K^l, and the step from l to l + 1. Spectra have the layout of `numpy.fft.rfftn`; NaN stands for `null`.

    `accuracy` has a `kind` and an `error` for each array: that of its worst entry, absolute, or for χ∥ relative to
    max(1, |χ∥|). `vertex_error` is the error of each entry of the vertex.
    """

    variance: Scalar
    kernel: Array
    reduced: Array
    chi_parallel: Array
    chi_perp_reduced: Array
    spectral_radius: Scalar
    published_gain: Scalar
    accuracy: dict[str, dict[str, Any]]
    reduced_as_published: Array | None = field(default=None, metadata=OPTIONAL)
    chi_parallel_as_published: Array | None = field(default=None, metadata=OPTIONAL)
    chi_perp_reduced_as_published: Array | None = field(default=None, metadata=OPTIONAL)
    vertex: Array | None = field(default=None, metadata=OPTIONAL)
    vertex_error: Array | None = field(default=None, metadata=OPTIONAL)


def layer_result(layer: Layer, published: Response | None, vertex: Spectrum | None, is_sampled: bool) -> OperatorLayer:
    arrays = {"kernel": (layer.kernel.values, layer.error_of(layer.kernel))}
    for suffix, response in (("", layer.response), ("_as_published", published)):
        if response is not None:
            arrays[f"reduced{suffix}"] = response.reduced.values, layer.error_of(response.reduced)
            arrays[f"chi_parallel{suffix}"] = layer.chi_parallel(response.parallel)
            arrays[f"chi_perp_reduced{suffix}"] = response.perpendicular.values, layer.error_of(response.perpendicular)
    accuracy = {name: {"kind": "estimated", "error": error} for name, (_, error) in arrays.items()}
    values = {name: array for name, (array, _) in arrays.items()}
    if vertex is not None:
        values |= {"vertex": vertex.values, "vertex_error": np.asarray(vertex.error)}
        accuracy["vertex"] = {"kind": "sampled" if is_sampled else "estimated", "error": float(np.max(vertex.error))}
    return OperatorLayer(
        variance=_scalar(layer.variance, (layer.drift + EPSILON) * layer.variance),
        spectral_radius=_scalar(*layer.spectral_radius),
        published_gain=_scalar(*layer.published_gain),
        accuracy=accuracy,
        **values,
    )


def _scalar(value: float, error: float) -> Scalar:
    return INFINITE if math.isinf(value) else estimated(value, error)


@dataclass(frozen=True, eq=False)
class Critical:
    """`variance` is where the variance ends up at that `scale`; None there means that every variance is kept."""

    scale: Scalar | None
    variance: float | None
    reason: str | None

    @classmethod
    def of(cls, found: Criticality) -> "Critical":
        return cls(None if found.scale is None else estimated(found.scale, found.error), found.variance, found.reason)


@dataclass(frozen=True, eq=False)
class OperatorTheory(Computed):
    """The fields from `passed` on come with `verify`: it passes when every |z| is within `z_limit`."""

    activation: str
    grid: tuple[int, ...]
    kmax: int
    layers: tuple[OperatorLayer, ...] = field(repr=False)
    diagnosis: Diagnosis = field(repr=False)
    notes: tuple[str, ...]
    _theory: tuple[Layer, ...] = field(repr=False)
    width: int | None = field(default=None, metadata=OPTIONAL)
    vertex_paths: int | None = field(default=None, metadata=OPTIONAL)
    critical: Critical | None = field(default=None, metadata=OPTIONAL)
    preserving: Preserving | None = field(default=None, metadata=OPTIONAL)
    passed: bool | None = field(default=None, metadata=OPTIONAL)
    checks: tuple[Check, ...] | None = field(default=None, metadata=OPTIONAL)
    z_limit: float | None = field(default=None, metadata=OPTIONAL)
    false_alarm_rate: float | None = field(default=None, metadata=OPTIONAL)
    samples: int | None = field(default=None, metadata=OPTIONAL)
    seed: int | None = field(default=None, metadata=OPTIONAL)

    def plot(self, output: PathLike | None = None) -> Figure:
        """The kernel and the reduced kernel by layer, and the growth of perturbations."""
        return saved(spectra_figure(self._title(), self._theory), output)

    def _title(self) -> str:
        return words.title(self.activation, self._theory[0].operator)

    def _report(self) -> list[Block]:
        first, last = self.layers[0], self.layers[-1]
        blocks = [Heading(self._title()), *words.overview(self._theory, self.diagnosis)]
        if first.reduced_as_published is not None:
            blocks.append(words.published(self._theory[0], first.reduced_as_published, self.width))
        if last.vertex is not None and last.vertex_error is not None:
            blocks += words.vertex(self._theory, last.vertex, last.vertex_error, self.vertex_paths)
        if self.critical is not None:
            blocks.append(words.critical(self.critical.scale, self.critical.variance, self.critical.reason))
        if self.preserving is not None:
            blocks += words.preserving(self._theory[0].operator, self.preserving)
        if self.checks is not None and self.z_limit is not None:
            blocks += [
                Heading(f"{'PASSED' if self.passed else 'FAILED'}: the theory against sampled networks"),
                check_table(self.checks, self.z_limit),
                words.sampling(self.samples, self.width, self.seed, self.z_limit),
            ]
        return [*blocks, *self.notes]
