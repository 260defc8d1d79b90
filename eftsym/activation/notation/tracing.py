"""A PyTorch module or function → a formula. torch.fx lists its operations, and the grammar reads them as text."""

import copy
import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import sympy
import torch
from torch import fx, nn

from eftsym.activation.notation import sources
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x

_INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "pow": "**",
    "gt": ">",
    "ge": ">=",
    "lt": "<",
    "le": "<=",
    "and": "and",
    "or": "or",
    "logical_and": "and",
    "logical_or": "or",
}
_UNCHANGED = {"to", "type", "type_as", "float", "double", "clone", "contiguous", "pos"}
_DROPOUTS = {"dropout", "alpha_dropout", "dropout1d", "dropout2d", "dropout3d"}
_STORAGE = {"inplace", "dtype", "device", "training"}
_PROBES = (-7.3, -2.9, -1.37, -0.61, -0.083, 0.047, 0.43, 1.21, 3.7, 5.1, 6.7, 9.4)
_AGREEMENT = 1e-4


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.function(values)


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return False

    def call_module(self, module: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        """A function may call a module that is nobody's child."""
        return forward(*args, **kwargs)

    def create_arg(self, value: Any) -> Any:
        return super().create_arg(value.detach() if isinstance(value, nn.Parameter) else value)


def traced(source: Callable[..., Any]) -> sympy.Expr:
    """A module is read as it is in evaluation, with its parameters' present values."""
    name = getattr(source, "__name__", type(source).__name__)
    try:
        is_class = isinstance(source, type) and issubclass(source, nn.Module)
        root = _Function(source() if is_class else copy.deepcopy(source) if isinstance(source, nn.Module) else source)
        graph = _Tracer().trace(root.cpu().eval())
    except Exception as error:  # Tracing runs the user's code, which may raise anything.
        raise InputError(
            "not-traceable",
            f"torch.fx cannot trace {name}: {str(error)[:200].rstrip('.')}. Write it with torch's functions, and "
            "torch.where in place of `if`, or give its formula as text",
        ) from None
    try:
        expression = sources.read(_text(graph, root), sources.Request("x", {}, []))
        _require_agreement(expression, root)
    except InputError as error:
        reason = error.message.splitlines()[0]
        raise InputError(error.cause, f"{name} is not an elementwise activation that eftsym reads. {reason}") from None
    return expression


def _text(graph: fx.Graph, root: nn.Module) -> str:
    """Tensors that share their storage share a cell, so that an operation in place changes them all."""
    cells: dict[fx.Node, list[str]] = {}

    def written(value: Any) -> str:
        return cells[value][0] if isinstance(value, fx.Node) else _constant(value)

    *steps, output = graph.nodes
    for node in steps:
        if node.op == "placeholder":
            cells[node] = ["x"]
        elif node.op == "get_attr":
            cells[node] = [_constant(attrgetter(str(node.target))(root))]
        else:
            name = node.target if isinstance(node.target, str) else node.target.__name__
            text = _call(name.strip("_").removeprefix("special_"), node, written)
            in_place = node.kwargs.get("inplace") or (name.endswith("_") and name not in ("and_", "or_", "__and__"))
            cells[node] = cells[node.args[0]] if in_place and isinstance(node.args[0], fx.Node) else [text]
            cells[node][0] = text
            if len(text) > limits.FORMULA_LENGTH:
                raise InputError("too-long", f"Its formula has more than {limits.FORMULA_LENGTH:,} characters.")
    return written(output.args[0])


def _call(name: str, node: fx.Node, written: Callable[[Any], str]) -> str:
    if name in _UNCHANGED | _DROPOUTS or (name == "getattr" and node.args[1] in _STORAGE):
        return written(node.args[0])
    arguments = [written(value) for value in node.args]
    named = [
        f"{key}={written(value)}" for key, value in node.kwargs.items() if key not in _STORAGE and value is not None
    ]
    if name in _INFIX and len(arguments) == 2 and not named:
        return f"({arguments[0]} {_INFIX[name]} {arguments[1]})"
    if name in ("invert", "logical_not"):
        return f"(not {arguments[0]})"
    if name == "masked_fill" and len(arguments) == 3:
        return f"torch.where({arguments[1]}, {arguments[2]}, {arguments[0]})"
    if name == "where" and node.op == "call_method":
        arguments[:2] = arguments[1], arguments[0]
    return f"torch.{name}({', '.join(arguments + named)})"


def _constant(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        numbers = value.detach().cpu().unique()
        if len(numbers) != 1:
            raise InputError("not-elementwise", "It has a parameter that differs between channels.")
        # The shortest decimal of a single, so that 0.1 stays 0.1.
        return f"({(numbers if numbers.dtype == torch.float64 else numbers.float()).numpy()[0]!s})"
    if isinstance(value, str) or value is None:
        return repr(value)
    if isinstance(value, int | float):
        return f"({value})"
    raise InputError("not-elementwise", f"It uses a {type(value).__name__} where a number or a tensor should be.")


def _require_agreement(expression: sympy.Expr, root: nn.Module) -> None:
    """Run the real thing at a few points, since a trace can miss a side effect or a mixing of neurons."""
    channels = max((parameter.numel() for parameter in root.parameters()), default=1)
    probes = torch.tensor(_PROBES).reshape(-1, 1).repeat(1, channels)
    precision = next((parameter.dtype for parameter in root.parameters()), torch.float32)
    try:
        with torch.no_grad():
            outputs = root(probes.to(precision).clone())
    except (RuntimeError, ValueError, IndexError):
        return  # It needs a shape or a device of its own, so the trace alone must do.
    tolerance = max(_AGREEMENT, 16 * torch.finfo(precision).eps)
    for point, output in zip(probes[:, 0].tolist(), outputs.reshape(len(probes), -1)[:, 0].tolist(), strict=True):
        value = expression.subs(x, sympy.Float(point, 30)).evalf()
        if value.is_real and math.isfinite(output) and abs(value - output) > tolerance * (1 + abs(output)):
            raise InputError("not-elementwise", f"At x = {point:.3g} it gives {output:.6g}, and its trace {value:.6g}.")
