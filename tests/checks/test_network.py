import json

import numpy as np
import pytest

import eftsym
from eftsym.checks import kernels
from eftsym.checks import layers as layer_checks
from eftsym.cli.program import _run
from eftsym.symbolic import nodes, rules, stack

pytestmark = pytest.mark.filterwarnings("ignore:.*own channels")

SMALL = {"width": 64, "samples": 100, "threads": 1}
SCALES = {"cw": 1.5, "cb": 0.1}
BRANCH = "serial(dense(), act())"
ATTENTION = "attention(cqk=3, cvo=2, scaling='tied'"

RULES = {
    "dense": ("dense(), act(), dense(cw=2, cb=0.5)", ()),
    "rates": ("dense(weight_rate=3, bias_rate=1), act(), dense(weight_rate=0, bias_rate=2)", ()),
    "two activations": ("dense(), act('tanh'), dense(), act('abs(x)')", ()),
    "layer_norm": ("dense(), act(), layer_norm(eps=0.1), dense()", ()),
    "norm of the input": ("layer_norm(), dense(), layer_norm(), act()", ()),
    "rms_norm": (f"dense(), act(), add(rms_norm(eps=0.5), {BRANCH})", ()),
    "add": (f"add(identity(), {BRANCH}, {BRANCH}), layer_norm()", ()),
    "concat": (f"concat(identity(), {BRANCH}, dense()), layer_norm(), residual(dense())", ()),
    "residual": ("dense(), act(), repeat(2, residual(dense(), act(), skip=0.8, branch=-0.5))", ()),
    "multiply": (f"dense(), multiply(act(), {BRANCH}), layer_norm()", ()),
    "dropout": ("dropout(0.2), dense(), act(), dropout(0.4), layer_norm()", (3,)),
    "scale": (f"dense(), act(), add(scale(-2), {BRANCH})", ()),
    "conv, same": ("conv(2), act(), conv(4, stride=2)", (5,)),
    "conv, circular": ("conv(3, padding='circular'), act(), conv((2, 3), (1, 2), 'circular')", (2, 3)),
    "conv, valid and padded": ("conv(2, 2, padding=1), act(), conv((2, 1, 2), padding='valid')", (2, 3, 2)),
    "avg_pool": ("dense(), act(), avg_pool(2, 1, 'same'), avg_pool(2), layer_norm()", (2, 4)),
    "global_pool": ("conv(2), act(), global_pool(), layer_norm(), dense()", (4,)),
    "flatten": ("conv(2), act(), flatten(), layer_norm(), dense()", (4,)),
    "fourier": ("dense(), act(), add(fourier(2, cr='1/(1+f)'), dense()), act()", (6,)),
    "fourier, with the highest mode": ("fourier(1), act(), fourier(1, cr='2+f^2')", (2, 4)),
    "attention": (f"dense(), act(), {ATTENTION}), act()", (4,)),
    "attention, causal": (f"dense(), residual({ATTENTION}, causal=True))", (4,)),
}


def inputs_at(positions):
    return np.random.default_rng(0).normal(0.4, 1, (2, *positions, 2))


def failed(result):
    return {check.name.partition("(")[0] for check in result.checks if abs(check.z) > result.z_limit}


@pytest.mark.parametrize("name", RULES)
def test_every_rule_holds_and_fails_when_it_is_off_by_two_percent(name):
    text, positions = RULES[name]
    samples = 500 if positions and "attention" not in name else 1500
    result = eftsym.verify("relu", network=text, input_file=inputs_at(positions), width=256, samples=samples, **SCALES)
    assert result.passed
    assert not any("Only the first" in note for note in result.notes)
    for kind in ("K", "NTK"):
        # A variance that a norm fixes at 1 would fail too easily.
        own = [check for check in result.checks if check.name.startswith(kind) and check.error > 1e-6]
        assert any(abs(check.sampled - 1.02 * check.theory) > result.z_limit * check.error for check in own), kind


@pytest.mark.parametrize(("entry", "failures"), [("covariance", {"K", "NTK"}), ("ntk", {"NTK"})])
def test_a_wrong_rule_fails(monkeypatch, entry, failures):
    def wrong(layer, *inputs):
        state = right(layer, *inputs)
        is_act = isinstance(layer, rules.act)
        return state._replace(**{entry: lambda a, b: 1.02 * getattr(state, entry)(a, b)}) if is_act else state

    right = rules.rule
    monkeypatch.setattr(rules, "rule", wrong)
    monkeypatch.setattr(nodes, "_derived", nodes._derived.__wrapped__)
    monkeypatch.setattr(nodes, "node_rule", nodes.node_rule.__wrapped__)
    assert failed(eftsym.verify("tanh", network="mlp", depth=2, width=512, samples=500)) == failures


