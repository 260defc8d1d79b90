import json
from dataclasses import replace

import numpy as np
import pytest

import eftsym

X = np.array([[0.3, -1.2, 0.5], [1.5, 0.4, -0.7], [-0.2, 0.1, 0.25], [0.9, 1.1, 1.6]])


def test_depth_zero_is_the_first_layer():
    result = eftsym.gram("sign", X, X[:2], depth=0, cw=3, cb=0.5, ntk=True)
    np.testing.assert_allclose([result.nngp, result.ntk], [0.5 + X @ X[:2].T] * 2, atol=2e-15)


def test_each_layer_takes_its_own_variances():
    first = 0.1 + 2 * X @ X.T / 3
    second = 0.2 + 3 * (np.outer(first.diagonal(), first.diagonal()) + 2 * first**2)
    result = eftsym.gram("x^2", X, depth=1, cw="2,3", cb=[0.1, 0.2], ntk=True)
    np.testing.assert_allclose([result.nngp, result.ntk], [second, second + 12 * first**2], rtol=1e-13)


def test_a_layer_without_weights_forgets_the_inputs():
    for activation in ("relu", "erf(x)"):
        np.testing.assert_allclose(eftsym.gram(activation, X, depth=1, cw=[1, 0], cb=0.5, ntk=True).ntk, 0.5)


def test_a_closed_form_reaches_oscillations_that_quadrature_cannot():
    result = eftsym.gram("cos(x)", [[0], [1000], [1001]], depth=1)
    near = np.exp(-0.5) / 2
    np.testing.assert_allclose(result.nngp, [[1, 0, 0], [0, 0.5, near], [0, near, 0.5]], atol=1e-13)
    assert result.accuracy.nngp < 1e-12


def test_calibration_gives_the_unit_variance_kernel():
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    result = eftsym.gram("gelu", X, depth=7, calibrate=True, bias=0.1, ntk=True)
    expected = eftsym.kernel("gelu", depth=7, bias=0.1, at=[1, *(units[1:] @ units[0]).tolist()], ntk=True)
    np.testing.assert_allclose([result.nngp[0], result.ntk[0]], [expected.kappa, expected.ntk], rtol=1e-12)


def test_a_file_holds_what_memory_does(tmp_path):
    written = eftsym.gram("relu", X, depth=3, cw=2, ntk=True, dtype="float32", output=tmp_path / "k.npz")
    kept = eftsym.gram("relu", X, depth=3, cw=2, ntk=True)
    with np.load(tmp_path / "k.npz") as saved:
        assert np.array_equal(saved["ntk"], kept.ntk.astype(np.float32))
        assert np.array_equal(saved["nngp"], kept.nngp.astype(np.float32))
    assert "nngp" not in written.to_dict()
    assert "k.npz" in str(written)
    assert kept.accuracy.ntk < 1e-12 < written.accuracy.ntk
    assert json.loads(json.dumps(kept.to_dict()))["accuracy"]["kind"] == "estimated"


def test_the_accuracy_notices_a_wrong_entry():
    result = eftsym.gram("relu", X, depth=3, cw=2)
    spoilt = replace(result, _spots=[replace(spot, found=spot.found + 1e-6) for spot in result._spots])
    assert spoilt.accuracy.nngp > 1e-6


@pytest.mark.parametrize(
    ("activation", "arguments", "words"),
    [
        ("relu", {"depth": 400, "cw": 20}, "overflows at layer 29"),
        ("relu", {"depth": 400, "cw": 0.2}, "underflows at layer 29"),
        ("exp(x)", {"cw": 3}, "overflows at layer"),
        ("relu", {"x": X * 1e200}, "overflows at layer 0"),
        ("relu", {"x": X * 1e-200}, "underflows at layer 0"),
        ("relu", {"x": X * 1e30, "dtype": "float32"}, "float32"),
        ("sign", {"ntk": True}, "infinite"),
        ("relu", {"y": X[:, :2]}, "columns"),
        ("relu", {"calibrate": True, "x": 0 * X}, "row 1 is zero"),
        ("relu", {"calibrate": True, "cw": 2}, "--cw"),
        ("relu", {"bias": 0.1}, "--cb"),
        ("relu", {"dtype": "int8"}, "--dtype"),
        ("relu", {"cw": [1, 2]}, "each of the 4 layers"),
        ("relu", {"x": np.ones((2_000_000, 1)), "depth": 0}, "-o"),
    ],
)
def test_refusals(activation, arguments, words):
    with pytest.raises(eftsym.InputError, match=words):
        eftsym.gram(activation, **{"x": X, "depth": 3, **arguments})
