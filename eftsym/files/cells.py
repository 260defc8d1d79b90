"""The cells of a line of text, and the numbers in them, as different programs and countries write them."""

import csv
import re
from functools import cache

SPACES = " "
"""The delimiter that stands for any run of white space."""

_WHOLE_DIGITS = 100
_SIGNS = "−–‐‑－"
_GROUPERS = " \u00a0\u202f\u2009'’"
# As Python, R and spreadsheets in a few languages write them.
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "falsch", "faux", "falso"), 0.0),
}
_NOT_FINITE = re.compile(
    r"[-+]?(?:nan|inf|infinity|∞)|n/?a|null|none|<na>|\?|-+|#(?:n/?[ad]|nv|\S+[!?]|#{2,})", re.IGNORECASE
)


def split(line: str, delimiter: str, keep: int = 0) -> list[str]:
    """Without quotes, and without the empty cells at the end, other than among the first `keep`."""
    if '"' in line:
        text = " ".join(line.split()) if delimiter == SPACES else line
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(None if delimiter == SPACES else delimiter)
    while len(cells) > keep and not cells[-1].strip():
        cells.pop()
    return cells


def with_plain_signs(text: str) -> str:
    for sign in _SIGNS:
        text = text.replace(sign, "-")
    return text


def boolean(cell: str) -> float | None:
    return _BOOLEANS.get(cell.strip().lower())


def number(cell: str, decimal: str) -> float | None:
    """What `cell` says where `decimal` is the decimal mark, or None if it is no number."""
    match = _grammar(decimal).fullmatch(with_plain_signs(cell).strip().strip("='\"\u200b"))
    if not match:
        return boolean(cell)
    whole = match["whole"].replace(match["grouper"], "") if match["grouper"] else match["whole"]
    return float(f"{match['sign']}{whole}.{match['fraction'] or ''}e{match['exponent'] or 0}")


def is_boolean(cell: str) -> bool:
    return boolean(cell) is not None


def is_not_finite(cell: str) -> bool:
    """Whether `cell` is a usual way to write an infinite or missing value."""
    return bool(_NOT_FINITE.fullmatch(with_plain_signs(cell).strip()))


def is_value(cell: str) -> bool:
    """Whether `cell` belongs among data and not among titles."""
    return number(cell, ".") is not None or number(cell, ",") is not None or is_not_finite(cell)


def is_whole(cell: str) -> bool:
    """Whether `cell` is written as an integer. Among floats, pandas writes 2 as 2.0."""
    return cell.removeprefix("-").removeprefix("+").isdecimal() and len(cell) < _WHOLE_DIGITS


@cache
def _grammar(decimal: str) -> re.Pattern[str]:
    groupers = _GROUPERS + ("," if decimal == "." else ".")
    grouped = rf"[1-9]\d{{0,2}}(?P<grouper>[{groupers}])\d{{3}}(?:(?P=grouper)\d{{3}})*(?!.*[ed])"
    fraction = r"\.(?P<fraction>\d*)" if decimal == "." else r",(?P<fraction>\d+)"
    return re.compile(
        rf"(?P<sign>[-+]?)(?=[{decimal}]?\d)(?P<whole>{grouped}|\d*)(?:{fraction})?(?:[ed](?P<exponent>[-+]?\d+))?",
        re.IGNORECASE,
    )
