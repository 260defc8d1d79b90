"""The law of K̂/K at fixed L/n, against sampled networks and against what is known of it in closed form."""

import math
from statistics import NormalDist

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.api.large_depth import depth_width
from eftsym.api.layer_inputs import read_steps
from eftsym.ensemble.dense import sample_pairs
from eftsym.network.description import stack_by_layer
from eftsym.numerics.brownian import log_quantiles
from eftsym.render.report import as_text
from eftsym.theory.signal.propagation import flow

_SCORES = np.linspace(-6, 6, 49)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def law(name, depth, width, cw=1, cb=0, variance=1):
    activation, steps = read_activation(name)[1], read_steps(cw, cb, depth)
    found = flow(activation, steps.cw, steps.cb, sympy.Rational(str(variance))).up_to(depth)
    return depth_width(activation, steps, found, width), float(found.states[-1].variance)


def logs_at_scores(xi, drift):
    """A mean over the law is then one over a standard Gaussian."""
    return np.array(log_quantiles(xi, drift, [NormalDist().cdf(score) for score in _SCORES])[0])


@settings(max_examples=12)
@given(st.floats(-6, -0.7), st.integers(1, 4))
def test_the_integral_has_its_exact_mean(exponent, drift):
    rate = (1 + drift) * 10**exponent
    assert _WEIGHTS @ np.expm1(-logs_at_scores(10**exponent, drift)) == pytest.approx(
        math.expm1(rate) / rate - 1, rel=1e-4
    )


def test_the_cumulants_for_small_xi():
    xi = 1e-3
    values = np.exp(logs_at_scores(xi, 1))
    mean = _WEIGHTS @ values
    second, third, fourth = (_WEIGHTS @ (values - mean) ** k for k in (2, 3, 4))
    found = (1 - mean) / xi, second / xi, third / xi**2, (fourth - 3 * second**2) / xi**3
    assert found == pytest.approx((1 / 3, 2 / 3, 16 / 15, 96 / 35), rel=5e-3)


@pytest.mark.parametrize("drift", [1, 2])
def test_a_large_xi_follows_dufresne(drift):
    """The integral is exp(√2 B_ξ + μξ) times one that tends to 1/Gamma(μ), whose logarithm has the mean −ψ(μ)."""
    expected = math.log(100) - drift * 100 + float(sympy.digamma(drift))
    assert _WEIGHTS @ logs_at_scores(100.0, drift) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("name", "cw", "variance"), [("relu", 2, 1), ("tanh", 1, 1), ("softsign", 1, 1)])
def test_against_sampled_networks(name, cw, variance):
    depth, width, networks = 100, 128, 2000
    found, last = law(name, depth, width, cw, variance=variance)
    stack = stack_by_layer([1] + [cw] * depth, [0] * (depth + 1))
    expression = read_activation(name)[1].expression
    samples = sample_pairs(
        expression, stack, variance=variance, gap=1.0, width=width, networks=networks, seed=3, threads=1
    )
    shares = (samples.variance_a[:, -1, None] / last < found.quantiles).mean(axis=0)
    levels = np.array(found.levels)
    assert (np.abs(shares - levels) < 4 * np.sqrt(levels * (1 - levels) / networks)).all()
    assert found.error < 1e-9 and "short of the limit" not in found.summary


def test_a_start_that_is_not_forgotten_is_named():
    assert "short of the limit" in law("tanh", 50, 100, variance=1e-4)[0].summary


def test_a_scale_invariant_law_holds_for_any_weights():
    assert law("relu", 3, 10, cw=[1, 5, 2])[0].quantiles[3] == pytest.approx(math.exp(-0.75))
    assert law("relu", 10_000, 1, cw=2)[0].quantiles[3].endswith("e-10858")


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("tanh", {"cw": "1.1"}, "critical value, 1"),
        ("tanh", {"cb": "0.1"}, "C_b > 0"),
        ("relu", {"cb": "0.1"}, "C_b > 0"),
        ("tanh", {"cw": [1, 1, 2]}, "differs by layer"),
        ("tanh", {"variance": 0}, "variance 0"),
        ("gelu", {"cw": 4}, "unstable"),
        ("sigmoid", {}, "no critical point"),
        ("hardtanh", {}, "straight"),
        ("x - x^3", {"variance": 5}, "too high"),
    ],
)
def test_no_law_says_why(name, options, reason):
    found = law(name, 3, 10, **options)[0]
    assert found.quantiles is None and reason in " ".join(as_text(found.blocks()).split())


@pytest.mark.parametrize(
    ("formula", "cw", "depth", "width", "is_narrow"),
    [
        ("relu", 2, 10, 5, True),
        ("relu", 2, 1000, 1, True),
        ("softsign", 1, 10, 1, True),
        ("relu", 2, 5000, 500, True),
        ("relu", 2, 100, 500, False),
        ("tanh", 1, 200, 100, False),
    ],
)
def test_a_width_that_is_short_of_the_limit_is_named(formula, cw, depth, width, is_narrow):
    summary = eftsym.propagate(formula, cw=cw, depth=depth, width=width).depth_width.summary
    assert ("width is too small" in summary) == is_narrow


def test_the_share_of_dead_networks_is_that_of_sampled_signs():
    dead = (np.random.default_rng(0).normal(size=(20_000, 10, 5)) < 0).all(axis=2).any(axis=1).mean()
    summary = eftsym.propagate("relu", cw=2, depth=10, width=5).depth_width.summary
    assert float(summary.partition("% of these")[0].split()[-1]) == pytest.approx(100 * dead, abs=1)
    assert "no active neuron" not in eftsym.propagate("abs(x)", cw=1, depth=10, width=5).depth_width.summary
