"""The plain text of reports as Matplotlib's mathtext. A user's text stays text: it can open no formula."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from eftsym.core.errors import EftsymError
from eftsym.network.names import NAMES

_LONGEST = 400
"""Characters. No line of a figure holds more, and measuring them is slow."""

_NOTATION = {
    r"\bC_([WbR])\b": r"C_\1",
    r"\bΓb\b": r"\\Gamma_b",
    "χ∥": r"\\chi_\\parallel",
    "χ⊥": r"\\chi_\\perp",
    r"\bS\^(\d+|∞)": r"S^{\1}",
    r"\bkmax\b": r"k_\\mathrm{max}",
    r"\bx(\d)\b": r"x_\1",
    r"\b(\d(?:\.\d+)?)e\+?(-?)0*(\d+)\b": r"\1{\\times}10^{\2\3}",
    r"\b([A-Za-z](?= = |\()|[fx]\b|[α-ω])": r"\1",
    r"\|f\|": r"|\\,f\\,|",
}
_ANY_NOTATION = re.compile("|".join(_NOTATION))
_ROOTS = re.compile(r" \(√C_[Wb] = [^()]*\)")
_FUNCTIONS = "operatorname|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|exp|log|ln|max|min"
_BEFORE_FUNCTION = re.compile(rf"(?<=[\w)}}|]) (?=\\(?:{_FUNCTIONS})\b)")
_ACTIVATION, _NETWORK = "σ(x) = ", "in "


def literal(text: str) -> str:
    r"""Mathtext that shows these very characters, on one line.

    >>> print(literal("$a_1$"))
    \$a_1\$
    """
    printable = "".join(each if each.isprintable() else " " for each in text)
    # A backslash could escape the dollar sign after it, so a sign of the same look stands for it.
    return printable.replace("\\", "\N{SET MINUS}").replace("$", r"\$")


def typeset(text: str) -> str:
    r"""The same, with the symbols of our reports as mathematics.

    >>> print(typeset("C_W = 2, on S^2"))
    $C_W$ = 2, on $S^{2}$
    """
    parts, done = [], 0
    for found in _ANY_NOTATION.finditer(text):
        own = ((re.compile(pattern).match(text, found.start()), latex) for pattern, latex in _NOTATION.items())
        formula = next(match.expand(latex) for match, latex in own if match)
        parts += [literal(text[done : found.start()]), f"${formula}$"]
        done = found.end()
    return "".join([*parts, literal(text[done:])])


def shortened(text: str, room: float, marked: Callable[[str], str] = literal) -> str:
    """`marked(text)`, with the end of the text cut off if it is wider than `room` inches."""
    from eftsym.render.journal import inches  # Slow to load.

    kept = min(len(text), _LONGEST)
    while (width := inches(line := marked(text[:kept]) + "…" * (kept < len(text)))) > room and kept:
        kept = min(kept - 1, int(kept * room / width))
    return line


def title_lines(title: str, room: float) -> list[str]:
    """A report's title, such as "σ(x) = tanh(x), C_W = 2, in dense(), act()", broken between its clauses."""
    from eftsym.render.journal import packed  # Slow to load.

    *clauses, last = (_clause(each, room - 0.1) for each in _clauses(_ROOTS.sub("", title)))
    return packed([*(f"{each}," for each in clauses), last], room)


def _clauses(title: str) -> Iterator[str]:
    """Commas within brackets divide nothing. Neither do those of a network, which comes last or is in brackets."""
    start, depth = 0, 0
    for mark in re.finditer(r"[][()]|[,;] ", title):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if not depth and len(mark[0]) > 1:
            if title.startswith(_NETWORK, start) and not title.startswith("on ", mark.end()):
                continue
            yield title[start : mark.start()]
            start = mark.end()
    yield title[start:]


def _clause(text: str, room: float) -> str:
    if text.startswith(_ACTIVATION):
        return _activation(text.removeprefix(_ACTIVATION), room)
    if text.startswith(_NETWORK):
        return shortened(
            next((_NETWORK + name for name, each in NAMES.items() if text == _NETWORK + each.text), text), room
        )
    return shortened(text, room, typeset)


def _activation(text: str, room: float) -> str:
    """Its name and formula, or the one that fits; and else the start of its text."""
    name, formula = _name_and_formula(text)
    choices = [f"{name}: {formula}" if name and formula else None, name, formula]
    plain = shortened(text, room, lambda kept: rf"$\sigma(x)$ = {literal(kept)}")
    return next((each for each in choices if each and _fits(each, room)), plain)


def activation_label(text: str, room: float) -> str:
    """For a legend. `text` is a name, or a formula as it was typed."""
    name, formula = _name_and_formula(text)
    label = (name or literal(text)) if text.isidentifier() else formula
    return label if label and _fits(label, room) else shortened(text, room)


@lru_cache(maxsize=32)
def _name_and_formula(text: str) -> tuple[str | None, str | None]:
    from eftsym.render.activation_names import printed  # Slow to load.

    if len(text) <= _LONGEST:
        with suppress(EftsymError), warnings.catch_warnings(action="ignore"):  # The first reading gave any warning.
            shown = printed(text, one_line=True)
            says_name = shown.text == f"{shown.name}({shown.variable.text})"
            return None if says_name else shown.name, f"${_spaced(shown.equation)}$"
    return None, None


def _spaced(latex: str) -> str:
    """Mathtext sets a factor against the name of a function, and bars against a letter, where TeX leaves room."""
    return re.sub(r"\|(\w)\|", r"|\\,\1\\,|", _BEFORE_FUNCTION.sub(r"\\,", latex))


def _fits(mathtext: str, room: float) -> bool:
    from eftsym.render.journal import inches  # Slow to load.

    with suppress(ValueError, RecursionError):
        return inches(mathtext) <= room
    return False
