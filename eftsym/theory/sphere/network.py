"""What every route to the spectral law needs to know about a network, and its answers for the calibrated stack."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.certify.balls import GUARD_BITS, ball, bits_for, precision, rational, sharpened
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import dual_of
from eftsym.numerics.arithmetic import DOUBLES, Array
from eftsym.runtime.layer_maps import iterate
from eftsym.symbolic import stack
from eftsym.theory.signal.closed_kernel import closed_kernel
from eftsym.theory.signal.depth_kernel import DepthKernel, arithmetic_for, binary_correlation, exact_correlation
from eftsym.theory.signal.kernel_table import layer_map_data
from eftsym.theory.signal.regime import slope

BITS = 128
EPSILON = DOUBLES.epsilon
SMALLEST_SCALE = 1e-280

_SETTLED_DIGITS, _MOST_SETTLED_DIGITS = 40, 200


class SphereNetwork(ABC):
    """A kernel κ_L on the sphere. Each kind also has its `taylor_series`, and its derivatives in `moments`."""

    depth: int

    @property
    @abstractmethod
    def layers(self) -> int:
        """How many activations a correlation passes, as a measure of work."""

    @abstractmethod
    def at_depths(self, depths: Iterable[int]) -> Sequence["SphereNetwork"]:
        """The same network at those of these depths that it has."""

    @property
    @abstractmethod
    def is_flat(self) -> bool:
        """Whether the field is a random constant."""

    @property
    @abstractmethod
    def is_affine(self) -> bool:
        """Whether κ_L is of degree 1 at most, so that X_L is 0 or 1."""

    @property
    def has_closed_form(self) -> bool:
        return False

    @property
    def is_long_limit(self) -> bool:
        """Whether it stands for an infinite depth with so many layers that only doubles are affordable."""
        return False

    @property
    @abstractmethod
    def parity(self) -> int:
        """1 if only even degrees have mass, −1 if only odd ones do, and 0 if that is not known."""

    @property
    @abstractmethod
    def finite_below(self) -> sympy.Expr:
        """E X_L^p is finite exactly for p below this."""

    @abstractmethod
    def gradient_variance(self) -> arb:
        """κ_L′(1): the variance of the field's slope in any one direction."""

    @abstractmethod
    def affine_masses(self, digits: int) -> tuple[arb, arb]:
        """P(X_L = 0) and P(X_L = 1), if it `is_affine`."""

    @abstractmethod
    def affine_support(self, alpha: sympy.Expr) -> int:
        """1 if P(X_L = 1) exceeds α, and else 0."""

    @property
    @abstractmethod
    def shape(self) -> "SphereNetwork":
        """A network whose 1 − κ fits in doubles, and is proportional to this one's."""

    @property
    @abstractmethod
    def scale(self) -> arb:
        """1 − κ_L(0), which is at least half of every other 1 − κ_L(u)."""

    @property
    @abstractmethod
    def drift(self) -> float:
        """The relative error of `gaps`. It is smooth in u, unlike the rounding errors."""

    @property
    @abstractmethod
    def rounding(self) -> float: ...

    @abstractmethod
    def gaps(self, distances: Array, negative: bool) -> Array:
        """1 − κ_L at u = ±(1 − distance), in units of `scale`."""

    @abstractmethod
    def wide_gap(self, digits: int) -> Callable[[arb], arb]:
        """From t to 1 − κ_L(1 − t), with `digits` digits of its own."""


