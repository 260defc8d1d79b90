"""The multinomial series of an operator layer, on a whole periodic grid in the layout of `numpy.fft.fftn`."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from eftsym.codegen.binade_fit import Doubles
from eftsym.codegen.operator_series import series_module
from eftsym.runtime import backends
from eftsym.runtime.kernels import generated_module


def operator_series(taylor: Sequence[float], spectrum: ArrayLike) -> tuple[Doubles, Doubles, Doubles]:
    """S, A and χ̃ for the polynomial σ whose derivatives at 0 are `taylor`.

    >>> operator_series([0, 0, 2], [1.0, 0.0])[0].tolist()
    [3.0, 0.0]
    """
    weights = generated_module(series_module, len(taylor) - 1, target=backends.target()).corrected(taylor, spectrum)
    reduced, parallel, perpendicular = (convolution_series(row, spectrum) for row in weights)
    return reduced, parallel, perpendicular


def convolution_series(weights: Sequence[float], spectrum: ArrayLike) -> Doubles:
    """Σ_k weights_k K^{*k}, from k = 0, to about 1e-16 of its largest value. An OverflowError if it is too large."""
    return generated_module(series_module, len(weights) - 1, target=backends.target()).sum_series(weights, spectrum)
