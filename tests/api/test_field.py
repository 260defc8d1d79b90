import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import eval_legendre

import eftsym
from eftsym.core.sphere_grid import grid_angles
from eftsym.render.mollweide import projected

BUMP = "exp(-x^2/2)"


def relu_kernel(u):
    return (u * (np.pi - np.arccos(u)) + np.sqrt(1 - u**2)) / np.pi


def unit_vectors(rows):
    theta, phi = np.meshgrid(*grid_angles(rows), indexing="ij")
    return np.stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)], axis=-1)


@pytest.mark.parametrize("width", [None, 40])
def test_draws_have_the_covariance_of_the_kernel(width):
    # At depth 1 a finite network has that covariance too.
    draws = np.array([eftsym.field("relu", depth=1, bias=0.25, width=width, rows=6, seed=s).values for s in range(300)])
    cosines = np.clip(unit_vectors(6) @ unit_vectors(6)[2, 0], -1, 1)
    expected = 2 * 0.75 * (1 - relu_kernel(0.25 + 0.75 * cosines))
    squares = np.mean([(np.roll(draws, j, 2) - draws[:, 2:3, -j, None]) ** 2 for j in range(12)], axis=0)
    assert np.all(np.abs(squares.mean(axis=0) - expected) <= 4 * squares.std(axis=0) / np.sqrt(300) + 2e-3)
    assert np.mean(draws**2) == pytest.approx(1, abs=0.25)


def test_the_unresolved_variance_is_the_tail_of_the_law():
    masses = [(n + 0.5) * quad(lambda u, n=n: relu_kernel(u) * eval_legendre(n, u), -1, 1)[0] for n in range(4)]
    left_out = eftsym.field("relu", depth=1, rows=4).variance_unresolved
    assert (float(left_out), left_out.kind) == (pytest.approx(1 - sum(masses), rel=1e-6), "estimated")
    assert float(eftsym.field("relu", depth=1, rows=4, width=3).variance_unresolved) == 0
    assert "finer than this grid" in str(eftsym.field("tanh", depth=40, rows=8))


def test_more_rows_refine_the_same_draw():
    coarse, fine = (eftsym.field("x + x^3", depth=2, rows=rows, seed=5).values for rows in (10, 30))
    np.testing.assert_allclose(fine[1::3, ::3], coarse, atol=1e-9)


@pytest.mark.parametrize("width", [None, 30])
def test_a_seed_gives_the_same_bits(width):
    one, two, other = (
        eftsym.field("tanh", depth=3, rows=70, width=width, seed=seed, threads=threads).values
        for seed, threads in [(7, 1), (7, 2), (8, 1)]
    )
    assert np.array_equal(one, two)
    assert not np.allclose(one, other)
    np.testing.assert_allclose(np.roll(one[::-1], 70, axis=1), -one, atol=1e-12)


def test_a_nearly_constant_field_keeps_its_variation_and_says_so():
    shallow, deep = (eftsym.field(BUMP, depth=depth, rows=16) for depth in (30, 130))
    np.testing.assert_allclose(deep.variation * 3.0**50, shallow.variation, atol=1e-6 * shallow.spread)
    assert np.ptp(deep.values) == 0
    assert "mostly rounding" in deep.notes[0]
    picture, bar = deep.plot().axes
    assert "nearly constant" in bar.get_xlabel()
    assert 1 <= np.ptp(picture.images[0].get_clim()) < 10


@pytest.mark.parametrize("options", [{"activation": "2"}, {"bias": 1}, {"bias": 1, "width": 5}, {"depth": 2000}])
def test_a_constant_draw_is_named(options):
    drawn = eftsym.field(**{"activation": BUMP, "depth": 2, "rows": 4, **options})
    assert drawn.spread == 0
    assert "everywhere" in drawn.plot().axes[0].texts[0].get_text()


def test_the_projection_keeps_areas_and_directions():
    x, y, z = (projected(coordinate, 200) for coordinate in np.moveaxis(unit_vectors(180), -1, 0))
    assert [np.mean(each > 0.5) for each in (x, y, z)] == pytest.approx([0.25] * 3, abs=0.005)
    assert min(x[100, 200], y[100, 300], z[0, 200]) > 0.99


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"rows": 100_000}, "`rows`"),
        ({"width": 0}, "`width`"),
        ({"width": 100_000}, "weights"),
        ({"width": 3000, "rows": 4000}, "products"),
        ({"seed": -1}, "`seed`"),
        ({"output": "field.txt"}, ".npy"),
    ],
)
def test_refusals(options, named):
    with pytest.raises(eftsym.InputError, match=named):
        eftsym.field("relu", depth=5, **options)


def test_the_command_writes_the_array(tmp_path):
    flags = ["--set", "a=0.5", "--depth", "2", "--rows", "5", "--seed", "3", "-o", str(tmp_path / "t.npy"), "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "eftsym", "field", "tanh(a*x)", *flags])
    drawn = eftsym.field("tanh(x/2)", depth=2, rows=5, seed=3, output=tmp_path / "t.png")
    assert np.array_equal(np.load(tmp_path / "t.npy"), drawn.values)
    assert json.loads(printed)["variance_unresolved"] == drawn.variance_unresolved.to_dict()
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
