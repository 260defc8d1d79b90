"""Every number from a floating-point mesh lies within its own stated error of the certified one."""

import itertools
import math

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from eftsym import UndecidedError, classify, fno, gram, init, kernel, propagate
from eftsym.activation.activation import Activation
from eftsym.api.inputs import read_activation
from eftsym.gaussian import adaptive_rule, mesh, variance_rule
from eftsym.gaussian.features import Features, features_of
from eftsym.gaussian.pairs.correlation_map import CorrelationMap
from eftsym.gaussian.profile import Profile
from eftsym.gaussian.variance_map import VarianceMap
from eftsym.numerics.arithmetic import DOUBLES

BUMP = "tanh(x) + exp(-1e8(x - 0.37)^2)"
FEATURES = ("exp(-({t})^2)", "1/(1 + ({t})^2)", "1/cosh({t})", "sigmoid({t})", "Phi({t})", "tanh({t})", "atan({t})")


@st.composite
def compositions(draw):
    base = draw(st.sampled_from(["x", "tanh(x)", "relu(x)", "gelu(x)", "sin(x)", "elu(x)"]))
    place, steepness = draw(st.sampled_from(range(-250, 251))) / 100, draw(st.sampled_from([20, 300, 5000, 30000]))
    feature = draw(st.sampled_from(FEATURES)).format(t=f"{steepness}*(x - ({place}))")
    height = draw(st.sampled_from(["1", "-0.3", "1e-5"]))
    return draw(
        st.sampled_from(
            [f"{base} + {height}*{feature}", f"{base}*(1 + {height}*{feature})", f"tanh({base} + {height}*{feature})"]
        )
    )


def certified(formula, variance=1):
    activation = read_activation(formula)[1]
    return map(float, activation.enclose(lambda value, slope: [value**2, slope**2], 70, sympy.sqrt(variance)))


@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])
@given(compositions())
@example(BUMP)
@example("abs(x)^1.5 + exp(-1e6(x - 0.01)^2)")
def test_every_command_agrees_with_the_certified_averages(formula):
    second, slope = certified(formula)
    proven = classify(formula, bias=0.1)  # A faint change of ReLU has no proven regime without a bias.
    assert float(proven.second_moment) == pytest.approx(second, rel=1e-15, abs=0)

    flow = propagate(formula, depth=1)
    assert abs(flow.variance[1] / second - 1) <= flow.accuracy.variance < 1e-10
    assert abs(flow.chi_perp[0] / slope - 1) <= flow.accuracy.chi_perp < 1e-9

    matrices = gram(formula, np.array([[1.0, 1.0], [1.0, -1.0]]), depth=1, cw=1, cb=0, ntk=True)
    assert abs(matrices.nngp[0, 0] / second - 1) <= matrices.accuracy.nngp < 1e-9
    assert abs(matrices.ntk[0, 0] / (second + slope) - 1) <= matrices.accuracy.ntk < 1e-8
    assert abs(matrices.nngp[0, 1] - float(proven.mean) ** 2) <= matrices.accuracy.nngp * second

    variance = fno(formula, grid=4, kmax=2, depth=1, input="1/2 if f < 1 else 1/4 if f < 2 else 0").layers[1].variance
    assert abs(float(variance) - second) <= float(variance.error) < 1e-9

    # So near to 1, the chord of κ is its slope, E σ′²/E σ².
    near = kernel(formula, depth=1, at=f"0.{'9' * 60}")
    assert (
        abs(float(near.one_minus_kappa[0]) * 1e60 * second / slope - 1) <= float(near.accuracy.one_minus_kappa) < 1e-8
    )

    if formula.startswith(("relu(x)*", "x*", "relu(x) +", "x +")):  # Nearly scale-invariant, so it may have no edge.
        return
    edge = init(formula, cb=0.2)
    _, there = certified(formula, sympy.Rational(edge.variance.value))
    assert abs(float(edge.cw) - 1 / there) <= 2 * float(edge.cw.error) < 1e-8


