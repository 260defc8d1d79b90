"""The correlations of `--at`: read as exact numbers or as an array of doubles, and echoed."""

from typing import Any

import numpy as np
import sympy

from eftsym.activation.reading import read_numbers
from eftsym.certify.balls import exact_scalar
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.numerics.arithmetic import Array
from eftsym.runtime import backends

_LONGEST_EXACT_LIST = 1_000


def echo(points: list[sympy.Expr] | Array, digits: int) -> Array:
    if digits <= limits.DOUBLE_DIGITS:
        return backends.arrays_like(points).asarray(points, dtype=float)
    return np.array([exact_scalar(u, digits).text for u in points], dtype=object)


def read_correlations(at: Any, digits: int) -> list[sympy.Expr] | Array:
    if backends.is_on_card(at):
        if at.dtype.kind not in "fiu" or digits > limits.DOUBLE_DIGITS:
            raise InputError("usage", "a CuPy array must hold real numbers, and gives doubles only; pass at.get()")
        return backends.arrays_like(at).asarray(at, dtype=float)
    if isinstance(at, list | tuple) and len(at) > _LONGEST_EXACT_LIST and all(isinstance(u, float) for u in at):
        at = np.array(at)
    if isinstance(at, np.ndarray) and at.dtype.kind in "fiu":
        doubles = np.asarray(at, dtype=float)
        if digits <= limits.DOUBLE_DIGITS:
            return doubles
        return [sympy.Rational(limits.correlation(u)) for u in doubles.flat]
    return [limits.correlation(u) for u in read_numbers(at.ravel() if isinstance(at, np.ndarray) else at, "--at")]
