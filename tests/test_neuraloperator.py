import copy
import runpy
from pathlib import Path

import numpy as np
import pytest

from eftsym.core.errors import EftsymError, InputError
from eftsym.theory.signal.grid import Grid

torch = pytest.importorskip("torch")
neuralop = pytest.importorskip("neuralop")
adapter = pytest.importorskip("eftsym.neuraloperator")
nn = torch.nn


def build(modes=(6,), width=16, depth=2, seed=0, **options):
    torch.manual_seed(seed)
    return neuralop.FNO(modes, 1, 1, width, n_layers=depth, **options)


def sample(*shape, batch=1):
    return torch.randn(batch, 1, *shape, generator=torch.Generator().manual_seed(batch))


def block_outputs(model, inputs):
    """Of the model's own forward pass, by a hook."""
    outputs = []
    hook = model.fno_blocks.register_forward_hook(lambda module, arguments, output: outputs.append(output))
    model(inputs)
    hook.remove()
    return outputs


def finite_difference_growth(model, inputs):
    """White noise, and none of the adapter's code."""
    step = 0.01 * torch.randn_like(inputs)
    with torch.no_grad():
        pairs = zip(block_outputs(model, inputs + step), block_outputs(model, inputs - step), strict=True)
        powers = [float((above - below).square().sum()) for above, below in pairs]
    half = len(powers) // 2
    return (powers[-1] / powers[half - 1]) ** (1 / (len(powers) - half))


def assert_untouched(model, before):
    for now, then in zip(model.parameters(), before.parameters(), strict=True):
        torch.testing.assert_close(now, then, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("modes", "shape", "options"),
    [
        ((6,), (16,), {}),
        ((16,), (8,), {}),
        ((16,), (9,), {}),
        ((4, 4), (8, 8), {}),
        ((5, 8), (8, 8), {}),
        ((4, 4), (7, 6), {}),
        ((8, 4), (5, 7), {}),
        ((3, 4), (8, 8), {"max_n_modes": (6, 6)}),
        ((4, 2, 4), (6, 5, 4), {}),
    ],
)
def test_weight_spectra_are_the_response_of_the_real_convolution(modes, shape, options):
    model = build(modes, width=48, depth=1, **options)
    conv = model.fno_blocks.convs[0]
    with torch.no_grad():
        conv.bias.zero_()
        conv.weight.tensor.mul_(1 + torch.rand(conv.weight.shape[2:]))
        # An impulse in each channel in turn: a flat spectrum of 1.
        impulses = torch.zeros(48, 48, *shape)
        impulses[(..., *[0] * len(shape))] = torch.eye(48) * np.prod(shape)
        response = abs(Grid(shape).modes(conv(impulses).numpy())) ** 2
    read = adapter.predict(model, sample(*shape), fields=48).weight_spectra[0]
    np.testing.assert_allclose(read, response.sum(axis=0).mean(axis=0), rtol=0.12, atol=1e-9)


def test_the_zero_plane_has_a_half_and_an_unpaired_mode_a_quarter():
    read = adapter.predict(build((4, 4), width=64, depth=1), sample(8, 8), fields=64).weight_spectra[0]
    np.testing.assert_allclose(read[:, 0], [0.5, 0.5, 0.25, 0, 0, 0, 0.25, 0.5], rtol=0.06)
    np.testing.assert_allclose(read[:, 1], [1, 1, 0, 0, 0, 0, 1, 1], rtol=0.06)


