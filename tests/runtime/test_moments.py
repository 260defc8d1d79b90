import mpmath
import numpy as np
import pytest
import sympy

from eftsym.runtime.moments import depth_moments
from eftsym.symbolic import depth, sphere
from eftsym.symbolic.bell import numbered

HIGHER = [0.7, 2.5, 11.0]
DEPTHS = [0, 1, 2, 7, 140, 10_000]


@pytest.mark.parametrize("slope", [0.97, 1 - 2.0**-52, 1.0, 1 + 1.8e-9, 1.01])
def test_the_kernel_agrees_with_the_closed_form_at_and_near_a_slope_of_one(slope):
    closed = depth.sparse_derivatives(4) if slope == 1 else depth.general_derivatives(depth.amplitudes(4))
    formulas = [closed, sphere.field_variances(closed)]
    exact = sympy.lambdify([depth.L, sphere.d, *numbered("c", 4)], formulas, "mpmath")
    found = np.stack(depth_moments([slope, *HIGHER], DEPTHS, 3), axis=1)
    with mpmath.workdps(150):
        for row, layers in zip(found[1:], DEPTHS[1:], strict=True):
            expected = exact(*map(mpmath.mpf, [layers, 3, slope, *HIGHER]))
            np.testing.assert_allclose(row, np.array(expected, dtype=float), rtol=4e-16 * (layers + 4))
    assert found[0].tolist() == [[1, 0, 0, 0], [3, 9, 27, 81]]


def test_a_bias_scales_each_derivative_by_its_own_power():
    plain, biased = (depth_moments([1.1, *HIGHER], [5], 2, slope)[0] for slope in (1, 0.5))
    np.testing.assert_allclose(biased, plain * 0.5 ** np.arange(1, 5), rtol=1e-15)


def test_infinite_and_overflowing_derivatives_are_infinite():
    kinked = depth_moments([1, np.inf, np.inf, np.inf], [0, 1, 6], 2)[1]
    assert kinked.tolist() == [[2, 4, 8, 16], [2, *[np.inf] * 3], [2, *[np.inf] * 3]]
    assert depth_moments([2, 2, 0, 0], [1, 1024], 2)[0].tolist() == [[2, 2, 0, 0], [np.inf] * 4]


def test_the_first_order_alone():
    assert depth_moments([0.5], [3], 4)[1].tolist() == [[0.5]]


def test_high_orders_follow_the_square_composed_with_itself():
    found = depth_moments([2, 2, *[0] * 8], [3, 5], 2)[0]
    expected = [[float(sympy.ff(2**layers, n)) for n in range(1, 11)] for layers in (3, 5)]
    np.testing.assert_allclose(found, expected, rtol=1e-14)
