import json
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest

import eftsym
from eftsym.cli.program import main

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
        with pytest.warns(UserWarning, match="collapsed"):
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


@pytest.mark.parametrize(("factor", "depth"), [("1e150", 2), ("1e-150", 2), ("1e-200", 0)])
def test_a_factor_on_the_activation_is_calibrated_away(factor, depth):
    scaled, plain = (eftsym.gram(each, X, depth=depth, calibrate=True) for each in (f"{factor}*tanh(x)", "tanh"))
    np.testing.assert_allclose(scaled.nngp, plain.nngp, rtol=0, atol=1e-13)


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
        ("relu", {"calibrate": True, "cw": 2}, "`cw`"),
        ("1e200*tanh(x)", {"calibrate": True}, "E σ² overflows"),
        ("1e-200*x", {"calibrate": True}, "E σ² underflows"),
        ("relu", {"bias": 0.1}, "`cb`"),
        ("relu", {"dtype": "int8"}, "`dtype`"),
        ("relu", {"cw": [1, 2]}, "each of the 4 layers"),
        ("relu", {"x": np.ones((2_000_000, 1)), "depth": 0}, "`output`"),
    ],
)
def test_refusals(activation, arguments, words):
    with pytest.raises(eftsym.InputError, match=words):
        eftsym.gram(activation, **{"x": X, "depth": 3, **arguments})


ORDERED, CHAOTIC = {"depth": 60, "cw": 0.8, "cb": 0.5}, {"depth": 150, "cw": 9, "cb": 0.5}


def heard(*arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = eftsym.gram(*arguments, **options)
    return result, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("depth", range(9, 19))
def test_a_collapse_is_told_from_the_depth_at_which_it_happens(depth, tmp_path):
    result, messages = heard("relu", X, depth=depth, cw=0.8, cb=0.5)
    assert any("NNGP has collapsed" in each for each in messages) == (np.ptp(result.nngp) < 1e-6 * result.nngp.min())
    assert heard("relu", X, depth=depth, cw=0.8, cb=0.5, output=tmp_path / "k.npy")[1] == messages


def test_both_kinds_of_collapse(tmp_path):
    rows = np.random.default_rng(0).normal(size=(400, 3))
    _, messages = heard("relu", rows, X, ntk=True, dtype="float32", output=tmp_path / "k.npz", **ORDERED)
    assert [message[:22] for message in messages] == ["the NNGP has collapsed", "the NTK has collapsed "]
    result, messages = heard("erf(x)", X[[0, 1, 2, 3, 0]], **CHAOTIC)
    assert np.ptp(result.nngp[0, 1:4]) < 1e-6 < result.nngp[0, 0] - result.nngp[0, 1]
    assert "between different rows has collapsed" in messages[0]


@pytest.mark.parametrize(
    ("x", "y", "settings"),
    [
        (X[:1], None, ORDERED),
        (X[[0, 0]], None, ORDERED),
        (np.eye(4), None, {"depth": 2}),
        (X[:1], X[1:2], {"depth": 2}),
        (X * 1e-9, None, {"depth": 2}),
        (np.vstack([X[0] + 1e-9 * np.arange(400)[:, None], X[0, ::-1]]), X[:1], {"depth": 2}),
    ],
)
def test_no_collapse_is_told_where_there_is_none(x, y, settings):
    assert heard("relu", x, y, **settings)[1] == []


def test_the_flags_for_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savetxt("x.csv", np.c_[np.arange(4), X, np.ones(4)], delimiter=",", header="9,400,410,420,7", comments="")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["eftsym", *line.split(), "--json"])
        with pytest.raises(SystemExit):
            main()
        return json.loads(capsys.readouterr().out)

    np.testing.assert_allclose(run("gram relu x.csv --depth 0 --header --drop 1 --drop 7")["nngp"], X @ X.T / 3)
    assert run("gram relu x.csv --depth 0 --no-header --drop 1,5")["shape"] == [5, 5]
    layers = run("fno relu --kmax 1 --depth 0 --input-file x.csv --header --drop 1,5")["layers"]
    assert layers[0]["variance"]["value"] == pytest.approx(np.mean(X**2))
