import warnings

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from eftsym import layers as L
from eftsym.api.inputs import read_activation
from eftsym.api.network_inputs import read_model, read_network
from eftsym.core.errors import InputError, InputWarning
from eftsym.network.graph import unrolled
from eftsym.network.text import read_text
from eftsym.theory.signal import whole_tensor

UNEVEN = "concat(serial(dense(), act()), dense())"
CENTRED = "concat(dense(), dense(cw=3))"


@pytest.mark.parametrize(
    ("text", "cause", "place", "cure"),
    [
        ("act()", "not-gaussian", "act(), at step 1", "the input is not; put dense() before act()"),
        ("dense(), act(), layer_norm(), act('erf')", "not-gaussian", "act('erf'), at step 4", "put dense() before"),
        ("dense(), repeat(5, act())", "not-gaussian", "act(), at step 2 > repetition 2 > step 1", "put dense()"),
        ("dense(), residual(dense(), act()), act()", "not-gaussian", "act(), at step 3", "output of residual"),
        ("multiply(dense(), dense()), act()", "not-gaussian", "act(), at step 2", "output of multiply"),
        ("dense(), dropout(0.5), act()", "not-gaussian", "act(), at step 3", "move dropout() after act()"),
        ("conv(3), flatten(), act()", "not-gaussian", "act(), at step 3", "move flatten() after act()"),
        (f"{CENTRED}, act()", "not-gaussian", "act(), at step 2", "move act() into each branch"),
        ("add(dense(), act())", "not-gaussian", "act(), at step 1 > branch 2 of add", "put dense()"),
        ("dense(), residual(act())", "not-independent", "residual(act()), at step 2", "put dense() in a branch"),
        ("dense(), multiply(act(), identity())", "not-independent", "multiply(act(), identity()), at step 2", "put"),
        ("dense(), residual(residual(dense()))", "not-independent", "residual(residual(dense())), at step 2", "put"),
        ("dense(), add(dense(), identity(), rms_norm())", "not-independent", "add(dense(), identity(),", "put"),
        (f"{UNEVEN}, residual({UNEVEN})", "not-independent", "residual(concat(", "end a branch with dense()"),
        (f"multiply({CENTRED}, {CENTRED})", "not-independent", "multiply(concat(", "end a branch with dense()"),
        (f"layer_norm(), residual({UNEVEN})", "not-independent", "residual(concat(", "end a branch with dense()"),
        ("dense(), attention()", "no-rule", "attention(), at step 2", "attention(scaling='tied')"),
        ("flatten(), conv(3)", "shape", "conv(3), at step 2", "before any flatten() or global_pool()"),
        ("global_pool(), fourier(2)", "shape", "fourier(2), at step 2", "before any flatten() or global_pool()"),
        ("conv((3, 3, 3))", "shape", "conv((3, 3, 3)), at step 1", "one number for each axis of 8 × 6"),
        ("repeat(9, avg_pool(2))", "shape", "avg_pool(2), at step 1 > repetition 3 > step 1", "padding='same'"),
        ("conv(1), residual(conv(3, 2))", "shape", "residual(conv(3, stride=2)), at step 2", "add(conv(1, stride=2)"),
        ("concat(flatten(), identity())", "shape", "concat(flatten(), identity()), at step 1", "no and 8 × 6"),
        ("conv(1, padding=1000)", "too-large", "conv(1, padding=1000), at step 1", "limit is 1,048,576"),
        ("conv(10**6, padding=10**6)", "too-large", "conv(1000000, padding=1000000), at step 1", "taps"),
        ("repeat(10**9, repeat(10**9, dense()))", "too-large", "with its repeats unrolled", "repeat fewer times"),
    ],
)
def test_a_refusal_points_at_the_layer_and_gives_the_cure(text, cause, place, cure):
    with pytest.raises(InputError) as caught:
        unrolled(read_text(text), (8, 6))
    message = caught.value.message
    assert (caught.value.cause, message.startswith(place), cure in message) == (cause, True, True), message


