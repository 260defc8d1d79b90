import math

import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import chebyshev

from eftsym.certify.balls import precision
from eftsym.core.errors import UndecidedError
from eftsym.numerics.arithmetic import Arithmetic
from eftsym.numerics.chebyshev import chebyshev_grid, node_weights, polynomials, to_series
from eftsym.numerics.interpolation import fit


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 40), st.integers(0, 2))
def test_values_of_a_polynomial_give_back_its_series_along_any_axis(count, axis):
    series, places = np.random.default_rng(count).normal(size=(count, 2, 3)), np.linspace(-1, 1, 9)
    values = np.moveaxis(chebyshev.chebval(chebyshev_grid(count)[0], series), -1, axis)
    assert np.moveaxis(to_series(values, axis), axis, 0) == pytest.approx(series, abs=1e-12)
    assert polynomials(places, count) == pytest.approx(chebyshev.chebvander(places, count - 1), abs=1e-13)
    between = np.moveaxis(values, axis, -1) @ node_weights(places, count).T
    assert between == pytest.approx(chebyshev.chebval(places, series), abs=1e-11)


def test_one_call_serves_all_panels_of_a_level():
    calls = []
    table = fit(lambda x: calls.append(len(x)) or np.sin(40 * x), np.array([0.0, 4.0]))
    points = np.linspace(0, 4, 1001)
    assert table(points)[:, 0] == pytest.approx(np.sin(40 * points), abs=1e-13)
    assert len(calls) <= 8 < len(table.coefficients)


def test_an_infinite_tolerance_halves_nothing_and_still_reports_the_error():
    table = fit(np.abs, np.array([-1.0, 2.0]), terms=9, tolerance=math.inf)
    assert table.coefficients.shape == (1, 9, 1)
    assert 1e-3 < table.error < 1e-1


def test_wide_floats_give_their_digits():
    arithmetic = Arithmetic(150)
    with precision(arithmetic.working_bits):
        table = fit(lambda x: 1 / (1 + 25 * x * x), arithmetic.array([-1, 1]), arithmetic)
        assert abs(table.at(arb(1) / 4)[0].mid() - arb(16) / 41) < 1e-42


@pytest.mark.parametrize(
    ("function", "words"), [(lambda x: np.sin(1e7 * x), "too fast"), (lambda x: x * np.inf, "over")]
)
def test_what_cannot_be_fitted_is_refused(function, words):
    with pytest.raises(UndecidedError, match=words):
        fit(function, np.array([1.0, 2.0]))
