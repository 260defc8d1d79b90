import copy
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import eftsym
from eftsym.core.errors import EftsymError, InputError, InputWarning
from eftsym.theory.signal.grid import Grid

torch = pytest.importorskip("torch")
neuralop = pytest.importorskip("neuralop")
adapter = pytest.importorskip("eftsym.neuraloperator")
torch_adapter = pytest.importorskip("eftsym.torch")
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
        ((1,), (8,), {}),
        ((1, 4), (6, 8), {}),
        ((4, 4), (1, 8), {}),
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


@pytest.mark.parametrize("shape", [(8,), (9,), (6, 6), (5, 7), (4, 4, 4), (3, 4, 5)])
def test_any_models_reader_gives_a_text_that_propagate_follows(shape):
    model, inputs = build((4,) * len(shape), width=128), sample(*shape, batch=4)
    with pytest.warns(InputWarning) as caught:
        text = str(torch_adapter.read(model, inputs))
    assert any("odd axis" in str(each.message) for each in caught) == any(points % 2 for points in shape[:-1])
    hidden = next(each for each in torch_adapter.diagnose(model, inputs).layers if each.name == "projection.fcs.0")
    assert hidden.predicted.variance == pytest.approx(hidden.measured.variance, rel=0.25)
    followed = eftsym.propagate("gelu", network=text).steps[-3]
    assert followed.variance == pytest.approx(hidden.predicted.variance, rel=0.1)


def test_a_model_made_in_inference_mode_is_rescaled_alike():
    with torch.inference_mode():
        model = build()
    usual = build()
    for each in (model, usual):
        adapter.rescale(each, sample(16), fields=32)
    with torch.no_grad():
        torch.testing.assert_close(model(sample(16)), usual(sample(16)))


def test_an_activation_may_assign_through_a_mask():
    def masked(values):
        values = values.clone()
        values[values < 0] = 0
        return values

    models = [build(non_linearity=each) for each in (masked, torch.relu)]
    np.testing.assert_allclose(*(adapter.predict(model, sample(16), fields=16).growth for model in models))


def test_a_skip_of_ones_own_is_read_and_rescaled_by_what_it_computes():
    own, usual = build(), build()
    for layer, skip in enumerate(own.fno_blocks.fno_skips):
        own.fno_blocks.fno_skips[layer] = skip.conv
    for model in (own, usual):
        adapter.rescale(model, sample(16), fields=32)
    torch.testing.assert_close(own(sample(16)), usual(sample(16)))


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


def narrow(seed, width, points, **options):
    model = build((8,), width, 16, seed, **options)
    return model, torch.randn(1, 1, points)


@pytest.mark.filterwarnings("error::eftsym.core.errors.InputWarning")
def test_a_block_whose_growth_peaks_just_below_one_gets_that_peak():
    """Large weights switch off all eight hidden channels of block 14."""
    model, inputs = narrow(1, 16, 16)
    applied = adapter.rescale(model, inputs, fields=32)
    assert 0.98 < applied.growth[14] < 0.998
    assert finite_difference_growth(model, inputs.repeat(32, 1, 1)) == pytest.approx(1, abs=0.05)


def test_a_block_that_stays_far_from_neutral_is_named():
    model, inputs = narrow(4, 4, 8)
    with pytest.warns(InputWarning, match="no nearer") as caught:
        applied = adapter.rescale(model, inputs, fields=16)
    assert f"{applied.growth.min():.3g} in block {applied.growth.argmin()}" in str(caught[0].message)
    assert "no nearer" in str(applied)


def test_too_few_fields_are_doubled():
    model, inputs = narrow(0, 4, 8, use_channel_mlp=False, non_linearity=torch.tanh)
    assert adapter.rescale(model, inputs, fields=16, calibrate=False).fields == 32


@pytest.mark.parametrize(
    ("seed", "activation", "cause"), [(0, torch.sigmoid, "small-sample"), (4, torch.relu, "unlucky-draw")]
)
def test_bad_luck_is_not_given_as_a_verdict(seed, activation, cause):
    model, inputs = narrow(seed, 4, 8, use_channel_mlp=False, non_linearity=activation)
    before = copy.deepcopy(model)
    with pytest.raises(EftsymError) as refusal:
        adapter.rescale(model, inputs, fields=16)
    assert refusal.value.cause == cause
    assert "every scale" not in str(refusal.value)
    assert_untouched(model, before)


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
    with pytest.raises(InputError, match=next(iter(option))) as refusal:
        adapter.rescale(model, sample(16))
    assert ("`measure`" in str(refusal.value)) == ("identity" not in option.values())
    assert_untouched(model, before)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda blocks: blocks.channel_mlp_skips[1].weight.normal_(), "not-initial"),
        (lambda blocks: blocks.fno_skips[1].conv.weight.fill_(0.1), "not-initial"),
        (lambda blocks: blocks.convs[1].bias.fill_(np.nan), "not-finite"),
        (lambda blocks: blocks.convs[1].bias.zero_(), "no-bias"),
        (lambda blocks: blocks.channel_mlp[1].fcs[1].weight.zero_(), "no-solution"),
        (lambda blocks: blocks.channel_mlp[0].fcs[0].weight.zero_(), "no-solution"),
        (
            lambda blocks: (blocks.convs[1].weight.tensor.zero_(), blocks.fno_skips[1].conv.weight.zero_()),
            "no-solution",
        ),
        (lambda blocks: blocks.double(), "unsupported-option"),
        (lambda blocks: blocks.fno_skips.add_module("1", nn.Tanh()), "unsupported-option"),
        (lambda blocks: blocks.fno_skips.add_module("1", nn.Linear(16, 16)), "unsupported-option"),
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


