"""Blank out the prose of a remark, as in `… with parameter α` or `… where σ is the sigmoid`. Every position stays.

Prose is dropped only where it cannot change the formula. What sets a value or defines a function is left in place.
"""

import re
from collections.abc import Iterator

from eftsym.activation import catalogue
from eftsym.activation.notation import functions, spellings
from eftsym.activation.notation.faults import Fault
from eftsym.activation.notation.typesetting import blanked

_SYMBOL = r"\\?[^\W\d]\w*(?:\s*_\s*\{[^{}]*\})?"
_START = re.compile(r"(?<![.\w\\])(?:[wW]here|[wW]ith)\b(?!\s*\()")
_BRACKETED = re.compile(rf"(?<=\s)\(\s*(?=(?:with|where)\s|{_SYMBOL}\s*[=≈]\s*-?[0-9.]+\s*[,)])[^()]*(\))[\s.]*$")
_SEPARATOR = re.compile(
    r"[,;]|\.(?=\s|$)|(?<![\w\\])(?:[wW]here|[wW]ith|and)\b"
    r"|(?P<opens>[(\[{]|\\begin\b)|(?P<closes>[)\]}]|\\end\b|\\right\.)"
)
_FILLER = re.compile(
    r"(?:[\s{]*(?:the|an?(?=\s+[a-z]{4})|(?:hyper-?)?parameters?|constants?|learnable|trainable|fixed|default|typically"
    r"|usually)\s)*"
)
_DESCRIPTION = re.compile(
    rf"[\s{{]*+(?P<subject>{_SYMBOL})(?:\s*+\(\s*(?:\w|\\cdot|·)\s*\))?[\s}}]*+"
    r"(?:(?<=[\s}])(?P<verb>is|are|denotes?|controls?|determines?|represents?|being)\s(?P<prose>[\s\S]*))?"
)
_VALUE = re.compile(r"\s*+(?:(?:set|equal|fixed) (?:to|at)\s)?(?=[\s{]*+(?:\\displaystyle\s*)?-?[0-9.]+[\s}]*$)")

_ANY_FUNCTION = {"the", "a", "an", "of", "for", "function", "standard", "usual", "activation"}
_DESCRIPTIONS = {
    "sigmoid": {"logistic"},
    "normal_cdf": {"cumulative", "distribution", "cdf", "gaussian", "normal"},
    "erf": {"gauss", "gaussian", "error"},
    "erfc": {"complementary", "gauss", "gaussian", "error"},
    "tanh": {"hyperbolic", "tangent"},
    "heaviside": {"heaviside", "unit"},
    "log": {"natural", "logarithm"},
    "ln": {"natural", "logarithm"},
    "e": {"euler", "s", "number", "base", "natural", "logarithm"},
    "x": {"input", "to", "neuron", "pre", "tensor", "value"},
}
_LETTERS = {"sigma": "sigmoid", "Phi": "normal_cdf", "H": "heaviside", "Theta": "heaviside", "z": "x"}


def without_prose(text: str) -> str:
    r"""The formula and what its remark sets.

    >>> " ".join(without_prose(r"a x σ(bx) with parameter b = 2, where a is learnable and σ is the sigmoid").split())
    'a x σ(bx) with b = 2'
    """
    if bracketed := _BRACKETED.search(text):
        text = blanked(text, (bracketed.start(), bracketed.start() + 1, ","), bracketed.span(1))
    if not (start := _START.search(text)):
        return text
    text = text[: start.start()].rstrip().removesuffix(":").ljust(start.start()) + text[start.start() :]
    for separator, begin, end in _clauses(text, start.start()):
        filler = _FILLER.match(text, begin, end)
        begin = filler.end() if filler else begin
        text = blanked(text, *(word.span() for word in re.compile(r"[a-z-]+").finditer(text, separator.end(), begin)))
        described = _DESCRIPTION.fullmatch(text.replace("\\displaystyle", " " * 13), begin, end)
        if not text[begin:end].strip():
            text = blanked(text, separator.span())
        elif described and described["verb"] and (value := _VALUE.match(text, described.start("prose"), end)):
            text = blanked(text, (described.start("verb"), value.end(), "="))
        elif described:
            _require_harmless(described)
            text = blanked(text, (separator.start(), end))
    return text


def _clauses(text: str, start: int) -> Iterator[tuple[re.Match[str], int, int]]:
    """Each clause's separator, and where the clause begins and ends."""
    separators, depth = [], 0
    for match in _SEPARATOR.finditer(text, start):
        depth += bool(match["opens"]) - bool(match["closes"])
        if depth == 0 and not match["closes"]:
            separators.append(match)
    for separator, end in zip(separators, [*(match.start() for match in separators[1:]), len(text)], strict=True):
        yield separator, separator.end(), end


def _require_harmless(description: re.Match[str]) -> None:
    """A function must be described as what eftsym takes it for, and a parameter as a number without a value."""
    name, prose = spellings.parameter_name(description["subject"]), description["prose"] or ""
    name, words = _LETTERS.get(name, name), re.findall(r"[^\W\d]+", prose.lower())
    function = functions.find(name)
    is_parameter = name not in _DESCRIPTIONS and function is None
    if is_parameter or (name == "sigmoid" and re.search("parameter|constant", prose)):
        names_function = bool(words) and (words[-1] == "function" or catalogue.find(words[-1]))
        is_harmless = not names_function and not re.search(r"[0-9=]", prose)
    else:
        allowed = _ANY_FUNCTION | _DESCRIPTIONS.get(name, set())
        is_named = (word in allowed or (function and functions.find(word) is function) for word in words)
        is_harmless = all(is_named) and not re.search(r"[0-9=]", prose)
    if not is_harmless:
        message = (
            "This remark may change the formula, and is not understood; write it as a = 2 or g(x) = …, or delete it."
        )
        raise Fault("syntax", message, description.start("subject"))