@pytest.mark.parametrize(
    ("modes", "shape", "options"),
    [
        ((6,), (16,), {}),
        ((6,), (16,), {"use_channel_mlp": False}),
        ((6,), (12,), {"use_channel_mlp": False, "fno_skip": "soft-gating", "non_linearity": torch.tanh}),
        ((6,), (12,), {"fno_skip": "identity", "channel_mlp_skip": "linear", "domain_padding": 0.1}),
        ((6,), (12,), {"fno_skip": None, "channel_mlp_skip": None, "non_linearity": nn.LeakyReLU(0.3)}),
        ((2, 2), (5, 4), {"use_channel_mlp": False, "positional_embedding": None}),
        ((2, 2, 2), (4, 2, 4), {}),
    ],
)
def test_predictions_agree_with_an_ensemble_of_real_models(modes, shape, options):
    inputs, models = (
        5 * sample(*shape),
        [build(modes, 256 if len(modes) == 1 else 96, 3, seed, **options) for seed in range(16)],
    )
    for model in models:
        model.lifting = models[0].lifting
        with torch.no_grad():
            for name, parameter in model.fno_blocks.named_parameters():
                parameter.mul_(2 if "fcs" in name and "weight" in name else 1)  # Or the MLP would hardly count.
    pairs = [
        (adapter.predict(model, inputs, fields=96, seed=seed), adapter.measure(model, inputs, seed=seed))
        for seed, model in enumerate(models)
    ]
    for name in ("spectra", "growth"):
        predicted, measured = (np.array([getattr(pair[side], name) for pair in pairs]) for side in (0, 1))
        error = (predicted - measured).std(axis=0, ddof=1) / len(models) ** 0.5
        gap = abs(predicted.mean(axis=0) - measured.mean(axis=0))
        assert (gap <= 4.5 * error + 1e-6 * predicted.max()).all()
        assert np.median(error / predicted.mean(axis=0)) < 0.07


def test_measurements_are_those_of_the_models_own_passes():
    model, inputs = build(depth=4, width=64, domain_padding=0.25), sample(16, batch=64)
    measured = adapter.measure(model, inputs)
    outputs = block_outputs(model, inputs)
    np.testing.assert_allclose(measured.variance[1:], [each.square().mean().item() for each in outputs], rtol=1e-5)
    gradients = torch.autograd.grad(outputs[-1], outputs, torch.randn_like(outputs[-1]))
    powers = np.array([float(each.square().sum()) for each in gradients])
    np.testing.assert_allclose(measured.gradient_growth[1:], powers[:-1] / powers[1:], rtol=0.05)
    assert measured.deep_growth == pytest.approx(finite_difference_growth(model, inputs), rel=0.05)
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize("use_channel_mlp", [True, False])
@pytest.mark.parametrize(("modes", "shape"), [((16,), (32,)), ((4, 4), (8, 8)), ((4, 4, 2), (4, 4, 4))])
def test_a_rescaled_model_is_critical_for_inputs_that_it_has_not_seen(modes, shape, use_channel_mlp):
    model, unseen = build(modes, 32, 24, use_channel_mlp=use_channel_mlp), sample(*shape, batch=8)
    assert adapter.measure(model, unseen).deep_growth < 0.5
    adapter.rescale(model, sample(*shape, batch=2), fields=32)
    assert finite_difference_growth(model, unseen) == pytest.approx(1, abs=0.05)
    gradients = adapter.measure(model, unseen, seed=1).gradient_growth
    # Both ends are left out: a perturbation and a gradient take some blocks to settle on the strongest modes.
    assert gradients[6:18].prod() ** (1 / 12) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("use_channel_mlp", [True, False])
def test_the_theory_alone_makes_wide_models_critical(use_channel_mlp):
    growths = []
    for seed in range(6):
        model = build((6,), 192, 20, seed, use_channel_mlp=use_channel_mlp)
        applied = adapter.rescale(model, sample(8), calibrate=False, fields=192, seed=seed)
        assert (applied.corrections == 1).all()
        growths.append(finite_difference_growth(model, sample(8, batch=8)))
    assert np.mean(growths) == pytest.approx(1, abs=0.05)


def test_the_result_says_what_was_changed_and_nothing_else_is():
    model = build(depth=3)
    before = copy.deepcopy(model)
    with torch.inference_mode():
        applied = adapter.rescale(model, sample(16).numpy(), fields=32)
    for (name, now), then in zip(model.named_parameters(), before.parameters(), strict=True):
        factor = 1.0
        if name.startswith("fno_blocks"):
            _, part, layer, *_ = name.split(".")
            if part == "channel_mlp_skips":
                factor = applied.gate_factors[int(layer)]
            elif "weight" in name:
                factor = (applied.factors * applied.corrections)[int(layer)]
            elif part == "convs":
                factor = applied.bias_factors[int(layer)]
        torch.testing.assert_close(now, factor * then)
    model(sample(16)).sum().backward()
    assert "correction" in str(applied)
    assert applied.to_dict()["method"] == "sampled"


