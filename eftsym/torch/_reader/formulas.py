"""Runs of elementwise operations as one formula each. The reader of activations gives every operation its meaning."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import sympy
import torch
from torch import Tensor

from eftsym.activation import catalogue
from eftsym.activation.notation import algebra
from eftsym.activation.python import agreement, tracing
from eftsym.activation.python.operations import Kind, Operations
from eftsym.activation.reading import Formula, read_formula
from eftsym.api.inputs import read_activation
from eftsym.core.errors import EftsymError
from eftsym.core.vocabulary import x
from eftsym.network import layers
from eftsym.network.dominators import dominators_of
from eftsym.network.layers import Layer
from eftsym.torch._reader.steps import Step, ancestry

_SPELT_OUT: dict[str, Callable[..., Any]] = {
    "rsub": lambda call, value, other, alpha=1: other - alpha * value,
    "elu": lambda call, value, alpha, scale, inner: (
        scale * call("where", value > 0, value, call("elu", inner * value, alpha))
    ),
    "log_sigmoid_forward": lambda call, value: call("logsigmoid", value),
    "_prelu_kernel": lambda call, value, slope: call("leaky_relu", value, slope),
    "masked_fill": lambda call, value, mask, filling: call("where", mask, filling, value),
    "_to_copy": lambda call, value: 1.0 * value,
    "div": lambda call, value, other, rounding_mode=None: (
        call(rounding_mode, value / other) if rounding_mode else value / other
    ),
    "bitwise_and": lambda call, first, second: first & second,
    "bitwise_or": lambda call, first, second: first | second,
    "bitwise_not": lambda call, value: ~value,
}
"""The few operations whose dispatched form is not that of a public function."""


@dataclass(frozen=True)
class Operation:
    """A signal among its arguments is a `Step`, or within a run the number of its result, in a tuple."""

    name: str
    positional: tuple[Any, ...]
    named: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Elementwise:
    """The `detail` of a step. `root` is the step of another kind from which its run comes."""

    operation: Operation
    root: Step
    spread: tuple[int, int, int] | None = None
    """If its run holds a mean or the like: over how many examples, positions and channels."""
    is_reduced: bool = False


Run = tuple[Operation, ...]


def run_to(end: Step, may_start: Callable[[Step], bool]) -> tuple[Step, Run]:
    """From the last step before `end` that every path passes, of those that `may_start` a run."""
    inside, waiting = {end}, list(end.inputs)
    while waiting:
        if isinstance((step := waiting.pop()).detail, Elementwise) and step not in inside and step.layer is None:
            waiting += step.inputs
        inside.add(step)
    order = sorted(inside)
    dominators = dominators_of({step: () if step is order[0] else step.inputs for step in order})
    start = dominators[end]
    while start is not order[0] and start is not None and not may_start(start):
        start = dominators[start]
    places = {step: place for place, step in enumerate(order[order.index(start or order[0]) :])}

    def numbered(value: Any) -> Any:
        return (places[value],) if isinstance(value, Step) else value

    operations = (step.detail.operation for step in list(places)[1:])
    return next(iter(places)), tuple(
        Operation(each.name, tuple(map(numbered, each.positional)), each.named) for each in operations
    )


def _replayed(run: Run, start: Any, call: Callable[..., Any]) -> Any:
    results = [start]
    for each in run:
        positional = [results[value[0]] if isinstance(value, tuple) else value for value in each.positional]
        if each.name in _SPELT_OUT:
            results.append(_SPELT_OUT[each.name](call, *positional, **dict(each.named)))
        else:
            results.append(call(each.name, *positional, **dict(each.named)))
    return results[-1]


def _path(name: str) -> tuple[str, ...]:
    """Of an operation's public function, below `torch`."""
    if name.startswith("special_"):
        return "special", name.removeprefix("special_")
    return ("nn", "functional", name) if hasattr(torch.nn.functional, name) else (name,)


def on_tensors(run: Run) -> Callable[[Tensor], Tensor]:
    """A mean, or the like, is along the last axis."""

    def call(name: str, *positional: Any, **named: Any) -> Any:
        if name in ("where", "maximum", "minimum", "logaddexp", "heaviside") or not isinstance(positional[0], Tensor):
            positional = tuple(
                torch.tensor(each, dtype=torch.float64) if isinstance(each, float | int) else each
                for each in positional
            )
        function: Any = reduce(getattr, _path(name), torch)
        return function(*positional, **named)

    return lambda values: _replayed(run, values, call)


@lru_cache(maxsize=256)
def layer_of(run: Run) -> Layer:
    trace = tracing.Trace(Operations(Kind.TORCH), torch.zeros(1, 1))

    def call(name: str, *positional: Any, **named: Any) -> Any:
        return trace.call(("torch", *_path(name)), *positional, **named)

    def traced(array: Any) -> object:
        return trace.inward(_replayed(run, trace.outward(array), call))

    formula = algebra.bounded(lambda: trace.operations.formula(traced))
    agreement.require(formula, agreement.Caller(on_tensors(run), Kind.TORCH, (1,)))
    if (factor := sympy.expand_mul(formula).coeff(x)).is_number and sympy.expand_mul(formula) == factor * x:
        return layers.identity() if factor == 1 else layers.scale(float(f"{float(factor):.7g}"))
    text = Formula(formula).text
    names = (name for each in run for name in (each.name, f"{each.name}_tanh") if _is_plain_name(name))
    text = next((name for name in names if read_formula(name).expression == formula), text)
    read_activation(text)
    return layers.act(text)


def _is_plain_name(name: str) -> bool:
    entry = catalogue.find(name)
    return entry is not None and entry.is_activation and None not in entry.parameters.values()


def fuse(ends: Collection[Step]) -> None:
    """Gives a layer to each elementwise step that is among `ends`, or that a step of another kind reads."""
    steps = ancestry(ends)
    read = {each for step in steps if not isinstance(step.detail, Elementwise) for each in step.inputs}
    last = [step for step in steps if isinstance(step.detail, Elementwise) and (step in read or step in ends)]
    runs = [run_to(step, set(last).__contains__) for step in last]
    for step, (start, run) in zip(last, runs, strict=True):
        step.inputs, names = (start,), ", ".join(dict.fromkeys(each.name for each in run))
        if step.detail.spread:
            step.fault = f"{names}, as an average over channels or examples that is no part of a norm"
            continue
        try:
            step.layer = layer_of(run)
        except EftsymError as error:
            step.fault = f"{names}, which give no activation that eftsym reads: {error.message.splitlines()[0]}"
        except (TypeError, ValueError, RuntimeError, AttributeError):  # An argument that no public function takes.
            step.fault = names
