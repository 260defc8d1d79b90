"""`eftsym.torch.read`: the texts of hand-written models, and what it refuses."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional as F  # noqa: E402

import eftsym  # noqa: E402
from eftsym.core.errors import InputError  # noqa: E402
from eftsym.torch import read  # noqa: E402

DENSE = "dense(cw=1, cb=0)"
PROJECTIONS = f"queries={DENSE}, keys={DENSE}, values={DENSE}"
SEQUENCES, IMAGES = "inputs(6, channels=32)", "inputs((8, 8), channels=4)"


class Written(nn.Module):
    """Its forward is a function of the input and these modules or parameters, so that no class gives it away."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.count = function, len(parts)
        for name, part in zip("abcd", parts, strict=False):
            setattr(self, name, part)

    def forward(self, x):
        return self.function(x, *(getattr(self, name) for name in "abcd"[: self.count]))


def signs(*shape):
    return 2.0 * torch.randint(2, shape) - 1


def exact(layer, cw=1.0, cb=0.0, fan_in=None):
    """Random signs have exactly the variance that is asked for."""
    with torch.no_grad():
        layer.weight.copy_(signs(*layer.weight.shape) * math.sqrt(cw / (fan_in or layer.weight[0].numel())))
        layer.bias.copy_(signs(*layer.bias.shape) * math.sqrt(cb))
    return layer


def linear(inputs=32, outputs=32, **variances):
    return exact(nn.Linear(inputs, outputs), **variances)


def conv(inputs=4, outputs=16, size=3, padding=1, **options):
    return exact(nn.Conv2d(inputs, outputs, size, padding=padding, **options))


def vectors():
    return signs(16, 32)


def sequences():
    """The positions of an example cancel, so that no correlation comes by chance."""
    return torch.cat([half := signs(4, 3, 32), -half], 1)


def images():
    return torch.cat([half := signs(2, 4, 4, 8), -half], 2)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def text(inputs, *modules):
    return str(read(nn.Sequential(*modules), inputs))


def heads(x):
    return x.unflatten(-1, (2, 16)).transpose(1, 2)


def joined(x):
    return x.transpose(1, 2).flatten(2)


def rotated(x):
    angles = torch.outer(torch.arange(6.0), 100 ** -(torch.arange(8) / 8)).repeat(1, 2)
    return x * angles.cos() + torch.cat([-x[..., 8:], x[..., :8]], -1) * angles.sin()


def fused_attention(x, qkv):
    return joined(F.scaled_dot_product_attention(*map(heads, qkv(x).chunk(3, -1)), is_causal=True))


def written_attention(x, qkv):
    queries, keys, values = map(heads, qkv(x).split(32, -1))
    logits = (queries @ keys.mT / 4).masked_fill(torch.ones(6, 6).triu(1).bool(), -math.inf)
    return joined(logits.softmax(-1) @ values)


class TestElementwise:
    def test_a_function_in_forward_is_read_as_its_module_is(self):
        expected = "dense(cw=2, cb=0.25), act('gelu'), " + DENSE
        first, second = linear(cw=2, cb=0.25), linear()
        assert text(vectors(), Written(lambda x, a, b: b(F.gelu(a(x))), first, second)) == expected
        assert text(vectors(), first, nn.GELU(), second) == expected

    def test_a_run_of_operations_is_one_formula(self):
        assert text(vectors(), linear(), Written(lambda x: torch.sin(30 * x))) == f"{DENSE}, act('sin(30*x)')"

    def test_operations_that_are_dispatched_with_other_arguments(self):
        softplus = Written(lambda x: torch.logaddexp(x, torch.zeros_like(x)))
        assert text(vectors(), linear(), softplus) == f"{DENSE}, act('log(exp(x) + 1)')"
        assert "erf(0.70710678" in text(vectors(), linear(), Written(lambda x: x * torch.special.ndtr(x)))

    def test_an_operation_in_place(self):
        assert text(vectors(), linear(), nn.ReLU(inplace=True)) == f"{DENSE}, act('relu')"

    def test_a_written_rms_norm(self):
        norm = Written(
            lambda x, gains: gains * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)),
            nn.Parameter(torch.full((32,), 2.0)),
        )
        assert text(vectors(), linear(), norm) == f"{DENSE}, rms_norm(eps=1e-06), scale(2)"

    def test_a_written_layer_norm(self):
        norm = Written(lambda x: (x - x.mean(-1, keepdim=True)) / (x.var(-1, False, keepdim=True) + 1e-3).sqrt())
        assert text(vectors(), linear(), norm) == f"{DENSE}, layer_norm(eps=0.001)"

    def test_dropout_counts_only_in_training(self):
        model = nn.Sequential(linear(), nn.Dropout(0.25))
        assert str(read(model, vectors())) == f"{DENSE}, dropout(0.25)"
        assert str(read(model.eval(), vectors())) == DENSE


