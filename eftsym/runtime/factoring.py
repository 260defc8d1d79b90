"""The R of QR, for a batch of matrices, on the processor or on a GPU."""

from typing import Any

import numpy as np

from eftsym.runtime import backends


def triangular_factors(matrices: Any) -> Any:
    """Over the last two axes. It stays where `matrices` are."""
    if matrices.shape[-1] == 1:
        return np.linalg.norm(matrices, axis=-2, keepdims=True)
    return _by_reflections(matrices) if backends.is_on_card(matrices) else np.linalg.qr(matrices, mode="r")


def _by_reflections(matrices: Any) -> Any:
    """Householder's method, a column of the whole batch at a time, where CuPy's QR would take a matrix at a time.

    The signs are LAPACK's, so that the card draws the networks that the processor draws.
    """
    factors, rest = np.zeros_like(matrices[..., : matrices.shape[-1], :]), matrices
    for row in range(factors.shape[-2]):
        size = abs(rest[..., :1]).max(axis=-2, keepdims=True)
        column = rest[..., :1] / np.where(size == 0, 1.0, size)  # Else its squares could underflow.
        head, tail = column[..., :1, :], column[..., 1:, :]
        below = np.sqrt((abs(tail) ** 2).sum(axis=-2, keepdims=True))
        is_done = (below == 0) & (head.imag == 0)
        diagonal = np.where(is_done, 1.0, -np.copysign(np.hypot(abs(head), below), head.real))
        normal = np.concatenate([np.ones_like(head), tail / np.where(is_done, 1.0, head - diagonal)], axis=-2)
        weight = np.where(is_done, 0.0, 1 - head.conj() / diagonal)
        rest = rest - normal * (weight * (normal.conj() * rest).sum(axis=-2, keepdims=True))
        factors[..., row, row:] = rest[..., 0, :]
        rest = rest[..., 1:, 1:]
    return factors
