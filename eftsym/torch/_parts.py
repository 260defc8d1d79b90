"""What `initialize` finds without running a model: the activation modules that shaping wraps, and its plain layers."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import nn

from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.torch._drawing import check_type
from eftsym.torch._running import check_model
from eftsym.torch._shaped import Shaped

LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


@dataclass(frozen=True)
class ActivationSlot:
    """Where an activation module sits, and its formula."""

    parent: nn.Module
    name: str
    module: nn.Module
    formula: str


def check_parts(model: nn.Module) -> None:
    check_model(model)
    if next(model.parameters(), None) is None:
        raise InputError("no-layers", "the model has no parameters to initialize")
    for name, module in model.named_modules():
        if isinstance(module, Shaped):
            raise InputError("already-shaped", "the model is already shaped: initialize a fresh one")
        if isinstance(module, LINEAR):
            if not isinstance(module.weight, nn.Parameter):
                fault = f"the weight of layer {name!r} is computed"
                raise InputError("derived-weight", f"{fault}: initialize before wrapping it")
            check_type(name, module.weight)


def linear_layers(model: nn.Module) -> dict[str, nn.Module]:
    found = {name: module for name, module in model.named_modules() if isinstance(module, LINEAR)}
    if not found:
        raise InputError("no-layers", "the model has no nn.Linear or nn.Conv1d, 2d or 3d; give `inputs` to run it on")
    return found


def holds_layers(module: nn.Module) -> bool:
    return any(isinstance(each, (*LINEAR, Shaped)) for each in module.modules())


def activation_slots(parent: nn.Module) -> Iterator[ActivationSlot]:
    """Every use of a nonlinear elementwise module. `named_children` would list a shared one only once."""
    for name, child in parent._modules.items():
        if child is None or isinstance(child, LINEAR):
            continue
        if formula := formula_of(child):
            yield ActivationSlot(parent, name, child, formula)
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


def only_formula(slots: list[ActivationSlot]) -> str:
    formulas = list(dict.fromkeys(slot.formula for slot in slots))
    if len(formulas) != 1:
        found = f"several: {'; '.join(formulas)}" if formulas else "no activation module"
        raise InputError(
            "no-activation", f"give `inputs` on which the model runs, or name the activation; the model has {found}"
        )
    return formulas[0]
