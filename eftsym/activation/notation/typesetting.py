"""Blank out what only sets a formula's type: fonts, spaces, alignment and idle braces. Every position stays."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from eftsym.activation.notation import functions, spellings
from eftsym.activation.notation.faults import Fault

_FONT = (
    r"\\(?:operatorname\*?|math(?:rm|it|sf|tt|op|bf|cal|rel|bin)|text(?:rm|it|sf|tt|bf|sc|up|normal)?"
    r"|[mh]box|boxed|bm|boldsymbol|emph)(?![A-Za-z])"
)
_ALIGNED = r"(?:align(?:ed)?|split|gather(?:ed)?|multline|eqnarray|equation|displaymath)\*?"
_EQUALS = (
    r"\\(?:stackrel|overset)\s*\{(?:[^{}]|\{[^{}]*\})*\}\s*(?:\{\s*=\s*\}|=)"
    r"|\\(?:doteq(?:dot)?|[cC]oloneqq?|equiv|triangleq|defeq|eqdef)(?![A-Za-z])|[≐≔≡≜≝]"
)
_NAME = r"\\?[^\W\d]\w*(?:_\{[^{}]*\})?"
_RELATION = r"[=<>≤≥≈∈]|\\(?:[lg]eq?(?:slant)?|[lg]t|neq?|in)(?![A-Za-z])"
_QUAD = r"\\q?quad(?![A-Za-z])"

# Each row: what to find, and what stands in its place.
_BEFORE_BRACES = (
    (r"\#.*|</?math\b[^<>]*>|<br\s*/?>|:math:|\.\. math::|\$|`", ""),
    (r"\\(?:label|tag\*?|hspace\*?|[hv]?phantom|color)\s*\{[^{}]*\}|\\[,;:!> ()\[\]]", ""),
    (rf"(?:{_QUAD}|[,.](?=\s))\s*\([0-9]+(?:\.[0-9]+)?\)\s*$", ""),
    (_EQUALS, "="),
    (r"\\(?:approx|simeq)(?![A-Za-z])|≃", "≈"),
)
_AFTER_BRACES = (
    (rf"{_QUAD}(?=\s*(?:-?[0-9.]+|\|?{_NAME}\|?)\s*(?:{_RELATION}|,))", ","),
    (rf"{_QUAD}|\\(?:(?:display|text|script)style|nonumber|notag|rm|sf|tt|it|bf)(?![A-Za-z])", ""),
    (r",(?=\s*,)", ""),
)

_PART = re.compile(
    rf"(?P<indicator>{spellings.INDICATOR})|(?P<font>{_FONT}\s*\{{)|\\(?P<edge>begin|end)\s*\{{(?P<environment>[a-zA-Z]+\*?)\}}"
    r"|\\\\(?:\[[0-9.]+[a-z]{2}\])?|\\[A-Za-z]+|\\.|\S"
)
_FRACTION = re.compile(r"\\(?:[dtcs]|nice)?frac")
_IDLE_CONTENT = re.compile(
    rf"\s*(?:{spellings.INDICATOR}|{_FONT}\s*\{{[^{{}}]*\}}|\\begin\{{(?:array|matrix|{_ALIGNED})\}}[\s\S]*\\end\{{\w+\*?\}}"
    r"|\\(?:rm|sf|tt|it|bf)\b[^{}]*|=|,|otherwise|others|else)?\s*"
)
_CONTINUES = re.compile(r"[\s&{}]*(?:[-+=≈]|\\end\b|\\(?:cdot|times)\b)")
_COMMAND = re.compile(r"\\\\|\\(?:begin|end)\{\w+\}(?:\{[lcr]+\})?|\\([A-Za-z]+)")
_ROW_OR_TAB = re.compile(r"&|\\\\.*")


def flattened(text: str) -> str:
    r"""The same formula, without its typesetting.

    >>> " ".join(flattened(r"{\displaystyle g(x)\doteq \text{low\_slope}\,x}").split())
    'g(x)= low_slope x'
    """
    text = spellings.plain(text)
    if number := re.search(r"(?<=[)}x0-9])(?: {2,}|\t)(\([0-9]+\))\s*$", text):
        raise Fault(
            "ambiguous", "This may be a factor or the equation's number; write '*' or delete it.", number.start(1)
        )
    text = re.sub(r"(?<![\w.])([0-9]+)\{,\}([0-9]+)", _with_decimal_point, text)
    if "\\" in text:
        text = re.sub(r"(?<![\w\\])[\w\\]*\\_", _unescaped, _without_echoes(text).replace("~", " "))
    text = _replaced(text, _BEFORE_BRACES)
    return _replaced(blanked(text, *_idle_spans(text)), _AFTER_BRACES)


def blanked(text: str, *spans: tuple[int, int] | tuple[int, int, str]) -> str:
    """`text` with blanks over each span, after the span's own text where it has one."""
    characters = list(text)
    for start, end, *kept in spans:
        characters[start:end] = "".join(kept).ljust(end - start)
    return "".join(characters)


