"""`propagate` with a network, against closed forms, the plain stack, and explicit weights with backpropagation."""

import json
import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.network import layers
from eftsym.theory.signal.whole_tensor import Tensors, mixed_backwards, output, states

BLOCKS = [
    "act(), dense()",
    "act(), layer_norm(), dense()",
    "residual(layer_norm(), dense(), act(), dense(), skip=0.8, branch=0.7)",
    "residual(rms_norm(), multiply(serial(dense(), act()), dense()), dense())",
    "concat(act(), serial(dense(), act('tanh'))), dropout(0.2), dense()",
    "add(act(), serial(dense(), act())), layer_norm(), scale(2), dense()",
]


def model_of(activation, network, cw=1.5, cb=0.1):
    return read_model(network, read_activation(activation)[1], cw, cb)


def column(result, name):
    return np.array([getattr(step, name) for step in result.steps], dtype=float)


def forward(torch, layer, x, width):
    """Explicit weights, on the shape (examples, channels) or (examples, positions, channels)."""
    functional = torch.nn.functional

    def inner(steps, y=x):
        for step in steps:
            y = forward(torch, step, y, width)
        return y

    if isinstance(layer, layers.conv):
        weights = torch.randn(width, x.shape[-1], layer.size) * (layer.cw / x.shape[-1] / layer.size) ** 0.5
        y = functional.conv1d(x.swapaxes(1, 2), weights, stride=layer.stride, padding=layer.padding).swapaxes(1, 2)
        return y + torch.randn(width) * layer.cb**0.5
    rules = {
        layers.dense: lambda: (
            x @ torch.randn(x.shape[-1], width) * (layer.cw / x.shape[-1]) ** 0.5 + torch.randn(width) * layer.cb**0.5
        ),
        layers.act: lambda: torch.tanh(x) if layer.formula else functional.gelu(x),
        layers.layer_norm: lambda: functional.layer_norm(x, x.shape[-1:], eps=0),
        layers.rms_norm: lambda: x / x.square().mean(-1, keepdim=True).sqrt(),
        layers.dropout: lambda: functional.dropout(x, layer.p),
        layers.scale: lambda: layer.c * x,
        layers.serial: lambda: inner(layer.steps),
        layers.residual: lambda: layer.skip * x + layer.branch * inner(layer.steps),
        layers.add: lambda: sum(inner([each]) for each in layer.steps),
        layers.multiply: lambda: math.prod(inner([each]) for each in layer.steps),
        layers.concat: lambda: torch.cat([inner([each]) for each in layer.steps], -1),
        layers.avg_pool: lambda: functional.avg_pool1d(x.swapaxes(1, 2), layer.size, layer.stride).swapaxes(1, 2),
        layers.global_pool: lambda: x.mean(1),
        layers.flatten: lambda: x.flatten(1),
    }
    return rules[type(layer)]()


def backpropagated(network, inputs, width=256, draws=80):
    """The means and standard errors of each step's variance and squared gradient."""
    torch, rows = pytest.importorskip("torch"), []
    torch.manual_seed(0)
    for _ in range(draws):
        signals = [torch.tensor(inputs, dtype=torch.float32, requires_grad=True)]
        for layer in model_of("gelu", network).network.walk():
            signals.append(forward(torch, layer, signals[-1], width))
        noise = torch.randn_like(signals[-1])
        gradients = [
            float(each.square().sum() / noise.square().sum())
            for each in torch.autograd.grad(signals[-1], signals, noise)
        ]
        rows.append([[float(each.detach().square().mean()) for each in signals], gradients])
    return np.mean(rows, axis=0), np.std(rows, axis=0) / math.sqrt(draws)


def assert_sampled(result, network, inputs):
    means, errors = backpropagated(network, inputs)
    theory = np.array([column(result, "variance"), column(result, "gradient")])
    assert (errors < 0.04 * theory).all()
    assert (abs(means - theory) < 4 * errors + 0.01 * theory).all()


