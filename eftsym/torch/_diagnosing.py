"""Sets each module's measurement beside its prediction."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from torch import nn

from eftsym.core.errors import InputError
from eftsym.network import sampled_layers
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.channels.runs import RUNS, Statistics, mean_and_error
from eftsym.theory.signal.channels.sizes import Size
from eftsym.torch._causes import causes
from eftsym.torch._diagnosis import SHOWN_ERROR, Diagnosis, LayerDiagnosis, Values, known
from eftsym.torch._measuring import measurements, observed
from eftsym.torch._predicting import Predictions, predictions
from eftsym.torch._reader.nesting import network_of
from eftsym.torch._reader.reading import Output, Reading, reading_of
from eftsym.torch._reader.steps import Step
from eftsym.torch._structure import owner_of
from eftsym.torch._symptoms import Row, symptoms

_MEANINGS = (
    "The variance is the output's mean square. The correlation is between the positions of one example, or between "
    "examples where there are none. The gradient is its squared norm, over that of white noise at the model's output."
)
_UNMEASURED = Values(None, None, None)
_UNCALLED = (
    "Some weights are used without a call to their module, as in a traced or exported model. Only the variance is "
    "measured there, and the findings take the rest from the prediction."
)
_MOST_UNKNOWN = 5


def diagnosis_of(model: nn.Module, inputs: Any, seed: int) -> Diagnosis:
    with reading_of(model, inputs, seed, observed) as reading:
        measured = measurements(reading)
    wanted = {each.step for each in reading.outputs if each.step} | {step for step in reading.steps if step.slots}
    predicted = predictions(reading, wanted | {part for step in wanted for part in step.parts}, seed)
    rows = [
        Row(_layer(reading, predicted, output, statistics), output.step)
        for output, statistics in zip(reading.outputs, measured, strict=True)
        if _is_listed(reading, output)
    ]
    rows = _with_uncalled(reading, predicted, rows)
    trunk, network = _trunk(reading, rows), None
    with suppress(InputError):
        network = str(network_of(reading))
    judged = [_filled(row) for row in rows]
    judged_trunk = _trunk(reading, judged)
    findings = (*symptoms(reading, judged, judged_trunk), *causes(reading), *_unknown(reading, predicted))
    how = [_how_sampled(predicted.size)] if predicted.size else []
    mode = f"The model ran once, in {'training' if model.training else 'evaluation'} mode. {_MEANINGS}"
    notes = (*reading.tape.notes, *[_UNCALLED] * (judged_trunk != trunk), mode, *how)
    layers = tuple(row.layer for row in rows)
    return Diagnosis(type(model).__name__, layers, findings, notes, network, tuple(row.layer for row in trunk))


def _filled(row: Row) -> Row:
    """A module that was not called is judged by its prediction."""
    measured, predicted = row.layer.measured, row.layer.predicted
    if row.is_called or predicted is None or measured.gradient is not None:
        return row
    return row._replace(layer=replace(row.layer, measured=replace(predicted, variance=measured.variance)))


def _how_sampled(size: Size) -> str:
    return (
        f"Predictions are sampled at infinite width, in {RUNS} runs of {size.channels:,} channels on {size.examples:,} "
        f"of the examples. A standard error is shown, as ±, from {SHOWN_ERROR:.0%} on."
    )


def _is_listed(reading: Reading, output: Output) -> bool:
    """A module without weights is left out if it gives a constant, or only a part of a formula or of attention."""
    if not output.name or next(reading.modules[output.name].parameters(), None) is not None:
        return True
    return output.step in reading.dominators


def _correlation(statistics: Statistics, has_positions: bool) -> Any:
    return statistics.position_cosine if has_positions else statistics.example_correlation


def _layer(reading: Reading, predicted: Predictions, output: Output, statistics: Statistics) -> LayerDiagnosis:
    has_positions = not math.isnan(statistics.position_correlation)
    variance = math.inf if math.isnan(statistics.variance) else statistics.variance
    measured = Values(variance, known(_correlation(statistics, has_positions)), known(statistics.gradient))
    kind = type(reading.modules[output.name]).__name__
    found = _prediction(reading, predicted, output.step) if output.step else _of_constant(reading, predicted, output)
    return LayerDiagnosis(output.name, kind, measured, *found)


def _prediction(reading: Reading, predicted: Predictions, step: Step) -> tuple[Values | None, str | None]:
    if step not in predicted.samples:
        return None, predicted.reasons.get(step, "it is a part of a larger formula")
    values = _values(predicted.samples[step], step.space.points > 1)
    if values.variance is None or math.isinf(values.variance):
        return None, "the predicted variance is past the range of doubles"
    if values.gradient is not None:
        return values, None
    later = predicted.reasons.get(reading.end)
    return (
        values,
        f"the gradient has no prediction, since {later}" if later else "the model's output does not depend on it",
    )


def _values(samples: Array, has_positions: bool) -> Values:
    means, errors = (Statistics(*each) for each in mean_and_error(samples))
    columns = ((each.variance, _correlation(each, has_positions), each.gradient) for each in (means, errors))
    return Values(*(known(value) for column in columns for value in column))


def _of_constant(reading: Reading, predicted: Predictions, output: Output) -> tuple[Values | None, str | None]:
    """Learned positions and the like, which are added to the signal."""
    steps = [step for step in reading.steps if (slot := step.slots.get("shift")) and slot.sources == output.parameters]
    shared = sum(float(step.layer.cb) for step in steps if isinstance(step.layer, sampled_layers.bias))
    own = sum(float(step.layer.cw) for step in steps if isinstance(step.layer, sampled_layers.position_embedding))
    if not (shared or own):
        return None, "its output does not come from the model's main input"
    values, reason = _prediction(reading, predicted, steps[-1])
    changes = {"variance": shared + own, "correlation": shared / (shared + own)}
    return values and replace(values, **changes, variance_error=0.0, correlation_error=0.0), reason


def _with_uncalled(reading: Reading, predicted: Predictions, rows: list[Row]) -> list[Row]:
    """A module's weights may be used without a call to it, as `out_proj` of `nn.MultiheadAttention` is."""
    called, rows = {row.layer.name for row in rows}, list(rows)
    steps = {owner_of(step): step for step in reversed(reading.steps) if step.slots.keys() & {"weight", "modes"}}
    for name, module in reading.model.named_modules():
        if name in called or next(module.parameters(recurse=False), None) is None:
            continue
        kind, step = type(module).__name__, steps.get(name)
        if step is None:
            rows.insert(-1, Row(LayerDiagnosis(name, kind, _UNMEASURED, None, "the model does not call it"), None))
            continue
        same = next((row.layer.measured for row in rows if row.step is step), Values(step.mean_square, None, None))
        place = next(
            at for at, row in enumerate(rows) if row is rows[-1] or (row.step and row.step.number >= step.number)
        )
        rows.insert(place, Row(LayerDiagnosis(name, kind, same, *_prediction(reading, predicted, step)), step, False))
    return rows


def _trunk(reading: Reading, rows: list[Row]) -> list[Row]:
    """Of the modules that end at one step, a numbered block says the most, and else the innermost."""
    found: dict[Step | None, Row] = {}
    for row in rows:
        before = found.get(row.step)
        if before is None or (_is_numbered(row) and not _is_numbered(before)):
            found[row.step] = row
    return [found[step] for step in reading.trunk if step in found]


def _is_numbered(row: Row) -> bool:
    return row.layer.name.rpartition(".")[2].isdigit()


def _unknown(reading: Reading, predicted: Predictions) -> Iterator[str]:
    faults = reading.faults(reading.steps)
    if not faults and predicted.size is None:
        yield from (f"Nothing is predicted: {reason}." for reason in dict.fromkeys(predicted.reasons.values()))
    for fault in faults[:_MOST_UNKNOWN]:
        yield f"{fault[0].upper()}{fault[1:]}. Past it there are measurements, and no predictions."
    if left := len(faults[_MOST_UNKNOWN:]):
        yield f"More kinds of operations with no rule come later: {left}."
