"""What `diagnose` returns."""

import math
from dataclasses import dataclass, field

import numpy as np

from eftsym.files.outputs import PathLike
from eftsym.render.figures import Figure, saved
from eftsym.render.model_plots import diagnosis_figure
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import OPTIONAL, Result

_COLUMNS = ("variance", "correlation", "gradient")
_ALL_SHOWN, _MOST_SHOWN = 30, 60
SHOWN_ERROR = 0.01
"""The smallest standard error in the table. A finite width makes larger differences."""


@dataclass(frozen=True)
class Values:
    """At a module's output. What is undefined is None, and an output that holds NaN has the variance inf.

    `correlation` is the mean cosine between two positions of an example, or between examples where there are none.
    `gradient` is the gradient's squared norm, over that of white noise at the model's output.
    """

    variance: float | None
    correlation: float | None
    gradient: float | None
    variance_error: float | None = field(default=None, metadata=OPTIONAL)
    correlation_error: float | None = field(default=None, metadata=OPTIONAL)
    gradient_error: float | None = field(default=None, metadata=OPTIONAL)
    """The standard errors of a prediction."""


@dataclass(frozen=True)
class LayerDiagnosis:
    """One call of a module. `reason` says why `predicted`, or a part of it, is None."""

    name: str
    type: str
    measured: Values
    predicted: Values | None
    reason: str | None = None


@dataclass(frozen=True, eq=False)
class Diagnosis(Result):
    """`layers` are in the order in which the modules end. `network` is the text of `read`, if there is one."""

    model: str
    layers: tuple[LayerDiagnosis, ...]
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    network: str | None
    _trunk: tuple[LayerDiagnosis, ...] = field(repr=False)
    """One for each place that the whole signal passes."""
    method: str = "sampled"

    def __repr__(self) -> str:
        return str(self)

    def plot(self, output: PathLike | None = None) -> Figure:
        """The variance, the correlation and the gradient along the way that the whole signal takes."""
        rows = self._trunk if len(self._trunk) > 2 else self.layers
        measured, predicted = (
            np.array([[getattr(each, column, None) for each in side] for column in _COLUMNS], dtype=float)
            for side in ([row.measured for row in rows], [row.predicted for row in rows])
        )
        return saved(diagnosis_figure(self.model, [row.name or "output" for row in rows], measured, predicted), output)

    def _report(self) -> list[Block]:
        rows = self.layers if len(self.layers) <= _ALL_SHOWN or len(self._trunk) <= 2 else self._trunk
        rows = tuple(rows[at] for at in np.unique(np.linspace(0, len(rows) - 1, _MOST_SHOWN).round().astype(int)))
        header = ["module", *(title for column in _COLUMNS for title in (column, "predicted"))]
        shortened = f"Of {len(self.layers):,} layers, {len(rows)} along the signal's way are shown; .layers has all."
        return [
            Heading(f"{self.model}: measured, and predicted at infinite width"),
            *(self.findings or ["No findings: the signal and the gradient pass through, as the theory predicts."]),
            Table([_cells(row) for row in rows], header),
            *([shortened] if len(rows) < len(self.layers) - 1 else []),
            *self.notes,
        ]


def _cells(row: LayerDiagnosis) -> list[str]:
    is_numbered = row.name.replace(".", "").isdigit()
    name = f"{row.name} ({row.type})" if is_numbered else row.name or "(output)"
    return [name, *(_cell(side, column) for column in _COLUMNS for side in (row.measured, row.predicted))]


def _cell(values: Values | None, column: str) -> str:
    value, error = getattr(values, column, None), getattr(values, f"{column}_error", None) or 0
    if value is None:
        return ""
    if column == "correlation":
        return f"{value:z.3f}" + (f" ± {error:.2f}" if error >= SHOWN_ERROR else "")
    return f"{value:.3g}" + (f" ± {error / value:.0%}" if error >= SHOWN_ERROR * value > 0 else "")


def known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
