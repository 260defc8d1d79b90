"""The moments of JJᵀ, against explicit matrices, counting, and quadrature of its own."""

import math
from decimal import Decimal

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

from eftsym.api.inputs import read_activation
from eftsym.api.large_depth import jacobian_spectrum
from eftsym.api.layer_inputs import read_steps
from eftsym.render.report import as_text
from eftsym.symbolic.bell import numbered
from eftsym.symbolic.depth import L
from eftsym.symbolic.jacobian import coefficients_of, identical_layers, moments_of
from eftsym.theory.signal.propagation import flow


def spectrum(name, depth, cw=1, cb=0, variance=1, weights="gaussian"):
    activation, steps = read_activation(name)[1], read_steps(cw, cb, depth)
    found = flow(activation, steps.cw, steps.cb, sympy.Rational(str(variance))).up_to(depth)
    return jacobian_spectrum(activation, steps, found, weights)


def test_linear_gaussian_layers_give_the_fuss_catalan_numbers():
    for k, moment in enumerate(identical_layers([1] * 7, "gaussian"), 1):
        for depth in (1, 2, 7):
            assert moment.subs(L, depth) == math.comb((depth + 1) * k, k) // (depth * k + 1)


@settings(max_examples=10)
@given(st.lists(st.fractions(1, 20, max_denominator=9), min_size=4, max_size=4))
def test_one_orthogonal_layer_has_the_moments_of_its_slopes(ratios):
    exact = [sympy.Rational(each) for each in ratios]
    values = dict(zip(numbered("r", 5, 2), exact, strict=True))
    assert moments_of([each.xreplace(values) for each in coefficients_of(5)]) == [1, *exact]


@pytest.mark.parametrize("weights", ["gaussian", "orthogonal"])
def test_against_explicit_matrices(weights):
    width, cw, cb, rng = 300, [1.5, 2.5, 1.0], [0.1, 0.0, 0.3], np.random.default_rng(1)
    sampled = []
    for _ in range(24):
        z, jacobian = rng.normal(size=width) * math.sqrt(0.7), np.eye(width)
        for weight, bias in zip(cw, cb, strict=True):
            is_gaussian = weights == "gaussian"
            matrix = rng.normal(size=(width, width)) / width**0.5 if is_gaussian else ortho_group.rvs(width, 1, rng)
            jacobian = weight**0.5 * matrix @ (jacobian / np.cosh(z)[:, None] ** 2)
            z = weight**0.5 * matrix @ np.tanh(z) + bias**0.5 * rng.normal(size=width)
        eigenvalues = np.linalg.eigvalsh(jacobian @ jacobian.T)
        sampled.append([eigenvalues.mean(), *(np.mean((eigenvalues / eigenvalues.mean()) ** k) for k in (2, 3, 4))])
    moments = spectrum("tanh", 3, cw, cb, 0.7, weights).moments
    expected = [moments[0], *(moments[k - 1] / moments[0] ** k for k in (2, 3, 4))]
    mean, error = np.mean(sampled, axis=0), np.std(sampled, axis=0) / math.sqrt(len(sampled))
    assert (np.abs(mean - expected) < 4 * error).all() and (error < 0.04 * mean).all()


def test_known_values():
    relu = spectrum("relu", 5, cw=2)
    assert relu.moments.tolist() == [1, 11, 171, 3101] and relu.kind == "exact"
    tanh = spectrum("tanh", 8, "1.05", "0.01", 0.3, "orthogonal")
    assert tanh.moments == pytest.approx([0.21765568364, 0.07810944579913, 0.0338675020792, 0.016196423372], rel=1e-10)
    assert 0 < tanh.error < 1e-10


def test_the_stated_error_holds():
    found = spectrum("erf", 1, cw=3, variance=2, weights="orthogonal")
    with mpmath.workdps(30):
        for k, moment in enumerate(found.moments, 1):
            assert abs(moment / ((12 / mpmath.pi) ** k / mpmath.sqrt(1 + 8 * k)) - 1) <= found.error < 1e-12


@pytest.mark.parametrize("cw", [1, 4])
def test_a_great_depth_keeps_its_digits(cw):
    second = Decimal(spectrum("relu", 10_000, cw).moments[1])
    assert abs(second / (20_001 * (Decimal(cw) / 2) ** 20_000) - 1) < Decimal("1e-13")


def test_a_dying_signal_leaves_the_slope_at_zero():
    """Once the variance has vanished, each further orthogonal layer multiplies every eigenvalue by C_W."""
    early, late = (spectrum("tanh", depth, "1/4", weights="orthogonal").moments[3] for depth in (100, 1000))
    assert abs(Decimal(late) / Decimal(early) * 4**3600 - 1) < Decimal("1e-10")


@pytest.mark.parametrize(
    ("name", "order"), [("abs(x)^0.7", 2), ("sign(x)", 1), ("abs(x)^0.85", 4), ("abs(x)^0.9", None)]
)
def test_a_diverging_moment_is_named(name, order):
    found = spectrum(name, 2)
    assert found.infinite_from == order
    assert np.isinf(found.moments).tolist() == [order is not None and k >= order for k in range(1, 5)]
    assert (f"diverge from order {order}" in as_text(found.blocks())) == (order is not None)


def test_an_underflow_is_not_passed_off_as_zero():
    assert spectrum("softshrink", 30).error == 1


def test_no_layers_and_no_slopes():
    assert spectrum("sign(x)", 0).moments.tolist() == [1] * 4
    assert spectrum("sign(x)", 2, cw=[1, 0]).moments.tolist() == [0] * 4
    assert spectrum("x^2", 2, variance=0).moments.tolist() == [0] * 4
    assert spectrum("1 + 0*x", 2).moments.tolist() == [0] * 4
