import functools
import math

import numba
import numpy as np
import pytest
import scipy.special
import scipy.stats
import sympy

from eftsym.activation.python import agreement
from eftsym.activation.python.operations import Kind
from eftsym.activation.reading import read_formula
from eftsym.core.errors import InputError, InputWarning
from eftsym.core.vocabulary import x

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
        (np.tanh, "tanh"),
        (np.sinc, "sinc(pi*x)"),
        (scipy.special.expit, "sigmoid"),
        (scipy.stats.norm.cdf, "Phi(x)"),
        (math.tanh, "tanh"),
        (abs, "abs(x)"),
        (torch.Tensor.relu, "relu"),
        (nn.functional.logsigmoid, "log_sigmoid"),
        (functools.partial(np.maximum, 0), "relu"),
        (functools.cache(lambda x: math.erf(x)), "erf(x)"),
        (np.vectorize(lambda x: 1 if x > 0 else x), "1 if x > 0 else x"),
        (numba.njit(lambda x: np.tanh(x)), "tanh"),
        (lambda x: np.exp(np.exp(x)) / (1 + np.exp(np.exp(x))), "exp(exp(x))/(1 + exp(exp(x)))"),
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
        (lambda x: x / len(x), "shape"),
        (lambda x: x / x.size(-1), "shape"),
        (lambda x: x - sum(x), "its trace"),
        (lambda x: np.array(sorted(x)), "its trace"),
        (lambda x: np.sqrt(x) * (x > 0), "gives nan"),
        (lambda x: x[::-1], "position"),
        (scipy.special.gamma, "gamma"),
        (lambda x, a: a * x, "'a'"),
        (lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x: None, "returns nothing"),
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


@pytest.mark.parametrize(("low", "high"), [(20.0, 20.01), (19.9, 20.02), (20.003, 20.01)])
def test_the_comparison_looks_at_both_sides_of_each_breakpoint(low, high):
    expression = sympy.Piecewise((0, (x > 20) & (x < sympy.Rational(2001, 100))), (x, True))
    caller = agreement.Caller(lambda v: np.where((v > low) & (v < high), 0, v), Kind.NUMPY, ())
    if (low, high) == (20.0, 20.01):
        assert agreement.require(expression, caller) is None
    else:
        with pytest.raises(InputError, match="its trace"):
            agreement.require(expression, caller)


def test_reading_leaves_a_module_alone():
    module = Scaled([0.1, 0.1])
    read_formula(module)
    assert module.training and module.logarithms.dtype == torch.float32 and "forward" not in vars(module)
