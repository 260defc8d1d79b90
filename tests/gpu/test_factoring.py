import numpy as np
import pytest
from numpy.testing import assert_allclose

from eftsym.runtime.factoring import triangular_factors


def batch(height, width, kind):
    parts = np.random.default_rng(height).normal(size=(2, 4, 5, height, width))
    return parts[0] + 1j * parts[1] if kind is complex else parts[0]


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("shape", [(16, 3), (3, 3), (2, 3), (1, 2), (40, 9)])
def test_the_factors_are_those_of_lapack(cupy, shape, kind):
    matrices = batch(*shape, kind)
    matrices[0, 0] = 0
    matrices[0, 1, :, 0] = 0
    matrices[0, 2] = np.triu(matrices[0, 2])
    matrices[0, 3] = matrices[0, 3].real
    found = triangular_factors(cupy.asarray(matrices)).get()
    assert_allclose(found, np.linalg.qr(matrices, mode="r"), rtol=0, atol=1e-13, equal_nan=False)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_parallel_columns_keep_their_products(cupy, scale):
    matrices = batch(16, 3, complex)
    matrices[..., 1] = 2j * matrices[..., 0]
    factors = triangular_factors(cupy.asarray(scale * matrices)).get() / scale
    assert_allclose(*(each.conj().mT @ each for each in (factors, matrices)), rtol=0, atol=1e-12, equal_nan=False)
