import pytest

from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError, InputWarning

torch = pytest.importorskip("torch")
nn = torch.nn

SLOPES = torch.full((3,), 0.1)


class Scaled(nn.Module):
    def __init__(self, logarithms):
        super().__init__()
        self.logarithms = nn.Parameter(torch.tensor(logarithms))

    def forward(self, x):
        return x * self.logarithms.view(1, -1, 1, 1).exp()


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return (x > 0).float()

    @staticmethod
    def backward(context, gradient):
        return gradient


@pytest.mark.filterwarnings("error::eftsym.core.errors.InputWarning")
@pytest.mark.parametrize(
    ("source", "formula"),
    [
        (torch.Tensor.relu, "relu"),
        (nn.functional.logsigmoid, "log_sigmoid"),
        (lambda x: x if x > 0 else torch.exp(x) - 1, "elu"),
        (lambda x: SLOPES - x, "0.1 - x"),
        (lambda x: nn.functional.prelu(x, SLOPES), "prelu(x, 0.1)"),
        (Scaled([0.1, 0.1]), "exp(0.1)*x"),
    ],
)
def test_an_object_is_its_formula(source, formula):
    assert read_formula(source) == read_formula(formula)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (lambda x: torch.max(x, 0), r"clamp\(min=0\)"),
        (lambda x: torch.maximum(x, 0), "must be Tensor"),
        (Scaled([0.1, 0.2]), "differs between channels"),
        (lambda x: x / x.size(-1), "shape"),
        (nn.Threshold, "threshold"),
        (nn.PReLU(device="meta"), "meta"),
    ],
)
def test_a_refusal_names_its_cause(source, why):
    with pytest.raises(InputError, match=why):
        read_formula(source)


@pytest.mark.parametrize("source", [lambda x: x + (x.sign() - x).detach(), lambda x: Spike.apply(x), Spike])
def test_a_gradient_of_its_own_warns(source):
    with pytest.warns(InputWarning, match="may not describe training"):
        read_formula(source)


def test_reading_leaves_a_module_alone():
    module = Scaled([0.1, 0.1])
    read_formula(module)
    assert module.training and module.logarithms.dtype == torch.float32 and "forward" not in vars(module)
