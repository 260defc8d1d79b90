"""What `initialize` learns of a model before it chooses anything: its steps, its activations, and its kind of graph."""

from collections import Counter
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError
from eftsym.network import layers
from eftsym.torch import _caveats
from eftsym.torch._drawing import Plan
from eftsym.torch._examples import example_for
from eftsym.torch._parts import activation_slots, linear_layers, only_formula
from eftsym.torch._predicting import activation_of
from eftsym.torch._reader.reading import Reading, reading_of
from eftsym.torch._reader.steps import Step, ancestry
from eftsym.torch._stacks import Scales, as_read, as_registered, entering_variance, plain_stack, plan_stack
from eftsym.torch._structure import has_matrix

NO_ACTIVATION = "x"
_DROPOUT = nn.Dropout | nn.Dropout1d | nn.Dropout2d | nn.Dropout3d


class Survey:
    """It changes nothing. `plan` gathers the draws, and `warnings` what is to be said before them.

    `named` is the formula that the user gave. `graph` is None for a plain stack, and for a model that cannot be run.
    """

    def __init__(self, model: nn.Module, named: str | None, inputs: Any) -> None:
        self.model, self.named = model, named
        self.plan, self.warnings = Plan(dict(model.named_parameters())), list[str]()
        example = example_for(model) if inputs is None else inputs
        self.reading = reading = None if example is None else _as_in_training(model, example)
        self._stack = reading and plain_stack(reading, takes_any=named is not None)
        self._entering = entering_variance(self._stack[0]) if self._stack and inputs is not None else 1.0
        self.graph = None if self._stack else reading
        self.warnings += _caveats.unknown(reading) if reading else [_caveats.unread(self.plan)]

    def plan_stack(self, scales: Scales) -> int:
        """Gives the number of its matrices."""
        stack = as_read(self._stack) if self._stack else as_registered(linear_layers(self.model), self.plan)
        plan_stack(self.plan, stack, scales, self._entering)
        self.warnings += _caveats.missed(self.plan)
        self.warnings += _caveats.strangers(self.reading, self.named) if self.reading and self.named else ()
        return len(stack)

    def activations(self) -> list[Step]:
        steps = self.reading.steps if self.reading else []
        acts = ((step, step.layer) for step in steps if isinstance(step.layer, layers.act))
        return [step for step, layer in acts if not activation_of(layer).structure.is_affine]

    def hidden_activations(self) -> list[Step]:
        """Those that lead to weights, or else all."""
        hidden = set(ancestry(filter(has_matrix, self.reading.steps if self.reading else [])))
        return [step for step in self.activations() if step in hidden] or self.activations()

    def usual_formula(self) -> str:
        counts = Counter(str(getattr(step.layer, "formula", "")) for step in self.hidden_activations())
        if not counts and ((slots := list(activation_slots(self.model))) or self.reading is None):
            return only_formula(slots)
        return read_formula(max(counts, key=counts.__getitem__, default=NO_ACTIVATION)).text


def _as_in_training(model: nn.Module, inputs: Any) -> Reading:
    """Only dropout and BatchNorm are set to train, so that no block is dropped. A frozen BatchNorm keeps its mode."""
    with ExitStack() as undo:
        for kind in {each.device.type for each in model.parameters()} & {"cpu", "cuda"}:
            undo.enter_context(
                torch.autocast(kind, enabled=False)
            )  # It would hand the operations copies of the weights.
        for module in model.modules():
            undo.callback(setattr, module, "training", module.training)
            learns = module.training or all(each.requires_grad for each in module.parameters(recurse=False))
            module.training = isinstance(module, _DROPOUT) or (hasattr(module, "running_mean") and learns)
        with reading_of(model, inputs) as reading:
            if not any("weight" in step.slots for step in reading.steps):
                raise InputError("no-layers", "the model applies no matrix, convolution or embedding to its input")
            return reading
