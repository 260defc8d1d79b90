"""Findings from the measurements: where a signal or a gradient is lost, and where the model leaves its theory."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eftsym.network import layers
from eftsym.theory.signal.channels.runs import statistics
from eftsym.torch._diagnosis import LayerDiagnosis
from eftsym.torch._reader.reading import Reading
from eftsym.torch._reader.steps import Step
from eftsym.torch._structure import has_matrix, pooling_after

_EXPLODED, _DEAD = 500.0, 1e-4
"""Factors on a squared size."""
_COLLAPSED, _APART = 0.95, 0.9
_DEPARTED = 1.5
_FEWEST_CHANNELS = 16
_NOISE_OF_A_LAYER = 5.0
"""Width × the relative variance of a layer's mean square between draws, as for ReLU."""
_NOISE_OF_FEW_DRAWS = 0.01
"""A mask with more noise than this has so few entries that all may be 0."""


class Row(NamedTuple):
    layer: LayerDiagnosis
    step: Step | None
    is_called: bool = True


def symptoms(reading: Reading, rows: list[Row], trunk: list[Row]) -> Iterator[str]:
    """`trunk` has the rows that the whole signal passes."""
    if broken := next((row for row in rows if row.layer.measured.variance == math.inf), None):
        yield f"The signal explodes: the output of {_named(reading, broken)} is the first to hold NaN or infinity."
        return
    # Where the reader has lost the way, the innermost modules come in the signal's order too.
    leaves = [row for row in rows if row.step and not list(reading.modules[row.layer.name].children())]
    leaves = [row for row in leaves if getattr(row.step and row.step.layer, "cw", 1)]  # Zero weights are meant.
    way = trunk if len(trunk) > 2 else leaves or trunk
    if "softmax" in (reading.end.fault or ""):  # Probabilities are small by nature, and so is their slope.
        way = [row for row in way if row.step is not reading.end] or way
    yield from _signal(reading, way)
    yield from _gradient(reading, way)
    yield from _collapse(reading, way)
    yield from _departure(reading, rows)


def _named(reading: Reading, row: Row) -> str:
    return reading.named(row.layer.name) if row.layer.name else "the model's output"


def _signal(reading: Reading, way: list[Row]) -> Iterator[str]:
    sizes = np.array([row.layer.measured.variance for row in way], dtype=float)
    start = reading.steps[0].mean_square if reading.steps[0].mean_square > 0 else sizes[0]
    # Small embeddings that grow towards 1 are usual, and so are large inputs that a norm brings down to 1.
    for fate, is_lost in (
        ("explodes", sizes > _EXPLODED * max(start, 1)),
        ("dies", sizes < _DEAD * min(start or 1, 1)),
    ):
        if is_lost.any() and (fate == "explodes" or is_lost[-1] or is_lost.sum() > 3):
            at, worst = int(is_lost.argmax()), int(sizes.argmax() if fate == "explodes" else sizes.argmin())
            further = f", and {sizes[worst]:.3g} at {_named(reading, way[worst])}" * (worst != at)
            yield (
                f"The signal {fate} at {_named(reading, way[at])}: its variance is {start:.3g} at the start, "
                f"{sizes[at]:.3g} there{further}."
            )


def _gradient(reading: Reading, way: list[Row]) -> Iterator[str]:
    way = [row for row in way if row.layer.measured.gradient is not None][::-1]
    if not way:
        yield "No gradient comes back from the model's output, as if it were detached or behind a reentrant checkpoint."
        return
    gradients, sizes = np.array([(row.layer.measured.gradient, row.layer.measured.variance) for row in way]).T
    start = gradients[0] if way[0].step is not reading.end and "softmax" in (reading.end.fault or "") else 1
    pooling = np.array([pooling_after(reading, row.step) if row.step else 1 for row in way])
    # A norm of a small signal makes its gradient large, and that does no harm unless their product is large too.
    is_large = gradients * np.minimum(sizes / min(sizes[0] or 1, 1), 1) > _EXPLODED
    for fate, is_lost in (("explodes", is_large), ("dies", gradients * pooling < _DEAD * start)):
        if is_lost.any():
            at, worst = int(is_lost.argmax()), int(gradients.argmax() if fate == "explodes" else gradients.argmin())
            further = f", and {gradients[worst]:.3g} times at {_named(reading, way[worst])}" * (worst != at)
            yield (
                f"The gradient {fate} on its way back, from {_named(reading, way[at])} on: its squared norm is "
                f"{gradients[at]:.3g} times the output's there{further}."
            )


