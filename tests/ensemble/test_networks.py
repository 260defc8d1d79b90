import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.ensemble import passes
from eftsym.ensemble.networks import Job, passed_through, sample_kernels
from eftsym.ensemble.positions import windows
from eftsym.network.layers import avg_pool, conv
from eftsym.network.windows import PADDED, taps
from eftsym.runtime.activations import compiled_activation

pytestmark = pytest.mark.filterwarnings("ignore:.*own channels")


def model_of(text, formula="tanh"):
    return read_model(text, read_activation(formula)[1], 1.5, 0.2, may_sample=True)


class Nudged:
    """The same normal numbers for every network, except that networks 2k + 1 and 2k + 2 move the k-th by ±STEP."""

    STEP = 1e-5

    def __init__(self, networks):
        self.networks, self.used, self.generator = networks, 0, np.random.default_rng(0)

    def normal(self, *shape):
        found = np.tile(self.generator.standard_normal(shape).ravel(), (self.networks, 1))
        places = np.arange(found.shape[1] if self.networks > 1 else 0)
        found[2 * (self.used + places) + 1, places] += self.STEP
        found[2 * (self.used + places) + 2, places] -= self.STEP
        self.used += found.shape[1]
        return found.reshape(self.networks, *shape)


@pytest.mark.parametrize(
    ("text", "positions", "outputs"),
    [
        ("dense(), residual(layer_norm(0.1), dense(), act(), dense(), skip=0.5, branch=2), rms_norm()", (), 1),
        ("dense(), multiply(act(), dense(), serial(dense(), act('sin(x)'))), dropout(0.3), scale(-2)", (), 1),
        ("concat(identity(), dense()), add(identity(), dense()), dense()", (), 1),
        ("conv(2), act(), conv(3, 2, 'circular'), avg_pool(2, 1, 'same'), conv(2, padding=1), flatten()", (4, 3), 1),
        ("dense(), conv(7, padding='circular'), act(), global_pool()", (3,), 1),
        ("dense(), act(), fourier(1, '1/(1+f)'), act()", (2, 3), 6),
        ("dense(), attention(2, 3, 'tied', True), act(), attention(scaling='tied')", (4,), 4),
        ("position_embedding(2), dense(), gain(0.5, 2), bias(0.3), class_token(2, 2), act(), take(-3)", (2, 1), 1),
        ("dense(), group_norm(2, 0.1), act(), group_norm(), max_pool(2, 1, 1), upsample((1, 2))", (2, 2), 18),
        ("dense(), conv(2, dilation=2, group_size=2), act(), conv_transpose(3, 2, 1, 1, dilation=2)", (3,), 8),
        ("dense(), conv_transpose((1, 2), 2, 0, group_size=1), reshape(12), act()", (2, 2), 12),
        ("dense(), concat(act(), dense(), widths=(3, 1)), reshape(4), multiply(act(), global_pool())", (), 4),
        ("dense(), residual(global_pool(), dense()), attention(2, 3, head_size=1, causal=True, dropout=0.2)", (3,), 3),
        ("dense(), attention(head_size=6, rotary=3, rotary_share=0.7, window=2, keys=serial(dense(), act()))", (3,), 3),
        ("embedding(2, padding=1), bias(1), attention(causal=True, padded=True, output=identity()), act()", (4,), 4),
        ("dense(), batch_norm(0.1), act(), dense(), batch_norm()", (3,), 3),
    ],
)
def test_the_ntk_is_that_of_finite_differences(monkeypatch, text, positions, outputs):
    monkeypatch.setattr(passes, "is_explicit", lambda *_: True)
    model, generator = model_of(text), np.random.default_rng(1)
    functions = {formula: compiled_activation(each) for formula, each in model.activations}
    inputs, ties_inputs = generator.normal(size=(2, *positions, 2)), "batch_norm" in text
    if "embedding(2, padding" in text:
        inputs = np.array([[1, 1, 0, 2], [2, 3, 2, 1.0]])[..., None]
    job = Job(model.network, functions, inputs, generator.normal(size=(2, outputs)), 3, True)
    ntk = passed_through(job, counted := Nudged(1), 1)[2][0]
    values = passed_through(job, Nudged(networks := 2 * counted.used + 1), networks)[0]
    gradients = (values[1::2] - values[2::2]) / (2 * Nudged.STEP)
    if ties_inputs:
        ntk, gradients = ntk.sum(keepdims=True), gradients.sum(axis=1, keepdims=True)
    assert ntk == pytest.approx(gradients.T @ gradients, rel=1e-6)


def test_conditioned_weights_have_the_law_of_explicit_ones(monkeypatch):
    """At width 4, where weights that were drawn afresh for the way back would give another law."""
    model = model_of("dense(), act(), dense(), rms_norm(), act(), dense(), layer_norm(0.1)", "relu")
    inputs, found = np.array([[1.0, 2], [-1, 0.5], [1, 2]]), []
    for is_explicit in (True, False):
        monkeypatch.setattr(passes, "is_explicit", lambda *_, answer=is_explicit: answer)
        found.append(sample_kernels(model, inputs, width=4, networks=20_000, seed=is_explicit))
    for name in ("covariance", "ntk"):
        for i, j in [(0, 0), (0, 1), (0, 2)]:
            explicit, conditioned = (getattr(each, name)[:, i, j].round(4) for each in found)
            assert scipy.stats.ks_2samp(explicit, conditioned).pvalue > 1e-3


def test_a_network_depends_on_neither_threads_nor_its_batch():
    model = model_of("conv(3), act(), dropout(0.1), conv(2), batch_norm(), attention(head_size=4), flatten()")
    inputs = np.arange(24.0).reshape(2, 4, 3) / 9
    few, many = (
        sample_kernels(model, inputs, width=512, networks=count, seed=3, threads=threads)
        for count, threads in ((11, 1), (30, 3))
    )
    assert np.array_equal(few.ntk, many.ntk[:11])
    assert np.array_equal(few.covariance, many.covariance[:11])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from([conv, avg_pool]),
    st.integers(1, 5),
    st.integers(1, 4),
    st.sampled_from(["same", "circular", "valid", 0, 2]),
    st.integers(5, 9),
)
def test_windows_agree_with_the_theorys_and_go_back_by_their_transpose(kind, size, stride, padding, length):
    layer, generator = kind(size, stride, padding), np.random.default_rng(0)
    z = generator.normal(size=(1, 1, length, 1))
    image, back = windows(layer, z)
    (places,) = taps(layer, (length,))
    read = np.where(places == PADDED, 0, z.ravel()[places])
    assert image[0, 0] == pytest.approx(read if kind is conv else read.mean(axis=1, keepdims=True))
    gradient = generator.normal(size=image.shape)
    assert np.vdot(back(gradient), z) == pytest.approx(np.vdot(gradient, image))
