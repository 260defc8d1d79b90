import mpmath
import numpy as np
import pytest
import sympy

from eftsym.core.errors import UndecidedError
from eftsym.core.vocabulary import x
from eftsym.ensemble.sphere import network_field, random_network
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense
from eftsym.runtime.activations import compiled

BUMP = sympy.exp(-(x**2) / 2)


def drawn(formula, cw, bias, width, depth, seed):
    network = plain_stack(depth, dense(cw, bias), first=dense(1 - bias, bias))
    return random_network(compiled(formula), network, width=width, seed=seed)


def forward(network, formula, theta, phi):
    sigma = sympy.lambdify(x, formula, "mpmath")
    layer = mpmath.matrix([mpmath.sin(theta) * mpmath.cos(phi), mpmath.sin(theta) * mpmath.sin(phi), mpmath.cos(theta)])
    for at, (weights, biases) in enumerate(zip(network.weights, network.biases, strict=True)):
        layer = mpmath.matrix(weights) * (layer.apply(sigma) if at else layer) + mpmath.matrix(biases)
    return layer[0]


@pytest.mark.parametrize(
    ("formula", "cw", "bias", "depth"),
    [(sympy.tanh(x), 2.5, 0.1, 3), (BUMP, 1.7, 0, 70), (sympy.Abs(x), 0.1, 0.9, 40), (BUMP, 1, 0.2, 0)],
)
def test_the_field_is_the_forward_pass_however_little_it_varies(formula, cw, bias, depth):
    network = drawn(formula, cw, bias, width=6, depth=depth, seed=1)
    level, variation = network_field(network, 3)
    with mpmath.workdps(80):
        pole = forward(network, formula, 0, 0)
        for i, j in [(0, 1), (2, 4)]:
            expected = forward(network, formula, mpmath.pi * (i + 0.5) / 3, mpmath.pi * j / 3) - pole
            assert variation[i, j] == pytest.approx(float(expected), rel=1e-8, abs=0)
    assert level == pytest.approx(float(pole), rel=1e-12)
    assert (np.abs(variation).max() < 1e-17) == (depth >= 40)


def test_threads_do_not_change_a_bit():
    network = drawn(BUMP, cw=1.7, bias=0, width=300, depth=3, seed=0)
    assert np.array_equal(network_field(network, 40, 1).variation, network_field(network, 40, 2).variation)


def test_an_overflow_is_named():
    with pytest.raises(UndecidedError, match="overflows"):
        network_field(drawn(x**2, cw=1 / 3, bias=0, width=50, depth=40, seed=0), 8)
