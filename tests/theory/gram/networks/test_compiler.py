"""The compiled program against the rules applied plainly to the whole tensor."""

import re

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from eftsym import layers as nn
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model
from eftsym.core.errors import InputError
from eftsym.theory.gram.networks import blocks, program
from eftsym.theory.gram.networks.layout import Block
from eftsym.theory.gram.networks.plan import NetworkPlan
from eftsym.theory.signal import whole_tensor


def model_of(network, activation="relu", cw=1.7, cb=0.1, depth=None):
    return read_model(network, read_activation(activation)[1], cw, cb).at_depth(depth)


def inputs_of(count, *shape, seed=0):
    return np.random.default_rng(seed).standard_normal((count, *shape))


def worst_error(model, x, ntk=True, split=None):
    """Over the diagonal's size. With `split`, between the inputs before it and the others."""
    plan = NetworkPlan(model, ntk, x[:split], None if split is None else x[split:])
    found, worst = plan.tile(slice(None), slice(None)), 0.0
    for ours, plain in zip(found, whole_tensor.output(model, x, ntk), strict=False):
        plain = plain[:split, split:]
        worst = max(worst, np.abs(ours.reshape(plain.shape) - plain).max() / max(np.abs(plain).max(), 1e-300))
    return worst


@st.composite
def networks(draw, axes):
    sizes = st.integers(1, 4) | st.tuples(*[st.integers(1, 3)] * max(axes, 1))
    weights = st.builds(nn.dense, st.none() | st.just(0.8), weight_rate=st.none() | st.just(3))
    pointwise = [st.just(nn.layer_norm()), st.just(nn.rms_norm(0.1)), st.just(nn.dropout(0.2)), st.just(nn.scale(-0.7))]
    resizing = [weights]
    if axes:
        weights |= st.builds(nn.conv, sizes, padding=st.sampled_from(["same", "same", "circular"]))
        weights |= st.builds(nn.fourier, st.integers(0, 2), st.sampled_from([1.5, "1/(1 + f)"]))
        weights |= st.builds(nn.attention, st.just(2), scaling=st.just("tied"), causal=st.booleans())
        paddings = st.sampled_from(["same", "circular", "valid", 1])
        resizing = [st.builds(kind, sizes, st.integers(1, 2), paddings) for kind in (nn.conv, nn.avg_pool)]
    layer = st.builds(nn.serial, weights, st.just(nn.act()))
    branch = st.builds(nn.serial, weights, st.just(nn.identity()) | st.just(nn.act()))
    joins = [st.builds(kind, branch, branch) for kind in (nn.add, nn.multiply, nn.concat)]
    block = st.one_of(layer, layer, st.builds(nn.residual, branch, skip=st.just(0.6)), *joins, *pointwise, *resizing)
    ending = st.sampled_from([(), (nn.flatten(),), (nn.global_pool(),), (nn.global_pool(), nn.dense(), nn.act())])
    return [*draw(st.lists(block, min_size=2, max_size=4)), *draw(ending), nn.dense()]


@st.composite
def jobs(draw):
    shape = draw(st.sampled_from([(), (7,), (9,), (4, 5), (6, 3), (2, 3, 4)]))
    return draw(networks(len(shape))), shape, Block(*draw(st.tuples(*[st.sampled_from([1, 2, 4])] * 2)))


