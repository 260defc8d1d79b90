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
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x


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
        (functools.partial(np.maximum, 0), "relu"),
        (functools.cache(lambda x: math.erf(x)), "erf(x)"),
        (np.vectorize(lambda x: 1 if x > 0 else x), "1 if x > 0 else x"),
        (numba.njit(lambda x: np.tanh(x)), "tanh"),
        (lambda x: np.exp(np.exp(x)) / (1 + np.exp(np.exp(x))), "exp(exp(x))/(1 + exp(exp(x)))"),
    ],
)
def test_an_object_is_its_formula(source, formula):
    assert read_formula(source) == read_formula(formula)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (lambda x: x / len(x), "shape"),
        (lambda x: x - sum(x), "its trace"),
        (lambda x: np.array(sorted(x)), "its trace"),
        (lambda x: np.sqrt(x) * (x > 0), "gives nan"),
        (lambda x: x[::-1], "position"),
        (scipy.special.gamma, "gamma"),
        (lambda x, a: a * x, "'a'"),
        (lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x: None, "returns nothing"),
    ],
)
def test_a_refusal_names_its_cause(source, why):
    with pytest.raises(InputError, match=why):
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
