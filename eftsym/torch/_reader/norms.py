"""PyTorch's own norms, and those that a model writes out with means and elementwise operations."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from eftsym.network import layers, sampled_layers
from eftsym.network.layers import Layer
from eftsym.torch._reader import layouts
from eftsym.torch._reader.constants import with_gains, with_shifts
from eftsym.torch._reader.steps import NoRuleError, Space, Step
from eftsym.torch._reader.tape import Call, Signal, Tape, as_array

Spread = tuple[int, int, int]
_WIDE_HEAD = 16
"""A norm over each head is as one over all channels, if a head has so many."""
_AGREEMENT = 2e-3
_LARGEST_EPS = 10


def norm_over(space: Space, spread: Spread, eps: float, centres: bool = True) -> Layer:
    """The norm whose means are over so many examples, positions and channels."""
    examples, points, channels = spread
    if examples == points == 1 and channels >= min(_WIDE_HEAD, space.channels):
        return (layers.layer_norm if centres else layers.rms_norm)(eps)
    if centres and (examples, points, channels) == (space.examples, space.points, 1):
        return sampled_layers.batch_norm(eps)
    if centres and (examples, points) == (1, space.points):
        return sampled_layers.group_norm(None if channels == space.channels else channels, eps)
    raise NoRuleError(f"over {examples} of the examples, {points} of the positions and {channels} of the channels")


def layer_norm(tape: Tape, call: Call) -> None:
    tensor, count = call["input"], len(call["normalized_shape"])
    signal, centres = layouts.settled(tape, tensor, -1), "rms" not in call.name
    eps = torch.finfo(tensor.dtype).eps if call["eps"] is None else call["eps"]
    spread = layouts.spread(signal, list(range(tensor.ndim - count, tensor.ndim)))
    _finish(tape, call, signal, tape.then(signal.step, norm_over(signal.step.space, spread, eps, centres)))


def group_norm(tape: Tape, call: Call) -> None:
    signal = layouts.settled(tape, call["input"], 1)
    grouped = Signal(signal.step, signal.indices.reshape(call["N"], call["group"], -1))
    layer = norm_over(signal.step.space, layouts.spread(grouped, [2]), call["eps"])
    _finish(tape, call, signal, tape.then(signal.step, layer))


def batch_norm(tape: Tape, call: Call) -> None:
    """An instance norm comes here too, with its examples among the channels."""
    tensor, eps = call["input"], call.arguments.get("eps", call["epsilon"])
    signal = layouts.settled(tape, tensor, 1)
    if call.arguments.get("training", "no_training" not in call.name and "no_update" not in call.name):
        step, spread = signal.step, layouts.spread(signal, [0, *range(2, tensor.ndim)])
        if step.space.points > 1 and spread == (step.space.examples, 1, 1):
            step = layouts.flattened(tape, step)
        _finish(tape, call, signal, tape.then(step, norm_over(step.space, spread, eps)))
        return
    gains = (as_array(call["running_var"]) + eps) ** -0.5
    step = with_shifts(tape, signal.step, -as_array(call["running_mean"])[None, None], None)
    _finish(tape, call, signal, with_gains(tape, step, gains, None))


def _finish(tape: Tape, call: Call, signal: Signal, step: Step) -> None:
    weight, bias = call["weight"], call["bias"]
    if tape.is_signal(weight) or tape.is_signal(bias):
        raise NoRuleError("with weights that depend on the signal")
    if weight is not None:
        step = with_gains(tape, step, as_array(weight).ravel(), tape.slot(weight))
    if bias is not None:
        step = with_shifts(tape, step, as_array(bias).reshape(1, 1, -1), tape.slot(bias))
    tape.write(call.output, step, signal.indices)


def written_norm(function: Callable[[Tensor], Tensor], space: Space, spread: Spread) -> tuple[Layer, float] | None:
    """The norm that a function of rows is, with its gain. It is tried on rows of several sizes."""
    rows = torch.tensor(np.random.default_rng(0).standard_normal((2, int(np.prod(spread)))) + 0.5)
    huge = function(1e9 * rows)
    for centres in (True, False):
        signal = rows - centres * rows.mean(dim=1, keepdim=True)
        squares = signal.square().mean(dim=1, keepdim=True)
        gain = float((huge * signal).mean(dim=1)[0] / squares[0].sqrt())
        small = float((function(1e-3 * rows) * signal).mean(dim=1)[0]) / (gain or 1)
        eps = 1e-6 * float(squares[0]) * (float(squares[0]) / small**2 - 1) if small else np.nan
        if not (0 < abs(gain) < np.inf and eps < _LARGEST_EPS):
            continue
        eps = float(f"{eps:.3g}") if eps > 1e-17 else 0.0
        wanted = [(function(size * rows), gain * signal / (squares + eps / size**2).sqrt()) for size in (0.3, 30)]
        if all((found - each).abs().max() <= _AGREEMENT * abs(gain) for found, each in wanted):
            return norm_over(space, spread, eps, centres), gain
    return None
