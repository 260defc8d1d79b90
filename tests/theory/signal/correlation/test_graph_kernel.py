"""The kernel of a network without positions, against the plain evaluation, mpmath and the calibrated stack."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.theory.signal import whole_tensor

AT = np.array([-1, -0.95, -0.3, 0, 0.5, 0.97, 1])
BLOCKS = [
    "dense(), act()",
    "dense(cw=2, cb=0.3), act('relu'), layer_norm()",
    "rms_norm(eps=0.5), scale(-2)",
    "residual(layer_norm(eps=0.1), dense(), act('abs(x)'), skip=-0.5, branch=2)",
    "multiply(serial(dense(), act()), dense(weight_rate=3, bias_rate=0))",
    "multiply(serial(dense(), act('relu')), serial(dense(), act('abs(x)')), dense()), rms_norm()",
    "concat(identity(), serial(dense(), act('relu')), dense(cb=1)), layer_norm(), dense()",
    "residual(dense(cw=0, cb=0, weight_rate=1), act(), dense())",
]


def plainly(activation, network, cb):
    """κ and the NTK between the first of some inputs of mean 0 and mean square 1, and the others."""
    first, second = np.array([[1, -1, 1, -1], [1, 1, -1, -1]])
    inputs = np.array([first, *(u * first + np.sqrt(1 - u * u) * second for u in AT)])
    found = whole_tensor.output(read_model(network, read_activation(activation)[1], 1, cb), inputs)
    return [part[0, 1:, 0, 0] / found.covariance[0, 0, 0, 0] for part in found[:2]]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=3), st.sampled_from([0, 0.2]))
def test_random_networks_agree_with_the_whole_tensor(blocks, cb):
    network = ", ".join(blocks)
    found, (kappa, ntk) = (
        eftsym.kernel("erf(x)", network=network, cb=cb, at=AT, ntk=True),
        plainly("erf(x)", network, cb),
    )
    assert found.kappa == pytest.approx(kappa, abs=1e-12)
    assert found.ntk == pytest.approx(ntk, rel=1e-11, abs=1e-12)


def by_mpmath(u, depth, product):
    """1 − κ of a ResNet, from E σσ as a function of the variance and the covariance."""
    with mpmath.workdps(150):
        variance, covariance = mpmath.mpf(1), u()
        for _ in range(depth):
            variance, covariance = variance + product(variance, variance), covariance + product(variance, covariance)
        return 1 - covariance / variance


PRODUCTS = {
    "erf(x)": lambda q, k: 2 / mpmath.pi * mpmath.asin(2 * k / (1 + 2 * q)),
    "relu": lambda q, k: (mpmath.sqrt(q * q - k * k) + k * mpmath.acos(-k / q)) / (2 * mpmath.pi),
    "sign(x)": lambda q, k: 2 / mpmath.pi * mpmath.asin(k / q),
    "cos(x)": lambda q, k: mpmath.exp(-q) * mpmath.cosh(k),
}
POINTS = {
    "1-1e-30": lambda: 1 - mpmath.mpf(10) ** -30,
    "0.3": lambda: mpmath.mpf("0.3"),
    "-1+1e-30": lambda: mpmath.mpf(10) ** -30 - 1,
    "-1": lambda: mpmath.mpf(-1),
}


@pytest.mark.parametrize("activation", PRODUCTS)
def test_the_gap_of_a_resnet_is_within_its_stated_error(activation):
    found = eftsym.kernel(activation, network="resnet", depth=15, at=list(POINTS))
    assert found.accuracy.one_minus_kappa < 1e-11
    for gap, u in zip(found.one_minus_kappa, POINTS.values(), strict=True):
        assert abs(gap / by_mpmath(u, 15, PRODUCTS[activation]) - 1) <= found.accuracy.one_minus_kappa


def test_more_digits():
    found = eftsym.kernel("erf(x)", network="resnet", depth=2, at="0.3", digits=25)
    with mpmath.workdps(40):
        assert abs(mpmath.mpf(found.one_minus_kappa[0]) - by_mpmath(POINTS["0.3"], 2, PRODUCTS["erf(x)"])) < 1e-24


def test_a_gate_keeps_the_digits_of_opposite_inputs():
    found = eftsym.kernel("x", network="multiply(dense(), dense(cw=3))", at="-1,-1+1e-40")
    assert found.one_minus_kappa == pytest.approx([0, 2e-40], rel=1e-15, abs=0)


def test_a_norm_after_a_nearly_constant_activation():
    found = eftsym.kernel("cos(x)", network="dense(cw=1e-12), act(), layer_norm()", at="0.5")
    assert found.kappa[0] == pytest.approx(0.25, abs=1e-13)  # (cosh(qu) − 1)/(cosh q − 1)


@pytest.mark.parametrize(
    ("activation", "bias", "options"),
    [
        ("relu", 0, {"network": "mlp", "cw": 2}),
        ("heaviside(x)", 0, {"network": "mlp", "cw": 2}),
        (
            "sin(x)",
            "1/4",
            {"network": "dense(cw=3/4), repeat(depth, act(), dense())", "cw": "3/2/(1-exp(-2))", "cb": "1/4"},
        ),
    ],
)
def test_the_calibrating_weights_give_the_calibrated_stack(activation, bias, options):
    common = {"depth": 30, "at": "-1,-1+1e-20,0,0.9,1-1e-30,1", "ntk": True}
    found, expected = eftsym.kernel(activation, **common, **options), eftsym.kernel(activation, bias=bias, **common)
    assert found.one_minus_kappa == pytest.approx(expected.one_minus_kappa, rel=1e-13, abs=0)
    assert found.ntk == pytest.approx(expected.ntk, rel=1e-12)


def test_a_large_array_agrees_with_single_points():
    at, options = np.linspace(-1, 1, 20_001), {"network": "post_norm", "depth": 2, "cw": 3, "ntk": True}
    many, few = eftsym.kernel("elu", at=at, **options), eftsym.kernel("elu", at=at[::2000], **options)
    assert many.method == "a compiled table"
    assert many.one_minus_kappa[::2000] == pytest.approx(few.one_minus_kappa, rel=1e-12)
    assert many.ntk[::2000] == pytest.approx(few.ntk, abs=1e-11)


def test_an_unstable_variance_is_refused_once_its_rounding_shows():
    options = {"network": "dense(cw=1), repeat(depth, act(), dense())", "cw": "1/22", "at": "0.999"}
    with pytest.raises(eftsym.UndecidedError, match="the variance is unstable"):
        eftsym.kernel("x + x^3", depth=400, **options)
