"""Enclosures of a formula's parts over many panels at once, in doubles. They place panels, and prove nothing.

A ball cannot hold exp(x) over a wide panel apart from 0, and Arb takes one panel at a time, so these keep both ends.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy

from eftsym.certify.program import Operation
from eftsym.numerics.arithmetic import Array, DoubleArrays

_RISING = ("exp", "expm1", "log", "log1p", "sinh", "tanh", "atan", "asinh", "erf", "sigmoid", "softplus")
_LEAST_ARGUMENT = {"log": 0.0, "log1p": -1.0}


@dataclass(frozen=True)
class Interval:
    """NaN ends say that an overflow on the way has left nothing known."""

    low: Array | float
    high: Array | float

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def __mul__(self, other: "Interval") -> "Interval":
        return _hull(self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high)

    def __abs__(self) -> "Interval":
        return Interval(np.maximum(np.maximum(self.low, -self.high), 0), np.maximum(-self.low, self.high))

    def mapped(self, monotone: Callable[[Array], Array], least: float = -math.inf) -> "Interval":
        return _hull(*(monotone(np.maximum(end, least)) for end in (self.low, self.high)))


def _hull(*values: Array | float) -> Interval:
    return Interval(np.minimum.reduce(np.array(values)), np.maximum.reduce(np.array(values)))


def _monotone(name: str, argument: Interval) -> Interval:
    return argument.mapped(DoubleArrays.functions[name], _LEAST_ARGUMENT.get(name, -math.inf))


def _wave(function: Callable[[Array], Array], crest: float, angle: Interval) -> Interval:
    def passes(phase: float) -> Array:
        return np.floor((angle.high - phase) / math.tau) > np.floor((angle.low - phase) / math.tau)

    ends = angle.mapped(function)
    return Interval(np.where(passes(crest + math.pi), -1.0, ends.low), np.where(passes(crest), 1.0, ends.high))


def _power(exponent: float, is_odd: bool, base: Interval) -> Interval:
    if not is_odd:
        return abs(base).mapped(lambda values: values**exponent)
    # A zero that is reached from below has the negative reciprocal.
    ends = Interval(base.low + 0.0, np.where(base.high == 0, -0.0, base.high)).mapped(lambda values: values**exponent)
    is_pole = (exponent < 0) & (base.low < 0) & (base.high > 0)
    return Interval(np.where(is_pole, -math.inf, ends.low), np.where(is_pole, math.inf, ends.high))


class Intervals:
    functions: dict[str, Operation] = {  # noqa: RUF012
        **{name: partial(_monotone, name) for name in (*_RISING, "erfc")},
        "cosh": lambda argument: _monotone("cosh", abs(argument)),
        "sin": partial(_wave, np.sin, math.pi / 2),
        "cos": partial(_wave, np.cos, 0.0),
    }

    def constant(self, number: sympy.Expr) -> Interval:
        value = DoubleArrays().constant(number)
        return Interval(value, value)

    def power(self, exponent: sympy.Expr) -> Operation:
        return partial(_power, DoubleArrays().constant(exponent), bool(exponent.is_odd))
