"""Finds what `initialize` works on: a model's layers, and its activation modules."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import nn

from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.torch._shaped import Shaped

LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


@dataclass(frozen=True)
class Slot:
    """Where an activation module sits, and its formula."""

    parent: nn.Module
    name: str
    module: nn.Module
    formula: str


def linear_layers(model: nn.Module) -> dict[str, nn.Module]:
    if not isinstance(model, nn.Module):
        raise InputError("not-a-model", f"the model must be a torch.nn.Module; got {type(model).__name__}")
    layers = {name: module for name, module in model.named_modules() if isinstance(module, LINEAR)}
    if not layers:
        raise InputError("no-layers", "the model has no nn.Linear or nn.Conv1d, 2d or 3d to initialize")
    for name, layer in layers.items():
        if isinstance(layer.weight, nn.UninitializedParameter):
            raise InputError("lazy-layer", f"layer {name!r} is lazy: run the model once, so that its size is known")
        if not isinstance(layer.weight, nn.Parameter):
            raise InputError(
                "derived-weight", f"the weight of layer {name!r} is computed: initialize before wrapping it"
            )
    return layers


def holds_layers(module: nn.Module) -> bool:
    return any(isinstance(each, (*LINEAR, Shaped)) for each in module.modules())


def activation_slots(parent: nn.Module) -> Iterator[Slot]:
    """Every use of a nonlinear elementwise module. `named_children` would list a shared one only once."""
    for name, child in parent._modules.items():
        if child is None or isinstance(child, LINEAR):
            continue
        if isinstance(child, Shaped):
            raise InputError("already-shaped", "the model is already shaped: initialize a fresh one")
        if formula := formula_of(child):
            yield Slot(parent, name, child, formula)
        else:
            yield from activation_slots(child)


def formula_of(module: nn.Module) -> str | None:
    """None unless it is an activation."""
    if holds_layers(module):
        return None
    try:
        formula = read_formula(module)
    except InputError:
        return None
    return None if formula.expression.diff(x).is_number else formula.text


def only_formula(slots: list[Slot]) -> str:
    formulas = list(dict.fromkeys(slot.formula for slot in slots))
    if len(formulas) != 1:
        found = f"several: {'; '.join(formulas)}" if formulas else "no activation module"
        raise InputError(
            "no-activation", f"name the activation, as in initialize(model, 'tanh'); the model has {found}"
        )
    return formulas[0]
