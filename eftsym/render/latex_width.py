"""How wide TeX will set a formula, in em. The estimate errs on the wide side."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")
_STACKED = re.compile(r"_(?:\{[^{}]{1,2}\}|\w)(?=\^)")
_CASES = re.compile(r"\\begin\{cases\} ((?:(?!\\begin).)*?) \\end\{cases\}")
_SCRIPT_SCALE = 0.8
_INVISIBLE = (
    "mathit",
    "mathrm",
    "mathbf",
    "mathbb",
    "operatorname",
    "text",
    "tilde",
    "hat",
    "bar",
    "dot",
    "begin",
    "end",
)
_WIDTHS = (
    dict.fromkeys("+-", 1.23)
    | dict.fromkeys(("=", "<", ">", r"\approx", r"\sim", r"\neq", r"\leq", r"\geq", r"\times"), 1.34)
    | dict.fromkeys("0123456789/", 0.5)
    | dict.fromkeys("()[]|,;.'", 0.4)
    | dict.fromkeys("mwMW", 1.0)
    | dict.fromkeys("DHKNX", 0.92)
    | dict.fromkeys((r"\left", r"\right", r"\biggl", r"\biggr"), 0.5)
    | dict.fromkeys((r"\bigl", r"\bigr"), 0.1)
    | dict.fromkeys((r"\sin", r"\cos", r"\tan", r"\exp", r"\ln"), 1.8)
    | dict.fromkeys((r"\sinh", r"\cosh", r"\tanh", r"\max", r"\min"), 2.3)
    | dict.fromkeys((r"\arcsin", r"\arccos", r"\arctan"), 3.1)
    | {rf"\{name}": 0.0 for name in _INVISIBLE}
    | {r"\sqrt": 1.0, r"\infty": 1.0, r"\quad": 1.0, r"\qquad": 2.0, r"\,": 0.17}
)


def width(latex: str) -> float:
    if cases := _CASES.search(latex):
        columns = zip(*(row.split(" & ", 1) for row in cases[1].split(r" \\ ")), strict=True)
        around = width(latex[: cases.start()] + latex[cases.end() :])
        return around + 2.2 + sum(max(map(width, column)) for column in columns)
    tokens = iter(_TOKEN.findall(_STACKED.sub("_{}", latex)))
    return sum(_item(token, tokens) for token in tokens)


def fits(latex: str, room: float) -> bool:
    return len(latex) < 30 * room and width(latex) <= room


def _item(token: str, rest: Iterator[str]) -> float:
    if token == "{":
        return sum(_item(inner, rest) for inner in iter(rest.__next__, "}"))
    if token in ("^", "_"):
        return _SCRIPT_SCALE * _item(next(rest), rest) + 0.06
    if token == r"\frac":
        return max(_item(next(rest), rest), _item(next(rest), rest)) + 0.3
    return _WIDTHS.get(token, 0.55 if token.islower() and len(token) == 1 else 0.8)