def test_the_older_weight_scale_silences_the_spectral_branch():
    model, inputs = build(width=32, use_channel_mlp=False), sample(16)
    assert adapter.predict(model, inputs, fields=32).spectral_share.min() > 0.3
    with torch.no_grad():
        for conv in model.fno_blocks.convs:
            conv.weight.normal_(0, 1 / 32**2)
    silenced = adapter.predict(model, inputs, fields=32)
    assert silenced.spectral_share.max() < 3 / 32**3
    assert "silent" in str(silenced)


class OwnConvolution(neuralop.layers.spectral_convolution.SpectralConv):
    pass


@pytest.mark.parametrize(
    "option",
    [
        {"norm": "group_norm"},
        {"complex_data": True},
        {"preactivation": True},
        {"separable": True},
        {"stabilizer": "tanh"},
        {"channel_mlp_dropout": 0.1},
        {"resolution_scaling_factor": 2},
        {"fno_block_precision": "mixed"},
        {"factorization": "tucker"},
        {"conv_module": OwnConvolution},
        {"non_linearity": lambda values: values.roll(1)},
        {"non_linearity": nn.Softmax(1)},
        {"max_n_modes": (2,)},
        {"channel_mlp_skip": "identity"},
        {"fno_skip": "identity", "use_channel_mlp": False},
    ],
    ids=lambda option: next(iter(option)),
)
def test_an_option_that_is_not_covered_is_refused_by_name(option):
    model = build(**option)
    before = copy.deepcopy(model)
    with pytest.raises(InputError, match=next(iter(option))):
        adapter.rescale(model, sample(16))
    assert_untouched(model, before)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda blocks: blocks.channel_mlp_skips[1].weight.normal_(), "not-initial"),
        (lambda blocks: blocks.fno_skips[1].conv.weight.fill_(0.1), "not-initial"),
        (lambda blocks: blocks.convs[1].bias.fill_(np.nan), "not-finite"),
        (lambda blocks: blocks.convs[1].bias.zero_(), "no-bias"),
        (lambda blocks: blocks.channel_mlp[1].fcs[1].weight.zero_(), "no-solution"),
        (lambda blocks: blocks.double(), "unsupported-option"),
    ],
)
def test_weights_that_the_theory_cannot_serve_are_left_as_they_were(spoil, cause):
    model = build()
    with torch.no_grad():
        spoil(model.fno_blocks)
    before = copy.deepcopy(model)
    with pytest.raises(EftsymError) as refusal:
        adapter.rescale(model, sample(16), fields=16)
    assert refusal.value.cause == cause
    assert_untouched(model, before)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"model": nn.Linear(2, 2)}, "must be a neuralop"),
        ({"inputs": torch.zeros(1, 16)}, r"shape \(batch, 1, points\)"),
        ({"inputs": torch.zeros(0, 1, 16)}, "shape"),
        ({"inputs": (16,)}, "tensor or array"),
        ({"inputs": torch.zeros(1, 1, 16, dtype=torch.cfloat)}, "real"),
        ({"inputs": torch.full((1, 1, 16), np.nan)}, "NaN"),
        ({"inputs": torch.zeros(1, 1, 64), "fields": 10**6}, "limit"),
        ({"fields": 0}, "fields"),
        ({"seed": -1}, "seed"),
        ({"cb": -1}, "cb"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(InputError, match=words):
        adapter.rescale(**{"model": build(), "inputs": sample(16), **arguments})


def test_the_example_comes_alive(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "deep_operator.py"))["main"](32, 4, 8)
    before, after = ([float(word) for word in row.split()[-3:]] for row in capsys.readouterr().out.splitlines()[1:])
    assert before[0] < 0.5 and before[1] < 1e-10 and before[2] < 1e-5
    assert after[0] == pytest.approx(1, abs=0.05)
    assert after[1] > 0.01 and after[2] > 1e-3
