"""The calls that make, copy, cast, reshape or fill an array, and so have no place in a table of formulas."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import sympy

from eftsym.activation.notation import decimals, functions
from eftsym.activation.notation.faults import quoted
from eftsym.activation.python import arrays, operators
from eftsym.activation.python.arrays import Array, Coefficients, Layout, Library, Storage, Unknown, as_array, value_of
from eftsym.core.errors import InputError

_DTYPES = {
    bool: ("bool",),
    int: ("int", "long", "short"),
    float: ("float", "bfloat", "double", "half", "single", "f4", "f8"),
}
_WITHOUT_EFFECT = ("device", "requires_grad", "memory_format", "non_blocking", "name", "order", "ndmin", "trainable")
_FIRST_KEYWORDS = ("condition", "input", "x", "a", "object", "data", "value", "tensor", "shape")
_INFINITIES = {"inf": sympy.oo, "+inf": sympy.oo, "-inf": -sympy.oo, "infinity": sympy.oo, "-infinity": -sympy.oo}


@dataclass
class Call:
    path: tuple[str, ...]
    positional: list[object]
    keywords: dict[str, object]

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def is_in_place(self) -> bool:
        """PyTorch says so by a last underscore. In `np.round_` and `__add__` it means nothing."""
        is_marked = self.name.endswith("_") and not self.name.endswith("__")
        return is_marked and (len(self.path) == 1 or self.path[0] in ("torch", "F", "nn", "functional"))

    @property
    def first(self) -> object:
        return self.positional[0] if self.positional else self.keywords.get(self.first_keyword)

    @property
    def first_keyword(self) -> str:
        return "" if self.positional else next((name for name in _FIRST_KEYWORDS if name in self.keywords), "")


def take_destination(call: Call) -> tuple[object, object]:
    """Remove `out` and `where` from a call, and return them. NumPy also takes `out` by position."""
    out, mask = call.keywords.pop("out", None), call.keywords.pop("where", True) if call.name != "copyto" else True
    if call.path[0] in ("np", "numpy"):
        count = 3 if call.name == "clip" else getattr(vars(np).get(call.name), "nin", None)
        if len(call.positional) - 1 == count:
            out = call.positional.pop()
    if out is None and mask is not True:
        raise InputError("arguments", f"Without out=, {call.name} leaves the entries outside where= unset.")
    return out[0] if isinstance(out, tuple) and len(out) == 1 else out, mask


def apply(call: Call) -> object:
    """The call's result, or NotImplemented where the name is used for a formula."""
    handler = TABLE[call.name]
    keywords = {name: value for name, value in call.keywords.items() if name not in _WITHOUT_EFFECT}
    positional = [keywords.pop(call.first_keyword)] if call.first_keyword else call.positional
    try:
        inspect.signature(handler).bind(*positional, **keywords)
    except TypeError as error:
        raise InputError("arguments", f"The arguments of {call.name} are not understood: {error}.") from None
    return handler(*positional, **keywords)


def dtype_in(arguments: Iterable[object], of_mask: bool = False) -> type | None:
    """The type that the arguments of a cast ask for. The others name devices. Only a mask fits an unsigned one."""
    for argument in arguments:
        if isinstance(argument, Array):
            return argument.storage.dtype
        name = argument.path[-1] if isinstance(argument, Library) else argument
        if isinstance(name, str) and not name.startswith(("cpu", "cuda", "mps")):
            plain = name.lower().removeprefix("torch.")
            if of_mask and plain.startswith(("uint", "byte")):
                return int
            for dtype, starts in _DTYPES.items():
                if plain.startswith(starts):
                    return dtype
            raise InputError("arguments", f"The type {quoted(name)} is not read: use a float, an int or a bool.")
    return None


def _cast(source: object, /, *wanted: object, dtype: object = None, copy: object = None) -> object:
    """With `copy` None, memory is shared if the type is already the one asked for."""
    if isinstance(source, str):
        return _INFINITIES.get(source.lower()) or _decimal(source)
    if isinstance(source, Unknown):
        return Unknown(source.what)
    if isinstance(source, list | tuple) and len(source) > 1 and not arrays.is_uniform(source):
        return Coefficients(source)
    array = as_array(source)
    target = dtype_in([dtype, *wanted], of_mask=array.storage.dtype is bool)
    if target not in (None, array.storage.dtype):
        return Array(Storage(arrays.converted(value_of(array), target), target), array.layout)
    if copy is True:
        return array.copy()
    if dtype is None and not wanted:
        return array
    return array.copy_or_view("a cast copies only if the type changes, so copy it with clone() or copy()")


