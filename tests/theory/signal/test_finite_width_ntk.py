"""The NTK's terms in 1/n for two inputs, against exact results, one input's recursion, and explicit gradients."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.gaussian.profile import Profile
from eftsym.runtime import recursions
from eftsym.theory.signal.whitened import whitened_layer


def at_width(formula, width=1, **arguments):
    return eftsym.kernel(formula, ntk=True, width=width, **arguments).finite_width


def sampled_ntk(sigma, slope, cw, bias, u, depth, width, networks, generator):
    """∇z(x)·∇z(y) of one output, by backpropagation through explicit weights."""
    first = bias + (1 - bias) * u
    z = generator.standard_normal((networks, width, 2)) @ [[1, first], [0, math.sqrt(1 - first**2)]]
    layers = []
    for rows in [width] * (depth - 1) + [1]:
        weights = generator.standard_normal((networks, rows, width)) * math.sqrt(cw / width)
        layers.append((z, weights))
        z = weights @ sigma(z) + math.sqrt(bias) * generator.standard_normal((networks, rows, 1))
    gradient, total = np.ones_like(z), 0
    for z, weights in reversed(layers):
        total += gradient.prod(axis=2).sum(axis=1) * (bias + cw * sigma(z).prod(axis=2).mean(axis=1))
        gradient = slope(z) * (weights.swapaxes(1, 2) @ gradient)
    return total + first * gradient.prod(axis=2).sum(axis=1)


@pytest.mark.parametrize(
    ("formula", "sigma", "slope", "bias", "u"),
    [
        ("abs(x)", np.abs, np.sign, 0, 0.6),
        ("sin(x)", np.sin, np.cos, 0.2, 0.3),
    ],
)
def test_explicit_gradients_extrapolate_to_the_correction(formula, sigma, slope, bias, u):
    """n times each effect is its term + O(1/n), so two widths cancel the remainder."""
    cw, generator = float(eftsym.classify(formula, bias=bias).gain) ** 2, np.random.default_rng(3)
    found = eftsym.kernel(formula, depth=4, at=[u], bias=bias, ntk=True, width=1)
    effects = []
    for width in (10, 20):
        batches = [sampled_ntk(sigma, slope, cw, bias, u, 4, width, 1000, generator) for _ in range(60)]
        effects.append(width * np.array([np.mean(batches, axis=1) - found.ntk[0], np.var(batches, axis=1)]))
    limits = 2 * effects[1] - effects[0]
    expected = np.array([found.finite_width.ntk_correction[0], found.finite_width.ntk_deviation[0] ** 2])
    allowed = 4 * limits.std(axis=1) / math.sqrt(60)
    assert (abs(limits.mean(axis=1) - expected) < allowed).all()
    assert (allowed < abs(expected) / 2).all()


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(-1, 1), st.integers(1, 1000))
def test_the_square_at_depth_two_is_exact(u, n):
    """By Wick's theorem for the second layer's weights. The mean NTK has no term in 1/n² at this depth."""

    def of_two_means(same, apart):
        return (same + (n - 1) * apart) / (9 * n)

    squares, cubes, fourths = 1 + 2 * u**2, 9 * u + 6 * u**3, 9 + 72 * u**2 + 24 * u**4
    kernel_squared = of_two_means(fourths, squares**2)
    last_layer = (of_two_means(fourths, 9) + 2 * kernel_squared) / 3
    first_layer = 4 * u * (of_two_means(cubes, u * squares) + 2 * cubes / (9 * n))
    found = at_width("x^2", n, depth=2, at=np.array([u]))
    assert found.mean_ntk[0] == pytest.approx(last_layer + 4 / 3 * (kernel_squared + first_layer), rel=1e-10)


def test_a_linear_network_keeps_its_mean_and_has_the_exact_variance_of_one_layer():
    """At depth 1, H is the mean over neurons of XY + u w²."""
    u = np.array([-1, -0.3, 0, 0.8, 1])
    assert not at_width("x", depth=9, at=u, bias=0.3).ntk_correction.any()
    assert at_width("x", depth=1, at=u).ntk_deviation ** 2 == pytest.approx(1 + 3 * u**2, rel=1e-11)


@pytest.mark.parametrize(("formula", "bias"), [("relu", 0), ("tanh", 0.1), ("hardtanh", 0), ("elu", 0.25)])
def test_equal_inputs_agree_with_propagate(formula, bias):
    cw = float(eftsym.classify(formula, bias=bias).gain) ** 2
    one = eftsym.propagate(formula, cw=cw, cb=bias, depth=6, ntk=True).to_dict()["ntk_statistics"]
    found = at_width(formula, depth=6, at=[1], bias=bias)
    assert found.ntk_correction[0] == pytest.approx(one["shift"][-1], rel=1e-8, abs=1e-12)
    assert found.ntk_deviation[0] ** 2 == pytest.approx(one["A"][-1] + 2 * one["B"][-1], rel=1e-8)


@pytest.mark.parametrize("formula", ["relu", "tanh"])
def test_the_terms_are_regular_at_both_ends(formula):
    found = at_width(formula, depth=4, at="-1,-1+1e-400,1,1-1e-400")
    for part in (found.ntk_correction, found.ntk_deviation):
        assert part[1::2] == pytest.approx(part[::2], abs=1e-5)


@pytest.mark.parametrize(("formula", "bias", "depth"), [("2", 0, 3), ("sign(x)", 1, 3), ("sign(x)", 0, 0)])
def test_without_a_random_layer_there_are_no_terms(formula, bias, depth):
    found = eftsym.kernel(formula, bias=bias, depth=depth, ntk=True, width=9)
    assert found.finite_width.mean_ntk.tolist() == found.ntk.tolist()
    assert not found.finite_width.ntk_deviation.any()


def test_an_infinite_moment_of_the_slope_is_named():
    jump = eftsym.kernel("sign(x)", depth=2, at=[1], ntk=True, width=100)
    found = jump.to_dict()["finite_width"]
    assert (found["mean_ntk"], found["ntk_deviation"], found["mean_kernel"]) == ([None], [None], [1.0])
    assert "E σ′² is infinite" in str(jump)
    cusp = at_width("abs(x)^0.7", depth=2, at=[1])
    cw = float(eftsym.classify("abs(x)^0.7").gain) ** 2
    shift = eftsym.propagate("abs(x)^0.7", cw=cw, depth=2, ntk=True).ntk_statistics.shift[-1]
    assert abs(cusp.ntk_correction[0] - shift) < cusp.accuracy.ntk * (cusp.mean_ntk[0] - shift) < abs(shift) / 100
    assert np.isnan(cusp.ntk_deviation[0])
    assert any("E σ′⁴ is infinite" in note for note in cusp.notes)


def test_the_error_covers_inputs_that_have_merged():
    """Both end as the same input, and the network forgets how they began."""
    found = at_width("tanh", depth=1500, at=np.array([0.3, 1]), bias=0.3)
    limit = found.mean_ntk[1] - found.ntk_correction[1]
    assert abs(np.diff(found.ntk_correction)) < found.accuracy.ntk * limit < found.ntk_correction[1] / 100


def test_an_overflow_is_null_and_named():
    found = eftsym.kernel("x^2", depth=700, at=[1], ntk=True, width=100).to_dict()["finite_width"]
    assert (found["mean_ntk"], found["accuracy"]["ntk"]) == ([None], "inf")
    assert "overflow" in found["notes"][-1]


def test_a_chaotic_network_warns_of_its_ntk_though_its_kernel_is_steady():
    found = at_width("tanh", 100, depth=30, at=[1])
    assert found.is_small
    assert "Warning: the NTK's" in found.notes[-1]


def test_without_the_ntk_no_slope_is_averaged(monkeypatch):
    with_ntk = at_width("tanh", depth=3, at=[1])
    whitened_layer.cache_clear()
    monkeypatch.delattr(Profile, "slopes")
    found = eftsym.kernel("tanh", depth=3, at=[1], width=1).to_dict()["finite_width"]
    assert not [key for key in (*found, *found["accuracy"]) if "ntk" in key]
    assert found["correction"] == pytest.approx(with_ntk.correction, rel=1e-13)


def test_the_generated_kernel_agrees_with_numpy(monkeypatch):
    arguments = {"depth": 5, "at": np.array([[-1, 0.2], [0.7, 1]])}
    small = at_width("relu", **arguments)
    monkeypatch.setattr(recursions, "STEPS_WORTH_A_KERNEL", 0)
    monkeypatch.delattr(recursions, "evaluator")
    large = at_width("relu", **arguments)
    for key in ("correction", "deviation", "ntk_correction", "ntk_deviation"):
        assert getattr(large, key) == pytest.approx(getattr(small, key), rel=1e-11)
