import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.numerics.power_series import power_sums


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.integers(1, 200), st.sampled_from([0, 1, 2049]), st.sampled_from([1.0, 0.6 + 0.8j]))
def test_the_sums_are_those_of_horners_rule(rows, length, count, direction):
    generator = np.random.default_rng(length)
    coefficients, points = generator.normal(size=(rows, length)), direction * generator.uniform(-1, 1, count)
    expected = np.polynomial.polynomial.polyval(points, coefficients.T)
    assert power_sums(coefficients, points) == pytest.approx(expected, abs=1e-12)
