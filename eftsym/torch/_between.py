"""Finds what stands between two drawn layers, where it is not the activation that they are drawn for.

The steps from one layer to the next are applied to some numbers, and so is the activation. A difference is a finding.
Where signals meet, nothing is judged, since that has a warning of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from torch import fx, nn

from eftsym.activation.reading import read_formula
from eftsym.core.vocabulary import x
from eftsym.torch._parts import LINEAR, formula_of, holds_layers
from eftsym.torch._wiring import Reading, applied_layer, is_slice, is_transparent, operation_of, readings

_POINTS = (-21.3, -7.1, -3.3, -1.7, -0.83, -0.31, -0.047, 0.053, 0.29, 0.79, 1.9, 3.7, 6.7, 23.1)
_TOLERANCE = 1e-6  # A constant in a model may have been rounded to a single.
_RANDOM = {"bernoulli", "rand_like", "randn_like", "normal", "uniform"}  # As in dropout that is written out.
_SOFTMAX = (nn.Softmax, nn.LogSoftmax, nn.Softmin)


@dataclass(frozen=True)
class _Signal:
    """What `steps` make of `_POINTS`, taken as the output of `layer` or of a slice of it, at the node `origin`."""

    layer: str
    origin: fx.Node
    values: torch.Tensor
    steps: tuple[str, ...] = ()
    has_module: bool = False


def strangers(module: nn.Module, formula: str, needs_module: bool, name: str = "") -> Iterator[tuple[str, str, str]]:
    """Two layers, and what stands between them. Shaping `needs_module`, since it cannot wrap a function."""
    formulas = {path: found for path, each in module.named_modules() if (found := _formula(each))}
    traced = readings(module, lambda each, path: path not in formulas and _has_steps(each))
    expected = _applied(formula, _POINTS)
    for reading in traced:
        for signal, layer in _arrivals(reading, formulas):
            is_same = torch.allclose(signal.values.double(), expected, _TOLERANCE, _TOLERANCE**2, equal_nan=True)
            if not is_same or (needs_module and not signal.has_module):
                steps = ", ".join(signal.steps) or "nothing"
                first, second = (".".join(filter(None, (name, path))) for path in (signal.layer, layer))
                yield first, second, f"{steps}, a function, which is not shaped" if is_same else steps
    for path, child in () if traced else module.named_children():
        if holds_layers(child):
            yield from strangers(child, formula, needs_module, f"{name}.{path}" if name else path)


def _formula(module: nn.Module) -> str | None:
    return None if isinstance(module, nn.Sequential) else formula_of(module)


def _has_steps(module: nn.Module) -> bool:
    """Whether to follow its `forward`. PyTorch's own modules are known by their classes."""
    is_own = not str(getattr(module.forward, "__module__", "")).startswith("torch.nn.")
    return isinstance(module, nn.Sequential) or (is_own and not isinstance(module, LINEAR))


def _arrivals(reading: Reading, formulas: dict[str, str]) -> Iterator[tuple[_Signal, str]]:
    """Each signal that goes from a drawn layer into another, with the path of that other."""
    signals: dict[fx.Node, _Signal | None] = {}
    for node in reading.graph.nodes:
        source = next(iter(node.all_input_nodes), node)
        signal = signals.get(source)
        if (layer := applied_layer(node, reading)) is not None:
            if signal:
                yield signal, layer
            signals[node] = _Signal(layer, node, torch.tensor(_POINTS, dtype=torch.float64, device="cpu"))
        elif is_transparent(node):
            signals[node] = replace(signal, origin=node) if signal and is_slice(node) else signal
        else:
            if node.op == "call_module":
                module = reading.part(node)
                signals[node] = signal and _after_module(signal, module, formulas.get(reading.path(node)))
                is_in_place = getattr(module, "inplace", False)
            else:
                signals[node] = _after_call(node, signals, reading)
                called = str(getattr(node.target, "__name__", node.target))
                is_in_place = node.kwargs.get("inplace") or (called.endswith("_") and called not in ("and_", "or_"))
            if is_in_place:
                signals[source] = signals[node]


def _after_module(signal: _Signal, module: nn.Module, formula: str | None) -> _Signal | None:
    steps = (*signal.steps, type(module).__name__)
    if formula:
        return replace(signal, values=_applied(formula, tuple(signal.values.tolist())), steps=steps, has_module=True)
    if isinstance(module, _SOFTMAX):
        return replace(signal, values=signal.values.softmax(0), steps=steps)
    is_layer = isinstance(module, nn.GLU) or any(each.ndim > 1 for each in module.parameters())
    return None if is_layer else signal  # Dropout, pooling, padding, normalization or a change of shape.


def _after_call(node: fx.Node, signals: dict[fx.Node, _Signal | None], reading: Reading) -> _Signal | None:
    inputs = [signal for each in node.all_input_nodes if (signal := signals.get(each))]
    if node.op == "output" or operation_of(node) in _RANDOM or len({signal.origin for signal in inputs}) != 1:
        return None

    def value(each: fx.Node) -> Any:
        if signal := signals.get(each):
            return signal.values.clone()
        return reading.part(each).detach().unique().to("cpu", torch.float64).reshape(())  # Equal in all channels.

    try:
        positional, named = fx.node.map_arg(node.args, value), fx.node.map_arg(node.kwargs, value)
        if node.op == "call_method":
            values = getattr(positional[0], node.target)(*positional[1:], **named)
        else:
            values = node.target(*positional, **named)
    except Exception:  # It needs a real batch, or a value that is not known here.
        return None
    if not isinstance(values, torch.Tensor) or values.shape != inputs[0].values.shape:
        return None
    steps = dict.fromkeys(step for signal in inputs for step in signal.steps) if len(inputs) > 1 else inputs[0].steps
    has_module = any(signal.has_module for signal in inputs)
    return replace(inputs[0], values=values, steps=(*steps, operation_of(node)), has_module=has_module)


@lru_cache(maxsize=64)
def _values(formula: str, points: tuple[float, ...]) -> list[float]:
    expression = read_formula(formula).expression
    values = (expression.subs(x, float(point)).evalf() for point in points)
    return [float(value) if value.is_extended_real else torch.nan for value in values]


def _applied(formula: str, points: tuple[float, ...]) -> torch.Tensor:
    return torch.tensor(_values(formula, points), dtype=torch.float64, device="cpu")
