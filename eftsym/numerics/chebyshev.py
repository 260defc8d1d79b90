"""From values at Chebyshev points to a Chebyshev series. Every fit starts here."""

from functools import lru_cache

import numpy as np
from flint import arb

from eftsym.certify.balls import precision
from eftsym.numerics.arithmetic import DOUBLES, Arithmetic, Array


@lru_cache(maxsize=64)
def chebyshev_grid(count: int, arithmetic: Arithmetic = DOUBLES) -> tuple[Array, Array]:
    """Ascending nodes in (−1, 1), and the matrix from values there to coefficients."""
    with precision(arithmetic.working_bits):
        angles = [arb(2 * index + 1) / (2 * count) for index in reversed(range(count))]
        rows = [[(k * angle).cos_pi() * (2 if k else 1) / count for angle in angles] for k in range(count)]
        return arithmetic.array(angle.cos_pi() for angle in angles), np.array([arithmetic.array(row) for row in rows])
