"""What an initialization will write. All of it is checked before the first value changes."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from eftsym.core.errors import InputError
from eftsym.torch._reader.steps import Slot

_FARTHEST_DRAW = 9  # Standard deviations. Box and Muller's method gives at most 8.6 from 53 random bits.
_DRAWN_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)

_FROZEN = "frozen"
_COMPUTED = "used only to compute other weights"
_VECTOR = "a gain or a shift"
_UNUSED = "unused, on a second input, or in an operation with no rule"


class _Piece(NamedTuple):
    """Of a parameter, as queries are of fused weights."""

    slot: Slot
    deviation: float
    role: str


@dataclass
class Plan:
    """By the names of `named_parameters`."""

    parameters: dict[str, nn.Parameter]
    kept: dict[str, str] = field(default_factory=dict)
    """With the reason."""
    _pieces: dict[str, dict[object, _Piece]] = field(default_factory=dict)
    _factors: dict[str, float] = field(default_factory=dict)

    def whole(self, name: str) -> Slot:
        return Slot(self.parameters[name].detach(), name, frozenset([name]))

    def can_change(self, slot: Slot) -> bool:
        if slot.name is None:
            self.kept |= dict.fromkeys(slot.sources, _COMPUTED)
        return slot.name is not None and slot.name not in self.kept and self.parameters[slot.name].requires_grad

    def deviation(self, slot: Slot) -> float | None:
        """None until it is planned."""
        piece = self._pieces.get(str(slot.name), {}).get(_place(slot))
        return None if piece is None else piece.deviation

    def draw(self, slot: Slot, deviation: float, role: str) -> None:
        """`role` is matrix, bias or table."""
        if self.can_change(slot):
            self._pieces.setdefault(str(slot.name), {})[_place(slot)] = _Piece(slot, deviation, role)

    def multiply(self, slot: Slot, factor: float) -> None:
        self._factors[str(slot.name)] = self._factors.get(str(slot.name), 1.0) * factor

    @property
    def changed(self) -> tuple[str, ...]:
        return tuple(name for name in self.parameters if name in self._pieces or name in self._factors)

    @property
    def skipped(self) -> dict[str, str]:
        changed = set(self.changed)
        left = {name: values for name, values in self.parameters.items() if name not in changed}
        # A bias shares the fate of the matrix beside it.
        owners = {
            name.rpartition("weight")[0] for name, values in left.items() if _is_matrix(values) and "weight" in name
        }

        def reason(name: str, values: Tensor) -> str:
            is_unused = _is_matrix(values) or ("bias" in name and name.rpartition("bias")[0] in owners)
            return self.kept.get(name, _UNUSED if is_unused else _VECTOR) if values.requires_grad else _FROZEN

        return {name: reason(name, values) for name, values in left.items()}

    @property
    def missed(self) -> list[str]:
        """The matrices that a user would expect to be drawn."""
        reasons = self.skipped.items()
        return [name for name, why in reasons if why in (_UNUSED, _COMPUTED) and _is_matrix(self.parameters[name])]

    def check(self, generator: torch.Generator | None) -> None:
        for name in self.changed:
            values, layer = self.parameters[name], name.rpartition(".")[0] or name
            if values.is_inference() and not torch.is_inference_mode_enabled():
                fault = f"layer {layer!r} was made in inference mode, and cannot be changed outside it"
                raise InputError("read-only", fault)
            if generator is not None and values.device.type not in (generator.device.type, "meta"):
                fault = f"the generator is on {generator.device}, and layer {layer!r} on {values.device}"
                raise InputError("usage", fault)
            check_type(layer, values)
            numbers = torch.finfo(values.dtype)
            for _, deviation, role in self._pieces.get(name, {}).values():
                where = f"the {numbers.dtype} of layer {layer!r}"
                if not _FARTHEST_DRAW * deviation <= numbers.max:
                    raise InputError("overflow", f"values of size {deviation:.3g} could overflow {where}")
                if role != "bias" and 0 < deviation < numbers.tiny * numbers.eps:
                    raise InputError("underflow", f"weights of size {deviation:.3g} would be 0 in {where}")

    @torch.no_grad()
    def carry_out(self, is_orthogonal: bool, generator: torch.Generator | None) -> None:
        for name in self.changed:
            values, pieces = self.parameters[name], list(self._pieces.get(name, {}).values())
            if not pieces:
                values.mul_(self._factors[name])
                continue
            is_table = any(piece.role == "table" for piece in pieces) and not values.is_meta and bool(values.any())
            padding = ~values.any(dim=-1) if is_table else None
            nn.init.normal_(values, std=pieces[0].deviation, generator=generator)
            for slot, deviation, role in pieces:
                rows = slice(None) if slot.rows is None else slot.rows
                if is_orthogonal and role == "matrix" and not values.is_meta:
                    slot.view[rows] = deviation * _orthogonal(slot.values, generator)
                elif deviation != pieces[0].deviation:
                    slot.view[rows] = torch.empty_like(slot.values).normal_(0, deviation, generator=generator)
            if padding is not None:
                values[padding] = 0


def check_type(layer: str, values: Tensor) -> None:
    if values.dtype not in _DRAWN_TYPES:
        raise InputError("bad-type", f"layer {layer!r} holds {values.dtype}: initialize before quantizing it")


def _place(slot: Slot) -> object:
    """It is the same for a matrix and its transpose."""
    return slot.view.storage_offset(), slot.view.numel(), None if slot.rows is None else slot.rows.tobytes()


def _is_matrix(values: Tensor) -> bool:
    return sum(length > 1 for length in values.shape) > 1


def _orthogonal(like: Tensor, generator: torch.Generator | None) -> Tensor:
    """Its entries have the mean square 1. A kernel counts as a matrix with a row for each output."""
    dtype = torch.promote_types(like.real.dtype, torch.float32)  # There is no QR in half precision.
    gain = math.sqrt(max(len(like), like[0].numel()))
    return nn.init.orthogonal_(like.new_empty(like.shape, dtype=dtype), gain, generator).to(like.dtype)
