"""`generate --target cupy`, for every `--what`, against `--target numba`."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eftsym
from eftsym.runtime.cache import load

POINTS = np.linspace(-1, 1, 301).reshape(7, 43)
SPECTRUM = 0.01 * np.outer([3.0, 1, 0, 1], [2, 1, 1])
CALLS = {
    "activation": [
        lambda module, put: module.activation(put(9 * POINTS)),
        lambda module, put: module.derivative(put(np.arange(5))),
        lambda module, put: module.kappa(put(POINTS), 7),
        lambda module, put: module.kappa(put(np.linspace(-1, 1, module.TABLE_FROM)), 3),
    ],
    "moments": [
        lambda module, put: module.field_variances(put(np.array([[0, 1], [5, 40]])), 3),
        lambda module, put: module.kernel_derivatives(put(np.arange(3))),
    ],
    "gegenbauer": [
        lambda module, put: module.gegenbauer(9, 2.5, put(POINTS)),
        lambda module, put: module.project(9, 2, put(np.abs(POINTS)), POINTS / 300),
        lambda module, put: module.from_powers(4, 2, put(np.arange(6.0))),
    ],
    "fno-series": [
        lambda module, put: module.reduced(put(SPECTRUM)),
        lambda module, put: module.parallel(put(SPECTRUM)),
        lambda module, put: module.perpendicular(put(SPECTRUM)),
    ],
}


def source(what, target):
    return eftsym.generate("x*tanh(x) + sin(x)/3", what=what, target=target).source


@pytest.mark.parametrize("what", CALLS)
def test_results_match_and_stay_where_the_input_was(cupy, what):
    ours, theirs = load(source(what, "cupy")), load(source(what, "numba"))
    for call in CALLS[what]:
        expected, on_card, on_host = call(theirs, np.asarray), call(ours, cupy.asarray), call(ours, np.asarray)
        assert isinstance(on_card, cupy.ndarray) and isinstance(on_host, np.ndarray)
        for found in (on_card.get(), on_host):
            assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


def test_numbers_empty_arrays_and_bad_input(cupy):
    module = load(eftsym.generate("relu", target="cupy").source)
    assert module.kappa(0, 1) == pytest.approx(1 / np.pi, rel=1e-13)
    assert module.activation([]).shape == module.kappa([], 2).shape == (0,)
    with pytest.raises(ValueError, match="must lie in"):
        module.kappa([0, 1.5], 2)
    with pytest.raises(TypeError, match="real"):
        module.activation([1j])


def test_importing_needs_neither_cupy_nor_numba_nor_eftsym(tmp_path):
    for index, what in enumerate(CALLS):
        (tmp_path / f"module{index}.py").write_text(source(what, "cupy"), encoding="utf-8")
    script = (
        "import sys; sys.modules.update(cupy=None, numba=None, eftsym=None)\n"
        f"for index in range({len(CALLS)}): print('__global__' in __import__(f'module{{index}}').SOURCE)"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["True"] * len(CALLS)
