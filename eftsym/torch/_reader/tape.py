"""The steps that have been read so far, and the link between them and real tensors."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from eftsym.core.errors import InputError
from eftsym.network.layers import Layer, Mixing
from eftsym.network.windows import shape_after
from eftsym.numerics.arithmetic import Array
from eftsym.torch._reader.shadows import CONSTANT, PLACE_BITS, PLACE_MASK, Origin, Shadows
from eftsym.torch._reader.steps import Index, NoRuleError, Slot, Space, Step
from eftsym.torch._running import has_storage, tensors_in

_DIGITS = 4
_OFF_CENTRE = 7.0
"""Standard errors."""


class Signal(NamedTuple):
    """A tensor, as places in a step's space. A padded zero has the place `CONSTANT`."""

    step: Step
    indices: Index


@dataclass(frozen=True)
class Call:
    """One dispatched operation. `name` lacks the underscore of an operation in place."""

    operation: Any
    name: str
    arguments: dict[str, Any]
    """By their names in its schema, defaults included."""
    result: Any

    @property
    def output(self) -> Tensor:
        return next(tensors_in(self.result))

    @property
    def first(self) -> Any:
        return next(iter(self.arguments.values()))

    def __getitem__(self, name: str) -> Any:
        return self.arguments.get(name)


class Tape:
    def __init__(self, model: nn.Module, signal: Tensor, example_axis: int | None) -> None:
        self.shadows, self.steps, self.modules = Shadows(), dict[int, Step](), [""]
        self.example_axis, self.examples = example_axis, 1 if example_axis is None else signal.shape[example_axis]
        self.doubts_axis = False
        """Whether something showed that the examples lie along another axis."""
        self.input: Step | None = None
        self.input_values: Array = np.zeros(0)
        self.present: Array | None = None
        self.notes: dict[str, None] = {}
        self._parameters: dict[int, list[tuple[str, Tensor]]] = {}
        for name, values in model.named_parameters():
            self.shadows.mark(values, Origin(frozenset([name])))
            if has_storage(values):
                self._parameters.setdefault(id(values.untyped_storage()), []).append((name, values))

    def note(self, text: str) -> None:
        self.notes[text] = None

    def note_likeness(self, text: str) -> None:
        """That something is read as what it only resembles. Only the first module to do it is named."""
        if not any(each.endswith(text) for each in self.notes):
            where = repr(self.modules[-1]) if self.modules[-1] else "the model's own forward"
            self.note(f"In {where}, and wherever else it occurs, {text}")

    def add(self, step: Step) -> Step:
        step.module = step.module or self.modules[-1]
        for each in step.inputs:
            each.is_used = True
        self.steps[step.number] = step
        return step

    def then(self, step: Step, layer: Layer, channels: int | None = None, **more: Any) -> Step:
        """A new step, which applies the layer to that one."""
        try:
            shape = shape_after(layer, step.space.shape) if isinstance(layer, Mixing) else None
        except InputError as error:
            raise NoRuleError(f"as {type(layer).__name__}(), {error.message}") from None
        return self.add(Step(step.space.like(shape, channels), (step,), layer, **more))

    def loose(self, tensor: Tensor, **more: Any) -> Step:
        """A new step for the tensor, whose axes are not yet known."""
        step = self.add(Step(Space(1, (), tensor.numel(), tuple(tensor.shape)), **more))
        self.write(tensor, step, np.arange(tensor.numel()).reshape(tensor.shape))
        return step

    def begin(self, tensor: Tensor) -> Step:
        """The tensor as the input of the network."""
        return self.loose(tensor, detail=as_array(tensor).ravel().copy())

    def write(self, tensor: Tensor, step: Step, index: Index) -> None:
        self.shadows.write(tensor, index + (step.number << PLACE_BITS))
        if math.isnan(step.mean_square) and tensor.is_floating_point():
            step.mean_square = mean_square(tensor)

    def is_signal(self, value: Any) -> bool:
        return isinstance(value, Tensor) and self.shadows.codes(value) is not None

    def steps_in(self, tensor: Tensor) -> list[Step]:
        if (codes := self.shadows.codes(tensor)) is None:
            return []
        lowest, highest = codes.min() >> PLACE_BITS, codes.max() >> PLACE_BITS
        numbers = [lowest] if lowest == highest else np.unique(codes >> PLACE_BITS)
        return [self.steps[int(number)] for number in numbers if number >= 0]

    def signal(self, tensor: Tensor, may_be_padded: bool = False) -> Signal:
        steps, codes = self.steps_in(tensor), self.shadows.codes(tensor)
        if codes is None or len(steps) != 1:
            raise NoRuleError("on a tensor that is pieced together from several signals" if steps else "")
        index, table = codes & PLACE_MASK, steps[0].space.table
        if table is not None:
            index = table[np.where(codes < 0, 0, index)]
            if index.min() < 0:
                raise NoRuleError("on a part of the input that earlier layers left out")
        if codes.min() < 0:
            if not may_be_padded or as_array(tensor)[codes < 0].any():
                raise NoRuleError("on a signal that has constants among its entries")
            index = np.where(codes < 0, CONSTANT, index)
        return Signal(steps[0], index)

    def slot(self, view: Tensor) -> Slot:
        """For numbers that are no signal."""
        origin = self.shadows.origin(view)
        if origin.of_inputs or origin.is_random:
            raise NoRuleError("with weights that depend on the inputs or on chance")
        owners = self._parameters.get(id(view.untyped_storage()), []) if has_storage(view) else []
        # Several parameters may lie in one piece of memory.
        name = next((name for name, each in owners if _holds(each, view)), None)
        return Slot(view.detach(), name, frozenset([name]) if name else origin.parameters)

    def moved_on(self, step: Step, **changes: Any) -> Step:
        """A new step in the place of one that is not yet complete."""
        return self.add(Step(step.space, step.inputs, detail=replace(step.detail, **changes)))


def _holds(parameter: Tensor, view: Tensor) -> bool:
    start = parameter.storage_offset() * parameter.element_size()
    return 0 <= view.storage_offset() * view.element_size() - start < parameter.numel() * parameter.element_size()


def as_array(tensor: Tensor) -> Array:
    values = tensor.detach().cpu()
    return values.to(torch.complex128 if values.is_complex() else torch.float64).resolve_conj().numpy()


def mean_square(tensor: Tensor) -> float:
    values = as_array(tensor).ravel(order="K")
    with np.errstate(all="ignore"):
        return float(np.vdot(values, values).real) / max(values.size, 1)


def is_off_centre(weights: Tensor) -> bool:
    """Whether their mean is further from 0 than chance takes it."""
    return bool(abs(as_array(weights).sum()) > _OFF_CENTRE * math.sqrt(mean_square(weights) * weights.numel()))


def rounded(value: float, what: str = "weights") -> float:
    """A measured variance has no more digits than this."""
    if not math.isfinite(value):
        raise NoRuleError(f"with {what} that hold NaN or infinity")
    return float(f"{value:.{_DIGITS}g}") if abs(value) > 1e-300 else 0.0
