"""The term in 1/n of the spectral law, against the exact law of a finite network."""

import numpy as np
import pytest
from scipy.special import eval_gegenbauer, roots_gegenbauer

import eftsym
from eftsym.core.errors import InputError
from eftsym.theory.sphere.harmonics import multiplicity


def square_law(dim, width):
    """Exact for x² at depth 2: E[q₁q₂ + 2c²] needs only Wick's moments of order 8."""
    u, weights = roots_gegenbauer(10, (dim - 1) / 2)

    def mean_kernel(u):
        return (1 - 1 / width) * (9 + 2 * (1 + 2 * u**2) ** 2) + 3 * (9 + 72 * u**2 + 24 * u**4) / width

    harmonics = [eval_gegenbauer(k, (dim - 1) / 2, u) / eval_gegenbauer(k, (dim - 1) / 2, 1) for k in range(5)]
    counts = [multiplicity(degree, dim) for degree in range(5)]
    return counts * (harmonics @ (weights * mean_kernel(u))) / weights.sum() / mean_kernel(1)


@pytest.mark.parametrize("dim", [2, 9, 100])
def test_the_remainder_is_of_second_order(dim):
    found = {width: eftsym.spectrum("x^2", depth=2, dim=dim, lmax=4, width=width) for width in (1000, 2000)}
    first, second = (square_law(dim, width) - each.finite_width.mass for width, each in found.items())
    assert np.log2(first[::2] / second[::2]) == pytest.approx(2, abs=0.02)
    assert not found[1000].finite_width.mass[1::2].any()
    assert found[1000].mass == pytest.approx(square_law(dim, np.inf), abs=1e-11)


def test_the_law_sums_to_the_mean_kernel():
    law = eftsym.spectrum("erf(x)+0.3", depth=3, lmax=60, width=50, bias=0.2).finite_width
    kernel = eftsym.kernel("erf(x)+0.3", depth=3, at=[-0.7, 0.4, 1], width=50, bias=0.2)
    expected = kernel.finite_width.correction - kernel.kappa * (law.variance - 1)
    assert np.polynomial.legendre.legval(kernel.at, law.correction) == pytest.approx(expected, abs=1e-10)


def test_what_doubles_cannot_resolve_is_null():
    found = eftsym.spectrum("relu", depth=3, dim=783, lmax=20, width=500).to_dict()["finite_width"]
    assert found["mass"][1] > 0
    assert found["mass"][20] is None
    assert "do not resolve" in found["notes"][-1]


def test_several_depths_are_tabulated():
    assert "near depth 100" in " ".join(str(eftsym.spectrum("relu", depth=[0, 1, 3], lmax=1, width=500)).split())


@pytest.mark.parametrize("arguments", [{"dim": "inf"}, {"lmax": 5000}])
def test_refusals(arguments):
    with pytest.raises(InputError, match="`width`"):
        eftsym.spectrum("relu", depth=2, width=100, **arguments)
