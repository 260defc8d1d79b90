"""A signal meets numbers that are no signal: gains, biases, learned positions and the masks of dropout."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from eftsym.network import layers, sampled_layers
from eftsym.numerics.arithmetic import Array
from eftsym.torch._reader import layouts
from eftsym.torch._reader.steps import NoRuleError, Slot, Step
from eftsym.torch._reader.tape import Signal, Tape, as_array, rounded

_BEYOND_CHANCE = 5.0
"""Standard errors."""


def only_value(value: Any) -> Any:
    """The number that a constant holds in every entry, or None."""
    if not isinstance(value, Tensor):
        return value
    first = value.detach().reshape(-1)[0] if value.numel() == 1 else value.detach()[(0,) * value.ndim]
    if not (value == first).all():
        return None
    # A single counts as its shortest decimal, so that 0.1 stays 0.1.
    return (
        float(str(first.float().cpu().numpy()))
        if value.element_size() <= 4 and value.is_floating_point()
        else first.item()
    )


def scaled(tape: Tape, step: Step, factor: float, **more: Any) -> Step:
    if not np.isfinite(factor):
        raise NoRuleError("with a factor that is not finite")
    return step if factor == 1 and not more else tape.then(step, layers.scale(float(f"{factor:.7g}")), **more)


def with_gains(tape: Tape, step: Step, gains: Array, slot: Slot | None) -> Step:
    """One for each channel."""
    slots = {"gain": slot} if slot else {}
    if gains.min() == gains.max():
        return scaled(tape, step, float(gains.min()), slots=slots)
    return tape.then(step, sampled_layers.gain(rounded(gains.mean()), rounded(gains.var())), slots=slots)


def with_shifts(tape: Tape, step: Step, shifts: Array, slot: Slot | None) -> Step:
    """Of the shape (examples, points, channels), where any may be 1: what all share, a bias, and each position's."""
    mean, by_channel = float(shifts.mean()), shifts.mean(axis=(0, 1))
    positions = float((shifts - by_channel).var())
    common = float(by_channel.var())
    if positions:  # The mean over some positions keeps a part of their own variance by chance.
        count = shifts.shape[1] if shifts.shape[1] > 1 else len(shifts)
        chance = positions / (count - 1)
        common = common - chance if common > chance * (1 + _BEYOND_CHANCE * np.sqrt(2 / by_channel.size)) else 0
    if mean**2 * by_channel.size <= _BEYOND_CHANCE**2 * by_channel.var():
        mean = 0.0
    own = float(np.mean(shifts**2)) - mean**2 - common if positions else 0
    common = common if positions or mean else float(np.mean(by_channel**2))
    slots = {"shift": slot} if slot else {}
    if mean:
        step = tape.then(step, layers.act(f"x + {rounded(mean, 'shifts')!r}"), slots=slots)
    if rounded(common, "shifts"):
        step = tape.then(step, sampled_layers.bias(rounded(common)), slots=slots)
    if own:
        step = tape.then(step, sampled_layers.position_embedding(rounded(own)), slots=slots)
    return step


def multiplied(tape: Tape, signal: Signal, constant: Tensor, power: int) -> Step:
    values = _varying(signal, constant) ** power
    if values.shape[:2] != (1, 1):
        raise NoRuleError("by numbers that differ between positions or examples")
    return with_gains(tape, signal.step, values.ravel(), tape.slot(constant) if power == 1 else None)


def added(tape: Tape, signal: Signal, constant: Tensor, factor: float) -> Step:
    step, origin = signal.step, tape.shadows.origin(constant)
    values = factor * _varying(signal, constant)
    if origin.has_passed_weights or origin.is_random or (len(values) > 1 and not origin.parameters):
        raise NoRuleError("of noise" if origin.is_random else "of a second input")
    is_bias = isinstance(step.layer, layouts.WEIGHTED) and "bias" not in step.slots and not step.is_used
    if is_bias and values.shape[:2] == (1, 1) and factor == 1 and constant.numel() == step.space.channels:
        step.slots["bias"] = tape.slot(constant.reshape(-1))
        step.layer = replace(step.layer, **layouts.variances(step.slots, step.fan_in))  # type: ignore[type-var]
        return step
    slot = Slot(constant.detach(), None, origin.parameters)
    if (
        origin.parameters
        and not values.any()
        and constant.numel() == step.space.points * step.space.channels > step.space.channels
    ):
        return tape.then(step, sampled_layers.position_embedding(0), slots={"shift": slot})
    return with_shifts(tape, step, values, slot)


def _varying(signal: Signal, constant: Tensor) -> Array:
    """In the shape (examples, points, channels), with 1 for the examples and the points if they are all alike."""
    if constant.is_complex() or np.broadcast_shapes(signal.indices.shape, constant.shape) != signal.indices.shape:
        raise NoRuleError("with numbers that are complex, or that spread it over new axes")
    values = layouts.in_order(signal, as_array(constant))
    values = values[:1] if (values == values[:1]).all() else values
    return values[:, :1] if (values == values[:, :1]).all() else values


def masked(tape: Tape, step: Step, mask: Tensor) -> Step:
    p, factor = dropped(tape, mask)
    if mask.numel() < step.space.size:
        tape.note_likeness(
            "a mask that drops whole channels or examples is read as dropout of single entries. That has the same "
            "variance, and a lower correlation between positions."
        )
    return scaled(tape, tape.then(step, layers.dropout(p), noise=p / (1 - p) / mask.numel()), factor)


def dropped(tape: Tape, mask: Tensor) -> tuple[float, float]:
    """The probability of a zero in a random mask, and the factor that the mask has beyond dropout's."""
    values = as_array(mask)
    if len(np.unique(values[values != 0])) > 1:
        raise NoRuleError("by noise")
    kept = tape.shadows.origin(mask).kept or round(float(np.mean(values != 0)), 2)
    if not kept:
        raise NoRuleError("by a mask that keeps nothing")
    factor = kept * float(values.sum()) / np.count_nonzero(values) if values.any() else 1.0
    return round(1 - kept, 10), 1.0 if abs(factor - 1) < 0.01 else factor