@settings(max_examples=16, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(jobs())
def test_random_networks_agree_with_the_whole_tensor(job):
    steps, shape, block = job
    try:
        (model := model_of(steps)).graph(shape)
    except InputError:
        assume(False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "block_for", lambda *_: block)
        assert worst_error(model, inputs_of(3, *shape, 3)) < 1e-12, str(model.network)


@pytest.mark.parametrize(
    ("network", "shape"),
    [
        ("conv(5), act(), conv((3, 4)), act(), global_pool(), dense()", (6, 7)),
        ("conv(11), act(), flatten(), dense()", (13,)),
        ("conv(3), act(), avg_pool(2), conv(3), act(), avg_pool(2), flatten(), dense()", (4, 40)),
        ("conv(3), act(), avg_pool(3, stride=1, padding='same'), conv(3, stride=2), flatten()", (9, 14)),
        ("conv(3), act(), conv(2, padding=3), act(), avg_pool(2)", (3, 2)),
        ("conv(3), act(), avg_pool(2), conv(3), act(), global_pool()", (4, 4, 4)),
        ("conv(3), act(), add(conv(3, stride=2), serial(conv(3), avg_pool(2))), act(), flatten()", (4, 6)),
    ],
)
@pytest.mark.parametrize("split", [None, 1])
def test_bands_wide_windows_and_three_axes(network, shape, split):
    assert worst_error(model_of(network), inputs_of(3, *shape, 2), split=split) < 1e-13


@pytest.mark.parametrize(
    ("ending", "block"),
    [("flatten()", (2, 16)), ("flatten()", (1, 4)), ("global_pool()", (1, 2)), ("global_pool()", (2, 1))],
)
def test_steps_that_are_compiled_for_their_layout(monkeypatch, ending, block):
    """In the first and the third, every lane is a pair, and no edge is tested."""
    monkeypatch.setattr(program, "_CELLS_WORTH_COMPILING", 1)
    monkeypatch.setattr(blocks, "block_for", lambda *_: Block(*block))
    assert worst_error(model_of(f"repeat(2, conv(3), act()), {ending}"), inputs_of(3, 3, 8, 2)) < 1e-13


def test_a_series_that_is_compiled_for_its_layout(monkeypatch):
    monkeypatch.setattr(program, "_CELLS_WORTH_COMPILING", 1)
    monkeypatch.setattr(blocks, "block_for", lambda *_: Block(1, 4))
    assert worst_error(model_of("conv(3), act(), global_pool()", "silu"), inputs_of(3, 7, 2)) < 1e-12


def with_blanks(count, *shape):
    """As digits are: blank borders, one channel, a repeated input and a blank one."""
    x = inputs_of(count, *shape, 1).clip(0)
    x[:, :2] = x[0] = 0
    x[-1] = x[-2]
    return x


@pytest.mark.parametrize("cb", [0, 0.2])
@pytest.mark.parametrize(
    ("activation", "method"),
    [
        ("leaky_relu", "two slopes"),
        ("gelu", "closed form"),
        ("cos(x)", "closed form"),
        ("tanh", "Mehler"),
        ("silu", "Mehler"),
        ("softplus(x)*sigmoid(x)", "Mehler"),
        ("elu", "quadrature|series"),
        ("relu6", "Price"),
    ],
)
def test_every_method_with_blank_borders_and_equal_inputs(activation, method, cb):
    model = model_of("conv(2, bias_rate=1), act(), avg_pool(2), conv(2), act(), global_pool()", activation, cb=cb)
    x = with_blanks(4, 6)
    assert re.search(method, NetworkPlan(model, True, x, None).method_name)
    assert worst_error(model, x) < 2e-12


def test_a_jump_has_an_nngp_and_no_ntk():
    model = model_of("conv(3), act(), conv(3), act(), flatten()", "1 if x >= 0 else 0", cb=0)
    assert worst_error(model, with_blanks(4, 7), ntk=False) < 1e-12
    with pytest.raises(InputError, match="jumps"):
        NetworkPlan(model, True, with_blanks(4, 7), None)


def test_variances_too_large_for_the_series_change_the_method():
    model, x = model_of("dense(), residual(act(), dense()), act()", "tanh"), 100 * inputs_of(3, 4)
    assert "Mehler" not in NetworkPlan(model, True, x, None).method_name
    assert worst_error(model, x) < 1e-12


@pytest.mark.parametrize(
    ("activation", "network", "depth"),
    [("relu", "pre_norm", 2000), ("silu", "glu", 60), ("gelu", "glu", 60), ("elu", "glu", 40)],
)
def test_equal_inputs_stay_equal_where_rounding_would_part_them(activation, network, depth):
    """A kink makes 1e-8 of an error of 1e-16, and a gate doubles any error in every block."""
    model, x = model_of(network, activation, 1, 0, depth), inputs_of(1, 50)
    nngp, ntk = NetworkPlan(model, True, x, x.copy()).tile(slice(None), slice(None))
    plain = whole_tensor.output(model, x)
    assert (nngp.item(), ntk.item()) == pytest.approx((plain.covariance.item(), plain.ntk.item()), rel=1e-11)


@pytest.mark.parametrize(
    ("network", "cells"),
    [
        ("repeat(5, conv(3), act()), flatten(), dense()", 32**2),
        ("repeat(5, conv(3), act()), avg_pool(2), flatten(), dense()", (32 + 2 * 31) ** 2),
        ("repeat(5, conv(3), act()), global_pool(), dense()", 32**4),
    ],
)
def test_only_the_pairs_that_later_layers_read_are_carried(network, cells):
    plan = NetworkPlan(model_of(network), True, inputs_of(1, 32, 32, 1), None)
    assert plan.follower.segments[0].cells == cells
    assert len({step.kind for step in plan.compiled.program.stages[0].steps}) == 2  # The products, and one block.
    assert plan.compiled.program.size * 8 < 4e6


def test_an_entry_has_the_same_bits_on_any_threads_and_in_any_tile():
    plan = NetworkPlan(model_of("myrtle5", "tanh"), True, inputs_of(21, 4, 8, 2), None)
    whole = np.array(plan.tile(slice(None), slice(None), threads=1))
    assert np.array_equal(whole, whole.swapaxes(1, 2))
    assert np.array_equal(whole, plan.tile(slice(None), slice(None), threads=3))
    assert np.array_equal(whole[:, 3:9, 9:], plan.tile(slice(3, 9), slice(9, None)))
