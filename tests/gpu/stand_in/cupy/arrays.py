"""Arrays that, like CuPy's, never pass for NumPy's."""

import operator
import sys
from functools import reduce

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from cupy.cuda import card, get_current_stream

_PLAIN = {"shape", "dtype", "ndim", "size", "nbytes", "flags", "item", "tolist"}
_VIEWS = {"T", "real", "imag"}
_NAMES = "all any argmax astype clip conj copy flatten max mean min ravel reshape sum swapaxes take transpose view"
_METHODS = _NAMES.split()


class ndarray(NDArrayOperatorsMixin):
    def __init__(self, values):
        self._values = owner = np.asarray(values)
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        card.allocate(owner)

    def __getattr__(self, name):
        if name in _METHODS:
            return lambda *arguments, **options: lifted(getattr(np.ndarray, name))(self, *arguments, **options)
        if name in _VIEWS:
            return ndarray(getattr(self._values, name))
        if name in _PLAIN:
            return getattr(self._values, name)
        raise AttributeError(name)

    @property
    def __cuda_array_interface__(self):
        return self._values.__array_interface__

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return lifted(ufunc)(*inputs, **options) if method == "__call__" else NotImplemented

    def __array_function__(self, function, types, arguments, options):
        path = [*function.__module__.split(".")[1:], function.__name__]
        return reduce(getattr, path, sys.modules["cupy"])(*arguments, **options)

    def __getitem__(self, index):
        return ndarray(self._values[_bare(index, hosts_allowed=True)])

    def __setitem__(self, index, value):
        self._values[_bare(index, hosts_allowed=True)] = _bare(value)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __bool__(self):
        return bool(self._values)

    def __float__(self):
        return float(self._values)

    def __int__(self):
        return int(self._values)

    def __format__(self, specification):
        return format(self._values, specification)

    def get(self, stream=None, order="C", out=None, blocking=True):
        if out is None:
            return self._values.copy(order)
        assert (out.shape, out.dtype) == (self.shape, self.dtype)
        stream = stream or get_current_stream()
        stream.waiting.append(lambda: operator.setitem(out, ..., self._values))
        if blocking:
            stream.synchronize()
        return out

    def set(self, arr, stream=None):
        assert (type(arr), arr.shape, arr.dtype) == (np.ndarray, self.shape, self.dtype)
        self._values[...] = arr


def _bare(value, hosts_allowed=False):
    if isinstance(value, list | tuple):
        return type(value)(_bare(each, hosts_allowed) for each in value)
    if isinstance(value, np.ndarray) and not hosts_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value._values if isinstance(value, ndarray) else value


def _wrapped(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_wrapped, value))
    return ndarray(value) if isinstance(value, np.ndarray | np.generic) else value


def lifted(function):
    def call(*arguments, **options):
        if "initial" in options or ("where" in options and function is not np.copyto):
            raise TypeError(f"CuPy's {function.__name__} takes neither initial nor where")
        with np.errstate(all="ignore"):
            return _wrapped(function(*_bare(arguments), **{name: _bare(each) for name, each in options.items()}))

    return call


def array(obj, dtype=None, order="K"):
    return ndarray(np.array(obj._values if isinstance(obj, ndarray) else obj, dtype, order=order))


def asarray(a, dtype=None, order=None):
    is_ready = isinstance(a, ndarray) and dtype in (None, a.dtype) and (order != "C" or a.flags.c_contiguous)
    return a if is_ready else array(a, dtype, order or "K")


def ascontiguousarray(a, dtype=None):
    assert isinstance(a, ndarray)
    return asarray(a, dtype, "C")


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def empty(shape, dtype=float):
    return ndarray(np.full(shape, np.nan, dtype))
