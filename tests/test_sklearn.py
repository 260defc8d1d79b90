import pickle
import re
import runpy
import sys
import types
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import eftsym.sklearn
from eftsym import InputError
from eftsym.sklearn import NetworkKernel

X, NEW = np.split(np.random.default_rng(0).normal(size=(50, 3)), [40])
TARGET = X[:, 0] * X[:, 1]
KERNEL = NetworkKernel("relu", cw=2, cb=0.1)


def arc_cosine(left, right, cw=2, cb=0.1, ntk=False):
    """One ReLU layer, from "Kernel Methods for Deep Learning"."""
    first = cb + cw * left @ right.T / 3
    scale = np.sqrt(np.outer(cb + cw * np.mean(left**2, axis=1), cb + cw * np.mean(right**2, axis=1)))
    angle = np.arccos(np.clip(first / scale, -1, 1))
    nngp = cb + cw * scale * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi)
    return nngp + ntk * first * cw * (np.pi - angle) / (2 * np.pi)


@pytest.mark.parametrize("ntk", [False, True])
def test_values(ntk):
    kernel = NetworkKernel("relu", cw=2, cb=0.1, ntk=ntk)
    np.testing.assert_allclose(kernel(X, NEW), arc_cosine(X, NEW, ntk=ntk), rtol=1e-11)


def test_diagonal_across_blocks():
    rows = np.random.default_rng(1).normal(size=(600, 3))
    np.testing.assert_allclose(KERNEL.diag(rows), 0.2 + 2 * np.mean(rows**2, axis=1), rtol=1e-12)


def test_kernel_ridge_asks_for_whole_matrices(monkeypatch):
    calls, gram = [], eftsym.sklearn.gram
    monkeypatch.setattr(eftsym.sklearn, "gram", lambda *data, **flags: calls.append(data) or gram(*data, **flags))
    predicted = KernelRidge(kernel=KERNEL, alpha=0.1).fit(X, TARGET).predict(NEW)
    expected = arc_cosine(NEW, X) @ np.linalg.solve(arc_cosine(X, X) + 0.1 * np.eye(len(X)), TARGET)
    np.testing.assert_allclose(predicted, expected, atol=1e-9)
    assert len(calls) == 2


def test_support_vectors_survive_pickling():
    model = pickle.loads(pickle.dumps(SVC(kernel=KERNEL).fit(X, TARGET > 0)))
    reference = SVC(kernel=arc_cosine).fit(X, TARGET > 0)
    np.testing.assert_allclose(model.decision_function(NEW), reference.decision_function(NEW), atol=1e-6)


def test_frames_are_paired_by_name():
    frame = pytest.importorskip("pandas").DataFrame
    train, new = frame(X, columns=[*"abc"]).assign(note="old"), frame(NEW, columns=[*"abc"]).assign(note="new")
    kernel = NetworkKernel("relu", cw=2, cb=0.1, drop="note")
    model, reference = SVC(kernel=kernel).fit(train, TARGET > 0), SVC(kernel=arc_cosine).fit(X, TARGET > 0)
    shuffled = new[["c", "note", "a", "b"]]
    np.testing.assert_allclose(model.decision_function(shuffled), reference.decision_function(NEW), atol=1e-6)
    np.testing.assert_allclose(kernel.diag(shuffled), arc_cosine(NEW, NEW).diagonal())


def test_gaussian_process_with_other_kernels():
    def covariance(left, right):
        return 3 * arc_cosine(left, right) * RBF(2)(left, right)

    model = GaussianProcessRegressor(3 * KERNEL * RBF(2) + WhiteKernel(0.1), alpha=0, optimizer=None).fit(X, TARGET)
    mean, deviation = model.predict(NEW, return_std=True)
    weights = np.linalg.solve(covariance(X, X) + 0.1 * np.eye(len(X)), covariance(X, NEW)).T
    np.testing.assert_allclose(mean, weights @ TARGET, atol=1e-9)
    np.testing.assert_allclose(deviation**2, 0.1 + np.diag(covariance(NEW, NEW) - weights @ covariance(X, NEW)))


def test_gradient():
    assert KERNEL(X, eval_gradient=True)[1].shape == (40, 40, 0)
    kernel = NetworkKernel("x", cw=2, cb=0.1, cw_bounds=(0.1, 10), cb_bounds=(0.01, 1))
    _, gradient = kernel(X, eval_gradient=True)  # Of cb + cw cb + cw² x·y/3, by log cb and log cw.
    np.testing.assert_allclose(gradient[..., 0], 0.3, rtol=1e-7)
    np.testing.assert_allclose(gradient[..., 1], 0.2 + 8 * X @ X.T / 3, atol=1e-6)


def test_a_gaussian_process_finds_the_likeliest_weight_variance():
    def fitted(cw, bounds):
        return GaussianProcessRegressor(NetworkKernel(cw=cw, cb=0.1, cw_bounds=bounds), alpha=0.1).fit(X, TARGET)

    best = fitted(1, (0.01, 100))
    for factor in (0.95, 1.05):
        nearby = fitted(factor * best.kernel_.cw, "fixed")
        assert nearby.log_marginal_likelihood_value_ < best.log_marginal_likelihood_value_


def test_bounds_need_a_positive_start():
    with pytest.raises(InputError, match="cb must start"):
        GaussianProcessRegressor(NetworkKernel(cb_bounds=(0.1, 1))).fit(X, TARGET)


def test_grid_search_prefers_the_nonlinear_network():
    search = GridSearchCV(KernelRidge(kernel=KERNEL, alpha=0.01), {"kernel__activation": ["x", "abs(x)"]}, cv=2)
    assert search.fit(X, TARGET).best_params_ == {"kernel__activation": "abs(x)"}
    assert KERNEL.activation == "relu"


def test_clone_and_display():
    kernel = NetworkKernel("max(x, a*x)", depth=2, cw=[1, 2, 2], set={"a": 0.5})
    assert clone(kernel) == kernel
    assert repr(kernel) == "NetworkKernel(activation='max(x, a*x)', depth=2, cw=[1, 2, 2], set={'a': 0.5})"


def test_the_digits_example(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["digits_ntk.py", "--images", "400"])
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "digits_ntk.py"), run_name="__main__")
    assert int(re.search(r"(\d+) of 100 test images right", capsys.readouterr().out)[1]) >= 95


def test_the_example_with_a_pooled_kernel(monkeypatch, capsys):
    """On scikit-learn's small digits, enlarged, in place of mlxtend's."""
    small, digits = pytest.importorskip("sklearn.datasets").load_digits(return_X_y=True)
    large = np.pad(np.kron(small.reshape(-1, 8, 8), np.ones((3, 3))), ((0, 0), (2, 2), (2, 2))).reshape(-1, 784)
    monkeypatch.setitem(sys.modules, "mlxtend.data", types.SimpleNamespace(mnist_data=lambda: (large, digits)))
    monkeypatch.setattr(sys, "argv", ["pooled_digits.py", "--train", "100", "--test", "50"])
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "pooled_digits.py"), run_name="__main__")
    assert float(re.search(r"myrtle5 +([\d.]+)% right", capsys.readouterr().out)[1]) >= 85
