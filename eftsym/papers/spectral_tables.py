"""Tables 1 to 4 of "Spectral Complexity of Deep Neural Networks". All are on S², without bias."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import sympy

from eftsym.activation.reading import read_formula
from eftsym.api.classify import classify
from eftsym.api.field import field
from eftsym.api.moments import moments
from eftsym.api.phases import phases
from eftsym.api.spectrum import spectrum
from eftsym.checks.statistics import estimate
from eftsym.core.vocabulary import x
from eftsym.papers import printed
from eftsym.papers.exhibit import Exhibit, Run
from eftsym.papers.trials import with_error
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.field import Field
from eftsym.render.results.spectrum import Spectrum

_FEWEST_ROWS, _PAPERS_ROWS, _QUICK_ROWS = 128, 1536, 64
_ROWS_FOR_A_DEGREE = 8
_ROWS_TO_DRAW, _QUICK_DRAWS = 100 * _FEWEST_ROWS, 8
_LEAST_ALPHA = 1e-5
_SAME_THRESHOLD = 1e-12


def depths(run: Run) -> Sequence[int]:
    return printed.DEPTHS[:2] if run.quick else printed.DEPTHS


def table_1(run: Run) -> Exhibit:
    rows, deepest = [], []
    for name, activation in printed.ACTIVATIONS.items():
        for depth in depths(run):
            away = spectrum(activation, depth=depth, lmax=0).tail
            size = moments(activation, depth=depth, order=1).field_variances[0]
            rows.append((name, *printed.TABLE_1[name], depth, f"{away:.4g}", f"{size:.4g}"))
        deepest.append(f"{rows[-1][-2]} ({name})")
    header = ("Activation", "Printed limit in probability", "Printed limit in L²", "L", "P(X > 0)", "E X(X + 1)")
    meaning = "X tends to 0 in probability when P(X > 0) does, and in L² when E X(X + 1) does. Each regime is shown by "
    return Exhibit(
        f"At depth {depths(run)[-1]}, P(X > 0) is {', '.join(deepest)}.",
        [meaning + "the activation that the paper uses for it.", Table(rows, header)],
    )


@dataclass(frozen=True)
class Threshold:
    """Where a family changes regime as a moves, and whether the printed condition holds there."""

    formula: str
    found: str
    as_printed: bool

    @classmethod
    def of(cls, formula: str, condition: str) -> "Threshold":
        scan = phases(formula, over="a=0.5:3")
        residual = read_formula(condition, variable="a").expression
        misses = [abs(residual.xreplace({x: sympy.Float(float(each))})) for each in scan.boundaries]
        found = " to ".join(scan.regimes) + " at a = " + ", ".join(f"{each:.10g}" for each in scan.boundaries)
        return cls(formula, found, scan.regimes == ("low-disorder", "high-disorder") and misses[0] < _SAME_THRESHOLD)


def table_2(run: Run) -> Exhibit:
    rows = []
    for name, (formula, regime) in printed.TABLE_2.items():
        found = classify(formula)
        rows.append((name, formula, regime, f"{found.regime}, κ′(1) = {found.slope:.6g}", found.regime == regime))
    for name, (formula, words, condition) in printed.TABLE_2_THRESHOLDS.items():
        threshold = Threshold.of(formula, condition)
        rows.append((name, formula, f"low to high at {words}", threshold.found, threshold.as_printed))
    differing = [row[0] for row in rows if not row[-1]]
    header = ("Activation", "σ(x)", "Printed", "Proven", "Verdict")
    return Exhibit(
        f"{len(rows) - len(differing)} of {len(rows)} rows agree. These differ: {', '.join(differing) or 'none'}.",
        [
            Table([(*row[:-1], "agrees" if row[-1] else "differs") for row in rows], header),
            "Chosen here: the parameters of PReLU and RePU, and the range 0.5 ≤ a ≤ 3 of the three families.",
        ],
    )


def rows_to_resolve(activation: str, depth: int, run: Run) -> int:
    """Several rows for each degree that holds 99% of the varying part, up to the paper's resolution."""
    if run.quick:
        return _QUICK_ROWS
    varying = float(spectrum(activation, depth=depth, lmax=0).tail)
    support = spectrum(activation, depth=depth, lmax=0, alpha=max(varying / 100, _LEAST_ALPHA)).support[0]
    return min(max(_ROWS_FOR_A_DEGREE * support, _FEWEST_ROWS), _PAPERS_ROWS)


