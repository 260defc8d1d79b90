"""From a model to a plan of draws: read it, ask `init` about its activation, and choose each scale."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn

from eftsym.activation.reading import read_formula
from eftsym.api.init import init, shaped_for_wiring
from eftsym.api.inputs import Constant, Source, read_activation
from eftsym.core.errors import InputError, UndecidedError
from eftsym.network import layers
from eftsym.render.results.init import Choice, ShapedActivation
from eftsym.theory.signal.criticality import loses_gradient
from eftsym.theory.signal.tuning.subnetworks import Wiring, chain_of
from eftsym.torch import _caveats
from eftsym.torch._drawing import Plan
from eftsym.torch._examples import example_for
from eftsym.torch._initialized import listed
from eftsym.torch._parts import ActivationSlot, activation_slots, linear_layers, only_formula
from eftsym.torch._planning import Planner
from eftsym.torch._predicting import activation_of
from eftsym.torch._reader.reading import Reading, reading_of
from eftsym.torch._reader.steps import Step, ancestry
from eftsym.torch._stacks import Scales, as_read, as_registered, entering_variance, plain_stack, plan_stack
from eftsym.torch._structure import has_matrix
from eftsym.torch._targets import Targets

_NO_ACTIVATION = "x"


class Initializer:
    """It changes nothing. Afterwards `plan` has the draws, and `warnings` what is to be said before them."""

    def __init__(self, model: nn.Module, activation: Source | None, inputs: Any) -> None:
        self.model, self.activation = model, activation
        self.plan, self.warnings = Plan(dict(model.named_parameters())), list[str]()
        self.reading: Reading | None = None
        self._stack: list[Step] | None = None
        self._entering = 1.0
        example = example_for(self.model) if inputs is None else inputs
        if example is None:
            self.warnings.append(_caveats.unread(self.plan))
            return
        with ExitStack() as modes:
            for module in self.model.modules():  # Dropout is off, and BatchNorm takes the batch's statistics.
                modes.callback(setattr, module, "training", module.training)
                module.training = hasattr(module, "running_mean")
            with reading_of(self.model, example) as self.reading:
                pass
        if not any("weight" in step.slots for step in self.reading.steps):
            raise InputError("no-layers", "the model applies no matrix, convolution or embedding to its input")
        self._stack = plain_stack(self.reading, takes_any=self.activation is not None)
        self._entering = entering_variance(self._stack[0]) if self._stack and inputs is not None else 1.0
        self.warnings += _caveats.unknown(self.reading)

    @property
    def is_stack(self) -> bool:
        return self.reading is None or self._stack is not None

    def critical(self, method: str, cb: Constant | None) -> Choice:
        @cache
        def chosen(formula: str) -> Choice:
            return _choice(formula, method, cb, self.warnings)

        def scales_of(layer: layers.act) -> Scales | None:
            with suppress(UndecidedError):
                return _scales(chosen(named or read_formula(str(layer.formula)).text))
            return None

        named = None if self.activation is None else read_formula(self.activation).text
        formula = named or self._usual_formula()
        if self.reading is None or self._stack:
            self._plan_stack(_scales(chosen(formula)), named)
            return chosen(formula)
        self._plan_graph(self.reading, scales_of, None)
        with suppress(UndecidedError):
            return chosen(formula)
        return _choice(_NO_ACTIVATION, "point", None, [])

    def shaped(self, depth: int | None, **targets: Any) -> tuple[ShapedActivation, list[ActivationSlot]]:
        """With the activation modules to wrap."""
        slots = list(activation_slots(self.model))
        formula = self._module_formula(slots) if self.activation is None else read_formula(self.activation).text
        if not (slots := [slot for slot in slots if slot.formula == formula]):
            raise InputError(
                "no-activation", f"shaping wraps activation modules, and the model has none that is {formula}"
            )
        wrapped = self._wrapped(slots)
        if self.reading is None or self._stack:
            matrices = self._plan_stack(Scales(), None if self.activation is None else formula)
            depth = max(len(slots), matrices - 1, len(wrapped)) if depth is None else depth
            return init(formula, method="shape", depth=depth, **targets), slots
        planner = self._plan_graph(self.reading, lambda _: None, {step.layer for step in wrapped})
        if depth is not None:
            return init(formula, method="shape", depth=depth, **targets), slots
        wiring = _wiring(planner, planner.nodes[self.reading.end])
        return shaped_for_wiring(formula, wiring, len(wrapped), **targets), slots

    def _plan_stack(self, scales: Scales, named: str | None) -> int:
        stack = as_read(self._stack) if self._stack else as_registered(linear_layers(self.model), self.plan)
        plan_stack(self.plan, stack, scales, self._entering)
        self.warnings += _caveats.missed(self.plan)
        self.warnings += _caveats.strangers(self.reading, named) if self.reading and named else ()
        return len(stack)

    def _plan_graph(self, reading: Reading, scales_of: Callable[[layers.act], Scales | None], shaped: Any) -> Planner:
        """An activation among the `shaped` keeps the variance, and is nearly linear."""
        linear = read_activation(_NO_ACTIVATION)[1]
        targets = Targets(reading, scales_of, is_shaped=shaped is not None)
        with np.errstate(all="ignore"):
            planner = Planner(
                reading, self.plan, targets, lambda act: linear if act in (shaped or ()) else activation_of(act)
            )
            self.warnings += (*_caveats.missed(self.plan), *_caveats.unsteady(reading, planner))
        return planner

    def _activations(self) -> list[Step]:
        """Those between weights, or else any."""
        steps = self.reading.steps if self.reading else []
        hidden = ancestry(step for step in steps if has_matrix(step))
        found = ([step for step in each if _is_activation(step)] for each in (hidden, steps))
        return next(filter(None, found), [])

    def _usual_formula(self) -> str:
        counts = Counter(str(getattr(step.layer, "formula", "")) for step in self._activations())
        if not counts and ((slots := list(activation_slots(self.model))) or self.reading is None):
            return only_formula(slots)
        return read_formula(max(counts, key=counts.__getitem__, default=_NO_ACTIVATION)).text

    def _module_formula(self, slots: list[ActivationSlot]) -> str:
        counts = Counter(slot.formula for step in self._activations() if (slot := self._slot_of(step, slots)))
        return counts.most_common(1)[0][0] if counts else only_formula([] if self._activations() else slots)

    def _slot_of(self, step: Step, slots: list[ActivationSlot]) -> ActivationSlot | None:
        module = self.model.get_submodule(step.module)
        return next((slot for slot in slots if any(module is each for each in slot.module.modules())), None)

    def _wrapped(self, slots: list[ActivationSlot]) -> list[Step]:
        steps = [step for step in self.reading.steps if _is_activation(step)] if self.reading else []
        wrapped = [step for step in steps if self._slot_of(step, slots)]
        others = (step for step in self._activations() if step not in wrapped)
        if places := list(dict.fromkeys(self.reading.named(step.module) for step in others if self.reading)):
            self.warnings.append(
                f"initialize can wrap only modules of {slots[0].formula}, not the activations in {listed(places)}"
            )
        return wrapped


def _is_activation(step: Step) -> bool:
    return isinstance(step.layer, layers.act) and not activation_of(step.layer).structure.is_affine


def _scales(choice: Choice) -> Scales:
    return Scales(float(choice.cw), float(choice.cb), float(choice.variance))


def _choice(formula: str, method: str, cb: Constant | None, warnings: list[str]) -> Choice:
    if method == "edge":
        edge = init(formula, cb=cb)
        warnings += edge.notes if edge.stability == "unstable" else ()
        return edge
    found = init(formula, method="point")
    point = next((point for point in found.points if point.stability != "unstable"), None)
    if point is None or (found.stable_edge and loses_gradient(read_activation(formula)[1], point)):
        point = found.stable_edge
    if point is None:
        fault = f"{found.activation} has no critical point that holds its variance, and no stable edge of chaos"
        raise UndecidedError("no-solution", f"{fault}; try method='shape'")
    return point


def _wiring(planner: Planner, end: int) -> Wiring:
    """A join's inputs count by their shares of its variance, and attention passes its values on."""

    def shares() -> Iterator[list[float]]:
        for node in planner.balance.graph[: end + 1]:
            sizes = [planner.balance.variance(each) for each in node.inputs] if len(node.inputs) > 1 else [1.0]
            sizes = [0.0, 0.0, 1.0] if isinstance(node.layer, layers.attention) else sizes
            yield [each / (sum(sizes) or 1) for each in sizes]

    return Wiring(chain_of(planner.balance.graph[: end + 1], list(shares())))


def require_fit(shape: ShapedActivation, plan: Plan) -> list[float]:
    """The four numbers of a shaping."""
    numbers = [float(each) for each in (shape.input_scale, shape.input_shift, shape.output_shift, shape.output_scale)]
    for kind in (torch.finfo(plan.parameters[name].dtype) for name in plan.changed):
        if not all(abs(number) <= kind.max for number in numbers):
            raise InputError("overflow", f"the shaping {shape.shaped} would overflow the model's {kind.dtype}")
    return numbers
