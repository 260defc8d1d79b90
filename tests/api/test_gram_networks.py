"""`gram` with a network. `network_kernels.jsonl` holds reference values to 12 digits, which eftsym did not compute."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eftsym
from eftsym import layers as nn
from eftsym.theory.gram.networks import forecast
from eftsym.theory.gram.networks.plan import NetworkPlan

REFERENCES = [*map(json.loads, Path(__file__).with_name("network_kernels.jsonl").read_text().splitlines())]
IMAGES = np.random.default_rng(0).standard_normal((9, 6, 6, 2))
ROWS = IMAGES.reshape(9, -1)
CNN = {"network": "cnn", "depth": 2, "cw": 2, "ntk": True}


@pytest.mark.parametrize("case", REFERENCES, ids=lambda case: case["network"][:40])
def test_reference_values(case):
    options = {name: value for name, value in case.items() if name not in ("nngp", "ntk")}
    found = eftsym.gram(**options, ntk=True, channels="last")
    assert_allclose([found.nngp, found.ntk], [case["nngp"], case["ntk"]], rtol=1e-10, atol=1e-11)
    assert found.shape == found.ntk.shape and found.to_dict()["network"] == found.network


def test_the_plain_stack_is_recognised_and_the_compiler_agrees_with_it():
    plain, named = (
        eftsym.gram("tanh", ROWS, depth=3, cw=2, cb=0.1, ntk=True, **more) for more in ({}, {"network": "mlp"})
    )
    assert_array_equal(plain.ntk, named.ntk)
    steps = [nn.dense(), nn.scale(1), nn.repeat(nn.depth, nn.act(), nn.dense())]
    compiled = eftsym.gram("tanh", ROWS, network=steps, depth=3, cw=2, cb=0.1, ntk=True)
    assert 0 < np.abs(compiled.ntk - plain.ntk).max() / plain.ntk.max() < compiled.accuracy.ntk < 1e-12


def test_the_stated_error_covers_inputs_that_are_all_but_equal():
    x = np.vstack([ROWS[:3], ROWS[1] + 3e-8 * ROWS[4]])
    plain = eftsym.gram("relu", x, depth=3, cw=2, ntk=True)
    compiled = eftsym.gram("relu", x, network="scale(1), dense(), repeat(3, act(), dense())", cw=2, ntk=True)
    assert 1e-10 < np.abs(compiled.ntk - plain.ntk).max() / plain.ntk.max() < compiled.accuracy.ntk < 1e-6
    assert compiled.accuracy.nngp < 1e-12


def test_close_inputs_that_a_network_parts_bring_a_warning():
    x = np.vstack([np.random.default_rng(2).standard_normal((500, 2)), [[1, 0], [1, 1e-7]]])
    options = {"network": "dense(), repeat(depth, act(), layer_norm(), dense())", "depth": 100}
    with pytest.warns(eftsym.InputWarning, match="magnifies rounding"):
        found = eftsym.gram("relu", x, **options)
    assert abs(found.nngp[-1, -2] - 0.029914014) < found.accuracy.nngp


def test_a_norm_of_an_almost_constant_signal_counts_its_lost_digits():
    options = {"x": [[1, 0], [0, 1], [1, 1], [0, 0]], "network": "dense(), act(), layer_norm()"}
    found = eftsym.gram("cos(x)", cw=3e-3, **options)
    assert np.abs(found.nngp.diagonal() - [1, 1, 1, 0]).max() < found.accuracy.nngp < 1e-6
    with pytest.raises(eftsym.UndecidedError, match="subtract σ"):
        eftsym.gram("cos(x)", cw=1e-8, **options)


def test_a_wave_keeps_its_closed_form_from_blank_to_raw_pixels():
    x = np.array([[0, 0], [1e-4, 0], [200, 255], [200, 254.5], [-200, -255]])
    found = eftsym.gram("sin(x)", x, network="dense(), act()")
    apart, together = (np.square(x[:, None] + sign * x).sum(axis=2) / 4 for sign in (-1, 1))
    assert found.method == "the closed form"
    assert np.abs(found.nngp - (np.exp(-apart) - np.exp(-together)) / 2).max() < found.accuracy.nngp < 1e-7


def test_every_way_to_give_images_gives_the_same():
    expected = eftsym.gram("relu", IMAGES, **CNN).ntk
    assert_array_equal(eftsym.gram("relu", np.moveaxis(IMAGES, -1, 1), channels="first", **CNN).ntk, expected)
    assert_array_equal(eftsym.gram("relu", ROWS, shape="6,6,2", **CNN).ntk, expected)
    grey = eftsym.gram("relu", IMAGES[..., 0], channels="none", **CNN)
    assert_array_equal(grey.ntk, eftsym.gram("relu", IMAGES[..., :1], **CNN).ntk)
    assert_array_equal(pickle.loads(pickle.dumps(grey)).ntk, grey.ntk)


def test_dropout_acts_only_on_an_input_with_itself():
    options = {"network": "dense(), act(), dropout(0.5), dense()", "ntk": True}
    own, apart = (eftsym.gram("relu", ROWS, y, **options).nngp for y in (None, ROWS))
    assert_allclose(own, apart * (1 + np.eye(9)), rtol=1e-14)


@pytest.mark.parametrize("network", ["myrtle5", "conv(3), act(), avg_pool(2)"])
def test_a_stopped_run_resumes_and_gives_the_same_bits(tmp_path, monkeypatch, network):
    options, tile, asked = {"network": network, "ntk": True}, NetworkPlan.tile, []
    expected = eftsym.gram("relu", IMAGES, **options)

    def stopping(plan, rows, columns, **more):
        asked.append((rows.start, columns.start))
        if len(asked) == 3:
            raise KeyboardInterrupt
        return tile(plan, rows, columns, **more)

    monkeypatch.setattr(NetworkPlan, "tile_side", 4)
    monkeypatch.setattr(NetworkPlan, "tile", stopping)
    with pytest.raises(KeyboardInterrupt):
        eftsym.gram("relu", IMAGES, output=tmp_path / "k.npz", **options)
    assert "Wrote" in str(eftsym.gram("relu", IMAGES, output=tmp_path / "k.npz", **options))
    assert asked.count((0, 0)) == 1 and len(asked) == 7
    with np.load(tmp_path / "k.npz") as stored:
        assert_array_equal([stored["nngp"], stored["ntk"]], [expected.nngp, expected.ntk])


def test_a_cluster_gives_the_same_bits(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(NetworkPlan, "tile_side", 4)
    with distributed.Client(processes=False, dashboard_address=None) as client:
        found = eftsym.gram("relu", IMAGES, scheduler=client, **CNN)
    assert_array_equal(found.ntk, eftsym.gram("relu", IMAGES, **CNN).ntk)


def test_a_long_job_says_how_long_it_will_take(monkeypatch, capsys):
    eftsym.gram("relu", IMAGES, **CNN)
    assert not capsys.readouterr().err
    monkeypatch.setattr(forecast, "LONG", 0)
    eftsym.gram("relu", IMAGES, **CNN)
    assert "This will take about" in capsys.readouterr().err


def test_a_fourier_network_has_the_spectrum_of_fno():
    function = np.random.default_rng(1).standard_normal((3, 6, 8))
    block = "act(), add(fourier(2, cr='2/(1 + f)'), dense(cw=0.5, cb=0.1))"
    pairs = eftsym.gram("tanh", function[None], channels="first", network=f"dense(), repeat(2, {block})").nngp[0, 0]
    modes = np.fft.rfft2(np.eye(48).reshape(48, 6, 8)) / 48
    spectrum = np.einsum("pij,pq,qij->ij", modes, pairs, modes.conj()).real
    operator = eftsym.fno("tanh", grid="6,8", kmax=2, depth=2, cr="2/(1 + f)", cw=0.5, cb=0.1, input_file=function)
    assert_allclose(spectrum, operator.layers[2].kernel, rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (ROWS, {"network": "cnn", "depth": 1}, "no positions"),
        (IMAGES, {"network": "cnn"}, "holds depth"),
        (ROWS, {}, "is required"),
        (ROWS, {"depth": 1, "shape": "6,6,2"}, "belong to"),
        (ROWS, {"network": "mlp", "depth": 1, "calibrate": True}, "no meaning"),
        (IMAGES, {"network": "dense(), attention()"}, "no Gaussian rule"),
        (ROWS, {"network": "resnet", "depth": 900, "cw": 2}, "passes 1e"),
        (ROWS, {"network": "repeat(900, dense(), act(), scale(0.5))"}, "falls below"),
        (1e30 * ROWS, {"network": "dense(), scale(2)", "dtype": "float32"}, "use float64"),
        (np.ones((1, 900, 900, 1)), {"network": "conv(3), act()"}, "GB"),
        (np.ones((1, 10**5, 1)), {"network": "conv(3), act(), global_pool()"}, "pairs of them"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(eftsym.InputError, match=message):
        eftsym.gram("relu", x, **options)


def test_the_kernel_of_scikit_learn_takes_a_network():
    clone, svm = (pytest.importorskip(f"sklearn.{name}") for name in ("base", "svm"))
    from eftsym.sklearn import NetworkKernel

    kernel, expected = clone.clone(NetworkKernel(shape=(6, 6, 2), **CNN)), eftsym.gram("relu", IMAGES, **CNN).ntk
    assert_allclose(kernel.diag(ROWS), expected.diagonal(), rtol=1e-14)
    labels = np.arange(9) % 2
    assert_array_equal(svm.SVC(kernel=kernel, C=1e6).fit(ROWS, labels).predict(ROWS), labels)
