"""Take off what surrounds an expression: `f(x) =`, `lambda x:`, `def … return`, and `where a = 2`."""

import re
from dataclasses import dataclass, field

from lark import Token

from eftsym.activation.notation import spellings
from eftsym.activation.notation.brackets import as_cases, closing, kinds, outermost
from eftsym.activation.notation.faults import Fault

_HEADER = re.compile(r"[\s$]*(?:def\s+\w+\s*\(([^()]*)\)|lambda\s+([^:]*):|[^=()]{1,40}\(([^()=]*)\)\s*:?=)")
_NAME = r"(?!def \w)[^\W\d_][\w-]+(?: [^\W\d_][\w-]*)?"
_FONT = r"\\[a-z]+\*?\s*\{|\{\\(?:rm|sf|tt|it) "
_NAMED_HEADER = re.compile(
    rf"[\s$]*(?:\\\[\s*)?(?P<whole>(?:(?P<font>{_FONT})\s*)?(?P<name>{_NAME})(?(font)\s*\}}))"
    r"(?:_\{[^{}]*\}|_\\[A-Za-z]+)?\s*(?:\\left)?\([^()=]*(?:=[^()=]+)*\)\s*&?\s*:?=(?!=)"
)
_ASSIGNED = re.compile(r"\b([^\W\d]\w*)\s*=(?!=)")


@dataclass
class Statement:
    """`defaults` give way to the caller's values; `steps` are assignments on the way to the body."""

    body: list[Token] = field(default_factory=list)
    variable: str | None = None
    defaults: list[tuple[str, list[Token]]] = field(default_factory=list)
    steps: list[tuple[str, list[Token]]] = field(default_factory=list)


def declared_names(text: str) -> set[str]:
    """The names that a header or an assignment introduces. The scanner needs them before there are tokens."""
    header = _HEADER.match(text)
    listed = re.split("[,;]", header[header.lastindex or 0]) if header else []
    names = [re.split("[:=]|\\\\right", item)[0] for item in listed] + _ASSIGNED.findall(text)
    return {name for name in map(spellings.parameter_name, names) if name.isidentifier() and name != "self"}


def defined_name(text: str) -> str | None:
    """The name that a paper gives its activation, as in `GoLU(x) = …`. A single letter does not count."""
    header = _NAMED_HEADER.match(text)
    return header["name"] if header else None


def without_name(text: str) -> str:
    """With `f` for that name, which the scanner need not know. Every position stays."""
    if not (header := _NAMED_HEADER.match(text)):
        return text
    start, end = header.span("whole")
    return text[:start] + "f".rjust(end - start) + text[end:]


def split(tokens: list[Token]) -> Statement:
    statement = Statement()
    while tokens and tokens[-1].type in ("STOP", "COMMA", "SEMICOLON", "NEWLINE"):
        tokens = tokens[:-1]
    tokens = _take_header(statement, _take_trailing_values(statement, tokens))
    if _is_list_of_cases(tokens):
        statement.body = as_cases(_take_left_side(statement, tokens))
        return statement
    *steps, body = [line for line in _split_at(tokens, ("SEMICOLON", "NEWLINE")) if line] or [[]]
    for step in steps:
        if kinds(step[:2]) != ["NAME", "EQUALS"]:
            raise Fault("syntax", "Expected one formula; only assignments may come before it.", step[0])
        statement.steps.append((step[0].value, step[2:]))
    statement.body = body[1:] if kinds(body[:1]) == ["RETURN"] else _take_left_side(statement, body)
    return statement


def _is_list_of_cases(tokens: list[Token]) -> bool:
    """As in `x if x > 0, 0 otherwise`."""
    shape = [token.type for _, token in outermost(tokens)]
    return "IF" in shape and "ELSE" not in shape[:-1] and bool({"COMMA", "SEMICOLON"}.intersection(shape))


def _split_at(tokens: list[Token], separators: tuple[str, ...]) -> list[list[Token]]:
    cuts = [index for index, token in outermost(tokens) if token.type in separators]
    return [tokens[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def _take_trailing_values(statement: Statement, tokens: list[Token]) -> list[Token]:
    for index, token in reversed(list(outermost(tokens))):
        if token.type in ("COLON", "RETURN"):
            break
        if token.type in ("COMMA", "WITH", "AND") or token.value == "where":
            if kinds(tokens[index + 1 : index + 3]) == ["NAME", "EQUALS"]:
                statement.defaults.append((tokens[index + 1].value, tokens[index + 3 :]))
            elif index + 1 < len(tokens):
                continue
            tokens = tokens[:index]
    return tokens


def _take_header(statement: Statement, tokens: list[Token]) -> list[Token]:
    tokens = tokens[next((index for index, token in enumerate(tokens) if token.type != "NEWLINE"), 0) :]
    colon = next((index for index, token in outermost(tokens) if token.type == "COLON"), None)
    if colon is not None and kinds(tokens[:3]) == ["DEF", "NAME", "OPEN"]:
        _take_signature(statement, tokens[3 : closing(tokens, 2)])
        return tokens[colon + 1 :]
    if kinds(tokens[:2]) == ["NAME", "EQUALS"] and colon is not None and tokens[2].value == "lambda":
        return _take_header(statement, tokens[2:])
    if colon is not None and tokens[0].value == "lambda":
        _take_signature(statement, tokens[1:colon])
        return tokens[colon + 1 :]
    if kinds(tokens[:2]) == ["NAME", "ARROW"]:
        statement.variable = tokens[0].value
        return tokens[2:]
    return tokens


def _take_left_side(statement: Statement, tokens: list[Token]) -> list[Token]:
    left, *rights = _split_at(tokens, ("EQUALS",))
    if not rights:
        return tokens
    if len(rights) > 1:
        raise Fault("syntax", "There are several '='; give one right side.", tokens[len(left) + 1 + len(rights[0])])
    shape = [token.type for _, token in outermost(left)]
    is_named = shape[:1] in (["NAME"], ["FUNCTION"], ["CONSTANT"]) and not {"SIGN", "TIMES"}.intersection(shape)
    if not is_named:
        raise Fault("syntax", "The left side must be a name, as in f(x) = …; compare with '=='.", tokens[len(left)])
    start = list(outermost(left))[-1][0]
    if left[start].value in ("(", "["):
        _take_signature(statement, left[start + 1 : -1])
    return rights[0]


def _take_signature(statement: Statement, tokens: list[Token]) -> None:
    """The first name is the variable, unless x is among the names; the others may have defaults."""
    items = [item for item in _split_at(tokens, ("COMMA", "SEMICOLON")) if item and item[0].value != "self"]
    for item in items:
        after_name = kinds(item[1:2])
        if item[0].type != "KEYWORD" and (item[0].type != "NAME" or after_name not in ([], ["COLON"], ["EQUALS"])):
            raise Fault("syntax", "Expected the name of the variable or of a parameter.", item[0])
        default = [item[1:]] if item[0].type == "KEYWORD" else _split_at(item, ("EQUALS",))[1:]
        statement.defaults += [(item[0].value, value) for value in default]
    names = [item[0].value for item in items]
    statement.variable = "x" if "x" in names else next(iter(names), statement.variable)