def _collapse(reading: Reading, way: list[Row]) -> Iterator[str]:
    for has_positions in (True, False):
        rows = [
            (row, row.layer.measured.correlation)
            for row in way
            if row.step and row.step.space.loose is None and row.layer.measured.correlation is not None
            if (row.step.space.points > 1) == has_positions and row.step.space.channels >= _FEWEST_CHANNELS
        ]
        if len(rows) < 2 or min(rows[-1][1], rows[-2][1]) <= _COLLAPSED:
            continue
        start = rows[0][1] if rows[0][1] < _APART else _input_correlation(reading, has_positions)
        if start < _APART:
            at = 1 + max((at for at, (_, correlation) in enumerate(rows) if correlation <= _COLLAPSED), default=-1)
            attends = any(isinstance(step.layer, layers.attention) for step in reading.path)
            what = ("tokens" if attends else "positions") if has_positions else "examples"
            yield (
                f"The {what} collapse at {_named(reading, rows[at][0])}: their correlation starts at "
                f"{start:z.2f}, is above {_COLLAPSED} from there on, and ends at {rows[-1][1]:.4f}. "
                "Later layers can hardly tell them apart."
            )
            return


def _input_correlation(reading: Reading, has_positions: bool) -> float:
    """Token ids, and a few coordinates, have none that could be compared with a layer's."""
    if reading.tape.input is None or reading.tape.input.space.channels < _FEWEST_CHANNELS:
        return math.nan
    found = statistics(reading.inputs)
    return found.position_cosine if has_positions else found.example_correlation


def _departure(reading: Reading, rows: list[Row]) -> Iterator[str]:
    """Beyond what chance does at the model's widths, which adds up along the way."""
    noise: dict[Step | None, float] = {}
    for step in reading.steps:
        own = _NOISE_OF_A_LAYER / step.space.channels * has_matrix(step) + step.noise
        noise[step] = own + sum(noise[each] for each in step.inputs) / max(len(step.inputs), 1)
    total = noise[reading.end]
    may_drop_all = any(step.noise > _NOISE_OF_FEW_DRAWS for step in reading.steps)
    for column, order in (("variance", rows), ("gradient", rows[::-1])):
        found = []
        for row in order:
            measured, predicted = (getattr(each, column, None) for each in (row.layer.measured, row.layer.predicted))
            if row.step is None or measured is None or not predicted or row.step.space.channels < _FEWEST_CHANNELS:
                continue
            chance = (noise[row.step] if column == "variance" else total) + (
                getattr(row.layer.predicted, f"{column}_error") / predicted
            ) ** 2
            allowed = math.log(_DEPARTED) + 3 * math.sqrt(chance) + chance / 2
            if abs(math.log(measured / predicted)) > allowed if measured else not may_drop_all:
                found.append((row, measured, predicted))
        if found:
            row, measured, predicted = found[0]
            others = f", and so it does at {len(found) - 1} more modules" * (len(found) > 1)
            yield (
                f"The model departs from its theory at {_named(reading, row)}: the {column} is {measured:.3g}, and "
                f"{predicted:.3g} is predicted{others}. The theory is for independent random weights; trained or "
                "shared ones, a stopped gradient, or the limits of the number type can do this."
            )
            return
