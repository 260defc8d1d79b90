"""What `propagate` returns."""

import math
from dataclasses import dataclass, field

import numpy as np
from flint import arb

from eftsym.core.scalar import Kind
from eftsym.files.outputs import PathLike
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Array
from eftsym.render import passage_words
from eftsym.render.earned import LISTED_ROWS, LOST, earned_cell, earned_digits, earned_entry, listed_layers, rounded_up
from eftsym.render.figures import Figure, saved
from eftsym.render.initialization_plots import steps_figure
from eftsym.render.phrases import layers_title, with_error
from eftsym.render.propagation_plots import (
    cumulants_panel,
    jacobian_panel,
    ntk_panels,
    propagation_figure,
    quantiles_panel,
)
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.expansion import NtkStatistics
from eftsym.render.results.large_depth import DepthWidth, JacobianSpectrum
from eftsym.render.results.result import OPTIONAL, Result
from eftsym.render.wide_curves import Curve
from eftsym.theory.signal.fixed_points import FixedPoint
from eftsym.theory.signal.passage.readings import Passage, Reading
from eftsym.theory.signal.propagation import Flow


@dataclass(frozen=True)
class PropagationAccuracy:
    """The largest relative error in each array; for χ∥, relative to max(1, |χ∥|). It is 1 if an entry has no digit.

    A term in 1/n may cancel, so its error is relative to the larger of itself and its unit: K^k for the k-th cumulant,
    Θ for the shift, Θ² for A and B, and KΘ for D and F.
    """

    kind: Kind
    variance: float
    chi_parallel: float
    chi_perp: float
    vertex: float
    cumulants: float | None = field(default=None, metadata=OPTIONAL)
    ntk: float | None = field(default=None, metadata=OPTIONAL)
    ntk_statistics: float | None = field(default=None, metadata=OPTIONAL)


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
    cumulants: dict[str, Array] | None = field(default=None, metadata=OPTIONAL)
    """Under "k_j", the coefficient of 1/n^j in the k-th cumulant of the sample variance."""
    ntk: Array | None = field(default=None, metadata=OPTIONAL)
    ntk_statistics: NtkStatistics | None = field(default=None, metadata=OPTIONAL)
    depth_width: DepthWidth | None = field(default=None, metadata=OPTIONAL)
    jacobian_moments: Array | None = field(default=None, metadata=OPTIONAL)
    jacobian: JacobianSpectrum | None = field(default=None, metadata=OPTIONAL)
    notes: tuple[str, ...] = ()
    """Which of the terms in 1/n do not exist, and why."""
    _further: tuple[Block, ...] = field(default=(), repr=False)

    def plot(self, output: PathLike | None = None) -> Figure:
        """The variance, χ∥ and χ⊥, and V/K² by layer, and further panels for the options that were given."""
        variance, vertex = (Curve.of(state[column] for state in self._flow.states) for column in (0, 3))
        parallel, perpendicular = (np.array([float(state[column]) for state in self._flow.states]) for column in (1, 2))
        title = layers_title(self.activation, self.cw, self.cb)
        further = [cumulants_panel(self.cumulants, variance)] if self.cumulants else []
        if self.ntk is not None and self.ntk_statistics:
            further += ntk_panels(self.ntk, self.ntk_statistics, variance)
        if self.depth_width:
            further.append(quantiles_panel(self.depth_width))
        if self.jacobian:
            further.append(jacobian_panel(self.jacobian))
        return saved(propagation_figure(title, variance, (parallel, perpendicular), vertex, further), output)

    def _report(self) -> list[Block]:
        accuracy = self.accuracy
        errors = accuracy.variance, accuracy.chi_parallel, accuracy.chi_perp, accuracy.vertex
        layers = listed_layers(self.depth)
        rows = [(layer, *map(earned_cell, self._flow.states[layer], self._flow.errors[layer])) for layer in layers]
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
        if any(LOST in row for row in rows):
            how += f" {LOST} is a value that cancels or underflows to less than its error."
        return [*blocks, f"At width n, K varies between networks with variance V/n. {how}", *self._further, *self.notes]


@dataclass(frozen=True)
class Step:
    """A value past a double's range is decimal text, and an undefined one is None. `name` counts the repetitions."""

    name: str
    variance: float | str | None
    correlation: float | None
    gradient: float | str | None
    position_correlation: float | None = field(default=None, metadata=OPTIONAL)
    variance_error: float | None = field(default=None, metadata=OPTIONAL)
    correlation_error: float | None = field(default=None, metadata=OPTIONAL)
    gradient_error: float | None = field(default=None, metadata=OPTIONAL)
    """Standard errors, where the network is sampled."""


@dataclass(frozen=True)
class StepAccuracy:
    """The largest error at any step: absolute for the correlation, and else relative. It is 1 if no digit is known."""

    kind: Kind
    variance: float
    correlation: float
    gradient: float


