"""A stand-in for an array. NumPy and PyTorch hand it their calls, and it passes them to `operations`."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy

from eftsym.activation.notation import decimals
from eftsym.activation.python import arrays, operators
from eftsym.activation.python.arrays import Array, Layout, Library, Unknown
from eftsym.activation.python.operations import Operations
from eftsym.core.errors import InputError

_SPECIAL_NAMES = {"log_sigmoid": "logsigmoid", "_threshold": "threshold"}
_OF_THE_SAMPLE = (
    *("size", "ndim", "dim", "numel", "dtype", "device"),
    *("is_cuda", "is_nested", "is_floating_point", "requires_grad"),
)


class Shape(tuple[int, ...]):
    """The real shape of an array, which remembers whose it is."""

    layout: Layout | None = None


@dataclass
class Trace:
    """`sample` is a real input, whose shape and type the stand-ins report. `widths` are those of the constants met."""

    operations: Operations
    sample: Any
    saw_shape: bool = False
    widths: set[int] = field(default_factory=set)

    def outward(self, value: object) -> Any:
        """What the traced function gets to see."""
        if isinstance(value, Array):
            return StandIn(self, value)
        if isinstance(value, arrays.Chain | sympy.Basic):
            return StandIn(self, arrays.as_array(value))
        if callable(value):
            return lambda *positional, **keywords: self.apply(value, *positional, **keywords)
        return tuple(map(self.outward, value)) if isinstance(value, tuple) else value

    def inward(self, value: Any) -> Any:
        """What `operations` gets to see."""
        torch = sys.modules.get("torch")
        if isinstance(value, StandIn):
            return value.eftsym_array
        if isinstance(value, Shape):
            return Unknown("the array's shape", value.layout)
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(self.inward, value))
        if isinstance(value, float) and not isinstance(value, np.generic):
            return _number(value)
        if isinstance(value, np.ndarray | np.generic) or (torch and isinstance(value, torch.Tensor)):
            self.widths.update(value.shape)
            return constant(value)
        if isinstance(value, np.dtype | type) or (torch and isinstance(value, torch.dtype)):
            return Library(("dtype", getattr(value, "__name__", str(value)).removeprefix("torch.")))
        if torch and isinstance(value, torch.device):
            return Unknown("the array's device")
        if hasattr(value, "eftsym_real") and isinstance(value.eftsym_real, type):
            return self.inward(value.eftsym_real)
        if callable(value) and not isinstance(value, sympy.Basic):
            return lambda *positional: self.inward(value(*map(self.outward, positional)))
        return value

    def apply(self, function: Callable[..., object], /, *positional: object, **keywords: object) -> Any:
        named = {name: self.inward(value) for name, value in keywords.items()}
        return self.outward(function(*map(self.inward, positional), **named))

    def call(self, path: tuple[str, ...], /, *positional: object, **keywords: object) -> Any:
        if path[-1] == "interp":  # Its tables are lists, not one number for each channel.
            positional = tuple(
                list(each) if isinstance(each, np.ndarray) and each.ndim else each for each in positional
            )
        return self.apply(lambda *given, **named: self.operations.call(path, [*given], named), *positional, **keywords)


def constant(values: Any) -> Array:
    """A real array, whose entries must be equal. A single counts as its shortest decimal, so that 0.1 stays 0.1."""
    if not isinstance(values, np.ndarray | np.generic):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    flat = np.ravel(values)
    if flat.dtype.kind not in "biuf" or not flat.size:
        raise InputError("not-real", "It uses an array that holds no real numbers.")
    number = _number(flat[0]) if flat.dtype.kind == "f" else flat[0].item()
    if (flat != flat[0]).any():
        spread = f"from {flat.min():.6g} to {flat.max():.6g}"
        raise InputError("not-elementwise", f"It has a parameter that differs between channels, {spread}.")
    return arrays.as_array(number)


def _number(value: Any) -> sympy.Expr:
    if np.isnan(value):
        raise InputError("not-finite", "It uses a constant that is not a number.")
    return (sympy.oo if value > 0 else -sympy.oo) if np.isinf(value) else decimals.exact(str(value))


def trace_in(values: Any) -> Trace | None:
    """The trace of the first stand-in among the arguments of a call."""
    if isinstance(values, StandIn):
        return values.eftsym_trace
    return next(filter(None, map(trace_in, values)), None) if isinstance(values, list | tuple) else None


def ufunc_path(ufunc: np.ufunc) -> tuple[str, ...]:
    return ("numpy", ufunc.__name__) if vars(np).get(ufunc.__name__) is ufunc else ("scipy", "special", ufunc.__name__)


def torch_path(function: Any) -> tuple[str, ...]:
    name = function.__name__
    if name.startswith("special_"):
        return ("torch", "special", name.removeprefix("special_"))
    is_functional = str(function.__module__).endswith(("functional", "_nn"))
    return ("torch", "nn", "functional", _SPECIAL_NAMES.get(name, name)) if is_functional else ("torch", name)


class StandIn:
    def __init__(self, trace: Trace, array: Array) -> None:
        vars(self).update(eftsym_trace=trace, eftsym_array=array)

    def __getattr__(self, name: str) -> Any:
        trace = self.eftsym_trace
        if name.startswith("_") or name == "eftsym_real":
            raise AttributeError(name)
        trace.saw_shape |= name in ("shape", "size", "numel")
        if name == "shape":
            shape = Shape(np.shape(trace.sample))
            shape.layout = self.eftsym_array.layout
            return shape
        if name == "size" and callable(getattr(trace.sample, name, None)):
            return lambda dim=None: self.shape if dim is None else self.shape[dim]
        if name == "dtype" and arrays.dtype_of(self.eftsym_array) is not float:
            return arrays.dtype_of(self.eftsym_array)
        if name in _OF_THE_SAMPLE:
            return getattr(np.float64(0) if isinstance(trace.sample, float) else trace.sample, name)
        return trace.outward(trace.operations.attribute(self.eftsym_array, name))

    def __setattr__(self, name: str, value: object) -> None:
        if name == "data":
            self.eftsym_array.set_data(arrays.as_array(self.eftsym_trace.inward(value)))
        elif name != "requires_grad":
            raise InputError("not-traceable", f"It sets the attribute {name} of an array.")

    def __bool__(self) -> bool:
        return self.eftsym_trace.operations.truth(self.eftsym_array)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["StandIn"]:
        """One entry stands for all. The comparison with the real function shows whether they were kept apart."""
        yield self.copy()

    def __getitem__(self, index: object) -> Any:
        return self.eftsym_trace.apply(operators.item, self, index)

    def __setitem__(self, index: object, value: object) -> None:
        self.eftsym_trace.apply(self.eftsym_trace.operations.set_item, self, index, value)

    def __float__(self) -> float:
        value = arrays.number_of(self.eftsym_array)
        if not value.is_number:
            cure = "write it with the functions of NumPy, PyTorch or math, or give its formula as text"
            raise InputError("not-traceable", f"It hands x to code that needs a real number; {cure}.")
        return float(value)

    def __array__(self, *_: object, **__: object) -> Any:
        return np.array(float(self))

    def __abs__(self) -> Any:
        return self.eftsym_trace.call(("abs",), self)

    def __round__(self, digits: int = 0) -> Any:
        return self.eftsym_trace.call(("numpy", "round"), self, digits)

    def __copy__(self, *_: object) -> Any:
        return self.copy()

    __deepcopy__ = __copy__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *positional: object, **keywords: object) -> Any:
        if method != "__call__":
            raise InputError("not-elementwise", f"{ufunc.__name__}.{method} is not elementwise.")
        return self.eftsym_trace.call(ufunc_path(ufunc), *positional, **keywords)

    def __array_function__(self, function: Any, types: object, positional: Any, keywords: Any) -> Any:
        return self.eftsym_trace.call(("numpy", function.__name__), *positional, **keywords)

    @classmethod
    def __torch_function__(cls, function: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        keywords = kwargs or {}
        trace = trace_in([*args, *keywords.values()])
        assert trace is not None
        if "Tensor" in getattr(function, "__qualname__", ""):
            owner = trace.outward(arrays.as_array(trace.inward(args[0])))
            method = function.__name__.replace("__div__", "__truediv__").replace("rdiv", "rtruediv")
            return getattr(owner, method)(*args[1:], **keywords)
        return trace.call(torch_path(function), *args, **keywords)


def _add_operator(method: str, act: Callable[..., object]) -> None:
    def operator(self: StandIn, *others: object) -> Any:
        return self.eftsym_trace.apply(lambda *operands: act(self.eftsym_trace.operations, *operands), self, *others)

    setattr(StandIn, f"__{method}__", operator)


for _name in (*operators.BINARY, *operators.UNARY, *operators.RELATIONS):
    _add_operator(_name, lambda operations, *operands, name=_name: operations.operate(name, *operands))
for _name in operators.BINARY:
    _add_operator(f"r{_name}", lambda operations, right, left, name=_name: operations.operate(name, left, right))
    _add_operator(f"i{_name}", lambda operations, left, right, name=_name: operations.augment(name, left, right))
