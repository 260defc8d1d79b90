"""Pools, and other maps of the positions that have no weights."""

import math
from typing import Any

import numpy as np

from eftsym.network import layers, sampled_layers
from eftsym.torch._reader import layouts
from eftsym.torch._reader.constants import scaled
from eftsym.torch._reader.steps import Index, NoRuleError, Step
from eftsym.torch._reader.tape import Call, Signal, Tape
from eftsym.torch._reader.weights import brief, on_grid, sliding, write_grid


def _grid(tape: Tape, call: Call) -> tuple[Step, Index, tuple[int, ...]]:
    """With the points in the shape (examples, positions…), and the positions of the output."""
    axes = next(count for count in (1, 2, 3) if f"{count}d" in call.name)
    step, points = layouts.by_points(tape, call.first, -1 - axes, may_be_padded="avg" in call.name)
    points, outputs = points.reshape(-1, *points.shape[-axes:]), tuple(call.output.shape[-axes:])
    return step, points, outputs


def _kind(call: Call) -> Any:
    return layers.avg_pool if "avg" in call.name else sampled_layers.max_pool


def window(tape: Tape, call: Call) -> None:
    step, points, outputs = _grid(tape, call)
    given = [call["kernel_size"], call["stride"] or call["kernel_size"], call["padding"]]
    size, stride, padding = (np.broadcast_to(each, len(outputs)).tolist() for each in given)
    if max(np.atleast_1d(call["dilation"] or 1)) > 1 or call["divisor_override"]:
        raise NoRuleError("with a dilation or a divisor")
    if "avg" in call.name and ((any(padding) and not call["count_include_pad"]) or call["ceil_mode"]):
        raise NoRuleError("that leaves the padding out of its means")
    if len(outputs) == 2 and points.shape[1] == size[0] == 1 and len(step.space.shape) == 1:
        # PyTorch pools a sequence as an image of one row.
        points, outputs, size, stride, padding = points[:, 0], outputs[1:], size[1:], stride[1:], padding[1:]
    layer = _kind(call)(brief(size), None if stride == size else brief(stride), brief(padding))
    write_grid(tape, call.output, tape.then(*sliding(tape, step, points, layer, outputs)))


def adaptive(tape: Tape, call: Call) -> None:
    step, points, outputs = _grid(tape, call)
    sizes, left = np.divmod(points.shape[1:], outputs)
    if left.any():
        raise NoRuleError("whose windows differ in size")
    step = on_grid(tape, step, points)
    write_grid(tape, call.output, tape.then(step, _kind(call)(brief(sizes.tolist()))) if sizes.max() > 1 else step)


def nearest(tape: Tape, call: Call) -> None:
    step, points, outputs = _grid(tape, call)
    factors, left = np.divmod(outputs, points.shape[1:])
    if left.any():
        raise NoRuleError("by a factor that is not whole")
    layer = sampled_layers.upsample(brief(factors.tolist()))
    write_grid(tape, call.output, tape.then(on_grid(tape, step, points), layer))


def over_positions(tape: Tape, call: Call, signal: Signal, first: Index, count: int) -> None:
    """A mean, sum or maximum over `count` positions. `first` has the first entry that goes into each output."""
    step, space = signal.step, signal.step.space
    examples, points, channels = space.split(first)
    kept = np.unique(points)
    if count == space.points and call.name in ("mean", "sum"):
        step = tape.then(step, layers.global_pool())
    else:  # Whole axes, as in x.mean(-1).mean(-1).
        firsts = np.unravel_index(kept, space.shape)
        sizes = [1 if each.any() else length for each, length in zip(firsts, space.shape, strict=True)]
        if math.prod(sizes) != count or len(kept) * count != space.points:
            raise NoRuleError("over some of the positions")
        step = tape.then(step, (sampled_layers.max_pool if "max" in call.name else layers.avg_pool)(brief(sizes)))
    step = scaled(tape, step, count if call.name == "sum" else 1)
    tape.write(call.output, step, (examples * len(kept) + np.searchsorted(kept, points)) * space.channels + channels)
