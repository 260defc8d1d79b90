"""Inputs for a model that came without any: noise in the first shape, of those its layers suggest, that it takes."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import torch
from torch import Tensor, nn

from eftsym.torch._running import signal_in, untouched

_BATCH, _ROWS = 4, 32
_SIDES = tuple(dict.fromkeys((64, 32, 28, 16, 8, 224, 128, 256, 96, 384, *range(63, 0, -1))))
_MOST_VALUES = 2**21
_MOST_WIDTHS = 8


def example_for(model: nn.Module) -> Tensor | None:
    if any(each.is_meta for each in model.parameters()):
        return None
    for example in _candidates(model):
        # The user's code may raise anything on inputs that are not its own.
        with untouched(model), torch.no_grad(), suppress(Exception):
            if signal_in(model(example.clone())) is not None:
                return example
    return None


def _candidates(model: nn.Module) -> Iterator[Tensor]:
    """Every width is tried at the usual size before any is tried at another."""
    generator = torch.Generator().manual_seed(0)
    table = next((each.weight for each in model.modules() if isinstance(each, nn.Embedding)), None)
    widths = {(width, weights.ndim - 2): weights for width, weights in _widths(model)}
    for side in (None, *_SIDES):
        if table is not None and (side or 0) <= _ROWS:
            yield torch.randint(len(table), (_BATCH, side or _ROWS), generator=generator, device="cpu").to(table.device)
        for (width, axes), weights in islice(widths.items(), _MOST_WIDTHS):
            lengths = [side or _SIDES[0]] * axes
            shape = (_BATCH, width, *lengths) if axes else (_BATCH, side, width) if side else (_ROWS, width)
            if math.prod(shape) <= _MOST_VALUES:
                yield torch.randn(shape, generator=generator, device="cpu").to(weights)


def _widths(model: nn.Module) -> Iterator[tuple[int, Tensor]]:
    """The channels that each matrix or kernel may take in."""
    for module in model.modules():
        for weights in module.parameters(recurse=False):
            if weights.ndim > 1 and not isinstance(module, nn.Embedding) and weights.layout == torch.strided:
                stated = getattr(module, "in_features", getattr(module, "in_channels", None))
                yield from (
                    (width, weights) for width in ([stated] if isinstance(stated, int) else weights.shape[1::-1])
                )
