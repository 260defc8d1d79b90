"""LaTeX as a picture that needs no fonts and no network."""

import base64

from eftsym.render.page import Picture

_POINTS = 17


def typeset(latex: str) -> Picture:
    import ziamath  # Slow to load.

    # ziamath knows align* and not aligned.
    drawing = ziamath.Latex(latex.replace("{aligned}", "{align*}"), size=_POINTS).svg()
    return Picture("data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode(), "", latex)
