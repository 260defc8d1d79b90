"""What every picture shares. Figures are made without pyplot, so no window opens and no state is kept."""

import io
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from eftsym.files.outputs import PathLike, destination, writing

if TYPE_CHECKING:
    import matplotlib.figure

Figure: TypeAlias = "matplotlib.figure.Figure"
Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")

PICTURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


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
    import matplotlib.figure  # Slow to load.

    figure = matplotlib.figure.Figure(figsize=(1.6 + 4.8 * columns, 4.4), layout="constrained")
    figure.suptitle(textwrap.shorten(title, 30 + 40 * columns, placeholder=" …"), parse_math=False)
    panels = list(figure.subplots(1, columns, squeeze=False, subplot_kw=subplot)[0])
    for panel in panels:
        panel.grid(alpha=0.25)
    return figure, panels


def saved(figure: Figure, path: PathLike | None) -> Figure:
    if path is not None:
        contents = figure_bytes(figure, destination(path, PICTURE_SUFFIXES).suffix[1:].lower())
        with writing(path) as stream:
            stream.write(contents)
    return figure


def figure_bytes(figure: Figure, format: str = "png") -> bytes:
    figure.savefig(stream := io.BytesIO(), format=format, dpi=130)
    return stream.getvalue()


def correlation_grid() -> NDArray[np.float64]:
    """Where a kernel is drawn: densest at ±1, where it is steepest."""
    return -np.cos(np.linspace(0, np.pi, 201))
