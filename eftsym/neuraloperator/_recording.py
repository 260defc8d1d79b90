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
    if not isinstance(model, nn.Module):
        raise InputError("not-a-model", f"the model must be a torch.nn.Module; got {type(model).__name__}")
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
    """Derivatives belong inside, where the model is still shielded: a checkpointed one runs again for them."""
    weights = next(model.parameters(), torch.empty(0))
    dtype = weights.dtype.to_complex() if values.dtype.kind == "c" else weights.dtype.to_real()
    with torch.inference_mode(False), torch.enable_grad(), _seeded(weights.device, seed), _shielded(model):
        recording = Recording(torch.tensor(values, dtype=dtype, device=weights.device, requires_grad=True))
        with _blamed(f"the model's own forward pass fails on inputs of the shape {values.shape}"), ExitStack() as undo:
            for block in blocks:
                # A hook would miss `fno_blocks[index](x)`, which calls `forward` itself.
                undo.enter_context(_replaced(vars(block), {"forward": partial(recording.run_block, block.forward)}))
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
    except (EftsymError, MemoryError, Warning):
        raise
    except Exception as error:
        raise InputError("model-fails", f"{what}: {type(error).__name__}: {error}") from error


@contextmanager
def _replaced(entries: dict[str, Any], new: dict[str, Any]) -> Iterator[None]:
    before = {name: entries[name] for name in new if name in entries}
    entries.update(new)
    try:
        yield
    finally:
        for name in new.keys() - before.keys():
            del entries[name]
        entries.update(before)


@contextmanager
def _shielded(model: nn.Module) -> Iterator[None]:
    """A pass updates copies of the buffers, and a mode that it sets is set back."""
    with ExitStack() as undo:
        for part in model.modules():
            copies = {name: buffer.clone() for name, buffer in part._buffers.items() if buffer is not None}
            undo.enter_context(_replaced(part._buffers, copies))
            undo.enter_context(_replaced(vars(part), {"training": part.training}))
        yield


@contextmanager
def _seeded(device: torch.device, seed: int) -> Iterator[None]:
    """For dropout. `torch.manual_seed` would also reseed the devices whose state is not saved."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for each in devices:
            torch.get_device_module(each).set_rng_state(torch.Generator(each).manual_seed(seed).get_state(), each)
        yield
