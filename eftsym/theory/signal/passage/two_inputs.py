"""Two inputs of one variance through a network, and a white-noise gradient back.

It runs on wide numbers, so an exploding or dying signal keeps its digits, and so does a correlation near 1.
"""

import math
from collections.abc import Iterable
from functools import cache

import sympy
from flint import arb

from eftsym.certify.balls import precision
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.naming import arg
from eftsym.core.progress import tracked
from eftsym.gaussian.dual import FAR, MEAN, Dual
from eftsym.network import layers
from eftsym.network.model import Model
from eftsym.numerics.wide import INFINITY, UNDEFINED, ZERO, wide
from eftsym.symbolic.equal_variances import Means, Signal
from eftsym.theory.signal.one_position import Operation, one_position_graph, operations
from eftsym.theory.signal.passage.gap_map import GapMap
from eftsym.theory.signal.passage.readings import Passage, Reading, errors_between, named_steps
from eftsym.theory.signal.propagation import BITS, wide_constant
from eftsym.theory.signal.written_layers import has_dropout

_EQUAL, _LINEAR = 2.0 ** (40 - BITS), 1e-22  # Gaps that are only rounding, and that the slope at 1 alone carries on.


def passage_of_pair(model: Model, variance: sympy.Expr, correlation: sympy.Expr) -> Passage:
    """The inputs have the mean 0 over their channels, and are the same at every position, as is the gradient."""
    _require_even_positions(model.network)
    graph = one_position_graph(model.network)
    steps, averages = named_steps(model.network, graph), cache(_Averages)
    with precision(BITS):
        program = operations(model, graph, wide_constant)
        start = Signal(wide_constant(variance), wide_constant(variance * correlation), ZERO)
        # The same again with every average moved by its error shows how the errors grow.
        runs = []
        for shift in (0, 1):
            signals = [start]
            for operation in tracked(("Propagating", "Estimating the error")[shift], program):
                if operation.dual:
                    found = operation(signals, averages(operation.dual)(signals[operation.inputs[0]], shift))
                else:
                    found = operation(signals)
                signals.append(Signal(found[0].mid(), found[1].mid(), arb(found[2]).mid(), gains=found.gains))
            runs.append(_readings(program, signals, steps))
        return Passage(list(steps.values()), runs[0], list(map(errors_between, *runs)))


def _require_even_positions(network: layers.Layer) -> None:
    """After dropout the positions differ, and what a pool then makes of them depends on their number."""
    is_noisy = False
    for part in network.parts():
        for layer in (*part.parts(), *part.parts()) if isinstance(part, layers.repeat) else (part,):
            is_noisy |= isinstance(layer, layers.dropout) and has_dropout(layer)
            if is_noisy and isinstance(layer, layers.Mixing) and not layer.moves_together:
                fault = f"what {type(layer).__name__}() does after dropout() depends on the number of positions"
                raise InputError("shape", f"{fault}; give inputs with {arg.input_file}")


def _readings(program: list[Operation], signals: list[Signal], steps: Iterable[int]) -> list[Reading]:
    gradients = [ZERO] * len(program) + [arb(1)]
    for index in range(len(program), 0, -1):
        for source, gain in zip(program[index - 1].inputs, signals[index].gains, strict=True):
            if not (gain == 0 or gradients[index] == 0):  # 0·∞ is 0: a layer without weights passes nothing back.
                gradients[source] = (gradients[source] + gain * gradients[index]).mid()
    readings = []
    for index in steps:
        variance = wide(signals[index].variance)
        correlation = (signals[index].covariance / variance).mid() if 0 < variance < INFINITY else UNDEFINED
        readings.append(Reading(variance, correlation, wide(gradients[index])))
    return readings


class _Averages:
    """An activation's `Means` at a signal of any size. A `shift` of 1 moves each by its error."""

    def __init__(self, dual: Dual) -> None:
        self._dual, self._means, self._gaps = dual, dual.wide_means(), GapMap(dual)
        structure = dual.activation.structure
        self._parity, self._is_homogeneous = structure.parity, structure.homogeneous is not None
        self._slope = structure.slopes and wide_constant(structure.slopes.second_moment)
        self._mean_at = cache(lambda variance: float(dual.mean(MEAN, variance)))

    def __call__(self, signal: Signal, shift: int) -> Means:
        variance = wide(signal.variance)
        if not variance.is_finite() and self._slope is None:
            return Means(variance, UNDEFINED, UNDEFINED, UNDEFINED)
        if self._slope is not None:
            square, slope = (self._slope * variance).mid(), self._slope
        else:
            second, _, steepness, _ = self._means(variance.max(ZERO).mid())
            square, slope = (
                (each.mid() + shift * each.rad()).mid() if each.is_finite() else each for each in (second, steepness)
            )
        if not square.is_finite():
            return Means(square, UNDEFINED, UNDEFINED, slope)
        if not (variance > 0 and square > 0):
            return Means(square, square, self._mean(variance, shift), slope)
        correlation = self._correlation(
            variance, (signal.covariance / variance).mid(), slope * variance / square, shift
        )
        return Means(square, square * correlation, self._mean(variance, shift), slope)

    def _correlation(self, variance: arb, correlation: arb, slope: arb, shift: int) -> arb:
        if self._parity and correlation < 0:
            return self._parity * self._correlation(variance, -correlation, slope, shift)
        if self._parity < 0 and correlation.is_zero():
            return ZERO
        gap = 1 - correlation
        if gap < _EQUAL:
            return arb(1)
        if gap < _LINEAR and gap * slope < _LINEAR:
            return 1 - gap * slope
        place = self._within_doubles(variance)
        if not (place and gap.is_finite()):
            return UNDEFINED
        try:
            found, error = self._gaps(place, float(gap) if gap <= 1 else -max(float(2 - gap), 0.0))
        except UndecidedError:
            return UNDEFINED
        return 1 - arb(found) + shift * min(error * math.sqrt(found), found / 2)

    def _within_doubles(self, variance: arb) -> float | None:
        """A variance with the same map of the correlation."""
        if self._is_homogeneous:
            return 1.0
        if not 1 / FAR < variance < FAR and self._dual.power_law(side := 1 if variance > 1 else -1):
            return float(FAR**side)
        return float(variance) if 1e-300 < variance < 1e300 else None

    def _mean(self, variance: arb, shift: int) -> arb:
        if self._parity < 0:
            return ZERO
        if variance > 0 and not 1 / FAR < variance < FAR and (law := self._dual.power_law(1 if variance > 1 else -1)):
            mean = float(law.values[0]) * (variance / law.start) ** arb(float(law.powers[0]))
        else:
            mean = arb(self._mean_at(max(float(variance), 0.0))) if variance < 1e300 else UNDEFINED
        return (mean * (1 - shift * arb(self._dual.error))).mid()
