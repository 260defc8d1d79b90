import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eftsym.codegen.lookup import STAGE, lookup_kernel, staged_lookup_kernel
from eftsym.core.errors import InputError, UndecidedError
from eftsym.runtime.kernels import kernels_module
from eftsym.runtime.tables import CorrelationTable


def sign_gap(t, negative):
    """One layer of sign(x): a square root at both ends."""
    gap = 4 / np.pi * np.arcsin(np.sqrt(t / 2))
    return 2 - gap if negative else gap


TABLE = CorrelationTable.fit(sign_gap)
NEAR_ONE = 1 - np.append(2.0 ** -np.arange(54), 10 ** np.random.default_rng(0).uniform(-16, 0, 300_000))


@given(st.floats(-1, 1))
def test_against_mpmath(u):
    kappa, gap = TABLE(u)
    with mpmath.workdps(30):
        exact = 2 * mpmath.acos(u) / mpmath.pi
    assert gap == pytest.approx(float(exact), rel=1e-14, abs=0)
    assert kappa == pytest.approx(float(1 - exact), abs=1e-14)


@pytest.mark.parametrize(
    "function",
    [sign_gap, lambda t, _: t**1.5, lambda t, _: 1 + 0.9 * np.tanh(60 * (t - 0.8)), lambda t, _: 1e-250 * t],
)
def test_the_stated_error_is_honest(function):
    table = CorrelationTable.fit(function)
    assert table.error < 1e-13
    for sign in (1, -1):
        gaps = table(sign * NEAR_ONE[1:])[1]
        np.testing.assert_allclose(gaps, function(1 - NEAR_ONE[1:], sign < 0), rtol=3 * table.error + 1e-15)


def test_a_kink_shows_in_the_error_and_noise_is_not_chased():
    assert CorrelationTable.fit(lambda t, _: 0.1 + abs(t - 0.7)).error > 1e-8
    asked = []

    def noisy(t, _):
        asked.append(t.size)
        return t * (1 + 1e-12 * np.random.default_rng(0).standard_normal(t.size))

    assert 1e-12 < CorrelationTable.fit(noisy).error < 1e-10
    assert sum(asked) < 8000


def test_shapes_and_threads():
    u = NEAR_ONE[:300_000].reshape(600, 500).T
    kappas, gaps = TABLE(u, threads=1)
    assert kappas.shape == gaps.shape == u.shape
    np.testing.assert_array_equal(TABLE(u, threads=3)[1], gaps)
    assert TABLE([])[0].shape == (0,)


@pytest.mark.parametrize("count", [0, 1, 7, 8, STAGE - 1, STAGE, STAGE + 1, 5 * STAGE + 19])
def test_stages_give_the_bits_of_the_plain_loop_and_write_nothing_past_the_end(count):
    generator = np.random.default_rng(count)
    u = generator.choice(NEAR_ONE, count) * generator.choice([-1, 1], count)
    results = []
    for describe, scratch in ((lookup_kernel, ()), (staged_lookup_kernel, np.zeros((2, STAGE)))):
        kernel = kernels_module("numba", describe).look_up_with_gaps
        results.append(np.full((2, count + STAGE), 7.0))
        assert kernel(TABLE.rows, TABLE.piece_bits, u, *(each[:count] for each in results[-1]), *scratch) == 0
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("wrong", [1 + 2**-52, -1.5, np.nan, -np.inf])
def test_refuses_what_is_not_a_correlation(wrong):
    with pytest.raises(InputError, match=f"`at`.*correlation {wrong}"):
        TABLE(np.append(NEAR_ONE, wrong), threads=2)


def test_refuses_a_kernel_that_is_not_finite():
    with pytest.raises(UndecidedError):
        CorrelationTable.fit(lambda t, _: t * np.nan)
