"""Rotary positions: queries or keys, cut into halves or pairs, times tables that depend on the position."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from eftsym.numerics.arithmetic import Array
from eftsym.torch._reader import layouts
from eftsym.torch._reader.constants import only_value
from eftsym.torch._reader.steps import Index, NoRuleError, Step
from eftsym.torch._reader.tape import Call, Signal, Tape, as_array

_AGREEMENT = 0.03


@dataclass(frozen=True, eq=False)
class Turning:
    """The `detail` of a step in the space of its input. It draws on these `channels` of that.

    Each of the `tables` has a row for each position, and a column for each channel that it multiplied.
    """

    channels: Index
    tables: tuple[Array, ...] = ()


def _opened(signal: Signal, is_complex: bool = False) -> tuple[Step, Turning]:
    step, index = signal
    if isinstance(step.detail, Turning):
        return step.inputs[0], step.detail
    channels = np.flatnonzero(np.bincount((index % step.space.channels).ravel()))
    return step, Turning(np.union1d(channels, channels + is_complex))


def _is_of_one_step(tape: Tape, tensor: Tensor) -> bool:
    codes = tape.shadows.codes(tensor)
    return codes is not None and len(tape.steps_in(tensor)) == 1 and codes.min() >= 0


def turns(tape: Tape, call: Call, tensors: list[Tensor]) -> bool:
    """Takes the operation, if it can only be a part of rotary positions."""
    if call.name not in ("neg", "mul", "add", "sub", "cat", "stack"):
        return False
    signals = [tape.signal(each) for each in tensors if _is_of_one_step(tape, each)]
    if not signals or signals[0].step.space.loose is not None or signals[0].step.space.points == 1:
        return False
    has_begun = any(isinstance(each.step.detail, Turning) for each in signals)
    tables: tuple[Array, ...] = ()
    if call.name == "mul" and len(signals) == 1 and len(tensors) == 2:
        if not (tables := _tables(tape, signals[0], next(each for each in tensors if not tape.is_signal(each)))):
            return False
    elif call.name == "neg":
        if not has_begun and (tensors[0].ndim < 4 or signals[0].indices.size >= signals[0].step.space.size):
            return False
    elif not has_begun or call.name == "mul" or len(signals) < len(tensors):
        return False
    sources, details = zip(*(_opened(each, call.output.is_complex()) for each in signals), strict=True)
    if len(set(sources)) > 1:
        return False
    channels = np.unique(np.concatenate([each.channels for each in details]))
    known = {id(table): table for each in details for table in each.tables}
    step = tape.add(Step(sources[0].space.like(), sources[:1], detail=Turning(channels, (*known.values(), *tables))))
    step.fault = "a product with numbers that differ between positions, outside attention"
    indices = [each.indices for each in signals]
    joining = {"cat": np.concatenate, "stack": np.stack}.get(call.name)
    tape.write(call.output, step, joining(indices, call["dim"]) if joining else indices[0])  # type: ignore[operator]
    return True


def _tables(tape: Tape, signal: Signal, constant: Tensor) -> tuple[Array, ...]:
    origin, (step, index) = tape.shadows.origin(constant), signal
    if origin.is_random or origin.parameters or index.ndim < 3 or constant.ndim < 2 or only_value(constant) is not None:
        return ()
    examples, positions, _ = layouts.spread(signal, [index.ndim - 1])
    if np.broadcast_shapes(index.shape, constant.shape) != index.shape or examples * positions > 1:
        return ()
    points = (index[..., 0] // step.space.channels).ravel()
    first = np.unique(points, return_index=True)[1][: step.space.points]
    table = np.broadcast_to(as_array(constant), index.shape)[np.unravel_index(first, index.shape[:-1])]
    if (table == table[0]).all():
        return ()
    return (table.real.repeat(2, 1), table.imag.repeat(2, 1)) if constant.is_complex() else (table,)


def turned(tape: Tape, signal: Signal, head_size: int) -> tuple[Step, float | None, float, float]:
    """The queries or keys before it, the base and the share of a head that turns, and the factor that comes with it."""
    step = signal.step
    if not isinstance(step.detail, Turning):
        return layouts.whole(tape, signal).step, None, 1.0, 1.0
    tables = step.detail.tables
    size = max((np.hypot(tables[0], other).mean() for other in tables[1:] if _is_pair(tables[0], other)), default=0)
    if not size or not tables[0].shape[0] > 1:
        raise NoRuleError("whose queries or keys are multiplied by numbers that are no rotation")
    other = next(each for each in tables[1:] if _is_pair(tables[0], each))
    cosines, sines = (tables[0], other) if abs(tables[0][0]).sum() > abs(other[0]).sum() else (other, tables[0])
    waves = (cosines + 1j * sines) / size
    waves = waves * waves[0].conj()
    rates = np.sort(abs(np.angle(waves[1])))[::-1]
    is_doubled = len(rates) % 2 == 0 and np.allclose(rates[::2], rates[1::2])
    rates = rates[::2] if is_doubled else rates
    # The fastest turns count most, and some models slow the others down.
    fitted = max(len(rates) // 4, 1)
    base = float(f"{max(rates[fitted], 1e-30) ** (-len(rates) / fitted):.3g}") if len(rates) > 1 else 1.0
    ours = np.cos(np.outer(np.arange(len(waves)), max(base, 1) ** -(np.arange(len(rates)) / len(rates)))).mean(axis=1)
    if abs(ours - waves.real.mean(axis=1)).max() > _AGREEMENT:
        raise NoRuleError("with rotary positions whose frequencies are not the usual powers of a base")
    source = layouts.of_channels(tape, step.inputs[0], step.detail.channels)
    return source, max(base, 1), min(2 * len(rates) / head_size, 1), float(size)


def _is_pair(first: Array, second: Array) -> bool:
    """A cosine and its sine."""
    return (
        first.shape == second.shape
        and np.ptp(sizes := np.hypot(first, second)) < _AGREEMENT * sizes.mean()
        and not np.array_equal(first, second)
    )