class Residual(neuralop.FNO):
    def forward(self, x):
        x = self.lifting(self.positional_embedding(x))
        for layer in range(self.n_layers):
            x = self.fno_blocks(x, layer).mul_(0.5).add_(x)
        return x


def full_band(kind=neuralop.FNO, **options):
    """It keeps every mode of 8 points, so the perturbation is plain white noise."""
    return kind((8,), 1, 1, 8, n_layers=3, **options)


def in_double():
    model = full_band()
    for parameter in model.parameters():
        parameter.data = parameter.data.to(torch.complex128 if parameter.is_complex() else torch.float64)
    return model


def with_ada_in():
    model = full_band()
    model.fno_blocks = type(model.fno_blocks)(8, 8, (8,), n_layers=3, norm="ada_in", ada_in_features=4)
    model.fno_blocks.set_ada_in_embeddings(torch.randn(4))
    return model


def u_shaped():
    shape = {"uno_out_channels": [8, 12, 12, 6], "uno_scalings": [[1, 1], [0.5, 0.5], [1, 1], [2, 2]]}
    return neuralop.models.UNO(1, 1, 8, 16, 16, uno_n_modes=[[8, 8]] * 4, channel_mlp_skip="linear", **shape)


OPTIONS = [
    *({"norm": norm} for norm in ("group_norm", "instance_norm", "batch_norm")),
    *({option: True} for option in ("preactivation", "separable", "complex_data")),
    {"stabilizer": "tanh"},
    {"channel_mlp_dropout": 0.3},
    {"resolution_scaling_factor": [2, 0.5, 1]},
    {"resolution_scaling_factor": [1, 1, 2], "factorization": "cp", "rank": 0.5},
    {"domain_padding": 0.25},
    {"kind": neuralop.TFNO},
    {"kind": Residual},
]
OPERATORS = {str(each): partial(full_band, **each) for each in OPTIONS} | {
    each.__name__: each for each in (in_double, with_ada_in, u_shaped)
}


def layers_of(model, inputs):
    """By hooks, with the dropout of the seed 0."""
    layers = []

    def keep(module, arguments, output):
        layers.extend([output] if layers else [arguments[0], output])
        return output.clone()

    blocks = model.fno_blocks if isinstance(model.fno_blocks, nn.ModuleList) else [model.fno_blocks]
    hooks = [block.register_forward_hook(keep) for block in blocks]
    torch.manual_seed(0)
    model(inputs)
    for hook in hooks:
        hook.remove()
    return layers


def powers_of(tensors):
    return np.array([each.detach().abs().double().square().mean().item() for each in tensors])


@pytest.mark.parametrize("name", OPERATORS)
def test_any_operator_is_measured_as_finite_differences_and_backpropagation_say(name):
    torch.manual_seed(1)
    model, rng = OPERATORS[name](), np.random.default_rng(0)

    def noise(like):
        draw = rng.standard_normal(like.shape)
        return torch.tensor(draw + 1j * rng.standard_normal(like.shape) if like.is_complex() else draw).to(like)

    inputs = sample(*[8] * model.n_dim, batch=3).to(next(model.parameters()).dtype)
    inputs = inputs + 1j * inputs.flip(0) if "complex" in name else inputs
    measured = adapter.measure(model, inputs)
    step = 0.003 * noise(inputs)
    above, below, layers = (layers_of(model, inputs + sign * step) for sign in (1, -1, 0))
    moved = powers_of(high - low for high, low in zip(above, below, strict=True))
    pulled = powers_of(torch.autograd.grad(layers[-1], layers, noise(layers[-1])))
    np.testing.assert_allclose(measured.growth, moved[1:] / moved[:-1], rtol=3e-3)
    np.testing.assert_allclose(measured.gradient_growth, pulled[:-1] / pulled[1:], rtol=1e-4)
    np.testing.assert_allclose(measured.variance, powers_of(layers), rtol=1e-5)
    assert measured.grids == tuple(layer.shape[2:] for layer in layers)


