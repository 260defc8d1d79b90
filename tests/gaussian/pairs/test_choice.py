"""Each quick method for pairs beside plain quadrature, and that beside mpmath."""

import itertools
import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.api.inputs import read_activation
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.pairs import choice
from eftsym.gaussian.pairs.corners import spline

GAPS = [0.0, 1e-18, 1e-7, 2e-3, 0.14, 0.4, 1.0, 1.7, -0.1, -1e-12, -0.0]
VARIANCES = [(1, 1), (1, 1 + 1e-7), (0.3, 7), (3, 3.1)]


def dual(formula):
    return dual_of(read_activation(formula)[1])


def check(formula, laws, repeats=3):
    """The laws are repeated, since the quick methods are for many pairs."""
    slope = dual(formula).has_finite_slope
    found = dual(formula).pair(*np.tile(np.array(laws).T, repeats), slope)
    for index, law in enumerate(laws):
        expected = dual(formula).refereed_pair(*law, slope)
        np.testing.assert_allclose(np.array(found.squares)[:, index], expected.squares, rtol=3e-14)
        if all(expected.squares):
            assert (
                abs(found.gap[index] - expected.gap) <= (5e-14 if slope else 1e-12) * np.sqrt(expected.gap) + 1e-29
            ), law
            assert not slope or abs(found.slope[index] - expected.slope) <= 1e-13 * (1 + abs(expected.slope)), law


@pytest.mark.parametrize(
    "formula",
    [
        *("hardtanh", "relu6", "hardswish", "max(x - 1, 0)", "min(x^2, 2) + abs(x)/3", "max(x - 1, 0)^3 + x"),
        *("hardshrink", "round(3*clip(x, -1, 1))/3", "erf(x)", "1 + tanh(x/2)/100000"),
    ],
)
def test_close_pairs_keep_their_digits_with_no_quadrature_of_their_own(formula, monkeypatch):
    laws, integrate, calls = (
        [(*pair, gap) for pair, gap in itertools.product(VARIANCES, GAPS)],
        choice.by_quadrature,
        [],
    )
    monkeypatch.setattr(choice, "by_quadrature", lambda *law: calls.append(law) or integrate(*law))
    monkeypatch.delattr(choice, "in_closed_form")
    check(formula, laws)
    assert len(calls) == len(laws)  # The referee's.


@pytest.mark.parametrize("formula", ["hardtanh", "hardswish", "max(x - 1, 0)", "erf(x)"])
def test_zero_and_extreme_variances(formula):
    variances = [(0, 2), (1e-9, 1e9), (1e8, 2e8), (0.014, 0.017)]
    check(formula, [(*pair, gap) for pair, gap in itertools.product(variances, [1e-7, 0.4, -1e-12])], repeats=1)


@settings(max_examples=15)
@given(
    corners=st.lists(
        st.tuples(st.integers(-25, 25), st.integers(1, 9)), min_size=2, max_size=3, unique_by=lambda c: c[0]
    ),
    law=st.tuples(st.floats(0.2, 9), st.floats(0.2, 9), st.floats(-0.15, 0.15)),
)
def test_kinks_anywhere(corners, law):
    check("x + " + " + ".join(f"max(x - ({place})/10, 0)/{size}" for place, size in corners), [law], repeats=30)


@pytest.mark.parametrize("formula", ["tanh", "max(x - 1, 0)^5", "min(exp(x), 2)", "floor(x)"])
def test_other_activations_are_no_splines(formula):
    assert spline(read_activation(formula)[1]) is None


def test_a_function_that_lives_thirty_deviations_out():
    with mpmath.workdps(30):
        square = mpmath.mpf(901) / 100 * mpmath.ncdf(-30) - mpmath.mpf(3) / 10 * mpmath.npdf(30)
    found = dual("max(x - 3, 0)").refereed_pair(0.01, 0.0104, 1.0)
    assert found.gap == pytest.approx(1, abs=1e-12)
    assert found.squares[0] == pytest.approx(float(square), rel=1e-12, abs=0)


def test_memory_does_not_grow_with_the_pairs_of_kinks():
    quantizer = dual("round(127*clip(x, -1, 1))/127")
    found = quantizer.pair(1.01, 1.165, [0.008, 1.0], slope=False)
    tracemalloc.start()
    expected = quantizer.refereed_pair(1.01, 1.165, 0.008, slope=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    np.testing.assert_allclose(found.gap, [expected.gap, 1], rtol=1e-12)


@pytest.mark.parametrize("alpha", [1, 3])
def test_a_kink_beside_a_far_longer_input(alpha):
    short, long, u = 0.2, 450, mpmath.mpf(0.4)
    spread = short * mpmath.sqrt(1 - u * u)

    def given(y):
        mean = short * u * y / long
        below = mpmath.exp(mean + spread**2 / 2) * mpmath.ncdf(-mean / spread - spread)
        slope = 1 if y > 0 else alpha * mpmath.exp(y)
        return (mpmath.ncdf(mean / spread) + alpha * below) * slope * mpmath.npdf(y, 0, long)

    expected = float(mpmath.quad(given, [-50, -10, 0, long, 4 * long, 10 * long]))
    for first, second in itertools.permutations([short**2, long**2]):
        found = dual(f"where(x > 0, x, {alpha}*(exp(x) - 1))").refereed_pair(first, second, 0.6)
        assert found.slope * np.sqrt(np.prod(found.squares)) / (short * long) == pytest.approx(
            expected, rel=5e-14, abs=0
        )
