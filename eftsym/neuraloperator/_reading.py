"""A real FNO → the blocks of the theory. Variances come from the weights that the model holds now."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from neuralop.layers.fno_block import FNOBlocks
from neuralop.layers.skip_connections import Flattened1dConv, SoftGating
from neuralop.layers.spectral_convolution import SpectralConv
from neuralop.models import FNO
from tltorch.factorized_tensors import DenseTensor
from torch import nn

from eftsym.activation.activation import Activation
from eftsym.api.inputs import read_activation
from eftsym.core.errors import InputError
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.blocks import Block, ChannelMLP, Pointwise
from eftsym.theory.signal.grid import Grid

_CENTRED_WITHIN = 7.0
"""Standard errors."""


def check_options(model: Any) -> None:
    if not isinstance(model, FNO):
        raise InputError("not-a-model", f"the model must be a neuralop.models.FNO; got {type(model).__name__}")
    if found := list(dict.fromkeys(_uncovered(model))):
        raise InputError("unsupported-option", f"the theory does not cover {', '.join(found)}")


def _uncovered(model: FNO) -> Iterator[str]:
    blocks = model.fno_blocks
    if type(model).forward is not FNO.forward or type(blocks) is not FNOBlocks:
        yield f"{type(model).__name__}'s own forward pass"
        return
    if not 1 <= model.n_dim <= 3:
        yield f"n_modes with {model.n_dim} dimensions (1 to 3 are covered)"
    if model.n_layers < 1 or model.n_layers != blocks.n_layers:
        yield f"n_layers={model.n_layers}"
    if blocks.norm is not None:
        yield "norm"
    for name in ("complex_data", "preactivation", "separable", "stabilizer", "channel_mlp_dropout"):
        if value := getattr(blocks, name):
            yield f"{name}={value!r}"
    if blocks.resolution_scaling_factor is not None:
        yield "resolution_scaling_factor"
    if blocks.fno_block_precision != "full":
        yield f"fno_block_precision={blocks.fno_block_precision!r}"
    for conv in blocks.convs:
        if type(conv) is not SpectralConv:
            yield f"conv_module={type(conv).__name__}"
        elif not isinstance(conv.weight, DenseTensor):
            yield f"factorization={conv.factorization!r}"
    for name, parameter in model.named_parameters():
        if parameter.dtype not in (torch.float32, torch.complex64):
            yield f"dtype={parameter.dtype}"
        if parameter.is_meta:
            yield "device='meta'"
        if name.startswith("fno_blocks") and (".parametrizations." in name or name.endswith(("_orig", "weight_v"))):
            yield "parametrizations of the weights"
    if len(list(blocks.parameters())) != len(list(blocks.named_parameters(remove_duplicate=False))):
        yield "weights that are shared between blocks"


def skips(model: FNO, layer: int) -> tuple[nn.Module | None, nn.Module | None]:
    """The skip beside the spectral weights, and the one around the channel MLP."""
    lists = model.fno_blocks.fno_skips, getattr(model.fno_blocks, "channel_mlp_skips", None)
    beside, around = (None if each is None else each[layer] for each in lists)
    return beside, around


def outer_skip(model: FNO, layer: int) -> tuple[str, nn.Module | None]:
    """The skip that bypasses all of the block's weights, and its option."""
    beside, around = skips(model, layer)
    return ("channel_mlp_skip", around) if model.fno_blocks.use_channel_mlp else ("fno_skip", beside)


def bias_factors(model: FNO, cb: float) -> Array:
    """What takes the bias of each spectral convolution to the variance `cb`."""
    present = np.array([_mean_square(conv.bias) for conv in model.fno_blocks.convs])
    if cb and not present.all():
        raise InputError(
            "no-bias", f"cb={cb:g} scales the spectral biases, and block {present.argmin()} has none; use cb=0"
        )
    return np.sqrt(cb / np.where(present, present, 1))


def scale_block(model: FNO, layer: int, weights: float, gate: float = 1.0, bias: float = 1.0) -> None:
    """Multiplies every weight matrix, the outer gate and the spectral bias, in place."""
    blocks = model.fno_blocks
    linear = [skip.conv for skip in skips(model, layer) if isinstance(skip, Flattened1dConv)]
    linear += blocks.channel_mlp[layer].fcs if blocks.use_channel_mlp else []
    with torch.no_grad():
        for matrix in (*blocks.convs[layer].weight.parameters(), *(each.weight for each in linear)):
            matrix.mul_(weights)
        if isinstance(skip := outer_skip(model, layer)[1], SoftGating):
            skip.weight.mul_(gate)
        if blocks.convs[layer].bias is not None:
            blocks.convs[layer].bias.mul_(bias)


