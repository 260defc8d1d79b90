"""One run of a model under the reader, with what each of its modules gave."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from eftsym.core.errors import InputError
from eftsym.network.dominators import dominators_of
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.blas import one_blas_thread
from eftsym.torch._reader import layouts
from eftsym.torch._reader.formulas import Elementwise, fuse
from eftsym.torch._reader.recorder import Recorder
from eftsym.torch._reader.shadows import Origin
from eftsym.torch._reader.steps import NoRuleError, Step, ancestry
from eftsym.torch._reader.tape import Signal, Tape
from eftsym.torch._running import Arguments, check_model, require_values, signal_in, untouched

Observer = Callable[[Tensor, Signal | None], Any]
"""Looks at a module's output as it is made. The signal is there if the output is the whole of a step."""
_MOST_NAMED = 3
_NO_RULE = "has an operation with no rule: "


@dataclass(frozen=True, eq=False)
class Output:
    """Of one call of a module. `step` is None if it is no signal, and it then comes from the `parameters`."""

    name: str
    step: Step | None
    parameters: frozenset[str]
    observed: Any


@dataclass(frozen=True, eq=False)
class Reading:
    model: nn.Module
    tape: Tape
    outputs: list[Output]
    """In the order in which the modules ended, so that the model's own is the last."""
    result: Tensor

    @property
    def end(self) -> Step:
        assert self.outputs[-1].step is not None
        return self.outputs[-1].step

    @cached_property
    def steps(self) -> list[Step]:
        """All that lead to the output of some module, with the parts of fused weights."""
        ends = (each.step for each in self.outputs if each.step)
        found = ancestry([self.end, *(step for step in ends if not (_is_fused(step) or _is_piece(step)))])
        return ancestry([*found, *(part for step in found for part in step.parts)])

    @cached_property
    def path(self) -> list[Step]:
        """Those that lead to the model's output."""
        return ancestry([self.end])

    @cached_property
    def dominators(self) -> dict[Step, Step | None]:
        return dominators_of({step: step.inputs for step in self.steps})

    @cached_property
    def trunk(self) -> list[Step]:
        """The steps that the whole signal passes."""
        found = [self.end]
        while before := self.dominators[found[-1]]:
            found.append(before)
        return found[::-1]

    @property
    def inputs(self) -> Array:
        """In the shape (examples, positions…, channels)."""
        assert self.tape.input is not None
        space = self.tape.input.space
        return self.tape.input_values.reshape(space.examples, *space.shape, space.channels)

    @cached_property
    def modules(self) -> dict[str, nn.Module]:
        """A scripted model has no `get_submodule`."""
        return dict(self.model.named_modules())

    def named(self, name: str) -> str:
        """A module, for a message."""
        kind = type(self.modules[name]).__name__
        return f"{name!r} ({kind})" if name else f"the model's own forward ({kind})"

    @cached_property
    def _culprits(self) -> dict[Step, Step]:
        """For a piece of a layer, as attention's logits are, the operation that kept the layer from being completed."""
        found: dict[Step, Step] = {}
        for step in reversed(self.steps):
            if step in found or (step.fault and step.detail is None):
                found |= dict.fromkeys(filter(_is_piece, step.inputs), found.get(step, step))
        return found

    def fault_of(self, step: Step) -> str | None:
        step = self._culprits.get(step, step)
        if step.layer is not None or step is self.tape.input:
            return None
        if step.fault is None and not step.inputs:
            return "the model's input reaches no weights in a way that eftsym can follow"
        return f"{self.named(step.module)} {_NO_RULE}{step.fault or 'a part of attention'}"

    def faults(self, steps: list[Step]) -> list[str]:
        """An input that is not followed is only named if nothing else explains that."""
        found = sorted(
            (step for step in steps if self.fault_of(step)), key=lambda step: not (step.inputs or step.fault)
        )
        return _grouped(dict.fromkeys(str(self.fault_of(step)) for step in found if step.inputs or step is found[0]))

    def summary_of_faults(self, steps: list[Step]) -> str:
        faults = self.faults(steps)
        return ". ".join(faults[:_MOST_NAMED]) + ". And so on" * (len(faults) > _MOST_NAMED)