@pytest.mark.parametrize("first", ["residual(dense())", "dropout(0.1)", "rms_norm(), multiply(identity(), dense())"])
def test_chance_on_the_channels_of_the_inputs_is_warned_of(first):
    with pytest.warns(InputWarning, match="inputs' own channels"):
        read_network(f"{first}, dense()")
    with warnings.catch_warnings(action="error"):
        read_network(f"concat(identity(), rms_norm()), dense(), {first}, dense()")


CHANNELS = 60_000
INPUTS = np.array([[[1.5, -0.2], [0.3, 0.9]], [[0.4, 1.1], [-1.2, -0.1]]])
RELU = read_activation("relu")[1]


def sampled(layer, z, random):
    """One wide network, on the axes (inputs, positions, channels). Where channels would multiply, some are left out."""
    if isinstance(layer, L.dense):  # Given its input, each channel is a Gaussian.
        points = z.reshape(-1, CHANNELS)
        values, vectors = np.linalg.eigh(layer.cb + layer.cw * points @ points.T / CHANNELS)
        return (vectors * np.sqrt(values.clip(0)) @ random.normal(size=points.shape)).reshape(z.shape)
    if isinstance(layer, L.serial | L.repeat):
        for step in layer.walk():
            z = sampled(step, z, random)
        return z
    if isinstance(layer, L.residual):
        return layer.skip * z + layer.branch * sampled(L.serial(*layer.steps), z, random)
    if isinstance(layer, L.add | L.multiply | L.concat):
        a, b = (sampled(branch, z, random) for branch in layer.steps)
        return {L.add: a + b, L.multiply: a * b, L.concat: np.dstack([a, b])[..., ::2]}[type(layer)]
    return {
        L.act: lambda: z.clip(0),
        L.identity: lambda: z,
        L.layer_norm: lambda: (z - z.mean(-1, keepdims=True)) / np.sqrt(z.var(-1, keepdims=True) + layer.eps),
        L.global_pool: lambda: z.mean(1, keepdims=True),
        L.flatten: lambda: z.reshape(len(z), 1, -1)[..., :: z.shape[1]],
    }[type(layer)]()


SIMPLE = [L.dense(), L.dense(2, 0.5), L.act(), L.serial(L.dense(2), L.act()), L.identity(), L.layer_norm(0.5)]
LAYERS = st.recursive(
    st.sampled_from([*SIMPLE, L.global_pool(), L.flatten()]),
    lambda inner: st.one_of(
        st.builds(L.residual, inner, skip=st.sampled_from([1, 0]), branch=st.sampled_from([1, 0])),
        st.builds(L.repeat, st.just(3), inner),
        *(st.builds(kind, inner, inner) for kind in (L.serial, L.add, L.multiply, L.concat)),
    ),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore:.*own channels")
@settings(max_examples=60)
@given(st.lists(LAYERS, min_size=1, max_size=3))
@example(f"{CENTRED}, residual({UNEVEN}), layer_norm(eps=0.5)")
@example("add(serial(dense(), flatten()), serial(dense(), act(), flatten()))")
@example("dense(), global_pool(), flatten(), act()")
@example("dense(), residual(act(), branch=0), act(), residual(dense(), skip=0), act()")
def test_what_is_accepted_obeys_the_rules(steps):
    try:
        model = read_model(steps, RELU, 1, 0.1)
        graph = model.graph((2,))
    except InputError:
        assume(isinstance(steps, str))
        raise
    assume(sum(isinstance(node.layer, L.multiply) for node in graph) < 3)  # Higher powers are too noisy.
    theory = whole_tensor.output(model, INPUTS, ntk=False)
    z = sampled(model.network, np.repeat(INPUTS, CHANNELS // 2, axis=-1), np.random.default_rng(0))
    size = theory.variance.max() + 1e-12
    np.testing.assert_allclose(np.einsum("ipc,jqc->ijpq", z, z) / CHANNELS, theory.covariance, atol=0.1 * size)
    np.testing.assert_allclose(z.mean(-1), theory.mean, atol=0.05 * size**0.5)
    if graph[-1].is_gaussian:
        np.testing.assert_allclose((z**4).mean(-1), 3 * (z**2).mean(-1) ** 2, rtol=0.1, atol=1e-12)
