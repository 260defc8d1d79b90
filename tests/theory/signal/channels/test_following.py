"""Sampled channels against the exact rules, and against formulas where there is no rule."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eftsym
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.theory.signal import whole_tensor
from eftsym.theory.signal.channels import sizes
from eftsym.theory.signal.channels.fresh import fresh, resized
from eftsym.theory.signal.channels.runs import Following, mean_and_error
from eftsym.theory.signal.channels.sample import Sample, passed
from eftsym.theory.signal.channels.starts import RealInputs
from eftsym.theory.signal.passage.real_examples import passage_of_examples
from eftsym.theory.signal.passage.sampled import sampled_passage

pytestmark = pytest.mark.filterwarnings("ignore:.*(own channels|has a window)")

BRANCH = "serial(dense(), act())"
WITH_RULES = [
    ("dense(weight_rate=3, bias_rate=1), act(), layer_norm(0.1), dense(), act('tanh'), rms_norm()", ()),
    (f"add(identity(), {BRANCH}), multiply(scale(-2), {BRANCH}), residual(dense(), skip=0.5, branch=2)", ()),
    (f"concat(identity(), {BRANCH}, dense()), layer_norm(), dense(), act()", ()),
    ("dropout(0.2), dense(), act(), dropout(0.4), dense()", (2,)),
    ("conv(2), act(), conv((2, 3), (1, 2), 'circular'), act(), avg_pool(2, 1, 'same')", (2, 3)),
    ("conv(2, 2, padding=1), act(), flatten(), layer_norm(), dense(), act()", (4,)),
    ("conv(2), act(), global_pool(), dense()", (3,)),
    ("fourier(1), act(), add(fourier(2, cr='1/(1+f)'), dense()), act()", (4,)),
    ("dense(), act(), residual(attention(3, 2, 'tied', True)), attention(scaling='tied')", (3,)),
]


@pytest.fixture(autouse=True)
def fewer_channels(monkeypatch):
    monkeypatch.setattr(sizes, "_MOST", 4096)


def model_of(text, formula="relu"):
    return read_model(text, read_activation(formula)[1], 1.5, 0.1, may_sample=True)


def inputs_at(*positions, channels=3):
    return np.random.default_rng(0).normal(0.4, 1, (2, *positions, channels))


def kernels(model, inputs, readout, **options):
    graph = model.graph(inputs.shape[1:-1], may_sample=True)
    following = Following(graph, model.activation_of, RealInputs(inputs), **options)
    return following.kernels(np.tile(readout, (len(inputs), 1)), True)


@pytest.mark.parametrize(("text", "positions"), WITH_RULES)
def test_kernels_are_those_of_the_rules(text, positions):
    model, inputs = model_of(text), inputs_at(*positions)
    exact = whole_tensor.output(model, inputs)
    readout = np.linspace(1, -0.5, exact.mean.shape[1])
    for runs, wanted in zip(kernels(model, inputs, readout), exact, strict=False):
        (mean, error), wanted = mean_and_error(runs), readout @ wanted @ readout
        assert (abs(mean - wanted) <= 4 * error + 1e-12).all()
        assert error.max() < 0.015 * wanted.max()


@pytest.mark.parametrize(("text", "positions"), WITH_RULES)
def test_readings_are_those_of_the_rules(text, positions):
    model, inputs = model_of(text), inputs_at(*positions)
    exact, sampled = passage_of_examples(model, inputs), sampled_passage(model, inputs, 0)
    wanted, found, errors = (np.array(each, float) for each in (exact.readings, sampled.readings, sampled.errors))
    differences = abs(found - wanted) / np.where([True, False, True], wanted, 1)
    assert (differences <= 5 * errors + 2 / sampled.sampling.channels).all()  # The bias is of order 1/channels.
    assert errors[1:].max() < 0.04  # The gradient at the input has only its three channels to average over.
    assert sampled.position_correlations == pytest.approx(exact.position_correlations, abs=0.02, nan_ok=True)


@pytest.mark.parametrize("rotary", [None, 3])
def test_infinite_heads_have_gaussian_logits(rotary):
    """Cov(G_ai, G_bj) = cqk K(a,b) K(i,j). Rotary positions add the mean cosine of the angle between the two lags."""
    inputs, readout, generator = 1.2 * inputs_at(3), np.array([1, -0.7, 0.4]), np.random.default_rng(1)
    own, lags = whole_tensor.of_inputs(inputs).covariance, np.subtract.outer(range(3), range(3))
    speeds = rotary ** -np.linspace(0, 1, 1000) if rotary else np.zeros(1)
    turning = np.cos(np.subtract.outer(lags, lags)[..., None] * speeds).mean(axis=-1)
    covariance = 2 * np.einsum("xyab,xyij,aibj->xaiybj", own, own, turning).reshape(18, 18)
    logits = generator.multivariate_normal(np.zeros(18), covariance, 200_000, method="eigh").reshape(-1, 2, 3, 3)
    read = readout @ (np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True))
    wanted = 3 * np.einsum("nxi,xyij,nyj->xy", read, own, read) / len(read)
    mean, error = mean_and_error(kernels(model_of(f"attention(2, 3, rotary={rotary})"), inputs, readout)[0])
    assert (abs(mean - wanted) <= 4 * error).all()
    assert error.max() < 0.03 * wanted.max()


def test_infinite_heads_have_the_ntk_of_wide_ones():
    infinite, wide = (
        mean_and_error(kernels(model_of(f"dense(), attention(head_size={size})"), inputs_at(3), [1, -0.7, 0.4])[1])
        for size in (None, 64)
    )
    assert (abs(infinite[0] - wide[0]) <= 4 * np.hypot(infinite[1], wide[1])).all()
    assert np.hypot(infinite[1], wide[1]).max() < 0.03 * wide[0].max()


def test_batch_norm_takes_away_what_a_large_batch_shares():
    """(K − c)/(q − c), where two unrelated examples have c = q/π after ReLU."""
    *_, before, after = eftsym.propagate("relu", network="dense(), act(), batch_norm()", correlation=0.6).steps
    assert after.variance == pytest.approx(1)
    assert after.correlation == pytest.approx((before.correlation - 1 / math.pi) / (1 - 1 / math.pi), abs=0.004)


def test_batch_norm_makes_gradients_grow():
    network = "inputs(examples=256), repeat(4, dense(), batch_norm(), act())"
    steps = eftsym.propagate("relu", network=network).steps
    assert steps[3].gradient / steps[9].gradient == pytest.approx((math.pi / (math.pi - 1)) ** 2, rel=0.02)


def test_standard_errors_are_honest(monkeypatch):
    monkeypatch.setattr(sizes, "_MOST", 1024)
    model, inputs, scores = model_of("conv(2), act(), residual(conv(2), act()), dense(), act()"), inputs_at(2), []
    wanted = np.array(passage_of_examples(model, inputs).readings, float)
    for seed in range(60):
        found = sampled_passage(model, inputs, seed)
        values, errors = np.array(found.readings, float), np.array(found.errors)
        scores.append([(1 - wanted[at] / values[at]) / errors[at] for at in ((-1, 0), (0, 2))])
        scores[-1].append((values - wanted)[-1, 1] / errors[-1, 1])
    # Student's law with 7 degrees of freedom has the root mean square 1.18.
    assert np.sqrt(np.mean(np.square(scores), axis=0)) == pytest.approx([1.18] * 3, abs=0.35)


def test_threads_change_no_bit_and_seeds_do(monkeypatch):
    monkeypatch.setattr(sizes, "_MOST", 256)
    model = model_of("conv(2), batch_norm(), act(), dropout(0.1), attention(head_size=4, dropout=0.1), flatten()")
    one, two, other = (
        kernels(model, inputs_at(3), [1.0], seed=seed, threads=threads) for seed, threads in ((5, 1), (5, 2), (6, 1))
    )
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_fresh_channels_keep_the_covariance(present, count, seed):
    """Exactly, unless they are fewer: then only the variances are exact."""
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(3, present))
    found = fresh(values, count, generator)
    kept = np.ones((3, 3)) if count >= present else np.eye(3)
    assert kept * (found @ found.T) / count == pytest.approx(kept * (values @ values.T) / present, abs=1e-12)
    image, back = resized(values, count)
    assert np.vdot(back(found), values) == pytest.approx(np.vdot(found, image), abs=1e-12)


@given(
    st.sampled_from(
        [
            "max_pool({size}, {stride}, 'same')",
            "avg_pool({size}, {stride}, 'circular')",
            "conv({size}, {stride}, 'circular', dilation=2)",
            "conv({size}, {stride}, group_size={size})",
            "conv_transpose({size}, {stride}, output_padding=1, group_size=1)",
            "group_norm({size}, 0.1)",
            "batch_norm(0.1)",
            "upsample({size})",
            "class_token(tokens={size})",
            "take(-1)",
            "flatten()",
            "fourier({size})",
            "attention(head_size={size}, rotary=2, window={stride}, dropout=0.2, causal=True, padded=True)",
        ]
    ),
    st.integers(1, 4),
    st.integers(1, 3),
    st.lists(st.integers(2, 5), min_size=1, max_size=2),
)
def test_the_way_back_is_the_derivative(text, size, stride, positions):
    layer, generator = model_of(text.format(size=size, stride=stride)).network.steps[0], np.random.default_rng(0)
    start, change = generator.normal(
        size=(2, 3 if "attention" in text else 1, 2, *positions, 5 if "conv" in text else 8)
    )
    present = generator.random((2, math.prod(positions))) < 0.6

    def through(step):
        return passed(layer, Sample(8, np.random.default_rng(1), None, present), *(start + step * change))

    image, back = through(0)
    gradient = generator.normal(size=image.shape)
    slope = np.vdot(gradient, through(1e-6)[0] - through(-1e-6)[0]) / 2e-6
    assert np.vdot(back(gradient), change) == pytest.approx(slope, rel=1e-6, abs=1e-7)
