"""Names the parts of a model that the theory of a plain stack does not account for, or that `initialize` skips."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import nn

from eftsym.torch._between import strangers
from eftsym.torch._parts import LINEAR, formula_of, holds_layers
from eftsym.torch._shaped import Shaped
from eftsym.torch._wiring import wiring

_WARNINGS = {
    "meta": "cannot draw weights on the meta device, so call to_empty first",
    "skip": "does not account for skip connections or branches",
    "norm": "does not account for normalization, and leaves its weights alone",
    "gate": "does not account for gates",
    "attention": "does not account for attention",
    "tied": "does not account for tied weights, which change together",
    "frozen": "draws frozen layers like any other",
    "transposed": "skips transposed layers",
    "other": "leaves other weights alone",
    "unread": "cannot follow forward, to tell whether it is a plain stack",
}
_KINDS = {
    "skip": (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer),
    "gate": (nn.GLU, nn.LSTM, nn.LSTMCell, nn.GRU, nn.GRUCell),
    "attention": (nn.MultiheadAttention,),
    "transposed": (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d),
}
_NORM = re.compile(r"Norm(?![a-z])")
_ATTENTION = re.compile("Attention|Attn")


def caveats(model: nn.Module, formula: str, is_shaped: bool) -> list[str]:
    """One sentence for each kind, with the modules of that kind. The layers are drawn for the activation `formula`."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):  # Reading runs each forward.
        findings = (*_by_module(model, ""), *_tied(model))
        gaps = dict.fromkeys(strangers(model, formula, needs_module=is_shaped))
    for kind, name in findings:
        names[kind][f"{name!r} ({type(model.get_submodule(name)).__name__})" if name else "the model itself"] = None
    found = [f"initialize {text}: {', '.join(names[kind])}" for kind, text in _WARNINGS.items() if kind in names]
    if gaps:
        places = ", ".join(f"{first!r} and {second!r} ({steps})" for first, second, steps in gaps)
        found.append(f"initialize draws for {formula}, which is not what stands between these layers: {places}")
    return found


def _by_module(module: nn.Module, name: str) -> Iterator[tuple[str, str]]:
    found = _own_findings(module)
    if isinstance(module, Shaped) or (found and formula_of(module)):  # An activation's insides are accounted for.
        return
    for kind, path in sorted(found):
        yield kind, ".".join(filter(None, (name, path)))
    for child_name, child in module.named_children():
        yield from _by_module(child, f"{name}.{child_name}" if name else child_name)


def _own_findings(module: nn.Module) -> set[tuple[str, str]]:
    own = dict(module.named_parameters(recurse=False))
    kinds = {kind for kind, classes in _KINDS.items() if isinstance(module, classes)}
    class_names = " ".join(each.__name__ for each in type(module).__mro__)
    if _NORM.search(class_names) and not holds_layers(module):
        kinds.add("norm")
    if type(module).__name__ == "Conv1D" and "weight" in own:  # Hugging Face's: nn.Linear with its weight transposed.
        kinds.add("transposed")
    forward = getattr(module, "forward", nn.Module.forward)  # A scripted container has none.
    is_known = bool(kinds) or str(getattr(forward, "__module__", "")).startswith("torch.nn.")
    found: set[tuple[str, str]] = set() if is_known else set(wiring(module))
    if ("unread", "") in found and _ATTENTION.search(class_names):
        kinds.add("attention")
    drawn = [own.pop(name) for name in ("weight", "bias") if name in own] if isinstance(module, LINEAR) else []
    if any(each.is_meta for each in drawn):
        kinds.add("meta")
    if not all(each.requires_grad for each in drawn):
        kinds.add("frozen")
    if own and not kinds & {"norm", "transposed"}:
        kinds.add("other")
    return found | {(kind, "") for kind in kinds}


def _tied(model: nn.Module) -> Iterator[tuple[str, str]]:
    """The modules that share memory with a layer that is drawn."""
    owners = defaultdict(list)
    for name, values in model.named_parameters(remove_duplicate=False):
        if not isinstance(values, nn.UninitializedParameter) and values.layout == torch.strided:
            owners[values.device, values.data_ptr() or id(values)].append(name.rpartition(".")[0])
    for names in owners.values():
        if len(names) > 1 and any(isinstance(model.get_submodule(name), LINEAR) for name in names):
            yield from (("tied", name) for name in names)