@dataclass(frozen=True)
class CalibratedStack(SphereNetwork):
    activation: Activation
    bias: sympy.Expr
    depth: int

    @property
    def layers(self) -> int:
        return self.depth

    def at_depths(self, depths: Iterable[int]) -> list["CalibratedStack"]:
        return [replace(self, depth=depth) for depth in depths]

    @property
    def has_closed_form(self) -> bool:
        return closed_kernel(self.activation, self.bias) is not None

    def gradient_variance(self) -> arb:
        if self.is_flat:
            return arb(0)
        with precision(BITS):
            if self.depth and not self.slope.is_finite():
                return arb.pos_inf()
            return stack.biased_slope(ball(1 - self.bias), self.slope**self.depth if self.depth else 1)

    def affine_masses(self, digits: int) -> tuple[arb, arb]:
        bits = bits_for(digits)
        first = sharpened(lambda: ball(self.dense_slope) ** (self.depth + 1), bits)
        return sharpened(lambda: 1 - ball(self.dense_slope) ** (self.depth + 1), bits), first

    def affine_support(self, alpha: sympy.Expr) -> int:
        return 0 if self.dense_slope ** (self.depth + 1) <= alpha else 1

    @property
    def is_flat(self) -> bool:
        return bool(self.bias == 1) or (self.activation.structure.is_constant and self.depth > 0)

    @property
    def is_affine(self) -> bool:
        return self.is_flat or self.depth == 0 or self.activation.structure.is_linear

    @property
    def dense_slope(self) -> sympy.Expr:
        """1 − Γb, by which each dense layer multiplies a change of the correlation; 0 if the field is flat."""
        return sympy.S.Zero if self.is_flat else stack.biased_slope(1 - self.bias, 1)

    @property
    def parity(self) -> int:
        return 0 if self.bias != 0 else self.activation.structure.parity if self.depth else -1

    @cached_property
    def finite_below(self) -> sympy.Expr:
        if self.is_affine:
            return sympy.oo
        exponent = self.activation.roughness + sympy.S.Half
        return 2 * (exponent if exponent >= 1 else exponent**self.depth)

    @cached_property
    def slope(self) -> arb:
        """κ′(1) of one layer."""
        if not dual_of(self.activation).has_finite_slope:
            return arb.pos_inf()
        return dual_of(self.activation).certified.sharp_enclosure(slope(self.bias), bits_for(20))

    @cached_property
    def settled(self) -> "CalibratedStack":
        """The first layers. Each one after them only rescales: 1 − κ if κ′(1) < 1, and the angle if κ′(1) > 1."""
        if self.is_affine or not self.slope.is_finite():
            return self
        digits = min(_SETTLED_DIGITS / (2 * self._correction), _MOST_SETTLED_DIGITS)
        with precision(BITS):
            per_layer = abs(float(self.slope.log_base(10)))
        return self if per_layer * self.depth <= digits else replace(self, depth=math.ceil(digits / per_layer))

    @property
    def settling_error(self) -> float:
        return 0.0 if self.settled.depth == self.depth else 10.0 ** (-_MOST_SETTLED_DIGITS * self._correction)

    @property
    def _correction(self) -> float:
        """Near u = 1, the one-layer map is linear up to a relative error of (1 − u) to this power."""
        return min(float(self.activation.roughness) - 0.5, 0.5)

    @cached_property
    def shape(self) -> "CalibratedStack":
        return self.settled if not self.is_affine and self.slope < 1 else self

    @cached_property
    def scale(self) -> arb:
        return DepthKernel(self.activation, self.bias).value(binary_correlation(0.0), self.depth).gap.mid()

    @property
    def drift(self) -> float:
        return (self.depth + 1) * DepthKernel(self.activation, self.bias).layer.error + self.settling_error

    @property
    def rounding(self) -> float:
        return EPSILON * math.sqrt(1 + self.shape.depth)

    def gaps(self, distances: Array, negative: bool) -> Array:
        if not self.shape.scale > SMALLEST_SCALE:
            raise UndecidedError(
                "resolution", f"one layer already brings κ within 1e-280 of 1; {arg.digits} goes further"
            )
        data = layer_map_data(self.activation, self.bias)
        return iterate(data, distances, negative, self.shape.depth) / float(self.shape.scale)

    def wide_gap(self, digits: int) -> Callable[[arb], arb]:
        if closed := closed_kernel(self.activation, self.bias):
            bits = bits_for(digits) - GUARD_BITS
            return lambda t: closed.value(1 - rational(t), self.depth, bits).gap
        kernel = DepthKernel(self.activation, self.bias, arithmetic_for(quadrature_digits(digits), self.depth))
        return lambda t: kernel.value(exact_correlation(1 - rational(t), kernel.bits), self.depth).gap


def quadrature_digits(digits: int) -> int:
    if digits > limits.QUADRATURE_DIGITS + _SETTLED_DIGITS // 2:
        raise UndecidedError(
            "digits",
            f"this needs the kernel to {digits} digits. No rule gives it in closed form, and quadrature stops "
            f"at about {limits.QUADRATURE_DIGITS}",
        )
    return digits
