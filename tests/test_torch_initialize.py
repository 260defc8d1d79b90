"""What `initialize` draws for each kind of graph, what it warns of, and what it refuses to write."""

import copy
import json
import math
import re
import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym

torch = pytest.importorskip("torch")
adapter = pytest.importorskip("eftsym.torch")
nn, F = torch.nn, torch.nn.functional
initialize = adapter.initialize

pytestmark = pytest.mark.filterwarnings("error:initialize")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Wired(nn.Module):
    """Its parts are registered in the order given."""

    def __init__(self, wire, **parts):
        super().__init__()
        self.wire = wire
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.wire(self, x)


class Conv1D(nn.Module):
    """As in the transformers library."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(inputs, outputs)), nn.Parameter(torch.ones(outputs))

    def forward(self, x):
        return torch.addmm(self.bias, x, self.weight)


def calling(function):
    return Wired(lambda _, x: function(x))


def stack(activation, depth=4, width=128, **flags):
    parts = [part for _ in range(depth) for part in (nn.Linear(width, width, **flags), activation())]
    return nn.Sequential(*parts[:-1])


def residual(*branch, wire=lambda m, x: x + m.branch(x), **parts):
    return Wired(wire, branch=nn.Sequential(*branch), **parts)


def blocks(block, depth, width=128):
    return nn.Sequential(nn.Linear(width, width), *(block() for _ in range(depth)))


def cw(layer):
    return float(layer.weight.detach().square().mean()) * layer.weight[0].numel()


def along(model, inputs):
    """The variance and the gradient after each part of a Sequential, by plain autograd."""
    outputs = []
    for part in model:
        outputs.append(inputs := part(inputs))
    gradients = torch.autograd.grad(inputs, outputs, noise := torch.randn_like(inputs))
    variances = [float(each.detach().square().mean()) for each in outputs]
    return variances, [float(each.square().sum() / noise.square().sum()) for each in gradients]


def assert_same(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


class TestPlainStacks:
    @pytest.mark.parametrize("inputs", [None, torch.zeros(1, 2), torch.tensor([[0.3, -1.4], [1.1, 0.2]])])
    def test_a_seed_gives_the_weights_of_the_first_release(self, inputs):
        model = nn.Sequential(nn.Linear(2, 2), nn.SiLU(), nn.Dropout(), nn.Linear(2, 1))
        torch.manual_seed(0)
        initialize(model, inputs=inputs)
        expected = [4.042734, -0.769798, -5.715956, 1.491254, -0.808055, -1.042064, 0.402135, 0.835509, -0.535904]
        assert nn.utils.parameters_to_vector(model.parameters()).tolist() == pytest.approx(expected, abs=2e-6)

    def test_the_first_layer_is_the_first_to_run(self):
        model = Wired(
            lambda m, x: m.head(F.relu(m.body(x))).softmax(-1), head=nn.Linear(200, 100), body=nn.Linear(50, 200)
        )
        initialize(model)
        assert [cw(model.body), cw(model.head)] == pytest.approx([1, 2], rel=0.05)

    def test_inputs_far_from_unit_variance_are_brought_to_it(self):
        model, pixels = stack(nn.ReLU), 255 * torch.rand(16, 128)
        initialize(model, inputs=pixels)
        assert along(model, pixels)[0][0] == pytest.approx(1, rel=0.2)

    def test_an_activation_of_the_output_is_not_taken_for_the_hidden_one(self):
        assert float(initialize(stack(lambda: calling(F.relu)).append(nn.Tanh())).cw) == 2

    def test_transposed_weights_are_drawn_for_their_own_fan_in(self):
        images = nn.Sequential(nn.ConvTranspose2d(64, 16, 4, 2), nn.ReLU(), nn.ConvTranspose2d(16, 128, 4, 2))
        vectors = nn.Sequential(Conv1D(64, 16), nn.ReLU(), Conv1D(16, 512))
        for model, fan_in in ((images, 16 * 4), (vectors, 16)):
            assert initialize(model).skipped == []
            assert float(model[2].weight.detach().square().mean()) == pytest.approx(2 / fan_in, rel=0.05)

    @pytest.mark.parametrize(
        "function", [lambda x: x * torch.tanh(torch.exp(x)), lambda x: x + torch.sin(x) ** 2], ids=["TeLU", "Snake"]
    )
    def test_an_unstable_point_gives_way_to_a_stable_edge(self, function):
        model = stack(lambda: calling(function), depth=40, width=256)
        edge = initialize(model)
        assert (edge.stability, float(edge.cb)) == ("stable", 0.05)
        variances, gradients = along(model, torch.randn(64, 256))
        assert 0.4 < variances[-1] / float(edge.variance) < 2.5 and 0.2 < gradients[0] < 5

    @pytest.mark.parametrize("activation", [nn.GELU, nn.SiLU, nn.Mish, nn.Hardswish])
    def test_the_usual_half_stable_points_stay(self, activation):
        assert initialize(stack(activation, width=4)).universality == "half-stable"

    def test_a_siren_keeps_its_frequencies(self):
        sine = calling(lambda x: torch.sin(30 * x))
        model = nn.Sequential(nn.Linear(2, 128), sine, *stack(lambda: sine, depth=5))
        before, places = copy.deepcopy(model[0]), 2 * torch.rand(256, 2) - 1
        done = initialize(model, inputs=places)
        assert_same(model[0], before)
        assert done.skipped == ["0.weight", "0.bias"] and "frequencies" in done.reasons["0.weight"]
        assert [900 * each for each in along(model, places)[0][2:-1:2]] == pytest.approx([0.8] * 4, rel=0.25)


def mlp(*before, activation=nn.ReLU):
    return *before, nn.Linear(128, 128), activation(), nn.Linear(128, 128)


def gated():
    parts = {name: nn.Linear(128, 128, bias=False) for name in ("gate", "up", "down")}
    return Wired(lambda m, x: m.down(F.silu(m.gate(x)) * m.up(x)), **parts)


BLOCKS = {
    "no norm": lambda: residual(*mlp()),
    "pre-activation": lambda: residual(nn.ReLU(), nn.Linear(128, 128)),
    "a mean in the branch": lambda: residual(nn.Linear(128, 128), nn.ReLU()),
    "activation after the sum": lambda: residual(*mlp(), wire=lambda m, x: F.relu(x + m.branch(x))),
    "pre-norm": lambda: residual(*mlp(nn.LayerNorm(128), activation=nn.GELU)),
    "post-norm": lambda: nn.Sequential(residual(*mlp()), nn.LayerNorm(128)),
    "gated": lambda: residual(Wired(lambda m, x: x * x.square().mean(-1, keepdim=True).rsqrt()), gated()),
    "side by side": lambda: residual(*mlp(), wire=lambda m, x: m.branch(x) + m.other(x) + x, other=gated()),
    "averaged": lambda: residual(nn.Linear(128, 128), wire=lambda m, x: (x + m.branch(x)) / math.sqrt(2)),
    "mixed": lambda: residual(nn.Linear(128, 128), wire=lambda m, x: 0.8 * x + 0.6 * m.branch(x)),
    "attention": lambda: nn.TransformerEncoderLayer(128, 4, 128, dropout=0, batch_first=True, norm_first=True),
}


class TestGraphs:
    @pytest.mark.parametrize("name", BLOCKS)
    def test_variance_and_gradient_hold_through_forty_blocks(self, name):
        model, inputs = blocks(BLOCKS[name], 40), torch.randn(8, 8, 128)
        done = initialize(model, inputs=inputs)
        assert all(model.get_parameter(each).ndim == 1 for each in done.skipped)
        for values in along(model, inputs):
            assert 0.3 < min(values) <= max(values) < 2.5

    def test_a_branch_that_ends_in_a_norm_is_scaled_by_its_gain(self):
        model = blocks(lambda: residual(*mlp(), nn.BatchNorm1d(128)), 30).eval()
        done = initialize(model)
        assert "1.branch.3.weight" in done.changed and not any(each.training for each in model.modules())
        assert along(model.train(), torch.randn(256, 128))[0][-1] == pytest.approx(10, rel=0.2)

    def test_a_branch_that_is_small_already_stays_so(self):
        def block():
            gain = nn.Parameter(torch.full((128,), 1e-6))
            return residual(*mlp(), wire=lambda m, x: x + m.gain * m.branch(x), gain=gain)

        model = blocks(block, 3)
        assert initialize(model).skipped == ["1.gain", "2.gain", "3.gain"]
        assert cw(model[1].branch[2]) < 10

    def test_fused_weights_get_a_scale_for_each_part(self):
        model = Wired(lambda m, x: m.attend(x, x, x)[0], attend=nn.MultiheadAttention(128, 4, batch_first=True))
        initialize(model, inputs=torch.randn(4, 16, 128))
        parts = [128 * float(each.detach().square().mean()) for each in model.attend.in_proj_weight.chunk(3)]
        assert parts == pytest.approx([0.5, 0.5, 1], rel=0.08)

    def test_tied_embeddings_give_a_nearly_even_first_guess(self):
        table = nn.Embedding(500, 128, padding_idx=0)
        head = nn.Linear(128, 500, bias=False)
        head.weight = table.weight
        model = nn.Sequential(table, *(BLOCKS["pre-norm"]() for _ in range(4)), nn.LayerNorm(128), head)
        done, ids = initialize(model), torch.randint(1, 500, (2, 512))
        assert head.weight is table.weight and "0.weight" in done.changed and not table.weight[0].any()
        assert float(F.cross_entropy(model(ids[0]).detach(), ids[1])) == pytest.approx(math.log(500), abs=0.4)

    def test_frozen_layers_are_kept_and_made_up_for(self):
        model = nn.Sequential(nn.Linear(128, 128), nn.Linear(128, 128), BLOCKS["no norm"]())
        model[0].requires_grad_(False).weight.mul_(30)
        before = copy.deepcopy(model[0])
        done = initialize(model)
        assert_same(model[0], before)
        assert done.reasons == {"0.weight": "frozen", "0.bias": "frozen"} and not model[0].weight.requires_grad
        assert along(model, torch.randn(64, 128, requires_grad=True))[0][1] == pytest.approx(1, rel=0.1)

    def test_no_weights_count_on_a_pool_to_average_noise_away(self):
        block = residual(nn.Conv2d(32, 32, 1), nn.ReLU(), nn.Conv2d(32, 32, 1))
        model = nn.Sequential(nn.Conv2d(3, 32, 3), block, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 100))
        initialize(model)
        assert along(model, torch.randn(64, 3, 1, 1).expand(-1, -1, 8, 8))[0][-1] < 2

    def test_heavy_dropout_is_allowed_for(self):
        model = stack(lambda: nn.Sequential(nn.ReLU(), nn.Dropout()), depth=7, width=256).eval()
        initialize(model)
        assert along(model.train(), torch.randn(64, 256))[0][:-1:2] == pytest.approx([1] * 6, rel=0.3)

    def test_one_block_that_is_used_many_times(self):
        model = nn.Sequential(nn.Linear(128, 128), *[BLOCKS["no norm"]()] * 24)
        initialize(model)
        assert along(model, torch.randn(64, 128))[0][-1] < 3

    def test_a_frozen_batch_norm_keeps_its_statistics(self):
        model = nn.Sequential(nn.Linear(128, 128), nn.BatchNorm1d(128).eval().requires_grad_(False), *mlp()[::2])
        model[1].running_var.fill_(0.01)
        initialize(model)
        assert along(model, torch.randn(64, 128))[0][2] == pytest.approx(1, rel=0.15)

    def test_an_adapter_stays_switched_off(self):
        adapted = Wired(lambda m, x: m.base(x) + m.up(m.down(x)), base=nn.Linear(8, 8).requires_grad_(False))
        adapted.down, adapted.up = nn.Linear(8, 2, bias=False), nn.Linear(2, 8, bias=False)
        nn.init.zeros_(adapted.up.weight)
        assert initialize(adapted).changed == ["down.weight"] and not adapted.up.weight.any()

    def test_positions_that_start_at_zero_are_drawn(self):
        model = Wired(lambda m, x: m.a(x) + m.places, a=nn.Linear(8, 64), places=nn.Parameter(torch.zeros(1, 16, 64)))
        with torch.autocast("cpu"):
            assert initialize(model).skipped == []
        assert float(model.places.detach().var()) == pytest.approx(1, rel=0.15)

    def test_a_long_plain_stretch_is_critical(self):
        model = nn.Sequential(nn.Embedding(50, 256), *stack(nn.GELU, depth=5, width=256))
        point = initialize(model)
        assert cw(model[5]) == pytest.approx(float(point.cw), rel=0.02)
        assert float(model[5].bias.detach().square().mean()) == pytest.approx(float(point.cb), rel=0.3)

    @given(st.lists(st.sampled_from(sorted(BLOCKS.keys() - {"attention"})), min_size=1, max_size=4))
    @settings(max_examples=8)
    def test_only_the_seed_decides_and_the_lists_are_true(self, names):
        first, second = (nn.Sequential(nn.Linear(8, 128), *(BLOCKS[name]() for name in names)) for _ in range(2))
        before, state = copy.deepcopy(first), torch.get_rng_state()
        done, _ = (initialize(each, generator=torch.Generator().manual_seed(1)) for each in (first, second))
        assert_same(first, second)
        assert torch.equal(state, torch.get_rng_state())
        differ = [name for name, each in first.named_parameters() if not each.equal(before.get_parameter(name))]
        assert done.changed == differ and sorted(done.changed + done.skipped) == sorted(first.state_dict())


class TestOrthogonal:
    @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
    def test_rows_or_columns_are_orthogonal_at_the_same_variance(self, dtype):
        model = nn.Sequential(nn.Conv1d(4, 64, 3), nn.ReLU(), nn.Conv1d(64, 16, 3)).to(dtype)
        initialize(model, weights="orthogonal")
        tall, wide = (model[at].weight.detach().float().flatten(1) for at in (0, 2))
        torch.testing.assert_close(tall.T @ tall * 12 / 64, torch.eye(12), atol=0.01, rtol=0)
        torch.testing.assert_close(wide @ wide.T, 2 * torch.eye(16), atol=0.01, rtol=0)

    def test_so_is_each_part_of_fused_weights(self):
        model = BLOCKS["attention"]()
        initialize(model, inputs=torch.randn(2, 8, 128), weights="orthogonal")
        for part in model.self_attn.in_proj_weight.detach().chunk(3):
            sizes = torch.linalg.svdvals(part)
            assert float(sizes.max() / sizes.min()) == pytest.approx(1, abs=1e-4)


class TestShaping:
    def test_it_agrees_with_init_on_the_same_network(self):
        def block():
            return residual(nn.Tanh(), nn.Linear(64, 64), wire=lambda m, x: 0.8 * x + 0.6 * m.branch(x))

        model = blocks(block, 20, width=64)
        found = initialize(model, method="shape")
        network = "dense(), repeat(20, residual(act(), dense(), skip=0.8, branch=0.6))"
        expected = eftsym.init("tanh", method="shape", network=network)
        assert float(found.input_scale) == pytest.approx(float(expected.input_scale), rel=0.01)
        assert float(found.input_scale) > 1.5 * float(eftsym.init("tanh", method="shape", depth=20).input_scale)
        assert all(isinstance(each.branch[0], adapter.Shaped) for each in model[1:])
        assert cw(model[5].branch[1]) == pytest.approx(1, rel=0.1)

    def test_a_function_that_it_cannot_wrap_is_named(self):
        model = nn.Sequential(*stack(nn.Tanh, depth=20, width=4), Wired(lambda m, x: m.a(x.tanh()), a=nn.Linear(4, 4)))
        with pytest.warns(UserWarning, match=r"only modules of tanh\(x\), not the activations in '39' \(Wired\)$"):
            initialize(model, method="shape")


class TwoInputs(nn.Sequential):
    def forward(self, x, factor):
        return super().forward(x) * factor


def small(*between):
    return nn.Sequential(nn.Linear(4, 4), *between, nn.Linear(4, 4))


def normed_stack():
    return nn.Sequential(*(part for _ in range(30) for part in (nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU())))


class TestWarnings:
    @pytest.mark.parametrize(
        ("make", "options", "words"),
        [
            (
                lambda: small(nn.ReLU()),
                {"activation": "tanh"},
                "not what stands between these layers: '0' and '2' (relu)",
            ),
            (small, {"activation": "relu"}, "'0' and '1' (nothing)"),
            (lambda: small(calling(lambda x: x.cumsum(1))), {}, "'1' (Wired) has an operation with no rule: cumsum"),
            (lambda: Wired(lambda m, x: m.a(x), a=small(), b=nn.Linear(4, 4)), {}, "with no rule: 'b.weight'"),
            (
                lambda: small(Wired(lambda m, x: x @ m.w.tanh(), w=nn.Parameter(torch.eye(4)))),
                {},
                "other weights: '1.w'",
            ),
            (lambda: TwoInputs(*small(nn.ReLU())), {}, "give it `inputs`"),
            (lambda: small(nn.ReLU()).to("meta"), {}, "meta device"),
            (lambda: residual(*mlp()), {"method": "edge"}, "this model has none"),
            (normed_stack, {}, "cannot hold the gradient steady"),
        ],
    )
    def test_each_is_given_in_the_callers_name_before_any_change(self, make, options, words):
        model = make()
        before = copy.deepcopy(model)
        with pytest.raises(UserWarning, match=re.escape(words)):
            initialize(model, **options)
        if words != "meta device":
            assert_same(model, before)
        with pytest.warns(UserWarning) as caught:
            assert initialize(model, **options).changed
        assert [each.filename for each in caught] == [__file__]

    def test_a_model_that_cannot_be_run_is_drawn_as_a_plain_stack(self):
        plain, unknown, given = small(nn.GELU()), TwoInputs(*small(nn.GELU())), TwoInputs(*small(nn.GELU()))
        initialize(plain, generator=torch.Generator().manual_seed(0))
        initialize(given, inputs=(torch.ones(3, 4), 2), generator=torch.Generator().manual_seed(0))
        with pytest.warns(UserWarning):
            initialize(unknown, generator=torch.Generator().manual_seed(0))
        assert_same(plain, unknown)
        assert_same(plain, given)

    def test_what_follows_an_unknown_operation_is_still_scaled(self):
        model = blocks(lambda: residual(nn.Linear(128, 128), nn.Softmax(-1), nn.Linear(128, 128)), 20)
        with pytest.warns(UserWarning, match="softmax, and likewise in 19 more modules"):
            assert initialize(model).skipped == []
        assert max(along(model, torch.randn(8, 128))[0]) < 1.5


def ending_in(dtype):
    last = nn.Linear(4, 4)
    last.weight = nn.Parameter(torch.ones(4, 4, dtype=dtype), requires_grad=dtype.is_floating_point)
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), last)


class Faint(nn.Module):
    def forward(self, x):
        return torch.tanh(x) / 10_000


@pytest.mark.parametrize(
    ("model", "options", "why"),
    [
        (ending_in(torch.float16), {"activation": "relu(x)/100000"}, "overflow the float16 of layer '2'"),
        (ending_in(torch.float32), {"activation": "relu(x)/10^40"}, "overflow the float32 of layer '2'"),
        (ending_in(torch.float16), {"activation": "10^9*relu(x)"}, "would be 0 in the float16"),
        (nn.Sequential(nn.Linear(4, 4), Faint()).half(), {"method": "shape", "depth": 50}, "the model's float16"),
        (ending_in(torch.int8), {}, "layer '2' holds torch.int8"),
        (ending_in(torch.float32), {"generator": 0}, "must be a torch.Generator"),
        (ending_in(torch.float32), {"weights": "uniform"}, "gaussian"),
        (ending_in(torch.float32), {"inputs": torch.ones(2, 5)}, "the model fails on these inputs"),
        (stack(nn.GELU, width=3, bias=False), {}, "needs biases"),
        (stack(nn.Softplus, width=3), {}, "no critical point"),
        (Wired(lambda m, x: m.a(x).tanh(), a=small()), {"method": "shape"}, "has none that is tanh"),
        (small(adapter.Shaped(nn.Tanh(), 1, 2, 3, 4)), {}, "already shaped"),
        (small(nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))), {}, "layer '1' is computed"),
        (nn.LayerNorm(4), {"inputs": torch.randn(2, 4)}, "applies no matrix"),
        (small(), {"activation": torch.ones(2, 4)}, "inputs="),
        (nn.ReLU(), {}, "no parameters"),
    ],
)
def test_a_refused_model_is_untouched(model, options, why):
    before = copy.deepcopy(model)
    with pytest.raises(eftsym.EftsymError, match=why):
        initialize(model, **options)
    assert_same(model, before)


@pytest.mark.parametrize("options", [{}, {"method": "edge", "cb": 0.1}, {"method": "shape"}])
def test_the_result_shows_what_was_done(options):
    model = stack(nn.Tanh, depth=9, width=4)
    model[0].requires_grad_(False)
    done = initialize(model, **options)
    assert re.search(r"skipped: frozen +0.weight, 0.bias", str(done)) and "and 12 more" in str(done)
    assert json.loads(json.dumps(done.to_dict()))["skipped"] == ["0.weight", "0.bias"]


@pytest.fixture(scope="module")
def example():
    pytest.importorskip("sklearn")
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / "short_training.py"))


@pytest.mark.parametrize("task", range(5))
def test_training_goes_no_worse_than_from_the_models_own_initialization(example, task):
    name = list(example["TASKS"])[task]
    runs = example["compared"](name)
    own, ours = runs[..., -example["LAST"] :].mean(axis=(1, 2))
    assert ours <= own and ours < 0.6 * runs[1, :, 0].mean()
