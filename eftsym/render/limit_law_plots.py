"""Pictures of the spectral law's limit at infinite depth."""

import math
from collections.abc import Sequence

import sympy

from eftsym.render.figure_text import typeset
from eftsym.render.figures import Figure, legend_below, new_figure

Points = Sequence[tuple[float, float]]
"""Values of r, each with P(R > r)."""

_MARKERS = "osD^v<>p"


def limit_law_figure(title: str, curve: Points, marked: Points, scale: str, is_discrete: bool) -> Figure:
    """The tail on plain scales for its bulk, and on logarithmic ones for its decay. `scale` is a formula in L."""
    figure, (bulk, far) = new_figure(title, 2)
    for panel, least in ((bulk, 0.005), (far, 0)):
        line = [point for point in curve if point[1] > least]
        if is_discrete and panel is bulk:
            line = list(curve[: len(line) + 1])
        panel.plot(*zip(*line, strict=True), drawstyle="steps-post" if is_discrete else "default")
        for index, (r, share) in enumerate(marked):
            is_named = len(marked) <= len(_MARKERS)
            if share > least:
                label = typeset(f"quantile at α = {share:g}") if is_named else None if index else "quantiles"
                panel.plot(r, share, _MARKERS[index * is_named], color="C1", markersize=4, label=label)
        panel.set(xlabel=f"$r$: the degree in units of ${_scale_mathtext(scale)}$", ylabel="$P(R > r)$")
    bulk.set(title="Bulk", xlim=(0, None), ylim=(0, 1.03))
    bulk.xaxis.get_major_locator().set_params(integer=is_discrete)
    far.set(title="Tail", yscale="log", xscale="linear" if is_discrete else "log")
    legend_below(figure, far)
    return figure


def _scale_mathtext(scale: str) -> str:
    """A constant that is no fraction becomes a decimal, since its closed form may fill a line."""
    formula = sympy.sympify(scale).replace(
        lambda part: part.is_number and not part.is_Rational, lambda part: part.n(30)
    )
    rounded = {each: sympy.Float(each, _digits(float(each))) for each in formula.atoms(sympy.Float)}
    return str(sympy.latex(formula.xreplace(rounded), fold_short_frac=True, full_prec=False))


def _digits(constant: float) -> int:
    """Enough to tell a base from 1."""
    return 4 + max(0, -math.ceil(math.log10(abs(constant - 1) or 1e-16)))
