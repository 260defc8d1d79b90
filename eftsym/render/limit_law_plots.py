"""Pictures of the spectral law's limit at infinite depth."""

from collections.abc import Sequence

from eftsym.render.figures import Figure, legend_below, new_figure

Points = Sequence[tuple[float, float]]
"""Values of r, each with P(R > r)."""


def limit_law_figure(title: str, curve: Points, marked: Points, is_discrete: bool) -> Figure:
    """The tail on plain scales for its bulk, and on logarithmic ones for its decay."""
    figure, (bulk, far) = new_figure(title, 2)
    for panel, least in ((bulk, 0.005), (far, 0)):
        line, dots = ([point for point in points if point[1] > least] for points in (curve, marked))
        if is_discrete and panel is bulk:
            line = list(curve[: len(line) + 1])
        panel.plot(*zip(*line, strict=True), drawstyle="steps-post" if is_discrete else "default")
        if dots:
            panel.plot(*zip(*dots, strict=True), "o", label=r"quantiles at $\alpha$")
        panel.set(xlabel="$r$", ylabel="$P(R > r)$")
    bulk.set(title="Bulk", xlim=(0, None), ylim=(0, 1.03))
    bulk.xaxis.get_major_locator().set_params(integer=is_discrete)
    far.set(title="Tail", yscale="log", xscale="linear" if is_discrete else "log")
    legend_below(figure, far)
    return figure
