"""The derived recursions and μ_L, against the plain evaluation of the same network."""

import math

import numpy as np
import pytest
import sympy

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.gaussian.dual import SECOND_MOMENT, SQUARED_SLOPE, dual_of
from eftsym.theory.signal import whole_tensor
from eftsym.theory.signal.slope_growth.close_inputs import log_slope

CW, CB = 1.3, 0.2


def model_of(activation, network, depth, cb=CB):
    return read_model(network, read_activation(activation)[1], CW, cb).at_depth(depth)


def value_of(result, name, values):
    """As a program would read the JSON."""
    formula = next(each for each in result.to_dict()["formulas"] if each["name"] == name)
    return float(sympy.sympify(formula["expr"]).subs({"C_W": CW, "C_b": CB, **values}))


@pytest.mark.parametrize(
    ("activation", "network"),
    [
        ("relu", "pre_norm"),
        ("gelu", "glu"),
        (
            "erf",
            "dense(), repeat(depth, residual(rms_norm(eps=0.1), dense(), act('relu'), skip=1/sqrt(depth)),"
            " layer_norm(), dense(), act())",
        ),
    ],
)
def test_one_block_takes_the_state_to_the_next(activation, network):
    result, inputs = eftsym.derive("network", activation, network=network), np.random.default_rng(0).normal(size=(2, 5))
    model = model_of(activation, network, 2)
    graph = model.graph()
    states = list(whole_tensor.states(model, graph, whole_tensor.of_inputs(inputs)))
    before = states[next(node for node in reversed(graph) if node.starts_block).inputs[0]]
    (q1, covariance), (_, q2) = before.covariance[..., 0, 0]
    m1, m2 = before.mean[:, 0]
    values = {"K": covariance, "q1": q1, "q2": q2, "Theta": before.ntk[0, 1, 0, 0], "m1": m1, "m2": m2, "L": 2}
    found = [value_of(result, name, values) for name in ("covariance", "ntk", "variance")]
    last = states[-1]
    assert found == pytest.approx([last.covariance[0, 1, 0, 0], last.ntk[0, 1, 0, 0], last.variance[0, 0]], rel=1e-11)


@pytest.mark.parametrize(
    ("activation", "network", "cb"),
    [
        ("gelu", "pre_norm", CB),
        ("gelu", "post_norm", CB),
        ("erf", "glu", CB),
        ("relu", "mlp", CB),
        ("relu", "cnn", CB),
        ("x^2", "mlp", 0),
        ("relu", "repeat(depth, layer_norm(), dense(), act()), dense(), act('x^2')", CB),
        ("relu", "dense(), repeat(2*depth, residual(rms_norm(), dense(), act(), dense(), branch=1/sqrt(depth)))", CB),
    ],
)
def test_mu_is_that_of_the_recursion(activation, network, cb):
    result = eftsym.derive("network", activation, network=network, cb=cb)
    for depth in (1, 2, 7):
        expected = math.exp(log_slope(model_of(activation, network, depth, cb)))
        assert value_of(result, "mu", {"L": depth}) == pytest.approx(expected, rel=1e-11)


def test_averages_without_a_closed_form_stay_symbols():
    result, dual = eftsym.derive("network", network="pre_norm"), dual_of(read_activation("tanh")[1])
    variance = value_of(result, "v_1", {})
    values = {f"{kind}_at_v_1": float(dual.mean(kind, variance)) for kind in (SECOND_MOMENT, SQUARED_SLOPE)}
    assert result["mu"].has(sympy.gamma)
    assert value_of(result, "mu", {"L": 9, **values}) == pytest.approx(
        math.exp(log_slope(model_of("tanh", "pre_norm", 9)))
    )
    assert "block_factor" in list(eftsym.derive("network", "tanh", network="resnet"))
    assert "mu" not in list(eftsym.derive("network", "sign", network="mlp"))


def test_every_format_keeps_the_users_text_as_text():
    network = r"conv(3), act('\\tanh(x)'), avg_pool(2), fourier(2, 'exp(-f^2)'), dropout(0.1), flatten(), dense()"
    result = eftsym.derive("network", network=network)
    assert r"\symbol{92}tanh" in result.latex()
    assert r"\mathcal{A}" in result.latex()
    assert result.latex().isascii()
    module = {}
    exec(result.python(), module)
    assert {"covariance", "ntk", "variance"} <= module.keys()


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (("network", "relu"), {}, "needs the network"),
        (("kernel", "relu"), {"network": "mlp"}, "takes no"),
        (("network", "K*x"), {"network": "mlp"}, "rename"),
        (("network", "relu"), {"network": "repeat(1000, dense(), act())"}, "one block"),
    ],
)
def test_refusals(arguments, options, words):
    with pytest.raises(eftsym.InputError, match=words):
        eftsym.derive(*arguments, **options)
