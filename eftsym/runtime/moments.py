"""κ_L^(n)(1) and the variances of the field's derivatives, for arrays of depths, in doubles."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.moments import moments_module
from eftsym.runtime import backends
from eftsym.runtime.kernels import generated_module


def depth_moments(
    one_layer: Sequence[float], depths: ArrayLike, dim: int, input_slope: float = 1.0
) -> tuple[Doubles, Doubles]:
    """κ_L^(n)(1) and E (X(X + dim − 1))^n, each of shape (depths, N), from c_1, …, c_N in `one_layer`.

    `input_slope` is 1 − Γb. A c_n may be infinite, and a value past the range of a double is infinite too.
    The relative error is about N·L·1e-16, whatever c_1 is. Each N is compiled once.

    >>> depth_moments([1, 3], [10], 2)[0].tolist()
    [[1.0, 30.0]]
    """
    module = generated_module(moments_module, len(one_layer), target=backends.target())
    derivatives, variances = module.at_depths(one_layer, input_slope, depths, dim)
    return derivatives, variances
