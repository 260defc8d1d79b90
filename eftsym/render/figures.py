"""What every picture shares. Figures are made without pyplot, so no window opens and no state is kept."""

import io
import math
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from eftsym.files.outputs import PathLike, destination, writing
from eftsym.render.figure_text import title_lines

if TYPE_CHECKING:
    from eftsym.render.journal import JournalFigure

Figure: TypeAlias = "JournalFigure"
Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")

PICTURE_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".ps", ".jpg", ".jpeg")
COLUMN_INCHES, PAGE_INCHES = 3.4, 7.0
SCREEN_DOTS = 150
"""Pixels to the inch at which a notebook or a page shows a figure."""
ACCEPTED = "#e4f2e4"
"""The colour of the band in which a z-score passes. Shades are opaque, since PostScript has no transparency."""

_MOST_ACROSS = 3
_ROW_INCHES = {1: 2.5, 2: 2.4, 3: 2.1}
_MARGIN, _AXIS_INCHES, _HANDLE_INCHES = 0.15, 0.35, 0.46
_DASHES = "-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2.2, 2.8)), (0, (3, 1, 1, 1, 1, 1))
_MARKERS = "osv^D<>"


def with_plot(command: Callable[Parameters, Value]) -> Callable[Parameters, Value]:
    """Draws a command's result in the file that its keyword `plot` names. A bad name is refused before the work."""

    @wraps(command)
    def run(*arguments: Parameters.args, **options: Parameters.kwargs) -> Value:
        path: Any = options.get("plot")
        if path is not None:
            destination(path, PICTURE_SUFFIXES)
        result: Any = command(*arguments, **options)
        if path is not None:
            result.plot(path)
        return result

    return run


def new_figure(title: str, columns: int = 1, **subplot: Any) -> tuple[Figure, list[Any]]:
    """One panel in a journal's column, or several across its page. More than three take several rows.

    `title` is plain text, as in a report. The panels' own labels are mathtext.
    """
    across = columns if columns <= _MOST_ACROSS else 2 if columns == 4 else _MOST_ACROSS
    figure, panels = panel_grid(columns, across, _ROW_INCHES[across], **subplot)
    lines = title_lines(title, figure.get_figwidth() - _MARGIN)
    figure.suptitle("\n".join(lines))
    figure.add_lines(len(lines))
    for panel in panels:
        panel.grid(True)
    return figure, panels


def panel_grid(count: int, across: int, row_inches: float, **subplot: Any) -> tuple[Figure, list[Any]]:
    """`count` panels, `across` in each row, with no title."""
    from eftsym.render.journal import JournalFigure, Panel  # Slow to load.

    rows = math.ceil(count / across)
    size = COLUMN_INCHES if across == 1 else PAGE_INCHES, rows * row_inches
    figure = JournalFigure(figsize=size, dpi=SCREEN_DOTS, layout="constrained")
    grid = figure.add_gridspec(rows, across)
    return figure, [figure.add_subplot(grid[at], axes_class=Panel, **subplot) for at in range(count)]


def curve_style(index: int, has_markers: bool = False) -> dict[str, Any]:
    """The look of one among several curves. They differ in more than colour, so a print in grey tells them apart."""
    marker = {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 2.6, "markeredgewidth": 0} if has_markers else {}
    return {"color": f"C{index}", "linestyle": _DASHES[index % len(_DASHES)], **marker}


def powers_of_ten(panel: Any) -> None:
    """Labels a vertical axis that holds decimal logarithms with the numbers that they stand for."""
    from eftsym.render.power_ticks import show_powers  # Slow to load.

    show_powers(panel.yaxis)


def legend_below(figure: Figure, *panels: Any) -> None:
    """One legend for these panels, under the figure, where it can cover no curve."""
    entries: list[tuple[Any, str]] = []
    for panel in panels:
        listed = {label for _, label in entries}
        entries += [each for each in zip(*panel.get_legend_handles_labels(), strict=True) if each[1] not in listed]
    if entries:
        handles, labels = map(list, zip(*entries, strict=True))
        columns = _legend_columns(labels, figure.get_figwidth() - _MARGIN)
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        figure.add_lines(math.ceil(len(entries) / columns))


def legends_under(figure: Figure, *panels: Any) -> None:
    """A legend for each of these panels, under the label of its axis."""
    from matplotlib.transforms import ScaledTranslation  # Slow to load.

    lines: dict[int, int] = {}
    for panel in panels:
        if labels := panel.get_legend_handles_labels()[1]:
            columns = _legend_columns(labels, panel.room)
            lowered = panel.transAxes + ScaledTranslation(0, -_AXIS_INCHES, figure.dpi_scale_trans)
            panel.legend(loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=lowered, ncols=columns)
            row = panel.get_subplotspec().rowspan.start
            lines[row] = max(lines.get(row, 0), math.ceil(len(labels) / columns))
    figure.add_lines(sum(lines.values()))


def _legend_columns(labels: list[str], room: float) -> int:
    from eftsym.render.journal import SMALL_POINTS, inches  # Slow to load.

    widths = np.array([inches(label, SMALL_POINTS) + _HANDLE_INCHES for label in labels])
    counts = range(len(labels), 1, -1)
    most = next((count for count in counts if sum(map(max, np.array_split(widths, count))) <= room), 1)
    return math.ceil(len(labels) / math.ceil(len(labels) / most))


def saved(figure: Figure, path: PathLike | None) -> Figure:
    if path is not None:
        contents = figure_bytes(figure, destination(path, PICTURE_SUFFIXES).suffix[1:].lower())
        with writing(path) as stream:
            stream.write(contents)
    return figure


def figure_bytes(figure: Figure, format: str = "png", dots: int | None = None) -> bytes:
    figure.savefig(stream := io.BytesIO(), format=format, dpi=dots)
    return stream.getvalue()


def screen_width(figure: Figure) -> int:
    """In a page's pixels."""
    return round(figure.get_figwidth() * SCREEN_DOTS)


def correlation_grid(points: int = 201) -> NDArray[np.float64]:
    """Where a kernel is drawn: densest at ±1, where it is steepest."""
    return np.sin(np.pi / 2 * np.linspace(-1, 1, points))
