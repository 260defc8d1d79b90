"""What `propagate` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from flint import arb

from eftsym.core.limits import DOUBLE_DIGITS
from eftsym.core.scalar import Kind
from eftsym.files.outputs import PathLike
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.wide import as_decimal
from eftsym.render.figures import Figure, saved
from eftsym.render.initialization_plots import propagation_figure
from eftsym.render.phrases import layers_title, shown
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import Result
from eftsym.theory.signal.fixed_points import FixedPoint
from eftsym.theory.signal.propagation import Flow

_LISTED_ROWS = 25
_SHOWN_DIGITS = 10
_LOST = "≈ 0"


@dataclass(frozen=True)
class PropagationAccuracy:
    """The largest relative error in each array; for χ∥, relative to max(1, |χ∥|). It is 1 if an entry has no digit."""

    kind: Kind
    variance: float
    chi_parallel: float
    chi_perp: float
    vertex: float


@dataclass(frozen=True, eq=False)
class Propagation(Result):
    """The arrays run over layers 0…depth. They hold objects if a value is undefined or past a double's range."""

    activation: str
    cw: float | tuple[float, ...]
    cb: float | tuple[float, ...]
    depth: int
    variance: Array
    chi_parallel: Array
    chi_perp: Array
    vertex: Array
    fixed_point: FixedPoint | None
    signals: str
    phase: str | None
    summary: str
    accuracy: PropagationAccuracy
    _flow: Flow = field(repr=False)

    def plot(self, output: PathLike | None = None) -> Figure:
        """The variance, χ∥ and χ⊥, and the vertex relative to the squared variance, by layer."""
        variance, vertex = (np.array([_log10(state[column]) for state in self._flow.states]) for column in (0, 3))
        parallel, perpendicular = (np.array([float(state[column]) for state in self._flow.states]) for column in (1, 2))
        title = layers_title(self.activation, self.cw, self.cb)
        return saved(propagation_figure(title, variance, (parallel, perpendicular), vertex - 2 * variance), output)

    def _report(self) -> list[Block]:
        accuracy = self.accuracy
        errors = accuracy.variance, accuracy.chi_parallel, accuracy.chi_perp, accuracy.vertex
        layers = sorted({round(layer) for layer in np.linspace(0, self.depth, _LISTED_ROWS + 1).tolist()})
        rows = [(layer, *map(_cell, self._flow.states[layer], self._flow.errors[layer])) for layer in layers]
        blocks: list[Block] = [
            Heading(layers_title(self.activation, self.cw, self.cb)),
            self.summary,
            Table(rows, ("layer", "variance K", "χ∥", "χ⊥", "vertex V")),
        ]
        if point := self.fixed_point:
            labels = "fixed point K*", "χ∥ there", "χ⊥ there", "depth scale of χ∥", "depth scale of χ⊥"
            blocks.append(Table(list(zip(labels, vars(point).values(), strict=True))))
        if accuracy.kind == "exact":
            how = "Exact, then rounded."
        elif max(errors) < 1:
            how = f"The estimated error is {max(errors):.0e} at most."
        else:
            how = "Only digits that the estimated errors support are shown."
        if any(_LOST in row for row in rows):
            how += f" {_LOST} is a value that cancels or underflows to less than its error."
        return [*blocks, f"At width n, K varies between networks with variance V/n. {how}"]


def earned_array(values: Sequence[arb], errors: Sequence[float]) -> Array:
    entries = list(map(_entry, values, errors))
    return np.array(entries, dtype=float if all(isinstance(entry, float) for entry in entries) else object)


def _entry(value: arb, error: float, most_digits: int = DOUBLE_DIGITS) -> float | str | None:
    """Past a double's range, the digits that were earned; if there are none, inf or 0."""
    if value.is_nan():
        return None
    digits = min(most_digits, _earned_digits(error))
    if value == 0 or not value.is_finite() or 1e-307 <= abs(float(value)) < 1e308 or digits < 1:
        return float(value)
    return f"{as_decimal(value):.{digits}g}"


def _earned_digits(error: float) -> int:
    return -math.floor(math.log10(error)) - 1


def _cell(value: arb, error: float) -> str:
    if value == 0 and error >= 1:
        return _LOST
    return shown(_entry(value, error, _SHOWN_DIGITS), min(_SHOWN_DIGITS, _earned_digits(error)))


def _log10(value: arb) -> float:
    return float(value.log_base(10)) if value.is_finite() and value > 0 else math.nan
