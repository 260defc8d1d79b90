"""`initialize` by shaping: which modules to wrap, and the shaping for the model's own branches."""

from collections import Counter
from typing import Any, NamedTuple

import torch

from eftsym.api.init import init
from eftsym.api.inputs import read_activation
from eftsym.api.shaping import shaped_for_wiring
from eftsym.core.errors import InputError
from eftsym.network import layers
from eftsym.render.phrases import listed
from eftsym.render.results.init import ShapedActivation
from eftsym.theory.signal.tuning.subnetworks import Wiring, chain_of
from eftsym.torch import _caveats
from eftsym.torch._parts import ActivationSlot, activation_slots, only_formula
from eftsym.torch._planning import Planner
from eftsym.torch._predicting import activation_of
from eftsym.torch._reader.steps import Step
from eftsym.torch._shaped import shaped_for
from eftsym.torch._stacks import Scales
from eftsym.torch._survey import NO_ACTIVATION, Survey
from eftsym.torch._targets import Targets


class Shaping(NamedTuple):
    answer: ShapedActivation
    slots: list[ActivationSlot]

    @property
    def numbers(self) -> list[float]:
        shape = self.answer
        return [*map(float, (shape.input_scale, shape.input_shift, shape.output_shift, shape.output_scale))]

    def wrap(self, weights: torch.Tensor) -> None:
        for slot in self.slots:
            setattr(slot.parent, slot.name, shaped_for(weights, slot.module, self.numbers))


def plan_shaping(survey: Survey, depth: int | None, **options: Any) -> Shaping:
    formula, slots, wrapped = _modules(survey)
    wiring = None
    if survey.graph is None:
        count = max(len(slots), survey.plan_stack(Scales()) - 1, len(wrapped))
    else:
        # A shaped activation keeps the variance, and is nearly linear.
        shaped, linear = {step.layer for step in wrapped}, read_activation(NO_ACTIVATION)[1]
        targets = Targets(survey.graph, lambda _: None, is_shaped=True)
        planner = Planner(
            survey.graph, survey.plan, targets, lambda act: linear if act in shaped else activation_of(act)
        )
        survey.warnings += _caveats.of_graph(survey.graph, planner)
        count, wiring = len(wrapped) or len(slots), wrapped and _wiring(planner, planner.nodes[survey.graph.end])
    if wiring and depth is None:
        found = Shaping(shaped_for_wiring(formula, wiring, count, **options), slots)
    else:
        found = Shaping(init(formula, method="shape", depth=count if depth is None else depth, **options), slots)
    for kind in (torch.finfo(survey.plan.parameters[name].dtype) for name in survey.plan.changed):
        if not all(abs(number) <= kind.max for number in found.numbers):
            raise InputError("overflow", f"the shaping {found.answer.shaped} would overflow the model's {kind.dtype}")
    return found


def _modules(survey: Survey) -> tuple[str, list[ActivationSlot], list[Step]]:
    """The activation to shape, its modules, and the steps that they run."""
    slots, hidden, reading = list(activation_slots(survey.model)), survey.hidden_activations(), survey.reading
    inside = {id(each): slot.formula for slot in slots for each in slot.module.modules()}
    formulas = {step: inside.get(id(reading.modules[step.module])) for step in survey.activations() if reading}
    counts = Counter(filter(None, map(formulas.get, hidden)))
    formula = survey.named or (counts.most_common(1)[0][0] if counts else None if hidden else only_formula(slots))
    if formula is None or not (slots := [slot for slot in slots if slot.formula == formula]):
        fault = f"shaping wraps activation modules, and the model has none that is {formula or survey.usual_formula()}"
        raise InputError("no-activation", f"{fault}; call a module such as nn.GELU() in forward, not a function")
    if places := list(
        dict.fromkeys(reading.named(step.module) for step in hidden if reading and formulas[step] != formula)
    ):
        survey.warnings.append(
            f"initialize can wrap only modules of {formula}, not the activations in {listed(places)}"
        )
    return formula, slots, [step for step, own in formulas.items() if own == formula]


def _wiring(planner: Planner, end: int) -> Wiring:
    """A join's inputs count by their shares of its variance, and attention passes its values on."""
    graph, shares = planner.balance.graph[: end + 1], []
    for node in graph:
        sizes = [planner.balance.variance(each) for each in node.inputs]
        sizes = [0.0, 0.0, 1.0] if isinstance(node.layer, layers.attention) else sizes
        shares.append([each / (sum(sizes) or 1) for each in sizes])
    return Wiring(chain_of(graph, shares))