@pytest.mark.parametrize(
    ("module", "use"),
    [
        (adaptive_rule, lambda activation: VarianceMap(activation).averages(0.9)),
        (mesh, lambda activation: Profile(activation).axis(1.0)),
        (mesh, lambda activation: CorrelationMap(activation, DOUBLES).middle),
    ],
)
def test_a_mesh_that_misses_a_feature_is_refused(monkeypatch, module, use):
    monkeypatch.setattr(module, "features_of", lambda _: Features(np.empty(0), np.empty(0)))
    with pytest.raises(UndecidedError, match="misses the certified"):
        use(Activation(read_activation(BUMP.replace("0.37", "0.371"))[1].expression))  # Not one that the cache holds.


@pytest.mark.parametrize(
    "formula", ["gelu", "mish", "x*tanh(exp(x))", "abs(x)^0.7", "exp(x - softplus(x))", "sin(x)/x", "x*atan(1/x)"]
)
def test_ordinary_activations_have_no_narrow_features(formula):
    assert not len(features_of(read_activation(formula)[1]).edges)


@pytest.mark.parametrize(
    ("formula", "variance"), [("tanh(3*sin(x))", 2000), ("sin(x) + exp(-1e6(x - 300)^2)", 10_000), (BUMP, 7)]
)
def test_waves_and_bumps_at_a_large_variance(formula, variance):
    second, slope = certified(formula, variance)
    averages = VarianceMap(read_activation(formula)[1])
    assert averages.averages(variance)[variance_rule.SECOND] == pytest.approx(second, rel=1e-13, abs=0)
    assert averages.averages(variance)[variance_rule.SLOPE] == pytest.approx(slope, rel=1e-10, abs=0)


def test_a_susceptibility_that_cancels_keeps_its_digits_or_shows_none():
    result = propagate("sin", cw=2, variance=50, depth=1)
    assert result.chi_parallel[0] == pytest.approx(2 * math.exp(-100), rel=1e-13, abs=0)
    assert "7.440151952e-44" in str(result)
    lost = propagate("sin", cw=2, variance=5000, depth=1)
    assert lost.chi_parallel[0] == 0
    assert "≈ 0 is a value that cancels" in " ".join(str(lost).split())


def test_an_underflow_is_not_an_accurate_zero():
    result = propagate("relu(x - 50)", depth=2)
    tail = (1 + 50**2) * sympy.erfc(50 / sympy.sqrt(2)) / 2 - 50 * sympy.exp(-1250) / sympy.sqrt(2 * sympy.pi)
    assert abs(sympy.Float(result.variance[1], 20) / tail.evalf(30) - 1) < 1e-13
    assert (result.variance[2], result.accuracy.variance, result.accuracy.chi_perp) == (0, 1, 1)
    assert propagate("1e-200*tanh(x)", cw=1e300, depth=1).variance[1] == pytest.approx(
        0.39429449039784e-100, abs=1e-113
    )


def test_a_vertex_that_cancels_says_so_and_a_proven_zero_does_not():
    assert propagate("1 + 1e-10*tanh(x)", depth=1).accuracy.vertex == 1
    assert propagate("sign(x)", depth=1).accuracy.vertex < 1e-13


@pytest.mark.parametrize("formula", ["relu(x)^2", "x^3", "abs(x)^1.5"])
def test_an_overflow_is_no_edge_of_chaos(formula):
    with pytest.raises(UndecidedError, match="no edge of chaos"):
        init(formula)


def test_an_overflow_is_no_fixed_point():
    assert propagate("relu(x)^2", cw=1e-300, variance=1e299, depth=1).fixed_point is None


@pytest.mark.parametrize(("formula", "stability"), [("silu", "stable from below"), ("gelu", "stable from above")])
def test_a_half_stable_point_has_its_side(formula, stability):
    point = init(formula, method="point").points[1]
    assert point.stability == stability
    side = 1 if stability.endswith("above") else -1
    for start, moves_closer in ((1 + side * 0.003, True), (1 - side * 0.003, False)):
        variance = float(point.variance) * start
        after = float(point.cb) + float(point.cw) * next(certified(formula, sympy.Rational(variance)))
        assert (abs(after - float(point.variance)) < abs(variance - float(point.variance))) == moves_closer


