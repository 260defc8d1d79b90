"""Passes of a real FNO, one block at a time. Fields are laid out as in the theory."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from neuralop.models import FNO
from torch.autograd import forward_ad

from eftsym.core.errors import UndecidedError
from eftsym.neuraloperator._inputs import check_lifted, perturbation, read_inputs
from eftsym.neuraloperator._reading import BlockParameters
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.block_fields import renormalized
from eftsym.theory.operator.block_scales import neutral_factor
from eftsym.theory.operator.blocks import Block

_CALIBRATION_POINTS = 1024


def lift(model: FNO, inputs: Any, rng: np.random.Generator, points: int = 1) -> Array:
    """What the first block receives, with the image of a random perturbation of the inputs in the modes it keeps.

    A small batch is repeated, with other perturbations, until it has this many `points`.
    """
    values = read_inputs(model, inputs)
    values = np.repeat(values, math.ceil(points / values[:, 0].size), axis=0)
    fields = _pushed(model, partial(_lifted, model), np.stack([values, perturbation(model, values, rng)]))
    check_lifted(bool(np.isfinite(fields).all()), bool(fields[1].any()))
    renormalized(fields, 0)
    return fields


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


def calibrated(
    model: FNO,
    blocks: Sequence[Block],
    parameters: Sequence[BlockParameters],
    factors: Array,
    inputs: Any,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """What the theory's factors must be multiplied by to suit this very draw, and the growth then. It works on a copy.

    A narrow block may have no neutral factor, though a wide one has. It gets one that comes near.
    """
    fields, found = lift(model, inputs, rng, _CALIBRATION_POINTS), []
    trial, copies = copy.deepcopy((model, parameters))  # Together, so that these are the copy's own.
    for layer, (block, own) in enumerate(zip(blocks, copies, strict=True)):
        own.multiply(*factors[layer])
        correction, growth, fields, _ = neutral_factor(_Trial(trial, layer, own, fields), 1.0, block, layer)
        if not growth:
            raise UndecidedError(
                "unlucky-draw",
                f"in this draw of the weights, block {layer} switches off every channel that carries a perturbation, "
                "which a wide model would not do; draw the weights again, widen the model or lower `cb`",
            )
        found.append((correction, growth))
    corrections, reached = np.array(found).T
    return corrections, reached


class _Trial:
    """The output of one block, with its weights at a multiple of what they were at first."""

    def __init__(self, model: FNO, layer: int, parameters: BlockParameters, fields: Array) -> None:
        self._model, self._layer, self._parameters, self._fields, self._factor = model, layer, parameters, fields, 1.0

    def __call__(self, factor: float) -> Array:
        self._parameters.multiply(factor / self._factor)
        self._factor = factor
        return _through_block(self._model, self._layer, self._fields)
