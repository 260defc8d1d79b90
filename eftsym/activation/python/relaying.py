"""`math.tanh` and `np.asarray` do not hand their calls to a stand-in. So a copy of the function gets relays."""

import builtins
import functools
from types import CellType, CodeType, FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any, NoReturn

import numpy as np

from eftsym.activation.python import tracing
from eftsym.activation.python.operations import NO_GRAD, OWN_BACKWARD
from eftsym.activation.python.tracing import Shape, StandIn, Trace
from eftsym.core.errors import InputError

_LIBRARIES = ("math", "numpy", "scipy", "torch", "jax", "flax", "keras", "tensorflow", "mpmath", "sympy", "cupy")
_BUILT_IN = (float, int, max, min)
_FROM_SHAPE = ("zeros", "ones", "empty", "full")


class Relay:
    """A library's module or function. A call goes to the real thing unless it is given a stand-in."""

    def __init__(self, trace: Trace, real: Any, path: tuple[str, ...]) -> None:
        self.eftsym_trace, self.eftsym_real, self.eftsym_path = trace, real, path

    def __getattr__(self, name: str) -> Any:
        if name == "dtype" and isinstance(self.eftsym_real, type):
            return np.dtype(self.eftsym_real)
        if name == "no_grad":
            self.eftsym_trace.operations.notes.add(NO_GRAD)
        member = getattr(self.eftsym_real, name)
        return Relay(self.eftsym_trace, member, (*self.eftsym_path, name)) if _is_relayed(member) else member

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        trace, name = self.eftsym_trace, self.eftsym_path[-1]
        if self.eftsym_real is np.vectorize:
            return relayed(np.vectorize(*positional, **keywords), trace)
        is_of_shape = name in _FROM_SHAPE and isinstance(next(iter(positional), None), Shape)
        if is_of_shape or tracing.trace_in([*positional, *keywords.values()]):
            return trace.call(self.eftsym_path, *positional, **keywords)
        return self.eftsym_real(*map(_real, positional), **{key: _real(value) for key, value in keywords.items()})


def relayed(value: Any, trace: Trace) -> Any:
    """What a traced function is to use in place of `value`."""
    if isinstance(value, functools.partial):
        return functools.partial(relayed(value.func, trace), *value.args, **value.keywords)
    if isinstance(value, np.vectorize):
        inner = trace.inward(relayed(value.pyfunc, trace))
        return trace.outward(functools.partial(trace.operations.on_each_entry, inner))
    if type(value).__name__ == "ScriptFunction":
        return _refuse_script
    if (inner := unwrapped(value)) is not value:
        return relayed(inner, trace)
    if isinstance(value, MethodDescriptorType) and "Tensor" in value.__qualname__:
        return lambda array, *rest, **named: getattr(array, value.__name__)(*rest, **named)
    if path := _library_path(value):
        return Relay(trace, value, path) if _is_relayed(value) else value
    if isinstance(value, FunctionType):
        return lambda *positional, **keywords: _with_relays(value, trace)(*positional, **keywords)
    if isinstance(value, MethodType):
        _note_backward(value.__self__, trace)
        return MethodType(relayed(value.__func__, trace), value.__self__) if is_own(value.__func__) else value
    _note_backward(value, trace)
    return value


def _refuse_script(*_: object, **__: object) -> NoReturn:
    raise InputError("not-traceable", "TorchScript hides its steps; give the plain function, or its .code as text.")


def unwrapped(value: Any) -> Any:
    """The function inside one that Numba, `torch.compile` or `functools.cache` has wrapped."""
    if type(value).__module__.startswith(("numba.", "functools")):
        return getattr(value, "__wrapped__", value)
    return vars(value).get("_torchdynamo_orig_callable", value) if isinstance(value, FunctionType) else value


def _note_backward(value: object, trace: Trace) -> None:
    if isinstance(value, type) and any(base.__module__ == "torch.autograd.function" for base in value.__mro__):
        trace.operations.notes.add(OWN_BACKWARD)


def is_own(function: object) -> bool:
    return isinstance(function, FunctionType) and str(function.__module__).partition(".")[0] not in _LIBRARIES


def _library_path(value: Any) -> tuple[str, ...]:
    if isinstance(value, np.ufunc):
        return tracing.ufunc_path(value)
    if any(value is function for function in _BUILT_IN):
        return (value.__name__,)
    if type(getattr(value, "__self__", value)).__name__ == "norm_gen":
        return ("scipy", "stats", "norm", *([value.__name__] if isinstance(value, MethodType) else []))
    name = getattr(value, "__name__", None)
    module = name if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if not isinstance(name, str) or not isinstance(module, str) or isinstance(value, MethodType):
        return ()
    path = tuple(part for part in module.split(".") if not part.startswith("_"))
    if not path or path[0] not in _LIBRARIES:
        return ()
    return path if isinstance(value, ModuleType) else tracing.torch_path(value) if path[0] == "torch" else (*path, name)


def _is_relayed(value: object) -> bool:
    """Classes stay themselves, for `isinstance` and for layers, unless they are casts."""
    if isinstance(value, type):
        is_cast = issubclass(value, float | int | np.number)
        return is_cast or value is np.vectorize or value.__module__.startswith("sympy")
    return isinstance(value, ModuleType) or callable(value)


def _real(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_real, value))
    return value.eftsym_real if isinstance(value, Relay) else value


def _with_relays(function: FunctionType, trace: Trace) -> FunctionType:
    own = {function.__name__: relayed(function, trace) for function in _BUILT_IN} | {
        "isinstance": lambda value, kinds: isinstance(
            trace.sample if isinstance(value, StandIn) else value, _real(kinds)
        ),
        "__import__": lambda *given, **named: relayed(builtins.__import__(*given, **named), trace),
    }
    names = function.__globals__
    used = {name: relayed(names[name], trace) for name in _names_in(function.__code__) if name in names}
    cells = tuple(_cell(cell, trace) for cell in function.__closure__ or ())
    defaults = tuple(relayed(value, trace) for value in function.__defaults__ or ())
    copy = FunctionType(function.__code__, names | used | {"__builtins__": vars(builtins) | own}, None, defaults, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _cell(cell: CellType, trace: Trace) -> CellType:
    try:
        return CellType(relayed(cell.cell_contents, trace))
    except ValueError:  # The variable has no value yet.
        return cell
