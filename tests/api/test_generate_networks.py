import ast
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import eftsym
from eftsym.network.layers import act, avg_pool, conv, dense
from eftsym.network.windows import PADDED, taps
from eftsym.runtime.cache import load

RANDOM = np.random.default_rng(0)
IMAGES, VECTORS = RANDOM.standard_normal((4, 4, 6, 2)), RANDOM.standard_normal((6, 5))
IMAGES[1, :3], IMAGES[2] = 0, IMAGES[0]
VECTORS[1], VECTORS[2], VECTORS[3] = 0, VECTORS[0], -2 * VECTORS[0]
ONE_LAYER = "dense(), act(), dense()"
CASES = {
    "pooled": ("relu", IMAGES, {"network": "myrtle5", "cw": 2}),
    "flattened": ("abs(x)", IMAGES, {"network": "conv(3, 2, 1), act(), dropout(0.5), flatten(), dense(weight_rate=3)"}),
    "gated": ("gelu", VECTORS, {"network": "glu", "depth": 3}),
    "kinks": ("hardtanh", VECTORS, {"network": "pre_norm", "depth": 2, "cw": 3, "cb": 0.1}),
    "positions": (
        "leaky_relu",
        IMAGES,
        {
            "network": "conv((3, 2), (1, 2), 'circular'), act(), dropout(0.2), layer_norm(), "
            "attention(scaling='tied', causal=True), fourier(2, cr='1/(1 + f) if f^2 != 2 else 3'), "
            "residual(act(), conv(2), skip=0.5), concat(dense(), scale(2)), avg_pool(2, 1, 'same')"
        },
    ),
}
ALONE = """
import sys, numpy as np
sys.modules["eftsym"] = sys.modules["sympy"] = None
for name in sys.argv[1:]:
    gram, x = __import__(name).gram, np.load(f"{name}.npy")
    np.savez(f"{name}.npz", square=gram(x, ntk=True), across=gram(x[:3], x))
"""


def module(activation, network=ONE_LAYER, **options):
    return load(eftsym.generate(activation, network=network, **options).source)


def assert_close(found, expected):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=0, atol=1e-11 * np.abs(expected).max())


def test_modules_run_without_eftsym_and_equal_gram(tmp_path):
    for name, (activation, x, options) in CASES.items():
        eftsym.generate(activation, **options, output=tmp_path / f"{name}.py")
        np.save(tmp_path / f"{name}.npy", x)
    subprocess.run([sys.executable, "-W", "error", "-c", ALONE, *CASES], cwd=tmp_path, check=True)
    for name, (activation, x, options) in CASES.items():
        square, across = (eftsym.gram(activation, *inputs, **options, ntk=True) for inputs in ([x], [x[:3], x]))
        with np.load(tmp_path / f"{name}.npz") as found:
            assert_close(found["square"], [square.nngp, square.ntk])
            assert_close(found["across"], across.nngp)


@pytest.mark.parametrize("size", [1e-60, 1e-3, 1, 30, 1e4, 1e60])
def test_any_variance_against_the_arcsine_laws(size):
    x = size * VECTORS[[0, 1, 4, 5]]
    covariance = x @ x.T / 5
    q = covariance.diagonal()
    roots = np.sqrt(np.outer(q, q))
    u = np.divide(covariance, roots, out=np.eye(4), where=(roots > 0) & ~np.eye(4, dtype=bool)) * (roots > 0)
    assert_close(module("sign(x)").gram(x), 2 / np.pi * np.arcsin(u))
    height = np.sqrt(1 + 2 * np.add.outer(q, q) + 4 * roots**2 * (1 - u**2))
    nngp, ntk = module("erf").gram(x, ntk=True)
    assert_close(nngp, 2 / np.pi * np.arctan2(2 * covariance, height))
    assert_close(ntk, nngp + 4 / np.pi * covariance / height)


