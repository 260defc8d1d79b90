"""Many pairs at once beside two-dimensional quadrature of each, and that beside mpmath."""

import itertools

import mpmath
import numpy as np
import pytest

from eftsym.api.inputs import read_activation
from eftsym.gaussian.pairs.expectations import pair_expectations
from eftsym.gaussian.pairs.splines import spline
from eftsym.theory.gram.layer import Layer

GAPS = [0.0, 1e-18, 1e-7, 2e-3, 0.4, 1.0, 1.7, -1e-12, -0.0]


def check(layer, variances, gaps):
    laws = [(*pair, gap) for pair, gap in itertools.product(variances, gaps)]
    for law, (gap, slope) in zip(laws, layer.steps(*np.array(laws).T).T, strict=True):
        expected = layer.step_by_quadrature(*law)
        assert abs(gap - expected.gap) <= 5e-14 * np.sqrt(expected.gap) + 1e-29, law
        assert abs(slope - expected.slope) <= 1e-13 * (1 + abs(expected.slope)), law


@pytest.mark.parametrize(
    ("formula", "cb"),
    [("hardtanh", 0.0), ("relu6", 0.0), ("hardswish", 0.2), ("max(x - 1, 0)", 0.1), ("min(x^2, 2) + abs(x)/3", 0.2)],
)
def test_a_spline_keeps_the_digits_of_close_pairs_without_single_steps(formula, cb, monkeypatch):
    monkeypatch.delattr(Layer, "step")
    check(Layer(read_activation(formula)[1], 1.5, cb, ntk=True), [(1, 1), (1, 1 + 1e-7), (0.3, 7), (3, 3.1)], GAPS)


@pytest.mark.parametrize(("formula", "cb"), [("hardtanh", 0.0), ("hardswish", 0.2), ("max(x - 1, 0)", 0.0)])
def test_a_spline_at_zero_and_extreme_variances(formula, cb):
    layer = Layer(read_activation(formula)[1], 1.5, cb, ntk=True)
    check(layer, [(0, 2), (1e-9, 1e9), (1e8, 2e8), (0.014, 0.017)], [1e-7, 0.4, -1e-12])


@pytest.mark.parametrize("formula", ["relu", "tanh", "sign(x - 1)", "max(x - 1, 0)^3", "min(exp(x), 2)"])
def test_other_activations_are_no_splines(formula):
    assert spline(read_activation(formula)[1]) is None


@pytest.mark.parametrize("alpha", [1, 3])
def test_a_kink_beside_a_far_longer_input(alpha):
    short, long, u = 0.2, 450, mpmath.mpf(0.4)
    spread = short * mpmath.sqrt(1 - u * u)

    def given(y):
        mean = short * u * y / long
        below = mpmath.exp(mean + spread**2 / 2) * mpmath.ncdf(-mean / spread - spread)
        slope = 1 if y > 0 else alpha * mpmath.exp(y)
        return (mpmath.ncdf(mean / spread) + alpha * below) * slope * mpmath.npdf(y, 0, long)

    expected = float(mpmath.quad(given, [-50, -10, 0, long, 4 * long, 10 * long]))
    sigma = read_activation(f"where(x > 0, x, {alpha}*(exp(x) - 1))")[1]
    found = pair_expectations(sigma, [short**2, long**2], [long**2, short**2], 0.4).slopes
    np.testing.assert_allclose(found, expected, rtol=5e-14)
