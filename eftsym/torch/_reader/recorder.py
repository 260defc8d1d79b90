"""Sees every operation that PyTorch dispatches, and hands it to the file that knows it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from eftsym.core.errors import InputError
from eftsym.torch._reader import attention, elementwise, joins, norms, pools, rotary, spectral, weights
from eftsym.torch._reader.constants import only_value
from eftsym.torch._reader.shadows import CONSTANT, Origin
from eftsym.torch._reader.steps import NoRuleError, Slot, Step, ancestry
from eftsym.torch._reader.tape import Call, Tape
from eftsym.torch._running import has_storage, tensors_in

_PRODUCTS = {
    "mm": ("self", "mat2"),
    "bmm": ("self", "mat2"),
    "addmm": ("mat1", "mat2"),
    "baddbmm": ("batch1", "batch2"),
}
_PADDINGS = [f"{kind}_pad{axes}d" for kind in ("reflection", "replication") for axes in (1, 2, 3)]
_COPIES = {
    "clone", "_to_copy", "cat", "stack", "index", "index_select", "gather", "flip", "roll", "repeat", "constant_pad_nd",
    "pixel_shuffle", "pixel_unshuffle", "im2col", "channel_shuffle", *_PADDINGS,
}  # fmt: skip
"""They only move the entries of their first argument, so that they can be run on its shadow."""
_FILLS = {"fill", "zero", "bernoulli", "normal", "uniform"}
_RULES: dict[str, Callable[[Tape, Call], None]] = {
    **dict.fromkeys(["convolution", "_convolution"], weights.convolution),
    **dict.fromkeys(["native_layer_norm", "_fused_rms_norm"], norms.layer_norm),
    **dict.fromkeys(["avg_pool2d", "avg_pool3d", "max_pool2d_with_indices", "max_pool3d_with_indices"], pools.window),
    **{f"{kind}_pool{axes}d": pools.adaptive for kind in ("_adaptive_avg", "adaptive_max") for axes in (2, 3)},
    **{f"upsample_nearest{axes}d": pools.nearest for axes in (1, 2, 3)},
    **dict.fromkeys(elementwise.REDUCTIONS, elementwise.reduction),
    "native_group_norm": norms.group_norm,
    "native_dropout": elementwise.native_dropout,
    "glu": elementwise.glu,
    "_fft_r2c": spectral.forward,
    "_fft_c2r": spectral.inverse,
}


class Recorder(TorchDispatchMode):
    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape, self.is_paused = tape, False

    def __torch_dispatch__(self, operation: Any, types: Any, positional: Any = (), named: Any = None) -> Any:
        result = operation(*positional, **(named or {}))
        schema = operation._schema
        if self.is_paused or operation.is_view or torch.Tag.inplace_view in operation.tags:
            return result
        name = schema.name.partition("::")[2].removesuffix("_" * (not schema.name.endswith("__")))
        given = dict(zip((each.name for each in schema.arguments), positional, strict=False)) | (named or {})
        call = Call(
            operation, name, {each.name: given.get(each.name, each.default_value) for each in schema.arguments}, result
        )
        if name != "_unsafe_view":
            with torch.no_grad(), torch.device("cpu"), np.errstate(all="ignore"):
                self._record(call)
        return result

    def _record(self, call: Call) -> None:
        tape, outputs = self._tape, list(tensors_in(call.result))
        tensors = [each for each in tensors_in([v for k, v in call.arguments.items() if k != "out"]) if each.numel()]
        if call.name == "copy":
            tensors = tensors[1:]
        elif call.name in _FILLS or call.name.endswith("_like") or call.name.startswith("new_"):
            tensors = []
        if not outputs or not outputs[0].numel():
            if call.name == "_local_scalar_dense" and tape.is_signal(call.first) and call.first.is_floating_point():
                where = f"In {tape.modules[-1] or 'the model'!r}"
                tape.note(f"{where} a value of the signal becomes a Python number, which is read as a constant.")
            return
        self._adopt(call)
        sources = list(dict.fromkeys(step for each in tensors for step in tape.steps_in(each)))
        try:
            if call.name == "embedding" and tape.input is None and tape.shadows.origin(call["indices"]).of_signal:
                weights.embedding(tape, call)
            elif not sources or self._prepares_input(call, tensors, sources):
                self._constant(call, tensors, outputs, bool(sources))
            else:
                self._signal(call, tensors, sources)
        except (NoRuleError, InputError) as error:
            fault = f"{call.name.strip('_')} {getattr(error, 'message', error)}".strip()
            slots, fan_in = self._unread_weights(call)
            for each in outputs:
                if has_storage(each):
                    tape.loose(each, inputs=tuple(sources), fault=fault, slots=slots, fan_in=fan_in)

    def _unread_weights(self, call: Call) -> tuple[dict[str, Slot], float]:
        """Those of a product or a convolution that has no rule, with their fan-in. They can still be drawn."""
        tape = self._tape
        if call.name in _PRODUCTS:
            first, second = (call[each] for each in _PRODUCTS[call.name])
            given = {"weight": second.mT if tape.is_signal(first) else first, "bias": call["self"]}
            given["bias"], fan_in = given["bias"] if "add" in call.name else None, first.shape[-1]
        elif call.name in ("convolution", "_convolution"):
            given = {role: call[role] for role in ("weight", "bias")}
            fan_in = weights.fan_in_of(call)
        else:
            return {}, 1.0
        with suppress(NoRuleError):
            slots = {
                role: tape.slot(each) for role, each in given.items() if not (each is None or tape.is_signal(each))
            }
            if "weight" in slots and slots["weight"].sources:
                return slots, fan_in
        return {}, 1.0

    def _adopt(self, call: Call) -> None:
        """What the model makes of its input before the first weights, such as Fourier features, is the input."""
        tape = self._tape
        if tape.input is None and (call.name in _PRODUCTS or "convolution" in call.name or "_norm" in call.name):
            for each in tensors_in(call.arguments):
                origin = tape.shadows.origin(each)
                if origin.of_signal and not origin.parameters and each.is_floating_point() and not tape.is_signal(each):
                    tape.begin(each)
                    where = tape.modules[-1] or "the model"
                    tape.note(f"The network begins at {where!r}, with what the model has made of its input by then.")

    def _prepares_input(self, call: Call, tensors: list[Tensor], sources: list[Step]) -> bool:
        """Whether it joins the input to something, or standardises its channels, before any weights."""
        tape = self._tape
        if tape.input is not None or any(step.fault for step in ancestry(sources)):
            return False
        others = [each for each in tensors if not tape.is_signal(each)]
        origin = tape.shadows.origin(*others)
        if call.name in ("cat", "stack"):
            return not origin.parameters
        is_affine = call.name in ("add", "sub", "mul", "div") and not (origin.parameters or origin.is_random)
        return is_affine and any(only_value(each) is None for each in others)

    def _constant(self, call: Call, tensors: list[Tensor], outputs: list[Tensor], of_signal: bool) -> None:
        shadows = self._tape.shadows
        origin = shadows.origin(*tensors) | Origin(of_signal=of_signal, of_inputs=of_signal)
        if (call.name in _PRODUCTS or "convolution" in call.name) and origin.of_inputs and origin.parameters:
            origin = replace(origin, has_passed_weights=True)
        if torch.Tag.nondeterministic_seeded in call.operation.tags and "attention" not in call.name:
            kept = call["p"] if call.name == "bernoulli" and isinstance(call["p"], float) else None
            origin = replace(origin, is_random=True, kept=kept)
        elif call.name == "add" and origin.is_random and isinstance(call["other"], float):
            origin = replace(origin, offset=call["other"])
        elif call.name == "floor" and 0 < origin.offset < 1:
            origin = replace(origin, kept=origin.offset)
        for each in outputs:
            shadows.write(each, CONSTANT)
            shadows.mark(each, origin)

    def _signal(self, call: Call, tensors: list[Tensor], sources: list[Step]) -> None:
        tape, name = self._tape, call.name
        keeps_kind = call.output.is_floating_point() == tensors[0].is_floating_point()
        if name == "copy" and keeps_kind:
            tape.shadows.write(call.output, self._codes(call["src"]))
        elif name in ("cat", "stack") and len(tensors) > 1 and rotary.turns(tape, call, tensors):
            pass
        elif name == "cat" and (len(sources) > 1 or not all(map(tape.is_signal, tensors))):
            joins.concatenation(tape, call, tensors)
        elif (
            name in _COPIES
            and keeps_kind
            and not any(map(tape.is_signal, tensors_in(list(call.arguments.values())[1:])))
        ):
            self._copied(call, tensors)
        elif name in _PRODUCTS:
            first, second = (call[each] for each in _PRODUCTS[name])
            is_paired = tape.is_signal(first) and tape.is_signal(second)
            if not (is_paired or tape.is_signal(first) or tape.is_signal(second)):
                raise NoRuleError("that adds a signal to a product of constants")
            kind = spectral if spectral.has_modes(tape, tensors) else attention if is_paired else weights
            kind.product(tape, call, first, second)
        elif name == "mul" and spectral.has_modes(tape, tensors):
            spectral.multiplied(tape, call)
        elif name.startswith("_scaled_dot_product"):
            attention.fused(tape, call)
        elif attention.has_scores(tape, tensors):
            attention.on_scores(tape, call, tensors)
        elif "batch_norm" in name:
            norms.batch_norm(tape, call)
        elif name in _RULES and call["other"] is None:
            _RULES[name](tape, call)
        elif elementwise.is_elementwise(call) or (name == "_to_copy" and call.output.is_floating_point()):
            if not rotary.turns(tape, call, tensors):
                elementwise.pointwise(tape, call)
        else:
            raise NoRuleError

    def _codes(self, tensor: Tensor) -> Any:
        codes = self._tape.shadows.codes(tensor)
        return np.full(tensor.shape, CONSTANT) if codes is None else codes

    def _copied(self, call: Call, tensors: list[Tensor]) -> None:
        if call.name in ("clone", "_to_copy"):
            self._tape.shadows.write(call.output, self._codes(call.first))
            return

        def shadow(tensor: Tensor) -> Tensor:
            """In doubles, which every such operation takes. A padded zero is then a constant."""
            return torch.from_numpy((self._codes(tensor) - CONSTANT).view(np.float64).reshape(tensor.shape))

        def on_host(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(on_host, value))
            return value.cpu() if isinstance(value, Tensor) else value

        first, *others = call.arguments
        arguments = {name: 0 if name == "value" else on_host(call[name]) for name in others if name != "out"}
        data = list(map(shadow, tensors)) if isinstance(call[first], list | tuple) else shadow(call[first])
        moved = getattr(torch.ops.aten, call.name)(data, **arguments)
        self._tape.shadows.write(call.output, moved.contiguous().numpy().view(np.int64) + CONSTANT)
