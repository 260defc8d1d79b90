"""The terms in 1/n, against exact finite-width results and sampled networks."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.core.errors import InputError, UndecidedError
from eftsym.ensemble.dense import sample_pairs
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense


def sign_kernel(u, width, depth, bias):
    """Exact: the number of neurons on which two inputs disagree is a binomial Markov chain."""
    counts = np.arange(width + 1)
    states = 1 - 2 * (1 - bias) * counts / width
    chances = binom.pmf(counts, width, math.acos(bias + (1 - bias) * u) / math.pi)
    for _ in range(depth - 1):
        chances = chances @ binom.pmf(counts, width, np.arccos(states)[:, None] / np.pi)
    return chances @ states


def cosine_kernel(u, width):
    """Exact at depth 2: the second layer's map is a sum of exponentials of a sample mean."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    weights = np.outer(weights, weights) / (2 * np.pi)
    x, y = nodes[:, None], u * nodes[:, None] + math.sqrt(1 - u * u) * nodes
    cw = 2 / (1 + math.exp(-2))
    exponents = (cw * (np.cos(x) + sign * np.cos(y)) ** 2 / (2 * width) for sign in (1, -1))
    return cw / 2 * sum((weights * np.exp(-exponent)).sum() ** width for exponent in exponents)


def assert_second_order(exact, widths, **arguments):
    found = [eftsym.kernel(width=width, **arguments) for width in widths]
    truth = np.array([exact(width) for width in widths])
    before = truth - found[0].kappa[0]
    after = truth - [each.finite_width.mean_kernel[0] for each in found]
    assert np.log2(before[:-1] / before[1:]) == pytest.approx(1, abs=0.05)
    assert np.log2(after[:-1] / after[1:]) == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(("u", "bias"), [(0.6, 0), (-0.8, 0), (-1, 0.25)])
def test_the_remainder_at_a_jump_is_of_second_order(u, bias):
    def exact(width):
        return sign_kernel(u, width, 4, bias)

    assert_second_order(exact, [200, 400, 800], activation="sign(x)", depth=4, at=[u], bias=bias)


@pytest.mark.parametrize("u", [-1, 0, 0.7, 0.999999, 1])
def test_the_remainder_with_fluctuating_variances_is_of_second_order(u):
    assert_second_order(lambda width: cosine_kernel(u, width), [50, 100, 200], activation="cos(x)", depth=2, at=[u])


@pytest.mark.parametrize(
    ("formula", "bias", "u"), [("relu", 0, -1), ("tanh", 0.1, 0.9), ("min(max(x, 0), 1)", 0, -0.5), ("gelu", 0, 1)]
)
def test_sampled_networks_extrapolate_to_the_correction(formula, bias, u):
    """n times the shift is m + O(1/n), so two widths cancel a remainder of second order, and no other."""
    cw = float(eftsym.classify(formula, bias=bias).gain) ** 2
    layer = {"network": plain_stack(3, dense(cw, bias), dense(1 - bias, bias)), "variance": 1, "gap": 1 - u, "seed": 4}
    found = eftsym.kernel(formula, depth=3, at=[u], bias=bias, width=1)
    shifts, errors = [], []
    for width in (16, 32):
        pairs = sample_pairs(
            read_activation(formula)[1].expression, width=width, networks=300_000, stream=width, **layer
        )
        values = (np.sqrt(pairs.variance_a * pairs.variance_b) * (1 - pairs.gap))[:, -1]
        shifts.append(width * (values.mean() - found.kappa[0]))
        errors.append(width * values.std() / math.sqrt(len(values)))
    error, correction = math.hypot(errors[0], 2 * errors[1]), found.finite_width.correction[0]
    assert abs(2 * shifts[1] - shifts[0] - correction) < 4 * error < abs(correction)
    assert values.std() * math.sqrt(32) == pytest.approx(found.finite_width.deviation[0], rel=0.2)


def test_close_inputs_keep_their_digits():
    """For x² at depth 2, E K(x, x) = E q², and the relative shift of the gap has a limit at both ends."""
    found = eftsym.kernel("x^2", depth=2, at=["1-1e-9", "1-1e-40", "1-1e-400", "-1+1e-40"], width=1).finite_width
    assert found.variance == pytest.approx(1 + 32 / 3, rel=1e-10)
    assert found.gap_ratio == pytest.approx(found.gap_ratio[0], rel=1e-7)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.floats(-1, 1))
def test_relu_keeps_its_mean_variance_and_the_vertex_5l(depth, u):
    found = eftsym.kernel("relu", depth=depth, at=np.array([u, 1.0]), width=1000).finite_width
    assert (found.variance, found.correction[1]) == (1, 0)
    assert found.deviation[1] ** 2 == pytest.approx(5 * depth / 1000, rel=1e-9)
    assert found.is_small == (depth <= 20)
    assert any("no longer small" in note for note in found.notes) != found.is_small


@pytest.mark.parametrize(("formula", "bias", "depth"), [("2", 0, 3), ("tanh", 1, 3), ("tanh", 0, 0), ("x", 0.5, 7)])
def test_some_networks_need_no_correction(formula, bias, depth):
    assert not eftsym.kernel(formula, bias=bias, depth=depth, width=9).finite_width.correction.any()


@pytest.mark.parametrize("formula", ["relu", "gelu"])
def test_the_regime_ends_where_the_vertex_reaches_the_width(formula):
    found = eftsym.kernel(formula, depth=1, at=[1], width=333).finite_width
    cw = float(eftsym.classify(formula).gain) ** 2
    vertex = eftsym.propagate(formula, cw=cw, depth=found.leaves_regime_at).vertex
    assert (found.leaves_regime_by, vertex[-2] < 333 <= vertex[-1]) == ("variance", True)


def test_a_stable_regime_lasts():
    assert eftsym.kernel("tanh", depth=1, at=[1], width=500).finite_width.leaves_regime_at is None


def test_a_sparse_network_with_a_stable_variance_ends_as_close_inputs_merge():
    bias = 1 - 1 / float(eftsym.classify("tanh").slope)
    found = eftsym.kernel("tanh", bias=bias, depth=1, at=[1], width=64).finite_width
    hidden = dense(float(eftsym.classify("tanh", bias=bias).gain) ** 2, bias)
    layer = {"network": plain_stack(110, hidden, dense(1, 0)), "variance": 1, "gap": 1e-12}
    pairs = sample_pairs(read_activation("tanh")[1].expression, width=64, networks=2000, seed=1, **layer)
    logs = np.log(pairs.gap).mean(axis=0)
    assert found.leaves_regime_by == "separation"
    assert 100 / (logs[10] - logs[110]) == pytest.approx(found.leaves_regime_at, rel=0.1)


def test_an_overflow_is_null_and_warned_of():
    found = eftsym.kernel("x^2", depth=700, at=[1], width=100).to_dict()["finite_width"]
    assert (found["mean_kernel"], found["expansion_parameter"], found["is_small"]) == ([None], "inf", False)


def test_refusals():
    with pytest.raises(UndecidedError, match="E σ⁴"):
        eftsym.kernel("exp(x^2/7)", depth=1, at=[1], width=100)
    with pytest.raises(InputError, match="`width`"):
        eftsym.kernel("relu", depth=2, width=0)
