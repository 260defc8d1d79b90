"""A real model's measured signal and gradient, beside the predicted ones."""

from collections.abc import Sequence

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.render.figure_text import literal
from eftsym.render.figures import Figure, legend_below, new_figure

_MOST_NAMES, _LONGEST_NAME = 12, 18


def diagnosis_figure(title: str, names: Sequence[str], measured: Array, predicted: Array) -> Figure:
    """The arrays have rows for the variance, the correlation and the gradient."""
    figure, panels = new_figure(title, 3)
    places = np.unique(np.linspace(0, len(names) - 1, _MOST_NAMES).round().astype(int))
    labels = [literal(_shortened(names[at])) for at in places]
    titles = "Variance", "Correlation of positions, or of examples", "Gradient's squared norm, over the output's"
    for panel, name, *sides in zip(panels, titles, predicted, measured, strict=True):
        sizes = np.concatenate(sides)
        sizes = sizes[(sizes > 1e-200) & (sizes < 1e200)]
        is_wide = panel is not panels[1] and len(sizes) > 0 and sizes.max() > 20 * sizes.min()
        for values, style, label in zip(sides, ("-", "."), ("predicted", "measured"), strict=True):
            is_shown = (abs(values) < 1e200) & (values > (1e-200 if is_wide else -np.inf))
            if is_shown.any():
                panel.plot(np.where(is_shown, values, np.nan), style, color=f"C{style == '.':d}", label=label)
        panel.set(title=name, yscale="log" if is_wide else "linear")
        if panel is panels[1]:
            panel.set_ylim(min(panel.get_ylim()[0], -0.05), 1.05)
        elif not is_wide:
            panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
        panel.set_xticks(places, labels, rotation=90)
    figure.add_lines(max(map(len, labels)) // 3)
    legend_below(figure, *panels)
    return figure


def _shortened(name: str) -> str:
    """Its end says the most, and it is cut at a dot if there is one."""
    if len(name) <= _LONGEST_NAME:
        return name
    end = name[-_LONGEST_NAME:]
    return f"…{end.partition('.')[2] or end}"
