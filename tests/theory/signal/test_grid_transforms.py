import numpy as np
import pytest

from eftsym.theory.signal.grid import Grid


@pytest.mark.parametrize("shape", [(6,), (4, 6), (5, 7), (1, 4), (4, 1), (3, 4, 5), (2, 2, 2)])
def test_the_covariance_is_the_inverse_transform(shape):
    grid, axes = Grid(shape), tuple(range(1, len(shape) + 1))
    spectra = np.random.default_rng(0).random((3, *grid.half))
    expected = np.fft.irfftn(spectra, shape, axes, norm="forward")[..., : grid.half[-1]]
    np.testing.assert_allclose(grid.covariance(spectra), expected, atol=1e-13)
