import json
import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eftsym


def relu_map(u):
    return (mpmath.sqrt(1 - u * u) + (mpmath.pi - mpmath.acos(u)) * u) / mpmath.pi


def power_map(a, odd):
    """|x|^a and sign(x)|x|^a, by Gauss's hypergeometric function."""
    shift = mpmath.mpf(odd) / 2

    def series(u):
        return u**odd * mpmath.hyp2f1(shift - mpmath.mpf(a) / 2, shift - mpmath.mpf(a) / 2, 0.5 + odd, u * u)

    return lambda u: series(u) / series(mpmath.mpf(1))


CLOSED_FORMS = {
    "relu": relu_map,
    "Heaviside(x)": lambda u: 1 - mpmath.acos(u) / mpmath.pi,
    "erf(x)": lambda u: mpmath.asin(2 * u / 3) / mpmath.asin(mpmath.mpf(2) / 3),
    "exp(x)": lambda u: mpmath.exp(u - 1),
    "cos(3x)": lambda u: mpmath.cosh(9 * u) / mpmath.cosh(9),
    "abs(x)^1.5": power_map("1.5", 0),
    "abs(x)^0.6": power_map("0.6", 0),
    "sign(x)*abs(x)^0.2": power_map("0.2", 1),
}
POINTS = ["-1", "-0.999999999", "-0.9", "-0.2", "0.5", "0.88", "0.9999", "0.99999999999999999999", "1"]


def iterated(layer, u, depth, bias="0"):
    bias = mpmath.mpf(bias)
    u = bias + (1 - bias) * mpmath.mpf(u)
    for _ in range(depth):
        u = bias + (1 - bias) * layer(u)
    return u


@pytest.mark.parametrize("bias", ["0", "0.1"])
@pytest.mark.parametrize("formula", CLOSED_FORMS)
def test_quadrature_agrees_with_closed_forms_within_its_stated_error(formula, bias):
    result = eftsym.kernel(formula, depth=3, at=POINTS, bias=bias)
    with mpmath.workdps(50):
        gaps = [float(1 - iterated(CLOSED_FORMS[formula], u, 3, bias)) for u in POINTS]
    assert result.accuracy.one_minus_kappa < 1e-12
    assert result.one_minus_kappa == pytest.approx(gaps, rel=result.accuracy.one_minus_kappa, abs=1e-45)


@pytest.mark.parametrize(
    ("formula", "depth", "u", "gap"),
    [
        ("relu", 10_000, "0", "4.42519273598e-07"),
        ("tanh", 150, "0.999999999999", "0.042356366685593"),
        ("elu", 300, "-1", "0.40246631976695"),
        ("hardtanh", 8, "0.999", "0.0083703069975794"),
        ("sigmoid", 500, "0", "1.207627613345e-408"),
    ],
)
def test_deep_kernels(formula, depth, u, gap):
    found = eftsym.kernel(formula, depth=depth, at=u).to_dict()["one_minus_kappa"][0]
    assert abs(mpmath.mpf(found) / mpmath.mpf(gap) - 1) < 1e-10


def test_a_step_narrower_than_the_nodes_is_found():
    with mpmath.workdps(40):
        ratio = mpmath.mpf(2e6) / (1 + 2e6)
        gaps = [float(1 - mpmath.asin(ratio * mpmath.mpf(u)) / mpmath.asin(ratio)) for u in POINTS]
    assert eftsym.kernel("erf(1000x)", depth=1, at=POINTS).one_minus_kappa == pytest.approx(gaps, rel=1e-12, abs=0)


def test_a_vanishing_correlation_keeps_its_digits():
    with mpmath.workdps(30):
        reference = iterated(CLOSED_FORMS["erf(x)"], "0.5", 9000)
        assert abs(mpmath.mpf(eftsym.kernel("erf", depth=9000, at=0.5).kappa[0]) / reference - 1) < 1e-10


def test_ntk_of_relu():
    u = ntk = mpmath.mpf("0.3")
    for _ in range(6):
        u, ntk = relu_map(u), relu_map(u) + (1 - mpmath.acos(u) / mpmath.pi) * ntk
    assert eftsym.kernel("relu", depth=6, at=[0.3, 1], ntk=True).ntk == pytest.approx([float(ntk), 7], rel=1e-13)
    assert float(eftsym.kernel("relu", depth=6, at=0.3, ntk=True, digits=30).ntk[0]) == pytest.approx(float(ntk))


def test_the_ntk_of_a_jump_is_infinite_on_the_diagonal():
    result = eftsym.kernel("sign(x)", depth=2, at="-1,0,1", ntk=True).to_dict()
    assert json.loads(json.dumps(result, allow_nan=False))["ntk"] == ["-inf", 0, "inf"]


def test_certified_digits():
    result = eftsym.kernel("relu", depth=200, at="-1,0.1,0.999", digits=60)
    assert result.accuracy.kind == "certified"
    with mpmath.workdps(80):
        for u, found in zip(("-1", "0.1", "0.999"), result.one_minus_kappa, strict=True):
            assert abs(mpmath.mpf(found) / (1 - iterated(relu_map, u, 200)) - 1) < 1e-59


