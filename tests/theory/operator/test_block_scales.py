import math
from types import SimpleNamespace

import numpy as np
import pytest

from eftsym.theory.operator.block_scales import neutral_factor


def search(growth):
    tried = []

    def output(factor):
        tried.append(factor)
        return np.array([np.full((2, 2, 2), factor), np.full((2, 2, 2), math.sqrt(growth(factor)))])

    found = neutral_factor(output, 1.0, SimpleNamespace(mlp=None), 3)
    assert found.factor == found.fields[0].max()
    assert found.growth == pytest.approx(growth(found.factor))
    return found, len(tried)


@pytest.mark.parametrize(
    ("growth", "root", "passes"),
    [
        (lambda f: f**2, 1, 1),
        (lambda f: f**2 / 4, 2, 2),
        (lambda f: 0.5 + f**2 / 8, 2, 6),
        (lambda f: 8 * f**3, 0.5, 3),
        (lambda f: 0.9 if f < 1.5 else 1.1, 1.5, 20),
        (lambda f: math.inf if f > 0.3 else 25 * f**2, 0.2, 7),
    ],
)
def test_the_neutral_factor_takes_few_passes(growth, root, passes):
    found, taken = search(growth)
    assert found.is_neutral
    assert found.factor == pytest.approx(root, rel=2e-3)
    assert taken <= passes


def hump(height, centre):
    return lambda factor: 0.5 + (height - 0.5) * math.exp(-((math.log(factor / centre) / 0.2) ** 2))


@pytest.mark.parametrize("centre", [0.4, 5], ids=["behind the walk", "between its steps"])
def test_a_narrow_hump_is_found(centre):
    found, _ = search(hump(1.2, centre))
    assert found.is_neutral
    assert found.growth == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize(
    ("growth", "nearest"),
    [
        (lambda _: 0.0, 1),
        (lambda _: 0.9, 1),
        (lambda _: 1.1, 1),
        (hump(0.9, 2), 2),
        (lambda f: 0.5 if f < 1e9 else math.inf, 1),
    ],
)
def test_without_a_root_the_factor_moves_only_where_that_helps(growth, nearest):
    found, _ = search(growth)
    assert not found.is_neutral
    assert found.factor == pytest.approx(nearest, rel=0.07)
