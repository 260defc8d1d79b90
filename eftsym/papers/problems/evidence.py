"""Theory beside its evidence: the figure, the table and the verdict that the problems' pages share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise
from typing import Any, TypeVar

import numpy as np
import sympy
from numpy.typing import NDArray

from eftsym.activation.reading import read_formula
from eftsym.checks.dense import MOST_EXPANSION
from eftsym.checks.statistics import WIDENING, Check, Estimate, compare, estimate, extrapolated, z_limit
from eftsym.codegen.binade_fit import Doubles
from eftsym.core.vocabulary import x
from eftsym.papers.exhibit import Drawing, Exhibit
from eftsym.papers.trials import with_error
from eftsym.render.figure_text import typeset
from eftsym.render.figures import legends_under, panel_grid
from eftsym.render.report import Block, Table

NEAR_THE_LIMIT = 0.05

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_MARKERS = "os^Dv"
_ROW_INCHES = 2.1
_POINTS_IN_A_RUN = 500
"""More than all the pages compare, so that the limit on |z| holds for them together."""

Value = TypeVar("Value")
Numbers = Sequence[float] | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Curve:
    """The theory and the evidence at the same points. `line` is the theory at more of them, for the figure.

    Exact evidence has errors of 0. `theory_errors` are for a theory that is itself an average over samples.
    """

    label: str
    at: Numbers
    theory: Numbers
    evidence: Sequence[Estimate]
    line: tuple[Numbers, Numbers] | None = None
    theory_errors: Numbers | None = None

    @property
    def checks(self) -> list[Check]:
        errors = np.zeros(len(self.at)) if self.theory_errors is None else self.theory_errors
        return [compare(self.label, *each) for each in zip(self.theory, self.evidence, errors, strict=True)]

    @property
    def gap(self) -> float:
        """The largest difference, relative to the theory."""
        return max(abs(each.mean / theory - 1) for theory, each in zip(self.theory, self.evidence, strict=True))


@dataclass(frozen=True, eq=False)
class Plot:
    """`labels` are those of the axes, in mathtext. `logarithmic` names the axes that are, as in "xy"."""

    title: str
    labels: tuple[str, str]
    curves: Sequence[Curve]
    logarithmic: str = ""


def given(value: Value | None) -> Value:
    """A part of a result that was asked for."""
    assert value is not None
    return value


def means(samples: Doubles) -> list[Estimate]:
    """Of each column. A row is one network or field."""
    return [estimate(column) for column in samples.T]


def at_infinite_width(narrow: Doubles, wide: Doubles) -> list[Estimate]:
    """The same from samples at the `widths`, extrapolated in 1/n."""
    return [extrapolated(*pair, MOST_EXPANSION) for pair in zip(means(narrow), means(wide), strict=True)]


def widths(narrow: int) -> tuple[int, int]:
    return narrow, WIDENING * narrow


def extrapolation_in_words(networks: int, narrow: int) -> str:
    return f"{networks:,} networks of each of the widths {narrow} and {widths(narrow)[1]}, extrapolated in 1/n"


def against_samples(
    plots: Sequence[Plot], samples: int, finding: str, caption: str, *more: Block, holds: bool = True
) -> Exhibit:
    """The answer stands if every sampled point is near its theory, and the rest of the page `holds`."""
    rows, checks, limit = [], [], z_limit(_POINTS_IN_A_RUN, samples)
    for plot in plots:
        for curve in (each for each in plot.curves if any(point.error for point in each.evidence)):
            checks += (own := curve.checks)
            last = f"{curve.at[-1]:.4g}", f"{curve.theory[-1]:.5g}", with_error(curve.evidence[-1])
            rows.append((plot.title, curve.label, len(own), f"{max(abs(each.z) for each in own):.1f}", *last))
    header = ("Panel", "Curve", "Points", "Largest |z|", "Last point", "Theory there", "Sampled ± s.e.")
    near, worst = sum(abs(each.z) <= limit for each in checks), max(abs(each.z) for each in checks)
    return Exhibit(
        f"{finding} Of {len(checks)} sampled points, {near} agree with the theory; the largest |z| is {worst:.1f}.",
        [drawing(plots, caption), f"A point is rejected past |z| = {limit:.1f}.", Table(rows, header), *more],
        holds and near == len(checks),
    )


def drawing(plots: Sequence[Plot], caption: str) -> Drawing:
    figure, panels = panel_grid(len(plots), across := 2 if len(plots) in (2, 4) else 3, _ROW_INCHES)
    for plot, panel in zip(plots, panels, strict=True):
        _draw(plot, panel)
    for start in range(0, len(panels), across):
        legends_under(figure, *panels[start : start + across])
    numbers = Table([*_numbers(plots)], ("panel", "curve", "x", "theory", "evidence", "s.e."))
    return Drawing(figure, caption, f"Theory and evidence: {'; '.join(plot.title for plot in plots)}.", numbers)


def _numbers(plots: Sequence[Plot]) -> Iterator[tuple[str, ...]]:
    for plot in plots:
        for curve in plot.curves:
            for at, check in zip(curve.at, curve.checks, strict=True):
                error = check.error if any(each.error for each in curve.evidence) else 0
                yield plot.title, curve.label, *(f"{each:.6g}" for each in (at, check.theory, check.sampled, error))


def _draw(plot: Plot, panel: Any) -> None:
    lines = [np.array(curve.line or (curve.at, curve.theory), dtype=float) for curve in plot.curves]
    is_shared = len(lines) > 1 and all(np.array_equal(lines[0], line) for line in lines)
    for curve, line, colour, marker in zip(plot.curves, lines, cycle(_COLOURS), cycle(_MARKERS)):
        panel.plot(*line, color="k" if is_shared else colour, lw=0.9)
        values, errors = np.transpose([(each.mean, each.error) for each in curve.evidence])
        style = {"fmt": marker, "color": colour, "mfc": "none", "ms": 3.5, "mew": 0.8, "elinewidth": 0.8}
        panel.errorbar(
            curve.at, values, errors if errors.any() else None, label=typeset(curve.label), zorder=3, **style
        )
    for axis in plot.logarithmic:
        getattr(panel, f"set_{axis}scale")("log")
    if "x" not in plot.logarithmic and not (lines[0][0] % 1).any():
        panel.locator_params(axis="x", integer=True)
    panel.minorticks_off()
    panel.set(title=typeset(plot.title), xlabel=plot.labels[0], ylabel=plot.labels[1])
    panel.grid(True)


def exactly(values: Numbers) -> list[Estimate]:
    return [Estimate(float(value), 0.0) for value in values]


def approaches(gaps: Sequence[float]) -> bool:
    """Whether differences from a limit shrink at every step, and end small."""
    return all(later < earlier for earlier, later in pairwise(gaps)) and gaps[-1] < NEAR_THE_LIMIT


def at_depth(formula: str, depth: int) -> float:
    """The value of a formula in L that `spectrum` gives at infinite depth."""
    return float(read_formula(formula, variable="L").expression.xreplace({x: sympy.Integer(depth)}))
