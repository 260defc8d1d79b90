"""The iterated map, in the runtime and in a stand-alone module."""

import ast
import json
import subprocess
import sys
from itertools import pairwise

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import Chebyshev

import eftsym
from eftsym.codegen.formulas import Patch
from eftsym.codegen.layer_map import LayerMapData
from eftsym.codegen.modules import activation_module
from eftsym.core.vocabulary import x
from eftsym.numerics.interpolation import Interpolant
from eftsym.runtime.layer_maps import iterate
from eftsym.runtime.tables import CorrelationTable

mp = mpmath.mp.clone()
mp.dps = 80
MAPS = {
    "relu": (2, lambda u: (mp.sqrt(1 - u * u) + (mp.pi - mp.acos(u)) * u) / mp.pi),
    "sign": (1, lambda u: 2 * mp.asin(u) / mp.pi),
    "cube": (2, lambda u: (3 * u + 2 * u**3) / 5),
}


def layer_data(name, bias):
    power, bare = MAPS[name]

    def kappa(u):
        return bias + (1 - mp.mpf(bias)) * bare(u)

    def side(change, edges):
        ratio = np.vectorize(lambda r: float(change(mp.mpf(r) ** 2) / mp.mpf(r) ** power))
        spans = pairwise(edges)
        series = np.array([Chebyshev.interpolate(ratio, 24, span).coef for span in spans])
        return Interpolant(np.array(edges), series[:, :, None], 0.0)

    positive = side(lambda t: 1 - kappa(1 - t), [0, 0.1, 0.4, 0.8, 1])
    negative = side(lambda t: kappa(t - 1) - kappa(-1), [0, 0.5, 0.7, 1])
    return LayerMapData(power, bias, 1 - bias, positive, negative, float(1 - kappa(-1)), float(1 + kappa(-1)))


def exact_gap(name, bias, u, depth):
    u = bias + (1 - mp.mpf(bias)) * u
    for _ in range(depth):
        u = bias + (1 - mp.mpf(bias)) * MAPS[name][1](u)
    return float(1 - u)


@pytest.mark.parametrize(("name", "bias"), [("relu", 0), ("relu", 0.25), ("sign", 0), ("sign", 0.1), ("cube", 0)])
def test_iteration_against_mpmath(name, bias):
    data, t = layer_data(name, bias), np.array([0, 1e-30, 1e-9, 0.01, 0.16, 0.3, 0.9, 1])
    for depth in (0, 1, 40):
        for sign in (1, -1):
            expected = [exact_gap(name, bias, sign * (1 - mp.mpf(each)), depth) for each in t]
            gaps = iterate(data, np.tile(t, (40, 1)), sign < 0, depth)
            np.testing.assert_allclose(gaps, np.tile(expected, (40, 1)), rtol=1e-12, atol=1e-70)


def test_a_bias_near_1_keeps_the_digits_of_a_large_array():
    gaps = eftsym.kernel("relu", bias="1 - 1e-12", depth=2, at=np.linspace(-1, 0, 100_000)).one_minus_kappa
    assert gaps[-1] == pytest.approx(exact_gap("relu", 1 - mp.mpf("1e-12"), 0, 2), rel=1e-11, abs=0)


RELU = layer_data("relu", 0.25)
USE = """
import json, sys
sys.modules["eftsym"] = None
import numpy as np, alone

def refuses(*arguments):
    try:
        alone.kappa(*arguments)
    except ValueError:
        return True

many = np.linspace(-1, 1, 200_001)
print(json.dumps({
    "activation": alone.activation(np.array([[0, 2]], np.int8)).tolist(),
    "derivative": alone.derivative(2),
    "few": alone.kappa(np.float32([-1, 0, 0.5, 1]), 30).tolist(),
    "many": alone.kappa(many, 30)[[0, 100_000, 150_000, -1]].tolist(),
    "tables": [alone.table.cache_info().currsize, alone.table(30) is not None],
    "refusals": [refuses(1.5, 1), refuses(np.nan, 1), refuses(0, -1), refuses(2 * many, 30)],
}))
"""


def test_the_module_stands_alone(tmp_path):
    source = activation_module(sympy.sin(x) / x, 'sin(x)/x """ \\N', RELU, [Patch(-1e-5, 1e-5, 1 - x**2 / 6)])
    (tmp_path / "alone.py").write_text(source, encoding="utf-8")
    run = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    results = json.loads(run.stdout)
    np.testing.assert_allclose(results["activation"], [[1, np.sin(2) / 2]], rtol=1e-15)
    assert results["derivative"] == pytest.approx(np.cos(2) / 2 - np.sin(2) / 4, rel=1e-15)
    expected = [1 - exact_gap("relu", 0.25, mp.mpf(u), 30) for u in (-1, 0, 0.5, 1)]
    np.testing.assert_allclose([results["few"], results["many"]], [expected] * 2, rtol=1e-15)
    assert results["tables"] == [1, True]
    assert results["refusals"] == [True] * 4
    rules = ["--isolated", "--select", "E,F,W,B,I,UP,SIM", "--line-length", "120"]
    lint = subprocess.run([sys.executable, "-m", "ruff", "check", *rules, tmp_path], capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout


@settings(max_examples=15)
@given(st.text(st.sampled_from("x \"'\\\n\r\0{}%#σN"), max_size=150))
def test_the_formula_stays_text(text):
    assert f"Formula: {text}\n" in ast.get_docstring(ast.parse(activation_module(x, text, RELU)), clean=False)


@pytest.mark.parametrize(("name", "depth"), [("relu", 2000), ("sign", 80), ("cube", 30)])
def test_a_table_of_a_deep_kernel(name, depth):
    data = layer_data(name, 0)
    table = CorrelationTable.fit(lambda t, negative: iterate(data, t, negative, depth))
    u = [-1, -1 + 2**-53, -0.999, -0.3, 0, 0.7, 1 - 1e-11, 1]
    assert table.error < 1e-12
    np.testing.assert_allclose(table(u)[1], iterate(data, 1 - np.abs(u), np.signbit(u), depth), rtol=1e-13)
    # Where the slope at u = 1 is 1, the error of the one-layer data, about 1e-15, adds up over the layers.
    exact = [exact_gap(name, 0, mp.mpf(each), depth) for each in u]
    np.testing.assert_allclose(table(u)[1], exact, rtol=2e-15 * depth)
