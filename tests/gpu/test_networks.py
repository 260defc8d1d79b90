"""Networks' programs, on the card against the processor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eftsym

CASES = {
    "pools": ("relu", "conv(3), act(), avg_pool(2), conv(3), act(), global_pool(), dense()", (4, 6, 2)),
    "band and series": ("tanh", "conv(3), act(), conv(3), act(), flatten(), dense()", (3, 5, 1)),
    "no positions": ("gelu", "dense(), residual(layer_norm(), dense(), act(), dropout(0.1), dense())", (5,)),
    "attention and modes": ("relu", "attention(scaling='tied'), fourier(1)", (4, 3)),
    "tiles": ("relu6", "conv(2), act(), global_pool()", (3, 2)),
}


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_step_matches_numba(cupy, name):
    formula, network, shape = CASES[name]
    x = np.random.default_rng(0).standard_normal((5, *shape))
    x[1], x[2] = x[0], 0
    ours, theirs = (
        eftsym.gram(formula, put(x), network=network, cw=2, ntk=True, backend=backend, channels="last")
        for put, backend in ((cupy.asarray, "cupy"), (np.asarray, "numba"))
    )
    assert ours.backend == "cupy" and isinstance(ours.ntk, cupy.ndarray)
    for found, expected in ((ours.nngp, theirs.nngp), (ours.ntk, theirs.ntk)):
        assert_allclose(found.get(), expected, rtol=0, atol=1e-12 * expected.max(), equal_nan=False)