def _decimal(text: str) -> sympy.Expr:
    if not decimals.SIGNED.fullmatch(text):
        raise InputError("not-finite", f"{quoted(text)} is not a finite number.")
    return decimals.exact(text)


def _cast_to(dtype: str, source: object, /) -> object:
    output = _cast(source, dtype)
    if isinstance(output, Array) and not isinstance(source, Array):
        return arrays.result(value_of(output), output.storage.dtype, [])
    return output


def _tensor(data: object, /, *more: object) -> object:
    """`torch.Tensor(3)` has three entries, all unset."""
    return _filled(arrays.UNSET, data) if isinstance(data, int | sympy.Symbol | Unknown) else _cast(data, "float")


def _detached(array: object, /) -> Array:
    return replace(as_array(array), is_detached=True)


def _filled(value: object, /, *shape: object, size: object = None, dtype: object = None, **_: object) -> Array:
    layout = next((each.layout for each in (*shape, size) if isinstance(each, Unknown)), None)
    target = dtype_in([dtype, *(each for each in shape if isinstance(each, Library))]) or arrays.dtype_of(value)
    return Array(Storage(arrays.converted(value_of(value), target), target), layout)


def _full(shape: object, /, fill_value: object, dtype: object = None) -> Array:
    return _filled(fill_value, shape, dtype=dtype)


def _like(model: object, /, fill_value: object, dtype: object = None) -> Array:
    array = as_array(model)
    return _filled(fill_value, dtype=model if dtype is None and model is array else dtype).view(array.layout)


def _filled_like(value: object, model: object, /, dtype: object = None) -> Array:
    return _like(model, value, dtype)


def _new(value: object, model: object, /, *shape: object, dtype: object = None) -> Array:
    return _filled(value, *shape, dtype=dtype or model)


def _reshaped(source: object, /, *shape: object, **_: object) -> Array:
    """The entries stay in order, but no longer pair up with those of the array that they came from."""
    array = as_array(source)
    if any(isinstance(each, Library) for each in shape):
        raise InputError("arguments", "A view as another type reads the bits of a number, which is not a formula.")
    if array.layout is None:
        return array.view(None)
    model = shape[0] if len(shape) == 1 else None
    known = model.layout if isinstance(model, Array | Unknown) else None
    return array.view(Layout(known.shape if known else object(), array.layout.mask))


def _flattened(source: object, /, *_: object) -> Array:
    return _reshaped(source).copy_or_view("flatten copies in NumPy, and not in PyTorch")


def _repeated(source: object, /, *_: object, **__: object) -> Array:
    if as_array(source).layout is not None:
        raise InputError("not-elementwise", "Repeating or moving the input's entries is not elementwise.")
    return as_array(source).copy_or_view("some ways to repeat an array copy it, and others do not")


def _fill(value: object, array: object, /) -> Array:
    return operators.write(as_array(array), value)


def _put(array: object, mask: object, value: object) -> Array:
    return operators.write_where(as_array(array), mask, value)


def _where(*positional: object, **keywords: object) -> object:
    """With one argument it lists the positions of a mask, which index as the mask does."""
    if len(positional) != 1 or keywords:
        return NotImplemented
    return (_cast(positional[0], "bool", copy=True),)


def _select(condlist: Any = None, choicelist: Any = None, default: object = 0, **others: object) -> object:
    if others or not isinstance(condlist, list | tuple):
        return NotImplemented
    if not isinstance(choicelist, list | tuple) or len(condlist) != len(choicelist):
        raise InputError("arguments", "select takes a list of conditions and a list of as many values.")
    value = value_of(default)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        value = operators.chosen(functions.as_condition(value_of(condition)), value_of(choice), value)
    return arrays.result(value, float, [condlist, choicelist, default])


