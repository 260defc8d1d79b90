"""The variances C_W and C_b of a dense network's layers, read and checked."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy

from eftsym.activation.reading import read_number, read_numbers
from eftsym.api.inputs import Constant
from eftsym.core.errors import InputError

PerLayer = Constant | Iterable[Constant]
"""One number for all layers, or one for each: a sequence, or comma-separated text."""

_SMALLEST, _LARGEST = 1e-300, 1e300


@dataclass(frozen=True)
class LayerVariances:
    """Exact values, one for each layer."""

    cw: tuple[sympy.Expr, ...]
    cb: tuple[sympy.Expr, ...]

    @property
    def is_uniform(self) -> bool:
        return len(set(self.cw)) == len(set(self.cb)) == 1

    def floats(self) -> tuple[list[float], list[float]]:
        """C_W and C_b as doubles."""
        doubles = {value: float(value) for value in {*self.cw, *self.cb}}
        return [doubles[value] for value in self.cw], [doubles[value] for value in self.cb]


def read_layer_variances(cw: PerLayer, cb: PerLayer, layers: int) -> LayerVariances:
    """`layers` counts the linear layers: depth + 1 where the input layer is one of them.

    >>> read_layer_variances("1, 3/2", 0, 2).floats()
    ([1.0, 1.5], [0.0, 0.0])
    """
    return LayerVariances(_per_layer(cw, "--cw", layers), _per_layer(cb, "--cb", layers))


def read_variance(source: Constant, flag: str) -> sympy.Expr:
    return _checked(read_number(source, flag), flag)


def _per_layer(source: PerLayer, flag: str, layers: int) -> tuple[sympy.Expr, ...]:
    values = tuple(_checked(value, flag) for value in read_numbers(source, flag))
    if len(values) not in (1, layers):
        raise InputError(
            "layer-count", f"{flag} takes one value, or one for each of the {layers:,} layers; got {len(values):,}"
        )
    return values * layers if len(values) == 1 else values


def _checked(value: sympy.Expr, flag: str) -> sympy.Expr:
    if value < 0:
        raise InputError("out-of-range", f"{flag} is a variance, so it cannot be negative; got {sympy.N(value, 6)}")
    if value != 0 and not _SMALLEST <= float(value) <= _LARGEST:
        raise InputError("out-of-range", f"{flag} must be 0, or from 1e-300 to 1e300; got {sympy.N(value, 6)}")
    return value
