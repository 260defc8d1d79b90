"""Matplotlib's figure and axes, in the type and line weights of a journal.

Matplotlib reads its settings whenever it makes or saves something. These classes hold ours for the length of each such
call, so a figure keeps its style when a user saves it, and the user's own settings stay as they were.
"""

import re
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

POINTS, SMALL_POINTS = 9, 8
DOTS_PER_INCH = 300
LINE_SPACING = 1.2

_FONTS = ["STIXGeneral", "DejaVu Sans"]  # Both come with Matplotlib.
_STYLE: dict[Any, Any] = {
    "font.family": _FONTS,
    "mathtext.fontset": "stix",
    "text.usetex": False,
    "text.parse_math": True,
    **dict.fromkeys(("font.size", "figure.titlesize", "axes.titlesize", "axes.labelsize"), POINTS),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), SMALL_POINTS),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size", "xtick.major.pad", "ytick.major.pad"), 2.5),
    **dict.fromkeys(("xtick.minor.size", "ytick.minor.size"), 1.5),
    **dict.fromkeys(("axes.titlepad", "axes.labelpad"), 3.5),
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-3, 5),
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    # PostScript has no transparency, so the grid and the legend use none.
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handlelength": 2.4,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.25,
    "legend.columnspacing": 1.2,
    "legend.borderpad": 0.2,
    "savefig.dpi": DOTS_PER_INCH,
    "savefig.bbox": "standard",
    # TrueType. The default is Type 3, which publishers refuse.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "pdf.use14corefonts": False,
    "ps.useafm": False,
}
_SETTINGS = threading.RLock()  # They are global, and two threads would put back each other's.

_BREAK = re.compile("(?<![=∝]) (?![=∝])")
_PANEL_MARGIN, _LINE_INCHES = 0.45, 0.16


def _styled(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def run(*arguments: Any, **options: Any) -> Any:
        with _SETTINGS, matplotlib.rc_context(_STYLE):
            return method(*arguments, **options)

    return run


@_styled
def inches(text: str, points: float = POINTS) -> float:
    """The width of one line of mathtext. It raises ValueError if the line cannot be typeset."""
    # The empty formula makes mathtext read a line that has no other.
    return text_to_path.get_text_width_height_descent(f"{text}${{}}$", FontProperties(size=points), True)[0] / 72


def packed(parts: list[str], room: float) -> list[str]:
    """As many of the parts on each line as `room` inches hold."""
    lines = parts[:1]
    for part in parts[1:]:
        longer = f"{lines[-1]} {part}"
        lines[-1:] = [longer] if inches(longer) <= room else [lines[-1], part]
    return lines


class Panel(Axes):
    plot = _styled(Axes.plot)
    errorbar = _styled(Axes.errorbar)
    scatter = _styled(Axes.scatter)
    axhline = _styled(Axes.axhline)
    axvline = _styled(Axes.axvline)
    text = _styled(Axes.text)
    annotate = _styled(Axes.annotate)
    legend = _styled(Axes.legend)
    set_xscale = _styled(Axes.set_xscale)
    set_yscale = _styled(Axes.set_yscale)
    set_xticks = _styled(Axes.set_xticks)
    set_yticks = _styled(Axes.set_yticks)

    @property
    def room(self) -> float:
        """The inches that a line of text may take above or below it."""
        figure: Any = self.figure
        grid = self.get_gridspec()
        return figure.get_figwidth() / (grid.ncols if grid else 1) - _PANEL_MARGIN

    @_styled
    def set_title(self, label: str, *arguments: Any, **options: Any) -> Any:
        """A long title breaks between words, but not within an equation."""
        words: list[str] = []
        for word in _BREAK.split(label):
            is_in_formula = words and words[-1].replace(r"\$", "").count("$") % 2
            words[-1:] = [f"{words[-1]} {word}"] if is_in_formula else [*words[-1:], word]
        return super().set_title(
            "\n".join(packed(words, self.room)), *arguments, **{"linespacing": LINE_SPACING, **options}
        )


class JournalFigure(Figure):
    __init__ = _styled(Figure.__init__)
    add_subplot = _styled(Figure.add_subplot)
    suptitle = _styled(Figure.suptitle)
    legend = _styled(Figure.legend)
    colorbar = _styled(Figure.colorbar)
    draw = _styled(Figure.draw)
    savefig = _styled(Figure.savefig)

    def add_lines(self, count: int) -> None:
        """Makes it taller by so many lines of text, so that they take nothing from the panels."""
        self.set_figheight(self.get_figheight() + count * _LINE_INCHES)
