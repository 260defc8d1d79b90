"""Long power series at many points, with most of the work in matrix products."""

import math

import numpy as np

from eftsym.numerics.arithmetic import Array

_POINTS_AT_ONCE = 1 << 11


def power_sums(coefficients: Array, points: Array) -> Array:
    """Σ_k c_k zᵏ for each row of real coefficients, at real or complex points, in the shape (rows, points)."""
    count, length = coefficients.shape
    stride = math.ceil(math.sqrt(count * length))
    strides = np.pad(coefficients, ((0, 0), (0, -length % stride))).reshape(count, -1, stride).swapaxes(0, 1)
    rows, sums = strides[::-1].reshape(-1, stride), np.zeros((count, len(points)), points.dtype)
    for first in range(0, len(points), _POINTS_AT_ONCE):
        z, total = points[first : first + _POINTS_AT_ONCE], sums[:, first : first + _POINTS_AT_ONCE]
        powers = np.ones((stride + 1, len(z)), z.dtype)
        for k in range(stride):
            np.multiply(powers[k], z, out=powers[k + 1])
        for part in (rows @ powers[:-1].view(float)).view(z.dtype).reshape(-1, count, len(z)):
            total *= powers[-1]
            total += part
    return sums
