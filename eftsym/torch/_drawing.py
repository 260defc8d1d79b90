"""The Gaussian draws of an initialization. All are checked before the first is made."""

import math
from typing import NamedTuple

import torch
from torch import nn

from eftsym.core.errors import InputError

_FARTHEST_DRAW = 9  # Standard deviations. Box and Muller's method gives at most 8.6 from 53 random bits.
_DRAWN_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)


class Draw(NamedTuple):
    values: torch.Tensor
    deviation: float


def planned_draws(
    layers: dict[str, nn.Module], first_cw: float, cw: float, cb: float, generator: torch.Generator | None
) -> list[Draw]:
    if cb and (bare := [name for name, layer in layers.items() if layer.bias is None]):
        raise InputError("no-bias", f"C_b = {cb:.4g} needs biases, and layer {bare[0]!r} has none; try method='shape'")
    if not isinstance(generator, torch.Generator | None):
        raise InputError("usage", f"generator must be a torch.Generator; got {type(generator).__name__}")
    draws = []
    for index, (name, layer) in enumerate(layers.items()):
        fan_in = max(1, math.prod(layer.weight.shape[1:]))
        weights = Draw(layer.weight, math.sqrt((cw if index else first_cw) / fan_in))
        for draw in [weights] if layer.bias is None else [weights, Draw(layer.bias, math.sqrt(cb))]:
            _check(name, draw, generator)
            draws.append(draw)
        numbers = torch.finfo(layer.weight.dtype)
        if 0 < weights.deviation < numbers.tiny * numbers.eps:
            raise InputError(
                "underflow",
                f"weights of size {weights.deviation:.3g} would be 0 in the {numbers.dtype} of layer {name!r}",
            )
    return draws


def _check(name: str, draw: Draw, generator: torch.Generator | None) -> None:
    values = draw.values
    if values.dtype not in _DRAWN_TYPES:
        raise InputError("bad-type", f"layer {name!r} holds {values.dtype}: initialize before quantizing it")
    if values.is_inference() and not torch.is_inference_mode_enabled():
        raise InputError("read-only", f"layer {name!r} was made in inference mode, and cannot be changed outside it")
    if generator is not None and values.device.type not in (generator.device.type, "meta"):
        raise InputError("usage", f"the generator is on {generator.device}, and layer {name!r} on {values.device}")
    if not _FARTHEST_DRAW * draw.deviation <= (numbers := torch.finfo(values.dtype)).max:
        raise InputError(
            "overflow", f"values of size {draw.deviation:.3g} could overflow the {numbers.dtype} of layer {name!r}"
        )