def test_digits_at_a_jump_that_binary_cannot_hold():
    with mpmath.workdps(35):
        place = mpmath.mpf(3) / 10
        loss = mpmath.quad(
            lambda a: mpmath.exp(-(place**2) / (1 + mpmath.cos(a))), [0, mpmath.acos(mpmath.mpf("0.99"))]
        )
        found = eftsym.kernel("step(x - 0.3)", depth=1, at="0.99,-1", digits=25).one_minus_kappa[0]
        assert abs(mpmath.mpf(str(found)) - loss / 2 / mpmath.pi / mpmath.ncdf(-place)) < 1e-24


def test_digits_by_quadrature_where_no_rule_applies():
    def kinked_at_one(u):  # E of two steps at 1, by Price's theorem
        tail = mpmath.ncdf(-1)
        return (
            tail**2 + mpmath.quad(lambda a: mpmath.exp(-1 / (1 + mpmath.sin(a))), [0, mpmath.asin(u)]) / 2 / mpmath.pi
        ) / tail

    # Waves that start so far out change no digit, and leave no closed form.
    for formula, layer in (("Heaviside(x - 1)", kinked_at_one), ("relu(x)", relu_map)):
        formula += " + cos(x)*(x > 50)"
        result = eftsym.kernel(formula, depth=2, at="-0.3,0.99", digits=25)
        assert result.accuracy.kind == "estimated"
        with mpmath.workdps(35):
            for u, found in zip(("-0.3", "0.99"), result.kappa, strict=True):
                assert abs(mpmath.mpf(found) / iterated(layer, u, 2) - 1) < 1e-24


@pytest.mark.parametrize(("formula", "bias"), [("relu", 0), ("tanh", 0), ("sign(x)", 0.1), ("abs(x)^0.6", 0), ("3", 0)])
def test_the_compiled_table_agrees_with_single_points(formula, bias):
    points = np.concatenate([[-1, 1, 0, 1 - 2.0**-50, 2.0**-45 - 1], np.linspace(-1, 1, 5995)]).reshape(2, -1)
    table = eftsym.kernel(formula, depth=80, at=points, bias=bias)
    single = eftsym.kernel(formula, depth=80, at=points[0, :12], bias=bias)
    assert (table.method, single.method, table.kappa.shape) == ("a compiled table", "quadrature", points.shape)
    assert table.one_minus_kappa[0, :12] == pytest.approx(single.one_minus_kappa, rel=1e-12, abs=0)


def test_the_table_of_the_ntk():
    points = np.linspace(-1, 1, 6001)
    table, single = (eftsym.kernel("gelu", depth=4, at=at, ntk=True).ntk for at in (points, points[::500]))
    assert table[::500] == pytest.approx(single, abs=1e-12)


@given(st.floats(0, 1), st.floats(0, 1), st.sampled_from(["mish", "hardswish", "softshrink"]))
def test_the_kernel_rises_and_is_convex_on_positive_correlations(first, second, formula):
    low, high = sorted((first, second))
    at_low, between, at_high = eftsym.kernel(formula, depth=4, at=np.array([low, (low + high) / 2, high])).kappa
    assert at_low - 1e-14 <= between <= (at_low + at_high) / 2 + 1e-14


@pytest.mark.parametrize("at", ["2", [0, "1+1e-30"], np.array([0, math.nan]), np.full(9000, 1.5), "", ["a"]])
def test_bad_correlations(at):
    with pytest.raises(eftsym.InputError, match="`at`"):
        eftsym.kernel("relu", depth=80, at=at)


def test_the_plot_is_written(tmp_path):
    eftsym.kernel("sigmoid", depth=20, plot=tmp_path / "kernel.svg")
    assert "<svg" in (tmp_path / "kernel.svg").read_text()


def test_results_survive_pickling():
    for result in (
        eftsym.kernel("tanh", depth=2, at=[[0.5, 1], [1, 0.5]]),
        eftsym.verify("relu", width=32, samples=20),
        eftsym.spectrum("relu", depth=1, lmax=3, digits=40),
        eftsym.moments("relu", depth=[1, 2], digits=40),
        eftsym.propagate("step", depth=2),
    ):
        copy = pickle.loads(pickle.dumps(result))
        assert (copy.to_dict(), str(copy)) == (result.to_dict(), str(result))


def test_inputs_closer_to_one_than_a_double_are_echoed_apart():
    assert "1 − 1.00e-18" in str(eftsym.kernel("relu", depth=1, at="0.999999999999999999,1"))
    assert eftsym.kernel("relu", depth=1, at="1-1e-18", digits=20).at[0] == "0.99999999999999999900"


@pytest.mark.parametrize(("formula", "sign"), [("abs(x)^0.6", 1), ("sign(x)*abs(x)^0.6", -1), ("relu(x)^0.6", 0)])
def test_the_ntk_of_opposite_inputs_at_a_cusp(formula, sign):
    # |x|^p has κ′(1) = p²/(2p − 1), so the NTK at u = 1 is 1 + 1.8. Symmetry gives that at u = −1.
    assert eftsym.kernel(formula, depth=1, at=[-1], ntk=True).ntk[0] == pytest.approx(2.8 * sign, abs=1e-12)
