"""Each function is read as text and as an object, and both readings are held against running it."""

import functools
import math
from pathlib import Path

import numpy as np
import pytest
import scipy.special
import sympy

from eftsym.activation.reading import read_formula
from eftsym.core.vocabulary import x

POINTS = [-6.1, -2.6, -2.4, -1.1, -0.9, -0.3, -0.01, 0.02, 0.6, 0.8, 1.1, 1.3, 1.9, 2.2, 2.7, 3.3, 5.2]
PUBLISHED = [
    tuple(entry.split("\n", 1)) for entry in Path(__file__).with_name("published.txt").read_text().split("\n## ")[1:]
]


def defined(text, kind):
    names = {"np": np, "math": math, "scipy": scipy, "functools": functools, "__name__": "pasted"}
    if kind == "torch":
        torch = pytest.importorskip("torch")
        names |= {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
    exec(text, names)
    *_, last = names.values()
    function = last() if isinstance(last, type) else last
    return function.eval() if hasattr(function, "eval") else function


def real_values(function, kind):
    if kind == "float":
        return [function(point) for point in POINTS]
    if kind == "numpy":
        return function(np.array(POINTS))
    torch = pytest.importorskip("torch")
    return function(torch.tensor(POINTS).reshape(-1, 1, 1, 1).repeat(1, 3, 1, 1))[:, 0, 0, 0].tolist()


@pytest.mark.filterwarnings("error::eftsym.core.errors.InputWarning")
@pytest.mark.parametrize("form", ["text", "object"])
@pytest.mark.parametrize(("kind", "text"), PUBLISHED, ids=map(str, range(len(PUBLISHED))))
def test_the_reading_has_the_real_values(kind, text, form):
    function = defined(text, kind)
    expression = read_formula(text if form == "text" else function).expression
    values = [float(expression.subs(x, sympy.Rational(str(point)))) for point in POINTS]
    tolerance = 1e-5 if kind == "torch" else 1e-12
    assert values == pytest.approx(list(real_values(function, kind)), rel=tolerance, abs=tolerance)
