"""Where two signals meet: sums, products and concatenations."""

import math

import numpy as np
from torch import Tensor

from eftsym.network import layers, sampled_layers
from eftsym.torch._reader import layouts
from eftsym.torch._reader.constants import scaled
from eftsym.torch._reader.steps import NoRuleError, Step
from eftsym.torch._reader.tape import Call, Signal, Tape, mean_square, rounded


def binary(tape: Tape, call: Call) -> None:
    if call.name not in ("add", "sub", "mul"):
        raise NoRuleError("of two signals")
    tensors = call["self"], call["other"]
    _settle_like_partner(tape, *tensors)
    _settle_like_partner(tape, *tensors[::-1])
    first, second = (layouts.whole(tape, tape.signal(each)) for each in tensors)
    factor = call.arguments.get("alpha", 1) * (-1 if call.name == "sub" else 1)
    second = Signal(scaled(tape, second.step, factor), second.indices)
    joined(tape, call.output, layers.multiply if call.name == "mul" else layers.add, first, second)


def _settle_like_partner(tape: Tape, tensor: Tensor, partner: Tensor) -> None:
    own, other = tape.signal(tensor), tape.signal(partner)
    if own.step.space.loose is None:
        return
    if other.step.space.loose is not None or own.indices.shape != other.indices.shape:
        layouts.by_points(tape, tensor, -1)
    else:
        rows = layouts.in_order(other := layouts.whole(tape, other), own.indices)
        layouts.arrange(tape, own.step, rows.reshape(-1, other.step.space.channels))


def joined(tape: Tape, output: Tensor, kind: type[layers.Join], *signals: Signal) -> None:
    if any(getattr(each.step.detail, "is_reduced", False) for each in signals):
        raise NoRuleError("of a signal and a mean or the like of another")
    if (
        signals[0].step.space.size == signals[1].step.space.size
        and len({each.step.space.points for each in signals}) > 1
    ):
        signals = tuple(
            Signal(layouts.flattened(tape, step) if step.space.shape else step, index) for step, index in signals
        )
    main = max(signals, key=lambda each: each.step.space.points)
    space, index = main.step.space, np.broadcast_to(main.indices, output.shape)
    steps = []
    for step, own in signals:
        share = space.points // step.space.points
        if step.space.channels != space.channels or share not in (1, space.points):
            raise NoRuleError("of signals with other positions or channels")
        if own is not main.indices and (own // space.channels != index // (space.channels * share)).any():
            raise NoRuleError("of signals whose positions are in another order")
        steps.append(layouts.shaped(tape, step, space.shape if share == 1 else ()))
    if index.size != space.size:
        raise NoRuleError("of each entry of a signal with several of another")
    layer = kind(layers.identity(), layers.identity())
    tape.write(output, tape.add(Step(space.like(), tuple(steps), layer)), index)


def concatenation(tape: Tape, call: Call, tensors: list[Tensor]) -> None:
    axis = call["dim"] % call.output.ndim
    if not tape.is_signal(tensors[0]):
        _class_token(tape, call, tensors, axis)
        return
    signals = [layouts.by_points(tape, each, axis) for each in tensors]
    if not all(np.array_equal(each.indices, signals[0].indices) for each in signals):
        raise NoRuleError("of signals with other positions")
    step = _side_by_side(tape, tuple(layouts.shaped(tape, each.step, signals[0].step.space.shape) for each in signals))
    tape.write(call.output, step, layouts.placed(signals[0].indices, step.space.channels, axis))


def _side_by_side(tape: Tape, steps: tuple[Step, ...]) -> Step:
    """A DenseNet joins the same list again with one more, and that counts as the last join and that one."""
    known = steps[0].derived
    if steps not in known:
        inputs = (known[steps[:-1]], steps[-1]) if steps[:-1] in known else steps
        widths = [each.space.channels for each in inputs]
        layer = concat_of([layers.identity()] * len(inputs), widths)
        known[steps] = tape.add(Step(steps[0].space.like(channels=sum(widths)), inputs, layer))
    return known[steps]


def concat_of(branches: list[layers.Layer], widths: list[int]) -> layers.concat:
    unit = math.gcd(*widths)
    return layers.concat(*branches, widths=None if len(set(widths)) == 1 else tuple(each // unit for each in widths))


def _class_token(tape: Tape, call: Call, tensors: list[Tensor], axis: int) -> None:
    *tokens, last = tensors
    origin = tape.shadows.origin(*tokens)
    if any(map(tape.is_signal, tokens)) or origin.of_inputs or origin.is_random:
        raise NoRuleError("of a signal with constants")
    step, index = layouts.settled(tape, last, -1)
    space, count = step.space, sum(each.shape[axis] for each in tokens)
    if layouts.spread(Signal(step, index), [axis]) != (1, space.points, 1) or index.size != space.size:
        tape.doubts_axis |= last.shape[axis] == space.examples
        raise NoRuleError("of a signal with constants")
    variance = sum(mean_square(each) * each.shape[axis] for each in tokens) / count
    slots = {"shift": tape.slot(tokens[0])}
    step = tape.then(step, sampled_layers.class_token(rounded(variance), count), slots=slots)
    examples, channels = np.divmod(index.take([0], axis), space.points * space.channels)
    points = np.arange(count + space.points).reshape(-1, *[1] * (index.ndim - 1 - axis))
    tape.write(call.output, step, (examples * step.space.points + points) * space.channels + channels % space.channels)