class TestBranches:
    def test_swiglu(self):
        gated = Written(lambda x, a, b, c: c(F.silu(a(x)) * b(x)), linear(cw=2), linear(cw=3), linear())
        assert text(vectors(), gated) == f"multiply(serial(dense(cw=2, cb=0), act('silu')), dense(cw=3, cb=0)), {DENSE}"

    def test_an_activation_after_a_sum(self):
        block = Written(lambda x, a: F.relu(x + 0.5 * a(x)), linear())
        assert text(vectors(), linear(), block) == f"{DENSE}, residual({DENSE}, branch=0.5), act('relu')"

    def test_like_blocks_are_a_repeat(self):
        blocks = (Written(lambda x, a: x + a(x.tanh()), linear()) for _ in range(5))
        assert text(vectors(), linear(cw=2), *blocks) == f"dense(cw=2, cb=0), repeat(5, residual(act('tanh'), {DENSE}))"

    def test_the_order_is_that_of_the_computation(self):
        model = Written(lambda x, head, body: head(body(x).relu()), linear(cw=3), linear(cw=2))
        assert text(vectors(), model) == "dense(cw=2, cb=0), act('relu'), dense(cw=3, cb=0)"


class TestAttention:
    @pytest.mark.parametrize("function", [fused_attention, written_attention])
    def test_each_part_of_fused_weights_has_its_own_variance(self, function):
        qkv = linear(32, 96)
        qkv.weight.data[32:64] *= 2
        assert text(sequences(), Written(function, qkv), linear(cw=3)) == (
            f"{SEQUENCES}, attention(causal=True, head_size=16, queries={DENSE}, keys=dense(cw=4, cb=0), "
            f"values={DENSE}, output=dense(cw=3, cb=0))"
        )

    def test_rotary_positions(self):
        def attended(x, queries, keys, values):
            turned = rotated(heads(queries(x))), rotated(heads(keys(x)))
            return joined(F.scaled_dot_product_attention(*turned, heads(values(x))))

        found = text(sequences(), Written(attended, linear(), linear(), linear()), linear())
        assert found == f"{SEQUENCES}, attention(head_size=16, rotary=100, {PROJECTIONS}, output={DENSE})"

    @pytest.mark.parametrize("batch_first", [True, False])
    @pytest.mark.parametrize("training", [True, False])
    def test_multihead_attention(self, batch_first, training):
        layer = nn.MultiheadAttention(32, 2, dropout=0.5, batch_first=batch_first).train(training)
        layer.in_proj_weight.data = linear(32, 96).weight.data
        exact(layer.out_proj)
        inputs = sequences() if batch_first else sequences().transpose(0, 1)
        found = text(inputs, Written(lambda x, a: a(x, x, x)[0], layer))
        dropout = "dropout=0.5, " * training
        assert found == f"{SEQUENCES}, attention(head_size=16, {dropout}{PROJECTIONS}, output={DENSE})"


