"""Matrices, convolutions and embeddings."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from eftsym.core.errors import InputError
from eftsym.network import layers, sampled_layers
from eftsym.network.windows import PADDED, Shape, Sliding, shape_after, taps
from eftsym.torch._reader import layouts
from eftsym.torch._reader.constants import scaled
from eftsym.torch._reader.steps import Index, NoRuleError, Slot, Step
from eftsym.torch._reader.tape import Call, Tape, as_array, mean_square, rounded

_WIDE_GROUP = 32
"""A group of so many channels is as good as all."""


def product(tape: Tape, call: Call, first: Tensor, second: Tensor) -> None:
    """Of a signal and a matrix, on either side."""
    is_left = tape.is_signal(first)
    signal, matrix = (first, second.mT) if is_left else (second, first)
    if matrix.ndim == 3:
        if len(matrix) > 1 and matrix.stride(0) and not (matrix == matrix[0]).all():
            raise NoRuleError("with other weights for each position, head or example")
        matrix = matrix[0]
    step, points = layouts.by_points(tape, signal, -1 if is_left else -2)
    slots = {"weight": tape.slot(matrix)}
    if call.name in ("addmm", "baddbmm") and call["beta"]:
        bias = call["self"]
        if tape.is_signal(bias) or bias.numel() != len(matrix) or call["alpha"] != call["beta"]:
            raise NoRuleError("that adds more than a bias")
        slots["bias"] = tape.slot(bias.reshape(-1))
    step = _weighted(tape, step, layers.dense(), slots, matrix.shape[1], len(matrix))
    step = scaled(tape, step, call.arguments.get("alpha", 1))
    tape.write(call.output, step, layouts.placed(points, len(matrix), -1 if is_left else -2))


def _weighted(tape: Tape, step: Step, layer: Any, slots: dict[str, Slot], fan_in: float, channels: int) -> Step:
    return tape.then(step, replace(layer, **layouts.variances(slots, fan_in)), channels, slots=slots, fan_in=fan_in)


def fan_in_of(call: Call) -> float:
    """Of a convolution. A transposed one spreads its taps over a stride of outputs."""
    size = call["weight"].shape[2:]
    spread = math.prod(_each(call["stride"], len(size))) if call["transposed"] else 1
    return call["input"].shape[1] // call["groups"] * math.prod(size) / spread


def convolution(tape: Tape, call: Call) -> None:
    weight, groups, channels = call["weight"], call["groups"], call.output.shape[1]
    if tape.is_signal(weight):
        raise NoRuleError("with weights that depend on the signal")
    step, points = layouts.by_points(tape, call["input"], 1, may_be_padded=True)
    slots = {role: tape.slot(call[role]) for role in ("weight", "bias") if call[role] is not None}
    size, group = tuple(weight.shape[2:]), call["input"].shape[1] // groups
    stride, padding, dilation, extra = (
        _each(call[name], len(size)) for name in ("stride", "padding", "dilation", "output_padding")
    )
    fan_in = fan_in_of(call)
    common = {"dilation": brief(dilation), "group_size": group if groups > 1 and group < _WIDE_GROUP else None}
    if set(size + stride) == {1} and not any(padding) and points.min() >= 0 and not common["group_size"]:
        if call["transposed"]:
            slots["weight"] = replace(slots["weight"], view=slots["weight"].view.transpose(0, 1))
        step = _weighted(tape, step, layers.dense(), slots, fan_in, channels)
        tape.write(call.output, step, layouts.placed(points, channels, 1))
        return
    layer: Any
    if call["transposed"]:
        step = on_grid(tape, step, points)
        layer = sampled_layers.conv_transpose(brief(size), brief(stride), brief(padding), brief(extra), **common)
    else:
        layer = layers.conv(brief(size), brief(stride), brief(padding), **common)
        step, layer = sliding(tape, step, points, layer, tuple(call.output.shape[2:]))
    write_grid(tape, call.output, _weighted(tape, step, layer, slots, fan_in, channels))


def _each(values: Any, axes: int) -> tuple[int, ...]:
    return tuple(values) * (axes // len(values))


def brief(values: Any) -> Any:
    """One number, if all are the same."""
    return values[0] if len(set(values)) == 1 else tuple(values)


def on_grid(tape: Tape, step: Step, points: Index) -> Step:
    """The step with the positions that `points`, of the shape (examples, positions…), lays out in their order."""
    if len(points) != step.space.examples or not np.array_equal(points.ravel(), np.arange(points.size)):
        tape.doubts_axis |= len(points) != step.space.examples
        raise NoRuleError("on positions that were reordered, repeated or padded in a way of their own")
    return layouts.shaped(tape, step, points.shape[1:])


def write_grid(tape: Tape, output: Tensor, step: Step) -> None:
    """For an output of the shape (examples, channels, positions…)."""
    points = np.arange(step.space.examples * step.space.points).reshape(-1, *step.space.shape)
    tape.write(output, step, layouts.placed(points, step.space.channels, 1).reshape(output.shape))


def sliding(tape: Tape, step: Step, points: Index, layer: Sliding, outputs: Shape) -> tuple[Step, Sliding]:
    """With the padding under which the layer reads what the real one does, where the model may have padded first."""
    lines = [_line(points[0], axis) for axis in range(points.ndim - 1)]
    shape = tuple(int(line.max()) + 1 for line in lines)
    grid = np.pad(np.arange(math.prod(shape)).reshape(shape), (0, 1), constant_values=PADDED)[np.ix_(*lines)]
    starts = step.space.points * np.arange(len(points)).reshape(-1, *[1] * len(shape))
    is_regular = math.prod(shape) == step.space.points and np.array_equal(
        np.where(grid < 0, grid, grid + starts), points
    )
    step = on_grid(tape, step, np.arange(len(points) * math.prod(shape)).reshape(-1, *shape) if is_regular else -points)
    own = taps(layer, points.shape[1:])
    real = [np.append(line, PADDED)[places] for line, places in zip(lines, own, strict=True)]
    before = tuple(int(np.argmax(line == 0)) for line in lines)
    given = _each(np.atleast_1d(layer.padding).tolist(), len(shape))
    usual = ("same", "valid") if isinstance(layer, layers.conv) else ("valid", "same")
    paddings: list[Any] = [*usual, brief(np.add(before, given).tolist()), "circular"]
    candidates = [each for padding in paddings if _gives(each := replace(layer, padding=padding), shape, outputs)]
    for candidate in candidates:
        found = taps(candidate, shape)
        if all(np.array_equal(ours[: len(theirs)], theirs) for ours, theirs in zip(found, real, strict=True)):
            return step, candidate
    repeats_edges = points[0].size > step.space.points and all(each.min() >= 0 for each in real)
    if repeats_edges and candidates and candidates[-1].padding == "circular":
        tape.note_likeness("padding that reflects or repeats the edge is read as circular.")
        return step, candidates[-1]
    raise NoRuleError("with a padding that is uneven, or more than the window needs")


def _gives(layer: Sliding, shape: Shape, outputs: Shape) -> bool:
    try:
        return shape_after(layer, shape) == outputs
    except InputError:
        return False


def _line(points: Index, axis: int) -> Index:
    """The place along that axis of each slice, counted from 0, and `PADDED` for a slice of zeros."""
    largest = np.moveaxis(points, axis, 0).reshape(points.shape[axis], -1).max(axis=1)
    return np.where(largest < 0, PADDED, np.searchsorted(np.unique(largest[largest >= 0]), largest))


def embedding(tape: Tape, call: Call) -> None:
    """Of the token ids that are the network's input."""
    ids, table = call["indices"], call["weight"]
    source = tape.begin(ids.clone())
    layouts.arrange(tape, source, np.arange(ids.numel())[:, None])
    padding = call["padding_idx"] if call["padding_idx"] >= 0 and not table[call["padding_idx"]].any() else None
    cw = rounded(mean_square(table) * len(table) / max(len(table) - (padding is not None), 1))
    is_met = padding is not None and (as_array(ids) == padding).any()
    layer = sampled_layers.embedding(cw, padding if is_met else None)
    step = tape.then(source, layer, table.shape[1], slots={"weight": tape.slot(table)})
    assert source.space.table is not None
    tape.write(call.output, step, layouts.placed(source.space.table.reshape(ids.shape), table.shape[1]))
