"""A Fourier layer: a real transform over the positions, complex weights for some of the modes, and the way back."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from eftsym.network import layers
from eftsym.numerics.arithmetic import Array
from eftsym.theory.signal.grid import Grid
from eftsym.torch._reader import layouts
from eftsym.torch._reader.steps import Index, NoRuleError, Step
from eftsym.torch._reader.tape import Call, Tape, as_array, rounded
from eftsym.torch._reader.weights import on_grid, write_grid

_FAULT = "a Fourier transform that is no part of a Fourier layer"
_EVEN = 0.5
"""How far, relatively, the variances of the modes may be from their mean for one number to stand for them."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The `detail` of a step whose positions are modes, and of the finished layer.

    `stored` is fan-in·E|R|² for each mode of the half layout. The image of a mode lands `shift` modes higher.
    """

    grid: Grid
    factor: float
    stored: Array | None = None
    shift: tuple[int, ...] = ()


def has_modes(tape: Tape, tensors: list[Tensor]) -> bool:
    return any(isinstance(step.detail, Spectrum) and not step.layer for each in tensors for step in tape.steps_in(each))


def _factor(call: Call, grid: Grid) -> float:
    return float(grid.size ** (-call["normalization"] / 2))


def _check_axes(call: Call) -> None:
    if list(call["dim"]) != list(range(2, call.first.ndim)):
        raise NoRuleError("over other axes than all the positions")


def forward(tape: Tape, call: Call) -> None:
    _check_axes(call)
    step = on_grid(tape, *layouts.by_points(tape, call.first, 1))
    grid = Grid(step.space.shape)
    if tuple(call.output.shape[2:]) != grid.half:
        raise NoRuleError("that keeps both signs of every frequency")
    modes = Step(step.space.like(grid.half), (step,), fault=_FAULT, detail=Spectrum(grid, _factor(call, grid)))
    write_grid(tape, call.output, tape.add(modes))


def product(tape: Tape, call: Call, first: Tensor, second: Tensor) -> None:
    """Of the shapes (modes, examples, channels) and (modes, channels, outputs), or the transpose of that product."""
    output = call.output
    if not tape.is_signal(first):
        first, second, output = second.mT, first.mT, output.mT
    if tape.is_signal(second) or first.ndim != 3:
        raise NoRuleError("of Fourier modes")
    step, index = tape.signal(first)
    points, channels = index[..., 0] // step.space.channels, second.shape[2]
    modes = points % step.space.points
    if first.shape[2] != step.space.channels or (modes != modes[:, :1]).any():
        raise NoRuleError("of Fourier modes with weights that are factorized, or the same for all")
    powers = step.space.channels * (abs(as_array(second)) ** 2).mean(axis=(1, 2))
    tape.write(output, _weighted(tape, step, second, modes[:, 0], powers, channels), layouts.placed(points, channels))


def multiplied(tape: Tape, call: Call) -> None:
    """With one channel, the product is dispatched as one of entries."""
    signal, weights = sorted((call["self"], call["other"]), key=tape.is_signal, reverse=True)
    step, points = tape.signal(signal)
    if step.space.channels > 1 or not isinstance(weights, Tensor) or points.shape != call.output.shape:
        raise NoRuleError("of Fourier modes")
    powers = np.broadcast_to(abs(as_array(weights)) ** 2, points.shape)
    tape.write(call.output, _weighted(tape, step, weights, points % step.space.points, powers, 1), points)


def _weighted(tape: Tape, step: Step, weights: Tensor, modes: Index, powers: Array, channels: int) -> Step:
    space, spectrum = step.space, step.detail
    if tape.is_signal(weights) or spectrum.stored is not None:
        raise NoRuleError("of Fourier modes with weights that are factorized, or depend on the signal")
    stored = np.zeros(space.points)
    stored[modes] = powers
    found = Spectrum(spectrum.grid, spectrum.factor, stored.reshape(space.shape))
    slots = {"modes": tape.slot(weights)}
    return tape.add(Step(space.like(channels=channels), step.inputs, fault=_FAULT, slots=slots, detail=found))


def inverse(tape: Tape, call: Call) -> None:
    _check_axes(call)
    step, index = tape.signal(call.first, may_be_padded=True)
    spectrum = step.detail
    if not isinstance(spectrum, Spectrum) or spectrum.stored is None:
        raise NoRuleError("of modes that have passed no weights")
    grid, sources = spectrum.grid, index[0, 0]
    if tuple(call.output.shape[2:]) != grid.shape or sources.shape != grid.half:
        raise NoRuleError("onto another grid")
    landed, started = (
        np.nonzero(sources >= 0),
        np.unravel_index(sources[sources >= 0] // step.space.channels, grid.half),
    )
    shifts = [
        np.unique((end - start + n // 2) % n - n // 2)
        for end, start, n in zip(landed, started, grid.shape, strict=True)
    ]
    if any(len(each) > 1 for each in shifts):
        raise NoRuleError("of modes that were reordered")
    stored = np.zeros(grid.half)
    stored[started] = spectrum.stored[started] * (spectrum.factor * _factor(call, grid) * grid.size) ** 2
    found = Spectrum(grid, 1.0, stored, tuple(int(each[0]) for each in shifts))
    end = tape.add(Step(step.space.like(grid.shape), step.inputs, slots=step.slots, detail=found))
    end.layer = _nearest_layer(tape, found)
    write_grid(tape, call.output, end)


def _nearest_layer(tape: Tape, spectrum: Spectrum) -> layers.fourier:
    """A description's C_R depends on |f| alone: it gets the zero mode's variance, and the mean of the others."""
    grid = spectrum.grid
    assert spectrum.stored is not None
    variances = grid.as_seen(spectrum.stored, spectrum.shift)
    kmax = int(grid.largest_components[variances > 0].max(initial=0))
    others = (grid.largest_components <= kmax) & (grid.largest_components > 0)
    weights = np.broadcast_to(grid.multiplicity, grid.half)[others]
    mean = float(weights @ variances[others] / weights.sum()) if kmax else 0.0
    if abs(variances[others] - mean).max(initial=0) > _EVEN * mean:
        tape.note("A Fourier layer's modes differ in variance, and all but the constant one are given their mean.")
    if any(spectrum.shift):
        tape.note(
            "A Fourier layer moves each mode to another frequency, as neuraloperator's does on an odd axis. That is "
            "left out, so positions are predicted to be more alike than they are."
        )
    zero = rounded(float(variances.flat[0]))
    return layers.fourier(
        kmax, zero if math.isclose(zero, mean) or not kmax else f"{rounded(mean)} if f > 0 else {zero}"
    )
