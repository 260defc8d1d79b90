"""κ_L and the NTK at single correlations, to any number of digits, with no underflow."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import GUARD_BITS, ball, bits_for, precision, sharpened
from eftsym.core import limits
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic
from eftsym.numerics.wide import Correlation
from eftsym.symbolic import stack

if TYPE_CHECKING:
    from eftsym.gaussian.dual import CorrelationMap


class KernelValue(NamedTuple):
    """Balls. Their radii are proven where a closed form was iterated, and estimated otherwise."""

    kappa: arb
    gap: arb
    ntk: arb


Layers = Iterator[tuple[arb, arb, arb]]
"""From layer 0 on, without end: κ, 1 − κ, and the slope of κ in the layer before."""


def with_ntk(layers: Layers) -> Iterator[KernelValue]:
    ntk = arb(0)
    for kappa, gap, slope in layers:
        is_finite = slope.is_finite() and ntk.is_finite()  # A ball times ∞ is NaN.
        ntk = stack.next_tangent(kappa, slope, ntk) if is_finite else slope.mid() * ntk.mid()
        yield KernelValue(kappa, gap, ntk)


def at_depth(layers: Layers, depth: int) -> KernelValue:
    return next(islice(with_ntk(layers), depth, None))


def arithmetic_for(digits: int, depth: int) -> Arithmetic:
    """Each layer adds its error to 1 − κ, and none amplifies it, because 1 − κ is concave in 1 − u."""
    if digits <= limits.DOUBLE_DIGITS:
        return DOUBLES
    return Arithmetic(bits_for(digits) - GUARD_BITS + 12 + depth.bit_length())


def exact_correlation(u: sympy.Expr, bits: int) -> Correlation:
    return Correlation(*(sharpened(lambda part=part: ball(part), bits).mid() for part in (u, 1 - u, 1 + u)))  # type: ignore[misc]


def binary_correlation(u: float) -> Correlation:
    with precision(2 * DOUBLES.bits):
        return Correlation(arb(u), (1 - arb(u)).mid(), (1 + arb(u)).mid())


class DepthKernel:
    """The calibrated network of a given bias, by the numerical one-layer map."""

    def __init__(self, activation: Activation, bias: sympy.Expr, arithmetic: Arithmetic = DOUBLES) -> None:
        self.bits = arithmetic.working_bits
        self.is_flat = activation.structure.is_constant or bias == 1
        self._activation, self._exact_bias, self._arithmetic = activation, bias, arithmetic
        self._bias, self._rest, _ = exact_correlation(bias, self.bits)

    def __reduce__(self) -> tuple[object, ...]:
        return DepthKernel, (self._activation, self._exact_bias, self._arithmetic)

    @property
    def layer(self) -> "CorrelationMap":
        return dual_of(self._activation).correlation_map(self._arithmetic)

    def biased(self, u: Correlation) -> Correlation:
        bias, rest = self._bias, self._rest
        return Correlation(
            stack.biased_value(bias, rest, u.value).mid(),
            stack.biased_gap(rest, u.gap).mid(),
            stack.biased_rise(bias, rest, u.rise).mid(),
        )

    def step(self, u: Correlation) -> tuple[Correlation, arb, arb]:
        """κ(u), κ′(u) and the error of κ(u), under `precision(self.bits)`."""
        if self.is_flat:
            return Correlation.from_gap(arb(0)), arb(0), arb(0)
        image, slope, error = self.layer.step(u)
        return self.biased(image), stack.biased_slope(self._rest, slope), stack.biased_gap(self._rest, error)

    def gap_after(self, gap: float) -> float:
        """1 − κ(1 − gap), for one layer."""
        with precision(self.bits):
            return float(self.step(Correlation.from_gap(arb(gap)))[0].gap)

    def orbit(self, start: Correlation, depth: int) -> list[KernelValue]:
        """Layers 0 to `depth`."""
        with precision(self.bits):
            return list(islice(with_ntk(self._layers(start)), depth + 1))

    def value(self, start: Correlation, depth: int) -> KernelValue:
        with precision(self.bits):
            return at_depth(self._layers(start), depth)

    def _layers(self, start: Correlation) -> Layers:
        u, slope, error = self.biased(start), arb(0), arb(0)
        while True:
            spread, distance = arb(0, error), u.gap.min(u.rise)
            yield u.value + spread, u.gap + spread, slope
            u, slope, fresh = self.step(u)
            if slope.is_finite():
                drift = 0 if self.is_flat else 4 * self.layer.error + slope_drift(self._activation, error, distance)
                error, slope = (abs(slope) * error + fresh).upper(), slope * arb(1, arb(drift).upper())
            else:
                error = fresh


def slope_drift(activation: Activation, error: arb, distance: arb) -> arb:
    """How much an error in u changes κ′(u). Past a kink κ′ goes like √(1 − |u|) at worst."""
    relative = error / distance if distance > 0 else error.sqrt()
    return relative.min(error.sqrt()) if activation.roughness >= 1 else relative
