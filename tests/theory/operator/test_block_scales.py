import math
from types import SimpleNamespace

import numpy as np
import pytest

from eftsym.core.errors import UndecidedError
from eftsym.theory.operator.block_scales import neutral_factor


def search(growth):
    tried = []

    def output(factor):
        tried.append(factor)
        return np.array([np.full((2, 2, 2), factor), np.full((2, 2, 2), math.sqrt(growth(factor)))])

    factor, fields = neutral_factor(output, 1.0, SimpleNamespace(mlp=None), 3)
    assert factor == fields[0].max()
    return factor, len(tried)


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
    factor, taken = search(growth)
    assert factor == pytest.approx(root, rel=2e-3)
    assert taken <= passes


@pytest.mark.parametrize(("level", "how"), [(0.0, "dies"), (0.9, "dies"), (1.1, "grows")])
def test_a_growth_that_no_factor_changes_is_named(level, how):
    with pytest.raises(UndecidedError, match=f"in block 3 a perturbation {how} at every scale"):
        search(lambda _: level)