def test_a_critical_point_at_zero_or_a_line_of_them_needs_a_proof():
    assert "linear near 0" not in str(init("selu"))
    nearly = init(BUMP)  # σ(0) = exp(−1.4e7)
    assert (nearly.chi_parallel.kind, float(nearly.variance)) == ("estimated", 0)
    assert abs(float(nearly.cw) - 1) <= nearly.cw.error < 1e-6
    assert 0 < nearly.variance.error < 1e-6
    assert init("x + 1e-8*tanh(1e-8*x)", method="point").points[-1].chi_parallel.kind == "estimated"
    assert init("relu(x - 1)", method="point").points[0].chi_parallel.kind == "exact"


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("relu", "after about 50 layers"),
        ("relu(x) + 1e-3", "strays from it by 50% after about 5"),
        ("tanh", "3% at any depth"),
    ],
)
def test_how_long_a_finite_network_keeps_its_variance(formula, words):
    assert words in " ".join(str(classify(formula)).split())


@pytest.mark.parametrize("cb", [1e-21, 1e-24, 1e-27])
def test_a_root_where_the_residual_is_flat_has_a_wide_error(cb):
    edge, variance = init("tanh", cb=cb), (3 * cb / 4) ** (1 / 3)
    assert abs(float(edge.variance) - variance) <= edge.variance.error
    assert abs(float(edge.cw) - (1 + 2 * variance)) <= edge.cw.error


def test_a_summary_shows_only_earned_digits():
    assert "settles at 5e-13" in propagate("tanh", cw="1 + 1e-12", depth=1).summary
    assert "tends to 0" not in propagate("tanh", cw="1 + 1e-13", depth=1).summary


def erf_slopes(first, second, covariance):
    return 4 / mpmath.pi / mpmath.sqrt((1 + 2 * first) * (1 + 2 * second) - 4 * covariance**2)


def test_the_error_of_a_gram_matrix_covers_nearly_parallel_rows():
    rows = [[1e7, 1e7 + 1], [1e7 + 1, 1e7 - 1], [3e6, -1e7], [1e7 + 2, 1e7]]
    result = gram("erf", rows, depth=1, ntk=True)
    with mpmath.workdps(60):
        kernel_0 = mpmath.matrix(rows) * mpmath.matrix(rows).T / 2
        for i, j in itertools.combinations(range(4), 2):
            first, second, covariance = kernel_0[i, i], kernel_0[j, j], kernel_0[i, j]
            value = 2 / mpmath.pi * mpmath.asin(2 * covariance / mpmath.sqrt((1 + 2 * first) * (1 + 2 * second)))
            miss = abs(result.ntk[i, j] - value - covariance * erf_slopes(first, second, covariance))
            assert miss <= result.accuracy.ntk * math.sqrt(result.ntk[i, i] * result.ntk[j, j])
    assert result.accuracy.ntk < 1e-7


def test_the_error_of_an_operator_covers_a_nearly_constant_field():
    layer = fno("erf(1e4*x)", grid=4, kmax=1, depth=1, input="1 if f < 1 else 1e-9 if f < 2 else 0").layers[0]
    with mpmath.workdps(60):
        covariances = [10**8 * (1 + mpmath.mpf("2e-9") * cosine) for cosine in (1, 0, -1, 0)]
        mean = 10**8 * sum(erf_slopes(covariances[0], covariances[0], each) for each in covariances) / 4
        error = layer.accuracy["chi_perp_reduced"]["error"]
        assert abs(layer.chi_perp_reduced[0] - mean) <= error < 1e-6 * mean


def test_the_search_for_a_critical_point_outlasts_an_underflow():
    """For x log|x|, χ∥ − χ⊥ is a multiple of E log|X|, which vanishes at the variance 2 exp(γ)."""
    (point,) = init("x*log(abs(x))", method="point").points
    assert abs(float(point.variance) - 2 * math.exp(np.euler_gamma)) <= point.variance.error
