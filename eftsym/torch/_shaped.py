"""A shaped activation as a module, and its checkpoints."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

_NAMES = ("input_scale", "input_shift", "output_shift", "output_scale")


def _number(index: int) -> Any:
    def read(self: "Shaped") -> torch.Tensor:
        return torch.tensor(self._numbers[index], dtype=torch.float64, device="cpu")

    def write(self: "Shaped", value: float) -> None:
        self._numbers = (*self._numbers[:index], float(value), *self._numbers[index + 1 :])

    return property(read, write)


class Shaped(nn.Module):
    """γ(σ(αx + β) + δ) around the activation module σ. Checkpoints keep the four numbers.

    They are Python's floats, not buffers, so they suit every device and no cast rounds them. Reading one gives a copy.
    """

    __module__ = "eftsym.torch"  # The name in pickles.
    __jit_unused_properties__ = _NAMES

    input_scale, input_shift, output_shift, output_scale = map(_number, range(len(_NAMES)))

    def __init__(
        self, activation: nn.Module, input_scale: float, input_shift: float, output_shift: float, output_scale: float
    ) -> None:
        super().__init__()
        self.activation = activation
        self._numbers = tuple(map(float, (input_scale, input_shift, output_shift, output_scale)))
        self._saves_doubles = True

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        input_scale, input_shift, output_shift, output_scale = self._numbers
        return output_scale * (self.activation(input_scale * values + input_shift) + output_shift)

    def _saved_type(self) -> torch.dtype:
        return torch.float64 if self._saves_doubles else torch.float32

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], *arguments: Any, **options: Any) -> nn.Module:
        """Every cast and move comes through here. The type in a state dict follows them, as a buffer's would."""
        try:
            self._saves_doubles = fn(torch.zeros((), dtype=self._saved_type(), device="cpu")).dtype == torch.float64
        except TypeError:  # Apple's MPS has no float64.
            self._saves_doubles = False
        return super()._apply(fn, *arguments, **options)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination.update({prefix + name: getattr(self, name).to(self._saved_type()) for name in _NAMES})

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, missing: list[str], *others: Any
    ) -> None:
        for name in _NAMES:
            if (value := state.pop(prefix + name, None)) is None:
                missing.append(prefix + name)
            else:
                setattr(self, name, value)
                self._saves_doubles |= value.dtype == torch.float64
        super()._load_from_state_dict(state, prefix, metadata, strict, missing, *others)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_numbers" not in state:  # Version 0.1.0 pickled them as buffers.
            buffers = [self._buffers.pop(name) for name in _NAMES]
            self._numbers, self._saves_doubles = tuple(map(float, buffers)), buffers[0].dtype == torch.float64


def shaped_for(weight: torch.Tensor, activation: nn.Module, numbers: list[float]) -> Shaped:
    """For a model with such weights. Only one in float64 gets float64 in its state dict, which MPS could not load."""
    shaped = Shaped(activation, *numbers)
    shaped._saves_doubles = weight.dtype in (torch.float64, torch.complex128)
    return shaped
