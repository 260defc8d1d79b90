import math
from types import SimpleNamespace

import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.certify.balls import precision
from eftsym.numerics.roots import Probe, Scan, crossings, narrowed

QUIET = SimpleNamespace(noise=1e-14)
SHAPES = {
    "smooth": (lambda x: x + x**3 / 10, 25),
    "triple": (lambda x: x**3, 90),
    "cusp": (np.cbrt, 90),
    "step": (lambda x: 1 if x > 0 else -1, 70),
    "overflowing": (lambda x: math.inf if x > 1 else math.expm1(x), 30),
}


@pytest.mark.parametrize("name", SHAPES)
@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(-140, 140), st.booleans())
def test_a_root_of_any_size_is_found_to_the_last_bits_in_few_steps(name, decade, is_downwards):
    (shape, most), root, calls = SHAPES[name], 10.0**decade, []
    places = [1e-150, 1e150][:: -1 if is_downwards else 1]
    [found] = crossings(lambda x: calls.append(x) or shape(math.log(x / root)), places)
    assert found == pytest.approx([root] * 3, rel=1e-15, abs=0)
    assert (found.before >= found.after) if is_downwards else (found.before <= found.after)
    assert len(calls) <= most


def test_a_walk_goes_only_as_far_as_it_is_asked_to():
    found = crossings(math.sin, iter(range(1, 10**18)))
    assert [next(found).best, next(found).best] == pytest.approx([math.pi, math.tau], rel=1e-15)


def test_wide_floats_gain_digits_faster_than_by_halving():
    calls = []

    def probe(place):
        calls.append(place)
        return Probe(place.mid(), (place.mid().exp() - 3).mid())

    with precision(1000):
        low, high = narrowed(probe, (probe(arb(0)), probe(arb(5))), arb(2) ** -900)
        assert all(abs(end.place - arb(3).log()) < arb(2) ** -898 for end in (low, high))
    assert len(calls) < 25


def test_whole_numbers_end_as_neighbours():
    def probe(place):
        return Probe(round(place), 1 / round(place) - 1 / 123_456.5)

    assert [end.place for end in narrowed(probe, (probe(1), probe(10**9)), 0, 0.75)] == [123_456, 123_457]


def test_a_scan_finds_close_roots_and_one_that_touches():
    close = Scan(QUIET, lambda q: (q - 3) * (q - 3.001), 1.0, 1, most=100).roots()
    assert [root.variance for root in close] == pytest.approx([3, 3.001], rel=1e-12)
    [touching] = Scan(QUIET, lambda q: (q - 3) ** 2, 1.0, 1, most=100).roots()
    assert touching.tangent
    assert abs(touching.variance / 3 - 1) <= touching.error


def test_a_sign_that_changes_across_undefined_values_is_no_root():
    scan = Scan(QUIET, lambda q: np.where(abs(q - 3) < 1, np.nan, (q - 3) * (q - 9)), 1.0, 1, most=100)
    assert [root.variance for root in scan.roots()] == pytest.approx([9])
