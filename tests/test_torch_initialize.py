"""What `initialize` warns of, and what it refuses to write."""

import copy
import re
import warnings

import pytest

import eftsym

torch = pytest.importorskip("torch")
adapter = pytest.importorskip("eftsym.torch")
nn, F = torch.nn, torch.nn.functional


class Block(nn.Module):
    """Two layers, wired by a function."""

    def __init__(self, wire, **more):
        super().__init__()
        self.a, self.b, self.wire = nn.Linear(4, 4), nn.Linear(4, 4), wire
        for name, part in more.items():
            setattr(self, name, part)

    def forward(self, x, mask=None):
        return self.wire(self, x if mask is None else x * mask)


class Unmasked(Block):
    def forward(self, x):
        return self.wire(self, x)


class Conv1D(nn.Module):
    """As in the transformers library."""

    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(4, 8)), nn.Parameter(torch.zeros(8))

    def forward(self, x):
        return torch.addmm(self.bias, x, self.weight)


class Snake(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = nn.Parameter(torch.ones(4))

    def forward(self, x):
        return x + torch.sin(self.a * x) ** 2 / self.a


class Faint(nn.Module):
    def forward(self, x):
        return torch.tanh(x) / 10_000


def added_in_place(block, x):
    y = block.b(F.relu(block.a(x)))
    y += x
    return y


def split_gate(block, x):
    value, gate = block.a(x).chunk(2, dim=-1)
    return value * F.silu(gate)


def checks_its_input(block, x):
    assert len(x.shape) == 2 and x.size(1) == 4
    hidden = block.a(x.view(len(x), -1).to(block.a.weight.dtype)).view(*x.shape[:-1], -1)
    return block.b(nn.ReLU()(hidden * torch.sign(hidden) / 2 + hidden / 2)).view_as(x).mean(dim=0)


def raises_on_bad_input(block, x):
    if x.ndim != 2:
        raise ValueError
    return block.b(block.a(x).relu())


def keeps_notes(block, x):
    block.calls += 1
    block.last = x + torch.randn(4)
    return block.b(block.a(block.last).relu())


def tied(first, second):
    second.weight = first.weight
    return nn.Sequential(first, second)


def around(part):
    return nn.Sequential(nn.Linear(4, 4), nn.ReLU(), part)


def warned(model, **options):
    """The words of each warning, with the names that it gives."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        adapter.initialize(model, "relu", **options)
    assert all(each.filename == __file__ for each in caught)
    parts = [str(each.message).split(": ") for each in caught]
    return {words: re.findall(r"'([\w.]+)'|the model itself", names) for words, names in parts}


SKIP, NORM, OTHER = "skip connections", "normalization", "other weights"
DEPARTURES = {
    "residual": (lambda: Block(lambda m, x: x + m.b(F.relu(m.a(x)))), {SKIP: ["2"]}),
    "in place": (lambda: Block(added_in_place), {SKIP: ["2"]}),
    "concatenated": (lambda: Block(lambda m, x: torch.cat([x, m.a(x)], 1)), {SKIP: ["2"]}),
    "generated forward": (lambda: torch.fx.symbolic_trace(Unmasked(added_in_place)), {SKIP: ["2"]}),
    "layer norm": (lambda: nn.LayerNorm(4), {NORM: ["2"]}),
    "batch norm": (
        lambda: nn.Sequential(nn.BatchNorm1d(4, affine=False), nn.LazyBatchNorm1d()),
        {NORM: ["2.0", "2.1"]},
    ),
    "called norm": (lambda: Block(lambda m, x: F.layer_norm(m.a(x), (4,))), {NORM: ["2"]}),
    "written norm": (lambda: Block(lambda m, x: m.a(x * x.pow(2).mean(-1, keepdim=True).rsqrt())), {NORM: ["2"]}),
    "GLU": (nn.GLU, {"gates": ["2"]}),
    "SwiGLU": (lambda: Block(lambda m, x: F.silu(m.a(x)) * m.b(x)), {"gates": ["2"]}),
    "split gate": (lambda: Block(split_gate), {"gates": ["2"]}),
    "LSTM": (lambda: nn.LSTM(4, 4), {"gates": ["2"], OTHER: ["2"]}),
    "written attention": (lambda: Block(lambda m, x: (m.a(x) @ m.b(x).mT).softmax(-1) @ x), {"attention": ["2"]}),
    "called attention": (
        lambda: Block(lambda m, x: F.scaled_dot_product_attention(m.a(x), x, x)),
        {"attention": ["2"]},
    ),
    "transformer": (
        lambda: nn.TransformerEncoderLayer(4, 2, 8),
        {SKIP: ["2"], NORM: ["2.norm1", "2.norm2"], "attention": ["2.self_attn"], OTHER: ["2.self_attn"]},
    ),
    "tied": (lambda: tied(nn.Embedding(4, 4), nn.Linear(4, 4)), {"tied": ["2.0", "2.1"], OTHER: ["2.0"]}),
    "listed twice": (lambda: nn.Sequential(*[nn.Linear(4, 4), nn.ReLU()] * 2), {"tied": ["2.0", "2.2"]}),
    "called twice": (lambda: Block(lambda m, x: m.a(m.a(x).relu())), {"tied": ["2.a"]}),
    "tied decoder": (lambda: Block(lambda m, x: F.linear(m.a(x).relu(), m.a.weight.t())), {"tied": ["2.a"]}),
    "frozen": (lambda: nn.Linear(4, 4).requires_grad_(False), {"frozen": ["2"]}),
    "transposed": (lambda: nn.Sequential(nn.ConvTranspose2d(4, 4, 3), Conv1D()), {"transposed": ["2.0", "2.1"]}),
    "loose weights": (
        lambda: Block(lambda m, x: m.a(x + m.place), place=nn.Parameter(torch.arange(4.0))),
        {OTHER: ["2"]},
    ),
    "sparse weights": (lambda: nn.ParameterList([torch.eye(4).to_sparse()]), {OTHER: ["2"]}),
    "meta": (lambda: around(nn.Linear(4, 4)).to("meta"), {"meta device": ["2.0", "2.2"]}),
    "untraceable": (lambda: Block(lambda m, x: m.a(x) * float(x)), {"cannot follow": ["2"]}),
}


@pytest.mark.parametrize("name", DEPARTURES)
def test_what_departs_from_a_plain_stack_is_named(name):
    make, expected = DEPARTURES[name]
    found = warned(around(make()))
    assert list(found.values()) == list(expected.values()), found
    assert all(key in words for key, words in zip(expected, found, strict=True)), found


def test_the_model_itself_is_named():
    with pytest.warns(UserWarning, match="skip connections or branches: the model itself"):
        adapter.initialize(Block(lambda m, x: x + m.a(m.act(x)), act=nn.ReLU()), method="point")


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Sequential(nn.Conv2d(4, 4, 3), nn.PReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(), Snake()),
        lambda: Block(checks_its_input),
        lambda: Block(raises_on_bad_input),
        lambda: Block(lambda m, x: m.rest[0](m.a(x)[:, -1].relu()).softmax(-1), rest=nn.ModuleList([nn.Linear(4, 4)])),
        lambda: adapter.Shaped(nn.PReLU(), 1, 2, 3, 4),
    ],
)
def test_a_plain_stack_gives_no_warning(make):
    assert warned(around(make())) == {}


def test_an_activation_of_the_output_is_not_taken_for_the_hidden_one_in_silence():
    model = Block(lambda m, x: m.out(m.c(F.relu(m.b(F.relu(m.a(x)))))), c=nn.Linear(4, 4), out=nn.Tanh())
    with pytest.warns(UserWarning, match=r"for tanh\(x\), .*: 'a' and 'b' \(relu\), 'b' and 'c' \(relu\)$"):
        adapter.initialize(model)
    assert warned(model) == {}


def between(*parts):
    return nn.Sequential(nn.Linear(4, 4), *parts, nn.Linear(4, 4))


def calling(function):
    return Block(lambda m, x: m.b(function(m.a(x))))


def rectifies_in_place(values):
    values.relu_()
    return values


@pytest.mark.parametrize(
    ("model", "activation", "words"),
    [
        (between(nn.ReLU()), "tanh", "'0' and '2' (ReLU)"),
        (between(), "relu", "'0' and '1' (nothing)"),
        (between(nn.Dropout(), nn.Flatten()), "relu", "'0' and '3' (nothing)"),
        (between(nn.ReLU6()), "relu", "(ReLU6)"),
        (between(nn.Tanh(), nn.Tanh()), "tanh", "(Tanh, Tanh)"),
        (between(nn.Softmax(-1)), "relu", "(Softmax)"),
        (calling(lambda h: F.leaky_relu(h, 0.2)), "leaky_relu", "'a' and 'b' (leaky_relu)"),
        (calling(lambda h: 2 * F.dropout(h.relu()).view(-1, 4)), "relu", "(relu, mul)"),
        (Block(lambda m, x: F.linear(m.a(x).tanh(), m.b.weight, m.b.bias)), "relu", "'a' and 'b' (tanh)"),
        (nn.Sequential(calling(F.relu), calling(F.relu)), "relu", "'0.b' and '1.a' (nothing)"),
        (calling(lambda h: h.relu().max(1)[0]), "tanh", "(relu)"),
        (nn.ModuleList([between(nn.Tanh())]), "relu", "'0.0' and '0.2' (Tanh)"),
    ],
)
def test_another_activation_between_layers_is_named(model, activation, words):
    with pytest.warns(UserWarning, match=f"not what stands between.*{re.escape(words)}$"):
        adapter.initialize(model, activation)


@pytest.mark.parametrize(
    ("model", "activation"),
    [
        (between(nn.ReLU(inplace=True), nn.Dropout(inplace=True), nn.MaxPool1d(1)), None),
        (between(nn.Sequential(nn.PReLU(4))), None),
        (between(nn.GELU()), "gelu"),
        (calling(F.gelu), "gelu"),
        (calling(lambda h: h * torch.sigmoid(h)), "silu"),
        (calling(lambda h: F.max_pool1d(h.clamp(min=0), 1).flatten(1)), "relu"),
        (calling(lambda h: torch.where(h > 0, h, 0.1 * h)), nn.LeakyReLU(0.1)),
        (calling(rectifies_in_place), "relu"),
        (calling(lambda h: h.relu() * (torch.rand_like(h) > 0.1) / 0.9), "relu"),
    ],
)
@pytest.mark.filterwarnings("error:initialize")
def test_the_right_activation_in_any_form_gives_no_warning(model, activation):
    assert float(adapter.initialize(model, activation).cw) > 0


def test_shaping_names_a_function_that_it_cannot_wrap():
    model = Block(lambda m, x: m.c(m.b(m.act(m.a(x))).tanh()), c=nn.Linear(4, 4), act=nn.Tanh())
    with pytest.warns(UserWarning, match=r": 'b' and 'c' \(tanh, a function, which is not shaped\)$"):
        adapter.initialize(model, method="shape", depth=20)


def test_a_seed_gives_the_weights_of_the_first_release():
    model = nn.Sequential(nn.Linear(2, 2), nn.SiLU(), nn.Linear(2, 1))
    torch.manual_seed(0)
    adapter.initialize(model)
    expected = [4.042734, -0.769798, -5.715956, 1.491254, -0.808055, -1.042064, 0.402135, 0.835509, -0.535904]
    assert nn.utils.parameters_to_vector(model.parameters()).tolist() == pytest.approx(expected, abs=2e-6)


def test_reading_a_forward_changes_neither_the_model_nor_the_seed():
    noisy, quiet = Block(keeps_notes, calls=torch.zeros(())), Block(lambda m, x: m.b(m.a(x).relu()))
    for model in (noisy, quiet):
        torch.manual_seed(0)
        assert warned(model) == {}
    torch.testing.assert_close(noisy.state_dict(), quiet.state_dict(), rtol=0, atol=0)
    assert noisy.calls == 0 and not hasattr(noisy, "last")


def ending_in(dtype):
    last = nn.Linear(4, 4)
    last.weight = nn.Parameter(torch.ones(4, 4, dtype=dtype), requires_grad=dtype.is_floating_point)
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), last)


@pytest.mark.parametrize(
    ("model", "options", "why"),
    [
        (ending_in(torch.float16), {"activation": "relu(x)/100000"}, "overflow the float16 of layer '2'"),
        (ending_in(torch.float32), {"activation": "relu(x)/10^40"}, "overflow the float32 of layer '2'"),
        (ending_in(torch.float16), {"activation": "10^9*relu(x)"}, "would be 0 in the float16"),
        (
            nn.Sequential(nn.Linear(4, 4), Faint()).half(),
            {"method": "shape", "depth": 50},
            "overflow the model's float16",
        ),
        (ending_in(torch.int8), {}, "layer '2' holds torch.int8"),
        (ending_in(torch.float32), {"generator": 0}, "must be a torch.Generator"),
        (around(nn.LayerNorm(4)), {}, "normalization"),
    ],
)
@pytest.mark.filterwarnings("error:initialize")
def test_a_refused_model_is_untouched(model, options, why):
    before = copy.deepcopy(model)
    with pytest.raises((eftsym.InputError, UserWarning), match=why):
        adapter.initialize(model, **options)
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
