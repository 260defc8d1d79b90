"""A matrix W of standard normal numbers, used once forwards and once backwards, in each network of a batch."""

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.ensemble.operator_draws import Draws

_JITTER = 1e-12
"""Rows may depend on each other, so each gets a feature of its own with this share of its squared length."""


def inner(rows: Doubles) -> Doubles:
    """The inner products of all rows, for each network."""
    return rows @ rows.mT


def is_explicit(rows: int, fan_in: int, fan_out: int) -> bool:
    """Whether drawing W is quicker than drawing its images."""
    return 2 * rows * (fan_in + fan_out) >= fan_in * fan_out


class Explicit:
    """`rows` has the shape (networks, inputs × positions, fan-in), and `image` is gain × rows × W."""

    def __init__(self, draws: Draws, rows: Doubles, width: int, gain: float) -> None:
        self._rows, self._matrix = rows, gain * draws.normal(rows.shape[-1], width)
        self.image = rows @ self._matrix

    def pulled(self, gradients: Doubles, inputs: int) -> tuple[Doubles, Doubles]:
        """The gradients in the rows, and the inner products of the inputs' gradients in gain × W."""
        rows, after = (each.reshape(len(each), inputs, -1, each.shape[-1]) for each in (self._rows, gradients))
        return gradients @ self._matrix.mT, inner((rows.mT @ after).reshape(len(rows), inputs, -1))


class Conditioned:
    """The same in law, without W.

    With rows = L Q and orthonormal Q, the image shows only Q W, which is a smaller standard normal matrix. Given that,
    the rest of W is still fresh. So the way back is through Q W along the rows, and through new numbers across them.
    """

    def __init__(self, draws: Draws, rows: Doubles, width: int, gain: float) -> None:
        self._draws, self._rows, self._gain, self._products = draws, rows, gain, inner(rows)
        self._lengths, self._factor = _factored(self._products)
        self._seen = draws.normal(rows.shape[1], width)
        self.image = (gain * self._lengths * self._factor) @ self._seen

    def pulled(self, gradients: Doubles, inputs: int) -> tuple[Doubles, Doubles]:
        products = inner(gradients)
        lengths, factor = _factored(products)
        fresh = (self._gain * lengths * factor) @ self._draws.normal(*self._rows.shape[1:])
        to_basis = np.linalg.inv(self._factor) * _inverses(self._lengths).mT
        along = self._gain * (gradients @ self._seen.mT) - (fresh @ self._rows.mT) @ to_basis.mT
        fresh += (along @ to_basis) @ self._rows
        positions = products.shape[1] // inputs
        return fresh, (products * self._products).reshape(-1, inputs, positions, inputs, positions).sum(axis=(2, 4))


def _factored(products: Doubles) -> tuple[Doubles, Doubles]:
    """A column of the rows' lengths, and Cholesky's factor of their correlations. An overflow stays in the lengths."""
    lengths = np.sqrt(np.einsum("nii->ni", products))[..., None]
    inverses = _inverses(lengths)
    correlations = np.where(inverses * inverses.mT > 0, products * inverses * inverses.mT, 0)
    np.einsum("nii->ni", correlations)[:] = 1 + _JITTER
    return lengths, np.linalg.cholesky(correlations)


def _inverses(lengths: Doubles) -> Doubles:
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 1e-140)
