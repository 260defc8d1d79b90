"""The regime in a network, against closed forms in mpmath and against the plain evaluation of two close inputs."""

import json
import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.theory.signal import whole_tensor
from eftsym.theory.signal.slope_growth.close_inputs import log_slope
from eftsym.theory.signal.slope_growth.depth_trend import depth_trend

BRANCH = "dense(), act(), dense()"


def repeated(block, after=""):
    return f"dense(), repeat(depth, {block}){after}"


def mean(function, variance=1):
    return mpmath.quad(lambda z: function(mpmath.sqrt(variance) * z) * mpmath.npdf(z), [-14, -3, 0, 3, 14])


def tanh_moments(variance=1):
    return mean(lambda y: mpmath.tanh(y) ** 2, variance), mean(lambda y: mpmath.sech(y) ** 4, variance)


def model_of(activation, network, cw=None, cb=None):
    return read_model(network, read_activation(activation)[1], cw, cb)


@pytest.mark.parametrize(
    ("network", "key", "law"),
    [
        (repeated("rms_norm(), act(), dense()"), "slope", lambda s, d: d / s),
        ("glu", "slope", lambda s, d: 1 + d / s),
        ("post_norm", "slope", lambda s, d: (1 + d) / (1 + s)),
        ("pre_norm", "exponent", lambda s, d: d / s - 1),
        (repeated(f"residual(layer_norm(eps=1e-5), {BRANCH}, branch=0.1)"), "exponent", lambda s, d: d / s - 1),
        (repeated(f"residual(layer_norm(), {BRANCH})", ", dense(), act()"), "exponent", lambda s, d: d / s - 0.5),
        (repeated("rms_norm(), concat(act(), identity()), dense()"), "slope", lambda s, d: (1 + d) / (1 + s)),
        ("repeat(depth, repeat(2, layer_norm(), conv(3), act()))", "slope", lambda s, d: (d / s) ** 2),
        (
            repeated("rms_norm(), act(), dense()", ", repeat(2*depth, rms_norm(), act(), dense())"),
            "slope",
            lambda s, d: (d / s) ** 3,
        ),
    ],
)
def test_blocks_with_a_known_variance(network, key, law):
    result = eftsym.classify("tanh", network=network, digits=25)
    assert (result.regime, result.decided_by) == ("high-disorder", "enclosure")
    with mpmath.workdps(28):
        assert abs(mpmath.mpf(getattr(result, key).text) - law(*tanh_moments())) < 1e-23


def test_an_attracting_fixed_point_is_proven():
    result = eftsym.classify("tanh", network="mlp", cw=1.5, cb=0.2)
    variance = mpmath.findroot(lambda q: 0.2 + 1.5 * tanh_moments(q)[0] - q, 0.7)
    assert (result.regime, result.decided_by, result.slope.kind) == ("low-disorder", "enclosure", "certified")
    assert float(result.slope) == pytest.approx(float(1.5 * tanh_moments(variance)[1]), rel=1e-13)