@pytest.mark.parametrize("block", BLOCKS)
def test_gradients_are_those_of_backpropagation(block):
    network = f"dense(), repeat(2, {block})"
    inputs = np.random.default_rng(0).choice([-1.0, 1.0], (8, 64))
    assert_sampled(eftsym.propagate("gelu", network=network, cw=1.5, cb=0.1), network, inputs)


@pytest.mark.parametrize("end", ["global_pool(), dense()", "flatten(), dense()", "rms_norm()"])
def test_gradients_through_positions_are_those_of_backpropagation(end):
    network = (
        "conv(3, padding=1), act(), avg_pool(3, stride=1), residual(conv(3, padding=1), act(), dense()), "
        f"conv(3, stride=2, padding=1), act(), {end}"
    )
    inputs = np.random.default_rng(0).normal(size=(3, 8, 4)) * np.linspace(0.2, 2, 8)[:, None]
    assert_sampled(eftsym.propagate("gelu", network=network, cw=1.5, cb=0.1, input_file=inputs), network, inputs)


@pytest.mark.parametrize(
    "text",
    [
        "conv((2, 3), stride=2)",
        "conv(3, padding='circular')",
        "conv(5, stride=(3, 7), padding='circular')",
        "avg_pool(3, stride=2, padding='same')",
        "fourier(1, cr='1/(1 + f)')",
        "attention(scaling='tied', causal=True)",
        "flatten()",
    ],
)
def test_the_backward_map_of_positions_is_the_transpose(text):
    model, random = model_of("relu", text), np.random.default_rng(1)
    graph, own, tangent = model.graph((4, 5)), *random.normal(size=(2, 1, 1, 20, 20))
    mixed = list(states(model, graph[:2], Tensors(own, tangent, np.zeros((1, 20)))))[1].ntk[0]
    gradient = random.normal(size=mixed.shape)
    backwards = mixed_backwards(graph[1].layer, (4, 5), own[0], gradient)
    assert np.vdot(backwards, tangent) == pytest.approx(np.vdot(gradient, mixed), rel=1e-12)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=3), st.floats(-0.99, 0.99), st.sampled_from([0.25, 4]))
def test_two_inputs_agree_with_the_same_two_as_a_file(blocks, correlation, variance):
    options = {"network": ", ".join(["dense()", *blocks]), "cw": 1.5, "cb": 0.1}
    inputs = math.sqrt(2 * variance) * np.array([[1, 0], [correlation, math.sqrt(1 - correlation**2)]])
    given = eftsym.propagate("erf", correlation=correlation, variance=variance, **options)
    read = eftsym.propagate("erf", input_file=inputs, **options)
    for name in ("variance", "correlation", "gradient"):
        assert column(given, name) == pytest.approx(column(read, name), rel=1e-10, abs=1e-12)


def test_mlp_is_the_plain_stack():
    plain = eftsym.propagate("tanh", depth=6, cw=2, cb=0.5, variance=2.5)
    found = eftsym.propagate("tanh", depth=6, cw=2, cb=0.5, correlation=0.5)
    assert found.network == "dense(), repeat(depth, act(), dense())"
    assert [step.name for step in found.steps[:4]] == ["input", "dense", "act #1", "dense #1"]
    assert column(found, "variance")[1::2] == pytest.approx(plain.variance, rel=1e-13)
    assert found.steps[1].gradient == pytest.approx(np.prod(plain.chi_perp[:-1]), rel=1e-13)


