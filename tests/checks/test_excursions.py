"""Excursion sets: the measurement on known shapes, and the kinematic formula on many draws."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.checks.excursions import measure_excursion
from eftsym.core.errors import InputError
from eftsym.core.sphere_grid import SphereField, grid_angles

LEVELS = [-1, 0, 1.5]


def height_along(colatitude, longitude, rows=200):
    theta, phi = grid_angles(rows)
    theta = theta[:, None]
    return np.cos(theta) * math.cos(colatitude) + np.sin(theta) * math.sin(colatitude) * np.cos(phi - longitude)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0, math.pi), st.floats(0, 2 * math.pi), st.floats(-0.9, 0.9))
def test_a_cap_about_any_axis(colatitude, longitude, level):
    area, length, euler = measure_excursion(SphereField(3, height_along(colatitude, longitude)), 3 + level)
    assert area == pytest.approx(2 * math.pi * (1 - level), abs=math.pi**2 / 200)
    assert (length, euler) == (pytest.approx(2 * math.pi * math.sqrt(1 - level**2), rel=1e-3), 1)


@pytest.mark.parametrize("colatitude", [0, 1, math.pi / 2])
def test_two_caps_a_band_everything_and_nothing(colatitude):
    squares = height_along(colatitude, 0) ** 2
    cases = (squares, 0.5), (-squares, -0.5), (squares, -1), (squares, 2)
    assert [measure_excursion(SphereField(0, values), level).euler for values, level in cases] == [2, 0, 2, 0]


@pytest.mark.parametrize(("formula", "depth", "bias"), [("tanh", 12, 0), ("sin(2*x)", 2, 0.2), ("relu", 3, 0)])
def test_the_means_are_those_of_many_draws(formula, depth, bias):
    first = eftsym.field(formula, depth=depth, bias=bias, rows=96, levels=LEVELS).geometry
    draws = (eftsym.field(formula, depth=depth, bias=bias, rows=96, seed=seed, threads=1) for seed in range(200))
    measured = np.array([[measure_excursion(SphereField(0, each.values), t) for t in LEVELS] for each in draws])
    means = np.transpose([first.mean.area, first.mean.length, first.mean.euler])
    errors = measured.std(axis=0) / math.sqrt(len(measured))
    assert (np.abs(measured.mean(axis=0) - means) <= 4 * errors + 1e-12).all()
    assert first.measured.length == pytest.approx(measured[0, :, 1])


def test_a_linear_field_by_depth():
    """Its set above 0 is a hemisphere, and each bias takes a share of the gradient."""
    plain = eftsym.field("x", depth=3, rows=32, levels=[0]).geometry
    assert [*plain.mean.area, *plain.mean.length, *plain.mean.euler] == pytest.approx([2 * math.pi, 2 * math.pi, 1])
    biased = eftsym.field("x", depth=2, bias=0.5, rows=8, geometry=True).geometry
    assert [(each.depth, float(each.slope)) for each in biased.by_depth] == [(0, 0.5), (1, 0.25), (2, 0.125)]


def test_an_infinite_slope_has_no_finite_length():
    drawn = eftsym.field("sign(x)", depth=2, rows=16, levels=[0])
    mean = drawn.to_dict()["geometry"]["mean"]
    assert (mean["area"], mean["length"], mean["euler"]) == ([pytest.approx(2 * math.pi)], ["inf"], [None])
    assert "no gradient" in drawn.geometry.notes[0]


def test_a_coarse_grid_is_warned_of():
    assert "resolves" in eftsym.field("tanh", depth=40, rows=16, geometry=True).geometry.notes[-1]


@pytest.mark.parametrize("levels", ["", "1e9", "a", [0] * 1001])
def test_bad_levels(levels):
    with pytest.raises(InputError, match="`levels`"):
        eftsym.field("tanh", depth=1, levels=levels)
