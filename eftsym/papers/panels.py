"""Grids of panels that set the published theory and the corrected one over sampled networks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.papers.exhibit import Drawing, Exhibit
from eftsym.render.figure_text import typeset
from eftsym.render.figures import legend_below, panel_grid
from eftsym.render.report import Table

_COLOURS = ("#3d9be0", "#009e73", "#cc79a7")
_PUBLISHED, _SPREAD = "#d55e00", "#bbbbbb"
_DECADES_BELOW = 2
_ROW_INCHES = 1.75


@dataclass(frozen=True, eq=False)
class Theory:
    published: Doubles
    corrected: Doubles
    variant: str = ""


@dataclass(frozen=True, eq=False)
class Panel:
    """`runs` has a row for each network. Theory and samples are compared past `cut_off`, or else everywhere."""

    title: str
    labels: tuple[str, str]
    at: Doubles
    runs: Doubles
    theories: Sequence[Theory]
    cut_off: int | None = None
    without_activation: Doubles | None = None

    @property
    def mean(self) -> Doubles:
        return self.runs.mean(axis=0)

    @property
    def deviation(self) -> Doubles:
        return self.runs.std(axis=0, ddof=1)

    def agreement(self, values: Doubles) -> tuple[float, float]:
        """The median of theory/sampled, and the share of points within one s.d. of the runs: the paper's test."""
        compared = self.at > (-math.inf if self.cut_off is None else self.cut_off)
        is_within = abs(values - self.mean) <= self.deviation
        return float(np.median((values / self.mean)[compared])), float(is_within[compared].mean())


def compared(panels: Sequence[Panel], columns: int, subject: str, setting: str, every_run: bool = False) -> Exhibit:
    """The figure, and how near each theory comes in each panel."""
    figure, axes = panel_grid(len(panels), columns, _ROW_INCHES)
    for at, (panel, place) in enumerate(zip(panels, axes, strict=True)):
        _draw(panel, place, every_run)
        if at % columns and panel.labels == panels[at - 1].labels:
            place.set_ylabel("")
        if at + columns < len(panels) and panel.labels == panels[at + columns].labels:
            place.set_xlabel("")
    legend_below(figure, *axes)
    header = (
        "Panel",
        "Published / sampled",
        "Corrected / sampled",
        "Published within 1 s.d.",
        "Corrected within 1 s.d.",
    )
    numbers = Table([*_numbers(panels)], ("panel", "x", "published", "corrected", "sampled", "s.d.", "runs"))
    theirs, ours = np.transpose([_agreements(panel, panel.theories[0])[:2] for panel in panels])
    rows = [
        (_name(panel, theory), *map(format, _agreements(panel, theory), (".3g", ".3g", ".0%", ".0%")))
        for panel in panels
        for theory in panel.theories
    ]
    where = "the modes past the cut-off" if panels[0].cut_off else "the points of a panel"
    caption = f"{subject}, over {len(panels[0].runs)} networks. Where the two theories are equal, their curves overlap."
    return Exhibit(
        f"Over {len(panels)} panels, theory/sampled is {theirs.min():.2g} to {theirs.max():.2g} as published, and "
        f"{ours.min():.2f} to {ours.max():.2f} corrected.",
        [
            setting,
            Drawing(figure, caption, f"{subject}: published theory, corrected theory and sampled networks.", numbers),
            f"Ratios are medians over {where}. Lying within one s.d. of the runs is the paper's own test.",
            Table(rows, header),
        ],
    )


def _name(panel: Panel, theory: Theory) -> str:
    return ", ".join(filter(None, (panel.title, theory.variant)))


def _agreements(panel: Panel, theory: Theory) -> tuple[float, ...]:
    ratios, shares = zip(panel.agreement(theory.published), panel.agreement(theory.corrected), strict=True)
    return (*ratios, *shares)


def _numbers(panels: Sequence[Panel]) -> Iterator[tuple[object, ...]]:
    for panel in panels:
        for theory in panel.theories:
            for values in zip(panel.at, theory.published, theory.corrected, panel.mean, panel.deviation, strict=True):
                yield _name(panel, theory), *(f"{value:.6g}" for value in values), len(panel.runs)


def _draw(panel: Panel, place: Any, every_run: bool) -> None:
    at, mean, deviation = panel.at, panel.mean, panel.deviation
    if every_run:
        place.plot(
            np.tile(at, len(panel.runs)),
            panel.runs.ravel(),
            ".",
            ms=1,
            rasterized=True,
            color=_SPREAD,
            label="single runs",
        )
    else:
        place.fill_between(at, mean - deviation, mean + deviation, color=_SPREAD, alpha=0.5, lw=0, label="± 1 s.d.")
    error = deviation / math.sqrt(len(panel.runs))
    place.errorbar(at, mean, error, fmt="k.", ms=2.2, mew=0, lw=0.5, zorder=3, label="sampled mean ± s.e.")
    for theory, colour in zip(panel.theories, _COLOURS, strict=False):
        suffix, dashes = (f", {theory.variant}", colour) if theory.variant else ("", _PUBLISHED)
        solid = {"lw": 1} if theory.variant else {"lw": 3, "alpha": 0.6}  # Wide enough to show behind the dots.
        place.plot(at, theory.corrected, color=colour, label=f"corrected{suffix}", **solid)
        # Dots lie over dashes, so that a cut that changes nothing leaves both in sight.
        broken = {"ls": ":", "lw": 1.2} if theory.variant else {"ls": "--", "lw": 1.6 if panel.theories[1:] else 1}
        place.plot(at, theory.published, color=dashes, label=f"published{suffix}", **broken)
    if panel.without_activation is not None:
        place.plot(at, panel.without_activation, color=_COLOURS[1], lw=0.7, label="before the activation, sampled")
    if panel.cut_off is not None:
        place.axvline(panel.cut_off, color="k", ls=":", lw=0.8, label="cut-off")
        place.set(yscale="log", ylim=(mean.min() / 10**_DECADES_BELOW, 10 * mean.max()))
        place.minorticks_off()
    place.set(xlabel=typeset(panel.labels[0]), ylabel=typeset(panel.labels[1]), title=typeset(panel.title))
    place.grid(True)