class TestImages:
    def test_a_grouped_convolution(self):
        found = text(images(), conv(), conv(16, groups=4))
        assert found == f"{IMAGES}, conv(3, cw=1, cb=0), conv(3, cw=1, cb=0, group_size=4)"

    def test_a_transposed_convolution_counts_the_taps_that_reach_an_output(self):
        layer = exact(nn.ConvTranspose2d(4, 16, 4, stride=2, padding=1), fan_in=4 * 2 * 2)
        assert text(images(), layer) == f"{IMAGES}, conv_transpose(4, stride=2, padding=1, cw=1, cb=0)"

    def test_pools(self):
        pools = nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        assert text(images(), conv(), *pools, linear(16)) == (
            f"{IMAGES}, conv(3, cw=1, cb=0), max_pool(3, stride=2, padding=1), avg_pool(2), global_pool(), {DENSE}"
        )

    def test_batch_norm_in_training_and_in_evaluation(self):
        norm = nn.BatchNorm2d(16, eps=0.25)
        norm.running_var.fill_(3.75)
        assert text(images(), conv(), norm) == (
            "inputs((8, 8), channels=4, examples=2), conv(3, cw=1, cb=0), batch_norm(eps=0.25)"
        )
        assert text(images(), conv(), norm.eval()) == f"{IMAGES}, conv(3, cw=1, cb=0), scale(0.5)"

    def test_batch_norm_on_large_images(self):
        assert text(signs(8, 4, 112, 112), conv(), nn.BatchNorm2d(16)).endswith("batch_norm(eps=1e-05)")

    def test_circular_padding_of_the_input(self):
        assert text(images(), conv(padding_mode="circular")) == f"{IMAGES}, conv(3, padding='circular', cw=1, cb=0)"


def dropped_path(x):
    return x * x.new_empty(len(x), 1).bernoulli_(0.75).div_(0.75)


class TestLikenesses:
    """What is read as a layer that it only resembles is said, with its module."""

    @pytest.mark.parametrize("mode", ["reflect", "replicate"])
    def test_padding_from_the_edge(self, mode):
        with pytest.warns(UserWarning, match="In '0'.* is read as circular"):
            assert text(images(), conv(padding_mode=mode)) == f"{IMAGES}, conv(3, padding='circular', cw=1, cb=0)"

    def test_dropout_of_channels(self):
        with pytest.warns(UserWarning, match="In '1'.* drops whole channels"):
            assert text(images(), conv(), nn.Dropout2d(0.25)) == f"{IMAGES}, conv(3, cw=1, cb=0), dropout(0.25)"

    @pytest.mark.parametrize(
        ("function", "expected"),
        [
            (dropped_path, "dropout(0.25)"),
            (lambda x: x * (0.7 + torch.rand(len(x), 1)).floor(), "dropout(0.3), scale(0.7)"),
        ],
    )
    def test_stochastic_depth(self, function, expected):
        with pytest.warns(UserWarning, match="In '1'.* or examples"):
            assert text(vectors(), linear(), Written(function)) == f"{DENSE}, {expected}"

    def test_the_last_token_before_the_padding(self):
        last = Written(lambda x: x[torch.arange(4), torch.tensor([5, 2, 4, 3])])
        with pytest.warns(UserWarning, match="In '1'.* the earliest"):
            assert text(sequences(), linear(), last) == f"{SEQUENCES}, {DENSE}, take(2)"