def test_a_formula_that_cancels_at_zero_keeps_its_digits():
    covariance = (x := 1e-10 * VECTORS) @ x.T / 5
    cubes = covariance * np.outer(*[covariance.diagonal()] * 2) + 2 / 3 * covariance**3  # Wick's rule for x³/3.
    assert_close(module("x - tanh(x)").gram(x), cubes)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.sampled_from([conv, avg_pool]),
    st.integers(1, 5),
    st.integers(1, 3),
    st.sampled_from(["same", "circular", "valid", 2]),
    st.integers(5, 8),
)
def test_windows_against_explicit_patches(kind, size, stride, padding, length):
    layer, x = kind(size, stride, padding), np.random.default_rng(length).standard_normal((2, length, 3))
    (places,) = taps(layer, (length,))
    patches = np.where(places[..., None] == PADDED, 0, x[:, places])
    patches = patches if kind is conv else patches.mean(axis=2, keepdims=True)
    expected = np.einsum("iptc,jqtc->ijpq", patches, patches) / patches[0, 0].size
    assert_close(module("relu", [layer]).gram(x), expected)


def test_blocks_change_nothing(monkeypatch):
    kernel = module("relu", "conv(2), act(), dropout(0.5), conv(2)", cb=0.1)
    x = RANDOM.standard_normal((11, 3, 2))
    whole = kernel.gram(x, ntk=True), kernel.gram(x[:7], x)
    monkeypatch.setattr(kernel, "CELLS", 40)
    monkeypatch.setattr(kernel, "KEPT_BYTES", 300)
    assert_close(kernel.gram(x, ntk=True), whole[0])
    assert_close(kernel.gram(x[:7], x), whole[1])


def test_only_equal_positions_are_carried_where_they_are_enough():
    kernel, x = module("abs(x)", CASES["flattened"][2]["network"]), RANDOM.standard_normal((20, 64, 64, 1))
    kernel.gram(x[:1])
    tracemalloc.start()
    kernel.gram(x, ntk=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # All pairs of positions of two of these images are 134 MB.


@pytest.mark.parametrize(
    ("activation", "network", "inputs", "message"),
    [
        ("sign(x)", ONE_LAYER, [VECTORS, None, True], "jumps"),
        ("erf", ONE_LAYER, [1e100 * VECTORS], "range"),
        ("erf", ONE_LAYER, [1e-200 * VECTORS], "range"),
        ("erf", ONE_LAYER, [np.nan * VECTORS], "finite"),
        ("erf", ONE_LAYER, [VECTORS, IMAGES], "differ in shape"),
        ("exp(x)", ONE_LAYER, [100 * VECTORS], "too large"),
        ("relu", "myrtle5", [VECTORS], "needs positions"),
        ("relu", "conv(5, padding='valid')", [IMAGES], "larger than"),
        ("relu", "dense(), add(identity(), conv(3, stride=2))", [IMAGES], "different positions"),
        ("relu", "fourier(2, cr='1.5 - f')", [IMAGES], "at least 0"),
    ],
)
def test_the_module_refuses(activation, network, inputs, message):
    with pytest.raises(ValueError, match=message):
        module(activation, network).gram(*inputs)


def test_repeats_stay_loops_and_a_jump_is_noted():
    written = eftsym.generate("sign(x)", network="mlp", depth=5000)
    assert "for _ in range(5000):" in written.source and "jumps" in written.notes[0]
    assert written.network == "dense(), repeat(depth, act(), dense())"


def test_text_is_inert():
    formula = 'lambda x: abs(x)  # """\\ σ'
    tree = ast.parse(eftsym.generate("relu", network=[dense(), act(formula)]).source)
    assert formula in ast.get_docstring(tree)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"depth": 2}, "belong to"),
        ({"network": "mlp"}, "depth"),
        ({"network": "myrtle5", "what": "moments"}, "takes no `what`"),
        ({"network": "myrtle5", "bias": 0.1}, "takes no `bias`"),
        ({"network": "myrtle5", "activation": None}, "needs an activation"),
        ({"network": "repeat(1000000, dense())"}, "layers"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(eftsym.InputError, match=message):
        eftsym.generate(**{"activation": "relu"} | arguments)