@pytest.mark.parametrize("formula", ["tanh", "exp(x)"])
@pytest.mark.parametrize("flags", [{"bias": 0.2}, {"cw": 0.5, "cb": 0.1}])
def test_a_wrong_ntk_fails_in_the_plain_stack(monkeypatch, formula, flags):
    tangent = stack.next_tangent
    monkeypatch.setattr(stack, "next_tangent", lambda *values: 1.02 * tangent(*values))
    monkeypatch.setattr(layer_checks, "predicted", lambda *given, ntk: 1.02 * np.array(kernels.predicted(*given, ntk)))
    result = eftsym.verify(formula, **flags, width=256, samples=300, depth=2)
    assert failed(result) == {check.name for check in result.checks if "NTK at" in check.name} != set()


def test_z_scores_are_standard_over_seeds():
    runs = [eftsym.verify("relu", network="post_norm", depth=1, seed=seed, **SMALL) for seed in range(30)]
    assert all(run.passed for run in runs)
    scores = [check.z for run in runs for check in run.checks if check.name != "K(x1, x1)"]
    assert 0.65 < np.sqrt(np.mean(np.square(scores))) < 1.2


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("myrtle5", (2, 4, 4, 3)),
        ("conv(5, padding='valid'), avg_pool(2)", (2, 6, 6, 3)),
        ("conv((2, 2, 2), 2)", (2, 3, 3, 3, 3)),
        ("conv(40, padding='valid')", (2, 40, 3)),
        ("fourier(5)", (2, 12, 3)),
    ],
)
def test_drawn_inputs_fit_the_network(text, shape):
    result = eftsym.verify("relu", network=text, width=64, samples=20)
    assert (result.input_shape, result.passed) == (shape, True)


def test_blank_and_equal_inputs_are_ordinary():
    text = "rms_norm(), dense(bias_rate=1), act(), layer_norm(), dense(bias_rate=1), act()"
    assert eftsym.verify("relu", network=text, input_file=[[0, 0], [1, 2], [1, 2], [5, 5]], **SMALL).passed


def test_what_is_left_out_is_explained():
    jump = eftsym.verify("sign(x)", network="mlp", depth=2, **SMALL)
    assert jump.passed
    assert not any("NTK" in check.name for check in jump.checks)
    assert "NTK is infinite" in str(jump)
    deep = eftsym.verify("relu", network="mlp", depth=40, cw=2, width=128, samples=100)
    assert deep.passed
    assert "of 81 steps are checked" in deep.notes[0]
    faint = eftsym.verify("relu", network="mlp", depth=12, cw=1e-40, **SMALL)
    assert faint.passed
    assert "leave the range" in faint.notes[0]
    with pytest.raises(eftsym.UndecidedError, match="cannot check"):
        eftsym.verify("exp(x)", network="mlp", **SMALL)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"network": "myrtle5", "input_file": np.ones((2, 64, 64, 3))}, "crop"),
        ({"network": "mlp", "depth": 10_000, "width": 100_000}, "GB"),
        ({"network": "myrtle5", "samples": 1_000_000}, "minutes"),
        ({"network": "fourier(1, cr='1/f')"}, "infinite"),
        ({"network": "flatten(), conv(3)"}, "no small input"),
        ({"network": "mlp", "claim": "sparse"}, "unit variance"),
        ({"network": "mlp", "channels": "first"}, "input_file"),
        ({"input_file": [[1.0]]}, "belongs with"),
    ],
)
def test_refusals(flags, words):
    with pytest.raises(eftsym.InputError, match=words):
        eftsym.verify("relu", **flags)


def test_the_command(tmp_path, capsys):
    np.savetxt(table := tmp_path / "rows.csv", np.random.default_rng(0).normal(size=(5, 6)), delimiter=",")
    flags = f"--network cnn --depth 1 --shape 2,3 --channels none --width 512 --samples 20 --plot {tmp_path}/z.png"
    assert _run(["verify", "relu", "--input-file", str(table), "--json", *flags.split()]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["input_shape"], found["width"], found["regime"]) == ([2, 2, 3, 1], 512, None)
    assert found["network"].startswith("repeat(depth, conv(3)")
    assert (tmp_path / "z.png").exists()