def test_a_deep_walk_keeps_the_accuracy_that_it_states():
    found = eftsym.propagate("erf", network="resnet", depth=1500, cw=2, cb=0.25, correlation=-0.4)
    with mpmath.workdps(30):
        q, k, gradient = mpmath.mpf(9) / 4, mpmath.mpf("-0.55"), 2
        for _ in range(1500):
            gradient *= 1 + 8 / mpmath.pi / mpmath.sqrt(1 + 4 * q)
            q, k = (each + 0.25 + 4 / mpmath.pi * mpmath.asin(2 * each / (1 + 2 * q)) for each in (q, k))
        assert abs(found.steps[-1].variance / q - 1) <= found.accuracy.variance < 1e-10
        assert abs(found.steps[-1].correlation - k / q) <= found.accuracy.correlation < 1e-10
        assert abs(found.steps[0].gradient / gradient - 1) <= found.accuracy.gradient < 1e-10


@pytest.mark.parametrize(("cw", "fate"), [(200, "explode"), (0.02, "die")])
def test_values_past_a_double_are_text(cw, fate):
    found = eftsym.propagate("relu", network="mlp", depth=200, cw=cw)
    assert float(mpmath.mpf(found.steps[-1].variance) / mpmath.mpf(cw / 2) ** 200) == pytest.approx(cw)
    assert found.steps[-1].correlation == pytest.approx(eftsym.kernel("relu", depth=200, at=[0]).kappa[0], abs=1e-12)
    assert found.signals == found.gradients == fate


@pytest.mark.parametrize(("activation", "variance"), [("exp(x)", 1), ("x^2", 9), ("sign(x)", 1), ("tanh", 0)])
def test_nothing_is_nan(activation, variance):
    found = eftsym.propagate(activation, network="mlp", depth=70, variance=variance, correlation=0.5)
    json.dumps(found.to_dict(), allow_nan=False)
    assert "nan" not in str(found).lower()


def test_images_agree_with_the_whole_tensor(tmp_path):
    images = np.pad(np.random.default_rng(0).normal(size=(2, 2, 2)), ((0, 0), (0, 2), (0, 2)))
    found = eftsym.propagate("gelu", network="myrtle5", input_file=images[[0, 1, 1]], channels="none", cw=2)
    kernel = output(model_of("gelu", "myrtle5", 2, 0), images[..., None], ntk=False).covariance[..., 0, 0]
    assert found.steps[-1].variance == pytest.approx((kernel[0, 0] + 2 * kernel[1, 1]) / 3, rel=1e-11)
    cosine = kernel[0, 1] / math.sqrt(kernel[0, 0] * kernel[1, 1])
    assert found.steps[-1].correlation == pytest.approx((2 * cosine + 1) / 3, rel=1e-11)
    assert found.examples == 3
    found.plot(tmp_path / "steps.png")


def test_without_inputs_positions_are_taken_to_be_alike():
    network = "conv(3, padding='circular'), act(), fourier(1, cr='3/(1 + f)'), act(), avg_pool(2), global_pool()"
    assumed = eftsym.propagate("relu", network=network, cb=0.5)
    level = eftsym.propagate(
        "relu", network=network, cb=0.5, input_file=np.tile(2**0.5 * np.eye(2)[:, None], (1, 4, 1))
    )
    for name in ("variance", "correlation"):
        assert column(assumed, name) == pytest.approx(column(level, name), abs=1e-12)
    assert column(assumed, "gradient")[0] == pytest.approx(4 * column(level, "gradient")[0])
    assert "same at every position" in assumed.notes[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "depth"),
        ({"network": "mlp"}, "depth"),
        ({"depth": 2, "correlation": 1.5}, "from -1 to 1"),
        ({"depth": 2, "channels": "first"}, "input_file"),
        ({"depth": 2, "correlation": 0, "input_file": np.eye(2)}, "leave"),
        ({"network": "conv(3), dropout(0.5), global_pool()"}, "input_file"),
        ({"network": "myrtle5", "input_file": np.ones((2, 64, 64, 1))}, "crop"),
        ({"depth": 3, "cw": 1e100, "input_file": np.eye(2)}, "range of doubles"),
    ],
)
def test_refusals_name_the_cure(options, words):
    with pytest.raises(eftsym.EftsymError, match=words):
        eftsym.propagate("relu", **options)
