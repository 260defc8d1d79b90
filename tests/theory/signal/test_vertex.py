"""Every command's vertex is the one that `derive vertex` prints."""

import numpy as np
import pytest
import sympy

import eftsym
from eftsym.activation.activation import analyse
from eftsym.activation.reading import read_formula
from eftsym.theory.signal.fluctuations import drift

WIDTH = 1000


def printed_vertices(formula, cw, cb, variance, depth):
    found = {
        each["name"]: sympy.sympify(each["expr"]) for each in eftsym.derive("vertex", formula).to_dict()["formulas"]
    }
    symbols = sympy.symbols("C_W K V")
    step = sympy.lambdify(symbols, (cb + symbols[0] * found["second_moment"], found["vertex"]), "math")
    states = [(variance, 0.0)]
    for _ in range(depth):
        states.append(step(cw, *states[-1]))
    return np.array(states)[:, 1]


@pytest.mark.parametrize("formula", ["relu", "sin(x)", "x^2 + x"])
def test_propagate(formula):
    computed = eftsym.propagate(formula, cw=0.7, cb=0.1, variance=0.4, depth=6).vertex
    np.testing.assert_allclose(np.array(computed, float), printed_vertices(formula, 0.7, 0.1, 0.4, 6), rtol=1e-11)


@pytest.mark.parametrize(("formula", "bias", "depth"), [("abs(x)", 0, 501), ("x^2 + x", 0.2, 12)])
def test_the_depth_at_which_the_variance_strays(formula, bias, depth):
    found = eftsym.classify(formula, bias=bias)
    variances = printed_vertices(formula, float(found.gain) ** 2, bias, 1.0, depth) / WIDTH * (1 + 1e-9)
    summed = drift(analyse(read_formula(formula).expression), bias, float(found.variance_slope), WIDTH)
    assert summed.depth_at(variances[5]) == pytest.approx(5, rel=1e-6)
    departure = eftsym.kernel(formula, bias=bias, depth=1, at=[1], width=WIDTH).finite_width
    assert departure.leaves_regime_at == np.argmax(variances >= 1)


def test_the_spread_at_which_a_stable_variance_settles():
    found = eftsym.classify("sin(x)", bias=0.1)
    summed = drift(analyse(read_formula("sin(x)").expression), 0.1, float(found.variance_slope), WIDTH)
    assert summed.limit == pytest.approx(printed_vertices("sin(x)", float(found.gain) ** 2, 0.1, 1.0, 50)[-1] / WIDTH)
