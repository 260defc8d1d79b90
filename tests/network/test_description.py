import pickle
from dataclasses import FrozenInstanceError
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.core.errors import InputError
from eftsym.network.description import Network, plain_stack, stack_by_layer
from eftsym.network.graph import unrolled
from eftsym.network.layers import act, dense, repeat, serial

NAMES = {each.__name__: each for each in (Network, act, dense, repeat, serial)}
LAYERS = st.recursive(
    st.just(act()) | st.builds(dense, st.none() | st.floats(1e-9, 4), bias_rate=st.none() | st.integers(0, 2)),
    lambda inner: st.builds(
        lambda times, steps: serial(*steps) if times is None else repeat(times, *steps),
        st.none() | st.integers(0, 4),
        st.lists(inner, max_size=3),
    ),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(LAYERS, max_size=4))
def test_a_description_is_data_and_is_checked_as_if_unrolled(steps):
    kinds = [type(layer) for layer in serial(*steps).walk()]
    network, pairs = Network(*steps), zip([None, *kinds], kinds, strict=False)
    assert network.is_sampled == any(kind is act and before is not dense for before, kind in pairs)
    if network.is_sampled:
        with pytest.raises(InputError, match=r"put dense\(\) before act\(\)"):
            unrolled(network, None)
    assert network.depth == kinds.count(act)
    assert {network, pickle.loads(pickle.dumps(network)), eval(f"Network({network})", NAMES)} == {network}


def test_a_deep_stack_is_not_unrolled():
    network = plain_stack(10**15, dense(2, 0), first=dense(1, 0))
    assert network.depth == 10**15
    assert list(islice(network.walk(), 4)) == [dense(1, 0), act(), dense(2, 0), act()]
    with pytest.raises(FrozenInstanceError):
        network.steps = ()


def test_values_by_layer_keep_their_order():
    cw, cb = [1, 2, 2, 3, 2], [0, 1, 1, 1, 1]
    assert list(stack_by_layer(cw, cb).walk())[::2] == list(map(dense, cw, cb))
    assert stack_by_layer([2] * 4, [1] * 4) == plain_stack(3, dense(2, 1))
