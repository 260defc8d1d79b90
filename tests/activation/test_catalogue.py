import math

import pytest

from eftsym.activation import catalogue
from eftsym.activation.reading import read_formula
from eftsym.core.vocabulary import x


def logistic(t):
    return 1 / (1 + math.exp(-t))


def gelu_tanh(t):
    return 0.5 * t * (1 + math.tanh(math.sqrt(2 / math.pi) * (t + 0.044715 * t**3)))


def leaky(slope):
    return lambda t: max(t, slope * t)


# Written from the libraries' documentation, in floats, without the reader.
ACTIVATIONS = {
    "relu": leaky(0),
    "relu6": lambda t: sorted([0, t, 6])[1],
    "leaky_relu": leaky(0.01),
    "prelu": leaky(0.25),
    "rrelu": leaky(11 / 48),
    "repu": lambda t: t * t * (t > 0),
    "squared_relu": lambda t: t * t * (t > 0),
    "threshold(0.5, 20)": lambda t: t if t > 0.5 else 20,
    "thresholded_relu": lambda t: t * (t > 1),
    "elu": lambda t: max(t, 0) + min(math.expm1(t), 0),
    "celu(2)": lambda t: max(t, 0) + min(2 * math.expm1(t / 2), 0),
    "selu": lambda t: 1.0507009873554805 * (max(t, 0) + min(1.6732632423543772 * math.expm1(t), 0)),
    "gelu": lambda t: t * math.erfc(-t / math.sqrt(2)) / 2,
    "gelu_tanh": gelu_tanh,
    "quick_gelu": lambda t: t * logistic(1.702 * t),
    "silu": lambda t: t * logistic(t),
    "swish": lambda t: t * logistic(t),
    "mish": lambda t: t * math.tanh(math.log1p(math.exp(t))),
    "softplus": lambda t: math.log1p(math.exp(t)),
    "squareplus": lambda t: (t + math.hypot(t, 2)) / 2,
    "sparse_plus": lambda t: (t + 1) ** 2 / 4 if abs(t) < 1 else max(t, 0),
    "sigmoid": logistic,
    "log_sigmoid": lambda t: math.log(logistic(t)),
    "hard_sigmoid": lambda t: sorted([0, t / 6 + 0.5, 1])[1],
    "sparse_sigmoid": lambda t: sorted([0, (t + 1) / 2, 1])[1],
    "hard_swish": lambda t: t * (t + 3) / 6 if abs(t) < 3 else max(t, 0),
    "tanh": math.tanh,
    "hard_tanh": lambda t: sorted([-1, t, 1])[1],
    "softsign": lambda t: t / (1 + abs(t)),
    "tanh_shrink": lambda t: t - math.tanh(t),
    "soft_shrink": lambda t: math.copysign(max(abs(t) - 0.5, 0), t),
    "hard_shrink": lambda t: t * (abs(t) > 0.5),
    "identity": lambda t: t,
    "normal_cdf": lambda t: math.erfc(-t / math.sqrt(2)) / 2,
    "exponential": math.exp,
    "gaussian": lambda t: math.exp(-t * t / 2),
    "cosine": math.cos,
    "sine": math.sin,
    "snake": lambda t: t + (1 - math.cos(2 * t)) / 2,
    "telu": lambda t: t * math.tanh(math.exp(t)),
    "star_relu": lambda t: 0.8944 * t * t * (t > 0) - 0.4472,
    "xielu": lambda t: t / 2 + 0.8 * (t * t if t > 0 else math.expm1(t) - t),
    "dyt": lambda t: math.tanh(t / 2),
    "gelu_fast": lambda t: 0.5 * t * (1 + math.tanh(t * 0.7978845608 * (1 + 0.044715 * t * t))),
    "clipped_gelu(-0.1, 2)": lambda t: sorted([-0.1, ACTIVATIONS["gelu"](t), 2])[1],
    "laplace": lambda t: math.erfc((0.707107 - t) / (0.282095 * math.sqrt(2))) / 2,
    "sqrt_softplus": lambda t: math.sqrt(math.log1p(math.exp(t))),
    "ab_relu(-1, 2)": lambda t: max(-t, 2 * t),
    "sigmoid_like": lambda t: math.erfc(-t / 2.4020563531719796) / 2,
    "gabor": lambda t: math.sin(t) / math.exp(t * t),
    "rbf(2)": lambda t: math.sin(2 * t) + math.cos(2 * t),
    "monomial(3)": lambda t: t * t * t,
    "rectified_monomial(0)": lambda t: float(t > 0),
    "hermite(3)": lambda t: (t**3 - 3 * t) / math.sqrt(6),
    "polynomial([1, 0, 2])": lambda t: 1 + 2 * t * t,
}
OTHERS = {
    "DyT(alpha=2, beta=1)": lambda t: math.tanh(2 * t) + 1,
    "erfcx(|x|)": lambda t: math.exp(t * t) * math.erfc(abs(t)),
    "sinc(relu(x))": lambda t: math.sin(t) / t if t > 0 else 1,
    "x + torch.sinc(0*x)": lambda t: t + 1,
    "exprel(floor(x))": lambda t: math.expm1(t // 1) / (t // 1) if t // 1 else 1,
    "snake(0)": lambda t: t,
    "torch.round(x.clamp(-0.5, 2.5))": lambda t: round(sorted([-0.5, t, 2.5])[1]),
    "jax.nn.gelu": gelu_tanh,
    "GELU (tanh)": gelu_tanh,
    "keras.activations.gelu": ACTIVATIONS["gelu"],
    "F.gelu(x, approximate='none')": ACTIVATIONS["gelu"],
    "jax.nn.leaky_relu": leaky(0.01),
    "keras.activations.leaky_relu": leaky(0.2),
    "keras.layers.LeakyReLU()": leaky(0.3),
    "keras.layers.PReLU()": leaky(0),
    "keras.layers.ReLU(6, 0.1, 1)": lambda t: min(t, 6) if t > 1 else 0.1 * (t - 1),
    "nn.Softplus(1, 1)": lambda t: t if t > 1 else math.log1p(math.exp(t)),
    "round": round,
    "trunc": math.trunc,
    "fmod(x, 2)": lambda t: math.fmod(t, 2),
    "copysign(2, x)": lambda t: math.copysign(2, t),
    "hypot(x, 2)": lambda t: math.hypot(t, 2),
    "logaddexp(x, 0)": ACTIVATIONS["softplus"],
    "logit(sigmoid(x))": lambda t: t,
    "log1mexp(|x|)": lambda t: math.log(-math.expm1(-abs(t))),
    "sech(x)*coth(x)": lambda t: 1 / math.sinh(t),
    "cot(x)*sec(x) + csc(x)": lambda t: 2 / math.sin(t),
    "tan(x + pi/2)": lambda t: -1 / math.tan(t),
    "abs(exp(1/x))": lambda t: math.exp(1 / t),
}


@pytest.mark.parametrize(("name", "reference"), (ACTIVATIONS | OTHERS).items())
def test_definitions(name, reference):
    expression = read_formula(name).expression
    for point in (-6.7, -2.2, -0.8, -0.3, 0.2, 0.7, 1.6, 3.4, 6.9):
        assert float(expression.subs(x, point)) == pytest.approx(reference(point), rel=1e-12, abs=1e-14)


def test_every_activation_has_a_reference():
    assert {name.partition("(")[0] for name in ACTIVATIONS} == {entry.name for entry in catalogue.entries()}


def test_no_name_means_two_things():
    for entry in catalogue.definitions():
        assert all(catalogue.find(name) is entry for name in (entry.name, *entry.aliases))