@dataclass(frozen=True, eq=False)
class NetworkPropagation(Result):
    """`steps` run from the input to the output. `signals` and `gradients` are "die", "survive" or "explode"."""

    activation: str
    network: str
    cw: float | tuple[float, ...]
    cb: float | tuple[float, ...]
    depth: int | None
    examples: int | None = field(metadata=OPTIONAL)
    steps: tuple[Step, ...]
    signals: str
    gradients: str
    summary: str
    notes: tuple[str, ...]
    accuracy: StepAccuracy
    _passage: Passage = field(repr=False)

    @staticmethod
    def of(
        activation: str,
        model: Model,
        cw: float | tuple[float, ...],
        cb: float | tuple[float, ...],
        depth: int | None,
        found: Passage,
    ) -> "NetworkPropagation":
        within = found.position_correlations or [math.nan] * len(found.names)
        steps = tuple(
            Step(
                name,
                earned_entry(reading.variance, error.variance),
                _correlation(reading.correlation),
                earned_entry(reading.gradient, error.gradient),
                _correlation(among),
                *(_standard_errors(reading, error) if found.sampling else ()),
            )
            for name, reading, error, among in zip(found.names, found.readings, found.errors, within, strict=True)
        )
        kind: Kind = "sampled" if found.sampling else "estimated"
        accuracy = StepAccuracy(kind, *(rounded_up(max(each)) for each in zip(*found.errors, strict=True)))
        echo = activation, str(model.written), cw, cb, depth, found.examples
        notes = passage_words.notes(model.network, found)
        return NetworkPropagation(*echo, steps, *passage_words.fates(found), notes, accuracy, found)

    def plot(self, output: PathLike | None = None) -> Figure:
        """The variance, the correlation and the gradient, by step."""
        variance, gradient = (Curve.of(each[column] for each in self._passage.readings) for column in (0, 2))
        between = np.array([(step.correlation, step.position_correlation) for step in self.steps], dtype=float).T
        title = f"{layers_title(self.activation, self.cw, self.cb)}, in {self.network}"
        return saved(steps_figure(title, self._passage.names, variance, between, gradient), output)

    def _report(self) -> list[Block]:
        count, half = len(self.steps), LISTED_ROWS // 5
        spread = np.linspace(0, count - 1, 3 * half).round().astype(int).tolist()
        listed = range(count) if count <= 2 * LISTED_ROWS else sorted({*range(half), *spread, *range(count)[-half:]})
        header = ["step", "layer", "variance", "correlation", "gradient"]
        header += ["between positions"] * any(step.position_correlation is not None for step in self.steps)
        worst = max(self.accuracy.variance, self.accuracy.correlation, self.accuracy.gradient)
        how = f"The estimated error is {worst:.0e} at most." if worst < 1e-7 else passage_words.EARNED_DIGITS
        how = passage_words.sampling(self._passage.sampling) if self._passage.sampling else how
        shortened = f" Of {count:,} steps, {len(listed)} are shown; the JSON has all." * (len(listed) < count)
        return [
            Heading(layers_title(self.activation, self.cw, self.cb)),
            f"Network: {self.network}" + ("" if self.depth is None else f", at depth {self.depth:,}"),
            self.summary,
            Table([self._row(number)[: len(header)] for number in listed], header),
            *self.notes,
            f"{passage_words.GRADIENT} {how}{shortened}",
        ]

    def _row(self, number: int) -> list[object]:
        step, reading, error = self.steps[number], self._passage.readings[number], self._passage.errors[number]
        if self._passage.sampling:
            values = step.variance, step.correlation, step.gradient
            cells = map(with_error, values, (step.variance_error, step.correlation_error, step.gradient_error))
            among = step.position_correlation
            return [number, step.name, *cells, "" if among is None else f"{among:z.2f}"]
        variance, gradient = (
            earned_cell(reading[column], max(error[column], 1e-7)) if error[column] < 0.1 else "?" for column in (0, 2)
        )
        places = min(6, earned_digits(error.correlation))
        between = [
            absent if value is None else f"{value:z.{places}f}" if places > 0 else "?"
            for value, absent in ((step.correlation, "undefined"), (step.position_correlation, ""))
        ]
        return [number, step.name, variance, between[0], gradient, between[1]]


def _standard_errors(reading: Reading, errors: Reading) -> tuple[float, float | None, float | None]:
    correlation = None if math.isnan(float(reading.correlation)) else errors.correlation
    gradient = float(reading.gradient) * errors.gradient if reading.gradient.is_finite() else None
    return float(reading.variance) * errors.variance, correlation, gradient


def _correlation(value: arb | float) -> float | None:
    return None if math.isnan(float(value)) else min(max(float(value), -1.0), 1.0)
