"""Runs a user's model on a user's inputs, and leaves both as they were."""

import random
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from eftsym.core.errors import EftsymError, InputError

_BESIDE_THE_SIGNAL = re.compile("mask|label|type|position")


@dataclass(frozen=True)
class Arguments:
    """Of one call of a model."""

    positional: tuple[Any, ...]
    named: dict[str, Any]

    @staticmethod
    def of(inputs: Any) -> "Arguments":
        if isinstance(inputs, Mapping):
            found = Arguments((), {name: _as_tensor(value) for name, value in inputs.items()})
        else:
            found = Arguments(tuple(map(_as_tensor, inputs if isinstance(inputs, tuple | list) else [inputs])), {})
        if not any(each.numel() for each in found.tensors):
            fault = f"the inputs must be a tensor with values, or a tuple or dict of them; got {type(inputs).__name__}"
            raise InputError("bad-input", fault + " with none" * isinstance(inputs, Tensor | tuple | list | Mapping))
        if found.signal.is_meta:
            raise InputError("bad-input", "the inputs are on the meta device, and so have no values")
        if not found.signal.isfinite().all():
            raise InputError("not-finite", "the inputs hold NaN or infinity")
        return found

    @property
    def tensors(self) -> list[Tensor]:
        return list(tensors_in([self.positional, self.named]))

    @cached_property
    def signal(self) -> Tensor:
        """The largest input that is no mask or label."""
        beside = {id(value) for name, value in self.named.items() if _BESIDE_THE_SIGNAL.search(str(name))}

        def rank(tensor: Tensor) -> tuple[bool, int]:
            is_mask = tensor.dtype == torch.bool or (not tensor.is_meta and bool(tensor.isinf().any()))
            return id(tensor) not in beside and not is_mask, tensor.numel()

        return max(self.tensors, key=rank)

    def copied(self) -> "Arguments":
        """In which every float takes a gradient, and which the model may change in place."""
        copies: dict[int, Tensor] = {}

        def copy(value: Any) -> Any:
            if type(value) in (tuple, list):
                return type(value)(map(copy, value))
            if not isinstance(value, Tensor):
                return value
            own = value.detach().clone(memory_format=torch.contiguous_format)
            takes_gradient = value is self.signal and value.is_floating_point()
            return copies.setdefault(id(value), own.requires_grad_().clone() if takes_gradient else own)

        return Arguments(copy(self.positional), {name: copy(value) for name, value in self.named.items()})

    def passed_to(self, model: nn.Module) -> Any:
        try:
            return model(*self.positional, **self.named)
        except EftsymError:
            raise
        except Exception as error:  # The user's code may raise anything.
            said = next(iter(str(error).splitlines()), "")[:300]
            raise InputError("bad-input", f"the model fails on these inputs: {type(error).__name__}: {said}") from error


def _as_tensor(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return value
    return torch.tensor(value.copy(), dtype=torch.get_default_dtype() if value.dtype.kind == "f" else None)


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, tuple | list):
        for each in value:
            yield from tensors_in(each)
    elif hasattr(value, "__dataclass_fields__"):
        yield from tensors_in([getattr(value, name, None) for name in value.__dataclass_fields__])


def signal_in(output: Any) -> Tensor | None:
    """Of what a module returns: the first tensor of floats, and a single number such as a loss only if it is alone."""
    found = [each for each in tensors_in(output) if (each.is_floating_point() or each.is_complex()) and each.numel()]
    return next((each for each in found if each.ndim), next(iter(found), None))


def check_model(model: Any) -> None:
    if not isinstance(model, nn.Module):
        raise InputError("not-a-model", f"the model must be a torch.nn.Module; got {type(model).__name__}")
    for name, values in (*model.named_parameters(), *model.named_buffers()):
        if nn.parameter.is_lazy(values):
            layer = name.rpartition(".")[0]
            raise InputError("lazy-layer", f"layer {layer!r} is lazy: run the model once, so that its size is known")


def require_values(model: nn.Module) -> None:
    if any(each.is_meta for each in model.parameters()):
        raise InputError("no-weights", "a model on the meta device has no weights to run; call to_empty first")


class _KeptWeights(TorchDispatchMode):
    """Saves a tensor of the model just before its first change, as by an embedding's `max_norm`."""

    def __init__(self, tensors: list[Tensor], undo: ExitStack) -> None:
        super().__init__()
        self._undo = undo
        self._waiting = {id(each.untyped_storage()): each for each in tensors if has_storage(each)}

    def __torch_dispatch__(self, operation: Any, types: Any, positional: Any = (), named: Any = None) -> Any:
        if operation is torch.ops.aten._conj.default and isinstance(positional[0], complex):
            return torch.tensor(positional[0].conjugate(), dtype=torch.complex128)  # PyTorch 2.3 refuses a number.
        if operation._schema.is_mutable:
            for each in filter(has_storage, tensors_in([positional[:1], (named or {}).get("out")])):
                if (kept := self._waiting.pop(id(each.untyped_storage()), None)) is not None:
                    self._undo.callback(kept.data.copy_, kept.detach().clone())
        return operation(*positional, **(named or {}))


def has_storage(tensor: Tensor) -> bool:
    is_plain = type(tensor).__torch_dispatch__ is Tensor.__torch_dispatch__
    return is_plain and tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)


@contextmanager
def untouched(model: nn.Module, seed: int = 0) -> Iterator[None]:
    """Inside, gradients are on, also through frozen weights, and chance starts from `seed`.

    Afterwards the weights, buffers, attributes and every random state are as they were.
    """
    with ExitStack() as undo:
        undo.enter_context(torch.inference_mode(False))
        undo.enter_context(torch.enable_grad())
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        _seed(model, seed, undo)
        kept = list(model.parameters())
        for module in model.modules():
            if not isinstance(module, torch.jit.ScriptModule):
                undo.callback(_refill, vars(module), dict(vars(module)))
                undo.callback(_refill, module._buffers, dict(module._buffers))
                kept += [each for each in vars(module).values() if isinstance(each, Tensor)]
        for buffer in model.buffers():  # BatchNorm changes its statistics without declaring it.
            if has_storage(buffer) and not buffer.is_inference():
                undo.callback(_restore, buffer, buffer.detach().clone())
        for weights in model.parameters():
            if weights.is_floating_point() and not (weights.requires_grad or weights.is_inference()):
                undo.callback(weights.requires_grad_().requires_grad_, False)
        with _KeptWeights(kept, undo):
            yield


def _seed(model: nn.Module, seed: int, undo: ExitStack) -> None:
    devices = {each.device for each in model.parameters() if each.device.type not in ("cpu", "meta")}
    undo.callback(torch.set_rng_state, torch.get_rng_state())
    torch.default_generator.manual_seed(seed)
    for device in devices:
        library = getattr(torch, device.type)
        which = () if device.type == "mps" else (device,)  # There is one, and PyTorch 2.3 takes no name for it.
        undo.callback(library.set_rng_state, library.get_rng_state(*which), *which)
        library.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), *which)
    undo.callback(random.setstate, random.getstate())
    undo.callback(np.random.set_state, np.random.get_state())


def _refill(mapping: dict[str, Any], before: dict[str, Any]) -> None:
    mapping.clear()
    mapping.update(before)


def _restore(tensor: Tensor, before: Tensor) -> None:
    """Through `data`, so that a backward pass that the user has yet to run is not spoiled."""
    if tensor.shape != before.shape:
        tensor.data = before
    elif not torch.equal(tensor, before):
        tensor.data.copy_(before)
