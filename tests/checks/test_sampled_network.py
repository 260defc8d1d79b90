"""Layers with no Gaussian rule: sampled channels against finite networks."""

from dataclasses import fields

import numpy as np
import pytest

import eftsym
from eftsym.checks.statistics import z_limit
from eftsym.network import layers, sampled_layers
from eftsym.network.kinds import KINDS
from eftsym.network.text import read_text
from eftsym.theory.signal.channels import pointwise, sizes

BRANCH = "serial(dense(), act())"
GATE = "serial(global_pool(), dense(), act('tanh'))"
PROJECTIONS = (
    "queries=serial(dense(), rms_norm(), gain(1, 0.5)), keys=serial(dense(), act()), values=dense(cw=2, cb=1), "
    "output=dense(cb=0.3, weight_rate=3)"
)

NETWORKS = {
    "embeddings": "inputs(4), embedding(2, padding=3), position_embedding(0.5), act(), dense()",
    "bias and gain": "bias(0.5), gain(0.5, 0.8), dense(), gain(variance=1), act(), bias(0.2)",
    "batch_norm": "dense(), batch_norm(0.05), act(), dense(), batch_norm()",
    "batch_norm of images": "inputs(4), conv(2), act(), batch_norm(0.05), act()",
    "group_norm": "inputs(3), dense(), act(), group_norm(), dense(), group_norm(2, 0.1), act()",
    "groups after concat": f"inputs(2), concat(dense(cw=9), {BRANCH}, widths=(1, 3)), group_norm(8, 0.05), act()",
    "max_pool": "inputs((3, 2)), dense(), max_pool((3, 2), (2, 1), 'same'), act(), max_pool(2, padding=1)",
    "dilation": "inputs(5), conv(2, dilation=3), act(), conv(2, 2, 'circular', dilation=2)",
    "groups": "inputs(3), conv(2, group_size=1), act('tanh'), dense(), conv(2, group_size=4, weight_rate=2), act()",
    "conv_transpose": "inputs(2), conv_transpose(3, 2, 1, 1, cw=2, cb=0.3), act(), conv_transpose(2, dilation=2)",
    "transposed groups": "inputs(2), dense(), conv_transpose(2, 2, group_size=2), act()",
    "upsample": "inputs((2, 1)), dense(), upsample((2, 1)), conv((2, 1)), act()",
    "class_token": "inputs(2), dense(), class_token(2, tokens=2), conv(3), act(), take(-3), dense()",
    "reshape": "dense(), act(), reshape(2), reshape((1, 2)), conv((1, 2)), act()",
    "act of a sum": "dense(), act(), residual(dense()), act('tanh'), dropout(0.3), act()",
    "dependent branches": "dense(), multiply(identity(), act('tanh')), add(identity(), act())",
    "shuffled branches": f"inputs(2), add(concat(dense(), {BRANCH}), concat(dense(cw=0.1), {BRANCH})), "
    "multiply(flatten(), serial(act('tanh'), flatten()))",
    "a pooled gate": f"inputs(3), dense(), multiply(act(), {GATE}), residual(global_pool(), dense())",
    "attention": "inputs(4), dense(), attention(cqk=2, cvo=3)",
    "causal windows": "inputs(4), dense(), attention(causal=True, window=2, head_size=2, dropout=0.3)",
    "rotary": "inputs(4), dense(cb=2), attention(head_size=4, rotary=3, rotary_share=0.5, output=identity())",
    "padded": "inputs(4), embedding(padding=0), class_token(), bias(1), attention(padded=True, head_size=4, window=3)",
    "projections": f"inputs(3), dense(), attention(head_size=3, {PROJECTIONS})",
}


@pytest.fixture(autouse=True)
def fewer_channels(monkeypatch):
    monkeypatch.setattr(sizes, "_MOST", 2048)


def verified(name, width=128, samples=300, **flags):
    return eftsym.verify(
        "relu", network=NETWORKS[name], cw=1.5, cb=0.1, width=width, samples=samples, threads=1, **flags
    )


def test_the_networks_hold_every_sampled_layer_and_argument():
    parts = [layer for text in NETWORKS.values() for layer in read_text(text).parts()]
    seen = {
        (type(part), each.name) for part in parts for each in fields(part) if getattr(part, each.name) != each.default
    }
    kinds = [layers.attention, *(kind for kind in KINDS.values() if issubclass(kind, sampled_layers.Sampled))]
    assert {(kind, each.name) for kind in kinds for each in fields(kind)} - seen == {(layers.attention, "scaling")}


@pytest.mark.parametrize("name", NETWORKS)
def test_every_layer_holds_and_fails_when_it_is_off_by_a_tenth(name):
    result = verified(name)
    assert result.passed
    assert not any("Only the first" in note for note in result.notes)
    assert "theory is sampled too" in result.notes[-1]
    for kind in ("K", "NTK"):
        own = [check for check in result.checks if check.name.startswith(kind) and check.error > 1e-6]
        assert any(abs(check.sampled - 1.1 * check.theory) > result.z_limit * check.error for check in own), kind


def test_a_wrong_way_back_fails_in_the_ntk_alone(monkeypatch):
    right = pointwise._normalised

    def wrong(*given):
        image, back = right(*given)
        return image, lambda gradient: [1.03 * back(gradient)[0]]

    monkeypatch.setattr(pointwise, "_normalised", wrong)
    result = verified("batch_norm")
    assert [check.name for check in result.checks if abs(check.z) > result.z_limit] == ["NTK(sum)"]


def test_z_scores_are_standard_where_the_theory_has_most_of_the_error(monkeypatch):
    monkeypatch.setattr(sizes, "_MOST", 256)
    runs = [verified("embeddings", 256, 100, seed=seed) for seed in range(20)]
    assert all(run.passed for run in runs)
    assert 0.7 < np.sqrt(np.mean([check.z**2 for run in runs for check in run.checks])) < 1.25
    assert runs[0].z_limit == z_limit(6, 32)


@pytest.mark.parametrize(
    ("text", "shape", "width"),
    [
        ("inputs(5), dense()", (2, 5, 3), 64),
        ("inputs((224, 224)), dense(), attention(head_size=3)", (2, 4, 4, 3), 66),
        ("inputs(40), dense(), reshape((5, 8))", (2, 40, 3), 64),
        ("embedding(), dense()", (2, 8, 1), 64),
        ("dense(), upsample((1, 2))", (2, 4, 4, 3), 64),
        ("dense(), batch_norm()", (8, 12), 64),
        ("conv(3), batch_norm()", (2, 4, 4, 12), 64),
        ("conv(3), global_pool(), batch_norm(1)", (8, 4, 4, 12), 64),
    ],
)
def test_drawn_inputs_and_the_width_fit_the_network(monkeypatch, text, shape, width):
    monkeypatch.setattr(sizes, "_MOST", 256)
    result = eftsym.verify("relu", network=text, width=64, samples=20, threads=1)
    assert (result.input_shape, result.width, result.passed) == (shape, width, True)


def test_one_hot_inputs_with_as_many_channels_as_the_sample():
    assert verified("dependent branches", input_file=2048**0.5 * np.eye(2, 2048)).passed


def test_queries_that_see_only_padding():
    text = "embedding(padding=0), position_embedding(), attention(causal=True, padded=True, head_size=2)"
    ids = [[0, 0, 0, 1], [0, 0, 2, 1]]
    assert eftsym.verify("relu", network=text, input_file=ids, width=128, samples=300, threads=1).passed
