"""The numbers of `torch.finfo` and `np.finfo`."""

import sympy

from eftsym.activation.python.arrays import Library
from eftsym.activation.python.definitions import Class, Instance
from eftsym.core.caution import warn
from eftsym.core.errors import InputError

# IEEE 754's bits of the fraction and largest exponent. bfloat16 is float32 with a shorter fraction.
_FORMATS = {"float16": (10, 15), "bfloat16": (7, 127), "float32": (23, 127), "float64": (52, 1023)}
_SYNONYMS = {"half": "float16", "single": "float32", "double": "float64"}


def finfo(library: str, dtype: object) -> Instance:
    """A formula has no type of its own, so `x.dtype` is taken for the library's default."""
    path = dtype.path if isinstance(dtype, Library) else (str(dtype),)
    name = _SYNONYMS.get(path[-1], path[-1])
    if name == "float":
        name = "float32" if path[0] == "torch" else "float64"
    if dtype is None or path == ("dtype", "float"):
        name = "float64" if library in ("np", "numpy") else "float32"
        warn(f"The type in finfo is taken to be {name}; name it to be sure.")
    if name not in _FORMATS:
        raise InputError("arguments", f"finfo takes x.dtype, or one of {', '.join(_FORMATS)}.")
    bits, exponent = _FORMATS[name]
    two = sympy.Integer(2)
    largest, smallest = (2 - two**-bits) * two**exponent, two ** (1 - exponent)
    numbers = {"eps": two**-bits, "tiny": smallest, "smallest_normal": smallest, "max": largest, "min": -largest}
    return Instance(Class("finfo", {}, ()), numbers)
