"""A Python function or a PyTorch module → a formula, which is then held against the real thing."""

import copy
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from types import MethodType
from typing import Any

import sympy

from eftsym.activation.notation import algebra
from eftsym.activation.python import agreement, arrays, relaying, tracing
from eftsym.activation.python.agreement import Caller
from eftsym.activation.python.operations import Kind, Operations
from eftsym.activation.python.paths import RAISES
from eftsym.core.caution import warn
from eftsym.core.errors import InputError


def read(source: Callable[..., Any]) -> tuple[sympy.Expr, set[str]]:
    """The formula and the notes on its gradient. A module is read as in evaluation, with its present parameters."""
    name = getattr(source, "__name__", type(source).__name__)
    try:
        return _read_module(source) if _is_module(source) else _read_function(source)
    except InputError as error:
        reason = error.message.splitlines()[0]
        raise InputError(error.cause, f"{name} is not an elementwise activation that eftsym reads. {reason}") from None
    except Exception as error:  # Building or copying a module runs the user's code, which may raise anything.
        raise InputError("not-traceable", f"{name} cannot be read: {_summary(error)}") from error


def _is_module(source: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(source if isinstance(source, type) else type(source), torch.nn.Module)


def _read_function(source: Any) -> tuple[sympy.Expr, set[str]]:
    function = relaying.unwrapped(source.apply if isinstance(source, type) and hasattr(source, "apply") else source)
    own_call = type(function).__call__
    entry = MethodType(own_call, function) if relaying.is_own(own_call) else function

    def prepare(trace: tracing.Trace) -> Any:
        return relaying.relayed(entry, trace)

    default = Caller(function, Kind.TORCH if "torch" in sys.modules else Kind.NUMPY, (1,))
    caller = agreement.working_caller(agreement.function_callers(function, [1]))
    if isinstance(caller, str) and (widths := _traced(prepare, default)[1].widths - {1}):
        caller = agreement.working_caller(agreement.function_callers(function, sorted(widths)))
    return _checked(prepare, caller, default)


def _read_module(source: Any) -> tuple[sympy.Expr, set[str]]:
    if type(source).__module__.startswith("torch.jit"):
        raise InputError("not-traceable", "TorchScript hides its steps; give the plain module.")
    module = (source() if isinstance(source, type) else copy.deepcopy(source)).cpu().eval()
    tensors = [*module.parameters(), *module.buffers()]
    widths = sorted({1, *(max(tensor.shape) for tensor in tensors if tensor.numel() in tensor.shape)}, reverse=True)
    double = copy.deepcopy(module).double()
    callers = chain(
        agreement.tensor_callers(double, widths, "float64"), agreement.tensor_callers(module, widths, "float32")
    )
    caller, default = agreement.working_caller(callers), Caller(module, Kind.TORCH, (widths[0],), "float32")
    try:
        return _checked(lambda trace: _prepared(module, trace, exact=True), caller, default)
    except InputError:
        if not tensors:
            raise
        # It does more with its parameters than a formula can say, so PyTorch computes with them.
        return _checked(lambda trace: _prepared(module, trace, exact=False), caller, default)


def _prepared(module: Any, trace: tracing.Trace, exact: bool) -> Any:
    """A copy to trace. With `exact`, its parameters are stand-ins too, so that exp(a) is not rounded to a single."""
    prepared = copy.deepcopy(module, {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())})
    for part in prepared.modules():
        if relaying.is_own(forward := type(part).forward) and "forward" not in vars(part):
            vars(part)["forward"] = relaying.relayed(MethodType(forward, part), trace)
        for name, tensor in [*part.named_parameters(recurse=False), *part.named_buffers(recurse=False)]:
            if exact and tensor.is_floating_point() and tensor.numel() and bool((tensor == tensor.flatten()[0]).all()):
                vars(part)[name] = trace.outward(tracing.constant(tensor))
    return prepared


_Prepare = Callable[[tracing.Trace], Callable[..., Any]]


def _checked(prepare: _Prepare, caller: Caller | str, default: Caller) -> tuple[sympy.Expr, set[str]]:
    working = caller if isinstance(caller, Caller) else default
    expression, trace = _traced(prepare, working)
    if trace.saw_shape and working.shape is not None:
        _require_any_shape(expression, prepare, working)
    if isinstance(caller, Caller):
        agreement.require(expression, caller)
    elif caller.startswith(("RuntimeError", "IndexError")):  # It needs a shape or a device of its own.
        warn(f"the formula could not be compared with the function, which raised {caller}")
    else:
        raise InputError("not-traceable", f"It cannot be called on an array or on a number: {caller}.")
    return expression, trace.operations.notes


def _traced(prepare: _Prepare, caller: Caller, sample: object = None) -> tuple[sympy.Expr, tracing.Trace]:
    trace = tracing.Trace(Operations(caller.kind), caller.sample() if sample is None else sample)

    def run(array: arrays.Array) -> object:
        try:
            return trace.inward(prepare(trace)(trace.outward(array)))
        except (InputError, RecursionError):
            raise
        except Exception as error:
            raise InputError(RAISES, f"{_summary(error)} Give its formula as text.") from error

    return algebra.bounded(lambda: trace.operations.formula(run)), trace


def _require_any_shape(expression: sympy.Expr, prepare: _Prepare, caller: Caller) -> None:
    """The stand-in reports a real shape, so trace again with another."""
    wider = replace(caller, shape=tuple(size + 1 for size in caller.shape or ()))
    try:
        other = _traced(prepare, wider, wider.sample(5))[0]
    except InputError:  # Its parameters fix the shape.
        return
    if other != expression:
        raise arrays.depends_on(arrays.Unknown("the array's shape"))


def _summary(error: Exception) -> str:
    return f"It raises {agreement.summary(error).rstrip('.')}."
