"""Everything that can be reproduced, by name."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TypeVar

from eftsym.core.errors import InputError
from eftsym.papers import operator_errata, operator_figures, spectral_errata, spectral_figures, spectral_tables
from eftsym.papers.exhibit import Erratum, Item, Problem
from eftsym.papers.problems import (
    activations,
    architectures,
    correlations,
    depth_width,
    geometry,
    high_dimension,
    initialization,
    limit_law,
    training,
)

PAPERS = {
    "spectral": "Spectral Complexity of Deep Neural Networks",
    "operator": "Analysis of Fourier Neural Operators via Effective Field Theory",
}

Entry = TypeVar("Entry", bound=Item)


def _of_paper(paper: str, *entries: Entry) -> tuple[Entry, ...]:
    return tuple(
        replace(entry, name=f"{paper}-{entry.name}", title=f"{paper.title()} paper, {entry.title}") for entry in entries
    )


ITEMS = _of_paper(
    "spectral",
    Item("table-1", "Table 1: limits of the spectral law", spectral_tables.table_1),
    Item("table-2", "Table 2: regimes", spectral_tables.table_2),
    Item("table-3", "Table 3: extremes of the field", spectral_tables.table_3),
    Item("table-4", "Table 4: effective supports and dimensions", spectral_tables.table_4),
    Item("figure-1", "Figure 1: shallow fields", spectral_figures.figure_1),
    Item("figure-2", "Figure 2: deep fields", spectral_figures.figure_2),
) + _of_paper(
    "operator",
    Item("figure-1", "Figure 1: susceptibilities", operator_figures.figure_1),
    Item("figure-2", "Figure 2: widths and depths", operator_figures.figure_2),
    Item("figure-3", "Figure 3: kernels against theory", operator_figures.figure_3),
    Item("ablations", "Appendix H: ablations", operator_figures.ablations),
)

PROBLEMS = _of_paper(
    "spectral", geometry.PROBLEM, depth_width.PROBLEM, architectures.PROBLEM, limit_law.PROBLEM, high_dimension.PROBLEM
) + _of_paper("operator", initialization.PROBLEM, activations.PROBLEM, training.PROBLEM, correlations.PROBLEM)

ERRATA = _of_paper("spectral", *spectral_errata.ERRATA) + _of_paper("operator", *operator_errata.ERRATA)


def _groups(entry: Item) -> set[str]:
    kinds = ["errata"] if isinstance(entry, Erratum) else ["items", *["problems"] * isinstance(entry, Problem)]
    return {entry.name, "all", entry.name.split("-")[0], *kinds}


def chosen(names: Sequence[str]) -> list[Item]:
    """The entries that the names or groups stand for, in the catalogue's order. No name stands for all."""
    entries, wanted = [*ITEMS, *PROBLEMS, *ERRATA], {str(name).strip().lower() for name in names} or {"all"}
    known = sorted(set().union(*map(_groups, entries)))
    for name in sorted(wanted.difference(known)):
        near = [each for each in known if name and each.endswith(name)] or get_close_matches(name, known, 2)
        guess = f" Did you mean {' or '.join(near[:2])}?" if near else ""
        raise InputError(
            "unknown-name",
            f'there is nothing named "{name[:60]}" to reproduce.{guess} The groups are all, items, problems, errata, '
            f"{', '.join(PAPERS)}, and the names are {', '.join(entry.name for entry in entries)}",
        )
    return [entry for entry in entries if _groups(entry) & wanted]
