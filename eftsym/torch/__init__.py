"""PyTorch models: read, diagnosed and initialized. It needs the extra: pip install "eftsym[torch]"."""

from typing import Any

try:
    import torch
    from torch import nn
except ImportError as error:
    raise ImportError('eftsym.torch needs PyTorch: pip install "eftsym[torch]"') from error

from eftsym.activation.reading import read_formula
from eftsym.api.init import check_flags, init
from eftsym.api.inputs import Constant, Source
from eftsym.core.caution import warn
from eftsym.core.errors import InputError, UndecidedError
from eftsym.core.limits import checked_seed
from eftsym.network.description import Network
from eftsym.render.initialization_words import instability
from eftsym.render.results.init import Choice, ShapedActivation
from eftsym.torch._diagnosing import diagnosis_of
from eftsym.torch._diagnosis import Diagnosis
from eftsym.torch._drawing import Draw, planned_draws
from eftsym.torch._parts import activation_slots, linear_layers, only_formula
from eftsym.torch._reader.nesting import network_of
from eftsym.torch._reader.reading import reading_of
from eftsym.torch._shaped import Shaped, shaped_for
from eftsym.torch._survey import caveats

__all__ = ["Shaped", "diagnose", "initialize", "read"]


def read(model: nn.Module, inputs: Any) -> Network:
    """The network that the model computes on such `inputs`, with the variances of its present weights.

    `inputs` is a tensor, or a tuple or dict of the model's arguments. The model is left as it was. An operation with
    no rule is refused, and its module named.

    >>> model = nn.Sequential(nn.Linear(8, 64, bias=False), nn.GELU(), nn.LayerNorm(64))
    >>> _ = nn.init.constant_(model[0].weight, 0.5)
    >>> print(read(model, torch.ones(4, 8)))
    dense(cw=2, cb=0), act('gelu'), layer_norm(eps=1e-05)
    """
    with reading_of(model, inputs) as reading:
        network = network_of(reading)
    for note in reading.tape.notes:
        warn(note)
    return network


def diagnose(model: nn.Module, inputs: Any, *, seed: int = 0) -> Diagnosis:
    """The variance, correlation and gradient at each module: measured on `inputs`, and predicted at infinite width.

    Any model is measured, in the mode that it is in, and left as it was. `seed` chooses dropout's masks, the noise that
    is sent back, and the theory's sample.

    >>> _ = torch.manual_seed(0)
    >>> model = nn.Sequential(*(part for _ in range(12) for part in (nn.Linear(256, 256, bias=False), nn.ReLU())))
    >>> diagnose(model, torch.randn(32, 256)).findings[0].partition(":")[0]
    "The signal dies at '10' (Linear)"
    """
    return diagnosis_of(model, inputs, checked_seed(seed))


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
    The theory is that of a plain stack, and warnings name the modules that depart from one. A model that is refused
    is left as it was.

    >>> model = nn.Sequential(nn.Linear(8, 64), nn.SiLU(), nn.Linear(64, 1))
    >>> f"{initialize(model).cw:.4f}"
    '1.9880'
    """
    check_flags(method, cb=cb, depth=depth, shaping=shaping, tau=tau, zeta=zeta)
    layers = linear_layers(model)
    if method != "shape":
        source = only_formula(list(activation_slots(model))) if activation is None else activation
        formula, choice = _choose(source, method, cb)
        cw, bias, variance = (float(number) for number in (choice.cw, choice.cb, choice.variance))
        # The first layer sees inputs, not activations, and takes them straight to the fixed point.
        first_cw = max(variance - bias, 0) if variance else cw
        draws = planned_draws(layers, first_cw, cw, bias, generator)
        _draw(draws, caveats(model, formula, is_shaped=False), generator)
        return choice
    slots = list(activation_slots(model))
    formula = only_formula(slots) if activation is None else read_formula(activation).text
    slots = [slot for slot in slots if slot.formula == formula]
    if not slots:
        raise InputError("no-activation", f"shaping wraps activation modules, and the model has none that is {formula}")
    depth = max(len(slots), len(layers) - 1) if depth is None else depth
    shape = init(formula, method="shape", depth=depth, shaping=shaping, tau=tau, zeta=zeta)
    draws = planned_draws(layers, 1.0, 1.0, 0.0, generator)
    numbers = [float(each) for each in (shape.input_scale, shape.input_shift, shape.output_shift, shape.output_scale)]
    narrowest = min((torch.finfo(draw.values.dtype) for draw in draws), key=lambda each: each.max)
    if not all(abs(number) <= narrowest.max for number in numbers):
        raise InputError("overflow", f"the shaping {shape.shaped} would overflow the model's {narrowest.dtype}")
    _draw(draws, caveats(model, formula, is_shaped=True), generator)
    for slot in slots:
        setattr(slot.parent, slot.name, shaped_for(draws[0].values, slot.module, numbers))
    return shape


def _choose(activation: Source, method: str, cb: Constant | None) -> tuple[str, Choice]:
    """With the activation's formula."""
    if method == "edge":
        edge = init(activation, cb=cb)
        if edge.stability == "unstable":
            warn(instability())
        return edge.activation, edge
    found = init(activation, method="point")
    point = next((point for point in found.points if point.stability != "unstable"), None)
    if point is None:
        raise UndecidedError(
            "no-solution", f"{found.activation} has no critical point that holds its variance; try method='shape'"
        )
    return found.activation, point


def _draw(draws: list[Draw], warnings: list[str], generator: torch.Generator | None) -> None:
    """Warnings come first, so that a caller who makes errors of them keeps the model as it was."""
    for caveat in warnings:
        warn(caveat)
    for values, deviation in draws:
        nn.init.normal_(values, std=deviation, generator=generator)
