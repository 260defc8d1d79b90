"""The mean numbers of critical points and the dimension of level sets, against draws and closed forms."""

import math

import numpy as np
import pytest

import eftsym
from eftsym.checks.critical_points import count_critical_points


def geometry(formula, depth, **options):
    return eftsym.field(formula, depth=depth, rows=8, levels=[0], **options).geometry


@pytest.mark.parametrize(("formula", "depth", "bias"), [("x^2", 5, 0), ("sin(2*x)", 2, 0.2), ("cos(x)", 3, 0)])
def test_the_numbers_are_those_of_many_draws(formula, depth, bias):
    mean = geometry(formula, depth, bias=bias)
    draws = (eftsym.field(formula, depth=depth, bias=bias, rows=160, seed=seed, threads=1) for seed in range(120))
    counts = np.array([count_critical_points(each.variation) for each in draws])
    expected = np.array([float(mean.saddles), float(mean.maxima) + float(mean.minima)])
    errors = counts.std(axis=0) / math.sqrt(len(counts))
    assert (np.abs(counts.mean(axis=0) - expected) < 3.5 * errors).all()
    assert (errors < 0.05 * expected).all()


def test_a_quadratic_form_has_two_of_each():
    """Its critical points are the eigenvectors of a 3 × 3 matrix."""
    for found in geometry("x^2", 1), geometry("x", None, network="multiply(dense(), dense())"):
        assert [float(found.saddles), float(found.maxima), float(found.minima)] == pytest.approx([2, 2, 2], rel=1e-14)


@pytest.mark.parametrize(("formula", "depth"), [("x", 4), ("x + 1", 3), ("step", 0)])
def test_a_linear_field_has_two_poles(formula, depth):
    found = geometry(formula, depth)
    assert [float(found.saddles), float(found.maxima), float(found.level_set_dimension)] == [0, 1, 1]


def test_a_constant_field_has_no_count():
    drawn = eftsym.field("tanh", depth=2, bias=1, rows=8, geometry=True)
    assert [drawn.to_dict()["geometry"][key] for key in ("saddles", "maxima", "level_set_dimension")] == [None] * 3
    assert "every point is critical" in str(drawn)


@pytest.mark.parametrize(
    ("formula", "dimension"), [("relu", "1"), ("abs(x)^(3/2)", "1"), ("abs(x)^(1/4)", "23/16"), ("step", "7/4")]
)
def test_rough_fields(formula, dimension):
    found = geometry(formula, 2)
    assert (float(found.saddles), float(found.maxima), found.level_set_dimension.exact) == (
        math.inf,
        math.inf,
        dimension,
    )


@pytest.mark.parametrize(("formula", "depth"), [("sign(x)", 1), ("sign(x)", 2), ("tanh", 2)])
def test_the_dimension_is_that_of_real_networks(formula, depth):
    """A set of dimension D parts two points at the small angle θ with a chance of order θ^(2 − D).

    The networks have explicit weights, and run on one great circle.
    """
    sigma, rng = {"sign(x)": np.sign, "tanh": np.tanh}[formula], np.random.default_rng(1)
    angles, parted = np.linspace(0, 2 * math.pi, 1024, endpoint=False), np.zeros(2)
    for _ in range(10):
        values = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
        for width in [2000] + [400] * (depth - 1):
            weights = rng.standard_normal((values.shape[1], width), dtype=np.float32)
            values = sigma(values @ weights / np.linalg.norm(values[0]))
        above = values @ rng.standard_normal((values.shape[1], 40), dtype=np.float32) > 0
        parted += [(above != np.roll(above, step, axis=0)).mean() for step in (2, 16)]
    measured = 2 - math.log(parted[1] / parted[0], 8)
    assert measured == pytest.approx(float(geometry(formula, depth).level_set_dimension), abs=0.03)
