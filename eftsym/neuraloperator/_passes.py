"""Forward and backward passes of the real model, one block at a time. Fields are laid out as in the theory."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from neuralop.models import FNO
from torch.autograd import forward_ad

from eftsym.core.errors import InputError
from eftsym.neuraloperator._reading import scale_block
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.block_fields import mean_spectrum, power, renormalized
from eftsym.theory.operator.block_scales import neutral_factor
from eftsym.theory.operator.blocks import Block
from eftsym.theory.signal.grid import Grid

_CALIBRATION_POINTS = 1024


def lift(model: FNO, inputs: Any, rng: np.random.Generator, points: int = 1) -> Array:
    """What the first block receives, with the image of a random perturbation of the inputs in the modes it keeps.

    A small batch is repeated, with other perturbations, until it has this many `points`.
    """
    values = _read_inputs(model, inputs)
    values = np.repeat(values, math.ceil(points / values[:, 0].size), axis=0)
    grid = Grid(values.shape[2:])
    limits = zip(grid.wavenumbers, model.n_modes, strict=True)
    kept = np.all(np.broadcast_arrays(*(2 * abs(component) <= modes for component, modes in limits)), axis=0)
    noise = grid.fields(grid.modes(rng.standard_normal(values.shape)) * kept)
    fields = _pushed(model, partial(_lifted, model), np.stack([values, noise]))
    if not np.isfinite(fields).all():
        raise InputError("not-finite", "the lifting turns these inputs into NaN or infinity")
    if not renormalized(fields, 0):
        raise InputError("no-signal", "the lifting passes no perturbation of these inputs on")
    return fields


def _read_inputs(model: FNO, inputs: Any) -> Array:
    if isinstance(inputs, torch.Tensor):
        inputs = inputs.detach().cpu()
        inputs = (inputs.double() if inputs.is_floating_point() else inputs).numpy(force=True)
    wanted = f"(batch, {model.in_channels}, {', '.join(['points'] * model.n_dim)})"
    if not isinstance(inputs, np.ndarray) or inputs.dtype.kind not in "biuf":
        raise InputError("bad-input", f"the inputs must be a real tensor or array of the shape {wanted}")
    if inputs.ndim != model.n_dim + 2 or inputs.shape[1] != model.in_channels or not inputs.size:
        raise InputError("bad-input", f"the inputs must have the shape {wanted}; got {inputs.shape}")
    if not np.isfinite(inputs).all():
        raise InputError("not-finite", "the inputs hold NaN or infinity")
    return inputs.astype(float)


def _lifted(model: FNO, values: torch.Tensor) -> torch.Tensor:
    if model.positional_embedding is not None:
        values = model.positional_embedding(values)
    values = model.lifting(values)
    return values if model.domain_padding is None else model.domain_padding.pad(values)


def _tensor(model: FNO, values: Array) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32, device=next(model.parameters()).device)


def _pushed(model: FNO, step: Callable[[torch.Tensor], torch.Tensor], fields: Array) -> Array:
    with torch.inference_mode(False), torch.no_grad(), forward_ad.dual_level():
        output = step(forward_ad.make_dual(_tensor(model, fields[0]), _tensor(model, fields[1])))
        return torch.stack(tuple(forward_ad.unpack_dual(output))).cpu().double().numpy()


def _through_block(model: FNO, layer: int, fields: Array) -> Array:
    return _pushed(model, partial(model.fno_blocks, index=layer), fields)


def both_passes(model: FNO, fields: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The spectrum of each layer, and each block's growth of the perturbation and of a gradient."""
    grid, values, growth = Grid(fields.shape[3:]), [fields[0].astype(np.float32)], []
    for layer in range(model.n_layers):
        fields = _through_block(model, layer, fields)
        growth.append(renormalized(fields, layer))
        values.append(fields[0].astype(np.float32))
    gradient, backward = rng.standard_normal(values[-1].shape), []
    for layer in reversed(range(model.n_layers)):
        gradient = _pulled(model, layer, values[layer], gradient / (math.sqrt(power(gradient)) or 1))
        backward.append(power(gradient))
    return (
        np.array([mean_spectrum(each.astype(float), grid) for each in values]),
        np.array(growth),
        np.array(backward[::-1]),
    )


def _pulled(model: FNO, layer: int, values: Array, gradient: Array) -> Array:
    with torch.inference_mode(False), torch.enable_grad():
        start = _tensor(model, values).requires_grad_()
        (pulled,) = torch.autograd.grad(model.fno_blocks(start, layer), start, _tensor(model, gradient))
    return pulled.cpu().double().numpy()


def corrections(model: FNO, blocks: Sequence[Block], factors: Array, inputs: Any, rng: np.random.Generator) -> Array:
    """What the theory's factors on the weights must be multiplied by to suit this very draw. It works on a copy."""
    trial, fields, found = copy.deepcopy(model), lift(model, inputs, rng, _CALIBRATION_POINTS), []
    for layer, block in enumerate(blocks):
        scale_block(trial, layer, *factors[layer])
        correction, fields = neutral_factor(_Trial(trial, layer, fields), 1.0, block, layer)
        found.append(correction)
    return np.array(found)


class _Trial:
    """The output of one block, with its weights at a multiple of what they were at first."""

    def __init__(self, model: FNO, layer: int, fields: Array) -> None:
        self._model, self._layer, self._fields, self._factor = model, layer, fields, 1.0

    def __call__(self, factor: float) -> Array:
        scale_block(self._model, self._layer, factor / self._factor)
        self._factor = factor
        return _through_block(self._model, self._layer, self._fields)