class TestRefusals:
    @pytest.mark.parametrize(
        ("module", "operation"),
        [
            (Written(lambda x: x.cumsum(1)), "cumsum"),
            (Written(lambda x: x.sort(1).values), "sort"),
            (Written(lambda x: x + torch.randn_like(x)), "add of noise"),
            (nn.Softmax(1), "softmax"),
            (nn.AdaptiveAvgPool2d(3), "adaptive_avg_pool2d whose windows differ in size"),
            (nn.Upsample(scale_factor=2, mode="bilinear"), "upsample_bilinear2d"),
        ],
    )
    def test_an_unknown_operation_is_named_with_its_module(self, module, operation):
        words = f"'1.0' ({type(module).__name__}) has an operation with no rule: {operation}"
        with pytest.raises(InputError, match=re.escape(words)) as caught:
            text(images(), conv(), nn.Sequential(module), conv(16))
        assert caught.value.cause == "no-rule"

    def test_of_unfinished_attention_the_cause_is_named(self):
        capped = Written(lambda x, a, b: (a(x) @ b(x).mT / 4).tanh().softmax(-1) @ x, linear(), linear())
        with pytest.raises(InputError, match=r"^'0' \(Written\) has an operation with no rule: tanh on attention's"):
            text(sequences(), capped)

    def test_crossing_branches(self):
        def crossed(x, a, b, c):
            first = a(x)
            second = x + b(first)
            return first + c(second)

        with pytest.raises(InputError, match="branches that cross"):
            text(vectors(), Written(crossed, linear(), linear(), linear()))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_number_types(dtype):
    model = nn.Sequential(linear(cw=2), nn.SiLU(), nn.LayerNorm(32)).to(dtype)
    assert str(read(model, vectors().to(dtype))) == "dense(cw=2, cb=0), act('silu'), layer_norm(eps=1e-05)"


def test_token_ids():
    table = nn.Embedding.from_pretrained(0.5 * signs(24, 32))
    found = text(torch.arange(24).reshape(4, 6), table, linear())
    assert found == f"inputs(6), embedding(cw=0.25), {DENSE}"


def test_drawn_tokens_repeat_as_often_as_the_text_says():
    first = eftsym.propagate("relu", network="inputs(4, correlation=0.04), embedding(), dense()").steps[0]
    assert first.position_correlation == pytest.approx(0.04, abs=0.03)


WIDTH = 512
LEAVES = st.tuples(st.sampled_from(["linear", "relu", "tanh", "norm", "dropout"]), st.sampled_from([0.5, 1, 2]))
TREES = st.recursive(
    LEAVES, lambda tree: st.tuples(st.sampled_from(["serial", "residual", "add", "gate"]), tree, tree), max_leaves=5
)


def built(tree):
    """Each leaf has weights of its own."""
    kind, *parts = tree
    if len(parts) == 1:
        after = {"relu": nn.ReLU(), "tanh": nn.Tanh(), "norm": nn.LayerNorm(WIDTH), "dropout": nn.Dropout(0.2)}
        return nn.Sequential(linear(WIDTH, WIDTH, cw=parts[0], cb=0.04), after.get(kind, nn.Identity()))
    function = {
        "serial": lambda x, a, b: b(a(x)),
        "residual": lambda x, a, b: x - 0.5 * b(a(x)),
        "add": lambda x, a, b: a(x) + b(x),
        "gate": lambda x, a, b: a(x) * b(x),
    }[kind]
    return Written(function, *map(built, parts))


@pytest.mark.filterwarnings("ignore:.*the inputs' own channels")
@settings(max_examples=15)
@given(TREES, TREES)
def test_the_text_of_a_nested_model_has_its_variance(first, second):
    torch.manual_seed(0)
    model, inputs = nn.Sequential(built(first), built(second)), signs(64, WIDTH)
    predicted = eftsym.propagate("relu", network=str(read(model, inputs))).steps[-1].variance
    measured = []
    for _ in range(4):
        with torch.no_grad():
            measured.append(float(nn.Sequential(built(first), built(second))(inputs).square().mean()))
    assert np.mean(measured) == pytest.approx(predicted, rel=0.1)


@pytest.mark.skipif(not hasattr(nn, "RMSNorm"), reason="nn.RMSNorm needs PyTorch 2.4")
def test_the_built_in_rms_norm_is_read():
    model = nn.Sequential(nn.Linear(8, 64), nn.RMSNorm(64, eps=1e-6))
    assert str(read(model, torch.randn(4, 8))).endswith("), rms_norm(eps=1e-06)")
