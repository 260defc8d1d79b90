"""Small forms of six models of the transformers library, with random weights."""

import re

import numpy as np
import pytest

torch = pytest.importorskip("torch")
library = pytest.importorskip("transformers")
if not library.is_torch_available():
    pytest.skip("transformers needs a newer PyTorch", allow_module_level=True)

import eftsym  # noqa: E402
from eftsym.theory.signal.channels import sizes  # noqa: E402
from eftsym.torch import diagnose, initialize, read  # noqa: E402

VOCABULARY, DRAWS = 300, 12
BLOCKS = {
    "gpt2": "GPT2Block",
    "llama": "LlamaDecoderLayer",
    "bert": "BertLayer",
    "vit": "ViTLayer",
    "resnet": "ResNetBasicLayer",
    "convnext": "ConvNextLayer",
}
OF_TEXT = ["gpt2", "llama", "bert"]


@pytest.fixture(autouse=True)
def seeded_with_small_samples(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(sizes, "_USUAL_WORK", 1e7)


def built(name, kind="AutoModel", width=128, depth=3, **options):
    shape = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": width // 32}
    wide = shape | {"intermediate_size": 2 * width}
    text = {"vocab_size": VOCABULARY, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    own = {
        "gpt2": shape | text,
        "llama": wide | text | {"num_key_value_heads": width // 64},
        "bert": wide | text,
        "vit": wide | {"image_size": 32, "patch_size": 8},
        "resnet": {"layer_type": "basic", "depths": [2, 2], "hidden_sizes": [64, 128]},
        "convnext": {"num_stages": 2, "depths": [2, 2], "hidden_sizes": [64, 128]},
    }[name]
    return getattr(library, kind).from_config(library.AutoConfig.for_model(name, **own | options))


def inputs_for(name):
    return torch.randint(1, VOCABULARY, (8, 16)) if name in OF_TEXT else torch.randn(8, 3, 32, 32)


def redrawn(model, pattern, deviation):
    for name, values in model.named_parameters():
        if re.search(pattern, name) and values.ndim == 2:
            torch.nn.init.normal_(values, std=deviation)
    return model


def at_blocks(model, inputs, kind):
    """The variance and the gradient of each, by hooks and autograd."""
    outputs = []
    for module in model.modules():
        if type(module).__name__ == kind:
            module.register_forward_hook(lambda _, __, output: outputs.append(output))
    result = model(inputs)[0]
    gradients = torch.autograd.grad(result, outputs, noise := torch.randn_like(result))
    return [
        (float(output.detach().square().mean()), float(gradient.square().sum() / noise.square().sum()))
        for output, gradient in zip(outputs, gradients, strict=True)
    ]


def assert_all_predicted(model, diagnosis):
    layers = {layer.name: layer for layer in diagnosis.layers}
    for name, module in model.named_modules():
        if type(module).__name__ in BLOCKS.values() or list(module.parameters(recurse=False)):
            assert layers[name].predicted is not None, (name, layers[name].reason)
    assert diagnosis.network is not None
    assert not [each for each in diagnosis.findings if "no rule" in each or "departs" in each]


@pytest.mark.parametrize("name", BLOCKS)
def test_each_block_is_predicted_by_diagnose_and_by_the_text(name, monkeypatch):
    monkeypatch.setattr(sizes, "_USUAL_WORK", 1e8)
    # At its usual scale of 1e-6, a ConvNeXt block would agree with any prediction.
    options = {"layer_scale_init_value": 1.0, "initializer_range": 0.1} if name == "convnext" else {}
    model, inputs = built(name, **options), inputs_for(name)
    diagnosis = diagnose(model, inputs)
    assert_all_predicted(model, diagnosis)
    blocks = [layer.predicted for layer in diagnosis.layers if layer.type == BLOCKS[name]]
    draws = [at_blocks(built(name, **options), inputs, BLOCKS[name]) for _ in range(DRAWS)]
    variances, gradients = np.mean(draws, axis=0).T
    assert [each.variance for each in blocks] == pytest.approx(variances, rel=0.05)
    assert [each.gradient for each in blocks] == pytest.approx(gradients, rel=0.1)

    steps = eftsym.propagate("relu", network=str(read(model, inputs))).steps
    first = next(layer for layer in diagnosis.layers if layer.predicted).predicted
    assert steps[1].gradient == pytest.approx(first.gradient, rel=0.05)
    before_final_norm = steps[-2 if name in ("gpt2", "llama", "vit") else -1]
    assert before_final_norm.variance == pytest.approx(blocks[-1].variance, rel=0.03)


class TestUses:
    def test_the_text_at_ten_times_the_depth(self):
        """Each block of GPT-2 adds about as much variance as the one before."""
        network, inputs = str(read(built("gpt2").eval(), inputs_for("gpt2"))), inputs_for("gpt2")
        assert network.count("repeat(3,") == 1
        predicted = eftsym.propagate("relu", network=network.replace("repeat(3,", "repeat(30,")).steps[-2].variance
        deep = (redrawn(built("gpt2", depth=30), "c_proj", 0.02 / 6**0.5).eval() for _ in range(2))
        measured = [at_blocks(model, inputs, "GPT2Block")[-1][0] for model in deep]
        assert predicted == pytest.approx(np.mean(measured), rel=0.1)

    @pytest.mark.parametrize("name", OF_TEXT)
    def test_eager_and_fused_attention_have_one_text(self, name):
        model, mask = built(name, depth=1), (torch.arange(16) < torch.arange(9, 17)[:, None]).long()
        inputs, texts = {"input_ids": inputs_for(name) * mask, "attention_mask": mask}, set()
        for implementation in ("eager", "sdpa"):
            model.set_attn_implementation(implementation)
            texts.add(str(read(model, inputs)))
        assert len(texts) == 1
        assert "padded=True" in texts.pop()

    @pytest.mark.parametrize("name", OF_TEXT)
    @pytest.mark.parametrize("task", ["language", "classes"])
    def test_heads_with_labels_on_a_padded_batch(self, name, task):
        mask = (torch.arange(16) < torch.arange(9, 17)[:, None]).long()
        ids, language = inputs_for(name) * mask, "AutoModelForMaskedLM" if name == "bert" else "AutoModelForCausalLM"
        model = built(name, language if task == "language" else "AutoModelForSequenceClassification", depth=2)
        inputs = {"input_ids": ids, "attention_mask": mask, "labels": ids if task == "language" else ids[:, 0] % 2}
        diagnosis = diagnose(model.eval(), inputs)
        assert_all_predicted(model, diagnosis)
        logits = model(**inputs).logits.detach()
        assert diagnosis.layers[-1].measured.variance == pytest.approx(float(logits.square().mean()), rel=1e-4)

    @pytest.mark.parametrize(("name", "options"), [("vit", {}), ("resnet", {}), ("convnext", {"drop_path_rate": 0.3})])
    def test_classifiers_of_images(self, name, options):
        model = built(name, "AutoModelForImageClassification", **options)
        inputs = {"pixel_values": inputs_for(name), "labels": torch.arange(8) % 2}
        assert_all_predicted(model, diagnose(model, inputs))

    def test_attention_with_no_rule_is_named_once_for_its_cause(self):
        config = library.BloomConfig(vocab_size=VOCABULARY, hidden_size=64, n_layer=3, n_head=2)
        findings = diagnose(library.BloomModel(config), inputs_for("gpt2")).findings
        (found,) = (each for each in findings if not each.startswith("The residual projections"))
        assert found.startswith(
            "'h.0.self_attention' (BloomAttention) has an operation with no rule: baddbmm that adds"
        )
        assert "likewise in 2 more modules" in found

    @pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
    @pytest.mark.parametrize("name", ["gpt2", "llama"])
    def test_other_number_types(self, name, dtype):
        model = built(name, depth=1).to(dtype)
        assert_all_predicted(model, diagnose(model, inputs_for(name)))


def healthy(name, width=64, depth=4, **options):
    """The library leaves Llama's projections unscaled, so they are drawn as GPT-2's are."""
    model = built(name, "AutoModel" if name == "bert" else "AutoModelForCausalLM", width, depth, **options)
    return redrawn(model, "o_proj|down_proj", 0.02 / (2 * depth) ** 0.5)


class TestPlantedFaults:
    @pytest.mark.parametrize(("width", "depth"), [(64, 2), (64, 12), (256, 3)])
    @pytest.mark.parametrize("name", OF_TEXT)
    def test_a_healthy_model_has_no_findings(self, name, width, depth):
        assert diagnose(healthy(name, width, depth), inputs_for(name)).findings == ()

    @pytest.mark.parametrize("name", ["resnet", "convnext"])
    def test_nor_has_one_of_images(self, name):
        assert diagnose(built(name), inputs_for(name)).findings == ()

    @pytest.mark.parametrize("depth", [2, 6])
    def test_unscaled_projections(self, depth):
        (found,) = diagnose(redrawn(healthy("gpt2", depth=depth), "c_proj", 0.02), inputs_for("gpt2")).findings
        assert found.startswith("The residual projections are unscaled: 'transformer.h.0.attn.c_proj' (Conv1D)")

    def test_a_variance_for_a_deviation(self):
        (found,) = diagnose(redrawn(healthy("gpt2"), "h.1.mlp.c_fc", 0.02**2), inputs_for("gpt2")).findings
        assert found.startswith("The weights of 'transformer.h.1.mlp.c_fc' (Conv1D) are too small")
        assert "Was a variance used for a standard deviation?" in found

    def test_a_variance_for_every_deviation(self):
        findings = diagnose(built("gpt2", initializer_range=0.02**2), inputs_for("gpt2")).findings
        assert any("'h.0.attn.c_attn'" in each and "Was a variance used" in each for each in findings)

    @pytest.mark.parametrize(
        ("name", "is_tied", "module"),
        [
            ("gpt2", True, "transformer.wte"),
            ("gpt2", False, "transformer.wte"),
            ("llama", False, "model.embed_tokens"),
            ("bert", False, "embeddings.word_embeddings"),
        ],
    )
    def test_embeddings_30_times_too_large(self, name, is_tied, module):
        model = healthy(name, tie_word_embeddings=is_tied)
        model.get_submodule(module).weight.data *= 30
        (found,) = diagnose(model, inputs_for(name)).findings
        assert found.startswith(f"The embeddings of {module!r} (Embedding) are too large")


@pytest.mark.filterwarnings("error:initialize")
@pytest.mark.parametrize("name", BLOCKS)
def test_initialize_draws_every_matrix_and_leaves_no_finding(name):
    model, inputs = built(name, depth=6), inputs_for(name)
    done = initialize(model)
    assert [each for each in done.skipped if model.get_parameter(each).ndim > 1] == []
    assert diagnose(model, inputs).findings == ()
