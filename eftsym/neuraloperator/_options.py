"""What the theory of a block does not cover, refused by the name of its option before any work."""

from collections.abc import Iterator
from typing import Any

import torch
from neuralop.layers.fno_block import FNOBlocks
from neuralop.layers.spectral_convolution import SpectralConv
from neuralop.models import FNO
from tltorch.factorized_tensors import DenseTensor

from eftsym.core.errors import InputError
from eftsym.theory.signal.grid import Grid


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


def check_modes(model: FNO, grid: Grid) -> None:
    for conv in model.fno_blocks.convs:
        counts = zip(grid.half, conv.n_modes, conv.weight.shape[2:], strict=True)
        if any(min(on_grid, wanted) > held for on_grid, wanted, held in counts):
            raise InputError("unsupported-option", "the theory does not cover n_modes above max_n_modes")