def _piecewise(source: object, /, *rest: Any, **keywords: Any) -> object:
    """In NumPy a later condition overrides an earlier one, and one more function serves where none holds."""
    if not isinstance(source, Array):
        return NotImplemented
    given = dict(zip(("condlist", "funclist"), rest, strict=False)) | keywords
    listed, pieces = given.get("condlist"), given.get("funclist")
    conditions = list(listed) if isinstance(listed, list | tuple) else [listed]
    has_two = len(rest) + len(keywords) == 2
    if not has_two or not isinstance(pieces, list | tuple) or len(pieces) - len(conditions) not in (0, 1):
        raise InputError("arguments", "piecewise takes x, a list of conditions, and as many functions or one more.")
    values = [piece(source.copy()) if callable(piece) else piece for piece in pieces]
    return _select(conditions[::-1], values[: len(conditions)][::-1], *values[len(conditions) :])


def _lerp(start: object, /, end: object, weight: object) -> object:
    return operators.operate("add", start, operators.operate("mul", weight, operators.operate("sub", end, start)))


def _add_scaled(name: str, start: object, /, tensor1: object, tensor2: object, *, value: object = 1) -> object:
    return operators.operate("add", start, operators.operate("mul", value, operators.operate(name, tensor1, tensor2)))


def _dropout(array: object, /, p: object = None, training: object = True, inplace: object = False) -> object:
    return array if training is False else _random()


def _random(*_: object, **__: object) -> object:
    raise InputError("not-elementwise", "It draws random numbers, so it is not a function of x alone.")


def _unchanged(*_: object, **__: object) -> Callable[[object], object]:
    """A layer that does nothing in evaluation."""
    return lambda array: array


def _named(names: str, handler: Callable[..., object]) -> dict[str, Callable[..., object]]:
    return dict.fromkeys(names.split(), handler)


_CONSTANTS = {"zeros": sympy.S.Zero, "ones": sympy.S.One, "empty": arrays.UNSET}
_SCALAR_TYPES = "float double half bfloat16 float16 float32 float64 int long int32 int64 bool byte"
WRITERS: dict[str, Callable[..., object]] = {
    **_named("zero_ zeros_", partial(_fill, sympy.S.Zero)),
    "ones_": partial(_fill, sympy.S.One),
    **_named("fill fill_ copy_ constant_", lambda array, val: _fill(val, array)),
    "copyto": lambda dst, src, where=True: _put(dst, where, src),
    **_named("putmask masked_fill_", _put),
}
TABLE: dict[str, Callable[..., object]] = {
    **WRITERS,
    **_named("clone copy deepcopy array tensor constant astype Variable variable", partial(_cast, copy=True)),
    **_named("asarray asanyarray as_tensor convert_to_tensor from_numpy atleast_1d contiguous numpy item", _cast),
    **_named("to type type_as cast cast_to_floatx cpu cuda", _cast),
    **{name: partial(_cast_to, name) for name in _SCALAR_TYPES.split()},
    **_named("Parameter Buffer requires_grad_", lambda data, *_, **__: _cast(data)),
    **_named("Tensor FloatTensor DoubleTensor", _tensor),
    **_named("detach detach_ stop_gradient", _detached),
    **{name: partial(_filled, value) for name, value in _CONSTANTS.items()},
    **{f"{name}_like": partial(_filled_like, value) for name, value in _CONSTANTS.items()},
    **{f"new_{name}": partial(_new, value) for name, value in _CONSTANTS.items()},
    "full": _full,
    "full_like": _like,
    "new_full": lambda model, size, fill_value, dtype=None: _full(size, fill_value, dtype or model),
    "new_tensor": lambda model, data, dtype=None: _cast(data, dtype or model, copy=True),
    **_named("view view_as reshape reshape_as ravel squeeze unsqueeze expand_dims", _reshaped),
    "flatten": _flattened,
    **_named("expand expand_as repeat tile broadcast_to transpose permute", _repeated),
    "masked_fill": lambda array, mask, value: _put(as_array(array).copy(), mask, value),
    **_named("where nonzero", _where),
    "select": _select,
    "piecewise": _piecewise,
    "lerp": _lerp,
    "addcmul": partial(_add_scaled, "mul"),
    "addcdiv": partial(_add_scaled, "truediv"),
    **_named("dropout dropout1d dropout2d dropout3d alpha_dropout", _dropout),
    **_named("Identity Dropout Dropout1d Dropout2d Dropout3d AlphaDropout", _unchanged),
    **_named("rand randn rand_like randn_like normal normal_ uniform uniform_ bernoulli random", _random),
}
