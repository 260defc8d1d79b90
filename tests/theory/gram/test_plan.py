"""Each method beside a recursion in mpmath on textbook closed forms, or beside the pair expectations."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym.api.inputs import read_activation
from eftsym.core import progress
from eftsym.gaussian.dual import dual_of
from eftsym.gaussian.lowering import fits, samples, tiles
from eftsym.gaussian.pairs import choice
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense
from eftsym.theory.gram import inputs
from eftsym.theory.gram.plan import Plan
from eftsym.theory.gram.stack import Stack

mp = mpmath.mp.clone()
mp.dps = 80
EVERYTHING = slice(None), slice(None)


def leaky(slope):
    def pair(a, b, c):
        size = mp.sqrt(a * b)
        angle = mp.acos(max(min(c / size, 1), -1)) if size else 0
        bend = (1 - mp.mpf(slope)) ** 2 / (2 * mp.pi)
        return slope * c + bend * (size * mp.sin(angle) + (mp.pi - angle) * c), slope + bend * (mp.pi - angle)

    return pair


def erf(a, b, c):
    size = (1 + 2 * a) * (1 + 2 * b)
    return 2 / mp.pi * mp.asin(2 * c / mp.sqrt(size)), 4 / mp.pi / mp.sqrt(size - 4 * c * c)


def sign(a, b, c):
    return (2 / mp.pi * mp.asin(max(min(c / mp.sqrt(a * b), 1), -1)) if a * b else 0), 0


def by_quadrature(formula):
    def pair(a, b, c):
        size, dual = mp.sqrt(a * b), dual_of(sigma(formula))
        found = dual.refereed_pair(float(a), float(b), float(1 - c / size if size else 1), dual.has_finite_slope)
        scale = mp.sqrt(mp.mpf(found.squares[0]) * found.squares[1])
        return scale * (1 - mp.mpf(found.gap)), scale * found.slope / size if size else 0

    return pair


def sigma(formula):
    return read_activation(formula)[1]


def plan_of(formula, x, depth, cw, cb, y=None, ntk=True):
    return Plan(Stack(sigma(formula), plain_stack(depth, dense(cw, cb)), ntk), x, y)


def reference(pair, left, right, depth, cw, cb):
    a, b, c = (cb + cw * mp.fdot(u, v) / len(u) for u, v in ((left, left), (right, right), (left, right)))
    tangent = c
    for _ in range(depth):
        product, slopes = pair(a, b, c)
        a, b, c = (cb + cw * value for value in (pair(a, a, a)[0], pair(b, b, b)[0], product))
        tangent = c + cw * slopes * tangent
    return float(c), float(tangent)


def check(plan, pair, pairs, tolerance=1e-12):
    network, x, matrices = plan.stack, plan.first.rows, plan.tile(*EVERYTHING)
    for matrix in matrices:
        assert np.isfinite(matrix).all()
        assert np.array_equal(matrix, matrix.T)
    for i, j in pairs:
        expected = reference(pair, x[i].tolist(), x[j].tolist(), network.depth, network.cw[0], network.cb[0])
        for matrix, value in zip(matrices, expected, strict=False):
            assert abs(matrix[i, j] - value) <= tolerance * np.sqrt(matrix[i, i] * matrix[j, j]), (i, j)


def awkward(count, decades=0.3):
    """Rows 1 to 6 are equal, close, opposite, nearly opposite and parallel to row 0, and zero."""
    generator = np.random.default_rng(1)
    x = generator.standard_normal((count, 12)) * 10 ** generator.uniform(-decades / 2, decades / 2, (count, 1))
    x[1:7] = x[0], x[0] + 1e-9 * x[2], -x[0], -x[0] + 1e-9 * x[4], 2 * x[0], 0 * x[0]
    return x


AWKWARD_PAIRS = [*((0, j) for j in range(9)), (6, 6), (6, 9), (10, 11), (12, -1), (-2, -1)]


@pytest.mark.parametrize(
    ("slope", "cw", "cb", "depth"), [(0, 2, 0, 40), (0, 1.5, 0.1, 120), (0.25, 1.8, 0, 5), (-1, 1, 0, 5)]
)
def test_two_slopes(slope, cw, cb, depth):
    plan = plan_of(f"max(x, {slope}*x)", awkward(21, decades=10), depth, cw, cb)
    assert "two slopes" in plan.method.name
    check(plan, leaky(slope), AWKWARD_PAIRS, 1e-13)


@pytest.mark.parametrize(
    ("count", "decades", "cw", "cb", "depth"),
    [(13, 10, 1.5, 0, 2), (60, 0.3, 1.5, 0.1, 4), (60, 0.3, 4, 0, 30), (60, 0.3, 0.5, 0.3, 60), (90, 3, 1, 0, 2)],
)
def test_a_smooth_activation(count, decades, cw, cb, depth):
    check(plan_of("erf(x)", awkward(count, decades), depth, cw, cb), erf, AWKWARD_PAIRS)


def test_a_closed_form_serves_only_where_doubles_hold_it():
    plan = plan_of("erf(x)", awkward(70), 4, 1.5, 0.1)
    assert plan.method.name == "the closed form"
    check(plan, erf, AWKWARD_PAIRS, 1e-13)
    for x, depth, cw in (
        (awkward(70), 60, 4),
        (1e4 * awkward(70), 1, 1.5),
    ):  # They magnify rounding.
        check(plan_of("erf(x)", x, depth, cw, 0.1), erf, AWKWARD_PAIRS)


@pytest.mark.parametrize(
    ("formula", "cw", "cb", "depth"),
    [
        ("hardswish", 2, 0.1, 25),
        ("softshrink", 2, 0.1, 25),
        ("relu6", 0.7, 0.01, 30),
        ("round(7*clip(x, -1, 1))/7", 2, 0.1, 6),
        ("1 + tanh(x)/100000", 2, 0.1, 3),
        ("x + sin(x)^2", 2, 0.1, 40),
    ],
)
def test_unequal_norms_need_no_quadrature_for_each_pair(formula, cw, cb, depth, monkeypatch):
    generator = np.random.default_rng(0)
    x = generator.standard_normal((120, 20)) * generator.uniform(0.3, 3, (120, 1))
    integrate, calls = choice.by_quadrature, []
    monkeypatch.setattr(choice, "by_quadrature", lambda *law: calls.append(law) or integrate(*law))
    plan = plan_of(formula, x, depth, cw, cb, ntk=dual_of(sigma(formula)).has_finite_slope)
    plan.tile(*EVERYTHING)
    assert len(calls) < 2 * depth + 10
    shortest, second, *_, longest = np.argsort(np.linalg.norm(x, axis=1))
    check(plan, by_quadrature(formula), [(shortest, second), (second, longest), (0, 1)])


def test_a_large_job_fits_polynomial_pieces_once_the_variances_meet(tmp_path, monkeypatch):
    monkeypatch.setenv("EFTSYM_CACHE", str(tmp_path))
    monkeypatch.setattr(tiles, "_COMPILING_COST", 0)
    monkeypatch.setattr(tiles, "_LEAST_COST", 0)
    sample, calls = samples.Samples._by_corners, []
    monkeypatch.setattr(samples.Samples, "_by_corners", lambda *request: calls.append(1) or sample(*request))
    x, formula = np.random.default_rng(0).standard_normal((400, 20)), "clip(x, -1, 2)/2"
    check(plan_of(formula, x, 8, 2, 0.5), by_quadrature(formula), [(0, 1), (2, 3), (5, 399)])
    assert calls


def test_a_second_process_reads_the_fits_from_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("EFTSYM_CACHE", str(tmp_path))
    x, results = awkward(60), []
    for _ in range(2):
        fits.fitted.cache_clear()
        results.append(plan_of("softsign", x, 2, 1.5, 0.1).tile(*EVERYTHING))
        monkeypatch.setattr(fits, "_fit", None)
    assert np.array_equal(*results)


@pytest.mark.parametrize("size", [1e-100, 1e-148])
@pytest.mark.parametrize(("formula", "slope"), [("hardtanh", 1), ("hardswish", 0.5)])
def test_a_tiny_input_meets_only_the_central_piece(formula, slope, size):
    x = size * np.array([[1, 0], [1, 0.1], [0, 2], [-1, 0.2]])
    nngp, ntk = plan_of(formula, x, 1, 1, 0).tile(*EVERYTHING)
    np.testing.assert_allclose([nngp, ntk / 2], [slope**2 * x @ x.T / 2] * 2, rtol=0, atol=1e-13 * size**2)


def test_a_jump():
    check(plan_of("sign(x)", awkward(60), 2, 1, 0.2, ntk=False), sign, [(0, 0), (0, 1), (0, 3), (6, 9), (10, 11)])


@pytest.mark.parametrize("formula", ["elu", "hardtanh"])
def test_kinks(formula):
    check(
        plan_of(formula, awkward(60), 2, 1.5, 0.1), by_quadrature(formula), [(0, 1), (0, 3), (0, 5), (6, 9), (10, 11)]
    )


@pytest.mark.parametrize(("formula", "pair", "cw", "cb"), [("relu", leaky(0), 1.5, 0.1), ("erf(x)", erf, 3, 0)])
def test_equal_norms(formula, pair, cw, cb):
    x = awkward(210)
    x[6] = x[7] + 1e-5 * x[8]
    plan = plan_of(formula, x / np.linalg.norm(x, axis=1, keepdims=True), 16, cw, cb)
    assert "table" in plan.method.name
    check(plan, pair, [*AWKWARD_PAIRS, (6, 7)])


def test_a_table_reports_progress_and_serves_norms_that_differ_by_rounding():
    x, tasks = np.random.default_rng(3).choice([-1.0, 1.0], (210, 16)), set()
    with progress.listening(lambda task, *_: tasks.add(task)):
        plan = plan_of("elu", x, 1, 1.25, 0.25)
    assert "Tabulating the network" in tasks
    assert plan_of("elu", x * (1 + 2.0**-52), 1, 1.25, 0.25).method is plan.method
    check(plan, by_quadrature("elu"), [(0, 1), (2, 3)])


@pytest.mark.parametrize(
    ("formula", "centre", "spread", "decades"),
    [("hardswish", 1, 0.02, 0), ("elu", 0, 1, 5)],
    ids=["close", "far apart"],
)
def test_few_pairs_need_a_quadrature_of_their_own(formula, centre, spread, decades, monkeypatch):
    step, calls = choice.by_quadrature, []
    monkeypatch.setattr(choice, "by_quadrature", lambda *law: calls.append(law) or step(*law))
    x = centre + spread * np.random.default_rng(4).standard_normal((150, 200)) * np.logspace(0, decades, 150)[:, None]
    check(plan_of(formula, x, 1, 1.5, 0.1), by_quadrature(formula), [(0, 1), (2, -1), (70, 100)])
    assert len(calls) < 200


def test_a_row_of_both_sets_has_the_correlation_one():
    x = awkward(60)
    across = plan_of("elu", x, 2, 1.5, 0.1, y=x[::-1].copy()).tile(*EVERYTHING)
    for matrix, square in zip(across, plan_of("elu", x, 2, 1.5, 0.1).tile(*EVERYTHING), strict=True):
        np.testing.assert_allclose(matrix[:, ::-1].diagonal(), square.diagonal(), rtol=1e-15)
        np.testing.assert_allclose(matrix[:, ::-1], square, atol=1e-12)


@pytest.fixture(scope="module", params=["relu", "erf(x)", "elu"])
def whole(request):
    plan = plan_of(request.param, np.random.default_rng(2).standard_normal((660, 30)), 2, 1.5, 0.1)
    return plan, plan.tile(*EVERYTHING, threads=1)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(corner=st.tuples(st.integers(0, 659), st.integers(0, 659)), side=st.integers(1, 400), threads=st.integers(1, 3))
def test_no_tile_or_thread_changes_a_bit(whole, corner, side, threads):
    (plan, matrices), (rows, columns) = whole, (slice(start, start + side) for start in corner)
    for tile, matrix in zip(plan.tile(rows, columns, threads=threads), matrices, strict=True):
        assert np.array_equal(tile, matrix[rows, columns])


def test_variances_that_are_not_kept_are_computed_again(monkeypatch):
    monkeypatch.setattr(inputs, "_KEPT_DOUBLES", 1)
    check(plan_of("erf(x)", awkward(60), 4, 1.5, 0.1), erf, AWKWARD_PAIRS)
