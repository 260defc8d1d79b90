"""What the commands do with layers that have no Gaussian rule, and with bad input to those."""

import json
import math

import numpy as np
import pytest

import eftsym
from eftsym.cli.program import _run
from eftsym.theory.signal.channels import sizes

ROWS = np.random.default_rng(0).normal(size=(3, 4))
PLAIN = "dense(), repeat(depth, act(), dense())"
BY_RULES = {
    "gram": lambda **flags: eftsym.gram("relu", ROWS, depth=2, **flags).nngp.tolist(),
    "classify": lambda **flags: eftsym.classify("relu", **flags).regime,
    "kernel": lambda **flags: eftsym.kernel("relu", depth=2, at=0.5, **flags).to_dict() | {"network": None},
    "spectrum": lambda **flags: eftsym.spectrum("relu", depth=1, dim=2, lmax=2, **flags).to_dict() | {"network": None},
    "moments": lambda **flags: eftsym.moments("x^2", depth=1, dim=2, **flags).to_dict() | {"network": None},
    "init": lambda **flags: eftsym.init("relu", **flags).cw,
    "derive": lambda **flags: str(eftsym.derive("network", "relu", **flags)).replace("inputs(4, variance=2), ", ""),
}


@pytest.fixture(autouse=True)
def fewer_channels(monkeypatch):
    monkeypatch.setattr(sizes, "_MOST", 512)


@pytest.mark.parametrize(
    "command",
    [
        "gram relu rows.npy --depth 2",
        "classify relu",
        "kernel relu --depth 2 --at 0.5",
        "spectrum relu --depth 2 --dim 2",
        "moments tanh --depth 2 --dim 2",
        "field relu --depth 2 -o field.npy",
        "init tanh",
        "derive network relu",
        "generate relu --depth 2 -o made.py",
        "report relu -o report.html",
        "phases tanh(a*x) --over a=1:2",
    ],
)
@pytest.mark.parametrize(
    ("network", "name"),
    [("transformer", "attention"), (f"{PLAIN}, batch_norm()", "batch_norm"), (f"{PLAIN}, max_pool(2)", "max_pool")],
)
def test_a_command_that_needs_a_rule_names_the_layer(monkeypatch, tmp_path, command, network, name):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", ROWS)
    with pytest.raises(eftsym.InputError, match=rf"^{name}\(2?\), at .* no Gaussian rule"):
        _run([*command.split(), "--network", network])


def test_the_named_transformer_adds_what_its_branches_must():
    """Unrelated tokens have independent logits, so attention adds Σ softmax². The MLP adds E relu² = 1/2."""
    weights = np.exp(np.random.default_rng(0).normal(size=(100_000, 16)))
    attended = np.mean((weights**2).sum(axis=1) / weights.sum(axis=1) ** 2)
    result = eftsym.propagate("relu", network="transformer", depth=1)
    assert result.accuracy.kind == "sampled"
    for step, expected in zip(result.steps[2:], (1 + attended, 1.5 + attended), strict=True):
        assert abs(step.variance - expected) < 4 * step.variance_error < 0.1


def test_the_named_transformer_is_verified(capsys):
    command = "verify gelu --network transformer --depth 1 --width 128 --samples 40 --json"
    assert _run(command.split()) == 0
    assert any("NTK" in check["name"] for check in json.loads(capsys.readouterr().out)["checks"])


def test_the_estimator_names_the_layer():
    pytest.importorskip("sklearn")
    from eftsym.sklearn import NetworkKernel

    with pytest.raises(eftsym.InputError, match="attention"):
        NetworkKernel("relu", network="transformer")(ROWS)


@pytest.mark.parametrize("command", BY_RULES)
def test_a_command_that_needs_a_rule_ignores_inputs(command):
    assert BY_RULES[command](network=f"inputs(4, variance=2), {PLAIN}") == BY_RULES[command](network=PLAIN)


def test_a_depth_may_take_the_rule_away(tmp_path):
    network = "repeat(depth - 2, dense()), act(), dense()"
    with pytest.raises(eftsym.InputError, match="needs a Gaussian"):
        eftsym.generate("relu", network=network, depth=2, output=tmp_path / "made.py")
    assert eftsym.propagate("relu", network=network, depth=2).accuracy.kind == "sampled"


