"""Beside the memory of each tensor, what every entry holds. A view shares its shadow, so that views need no rules."""

from dataclasses import dataclass
from functools import reduce
from weakref import WeakKeyDictionary

import numpy as np
from torch import Tensor

from eftsym.torch._reader.steps import Index
from eftsym.torch._running import has_storage

CONSTANT = -1
"""The code of an entry that is no part of the signal. Any other is a step's number and a place in its space."""
PLACE_BITS = 36
PLACE_MASK = 2**PLACE_BITS - 1


@dataclass(frozen=True)
class Origin:
    """What a tensor that is no signal was made from."""

    parameters: frozenset[str] = frozenset()
    of_signal: bool = False
    """From the model's main input, before any weights."""
    of_inputs: bool = False
    has_passed_weights: bool = False
    is_random: bool = False
    kept: float | None = None
    """For a mask of dropout."""
    offset: float = 0.0
    """What was added to random numbers, since floor(p + rand()) is a mask too."""

    def __or__(self, other: "Origin") -> "Origin":
        return Origin(
            self.parameters | other.parameters,
            self.of_signal or other.of_signal,
            self.of_inputs or other.of_inputs,
            self.has_passed_weights or other.has_passed_weights,
            self.is_random or other.is_random,
            self.kept or other.kept,
            self.offset or other.offset,
        )


class Shadows:
    def __init__(self) -> None:
        self._codes: WeakKeyDictionary[object, tuple[int, Index]] = WeakKeyDictionary()
        self._origins: WeakKeyDictionary[object, Origin] = WeakKeyDictionary()

    def codes(self, tensor: Tensor) -> Index | None:
        """In the tensor's shape, or None if it holds no signal. Of a complex number, that of its real part."""
        found = self._view(tensor)
        return None if found is None or not found.size or (found.flat[0] < 0 and found.max() < 0) else found

    def write(self, tensor: Tensor, codes: Index | int) -> None:
        if not has_storage(tensor):
            return
        if (storage := tensor.untyped_storage()) not in self._codes and np.max(codes, initial=CONSTANT) >= 0:
            unit = tensor.element_size() // (1 + tensor.is_complex())
            self._codes[storage] = unit, np.full(storage.nbytes() // unit, CONSTANT)
        for part in range(1 + tensor.is_complex()):
            if (view := self._view(tensor, part)) is not None:
                view[...] = codes

    def origin(self, *tensors: Tensor) -> Origin:
        known = (self._origins.get(each.untyped_storage()) for each in filter(has_storage, tensors))
        return reduce(Origin.__or__, filter(None, known), Origin())

    def mark(self, tensor: Tensor, origin: Origin) -> None:
        if has_storage(tensor):
            self._origins[tensor.untyped_storage()] = self.origin(tensor) | origin

    def _view(self, tensor: Tensor, part: int = 0) -> Index | None:
        if not has_storage(tensor) or (found := self._codes.get(tensor.untyped_storage())) is None:
            return None
        unit, codes = found
        width = tensor.element_size() // unit
        if width != 1 + tensor.is_complex() or len(codes) * unit != tensor.untyped_storage().nbytes():
            return None
        strides = [width * stride * codes.itemsize for stride in tensor.stride()]
        return np.lib.stride_tricks.as_strided(codes[width * tensor.storage_offset() + part :], tensor.shape, strides)
