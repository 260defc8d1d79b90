"""Take off what surrounds an expression: `f(x) =`, `x ->`, and `where a = 2`."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from lark import Token

from eftsym.activation.notation import clauses, remarks, spellings, typesetting
from eftsym.activation.notation.brackets import (
    as_cases,
    as_fraction,
    closing,
    is_list_of_cases,
    kinds,
    outermost,
    shape,
    split_at,
)
from eftsym.activation.notation.faults import Fault

_HEADER = re.compile(r"\s*[^=()\s][^=()]{0,60}\(([^()=]*)\)\s*:?[=≈]")
_NAME = r"[^\W\d_][\w-]+\+*(?: [^\W\d_][\w-]*)?"
_NAMED_HEADER = re.compile(
    rf"\s*(?P<name>{_NAME})\s*(?:_\s*(?:\{{[^{{}}]*\}}|\\?[A-Za-z]+)\s*)?(?:\\left)?"
    r"(?!(?:\([^()=]*[,;]|\()\s*[0-9])\([^()=+*/^-]*(?:=[^()=]+)*\)\s*(?:&\s*)?:?[=≈](?!=)"
)
_ASSIGNED = re.compile(
    r"(?:^|[,;(:&\n{]|\b(?:where|with|and|if|for)\b)[ \t]*(?:\\displaystyle\s*)?\\?([^\W\d]\w*)\s*=(?!=)"
)


@dataclass
class Statement:
    """`sides` are those of an equation, without the name that it defines; most texts have one.

    `defaults` give way to the caller's values, and `remarked` are those of them that a remark sets. `steps` are
    assignments on the way to the result, and `conditions` are a remark's.
    """

    sides: list[list[Token]] = field(default_factory=list)
    variable: str | None = None
    defaults: list[tuple[str, list[Token]]] = field(default_factory=list)
    remarked: list[Token] = field(default_factory=list)
    steps: list[tuple[str, list[Token]]] = field(default_factory=list)
    conditions: list[list[Token]] = field(default_factory=list)

    def lines(self) -> list[list[Token]]:
        return [*self.sides, *(line for _, line in (*self.steps, *self.defaults))]

    def written(self) -> set[str]:
        return names_in(self.lines())


def names_in(lines: Iterable[list[Token]]) -> set[str]:
    return {token.value for line in lines for token in line if token.type == "NAME"}


def bare(text: str) -> str:
    """`text` without its typesetting and its prose. Every position stays."""
    return _with_one_header(remarks.without_prose(typesetting.flattened(text)))


def _with_one_header(text: str) -> str:
    """`f(x) = x if x > 0, f(x) = 0 otherwise` is one list of cases."""
    if not (header := re.match(r"\s*(\w+\(\w\))\s*=(?=.*\b(?:if|for)\b)", text)):
        return text
    repeats = re.compile(rf"(?:[,;]\s*|\s){re.escape(header[1])}\s*=(?=.*\b(?:if|for|otherwise)\b)")
    return typesetting.blanked(text, *((*repeat.span(), ",") for repeat in repeats.finditer(text, header.end())))


def declared_names(text: str) -> set[str]:
    """The names that a header or an assignment introduces. The scanner needs them before there are tokens."""
    header = _HEADER.match(text)
    listed = re.split("[,;]", header[1]) if header else []
    names = [re.split("[:=]|\\\\right", item)[0] for item in listed] + _ASSIGNED.findall(text)
    return {name for name in map(spellings.parameter_name, names) if name.isidentifier()}


def defined_name(text: str) -> str | None:
    """The name that a paper gives its activation, as in `GoLU(x) = …`. A single letter does not count."""
    header = _NAMED_HEADER.match(typesetting.flattened(text))
    return header["name"] if header else None


def without_name(text: str) -> str:
    """With `f` for that name, which the scanner need not know. Every position stays."""
    if not (header := _NAMED_HEADER.match(text)):
        return text
    start, end = header.span("name")
    return text[:start] + "f".rjust(end - start) + text[end:]


def split(tokens: list[Token], declared: Collection[str] = ()) -> Statement:
    while tokens and tokens[-1].type in ("STOP", "COMMA", "SEMICOLON", "ROW"):
        tokens = tokens[:-1]
    tokens, remark = clauses.take_remark(tokens)
    statement = Statement(remarked=[name for name, _ in remark.values], conditions=remark.conditions)
    statement.defaults = [(name.value, value) for name, value in remark.values]
    tokens = _take_header(statement, tokens[:-1] if kinds(tokens[-1:]) == ["STOP"] else tokens)
    if not is_list_of_cases(tokens):
        *steps, tokens = [line for line in split_at(tokens, ("SEMICOLON",)) if line] or [[]]
        for step in steps:
            if kinds(step[:2]) != ["NAME", "EQUALS"]:
                raise Fault("syntax", "Expected one formula; only assignments may come before it.", step[0])
            statement.steps.append((step[0].value, step[2:]))
    sides = _take_left_sides(statement, tokens, declared)
    for name in statement.remarked:
        if name.value in (statement.variable, "x"):
            raise Fault("syntax", f"{name.value} is the variable, so it cannot be given a value.", name)
    statement.sides = [as_cases(side) if is_list_of_cases(side) else as_fraction(side) for side in sides]
    return statement


def _take_header(statement: Statement, tokens: list[Token]) -> list[Token]:
    if kinds(tokens[:4]) == ["NAME", "COLON", "NAME", "ARROW"]:
        tokens = tokens[2:]
    if kinds(tokens[:2]) == ["NAME", "ARROW"]:
        statement.variable = tokens[0].value
        return tokens[2:]
    return tokens


def _take_left_sides(statement: Statement, tokens: list[Token], declared: Collection[str]) -> list[list[Token]]:
    """The sides of an equation that are formulas. An integral or a probability beside them is left out."""
    sides = split_at(tokens, ("EQUALS",))
    has_name = len(sides) > 1 and _is_name(sides[0])
    if has_name:
        _take_signature(statement, sides.pop(0))
    while len(sides) > 1 and statement.variable is None and shape(sides[0]) == ["NAME", "OPEN"] and _is_name(sides[0]):
        _take_signature(statement, sides.pop(0))  # As in `y = f(z) = …`.
    readable = [side for side in sides if _is_readable(side, sides, declared) or (side is sides[0] and not has_name)]
    return readable or sides


def _is_name(tokens: list[Token]) -> bool:
    """As `y`, `tanh(x)` and `f(x; a=1)` are, and `max(0, x)`, `x σ(x)` and `e^x` are not."""
    found = shape(tokens)
    if found[:1] not in (["NAME"], ["FUNCTION"], ["CONSTANT"]) and found != ["FOREIGN", "OPEN"]:
        return False
    if {"SIGN", "TIMES", "POSITIVE_PART"}.intersection(found):
        return False
    if "OPEN" in found and found[-2:] in (["WITH", "NAME"], ["COMMA", "NAME"]):  # A remark that was not understood.
        return False
    if "FUNCTION" in found[1:] and tokens[0].value in ("x", "z"):
        return False
    return all(map(_is_parameter, _listed(tokens)))


def _listed(name: list[Token]) -> list[list[Token]]:
    """The items in the last bracket of a name."""
    start = list(outermost(name))[-1][0]
    inside = name[start + 1 : -1] if name[start].value in ("(", "[") else []
    return [item for item in split_at(inside, ("COMMA", "SEMICOLON")) if item]


def _is_readable(side: list[Token], sides: list[list[Token]], declared: Collection[str]) -> bool:
    """It has no unknown notation, and calls no function of its own, as `x P(X < x)` and `x g(x)` do."""
    known = {*declared, *names_in(other for other in sides if other is not side)}
    for index, (token, following) in enumerate(pairwise(side), 1):
        is_called = token.type == "NAME" and token.value not in known and following.type == "OPEN"
        if is_called and set(kinds(side[index + 1 : closing(side, index)])) <= {"NAME", "RELATION", "COMMA"}:
            return False
    return "FOREIGN" not in kinds(side)


def _is_parameter(item: list[Token]) -> bool:
    return item[0].type == "KEYWORD" or (item[0].type == "NAME" and kinds(item[1:2]) in ([], ["COLON"], ["EQUALS"]))


def _take_signature(statement: Statement, name: list[Token]) -> None:
    """The first name is the variable, unless x is among the names; the others may have defaults."""
    items = _listed(name)
    for item in items:
        default = [item[1:]] if item[0].type == "KEYWORD" else split_at(item, ("EQUALS",))[1:]
        statement.defaults += [(item[0].value, value) for value in default]
    names = [item[0].value for item in items]
    statement.variable = "x" if "x" in names else next(iter(names), statement.variable)