def read_blocks(model: FNO, grid: Grid) -> list[Block]:
    for name, parameter in model.fno_blocks.named_parameters():
        if not parameter.isfinite().all():
            raise InputError("not-finite", f"the parameter fno_blocks.{name} holds NaN or infinity")
    activation = _activation(model.fno_blocks.non_linearity)
    # The library undoes its fftshift with a second one, which on an odd axis leaves every mode one place too low.
    shift = (*(-(n % 2) for n in grid.shape[:-1]), 0)
    blocks = []
    for layer, conv in enumerate(model.fno_blocks.convs):
        skip = _skip(skips(model, layer)[0], "fno_skip")
        beside = Pointwise(skip.cw, _mean_square(conv.bias), skip.gate)
        last = layer == model.n_layers - 1
        blocks.append(Block(grid, _stored(conv, grid), shift, beside, None if last else activation, _mlp(model, layer)))
    return blocks


def _activation(function: Any) -> Activation:
    name = getattr(function, "__name__", type(function).__name__)
    if not callable(function):
        raise InputError("unsupported-option", f"non_linearity={name} is not known; give a module, such as nn.GELU()")
    try:
        return read_activation(function)[1]
    except InputError as error:
        raise InputError("unsupported-option", f"non_linearity={name} is not covered: {error}") from None


def _mlp(model: FNO, layer: int) -> ChannelMLP | None:
    if not model.fno_blocks.use_channel_mlp:
        return None
    mlp = model.fno_blocks.channel_mlp[layer]
    if len(mlp.fcs) != 2 or not mlp.hidden_channels:
        raise InputError("unsupported-option", "the channel MLP needs one hidden layer; see channel_mlp_expansion")
    first, second = map(_linear, mlp.fcs)
    return ChannelMLP(first, _activation(mlp.non_linearity), second, _skip(skips(model, layer)[1], "channel_mlp_skip"))


def _skip(skip: nn.Module | None, option: str) -> Pointwise:
    if skip is None:
        return Pointwise()
    if type(skip) is nn.Identity:
        return Pointwise(gate=1.0)
    if type(skip) is Flattened1dConv and skip.conv.bias is None:
        return _linear(skip.conv)
    if type(skip) is not SoftGating:
        raise InputError("unsupported-option", f"the theory does not cover {option}={type(skip).__name__}")
    gates = skip.weight.detach().flatten()
    if skip.bias is not None or (gates != gates[0]).any():
        raise InputError("not-initial", f"the gates of {option} differ between channels or have a bias, as if trained")
    return Pointwise(gate=float(gates[0]))


def _linear(conv: nn.Conv1d) -> Pointwise:
    _check_centred(conv.weight.detach(), "pointwise")
    return Pointwise(conv.in_channels * _mean_square(conv.weight), _mean_square(conv.bias))


def _mean_square(values: torch.Tensor | None) -> float:
    return 0.0 if values is None else float(values.detach().cpu().double().square().mean())


def _check_centred(weights: torch.Tensor, kind: str) -> None:
    if abs(complex(weights.sum())) > _CENTRED_WITHIN * math.sqrt(float(weights.abs().square().sum())):
        raise InputError("not-initial", f"the {kind} weights do not have mean zero, which the theory assumes")


def _stored(conv: SpectralConv, grid: Grid) -> Array:
    """The middle of the weight tensor serves the modes around 0, and on the last axis its start does."""
    weights = conv.weight.to_tensor().detach()
    _check_centred(weights, "spectral")
    powers = conv.in_channels * weights.abs().cpu().double().square().mean(dim=(0, 1)).numpy()
    counts = [min(size, modes) for size, modes in zip(grid.half, conv.n_modes, strict=True)]
    if any(count > held for count, held in zip(counts, powers.shape, strict=True)):
        raise InputError("unsupported-option", "the theory does not cover n_modes above max_n_modes")
    *leading, last = (np.arange(count) for count in counts)
    sources = [(held - len(steps)) // 2 + steps for steps, held in zip(leading, powers.shape, strict=False)]
    stored = np.zeros(grid.half)
    stored[np.ix_(*(steps - len(steps) // 2 for steps in leading), last)] = powers[np.ix_(*sources, last)]
    return stored
