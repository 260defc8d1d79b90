"""`eftsym.torch.diagnose` on hand-written models: its measurements, its findings, and what it leaves alone."""

import json
import math
import random

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional as F  # noqa: E402

from eftsym.core import limits  # noqa: E402
from eftsym.core.errors import InputError  # noqa: E402
from eftsym.theory.signal.channels import sizes  # noqa: E402
from eftsym.torch import diagnose, read  # noqa: E402

VOCABULARY = 200
UNSCALED = "The residual projections are unscaled"
MISTAKEN = "Was a variance used for a standard deviation?"


@pytest.fixture(autouse=True)
def seeded_with_small_samples(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(sizes, "_USUAL_WORK", 1e7)


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def mlp(width=128, depth=6, cw=2.0, activation=nn.ReLU):
    model = nn.Sequential(*(part for _ in range(depth) for part in (nn.Linear(width, width, bias=False), activation())))
    for layer in model[::2]:
        nn.init.normal_(layer.weight, std=math.sqrt(cw / width))
    return model


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.ln_1, self.qkv, self.attn_proj = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.ln_2, self.fc, self.mlp_proj = (
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.Linear(4 * width, width),
        )

    def forward(self, x):
        heads = (each.unflatten(-1, (-1, 32)).transpose(1, 2) for each in self.qkv(self.ln_1(x)).chunk(3, -1))
        x = x + self.attn_proj(F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.mlp_proj(F.gelu(self.fc(self.ln_2(x))))


class GPT(nn.Module):
    """With PyTorch's own initialization."""

    def __init__(self, width, depth):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(VOCABULARY, width), nn.Embedding(16, width)
        self.h = nn.Sequential(*(Block(width) for _ in range(depth)))
        self.ln_f, self.head = nn.LayerNorm(width), nn.Linear(width, VOCABULARY, bias=False)

    def forward(self, ids):
        return self.head(self.ln_f(self.h(self.wte(ids) + self.wpe(torch.arange(ids.shape[1])))))


def nano_gpt(width=64, depth=4, scales_projections=True):
    model = GPT(width, depth)
    model.head.weight = model.wte.weight
    for name, values in model.named_parameters():
        if values.ndim == 2:
            nn.init.normal_(values, std=0.02 / (math.sqrt(2 * depth) if scales_projections and "proj" in name else 1))
        elif name.endswith("bias"):
            nn.init.zeros_(values)
    return model


class ResidualBlock(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.first, self.second = (nn.Conv2d(64, 64, 3, padding=1, bias=False) for _ in range(2))
        nn.init.kaiming_normal_(self.first.weight)
        nn.init.kaiming_normal_(self.second.weight).data.mul_(factor)

    def forward(self, x):
        return F.relu(x + self.second(F.relu(self.first(x))))


def resnet(depth, factor):
    blocks = (ResidualBlock(factor) for _ in range(depth))
    return nn.Sequential(nn.Conv2d(3, 64, 3), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.norm = nn.MultiheadAttention(64, 2, batch_first=True), nn.LayerNorm(64)

    def forward(self, x):
        return self.norm(self.attention(x, x, x)[0])


def ids():
    return torch.randint(VOCABULARY, (4, 16))


def by_name(diagnosis):
    return {layer.name: layer for layer in diagnosis.layers}


def finding(diagnosis, words):
    found = [each for each in diagnosis.findings if words in each]
    assert len(found) == 1, diagnosis.findings
    return found[0]


def mean_cosine(groups):
    """Between two different members of a group, of an array (groups, members, values)."""
    cosines = F.cosine_similarity(groups[:, :, None], groups[:, None], dim=-1)
    return float(cosines[:, ~torch.eye(groups.shape[1], dtype=torch.bool)].mean())


def hooked_outputs(model, inputs):
    outputs = {}
    for name, module in model.named_modules():
        module.register_forward_hook(lambda _, __, output, name=name: outputs.update({name: output}))
    model(inputs)
    return outputs


class TestMeasurements:
    @pytest.mark.parametrize(
        ("make", "grouped"),
        [
            (lambda: (mlp(), torch.randn(32, 128)), lambda z: z[None]),
            (lambda: (nano_gpt(depth=2), ids()), lambda z: z.reshape(-1, *z.shape[-2:])),
            (
                lambda: (nn.Sequential(*resnet(2, 1)[:3]), torch.randn(4, 3, 8, 8)),
                lambda z: z.flatten(2).mT,
            ),
        ],
        ids=["vectors", "tokens", "images"],
    )
    def test_they_are_those_of_hooks_and_autograd(self, make, grouped):
        model, inputs = make()
        layers, outputs = by_name(diagnose(model, inputs)), hooked_outputs(model, inputs)
        noises = [torch.randn_like(outputs[""]) for _ in range(16)]
        passes = [torch.autograd.grad(outputs[""], [*outputs.values()], each, retain_graph=True) for each in noises]
        assert layers.keys() == outputs.keys()
        for (name, output), gradients in zip(outputs.items(), zip(*passes, strict=True), strict=True):
            measured = layers[name].measured
            gradient = float(torch.stack(gradients).square().sum() / torch.stack(noises).square().sum())
            assert measured.variance == pytest.approx(float(output.detach().square().mean()), rel=1e-5), name
            assert measured.correlation == pytest.approx(mean_cosine(grouped(output.detach())), abs=1e-5), name
            assert measured.gradient == pytest.approx(gradient, rel=0.1), name

    def test_an_output_counts_as_it_was_before_a_change_in_place(self):
        model, inputs = mlp(depth=2), torch.randn(32, 128)
        expected = diagnose(model, inputs).to_dict()
        model[1].inplace = model[3].inplace = True
        assert diagnose(model, inputs).to_dict() == expected

    def test_frozen_weights_and_no_grad_hide_no_gradient(self):
        model, inputs = nano_gpt(depth=1), ids()
        expected = diagnose(model, inputs).to_dict()
        with torch.no_grad():
            assert diagnose(model.requires_grad_(False), inputs).to_dict() == expected

    def test_the_seed_decides_the_masks(self):
        model, inputs = nn.Sequential(nn.Linear(16, 16), nn.Dropout(0.5)), torch.randn(8, 16)
        first, again, other = (diagnose(model, inputs, seed=seed).layers[-1].measured for seed in (1, 1, 2))
        assert first == again != other


class TestPredictions:
    def test_relu_at_criticality(self):
        model = mlp(256, 2)
        for layer in model[::2]:
            layer.weight.data = layer.weight.data.sign() * math.sqrt(2 / 256)
        first, activated, *_ = (layer.predicted for layer in diagnose(model, torch.randn(64, 256).sign()).layers)
        assert (first.variance, activated.variance) == pytest.approx((2, 1), rel=0.02)
        assert (first.correlation, activated.correlation) == pytest.approx((0, 1 / math.pi), abs=0.02)
        assert (first.gradient, activated.gradient) == pytest.approx((0.5, 1), rel=0.05)

    def test_past_an_unknown_operation_there_are_only_measurements(self):
        model = nn.Sequential(nn.Linear(64, 64), Calling(lambda x: x.cumsum(-1)), nn.Linear(64, 64))
        diagnosis = diagnose(model, inputs := torch.randn(32, 64))
        words = "'1' (Calling) has an operation with no rule: cumsum"
        before, *after = diagnosis.layers
        assert before.predicted.variance == pytest.approx(before.measured.variance, rel=0.1)
        assert before.predicted.gradient is None
        assert words in before.reason
        assert [(layer.predicted, layer.reason) for layer in after] == [(None, words)] * 3
        assert after[-1].measured.variance == pytest.approx(float(model(inputs).detach().square().mean()), rel=1e-5)
        assert before.measured.gradient > 1
        assert finding(diagnosis, "no rule").startswith(words)
        assert diagnosis.network is None

    @pytest.mark.parametrize("last", [nn.Softmax, nn.LogSoftmax])
    def test_a_final_softmax_is_named_and_is_no_dying_signal(self, last):
        diagnosis = diagnose(nn.Sequential(*mlp(depth=3), nn.Linear(128, 1000), last(-1)), torch.randn(32, 128))
        for layer in diagnosis.layers[:-2]:
            assert layer.predicted.variance == pytest.approx(layer.measured.variance, rel=0.3)
        assert diagnosis.findings == (finding(diagnosis, f"'7' ({last.__name__}) has an operation with no rule"),)

    @pytest.mark.filterwarnings("ignore:enable_nested_tensor")
    @pytest.mark.parametrize("batch_first", [True, False])
    @pytest.mark.parametrize("training", [True, False])
    def test_every_module_of_an_encoder_has_one(self, batch_first, training):
        layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=batch_first)
        model = nn.TransformerEncoder(layer, 1).train(training)
        layers = by_name(diagnose(model, torch.randn(12, 10, 128)))
        assert {name for name, module in model.named_modules() if list(module.parameters(False))} < layers.keys()
        for name, each in layers.items():
            assert each.predicted.variance == pytest.approx(each.measured.variance, rel=0.15), name

    def test_examples_are_given_up_before_a_model_is_too_large(self, monkeypatch):
        model, inputs = nn.Sequential(nn.Linear(8, 64), nn.BatchNorm1d(64), nn.ReLU()), torch.randn(64, 8)
        monkeypatch.setattr(limits, "SAMPLED_CHANNEL_VALUES", 3 * 64 * 16)
        diagnosis = diagnose(model, inputs)
        assert diagnosis.layers[-1].predicted.variance == pytest.approx(0.5, rel=0.05)
        assert "on 16 of the examples" in diagnosis.notes[-1]
        monkeypatch.setattr(limits, "SAMPLED_CHANNEL_VALUES", 3 * 64)
        assert "too many to follow" in finding(diagnose(model, inputs), "Nothing is predicted")

    def test_the_weights_of_a_fourier_layer_have_one(self):
        model = pytest.importorskip("neuralop.models").FNO((4, 4), 3, 1, 256, n_layers=1)
        weights = by_name(diagnose(model, torch.randn(4, 3, 8, 8)))["fno_blocks.convs.0.weight"]
        assert weights.predicted.variance == pytest.approx(weights.measured.variance, rel=0.3)

    def test_a_module_that_is_never_called_is_listed(self):
        model = Attending()
        model.spare = nn.Linear(4, 4)
        assert by_name(diagnose(model, torch.randn(2, 8, 64)))["spare"].reason == "the model does not call it"


class TestFindings:
    @pytest.mark.parametrize(("width", "depth"), [(64, 2), (64, 12), (256, 4)])
    @pytest.mark.parametrize("make", [nano_gpt, GPT])
    def test_a_healthy_gpt_has_none(self, make, width, depth):
        assert diagnose(make(width, depth), ids()).findings == ()

    @pytest.mark.parametrize("depth", [2, 12])
    def test_a_healthy_stack_or_resnet_has_none(self, depth):
        assert diagnose(mlp(depth=depth), torch.randn(32, 128)).findings == ()
        assert diagnose(resnet(depth, depth**-0.5), torch.randn(4, 3, 8, 8)).findings == ()

    def test_unscaled_projections_of_a_gpt(self):
        found = finding(diagnose(nano_gpt(scales_projections=False), ids()), UNSCALED)
        assert "'h.0.attn_proj' (Linear), 'h.0.mlp_proj' (Linear)" in found
        assert "√8" in found

    def test_unscaled_branches_of_a_resnet(self):
        assert "'1.second' (Conv2d)" in finding(diagnose(resnet(6, 1), torch.randn(4, 3, 8, 8)), UNSCALED)

    @pytest.mark.parametrize("deviation", [1 / 128, 2 / 128, 0.02**2])
    def test_a_variance_for_a_deviation(self, deviation):
        model, inputs = mlp(), torch.randn(32, 128)
        nn.init.normal_(model[4].weight, std=deviation)
        assert finding(diagnose(model, inputs), MISTAKEN).startswith("The weights of '4' (Linear) are too small")
        for layer in model[::2]:
            nn.init.normal_(layer.weight, std=deviation)
        assert finding(diagnose(model, inputs), MISTAKEN).startswith("The weights of '0' (Linear), '2' (Linear)")

    def test_a_variance_for_a_deviation_inside_a_branch(self):
        model = nano_gpt()
        nn.init.normal_(model.h[2].fc.weight, std=0.02**2)
        assert finding(diagnose(model, ids()), MISTAKEN).startswith("The weights of 'h.2.fc' (Linear) are too small")

    def test_a_variance_for_the_deviation_of_embeddings(self):
        model = nano_gpt()
        nn.init.normal_(model.wpe.weight, std=0.02**2)
        (found,) = diagnose(model, ids()).findings
        assert found.startswith("The embeddings of 'wpe' (Embedding) are too small")
        assert MISTAKEN in found

    @pytest.mark.parametrize("make", [nano_gpt, GPT])
    def test_embeddings_30_times_too_large(self, make):
        model = make(64, 2)
        model.wte.weight.data *= 30
        assert finding(diagnose(model, ids()), "embeddings").startswith(
            "The embeddings of 'wte' (Embedding) are too large"
        )

    @pytest.mark.parametrize(("cw", "fate"), [(0.5, "dies"), (8, "explodes")])
    def test_a_lost_signal_and_gradient(self, cw, fate):
        diagnosis = diagnose(mlp(depth=10, cw=cw), torch.randn(32, 128))
        is_lost = (lambda size: size < 1e-4) if fate == "dies" else (lambda size: size > 500)
        first = next(layer for layer in diagnosis.layers if is_lost(layer.measured.variance))
        last = next(layer for layer in diagnosis.layers[::-1] if is_lost(layer.measured.gradient))
        finding(diagnosis, f"The signal {fate} at {first.name!r}")
        finding(diagnosis, f"The gradient {fate} on its way back, from {last.name!r}")

    def test_chaos_explodes_the_gradient_alone(self):
        diagnosis = diagnose(mlp(depth=24, cw=9, activation=nn.Tanh), torch.randn(32, 128))
        assert diagnosis.findings == (finding(diagnosis, "The gradient explodes"),)

    def test_overflow(self):
        diagnosis = diagnose(mlp(cw=1e20), torch.randn(32, 128))
        finding(diagnosis, "the output of '6' (Linear) is the first to hold NaN or infinity")
        json.dumps(diagnosis.to_dict(), allow_nan=False)

    @pytest.mark.parametrize("tokens", [8, 64])
    def test_attention_without_skips_collapses_the_tokens(self, tokens):
        diagnosis = diagnose(nn.Sequential(*(Attending() for _ in range(4))), torch.randn(4, tokens, 64))
        assert finding(diagnosis, "collapse").startswith("The tokens collapse at '1.attention")

    def test_tokens_that_collapse_in_the_first_layer(self):
        model = nn.Sequential(*(Attending() for _ in range(3)))
        model[0].attention.in_proj_weight.data *= 0.1
        assert finding(diagnose(model, torch.randn(4, 8, 64)), "collapse").startswith(
            "The tokens collapse at '0.attention"
        )

    def test_weights_that_are_not_independent_depart_from_the_theory(self):
        model = mlp(depth=3, cw=1, activation=nn.Identity)
        model[0].weight.data = torch.outer(*[direction := torch.randn(128)] * 2) / 128
        model[2].weight.data = torch.outer(torch.randn(128), direction) / 128**1.5 * 4
        finding(diagnose(model, torch.randn(32, 128)), "The model departs from its theory at '2' (Linear)")

    def test_a_detached_output(self):
        model = nn.Sequential(*mlp(depth=2), Calling(torch.Tensor.detach))
        finding(diagnose(model, torch.randn(8, 128)), "No gradient comes back")


def state_of(model):
    modules = list(model.modules())
    return {
        "values": {name: values.tolist() for name, values in model.state_dict().items()},
        "gradients": [None if each.grad is None else each.grad.tolist() for each in model.parameters()],
        "frozen": [each.requires_grad for each in model.parameters()],
        "modes": [each.training for each in modules],
        "hooks": [(list(each._forward_hooks), list(each._forward_pre_hooks)) for each in modules],
        "chance": (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()),
    }


@pytest.mark.parametrize("function", [read, diagnose])
@pytest.mark.parametrize("fails", [False, True])
def test_the_model_is_left_as_it_was(function, fails):
    def meddling(x):
        np.random.rand(700), random.random()
        model[0].weight.data.clamp_(-0.1, 0.1)
        if fails:
            raise RuntimeError("broken on purpose")
        return x

    model = nn.Sequential(
        nn.Embedding(20, 16),
        nn.Linear(16, 16),
        nn.BatchNorm1d(16),
        nn.Dropout(0.5),
        nn.Linear(16, 16).eval().requires_grad_(False),
        Calling(meddling),
    )
    model[1].weight.grad = torch.ones(16, 16)
    model[1].register_forward_hook(lambda *_: None)
    inputs, before = torch.arange(20), state_of(model)
    if fails:
        with pytest.raises(InputError, match="the model fails on these inputs: RuntimeError: broken on purpose"):
            function(model, inputs)
    else:
        function(model, inputs)
    assert state_of(model) == before


def test_the_inputs_are_left_as_they_were():
    inputs = torch.randn(8, 16)
    before = inputs.clone()
    diagnose(nn.Sequential(nn.ReLU(inplace=True), nn.Linear(16, 16)), inputs)
    assert torch.equal(inputs, before)
    assert not inputs.requires_grad


class Scaled(nn.Linear):
    def forward(self, x, factor=1.0):
        return {"loss": x.sum(), "logits": factor * super().forward(x)}


def test_the_inputs_may_be_a_tensor_an_array_a_tuple_or_a_dict():
    model, x = Scaled(16, 16), torch.randn(8, 16)
    variance = float(model(x)["logits"].detach().square().mean())
    for inputs, factor in ((x, 1), (x.numpy(), 1), ((x, 2.0), 4), ({"factor": 3.0, "x": x}, 9)):
        assert diagnose(model, inputs).layers[-1].measured.variance == pytest.approx(factor * variance, rel=1e-5)


@pytest.mark.parametrize("function", [read, diagnose])
@pytest.mark.parametrize(
    ("model", "inputs", "words"),
    [
        (torch.relu, torch.ones(2, 4), "must be a torch.nn.Module"),
        (nn.LazyLinear(4), torch.ones(2, 4), "is lazy"),
        (nn.Linear(4, 4, device="meta"), torch.ones(2, 4), "meta device"),
        (nn.Linear(4, 4), "text", "must be a tensor"),
        (nn.Linear(4, 4), {}, "must be a tensor"),
        (nn.Linear(4, 4), torch.ones(0, 4), "must be a tensor with values"),
        (nn.Linear(4, 4), torch.full((2, 4), math.nan), "NaN or infinity"),
        (nn.Linear(4, 4), torch.ones(2, 5), "the model fails on these inputs"),
        (nn.Linear(4, 4), {"wrong": torch.ones(2, 4)}, "the model fails on these inputs"),
        (Calling(torch.argmax), torch.ones(2, 4), "must return a tensor of floats"),
    ],
)
def test_bad_input(function, model, inputs, words):
    with pytest.raises(InputError, match=words):
        function(model, inputs)


def test_a_bad_seed():
    with pytest.raises(InputError, match="seed"):
        diagnose(nn.Linear(4, 4), torch.ones(2, 4), seed=-1)


class TestDisplays:
    @pytest.fixture
    def diagnosis(self):
        return diagnose(nano_gpt(), ids())

    def test_the_table_of_a_large_model_has_its_blocks(self, diagnosis):
        rows = [line.split() for line in str(diagnosis).splitlines() if line.startswith("  ")]
        assert [row[0] for row in rows[2:]] == ["wte", "h.0", "h.1", "h.2", "h.3", "ln_f", "head"]
        assert rows[3][1] == f"{by_name(diagnosis)['h.0'].measured.variance:.3g}"
        assert "No findings" in str(diagnosis)
        assert "<td>h.3</td>" in diagnosis._repr_html_()

    def test_json(self, diagnosis):
        found = json.loads(json.dumps(diagnosis.to_dict(), allow_nan=False))
        assert found.keys() == {"model", "layers", "findings", "notes", "network", "method"}
        assert found["layers"][0]["measured"].keys() == {"variance", "correlation", "gradient"}
        assert found["layers"][0]["predicted"]["variance"] == diagnosis.layers[0].predicted.variance

    def test_the_plot(self, diagnosis, tmp_path):
        panel = diagnosis.plot(tmp_path / "model.png").axes[0]
        block, (predicted, measured) = by_name(diagnosis)["h.0"], panel.lines
        assert panel.get_xticklabels()[1].get_text() == "h.0"
        assert (predicted.get_ydata()[1], measured.get_ydata()[1]) == (
            block.predicted.variance,
            block.measured.variance,
        )
        assert (tmp_path / "model.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("form", ["script", "trace", "export"])
def test_a_model_whose_modules_are_not_called_is_judged_by_its_prediction(form):
    model, inputs = mlp(depth=12, cw=0.3), torch.randn(16, 128)
    forms = {
        "script": lambda: torch.jit.script(model),
        "trace": lambda: torch.jit.trace(model, inputs),
        "export": lambda: torch.export.export(model, (inputs,)).module(),
    }
    diagnosis = diagnose(forms[form](), inputs)
    assert finding(diagnosis, "The gradient dies") and any("traced or exported" in each for each in diagnosis.notes)


def test_a_module_inside_attention_is_no_unknown_operation():
    class Written(nn.Module):
        def __init__(self):
            super().__init__()
            self.qkv, self.drop = nn.Linear(32, 96), nn.Dropout(0.1)

        def forward(self, x):
            queries, keys, values = self.qkv(x).chunk(3, dim=-1)
            return x + self.drop((queries @ keys.mT / 32**0.5).softmax(-1)) @ values

    diagnosis = diagnose(Written(), torch.randn(4, 8, 32))
    assert diagnosis.findings == () and all(layer.predicted for layer in diagnosis.layers)


def test_the_large_weights_that_a_sigmoid_needs_are_no_finding():
    model = mlp(depth=3, cw=100, activation=nn.Sigmoid)
    assert not [each for each in diagnose(model, torch.randn(16, 128)).findings if "too large" in each]
