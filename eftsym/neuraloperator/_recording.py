"""One forward pass of any operator, whose graph is cut after every block. The model is left as it was."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from neuralop.layers.fno_block import FNOBlocks
from numpy.typing import NDArray
from torch import Tensor, nn

from eftsym.core.errors import EftsymError, InputError
from eftsym.torch._running import check_model, untouched

_HOLDERS = ("fno_blocks", "local_no_blocks", "attention_layers")
"""Where the library's models keep their blocks."""


@dataclass
class Recording:
    """`layers[l]` is computed from `inputs` and `handles[1:l]`, which the model used for the earlier layers."""

    inputs: Tensor
    layers: list[Tensor] = field(default_factory=list)
    handles: list[Tensor] = field(default_factory=list)

    def run_block(self, forward: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if not torch.is_grad_enabled():  # A frozen part, such as UQNO's base model.
            return forward(*arguments, **options)
        if not self.layers:
            first = _field(next(iter((*arguments, *options.values())), None), "take")
            self.layers.append(first)
            self.handles.append(first)
        self.layers.append(_field(forward(*arguments, **options), "return"))
        self.handles.append(self.layers[-1].detach().requires_grad_())
        return self.handles[-1].clone()  # The model may go on in place.


def _field(value: Any, verb: str) -> Tensor:
    if not isinstance(value, Tensor) or value.ndim < 3:
        got = f"the shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        raise InputError("bad-block", f"a block must {verb} a tensor of the shape (batch, channels, grid…); got {got}")
    return value


def read_blocks(model: Any, blocks: Any) -> list[nn.Module]:
    """The modules of which each call is one block."""
    check_model(model)
    if any(parameter.is_meta for parameter in model.parameters()):
        raise InputError("unsupported-option", "a model on device='meta' has no weights to run")
    if blocks is None:
        if not (found := list(_usual_blocks(model))):
            raise InputError(
                "not-a-model", f"{type(model).__name__} holds no blocks of neuraloperator; list its own with `blocks`"
            )
    else:
        found, own = list(blocks) if isinstance(blocks, Iterable) else [blocks], set(map(id, model.modules()))
        if not found or not own.issuperset(map(id, found)):
            raise InputError("bad-block", "`blocks` must be a list of modules of the model")
    return list(dict.fromkeys(found))


def _usual_blocks(module: nn.Module, name: str = "") -> Iterator[nn.Module]:
    if name in _HOLDERS or isinstance(module, FNOBlocks):
        yield from module if isinstance(module, nn.ModuleList | nn.Sequential) else [module]
    else:
        for child_name, child in module.named_children():
            yield from _usual_blocks(child, child_name)


@contextmanager
def recorded(model: nn.Module, blocks: list[nn.Module], values: NDArray[Any], seed: int) -> Iterator[Recording]:
    """Derivatives belong inside, where the model is still kept as it was: a checkpointed one runs again for them."""
    weights = next(model.parameters(), torch.empty(0))
    # Not `dtype.to_real()` or `to_complex()`: in PyTorch 2.3 they free the type, and the process crashes.
    dtype = (weights.detach() * 1j if values.dtype.kind == "c" else weights.real).dtype
    with untouched(model, seed):
        recording = Recording(torch.tensor(values, dtype=dtype, device=weights.device, requires_grad=True))
        with _blamed(f"the model's own forward pass fails on inputs of the shape {values.shape}"), ExitStack() as undo:
            for block in blocks:
                # A hook would miss `fno_blocks[index](x)`, which calls `forward` itself.
                undo.callback(vars(block).update, forward=block.forward)
                vars(block)["forward"] = partial(recording.run_block, block.forward)
            model(recording.inputs.clone())
        if not recording.layers:
            raise InputError("bad-block", "the model's forward pass runs none of its blocks with gradients on")
        if len({layer.ndim for layer in recording.layers}) > 1:
            raise InputError("bad-block", "the blocks' grids must all have the same number of dimensions")
        with _blamed("PyTorch cannot differentiate the model's blocks twice, as measuring needs"):
            yield recording


@contextmanager
def _blamed(what: str) -> Iterator[None]:
    try:
        yield
    except (EftsymError, MemoryError):
        raise
    except Exception as error:
        raise InputError("model-fails", f"{what}: {type(error).__name__}: {error}") from error