def test_a_coarse_layers_spectrum_keeps_its_wavenumbers_on_the_finest_grid():
    model, inputs = u_shaped(), sample(8, 8)
    measured = adapter.measure(model, inputs)
    own = torch.fft.rfftn(layers_of(model, inputs)[2].detach(), dim=(2, 3), norm="forward").abs().square().mean((0, 1))
    assert measured.grid == (8, 8) and measured.grids[2] == (4, 4)
    expected = np.zeros((8, 5))
    expected[[0, 1, 2, -2, -1], :3] = own.numpy()[[0, 1, 2, 2, 3]] * np.outer([1, 1, 0.5, 0.5, 1], [1, 1, 0.5])
    np.testing.assert_allclose(measured.spectra[2], expected, rtol=1e-3)


class Chain(nn.Module):
    """Each block multiplies by `gain`, and the last one also receives the first one's output."""

    def __init__(self, gain):
        super().__init__()
        self.steps = nn.ModuleList(nn.Conv1d(1, 1, 1, bias=False) for _ in range(32))
        for step in self.steps:
            nn.init.constant_(step.weight, gain)

    def forward(self, x):
        x = early = self.steps[0](x)
        for step in self.steps[1:-1]:
            x = step(x)
        return self.steps[-1](x + early)


@pytest.mark.parametrize("gain", [0.01, 100])
def test_a_skip_is_weighed_rightly_against_a_path_that_no_float_holds(gain):
    model = Chain(gain)
    measured = adapter.measure(model, torch.zeros(1, 1, 4), blocks=model.steps)
    plain, joined = [gain**2] * 30, gain**2 * (1 + gain**-30) ** 2
    np.testing.assert_allclose(measured.growth, [gain**2, *plain, joined], rtol=1e-4)
    np.testing.assert_allclose(measured.gradient_growth, [gain**2, joined, *plain], rtol=1e-4)


def test_a_perturbation_is_followed_far_below_single_precision():
    growth = adapter.measure(build(width=8, depth=150, use_channel_mlp=False), sample(8)).growth
    assert -300 < np.log10(growth).sum() < -100


class Indexed(neuralop.FNO):
    def forward(self, x):
        self.projection.eval()
        x = self.lifting(self.positional_embedding(x.transpose(1, 2)))
        for layer in range(self.n_layers):
            x = self.fno_blocks[layer](x)
        return self.projection(x)


@pytest.mark.parametrize("fails", [False, True])
def test_measuring_leaves_the_model_as_it_was(fails):
    model, inputs = full_band(Indexed, norm="batch_norm", channel_mlp_dropout=0.3), sample(8, batch=2).transpose(1, 2)
    model(inputs).sum().backward()
    model.train()
    if fails:
        model.projection.fcs[0] = nn.Conv1d(3, 3, 1)

    def state():
        tensors = [*model.parameters(), *model.buffers(), *(each.grad for each in model.fno_blocks.parameters())]
        parts = [(part.training, set(vars(part)), len(part._forward_hooks)) for part in model.modules()]
        return [(id(each), each.tolist()) for each in tensors], parts, torch.get_rng_state().tolist()

    before = state()
    if fails:
        with pytest.raises(InputError, match=r"own forward pass fails on inputs of the shape \(2, 8, 1\)"):
            adapter.measure(model, inputs)
    else:
        with torch.inference_mode():
            first, second = (adapter.measure(model, inputs).growth for _ in range(2))
        assert len(first) == 3 and (first == second).all()
    assert state() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (lambda model: {"model": "fno"}, "torch.nn.Module"),
        (lambda model: {"model": nn.Linear(2, 2)}, "`blocks`"),
        (lambda model: {"model": model.to("meta")}, "meta"),
        (lambda model: {"blocks": [nn.Identity()]}, "modules of the model"),
        (lambda model: {"blocks": [model.fno_blocks.convs]}, "runs none"),
        (lambda model: {"inputs": torch.zeros(1, 16)}, r"shape \(batch, 1, points\)"),
        (lambda model: {"inputs": torch.zeros(1, 1, 16, dtype=torch.cfloat)}, "real"),
        (lambda model: {"inputs": np.full((1, 1, 16), 1e300)}, "NaN or infinity"),
        (lambda model: {"seed": -1}, "seed"),
    ],
)
def test_what_cannot_be_measured_is_named(arguments, words):
    model = build()
    with pytest.raises(InputError, match=words):
        adapter.measure(**{"model": model, "inputs": sample(16), **arguments(model)})


def test_one_channel_is_read_though_its_product_is_one_of_entries():
    model = build(width=1, use_channel_mlp=False)
    powers = model.fno_blocks.convs[0].weight.to_tensor().detach().abs().square().flatten().numpy()
    assert adapter.predict(model, sample(16)).weight_spectra[0][1:4] == pytest.approx(powers[1:4], rel=1e-5)
