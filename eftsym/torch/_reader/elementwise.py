"""Operations on each entry, and the means and sums from which a model may write a norm."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from eftsym.network import layers
from eftsym.torch._reader import constants, joins, layouts, pools
from eftsym.torch._reader.constants import only_value
from eftsym.torch._reader.formulas import Elementwise, Operation, on_tensors, run_to
from eftsym.torch._reader.norms import written_norm
from eftsym.torch._reader.steps import Index, NoRuleError, Step
from eftsym.torch._reader.tape import Call, Signal, Tape

_UNTAGGED = {
    "log_sigmoid_forward", "_prelu_kernel", "masked_fill", "rsub", "hardswish", "threshold", "softshrink", "mish",
    "hardsigmoid", "celu", "elu", "hardshrink", "softplus", "hardtanh", "leaky_relu", "gelu", "floor_divide",
}  # fmt: skip
"""Elementwise, though not every version of PyTorch tags them so."""
REDUCTIONS = {"mean", "sum", "amax", "max", "var", "std", "var_mean", "std_mean", "linalg_vector_norm"}
_NO_NUMBERS = {"dtype", "layout", "device", "pin_memory", "non_blocking", "memory_format", "out"}


def is_elementwise(call: Call) -> bool:
    return torch.Tag.pointwise in call.operation.tags or call.name in _UNTAGGED


def _detail(step: Step) -> Elementwise:
    return step.detail if isinstance(step.detail, Elementwise) else Elementwise(Operation("", ()), step)


def pointwise(tape: Tape, call: Call) -> None:
    given = {name: value for name, value in call.arguments.items() if name not in _NO_NUMBERS}
    signals = {name: _operand(tape, value) for name, value in given.items() if tape.is_signal(value)}
    if len({_detail(each.step).root for each in signals.values()}) > 1:
        joins.binary(tape, call)
        return
    varying = [name for name, value in given.items() if name not in signals and _is_special(tape, call, value)]
    if varying:
        if len(signals) > 1 or len(varying) > 1:
            raise NoRuleError("with numbers that differ between entries")
        _with_constant(tape, call, next(iter(signals.values())), varying[0], given[varying[0]])
        return
    details = [_detail(each.step) for each in signals.values()]
    spread = next((each.spread for each in details if each.spread), None)
    is_reduced = all(each.is_reduced for each in details)
    main = next(each for each, detail in zip(signals.values(), details, strict=True) if detail.is_reduced == is_reduced)
    index = np.broadcast_to(main.indices, call.output.shape)
    for each, detail in zip(signals.values(), details, strict=True):
        if detail.spread not in (None, spread) or not _is_aligned(each, detail, index):
            raise NoRuleError("of a signal with other entries of itself")
    named = {each.name for each in call.operation._schema.arguments if each.kwarg_only}
    named |= {"alpha"} if call.name in ("add", "sub") else set()
    values = {name: signals[name].step if name in signals else only_value(value) for name, value in given.items()}
    operation = Operation(
        call.name,
        tuple(value for name, value in values.items() if name not in named),
        tuple((name, value) for name, value in values.items() if name in named),
    )
    gains = [value for name, value in given.items() if name not in signals and isinstance(value, Tensor)]
    inputs, detail = (
        tuple(each.step for each in signals.values()),
        Elementwise(operation, details[0].root, spread, is_reduced),
    )
    step = Step(main.step.space, tuple(dict.fromkeys(inputs)), detail=detail)
    if gains and tape.shadows.origin(*gains).parameters and not tape.shadows.origin(*gains).of_inputs:
        step.slots["gain" if call.name == "mul" else "other"] = tape.slot(gains[0])
    tape.add(step)
    _write(tape, call.output, (_as_norm(tape, step) if spread and not is_reduced else None) or step, index)


def _operand(tape: Tape, tensor: Tensor) -> Signal:
    signal = tape.signal(tensor)
    return signal if _detail(signal.step).is_reduced else layouts.whole(tape, signal)


def _write(tape: Tape, output: Tensor, step: Step, index: Index) -> None:
    if step.space.table is not None:  # A space of its own, whose entries are in order from the start.
        step.space = step.space.like()
    tape.write(output, step, index)


def _is_special(tape: Tape, call: Call, value: Any) -> bool:
    """Whether a constant is more than one number: it varies, or is random, or is a bias that happens to be 0."""
    if not isinstance(value, Tensor):
        return False
    origin = tape.shadows.origin(value)
    is_bias = call.name == "add" and bool(origin.parameters) and value.numel() > 1 and not value.any()
    return origin.is_random or origin.has_passed_weights or is_bias or only_value(value) is None


def _is_aligned(signal: Signal, detail: Elementwise, index: Index) -> bool:
    if not detail.is_reduced or detail.spread is None:
        return np.array_equal(np.broadcast_to(signal.indices, index.shape), index)
    space = signal.step.space
    places = zip(space.split(signal.indices), space.split(index), detail.spread, strict=True)
    return all(count > 1 or (own == other).all() for own, other, count in places)


def _with_constant(tape: Tape, call: Call, signal: Signal, role: str, constant: Tensor) -> None:
    if _detail(signal.step).spread:
        raise NoRuleError("with numbers that differ between entries, in the middle of a norm")
    if signal.step.space.loose is not None:
        axis = next((axis for axis in range(-1, -constant.ndim - 1, -1) if constant.shape[axis] > 1), -1)
        signal = layouts.settled(tape, next(filter(tape.is_signal, call.arguments.values())), axis)
    alpha = call.arguments.get("alpha", 1)
    if call.name == "mul" and tape.shadows.origin(constant).is_random:
        step = constants.masked(tape, signal.step, constant)
    elif call.name == "mul" or (call.name == "div" and role == "other" and not call["rounding_mode"]):
        step = constants.multiplied(tape, signal, constant, 1 if call.name == "mul" else -1)
    elif call.name in ("add", "sub") and (role == "other" or (call.name, alpha) == ("add", 1)):
        step = constants.added(tape, signal, constant, alpha if call.name == "add" else -alpha)
    else:
        raise NoRuleError("with numbers that differ between entries")
    if step.space.table is not None:
        step = tape.then(step, layers.identity())
    tape.write(call.output, step, signal.indices)


def native_dropout(tape: Tape, call: Call) -> None:
    signal = layouts.settled(tape, call["input"], -1)
    layer = layers.identity() if call["train"] is False else layers.dropout(call["p"])
    tape.write(call.output, tape.then(signal.step, layer), signal.indices)


def _as_norm(tape: Tape, step: Step) -> Step | None:
    start, run = run_to(step, lambda each: _detail(each).spread is None)
    if (found := written_norm(on_tensors(run), start.space, step.detail.spread)) is None:
        return None
    gain = 1.0 if abs(found[1] - 1) < 1e-9 else found[1]
    return constants.scaled(tape, tape.then(start, found[0]), gain)


def reduction(tape: Tape, call: Call) -> None:
    tensor = call.first
    axes = [
        axis % max(tensor.ndim, 1)
        for axis in np.ravel(range(tensor.ndim) if call["dim"] in (None, []) else call["dim"]).tolist()
    ]
    if len(axes) == tensor.ndim > 1 or not axes:
        raise NoRuleError("over all entries")
    is_over_last = tensor.ndim - 1 in axes and len(axes) > 1
    signal = layouts.settled(
        tape, tensor, min(set(range(1, tensor.ndim)) - set(axes), default=-1) if is_over_last else axes[-1]
    )
    spread, detail = layouts.spread(signal, axes), _detail(signal.step)
    first = signal.indices[tuple(0 if axis in axes else slice(None) for axis in range(tensor.ndim))]
    first = first.reshape(call.output.shape)
    is_linear = call.name in ("mean", "sum", "amax", "max")
    if is_linear and spread == (1, 1, 1) and first.size == tensor.numel():
        _write(tape, call.output, tape.then(signal.step, layers.identity()), first)
        return
    if is_linear and spread[0] == spread[2] == 1 and not detail.spread:
        pools.over_positions(tape, call, signal, first, spread[1])
        return
    if "max" in call.name or detail.is_reduced or detail.spread not in (None, spread):
        raise NoRuleError("over channels or examples")
    named = {"dim": -1, "keepdim": True} | {name: call[name] for name in ("correction",) if call[name] is not None}
    if call.name == "linalg_vector_norm":
        named["p"] = call["ord"]
    names = call.name.split("_") if call.name.endswith("_mean") else ["norm" if "p" in named else call.name]
    for name, output in zip(names, call.result if len(names) > 1 else [call.result], strict=True):
        own = tuple(item for item in named.items() if name != "mean" or item[0] != "correction")
        found = Elementwise(Operation(name, (signal.step,), own), detail.root, spread, True)
        _write(tape, output, tape.add(Step(signal.step.space, (signal.step,), detail=found)), first)


def glu(tape: Tape, call: Call) -> None:
    value, gate = (layouts.whole(tape, tape.signal(half)) for half in call.first.chunk(2, call["dim"]))
    opened = Signal(tape.then(gate.step, layers.act("sigmoid")), gate.indices)
    joins.joined(tape, call.output, layers.multiply, value, opened)
