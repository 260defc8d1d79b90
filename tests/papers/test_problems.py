"""The pages of the open problems can fail. That they hold is tested on the whole run, in test_reproduce.py."""

from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eftsym
from eftsym.papers import catalogue
from eftsym.papers.exhibit import Run
from eftsym.papers.problems import correlations, evidence, geometry, high_dimension, initialization, limit_law, training

QUICK = Run(quick=True, seed=0, threads=1)


def spoil(monkeypatch, module, function, change):
    original = getattr(module, function)
    monkeypatch.setattr(module, function, lambda *arguments, **options: change(original(*arguments, **options)))


def test_the_groups():
    problems = catalogue.chosen(["problems"])
    assert [each.name.split("-")[0] for each in problems] == ["spectral"] * 5 + ["operator"] * 4
    assert catalogue.chosen(["items"]) == [*catalogue.ITEMS, *problems]
    assert set(problems) < set(catalogue.chosen(["spectral", "operator"]))
    assert len({each.name for each in catalogue.chosen([])}) == len(catalogue.chosen([]))


@settings(derandomize=True, max_examples=25)
@given(st.integers(1, 60), st.integers(0, 6))
def test_the_exact_moments_of_relu(n, depth):
    factors = 1, 1 + Fraction(5, n), 1 + Fraction(15, n) + Fraction(44, n * n)
    assert [correlations.exact_moment(power, n, depth) for power in (1, 2, 3)] == [each**depth for each in factors]


@pytest.mark.parametrize(
    ("gaps", "holds"), [([0.5, 0.1, 0.01], True), ([0.5, 0.2, 0.1], False), ([0.5, 0.01, 0.02], False)]
)
def test_a_sequence_must_near_its_limit(gaps, holds):
    assert evidence.approaches(gaps) == holds


def test_a_wrong_statistic_of_the_ntk_fails_the_run(tmp_path, monkeypatch):
    def change(found):
        return replace(found, ntk_statistics=replace(found.ntk_statistics, F=1.2 * found.ntk_statistics.F))

    spoil(monkeypatch, training, "propagate", change)
    result = eftsym.reproduce("operator-training", output=tmp_path, quick=True)
    assert (result.passed, result.items[0].confirmed) == (False, False)
    assert "operator-training, NOT confirmed" in str(result)
    assert "DOES NOT bear the answer out" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_a_wrong_term_of_the_last_order_fails(monkeypatch):
    def change(found):
        terms = {key: values * (1.2 if key == "5_4" else 1) for key, values in found.cumulants.items()}
        return replace(found, cumulants=terms)

    spoil(monkeypatch, correlations, "propagate", change)
    assert not correlations.PROBLEM.compute(QUICK).confirmed


def test_twice_the_saddles_fail(monkeypatch):
    spoil(monkeypatch, geometry, "_geometry", lambda found: replace(found, saddles=2 * float(found.saddles)))
    assert not geometry.PROBLEM.compute(QUICK).confirmed


@pytest.mark.parametrize("module", [limit_law, high_dimension])
def test_a_limit_that_is_a_tenth_off_fails(module, monkeypatch):
    def change(found):
        return replace(found, quantile=1.1 * found.quantile) if hasattr(found, "quantile") else found

    spoil(monkeypatch, module, "spectrum", change)
    assert not module.PROBLEM.compute(QUICK).confirmed


def test_the_seed_decides_the_samples_and_the_threads_do_not():
    first, again, other = (
        initialization.PROBLEM.compute(Run(True, seed, threads)).parts[0].numbers
        for seed, threads in ((1, 1), (1, 2), (2, 1))
    )
    assert first == again != other
