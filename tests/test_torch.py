import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import eftsym
from eftsym.activation.reading import read_formula

torch = pytest.importorskip("torch")
adapter = pytest.importorskip("eftsym.torch")
nn = torch.nn


class Snake(nn.Module):
    def __init__(self, frequencies):
        super().__init__()
        self.a = nn.Parameter(torch.tensor(frequencies))

    def forward(self, x):
        return x + torch.sin(self.a * x) ** 2 / self.a


def changed_in_place(x):
    y = 2 * x
    y.relu_()
    return y + x


def changed_through_an_alias(x):
    y = z = 2 * x
    y += 1
    return z


def network(activation, depth=6, width=400, **flags):
    return nn.Sequential(*(part for _ in range(depth) for part in (nn.Linear(width, width, **flags), activation)))


OUTSIDER = nn.PReLU(init=0.1)


@pytest.mark.parametrize(
    ("source", "formula"),
    [
        (nn.SiLU(), "silu"),
        (nn.Mish, "mish"),
        (nn.GELU("tanh"), "gelu_tanh"),
        (nn.LeakyReLU(0.2, inplace=True), "leaky_relu(x, 0.2)"),
        (nn.Softplus(2), "log(1 + exp(2x))/2"),
        (nn.Sequential(nn.ReLU(), nn.Dropout(), nn.Tanh()), "tanh(relu(x))"),
        (Snake([0.1, 0.1]), "x + 10 sin(x/10)^2"),
        (torch.special.erf, "erf(x)"),
        (lambda x: OUTSIDER(x), "x if x >= 0 else x/10"),
        (lambda x: torch.where((x > 0) & (x < 1), x, 0.1 * x), "x if x > 0 and x < 1 else x/10"),
        (lambda x: x.masked_fill(x < 1, 0), "0 if x < 1 else x"),
        (changed_in_place, "x + max(0, 2x)"),
        (changed_through_an_alias, "2x + 1"),
        (lambda x: x if x > 0 else 0, "x if x > 0 else 0"),
    ],
)
def test_a_trace_is_the_formula(source, formula):
    assert read_formula(source).expression == read_formula(formula).expression


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (nn.Softmax(1), "not elementwise"),
        (Snake([1.0, 2.0]), "between channels"),
    ],
)
def test_what_is_no_activation_is_refused(source, why):
    with pytest.raises(eftsym.InputError, match=why):
        read_formula(source)


@pytest.mark.parametrize(
    "call",
    [
        eftsym.classify,
        eftsym.init,
        lambda source: eftsym.kernel(source, depth=0),
        lambda source: eftsym.propagate(source, depth=2),
        lambda source: eftsym.derive("kernel", source),
        lambda source: eftsym.phases(source, over="bias=0.1:0.5"),
    ],
)
def test_commands_take_a_module(call):
    assert call(nn.ReLU()).to_dict() == call("relu").to_dict()


def test_eftsym_does_not_load_torch():
    code = "import sys, eftsym; eftsym.propagate('relu', depth=1); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


def test_real_layers_sit_on_the_fixed_point():
    generator = torch.Generator().manual_seed(0)
    model = network(nn.Tanh(), width=1000)
    adapter.initialize(model, method="edge", cb=0.09, generator=generator)
    inputs = torch.randn(20, 1000, generator=generator)
    with torch.no_grad():
        assert [float(model[:end](inputs).square().mean()) for end in (1, 11)] == pytest.approx([0.7635] * 2, rel=0.05)


def test_a_convolution_counts_its_kernel_and_groups():
    model = nn.Sequential(nn.Conv2d(8, 64, 3), nn.ReLU(), nn.Conv2d(64, 256, 3, groups=2))
    adapter.initialize(model, generator=torch.Generator().manual_seed(0))
    assert float(model[2].weight.detach().var()) == pytest.approx(2 / (32 * 9), rel=0.03)


def test_shaping_wraps_every_use_of_a_shared_module():
    model = network(nn.Tanh(), depth=50, width=4)
    adapter.initialize(model, method="shape")
    expected = 15.9416 * (torch.tanh(torch.tensor([0.0816552 + 0.525849])) - 0.483189)
    assert all(torch.allclose(module(torch.ones(1)), expected, atol=1e-4) for module in model[1::2])


def test_the_printed_line_runs():
    layer = nn.Linear(500, 2000)
    torch.manual_seed(0)
    exec(eftsym.init("tanh", cb=0.09).torch, {"nn": nn, "layer": layer})
    found = [500 * float(layer.weight.detach().var()), float(layer.bias.detach().var())]
    assert found == [pytest.approx(1.94765, rel=0.01), pytest.approx(0.09, rel=0.1)]


def test_gradients_survive_only_with_the_computed_initialization(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "deep_network_gradients.py"), run_name="__main__")
    rows = capsys.readouterr().out.splitlines()[1:]
    survives = [0.1 < float(row.split()[-1]) < 10 for row in rows]
    assert survives == ["eftsym" in row for row in rows] == [False, False, False, True, True]