def _grouped(faults: Iterable[str]) -> list[str]:
    """One sentence for all the modules that hold the same operations."""
    operations, groups = defaultdict(list), defaultdict(list)
    for module, words, operation in (fault.partition(_NO_RULE) for fault in faults):
        operations[module + words].append(operation)
    for start, own in operations.items():
        groups[tuple(own)].append(start + "; then ".join(own))
    return [
        first + f", and likewise in {len(others)} more module{'s' * (len(others) > 1)}" * bool(others)
        for first, *others in groups.values()
    ]


def _is_piece(step: Step) -> bool:
    return step.layer is None and bool(step.inputs) and not isinstance(step.detail, Elementwise | None)


def _is_fused(step: Step) -> bool:
    return isinstance(step.detail, Elementwise) and step.layer is None and step.fault is None


@contextmanager
def reading_of(model: nn.Module, inputs: Any, seed: int = 0, observe: Observer | None = None) -> Iterator[Reading]:
    """Gradients of the run can be taken inside. Afterwards the model is as it was."""
    check_model(model)
    require_values(model)
    arguments = Arguments.of(inputs)
    # Sequences may come before examples, and one example may come alone. What mixes the examples shows that.
    axes = [*range(min(arguments.signal.ndim, 2)), None]
    for attempt, axis in enumerate([*axes, axes[0]]):
        with untouched(model, seed), one_blas_thread():  # NumPy's idle threads would spin against PyTorch's.
            found = _run(model, arguments.copied(), axis, observe)
            if not found.tape.doubts_axis or attempt == len(axes):
                yield found
                return


def _run(model: nn.Module, arguments: Arguments, axis: int | None, observe: Observer | None) -> Reading:
    tape = Tape(model, arguments.signal, axis)
    for each in arguments.tensors:
        tape.shadows.mark(each, Origin(of_signal=each is arguments.signal, of_inputs=True))
    if arguments.signal.is_floating_point():
        tape.begin(arguments.signal)
    recorder, outputs = Recorder(tape), list[Output]()

    def note(name: str, result: Any) -> None:
        if (tensor := signal_in(result)) is not None:
            recorder.is_paused = True
            step, signal = _step_of(tape, tensor, is_last=not name)
            observed = observe(tensor, signal) if observe else None
            outputs.append(Output(name, step, tape.shadows.origin(tensor).parameters, observed))
            recorder.is_paused = False

    def leave(name: str, module: nn.Module, _: Any, result: Any) -> None:
        note(name, result)
        tape.modules.pop()

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if name and not isinstance(module, torch.jit.ScriptModule):
                hooks.enter_context(module.register_forward_pre_hook(lambda *_, name=name: tape.modules.append(name)))
                hooks.enter_context(module.register_forward_hook(partial(leave, name)))
        with recorder:
            result = arguments.passed_to(model)
    if (tensor := signal_in(result)) is None:
        raise InputError(
            "bad-output", f"the model must return a tensor of floats, or hold one; got {type(result).__name__}"
        )
    note("", result)
    last = outputs[-1].step
    assert last is not None
    with_weights = {name for name, module in model.named_modules() if next(module.parameters(), None) is not None}
    steps = [each.step for each in outputs if each.step]
    ends = {each.step for each in outputs if each.step and each.name in with_weights}
    fuse({last, *(step for step in steps if step in ends or not isinstance(step.detail, Elementwise))})
    return Reading(model, tape, outputs, tensor)


def _step_of(tape: Tape, tensor: Tensor, is_last: bool) -> tuple[Step | None, Signal | None]:
    """An output that is only a piece of the signal has no step, unless it is the model's."""
    steps = tape.steps_in(tensor)
    try:
        signal = layouts.whole(tape, tape.signal(tensor))
        if is_last and signal.step.space.loose is not None and signal.step.fault is None:
            signal = layouts.settled(tape, tensor, -1)
    except NoRuleError as error:
        if not (steps or is_last):
            return None, None
        fault = (
            f"an output {error}".replace(" on ", " of ", 1)
            if steps
            else "an output that eftsym cannot trace to the input"
        )
        return tape.loose(tensor.clone(), inputs=tuple(steps), fault=fault), None
    is_whole = signal.step.space.loose is None and signal.indices.size == signal.step.space.size
    return signal.step, signal if is_whole else None