def _with_decimal_point(match: re.Match[str]) -> str:
    """`{,}` is LaTeX's comma inside a number: the decimal one, or the one between thousands."""
    if len(match[2]) == 3 and int(match[1][0]):
        message = "This comma may mark decimals or thousands; write a point, or no comma."
        raise Fault("ambiguous", message, match.end(1))
    return f"{match[1]}.{match[2]}".rjust(len(match[0]))


def _unescaped(match: re.Match[str]) -> str:
    return match[0].replace("\\_", "_").rjust(len(match[0]))


def _replaced(text: str, rules: tuple[tuple[str, str], ...]) -> str:
    for pattern, kept in rules:
        # A row's end comes first, so that `\\,` is not taken for a space.
        matches = re.finditer(rf"\\\\|({pattern})", text)
        text = blanked(text, *((*match.span(), kept) for match in matches if match[1]))
    return text


@dataclass
class _Group:
    """A pair of braces or an environment. `arguments` is how many of a command's arguments start with this one."""

    opening: re.Match[str]
    arguments: int
    is_layout: bool = False
    has_equals: bool = False


def _idle_spans(text: str) -> Iterator[tuple[int, int] | tuple[int, int, str]]:
    groups: list[_Group] = []
    awaited, is_braced = 0, False
    for part in _PART.finditer(text):
        arguments, awaited = awaited, 0
        if part["font"] or part[0] == "{":
            groups.append(_Group(part, arguments))
        elif part["edge"] == "begin":
            groups.append(_Group(part, 0, bool(re.fullmatch(_ALIGNED, part["environment"])) and not is_braced))
        elif groups and (part["edge"] or part[0] == "}"):
            group = groups.pop()
            awaited = max(group.arguments - 1, 0)
            yield from _idle_ends(text, group, part)
        elif groups and groups[-1].is_layout and _ROW_OR_TAB.fullmatch(part[0]):
            yield (*part.span(), "" if part[0] == "&" or _CONTINUES.match(text, part.end()) else ",")
        elif part[0] in ("=", "≈"):
            for group in takewhile(lambda group: not group.arguments, reversed(groups)):
                group.has_equals = True
        else:
            awaited = 2 if _FRACTION.fullmatch(part[0]) else int(part[0] in ("^", "_", "\\sqrt", "]"))
        is_braced = part[0] in ("\\{", "\\lbrace") or (is_braced and part[0] == "{")


def _idle_ends(text: str, group: _Group, closing: re.Match[str]) -> list[tuple[int, int]]:
    opening = group.opening
    if bool(opening["edge"]) != bool(closing["edge"]):
        return []
    if opening["edge"]:
        is_idle = group.is_layout
    elif group.arguments:
        return [(opening.start(), opening.end() - 1)]
    else:
        content = text[opening.end() : closing.start()]
        is_definition = group.has_equals and "\\displaystyle" in content[:20]
        is_whole = not text[: opening.start()].strip() and not text[closing.end() :].strip(" \n.,")
        is_idle = bool(opening["font"] or is_definition or is_whole or _IDLE_CONTENT.fullmatch(content))
    return [opening.span(), closing.span()] if is_idle else []


def _without_echoes(text: str) -> str:
    r"""A formula copied from Wikipedia comes twice, as in `sin x{\displaystyle \sin x}`, perhaps with a footnote."""
    previous_end = 0
    for opening in re.finditer(r"\{\\(?:display|text)style", text):
        if opening.start() < previous_end:
            continue
        end = _group_end(text, opening.start())
        printed = sorted(filter(str.isalnum, _COMMAND.sub(_printed, text[opening.start() : end])))
        letters = [index for index in range(previous_end, opening.start()) if text[index].isalnum()][-len(printed) :]
        if letters and sorted(text[index] for index in letters) == printed:
            start = previous_end + len(text[previous_end : letters[0]].rstrip(" {([|-"))
            text = blanked(text, (start, opening.start()))
        if footnote := re.compile(r"(?:\s*\[[0-9]+\])+").match(text, end):
            text = blanked(text, footnote.span())
        previous_end = end
    return text


def _group_end(text: str, start: int) -> int:
    depth = 0
    for brace in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.end()
    return len(text)


def _printed(command: re.Match[str]) -> str:
    name = command[1] or ""
    letter = next((letter for letter, spelt in spellings.GREEK.items() if spelt == name.removeprefix("var")), "")
    return letter or (name if name != "sqrt" and functions.find(name) else "")