@pytest.mark.parametrize(
    ("activation", "network", "options", "regime", "slope", "exponent"),
    [
        ("relu", "pre_norm", {}, "sparse", 1, 0),
        ("relu", repeated("act(), layer_norm(), dense()"), {}, "high-disorder", math.pi / (math.pi - 1), None),
        ("relu", "resnet", {"cw": 2, "cb": 0.1}, "sparse", 1, 0),
        ("relu", "mlp", {"cw": 2, "cb": 0.1}, "low-disorder", 1, -1),
        ("relu", "mlp", {"cw": 1.5, "cb": 0.1}, "low-disorder", 0.75, None),
        ("x^2 + x", "mlp", {}, "high-disorder", 4 / 3, None),
        ("tanh", "mlp", {}, "sparse", 1, 0),
        ("tanh", "resnet", {}, "high-disorder", 1, math.inf),
        ("gelu", "resnet", {}, "sparse", 1, 0),
        ("abs(x)^0.7", "resnet", {}, "high-disorder", 1, 0.75),
        ("sin", "resnet", {}, "high-disorder", 1.5, None),
        ("x + sin(x)^2", "resnet", {}, "high-disorder", 1.25, None),
        ("sign", "pre_norm", {}, "high-disorder", math.inf, None),
        ("sign", "mlp", {"cw": 0, "cb": 1}, "low-disorder", 0, None),
        (
            "sigmoid",
            repeated(f"residual({BRANCH}, skip=(2*depth)**0.25), layer_norm()"),
            {},
            "low-disorder",
            1,
            -math.inf,
        ),
        ("tanh", repeated(f"residual({BRANCH}, branch=1/sqrt(depth)), layer_norm()"), {}, "sparse", 1, 0),
    ],
)
def test_proven_laws(activation, network, options, regime, slope, exponent):
    result = eftsym.classify(activation, network=network, **options)
    assert result.regime == regime
    assert result.decided_by != "estimate"
    assert float(result.slope) == pytest.approx(slope, rel=1e-15)
    assert (result.exponent and float(result.exponent)) == exponent
    assert json.dumps(pickle.loads(pickle.dumps(result)).to_dict(), allow_nan=False)
    assert result.verdict.startswith(regime)
    assert regime in str(result)


@pytest.mark.parametrize(("activation", "network", "cw"), [("elu", "mlp", 2), ("abs(x)^0.7", "resnet", 1)])
def test_the_recursion_in_doubles_follows_the_law(activation, network, cw):
    result, trend = (
        eftsym.classify(activation, network=network, cw=cw),
        depth_trend(model_of(activation, network, cw), ""),
    )
    assert trend.slope == 1
    found = trend.exponent.enclose(0) if trend.exponent.is_finite else trend.exponent
    assert float(found) == pytest.approx(float(result.exponent), abs=0.02)


def test_estimates_say_so_and_hold_their_errors():
    # The mean grows like L, so the variance like L², and the norm sees only the rest.
    result = eftsym.classify("relu", network=repeated("residual(layer_norm(), dense(), act())"))
    assert (result.regime, result.decided_by, result.exponent.kind) == ("low-disorder", "estimate", "estimated")
    assert abs(float(result.exponent) - (math.pi / (math.pi - 1) - 2)) <= result.exponent.error
    scaled = eftsym.classify("tanh", network=repeated("residual(act(), dense(), branch=1/sqrt(depth))"))
    assert scaled.verdict == "sparse: μ stays bounded (estimated)"


@pytest.mark.parametrize("offset", [2, 3])
def test_a_count_may_lag_behind_the_depth(offset):
    jumping = eftsym.classify("sign", network=f"dense(), repeat(depth - {offset}, act(), dense())")
    assert float(jumping.slope) == math.inf
    found = eftsym.classify(
        "relu", network=f"dense(), repeat(depth - {offset}, residual(layer_norm(), dense(), act()))"
    )
    assert abs(float(found.exponent) - (math.pi / (math.pi - 1) - 2)) <= found.exponent.error < 0.1


def test_a_jump_does_not_part_inputs_that_were_made_equal():
    assert float(eftsym.classify("sign", network="dense(cw=0, cb=1), repeat(depth, act(), dense())").slope) == 0


def test_the_variance_of_a_fourier_layer_may_hold_the_depth():
    fourier, dense = (
        eftsym.classify("relu", network=repeated(f"act(), {layer}, dense(cb=1)"))
        for layer in ("fourier(1, cr=1 + depth)", "dense(cw=1 + depth)")
    )
    assert fourier.verdict == dense.verdict


