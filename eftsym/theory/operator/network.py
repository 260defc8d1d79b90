"""The layer z′ = R σ(z) + W σ(z) + b + √γ z, by the variances of its weights."""

from dataclasses import dataclass, replace
from functools import cached_property

from eftsym.activation.activation import Activation
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic.operator_block import next_covariance
from eftsym.theory.signal.grid import Grid


@dataclass(frozen=True, eq=False)
class Operator:
    """`cr` is C_R(f), which is zero past the cut-off, and `residual` is γ."""

    activation: Activation
    grid: Grid
    kmax: int
    cr: Array
    cw: float = 0.0
    cb: float = 0.0
    residual: float = 0.0

    @cached_property
    def weights(self) -> Array:
        """C(f)."""
        return self.cr + self.cw

    @cached_property
    def band(self) -> Array:
        """The modes within the cut-off."""
        return self.grid.largest_components <= self.kmax

    def scaled(self, scale: float) -> "Operator":
        """The same operator with C_R multiplied by `scale`."""
        return replace(self, cr=scale * self.cr)

    def fresh_spectrum(self, reduced: Array) -> Array:
        """What the weights and the bias add to the skip: C S + C_b δ_{f,0}."""
        return self.next_kernel(0.0, reduced)

    def next_kernel(self, kernel: Array | float, reduced: Array) -> Array:
        return next_covariance(self.cw, self.grid.at_origin(self.cb), self.residual, kernel, reduced, self.cr * reduced)
