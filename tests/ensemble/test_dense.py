import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.ensemble.dense import Pairs, forward, sample_pairs
from eftsym.network.description import Network, stack_by_layer
from eftsym.network.layers import Layer, act, dense

RELU, TANH = sympy.Max(0, x), sympy.tanh(x)
DEFAULTS = {"variance": 1.0, "gap": 0.5, "width": 50, "networks": 40, "seed": 1}


def sample(formula, cw=1.5, cb=0.0, depth=4, network=None, **changes):
    network = network or stack_by_layer([1, *np.broadcast_to(cw, depth)], [0, *np.broadcast_to(cb, depth)])
    samples = sample_pairs(formula, network, **DEFAULTS | changes)
    return np.array([samples.variance_a, samples.variance_b, samples.gap])


def with_weight_matrices(activation, cw, cb, variance, gap, width, networks, normalise):
    random = np.random.default_rng(0)
    pre = random.multivariate_normal([0, 0], variance * np.array([[1, 1 - gap], [1 - gap, 1]]), (networks, width))
    for weight, bias in zip(cw, cb, strict=True):
        post = activation(pre)
        kernel = bias + weight * np.einsum("nia,nib->nab", post, post) / width
        pre = random.normal(0, np.sqrt(weight / width), (networks, width, width)) @ post
        pre += random.normal(0, np.sqrt(bias), (networks, width, 1))
        if normalise:
            pre /= np.sqrt(np.einsum("naa->na", kernel))[:, None]
    return kernel[:, 0, 0], kernel[:, 1, 1], 1 - kernel[:, 0, 1] / np.sqrt(kernel[:, 0, 0] * kernel[:, 1, 1])


@pytest.mark.parametrize(
    ("formula", "activation", "gap", "normalise"),
    [
        (TANH, np.tanh, 1.6, False),
        (TANH, np.tanh, 1e-11, False),
        (TANH, np.tanh, 1e-11, True),
        (x**2 + x, lambda z: z**2 + z, 0.3, False),
        (x**2 + x, lambda z: z**2 + z, 0.3, True),
    ],
)
def test_the_law_is_that_of_explicit_weights(formula, activation, gap, normalise):
    setting = {"cw": [2, 0.7, 1.5], "cb": [0.3, 0, 0.1], "variance": 1.7, "gap": gap, "width": 5, "networks": 30_000}
    ours = sample(formula, depth=3, normalise=normalise, **setting)[:, :, -1]
    theirs = with_weight_matrices(activation, normalise=normalise, **setting)
    for statistic in (lambda k: k[0], lambda k: k[1], lambda k: k[2], lambda k: k[0] / k[1], lambda k: k[2] * k[0]):
        assert stats.ks_2samp(statistic(ours), statistic(theirs)).pvalue > 1e-3


@pytest.mark.parametrize("gap", [0.5, 1e-30])
def test_two_dense_layers_in_a_row_have_the_identity_between_them(gap):
    first, second = dense(2, 0.5), dense(0.7, 0.1)
    found = sample(TANH, network=Network(first, second, second), gap=gap)
    np.testing.assert_array_equal(found, sample(x, network=Network(first, act(), second, act(), second), gap=gap))
    np.testing.assert_allclose(found[:, 0, 0], [2.5, 2.5, 0.8 * gap])


class doubling(Layer):
    pass


@forward.register
def _doubling(layer: doubling, pairs: Pairs):
    pairs.neurons()[:] *= 2


@pytest.mark.parametrize("gap", [0.5, 1e-12])
def test_a_new_layer_may_stand_on_either_side_of_the_activation(gap):
    found = sample(TANH, network=Network(dense(1, 0), doubling(), act(), doubling(), dense(1, 0.5)), gap=gap)
    expected = sample(TANH, network=Network(dense(4, 0), act(), dense(4, 0.5)), gap=gap)
    np.testing.assert_allclose(found[:, :, 1], expected[:, :, 1], rtol=1e-8)


def test_a_linear_layer_is_chi_squared():
    for variances in sample(x, cw=7, width=7, depth=1, networks=100_000)[:2, :, 1]:
        assert stats.kstest(variances, stats.chi2(7).cdf).pvalue > 1e-3


def test_the_error_falls_as_the_root_of_the_samples():
    counts = [16, 256, 4096]
    errors = [
        np.sqrt(
            np.mean(
                [
                    (sample(RELU, cw=2, width=8, depth=1, networks=count, seed=seed)[0, :, 1].mean() - 1) ** 2
                    for seed in range(100)
                ]
            )
        )
        for count in counts
    ]
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.06)


@pytest.mark.parametrize("formula", [TANH, RELU, x**2 + x])
@pytest.mark.parametrize("normalise", [False, True])
def test_tiny_gaps_keep_their_digits(formula, normalise):
    growth = [sample(formula, gap=gap, cb=0.1, normalise=normalise)[2] / gap for gap in (1e-24, 1e-20, 1e-100)]
    np.testing.assert_allclose(growth[1:], [growth[0]] * 2, rtol=1e-7)
    np.testing.assert_allclose(
        np.median(sample(formula, gap=1e-9, cb=0.1, normalise=normalise)[2] / 1e-9 / growth[0]), 1, 1e-4
    )


def test_a_jump_between_close_inputs_is_seen():
    gaps = sample(sympy.sign(x), gap=4e-11, width=10_000, depth=1, networks=2000)[2, :, 1]
    flips = gaps.sum() * 10_000 / 2
    assert flips == pytest.approx(2e7 * np.sqrt(8e-11) / np.pi, abs=30)


def test_equal_and_opposite_inputs_stay_so_in_chaos():
    for gap in (0, 2):
        np.testing.assert_array_equal(sample(TANH, cw=25, gap=gap, width=37, depth=200)[2], gap)


def test_dead_layers():
    a, b, gap = sample(RELU, width=1, gap=2, depth=30)
    np.testing.assert_array_equal(gap[:, 1], 1)
    np.testing.assert_array_equal([a[:, -1], b[:, -1], gap[:, -1]], 0)
    assert np.isfinite(sample(RELU, width=1, depth=30, normalise=True)).all()


def test_overflow_is_infinite_and_final():
    samples = sample(sympy.exp(x), depth=12)
    assert not np.isnan(samples).any()
    assert np.isinf(samples[:, :, -1]).all()


@given(st.integers(0, 2**64 - 1), st.integers(2, 5), st.sampled_from([0.5, 1e-10]))
def test_threads_and_neighbours_change_no_bit(seed, threads, gap):
    setting = {"seed": seed, "gap": gap, "width": 5001, "depth": 3}
    alone = sample(TANH, networks=20, threads=1, **setting)
    np.testing.assert_array_equal(sample(TANH, networks=20, threads=threads, **setting), alone)
    np.testing.assert_array_equal(sample(TANH, networks=7, **setting), alone[:, :7])


def test_seeds_streams_and_networks_all_differ():
    keys = [{}, {"seed": 2}, {"seed": 1 + 2**32}, {"stream": 1}]
    variances = np.array([sample(TANH, width=5001, **key)[0, :, 1] for key in keys])
    assert np.unique(variances).size == variances.size


@pytest.mark.parametrize(
    "wrong",
    [{"cw": -1}, {"cb": None}, {"cw": np.nan}, {"gap": 2.1}, {"variance": np.inf}, {"width": 0}, {"seed": -1}],
)
def test_refusals_name_the_argument(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        sample(TANH, **wrong)
