"""PyTorch models, initialized by the theory. It needs the extra: pip install "eftsym[torch]"."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

try:
    import torch
    from torch import nn
except ImportError as error:
    raise ImportError('eftsym.torch needs PyTorch: pip install "eftsym[torch]"') from error

from eftsym.activation.reading import read_formula
from eftsym.api.init import Choice, ShapedActivation, check_flags, init
from eftsym.api.inputs import Constant, Source
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.vocabulary import x
from eftsym.render.initialization_words import UNSTABLE

__all__ = ["Shaped", "initialize"]

_LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


class Shaped(nn.Module):
    """γ(σ(αx + β) + δ) around the activation module σ. The four numbers are buffers, so checkpoints keep them."""

    def __init__(
        self, activation: nn.Module, input_scale: float, input_shift: float, output_shift: float, output_scale: float
    ) -> None:
        super().__init__()
        self.activation = activation
        numbers = input_scale, input_shift, output_shift, output_scale
        for name, number in zip(("input_scale", "input_shift", "output_shift", "output_scale"), numbers, strict=True):
            self.register_buffer(name, torch.tensor(float(number), dtype=torch.float64))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.output_scale * (self.activation(self.input_scale * values + self.input_shift) + self.output_shift)


@dataclass(frozen=True)
class _Slot:
    """Where an activation module sits, and its formula."""

    parent: nn.Module
    name: str
    module: nn.Module
    formula: str


def initialize(
    model: nn.Module,
    activation: Source | None = None,
    *,
    method: str = "point",
    cb: Constant | None = None,
    depth: int | None = None,
    shaping: str | None = None,
    tau: Constant | None = None,
    zeta: Constant | None = None,
    generator: torch.Generator | None = None,
) -> Choice | ShapedActivation:
    """Draw the weights and biases of every linear and convolutional layer, for inputs of mean square 1.

    The activation is found in the model unless it is given. The other arguments are those of `eftsym.init`, whose
    answer is returned. `method="shape"` also wraps each activation module in a `Shaped`, and counts `depth` itself.
    A model that is refused is left as it was.

    >>> model = nn.Sequential(nn.Linear(8, 64), nn.SiLU(), nn.Linear(64, 1))
    >>> f"{initialize(model).cw:.4f}"
    '1.9880'
    """
    check_flags(method, cb=cb, depth=depth, shaping=shaping, tau=tau, zeta=zeta)
    layers = _linear_layers(model)
    if method != "shape":
        choice = _choose(_only_formula(list(_slots(model))) if activation is None else activation, method, cb)
        cw, bias, variance = (float(number) for number in (choice.cw, choice.cb, choice.variance))
        # The first layer sees inputs, not activations, and takes them straight to the fixed point.
        _draw(layers, variance - bias if variance else cw, cw, bias, generator)
        return choice
    slots = list(_slots(model))
    formula = _only_formula(slots) if activation is None else read_formula(activation).text
    slots = [slot for slot in slots if slot.formula == formula]
    if not slots:
        raise InputError("no-activation", f"shaping wraps activation modules, and the model has none that is {formula}")
    depth = max(len(slots), len(layers) - 1) if depth is None else depth
    shape = init(formula, method="shape", depth=depth, shaping=shaping, tau=tau, zeta=zeta)
    _draw(layers, 1.0, 1.0, 0.0, generator)
    numbers = [float(each) for each in (shape.input_scale, shape.input_shift, shape.output_shift, shape.output_scale)]
    for slot in slots:
        setattr(slot.parent, slot.name, Shaped(slot.module, *numbers).to(next(iter(layers.values())).weight.device))
    return shape


def _linear_layers(model: nn.Module) -> dict[str, nn.Module]:
    if not isinstance(model, nn.Module):
        raise InputError("not-a-model", f"the model must be a torch.nn.Module; got {type(model).__name__}")
    layers = {name: module for name, module in model.named_modules() if isinstance(module, _LINEAR)}
    if not layers:
        raise InputError("no-layers", "the model has no nn.Linear or convolutional layer to initialize")
    for name, layer in layers.items():
        if isinstance(layer.weight, nn.UninitializedParameter):
            raise InputError("lazy-layer", f"layer {name!r} is lazy: run the model once, so that its size is known")
        if not isinstance(layer.weight, nn.Parameter):
            raise InputError(
                "derived-weight", f"the weight of layer {name!r} is computed: initialize before wrapping it"
            )
    return layers


def _slots(parent: nn.Module) -> Iterator[_Slot]:
    """Every use of a nonlinear elementwise module. `named_children` would list a shared one only once."""
    for name, child in parent._modules.items():
        if child is None or isinstance(child, _LINEAR):
            continue
        if isinstance(child, Shaped):
            raise InputError("already-shaped", "the model is already shaped: initialize a fresh one")
        if not any(isinstance(each, (*_LINEAR, Shaped)) for each in child.modules()) and (formula := _formula(child)):
            yield _Slot(parent, name, child, formula)
        else:
            yield from _slots(child)


def _formula(module: nn.Module) -> str | None:
    try:
        formula = read_formula(module)
    except InputError:
        return None
    return None if formula.expression.diff(x).is_number else formula.text


def _only_formula(slots: list[_Slot]) -> str:
    formulas = list(dict.fromkeys(slot.formula for slot in slots))
    if len(formulas) != 1:
        found = f"several: {'; '.join(formulas)}" if formulas else "no activation module"
        raise InputError(
            "no-activation", f"name the activation, as in initialize(model, 'tanh'); the model has {found}"
        )
    return formulas[0]


def _choose(activation: Source, method: str, cb: Constant | None) -> Choice:
    if method == "edge":
        edge = init(activation, cb=cb)
        if edge.stability == "unstable":
            warnings.warn(UNSTABLE, stacklevel=3)
        return edge
    found = init(activation, method="point")
    point = next((point for point in found.points if point.stability != "unstable"), None)
    if point is None:
        raise UndecidedError(
            "no-solution", f"{found.activation} has no critical point that holds its variance; try method='shape'"
        )
    return point


def _draw(
    layers: dict[str, nn.Module], first_cw: float, cw: float, cb: float, generator: torch.Generator | None
) -> None:
    if cb and (bare := [name for name, layer in layers.items() if layer.bias is None]):
        raise InputError("no-bias", f"C_b = {cb:.4g} needs biases, and layer {bare[0]!r} has none; try method='shape'")
    for index, layer in enumerate(layers.values()):
        fan_in = max(1, math.prod(layer.weight.shape[1:]))
        nn.init.normal_(layer.weight, std=math.sqrt((cw if index else first_cw) / fan_in), generator=generator)
        if layer.bias is not None:
            nn.init.normal_(layer.bias, std=math.sqrt(cb), generator=generator)
