"""A dense network, and what it does to the variance of one input."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy

from eftsym.activation.activation import Activation
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import SECOND_MOMENT, dual_of
from eftsym.gaussian.variance_rule import SECOND, SLOPE
from eftsym.numerics.arithmetic import Array, DoubleArrays

SMALLEST, LARGEST = 1e-300, 1e300


@lru_cache(maxsize=64)
def two_slopes(activation: Activation) -> tuple[float, float] | None:
    """The slopes on the left and on the right as doubles, if σ(sx) = sσ(x) for every s > 0."""
    slopes = activation.structure.slopes
    return None if slopes is None else (DoubleArrays().constant(slopes.left), DoubleArrays().constant(slopes.right))


@dataclass(frozen=True)
class Network:
    """`cw` and `cb` hold a value for each linear layer, the input layer first.

    A `calibrated` network takes its inputs on the sphere, and its variance is 1 at every layer by construction.
    """

    activation: Activation
    cw: tuple[float, ...]
    cb: tuple[float, ...]
    ntk: bool
    calibrated: bool = False

    def __post_init__(self) -> None:
        if self.ntk and self.depth and self.activation.roughness <= sympy.S.Half:
            fault = "jumps" if self.activation.roughness == 0 else "has a cusp as sharp as √|x|"
            raise InputError("infinite-ntk", f"the activation {fault}, so E σ′² and the NTK's diagonal are infinite")

    @classmethod
    def at_unit_variance(cls, activation: Activation, bias: float, depth: int, ntk: bool) -> "Network":
        gain = (1 - bias) / float(dual_of(activation).mean(SECOND_MOMENT, 1.0))
        return cls(activation, (1 - bias, *[gain] * depth), (bias,) * (depth + 1), ntk, calibrated=True)

    @property
    def depth(self) -> int:
        return len(self.cw) - 1

    @property
    def names(self) -> tuple[str, ...]:
        return ("nngp", "ntk") if self.ntk else ("nngp",)

    @property
    def parity(self) -> int:
        """1 if the kernels are even in the first correlation, −1 if they are odd, and else 0."""
        parity = self.activation.structure.parity if self.depth else 0
        return 0 if parity < 0 and any(self.cb[1:]) else parity

    def orbit(self, variances: Array) -> Iterator[tuple[Array, Array]]:
        """For each layer from 0, the variances and the NTK's diagonal divided by them."""
        tangents = np.ones_like(variances)
        yield variances, tangents
        for layer in range(1, self.depth + 1):
            with np.errstate(all="ignore"):
                squares, slopes = self._averages(variances)
                following = variances if self.calibrated else self.cb[layer] + self.cw[layer] * squares
                check_range(following, (variances > 0) & (self.cw[layer] > 0), layer)
                if self.ntk:
                    alive = (variances > 0) & (following > 0)
                    tangents = 1 + np.where(alive, self.cw[layer] * slopes * (variances / following), 0) * tangents
                    if not (tangents * np.maximum(following, 1)).max() <= LARGEST:
                        raise InputError(
                            "overflow", f"the NTK overflows at layer {layer:,}; lower {arg.cw} or {arg.depth}"
                        )
            variances = following
            yield variances, tangents

    def _averages(self, variances: Array) -> tuple[Array, Array | float]:
        """E σ² and E σ′²."""
        if slopes := two_slopes(self.activation):
            mean_square = (slopes[0] * slopes[0] + slopes[1] * slopes[1]) / 2
            return mean_square * variances, mean_square
        averages = dual_of(self.activation).means(variances)
        if self.activation.roughness == 0 and not variances.all():
            averages[variances == 0, SECOND] = dual_of(self.activation).profile.values(np.zeros(1))[0] ** 2
        return averages[:, SECOND], averages[:, SLOPE]


def check_range(variances: Array, positive: Array, layer: int) -> None:
    """`positive` marks the variances that are not zero, whatever they were rounded to."""
    if not variances.max() <= LARGEST:
        cure = f"lower {arg.cw} or {arg.depth}, or scale the inputs down" if layer else "scale the inputs down"
        raise InputError("overflow", f"a variance overflows at layer {layer:,}, past {LARGEST:g}; {cure}")
    if variances.min() < SMALLEST and (positive & (variances < SMALLEST)).any():
        cure = f"raise {arg.cw} or {arg.cb}, or lower {arg.depth}" if layer else "scale the inputs up"
        raise InputError("underflow", f"a variance underflows at layer {layer:,}, below {SMALLEST:g}; {cure}")