_STEPS = [
    "dense(cw=1.3, cb=0.2)",
    "dense(), act()",
    "dense(), act('gelu'), layer_norm(eps=0.1)",
    "rms_norm(eps=0.3)",
    "residual(dense(), act('sigmoid'), skip=0.7, branch=-0.5)",
    "multiply(serial(dense(), act('gelu')), dense(cb=0.3))",
    "concat(identity(), serial(dense(), act())), dense()",
    "conv(3, padding='circular'), avg_pool(1)",
    "fourier(1, cr='2 + f')",
    "attention(scaling='tied', cvo=0.8)",
]


@seed(0)
@settings(max_examples=12, deadline=None, database=None)
@given(st.lists(st.sampled_from(_STEPS), min_size=1, max_size=3))
def test_mu_is_the_slope_of_the_plain_evaluation(steps):
    network = ", ".join(["dense()", *steps])
    model = model_of("tanh", network)

    def gap(small):
        first, second = np.array([[1.0, -1, 1, -1], [1, 1, -1, -1]])
        inputs = np.array([[first] * 4, [(1 - small) * first + math.sqrt(small * (2 - small)) * second] * 4])
        covariance = whole_tensor.output(model, inputs, ntk=False).covariance[:, :, 0, 0]
        return (1 - covariance[0, 1] / covariance[0, 0]) / small

    result = eftsym.classify("tanh", network=network)
    assert result.regime is None
    assert float(result.mu) == pytest.approx(2 * gap(1e-5) - gap(2e-5), rel=1e-7)
    assert math.exp(log_slope(model)) == pytest.approx(float(result.mu), rel=1e-12)


def test_gated_units_stand_for_their_block(tmp_path):
    result = eftsym.classify("SwiGLU")
    assert result.slope == eftsym.classify("silu", network="glu").slope
    assert "gated block" in result.notes[0]
    assert eftsym.classify("reglu").slope.exact == "2"
    (tmp_path / "list.txt").write_text("relu\ngeglu\nx*(\n")
    assert "2.072^L" in str(eftsym.classify(from_=tmp_path / "list.txt"))
    listed = eftsym.classify(from_=tmp_path / "list.txt", network="pre_norm").results
    assert [getattr(row, "regime", "error") for row in listed] == ["sparse", "error", "error"]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: eftsym.classify("nn.GLU()"), eftsym.InputError, "swiglu"),
        (lambda: eftsym.kernel("swiglu", depth=1, at=0), eftsym.InputError, "silu with `network='glu'`"),
        (lambda: eftsym.classify("relu", cw=2), eftsym.InputError, "need a network"),
        (lambda: eftsym.classify("relu", network="mlp", bias=0.1), eftsym.InputError, "use `cb`"),
        (lambda: eftsym.classify("relu", network="mlp", cw=0), eftsym.InputError, "signal is 0"),
        (lambda: eftsym.classify("relu", network=repeated("act(), dropout(0.1), dense()")), eftsym.InputError, "jumps"),
        (lambda: eftsym.classify("exp", network="resnet"), eftsym.UndecidedError, "no law is known"),
        (lambda: eftsym.classify("hardtanh", network="mlp"), eftsym.UndecidedError, "more slowly"),
        (lambda: eftsym.phases("relu", network="myrtle5", over="cw=1:2"), eftsym.InputError, "limit in depth"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_phases_of_a_parameter():
    # E σ′² = E σ² where a² + 2a E relu = 0.
    result = eftsym.phases("relu(x) + a", over="a=-1:1", network="pre_norm", digits=12)
    assert result.regimes == ("low-disorder", "high-disorder", "low-disorder")
    assert [float(each) for each in result.boundaries] == pytest.approx([-math.sqrt(2 / math.pi), 0], abs=1e-11)
    assert result.to_dict()["network"] == repeated("residual(layer_norm(), dense(), act(), dense())")


def test_phases_of_a_scale():
    result = eftsym.phases("relu", over="cw=1:3", network="mlp", cb=0.1)
    assert result.regimes == ("low-disorder", "sparse")
    assert abs(float(result.boundaries[0]) - 2) <= result.boundaries[0].error < 1e-8
