"""First calls: each from a new process, with an empty cache and then a second time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import eftsym
from benchmarks.harness import Outcome, Row, at_most, command_outcome
from eftsym.activation import catalogue

NETWORK = ("--depth", "50", "--cw", "2", "--cb", "0.1")
CALLS = {
    "threshold": "threshold(x, 0.5, 0.1)",
    "ab_relu": "ab_relu(x, 0.2, 1)",
    "monomial": "monomial(x, 2)",
    "rectified_monomial": "rectified_monomial(x, 2)",
    "hermite": "hermite(x, 2)",
    "polynomial": "polynomial(x, [0.1, 0.5, 0.05])",
}
"""For the catalogue's activations whose parameters have no defaults."""

QUANTIZER, NEARLY_CONSTANT = "round(7*clip(x,-1,1))/7", "1+tanh(x)/100000"
HARD_FORMULAS = ("floor(x)", "round(x)", "x+x*sin(x)/2")
_PATIENCE = 120
_NO_RESULT = ("overflows", "there is no edge of chaos")


def inputs() -> np.ndarray:
    generator = np.random.default_rng(0)
    return generator.standard_normal((1000, 20)) * generator.uniform(0.3, 3, (1000, 1))


def has_ntk(formula: str) -> bool:
    try:
        eftsym.gram(formula, [[1.0]], depth=1, ntk=True)
    except eftsym.InputError as error:
        if error.cause != "infinite-ntk":
            raise
        return False
    return True


def timed(work: str, arguments: Sequence[str], *budgets: float) -> Iterator[Row]:
    """A row for the empty cache, and one for the second time if that has a budget."""
    with TemporaryDirectory() as cache:
        for when, budget in zip(("empty cache", "the second time"), budgets, strict=False):
            yield _row(f"{work}, {when}", command_outcome(arguments, cache, _PATIENCE), budget)


def _row(work: str, outcome: Outcome, budget: float) -> Row:
    """Where no result exists, as when the variance overflows, the quick refusal is what counts."""
    row = at_most(work, outcome.seconds, budget, "s")
    if outcome.status == 0:
        return row
    if outcome.status in (2, 3) and any(words in outcome.complaint for words in _NO_RESULT):
        return replace(row, beside=f"refused: {outcome.complaint.partition(';')[0]}")
    return replace(row, beside=f"failed: {outcome.complaint}", met=False)


def gram_rows(formula: str, source: Path, *budgets: float) -> Iterator[Row]:
    ntk = has_ntk(formula)
    arguments = ["gram", formula, str(source), *NETWORK, *["--ntk"] * ntk]
    yield from timed(f"`gram {formula}`{', with the NTK' * ntk}", arguments, *budgets)


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        np.save(source := Path(folder) / "x.npy", inputs())
        for entry in catalogue.entries():
            yield from gram_rows(CALLS.get(entry.name, entry.name), source, 8, 2)
        yield from gram_rows(NEARLY_CONSTANT, source, 8, 2)
        yield from gram_rows(QUANTIZER, source, 30)
    for formula in HARD_FORMULAS:
        yield from timed(f"`propagate {formula} --depth 50`", ["propagate", formula, "--depth", "50"], 5)
        yield from timed(f"`init {formula}`", ["init", formula], 5)
