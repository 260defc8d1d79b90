"""Softmax attention, as one fused operation or written out from its products."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from eftsym.network import layers
from eftsym.numerics.arithmetic import Array
from eftsym.torch._reader import constants, layouts, rotary
from eftsym.torch._reader.constants import only_value
from eftsym.torch._reader.steps import Index, NoRuleError, Space, Step
from eftsym.torch._reader.tape import Call, Signal, Tape, as_array, rounded

_MASKED = -1e3
"""A logit that is lowered by more than this is hidden."""


@dataclass(frozen=True, eq=False)
class Scores:
    """The `detail` of a step whose inputs are the queries and keys, and whose space is (heads, queries, keys).

    The heads are those of all examples, and `examples` has the example of each.
    """

    layer: layers.attention
    examples: Index
    factor: float
    hidden: Array | None = None
    is_normalised: bool = False


def has_scores(tape: Tape, tensors: list[Tensor]) -> bool:
    return any(isinstance(step.detail, Scores) for each in tensors for step in tape.steps_in(each))


def _heads(tape: Tape, tensor: Tensor) -> tuple[Signal, Index]:
    """Of a tensor (heads…, positions, channels), with the example of each head."""
    signal = tape.signal(tensor)
    if signal.step.space.loose is not None:
        signal = layouts.settled(tape, tensor, -1)
    space = signal.step.space
    examples, points = np.divmod(signal.indices.reshape(-1, *tensor.shape[-2:]) // space.channels, space.points)
    if tensor.shape[-2] != space.points or (examples != examples[:, :1, :1]).any():
        tape.doubts_axis |= tensor.shape[-2] == space.examples
        raise NoRuleError("as attention among some of the positions, or across examples")
    if (points != np.arange(space.points)[:, None]).any():
        raise NoRuleError("of two signals, which is not attention over the positions in their order")
    return signal, examples[:, 0, 0]


def _scores(tape: Tape, queries: Tensor, keys: Tensor, factor: float) -> Step:
    size = queries.shape[-1]
    (first, examples), (second, others) = _heads(tape, queries), _heads(tape, keys)
    if queries.shape[-2] != keys.shape[-2] or not np.array_equal(examples, others.repeat(len(examples) // len(others))):
        raise NoRuleError("as attention from one sequence to another")
    (first_step, *turn, first_size), (second_step, *other, second_size) = (
        rotary.turned(tape, each, size) for each in (first, second)
    )
    if turn != other:
        raise NoRuleError("with other rotary positions for the queries than for the keys")
    layer = layers.attention(head_size=size, rotary=turn[0], rotary_share=turn[1])
    detail, count = Scores(layer, examples, factor * first_size * second_size), queries.shape[-2]
    fault = "a product of two signals along their channels, which is not followed by a softmax and values"
    return tape.add(Step(Space(len(examples), (count,), count), (first_step, second_step), fault=fault, detail=detail))


def product(tape: Tape, call: Call, first: Tensor, second: Tensor) -> None:
    """Of two signals."""
    if has_scores(tape, [first]):
        step, index = tape.signal(first)
        if not np.array_equal(index.ravel(), np.arange(step.space.size)):
            raise NoRuleError("of attention's weights in another order")
        _attend(tape, call.output, step, second)
        return
    step = _scores(tape, first, second.mT, call.arguments.get("alpha", 1))
    index = np.arange(step.space.size).reshape(call.output.shape)
    if call.name in ("baddbmm", "addmm") and call["beta"]:
        step = _masked(tape, step, index, _hidden_by(tape, call["self"]))
    tape.write(call.output, step, index)


def fused(tape: Tape, call: Call) -> None:
    queries, count = call["query"], call["query"].shape[-2]
    step = _scores(tape, queries, call["key"], call["scale"] or queries.shape[-1] ** -0.5)
    index = np.arange(step.space.size).reshape(*queries.shape[:-1], count)
    if (mask := call.arguments.get("attn_mask", call["attn_bias"])) is not None:
        step = _masked(
            tape, step, index, ~as_array(mask).astype(bool) if mask.dtype == torch.bool else _hidden_by(tape, mask)
        )
    if call["is_causal"]:
        step = _masked(tape, step, index, ~np.tri(count, dtype=bool))
    step = tape.moved_on(step, layer=replace(step.detail.layer, dropout=call["dropout_p"]), is_normalised=True)
    _attend(tape, call.output, step, call["value"])


def on_scores(tape: Tape, call: Call, tensors: list[Tensor]) -> None:
    """What a model does between the two products."""
    signals = [each for each in tensors if tape.is_signal(each)]
    if len(signals) > 1:
        raise NoRuleError("on attention's logits")
    step, index = tape.signal(signals[0])
    scores, other = step.detail, call["other"] if signals[0] is call.first else call.first
    is_random = isinstance(other, Tensor) and tape.shadows.origin(other).is_random
    if call.name == "native_dropout" or (call.name == "mul" and is_random and scores.is_normalised):
        p, factor = (call["p"], 1) if call.name == "native_dropout" else constants.dropped(tape, other)
        if factor != 1:
            raise NoRuleError("on attention's weights")
        step = tape.moved_on(step, layer=replace(scores.layer, dropout=p))
    elif call.name == "mul" and only_value(other) == 1:
        pass
    elif scores.is_normalised:
        raise NoRuleError("on attention's weights")
    elif "softmax" in call.name and "log" not in call.name:
        if layouts.spread(Signal(step, index), [call["dim"] % index.ndim]) != (1, 1, step.space.channels):
            raise NoRuleError("over the queries")
        step = tape.moved_on(step, is_normalised=True)
    elif call.name in ("mul", "div") and signals[0] is not call["other"] and (number := only_value(other)):
        step = tape.moved_on(step, factor=scores.factor * (number if call.name == "mul" else 1 / number))
    elif call.name == "add" and call["alpha"] == 1 and isinstance(other, Tensor):
        step = _masked(tape, step, index, _hidden_by(tape, other))
    elif call.name == "masked_fill" and _hides(call["value"]):
        step = _masked(tape, step, index, as_array(call["mask"]) != 0)
    elif call.name == "where" and _hides(call["other" if signals[0] is call["self"] else "self"]):
        step = _masked(tape, step, index, (as_array(call["condition"]) != 0) == (signals[0] is call["other"]))
    else:
        raise NoRuleError("on attention's logits")
    tape.write(call.output, step, index)


def _hides(filling: Tensor | float) -> bool:
    return (value := only_value(filling)) is not None and value < _MASKED


def _hidden_by(tape: Tape, mask: Tensor) -> Array:
    values = as_array(mask)
    if tape.is_signal(mask) or len(np.unique(values[values >= _MASKED])) > 1:
        raise NoRuleError("that adds a bias to attention's logits, as relative positions do")
    return values < _MASKED


def _masked(tape: Tape, step: Step, index: Index, hidden: Array) -> Step:
    found = layouts.in_order(Signal(step, index), np.broadcast_to(hidden, index.shape))
    return tape.moved_on(step, hidden=found if step.detail.hidden is None else found | step.detail.hidden)


def _attend(tape: Tape, output: Tensor, step: Step, values: Tensor) -> None:
    scores: Scores = step.detail
    if not scores.is_normalised:
        raise NoRuleError("as attention without a softmax")
    source = layouts.whole(tape, _heads(tape, values)[0]).step
    space, size = source.space, values.shape[-1]
    cqk = rounded(scores.factor**2 * (scores.layer.head_size or 1))
    layer = replace(_with_mask(tape, scores), cqk=cqk, output=layers.identity())
    heads = len(scores.examples) // space.examples
    inputs = tuple(layouts.shaped(tape, each, space.shape) for each in (*step.inputs, source))
    end = tape.add(Step(space.like(channels=heads * size), inputs, layer))
    head = np.argsort(np.argsort(scores.examples, kind="stable")) % heads
    points = scores.examples[:, None] * space.points + np.arange(space.points)
    tape.write(output, end, layouts.placed(points * heads + head[:, None], size).reshape(output.shape))


def _with_mask(tape: Tape, scores: Scores) -> layers.attention:
    """As a causal mask, a window, and padding among the keys."""
    if scores.hidden is None or not scores.hidden.any():
        return scores.layer
    seen = ~scores.hidden
    back = np.subtract.outer(*[np.arange(seen.shape[1])] * 2)
    present, anywhere = seen.diagonal(axis1=1, axis2=2), seen.any(axis=0)
    # A query that is padding may see nothing, or anything, and its output counts for little.
    real = (seen & present[:, :, None]).any(axis=0)
    is_causal, reach = not (real & (back < 0)).any(), int(abs(back[anywhere]).max(initial=0)) + 1
    for window in (None, reach):
        allowed = ((back >= 0) | (not is_causal)) & (abs(back) < (window or math.inf)) & present[:, None]
        if (allowed == seen)[present].all():
            break
    else:
        raise NoRuleError("as attention whose mask is more than a causal one, a window and padding")
    if not present.all():
        tape.present = present[np.unique(scores.examples, return_index=True)[1]]
    return replace(scores.layer, causal=is_causal, window=window, padded=not present.all())
