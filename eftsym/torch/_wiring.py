"""Reads a module's `forward` with torch.fx, for the places where signals meet.

Each value is known by its origins: the inputs, layers, slices and averages that it comes from. Values of the same
origins, like x and sigmoid(x), only make up an activation when they meet.
"""

import copy
import inspect
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import torch
from torch import fx, nn

from eftsym.torch._parts import LINEAR

Wiring = Literal["skip", "gate", "attention", "norm", "tied", "unread"]

_PRODUCTS = {"mul", "imul", "multiply", "div", "truediv", "itruediv", "addcmul", "where"}
_CONTRACTIONS = {"matmul", "mm", "bmm", "baddbmm", "einsum"}
_AVERAGES = {"mean", "sum", "var", "std", "var_mean", "std_mean", "norm", "linalg_norm", "linalg_vector_norm"}
_SLICES = {"getitem", "narrow", "select"}
_ABOUT_A_TENSOR = {"shape", "size", "dim", "ndim", "numel", "dtype", "device", "len", "zeros_like", "ones_like"}
_LIKE_ANOTHER = {"to", "type_as", "view_as", "reshape_as", "expand_as"}
_BY_NAME: dict[str, Wiring] = {
    "glu": "gate",
    "scaled_dot_product_attention": "attention",
    "multi_head_attention_forward": "attention",
    **dict.fromkeys(("layer_norm", "batch_norm", "group_norm", "instance_norm", "rms_norm", "normalize"), "norm"),
}
_LAYERS = {"linear", "conv1d", "conv2d", "conv3d"}
_TRANSPARENT = re.compile(
    r"view|reshape|(un)?flatten|(un)?squeeze|permute|transpose|t|m?T|swapaxes|movedim|contiguous|clone|detach|expand"
    r"|repeat|chunk|split|unbind|flip|roll|float|double|half|bfloat16|type|cpu|cuda|mean|amax|pad|interpolate"
    r"|pixel_(un)?shuffle|.*dropout.*|.*pool\dd.*"
)
_MOST_TESTS = 1000


class _Value(fx.Proxy):
    """It has a length, as have its attributes, which code needs that reshapes a batch."""

    def __len__(self) -> int:
        return 2

    def __getattr__(self, name: str) -> Any:
        return _Attribute(self, name)


class _Attribute(fx.proxy.Attribute, _Value):
    pass