def test_token_ids_with_padding(tmp_path, capsys):
    """With equal logits, attention takes the mean of the tokens that are not padding."""
    np.save(tmp_path / "ids.npy", ids := np.array([[7, 3, 0, 0], [3, 5, 0, 0]]))
    np.savetxt(tmp_path / "ids.csv", ids, "%d", ",")
    network, found = "embedding(padding=0), attention(cqk=0, padded=True, head_size=4)", []
    for name in ("ids.npy", "ids.csv"):
        assert _run(["propagate", "relu", "--network", network, "--input-file", str(tmp_path / name), "--json"]) == 0
        found.append(json.loads(capsys.readouterr().out)["steps"][-1])
    assert found[0] == found[1]
    assert abs(found[0]["variance"] - 0.5) < 4 * found[0]["variance_error"] < 0.05
    assert abs(found[0]["correlation"] - 0.5) < 4 * found[0]["correlation_error"] < 0.1
    with pytest.warns(eftsym.InputWarning, match="no effect on token ids"):
        eftsym.propagate("relu", network="embedding()", variance=2)


def test_gradients_are_infinite_before_a_jump():
    result = eftsym.propagate("sign(x)", network="dense(), act(), bias(1)")
    assert [step.gradient for step in result.steps] == [math.inf, math.inf, 1, 1]
    assert (result.gradients, result.steps[0].gradient_error) == ("explode", None)
    assert "nan" not in str(result)


@pytest.mark.parametrize("inputs", [ROWS[:1], np.zeros((3, 4))])
def test_a_batch_without_variance_stays_blank(inputs):
    last = eftsym.propagate("relu", network="dense(), batch_norm(), act()", input_file=inputs).steps[-1]
    assert (last.variance, last.correlation) == (0, None)


@pytest.mark.parametrize("cw", [1e200, 1e-200])
@pytest.mark.parametrize("text", ["{0}, {0}, bias(0)", "dense(), residual({0}, {0}, batch_norm(), dense())"])
def test_values_out_of_range_are_not_taken_for_zeros(text, cw):
    with pytest.raises(eftsym.UndecidedError, match="range of doubles"):
        eftsym.propagate("relu", network=text.format(f"dense(cw={cw})"))


def test_an_overflow_before_a_norm_is_not_verified():
    with pytest.raises(eftsym.UndecidedError, match="overflow"):
        eftsym.verify("relu", network="dense(cw=1e200), dense(cw=1e200), batch_norm()", width=32, samples=10)


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("embedding()", {"input_file": ROWS}, "takes token ids"),
        ("embedding()", {"input_file": [[1, 2, 3, 4]], "shape": "2,2"}, "are for vectors"),
        ("dense(), attention()", {"input_file": ROWS}, "no positions here"),
        ("reshape((2, 2)), conv(3)", {"input_file": ROWS}, "not all alike"),
        ("inputs(4), dense(), flatten(), reshape(4)", {}, "not all alike"),
        ("inputs(4), dense(), avg_pool(2), attention(padded=True)", {}, "own positions"),
        ("inputs(4), dense(), take(4)", {}, "only 4 positions"),
        ("inputs(4), conv_transpose(2, padding=9)", {}, "cuts off"),
        ("inputs(4), max_pool(2, padding=2)", {}, "less than its size"),
        ("conv(1000, dilation=2)", {}, "taps|GB"),
        ("inputs(200), dense(), attention(head_size=1000000)", {}, "GB"),
        ("dense(), conv(3, group_size=100000)", {}, "too many|GB"),
    ],
)
@pytest.mark.parametrize("command", [eftsym.propagate, eftsym.verify])
def test_refusals(command, text, flags, words):
    with pytest.raises(eftsym.InputError, match=words):
        command("relu", network=text, **flags)


def test_drawn_inputs_that_are_too_large():
    with pytest.raises(eftsym.InputError, match="drawn inputs would take"):
        eftsym.propagate("relu", network="inputs(100, channels=1000000), dense()")
