"""Breaks sentences and formulas into lines for a terminal."""

import re
import textwrap
from itertools import accumulate

from eftsym.render import markup

COLUMNS = 100
_LEAST_FILL = 0.4
_LONGEST_UNBROKEN = 50
_GLUE = "\N{NO-BREAK SPACE}"
_BREAK = re.compile(r" (?=([=≈~]|[+−-]|if|else) )| ")
_INDENT, _HANGING = "  ", "      "


def sentence_lines(sentence: str) -> str:
    """From markup. No short formula is broken."""
    parts = [markup.math_text(part) if index % 2 else part for index, part in enumerate(sentence.split("$"))]
    parts[1::2] = [part.replace(" ", _GLUE) if len(part) <= _LONGEST_UNBROKEN else part for part in parts[1::2]]
    return textwrap.fill("".join(parts), COLUMNS, break_on_hyphens=False).replace(_GLUE, " ")


def formula_lines(text: str) -> str:
    """Indented, and broken before the outermost sign that will do."""
    depths = list(accumulate((character in "([") - (character in ")]") for character in text))
    lines: list[str] = []
    start = 0
    while len(text) - start > (room := COLUMNS - len(_HANGING if lines else _INDENT)):
        spaces = [found for found in _BREAK.finditer(text, start, start + room + 6) if found.start() <= start + room]
        late = [found for found in spaces if found.start() >= start + _LEAST_FILL * room]
        best = min(late, key=lambda found: (not found[1], depths[found.start()], -found.start()), default=None)
        end = best.start() if best else spaces[-1].start() if spaces and spaces[-1].start() > start + 1 else -1
        if (end := end if end > 0 else text.find(" ", start + room)) < 0:
            break
        lines.append(text[start:end])
        start = end + 1
    return _INDENT + f"\n{_HANGING}".join([*lines, text[start:]])