class _Tracer(fx.Tracer):
    """Gives one answer to every test on a tensor, so that checks of shapes do not stop it."""

    def __init__(self, answer: bool, is_followed: Callable[[nn.Module, str], bool]) -> None:
        super().__init__()
        self._is_followed = is_followed
        self._answers = iter([answer] * _MOST_TESTS)

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return True

    def call_module(self, module: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        """One that is made on the spot, as in `nn.ReLU()(x)`, has no name to record."""
        if module not in self.submodule_paths or self._is_followed(module, _inner(self.submodule_paths[module])):
            return module.forward(*args, **kwargs)  # Without the user's hooks.
        return super().call_module(module, forward, args, kwargs)

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Value(node, self)

    def iter(self, value: fx.Proxy) -> Iterator[fx.Proxy]:
        return (value[index] for index in range(len(value)))

    def to_bool(self, value: fx.Proxy) -> bool:
        return next(self._answers)


class _Call(nn.Module):
    """Calls `forward` with the arguments that it requires, or else with one."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, signal: torch.Tensor) -> Any:
        parameters = inspect.signature(self.module.forward).parameters.values()
        required = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        return self.module.forward(*[signal] * max(1, required))


class Reading(NamedTuple):
    """One way through a `forward`."""

    graph: fx.Graph
    call: _Call

    def path(self, node: fx.Node) -> str:
        return _inner(node.target)

    def part(self, node: fx.Node) -> Any:
        """The module that `node` calls, or the tensor that it fetches."""
        return operator.attrgetter(node.target)(self.call)


def readings(module: nn.Module, is_followed: Callable[[nn.Module, str], bool]) -> list[Reading]:
    """It runs a copy of the module, and goes into those of its parts that `is_followed` picks, given their paths."""
    found = []
    for answer in (True, False):
        with suppress(Exception):  # Tracing runs the user's code, which may raise anything.
            call = _Call(copy.deepcopy(module, {id(each): each for each in module.parameters()}))
            found.append(Reading(_Tracer(answer, is_followed).trace(call), call))
    return found


def wiring(module: nn.Module) -> set[tuple[Wiring, str]]:
    """Each finding, with the path from `module` to what it concerns."""
    found = readings(module, lambda *_: False)
    return {finding for reading in found for finding in _findings(*reading)} if found else {("unread", "")}


def applied_layer(node: fx.Node, reading: Reading) -> str | None:
    """The path of the drawn layer that `node` calls, or whose weight it hands to a function such as `F.linear`."""
    paths = [node.target] if node.op == "call_module" else []
    if operation_of(node) in _LAYERS:
        weights = (each.target for each in node.all_input_nodes if each.op == "get_attr")
        paths = [path.removesuffix(".weight") for path in weights if path.endswith(".weight")]
    return next((_inner(path) for path in paths if isinstance(reading.call.get_submodule(path), LINEAR)), None)


def is_transparent(node: fx.Node) -> bool:
    """Whether it only moves, drops, pools or normalizes values, and so is no part of an activation."""
    name = operation_of(node)
    if name in ("max", "min"):  # Along an axis, or else against another tensor.
        return len(node.all_input_nodes) == 1
    return name in _SLICES | _LIKE_ANOTHER or _BY_NAME.get(name) == "norm" or bool(_TRANSPARENT.fullmatch(name))


def is_slice(node: fx.Node) -> bool:
    """Or an average. Either is another signal than the whole."""
    return operation_of(node) in _SLICES | _AVERAGES


def _inner(path: str) -> str:
    return path.removeprefix("module").lstrip(".")


def _findings(graph: fx.Graph, call: _Call) -> Iterator[tuple[Wiring, str]]:
    origins: dict[fx.Node, frozenset[fx.Node]] = {}
    uses: Counter[str] = Counter()
    for node in graph.nodes:
        operation = operation_of(node)
        inputs = node.all_input_nodes[
            : 0 if operation in _ABOUT_A_TENSOR else 1 if operation in _LIKE_ANOTHER else None
        ]
        signals = [origins[each] for each in inputs if origins[each]]
        weights = [each.target for each in inputs if each.op == "get_attr" and each.target.endswith(".weight")]
        layers = [path.removesuffix(".weight") for path in weights] + [node.target] * (node.op == "call_module")
        uses.update(path for path in layers if isinstance(call.get_submodule(path), LINEAR))
        is_new = is_slice(node) or _is_weighted(node, call)
        is_origin = node.op == "placeholder" or (signals and is_new)
        origins[node] = frozenset([node] if is_origin else []).union(*signals)
        if signals and node.op != "output" and (found := _BY_NAME.get(operation) or _meeting(operation, signals)):
            yield found, ""
    yield from (("tied", _inner(path)) for path, count in uses.items() if count > 1)


def operation_of(node: fx.Node) -> str:
    if node.target is getattr:
        return node.args[1]
    is_call = node.op in ("call_function", "call_method")
    return getattr(node.target, "__name__", str(node.target)).strip("_") if is_call else node.op


def _is_weighted(node: fx.Node, call: _Call) -> bool:
    if node.op == "call_module":
        return any(each.ndim > 1 for each in call.get_submodule(node.target).parameters())
    return operation_of(node) in {"addmm", *_LAYERS, *_CONTRACTIONS}


def _meeting(operation: str, signals: list[frozenset[fx.Node]]) -> Wiring | None:
    if operation in _CONTRACTIONS and len(signals) > 1:
        return "attention"
    apart = frozenset().union(*signals) - frozenset.intersection(*signals)
    if not apart:
        return None
    if all(operation_of(origin) in _AVERAGES for origin in apart):
        return "norm"
    return "gate" if operation in _PRODUCTS else "skip"
