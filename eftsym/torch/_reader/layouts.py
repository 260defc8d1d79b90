"""A tensor as the whole of one step, whatever views, slices and copies lie between them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from eftsym.core import limits
from eftsym.network import layers, sampled_layers
from eftsym.network.layers import Layer
from eftsym.network.windows import Shape
from eftsym.torch._reader.steps import Index, NoRuleError, Slot, Space, Step, ancestry
from eftsym.torch._reader.tape import Signal, Tape, mean_square, rounded

WEIGHTED = layers.dense | layers.conv | sampled_layers.conv_transpose


def whole(tape: Tape, signal: Signal) -> Signal:
    """If it is a slice, then as a step of its own: some outputs of weights, or one position."""
    (step, index), space = signal, signal.step.space
    if index.size >= space.size and index.max() == space.size - 1 and index.min() == 0:
        return signal
    if space.loose is not None:
        return signal
    points, channels = np.divmod(index, space.channels)
    kept = _distinct(channels, space.channels)
    step, points = _at_points(tape, of_channels(tape, step, kept), points)
    return Signal(step, points * len(kept) + np.searchsorted(kept, channels))


def by_points(tape: Tape, tensor: Tensor, axis: int, may_be_padded: bool = False) -> Signal:
    """For an operation that takes this axis as the channels. The index lacks it, and counts examples and positions."""
    step, index = tape.signal(tensor, may_be_padded)
    index = np.moveaxis(index, axis, -1)
    is_inside = index[..., 0] >= 0
    rows = index.reshape(-1, index.shape[-1]) if is_inside.all() else index[is_inside]
    if step.space.loose is not None:
        arrange(tape, step, rows)
        return by_points(tape, tensor, axis, may_be_padded)
    space, offsets = step.space, rows[0] - rows[0].min()
    if rows.min() < 0 or not np.array_equal(
        rows - rows.min(axis=1, keepdims=True), np.broadcast_to(offsets, rows.shape)
    ):
        raise NoRuleError("on a signal whose positions and channels are interleaved")
    if space.points > 1 and len(np.unique(offsets)) == space.points * space.channels == offsets.max() + 1:
        step, space = flattened(tape, step), Space(space.examples, (), len(offsets))
    channels = rows[0] - rows[0].min() // space.channels * space.channels
    if channels.max() >= space.channels:
        tape.doubts_axis |= bool(offsets.max() >= space.points * space.channels)
        raise NoRuleError("across positions or examples")
    starts = rows[:, 0] % space.channels
    if (starts != starts[0]).any():
        if space.points > 1:
            raise NoRuleError("on groups of channels, as if they were positions")
        return _unflattened(tape, step, index, is_inside, rows)
    step, points = _at_points(tape, of_channels(tape, step, np.unique(channels)), rows[:, 0] // space.channels)
    return Signal(step, _among(is_inside, points))


def placed(points: Index, channels: int, axis: int = -1) -> Index:
    """The index of an output that has so many channels at each of these points."""
    return np.moveaxis(points[..., None] * channels + np.arange(channels), -1, axis)


def _among(is_inside: NDArray[np.bool_], points: Index) -> Index:
    found = np.full(is_inside.shape, -1)
    found[is_inside] = points
    return found


def _distinct(values: Index, count: int) -> Index:
    return np.flatnonzero(np.bincount(values.ravel(), minlength=count))


def _derived(tape: Tape, step: Step, layer: Layer, channels: int | None = None) -> Step:
    if (layer, channels) not in step.derived:
        step.derived[layer, channels] = tape.then(step, layer, channels)
    return step.derived[layer, channels]


def flattened(tape: Tape, step: Step) -> Step:
    """Its entries keep their numbers."""
    return _derived(tape, step, layers.flatten(), step.space.points * step.space.channels)


def shaped(tape: Tape, step: Step, shape: Shape) -> Step:
    """With as many positions, in this shape. Its entries keep their numbers."""
    if step.space.shape == shape:
        return step
    if len(shape) > limits.POSITION_AXES:
        raise NoRuleError(f"on more than {limits.POSITION_AXES} axes of positions")
    earlier = list(tape.steps.values())
    if len(step.space.shape) == 1 and not any(isinstance(each.layer, layers.Mixing) for each in earlier):
        # No layer has yet cared how the positions lie, so the input may have had this shape.
        for space in {each.space for each in earlier if each.space.shape == step.space.shape}:
            space.shape = shape
        return step
    return _derived(tape, step, sampled_layers.reshape(shape) if shape else layers.flatten())


def _unflattened(tape: Tape, step: Step, index: Index, is_inside: NDArray[np.bool_], rows: Index) -> Signal:
    """The channels of a signal without positions, dealt out among some."""
    space, count = step.space, len(rows) // step.space.examples
    examples = rows[:, 0] // space.channels
    if rows.size != space.size or not np.array_equal(examples, np.arange(len(rows)) // count):
        raise NoRuleError("on some groups of channels")
    shape = index.shape[1:-1] if is_inside.all() and len(index) == space.examples else (count,)
    step = _derived(tape, step, sampled_layers.reshape(shape), rows.shape[1])
    return Signal(step, _among(is_inside, np.arange(len(rows))))


def _at_points(tape: Tape, step: Step, points: Index) -> Signal:
    space = step.space
    used = _distinct(points, space.examples * space.points)
    if len(used) == space.examples * space.points:
        return Signal(step, points)
    examples, positions = np.divmod(used, space.points)
    if not np.array_equal(examples, np.arange(space.examples)):
        tape.doubts_axis |= len(used) == space.points
        raise NoRuleError("on only some of the positions or examples")
    position = int(positions.min())
    if positions.max() > position:  # As the last token before the padding. No example is padded at the earliest.
        tape.note_likeness("each example gives another position, and that is read as the earliest of them.")
    layer = sampled_layers.take(-1 if position == space.points - 1 else position)
    return Signal(_derived(tape, step, layer), points // space.points)


def of_channels(tape: Tape, step: Step, channels: Index) -> Step:
    """Some outputs of fused weights are weights of their own, with their own variance."""
    if len(channels) == step.space.channels:
        return step
    if not isinstance(step.layer, layers.dense | layers.conv):
        raise NoRuleError("on some channels of a signal that does not come straight from weights")
    if (key := channels.tobytes()) not in step.derived:
        slots = {role: replace(slot, rows=channels) for role, slot in step.slots.items()}
        layer = replace(step.layer, **variances(slots, step.fan_in))
        part = Step(step.space.like(channels=len(channels)), step.inputs, layer, step.module, None, slots, step.fan_in)
        step.derived[key] = tape.add(part)
        step.parts.append(part)
    return step.derived[key]


def variances(slots: dict[str, Slot], fan_in: float) -> dict[str, Any]:
    bias = mean_square(slots["bias"].values) if "bias" in slots else 0
    return {"cw": rounded(fan_in * mean_square(slots["weight"].values)), "cb": rounded(bias, "biases")}


def arrange(tape: Tape, step: Step, rows: Index) -> None:
    """Settles a loose space, from the channels of each point. It also makes the first input to be used the input."""
    space, axis, shape = step.space, tape.example_axis, step.space.loose or ()
    rows = rows[np.unique(rows[:, 0], return_index=True)[1]]  # Padding may repeat points.
    if axis is not None and axis < len(shape) and shape[axis] == tape.examples:
        examples = rows // math.prod(shape[axis + 1 :]) % tape.examples
        others = shape[:axis] + shape[axis + 1 :]
    else:  # An unknown operation has moved the axes. The examples most likely still come first.
        examples, others = rows * tape.examples // math.prod(shape), ()
    counts = np.bincount(examples[:, 0], minlength=tape.examples)
    if (examples != examples[:, :1]).any() or (counts != counts[0]).any():
        tape.doubts_axis = True
        raise NoRuleError("across examples")
    rows = rows[np.lexsort((rows[:, 0], examples[:, 0]))]
    count, channels = int(counts[0]), rows.shape[1]
    fitting = (each for each in (others[:-1], others[1:], others) if math.prod(each) == count)
    is_last = channels == 1 or rows[0, 1] - rows[0, 0] == 1
    positions = next(fitting, (count,)) if is_last else others[1:] if math.prod(others[1:]) == count else (count,)
    table = np.full(math.prod(shape), -1)
    table[rows.ravel()] = np.arange(rows.size)
    space.examples, space.channels, space.loose, space.table = tape.examples, channels, None, table
    space.shape = () if count == 1 else positions if len(positions) <= limits.POSITION_AXES else (count,)
    source = next(each for each in ancestry([step]) if each.space is space)
    if source.fault is None and tape.input is not None:
        source.fault = "the model has a second input that passes through weights, and a network has one"
    elif source.fault is None:
        tape.input, tape.input_values = source, source.detail[rows]


def spread(signal: Signal, axes: list[int]) -> tuple[int, int, int]:
    """How many examples, positions and channels lie along these axes."""
    space, index = signal.step.space, signal.indices
    along = index[tuple(slice(None) if axis in axes else 0 for axis in range(index.ndim))]
    examples, points, channels = (len(np.unique(each)) for each in space.split(along))
    return examples, points, channels


def settled(tape: Tape, tensor: Tensor, channel_axis: int) -> Signal:
    """The whole signal. If it is loose, that axis is taken for its channels."""
    if tape.signal(tensor).step.space.loose is not None:
        by_points(tape, tensor, channel_axis)
    return whole(tape, tape.signal(tensor))


def in_order(signal: Signal, values: np.ndarray) -> np.ndarray:
    """Values that go with its entries, in the shape (examples, points, channels)."""
    space = signal.step.space
    found = np.zeros(space.size, values.dtype)
    found[signal.indices] = values
    return found.reshape(space.examples, space.points, space.channels)
