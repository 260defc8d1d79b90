"""The variances C_W and C_b of a dense network's layers, read and checked."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy

from eftsym.activation.reading import read_number, read_numbers
from eftsym.api.inputs import Constant
from eftsym.core.errors import InputError
from eftsym.core.naming import arg, named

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


def _per_layer(source: PerLayer, flag: str, layers: int, more: str = "") -> tuple[sympy.Expr, ...]:
    values = tuple(_checked(value, flag) for value in read_numbers(source, flag))
    if len(values) not in (1, layers):
        raise InputError(
            "layer-count",
            f"{named(flag)} takes one value, or one for each of the {layers:,} layers{more}; got {len(values):,}",
        )
    return values * layers if len(values) == 1 else values


def _checked(value: sympy.Expr, flag: str) -> sympy.Expr:
    if value < 0:
        what = "a learning rate" if flag.endswith("-rate") else "a variance"
        raise InputError("out-of-range", f"{named(flag)} is {what}, so it cannot be negative; got {sympy.N(value, 6)}")
    if value != 0 and not _SMALLEST <= float(value) <= _LARGEST:
        raise InputError("out-of-range", f"{named(flag)} must be 0, or from 1e-300 to 1e300; got {sympy.N(value, 6)}")
    return value


def read_steps(cw: PerLayer, cb: PerLayer, depth: int) -> LayerVariances:
    """For the `depth` layers that follow layer 0, and at least one.

    A list may be one longer, as `gram` takes it. Its first value then made layer 0, whose variance is given.
    """
    return LayerVariances(per_step(cw, "--cw", depth), per_step(cb, "--cb", depth))


def per_step(source: PerLayer, flag: str, depth: int) -> tuple[sympy.Expr, ...]:
    values = read_numbers(source, flag)
    own = values[1:] if len(values) == depth + 1 > 1 else values
    return _per_layer(own, flag, max(depth, 1), ", and may have one for layer 0 before those" * (depth > 0))


def as_given(values: tuple[sympy.Expr, ...]) -> float | tuple[float, ...]:
    """For a result to echo: one number if all layers share it."""
    return float(values[0]) if len(set(values)) == 1 else tuple(map(float, values))


def read_weights(source: object) -> str:
    """The law of the weight matrices."""
    if source not in (None, "gaussian", "orthogonal"):
        raise InputError("option", f"{arg.weights} must be gaussian or orthogonal; got {str(source)[:40]!r}")
    return str(source or "gaussian")