def _draws(activation: str, depth: int, run: Run) -> Iterator[Field]:
    rows = rows_to_resolve(activation, depth, run)
    count = _QUICK_DRAWS if run.quick else _ROWS_TO_DRAW // rows
    for seed in np.random.SeedSequence([run.seed, depth]).generate_state(count):
        yield field(activation, depth=depth, rows=rows, seed=int(seed), threads=run.threads)


def table_3(run: Run) -> Exhibit:
    rows, ratios = [], []
    for name, activation in printed.ACTIVATIONS.items():
        for depth, (low, high) in zip(depths(run), printed.TABLE_3[name], strict=False):
            draws = [(each.spread / 2, each.rows) for each in _draws(activation, depth, run)]
            half, sampled = (high - low) / 2, estimate(np.array([spread for spread, _ in draws]))
            ratios += [half / sampled.mean] if half > 1e-3 else []
            shown = f"{low:.5f}", f"{high:.5f}", f"{half:.5g}"
            rows.append((name, depth, *shown, with_error(sampled), len(draws), draws[0][1]))
    header = (
        "Activation",
        "L",
        "Printed min",
        "Printed max",
        "Printed (max − min)/2",
        "Sampled ± s.e.",
        "Draws",
        "Grid rows",
    )
    return Exhibit(
        f"Printed half-ranges above 0.001 are {min(ratios):.2f} to {max(ratios):.2f} times the sampled ones.",
        [
            "The field is symmetric about 0, so its mean maximum is its mean half-range, (max − min)/2, and its mean "
            "minimum is the negative of that. The half-range is sampled here, since the random constant cancels in it.",
            Table(rows, header),
            f"The paper draws {printed.TABLE_3_DRAWS} fields at 0.11°, from a spectrum estimated at finite width. "
            f"Chosen here: the infinite-width spectrum, fewer draws, and {_ROWS_FOR_A_DEGREE} rows of the grid for "
            f"each degree that holds 99% of the varying part, from {_FEWEST_ROWS} up to {_PAPERS_ROWS} rows, which is "
            "the paper's resolution. The errors are those of our draws; the paper's spectrum has noise of its own.",
            "At full size, the printed ranges of deep ReLU fields exceed ours by many standard errors. We have not "
            "found why; the paper's finite width is one candidate. The grid of the deepest tanh fields leaves out "
            "part of their variance, which Figure 2's table gives.",
        ],
    )


@cache
def computed_supports(name: str, depth: int) -> Spectrum:
    return spectrum(printed.ACTIVATIONS[name], depth=depth, lmax=0, alpha=printed.ALPHAS[name])


def support_pairs(run: Run) -> list[tuple[str, int, float, int, int]]:
    """The activation, depth, α, printed support and computed support of each entry that is printed as a number."""
    return [
        (name, depth, alpha, theirs, ours)
        for name, table in printed.SUPPORTS.items()
        for depth, row in zip(depths(run), table, strict=False)
        for alpha, theirs, ours in zip(printed.ALPHAS[name], row, computed_supports(name, depth).support, strict=True)
        if isinstance(theirs, int)
    ]


def table_4(run: Run) -> Exhibit:
    parts: list[Block] = ["Each cell is printed / computed. The computed values are those of infinite width."]
    letters = iter("abcd")
    for name, alphas in printed.ALPHAS.items():
        for key, table in (("support", printed.SUPPORTS[name]), ("dimension", printed.DIMENSIONS[name])):
            rows = [
                (depth, *map("{} / {}".format, row, getattr(computed_supports(name, depth), key)))
                for depth, row in zip(depths(run), table, strict=False)
            ]
            header = ("L", *(f"α = {alpha}" for alpha in alphas))
            parts += [Heading(f"({next(letters)}) Effective {key}, {name}"), Table(rows, header)]
    pairs = support_pairs(run)
    equal = sum(theirs == ours for *_, theirs, ours in pairs)
    return Exhibit(f"{equal} of {len(pairs)} printed supports equal their infinite-width values.", parts)
