"""`generate --network --target cupy` against `--target numba`."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eftsym
from eftsym.runtime.cache import load

EVERY_LAYER = (
    "conv(3), act('hardtanh'), dropout(0.2), layer_norm(), attention(scaling='tied', causal=True), "
    "fourier(1, cr='1/(1 + f^2)'), act(), concat(conv(2, padding='circular'), scale(2)), avg_pool(2), dense(), "
    "act('erf'), residual(dense()), global_pool()"
)


@pytest.mark.parametrize("network", [EVERY_LAYER, "conv(3, 2), act(), dropout(0.5), flatten(), dense()"])
def test_results_match_and_stay_where_the_input_was(cupy, network):
    ours, theirs = (load(eftsym.generate("relu", network=network, target=each).source) for each in ("cupy", "numba"))
    x = np.random.default_rng(0).standard_normal((3, 4, 2))
    x[1, :3], x[2] = 0, x[0]
    on_card, on_host = ours.gram(cupy.asarray(x), ntk=True), ours.gram(x[:2], x)
    assert isinstance(on_card[1], cupy.ndarray) and isinstance(on_host, np.ndarray)
    assert_allclose([each.get() for each in on_card], theirs.gram(x, ntk=True), rtol=1e-11)
    assert_allclose(on_host, theirs.gram(x[:2], x), rtol=1e-11)


def test_importing_needs_neither_cupy_nor_numba_nor_eftsym(tmp_path):
    eftsym.generate("tanh", network="myrtle5", target="cupy", output=tmp_path / "kernel.py")
    script = "import sys; sys.modules.update(cupy=None, numba=None, eftsym=None); import kernel; print(kernel.SOURCE)"
    assert b"__global__" in subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
