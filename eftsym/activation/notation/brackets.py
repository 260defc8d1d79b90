"""Pair the brackets, and settle the tokens whose meaning depends on the brackets around them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from lark import Token

from eftsym.activation import catalogue
from eftsym.activation.notation import algebra, libraries
from eftsym.activation.notation.faults import Fault
from eftsym.core import limits

OPENERS = ("OPEN", "FENCE", "CASES")

_PARTNERS = {"(": ")", "[": "]", "{": "}", "|": "|", "⌊": "⌋", "⌈": "⌉", "cases": "cases"}
_OPERAND_ENDS = ("NUMBER", "NAME", "CONSTANT", "CLOSE", "POSITIVE_PART")
_OPERAND_STARTS = ("NAME", "CONSTANT", "FUNCTION", "OPEN")
_CASTS = ("float", "double", "to", "type", "type_as", "astype", "clone", "detach", "contiguous")
_BEFORE_KEYWORDS = ("FUNCTION", "METHOD", "NAME", "SUBSCRIPT")
_CASE_SEPARATORS = ("COMMA", "SEMICOLON", "STOP", "COLON", "IF", "ELSE")


def retyped(token: Token, kind: str, value: str | None = None) -> Token:
    return Token.new_borrow_pos(kind, token.value if value is None else value, token)


def closing(tokens: Sequence[Token], start: int) -> int:
    """The index of the bracket that closes the one at `start`, or of the last token if none does."""
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index].type in OPENERS) - (tokens[index].type == "CLOSE")
        if depth <= 0:
            return index
    return len(tokens) - 1


def outermost(tokens: Sequence[Token]) -> Iterator[tuple[int, Token]]:
    """The tokens that stand in no bracket, with their indices. A bracket is represented by its opening."""
    index = 0
    while index < len(tokens):
        yield index, tokens[index]
        index = closing(tokens, index) + 1


def kinds(tokens: Sequence[Token]) -> list[str]:
    return [token.type for token in tokens]


def is_called(tokens: Sequence[Token], index: int) -> bool:
    return kinds(tokens[index + 1 : index + 2]) == ["OPEN"]


def arrange(tokens: list[Token]) -> list[Token]:
    """Tokens as the grammar takes them."""
    return _settle(_pair(tokens), within="")


def split_at(tokens: list[Token], separators: tuple[str, ...]) -> list[list[Token]]:
    cuts = [index for index, token in outermost(tokens) if token.type in separators]
    return [tokens[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def shape(tokens: Sequence[Token]) -> list[str]:
    """The kinds of the tokens that stand in no bracket."""
    return [token.type for _, token in outermost(tokens)]


def is_condition(tokens: list[Token]) -> bool:
    found = set(shape(tokens))
    return bool(found & {"RELATION", "IN"}) and not found & {"IF", "ELSE", "EQUALS", "QUESTION"}


def is_list_of_cases(tokens: list[Token]) -> bool:
    """As in `x if x > 0, 0 otherwise` and `x, x > 0; 0, x <= 0`."""
    parts, found = split_at(tokens, ("COMMA", "SEMICOLON")), shape(tokens)
    if len(parts) > 1 and "IF" in found:
        return "ELSE" not in found[:-1]
    tests = [is_condition(part) or kinds(part) == ["ELSE"] for part in parts]
    return len(parts) > 2 and tests == [False, True] * (len(parts) // 2)


def as_cases(tokens: list[Token]) -> list[Token]:
    """Arranged tokens that list cases in words, as the tokens of a LaTeX `cases`."""
    rows = list(tokens)
    for index, token in outermost(tokens[:-1]):
        if token.type in ("COMMA", "SEMICOLON"):
            following = split_at(tokens[index + 1 :], ("COMMA", "SEMICOLON"))[0]
            if kinds(following[:1]) not in (["IF"], ["ELSE"]) and not is_condition(following):
                rows[index] = retyped(token, "ROW")
    if not rows:
        return rows
    units = _rows([rows[index : closing(rows, index) + 1] for index, _ in outermost(rows)])
    return [retyped(rows[0], "CASES"), *chain(*units), retyped(rows[-1], "CLOSE")]


def _pair(tokens: list[Token]) -> list[Token]:
    paired: list[Token] = []
    unclosed: list[int] = []
    for index, token in enumerate(tokens):
        if token.type == "BAR":
            if paired and paired[-1].type == "OR" and paired[-1].value == "|" and tokens[index - 1].type == "BAR":
                continue
            token = retyped(token, _bar_kind(paired, unclosed, tokens[index:]))
        if token.type in OPENERS:
            unclosed.append(len(paired))
            if len(unclosed) > limits.FORMULA_NESTING:
                raise Fault("too-deep", algebra.too_deep().message, token)
        elif token.type == "CLOSE":
            if not unclosed:
                raise Fault("brackets", "This closing bracket has no opening one.", token)
            _check_partners(paired, unclosed.pop(), token)
        paired.append(token)
    if unclosed:
        raise Fault("brackets", "This bracket is never closed.", paired[unclosed[-1]])
    return paired


def _check_partners(paired: list[Token], start: int, close: Token) -> None:
    before = kinds(paired[max(start - 2, 0) : start])
    is_interval = paired[start].value + close.value in ("[)", "(]") and {"IN", "SUBSCRIPT"}.intersection(before)
    is_rounding = paired[start].value + close.value == "⌊⌉"
    if _PARTNERS[paired[start].value] != close.value and not is_interval and not is_rounding:
        raise Fault("brackets", f"This bracket does not match the unclosed '{paired[start]}' before it.", close)


def _bar_kind(paired: list[Token], unclosed: list[int], rest: list[Token]) -> str:
    """Whether the bar at the head of `rest` opens an absolute value, closes one, or means 'or'."""
    if not paired or paired[-1].type not in _OPERAND_ENDS:
        return "FENCE"
    following = rest[1].type if len(rest) > 1 else ""
    if unclosed and paired[unclosed[-1]].value == "|":
        is_coefficient = "NAME" not in kinds(paired[unclosed[-1] :]) and following in _OPERAND_STARTS
        return "FENCE" if is_coefficient and "BAR" in kinds(rest[1:]) else "CLOSE"
    if "RELATION" in kinds(paired):
        if following == "BAR" and "RELATION" in kinds(rest):
            return "OR"
        if following == "OPEN" and "RELATION" in kinds(rest[: closing(rest, 1)]):
            return "OR"
    if following == "SIGN" and any(token.value == "|" for token in paired):
        raise Fault("ambiguous", "These bars can be paired in two ways; write abs(…).", rest[0])
    return "FENCE"


def _settle(tokens: list[Token], within: str) -> list[Token]:
    """One level of brackets; `within` is the kind of token that stands before its opening."""
    units: list[list[Token]] = []
    for index, token in outermost(tokens):
        if token.type in OPENERS:
            end = closing(tokens, index)
            context = "CASES" if token.type == "CASES" else tokens[index - 1].type if index else "OPEN"
            units.append(_bracket(token, _settle(tokens[index + 1 : end], context), tokens[end], context))
        else:
            units.append([token])
    if within == "CASES":
        units = _rows(units)
    settled: list[list[Token]] = []
    for index, unit in enumerate(units):
        following = [later[0].type for later in units[index + 1 : index + 3]]
        if unit[0].type != "COMMA" or following[:1] != ["ELSE"] or following[1:] in ([], ["STOP"], ["COMMA"], ["WITH"]):
            _append(settled, unit, within)  # The comma of `a if c, else b` is left out.
    return list(chain(*settled))


def _bracket(opening: Token, inner: list[Token], close: Token, context: str) -> list[Token]:
    """Braces also hold `{a \\over b}`, and cases in words."""
    if opening.value == "{" and context != "FUNCTION" and is_list_of_cases(inner):
        inner = as_cases(inner)
    return [opening, *as_fraction(inner), close]


def as_fraction(tokens: list[Token]) -> list[Token]:
    """`a \\over b` divides all that is before it by all that follows."""
    parts = split_at(tokens, ("OVER",))
    if len(parts) != 2 or not all(parts) or {"COMMA", "COLUMN", "RELATION", "IF"}.intersection(shape(tokens)):
        return tokens
    over = tokens[len(parts[0])]
    left, right = retyped(over, "OPEN", "{"), retyped(over, "CLOSE", "}")
    return [retyped(over, "FRACTION"), *(token for part in parts for token in (left, *part, right))]


def _append(units: list[list[Token]], unit: list[Token], within: str) -> None:
    """Add a token or a whole bracket to its level, in the light of the two before it."""
    head, before = unit[0], [earlier[0].type for earlier in units[-2:]]
    if head.type == "EQUALS" and within in _BEFORE_KEYWORDS and before in (["NAME"], ["COMMA", "NAME"]):
        units[-1] = [retyped(units[-1][0], "KEYWORD")]
    elif head.type == "EQUALS" and within == "CASES":
        units.append([retyped(head, "RELATION", "==")])
    elif head.type == "SUBSCRIPT" and before[-1:] == ["INDICATOR"]:
        return
    elif head.type == "OPEN" and before[-1:] == ["METHOD"] and _is_harmless_cast(units, unit):
        units.pop()
    elif head.value == "(" and before[1:] == ["OPEN"] and _takes_argument(units[-2][0], units[-1], unit):
        units.append([retyped(head, "APPLY"), *unit])
    else:
        units.append(unit)


def names_integers(token: Token) -> bool:
    return bool(re.fullmatch(r"(?:.*:)?(?:u?int\d*|long|bool)", token.value))


def _is_harmless_cast(units: list[list[Token]], arguments: list[Token]) -> bool:
    """A cast to whole numbers keeps the value only of a mask."""
    truncates = any(map(names_integers, arguments))
    is_mask = len(units) > 1 and "RELATION" in kinds(units[-2])
    return units[-1][0].value in _CASTS and (is_mask or not truncates)


def _takes_argument(head: Token, first: list[Token], second: list[Token]) -> bool:
    """In `1_{x>0}(x)`, `1_{[0,1]}(2x)` and `nn.ReLU()(x)` the second bracket is no factor."""
    if head.type != "INDICATOR":
        return head.type == "FUNCTION" and _is_layer(head, first)
    is_set = not {"RELATION", "IN"}.intersection(kinds(first))
    return is_set or (first[0].value == "{" and kinds(second) == ["OPEN", "NAME", "CLOSE"])


def _is_layer(function: Token, settings: list[Token]) -> bool:
    """`nn.ELU(0.5)(x)` builds a layer and applies it, whereas `elu(0.5)(x + 1)` is a product."""
    prefix, _, name = function.value.rpartition(":")
    signature = libraries.find(prefix, name)
    is_known_layer = signature and signature.is_layer and signature.ordered[1:]
    if len(settings) == 2 or settings[1].type == "KEYWORD" or is_known_layer:
        return True
    entry = catalogue.find(name)
    takes_settings = entry is not None and (bool(entry.parameters) or ":" in function.value)
    return takes_settings and name[0].isupper() and "NAME" not in kinds(settings)


def _rows(units: list[list[Token]]) -> list[list[Token]]:
    """Reduce whatever stands between a value and its condition, such as `, & if`, to one COLUMN."""
    rows: list[list[Token]] = []
    pending: Token | None = None
    has_column = False
    for unit in units:
        head = unit[0]
        if head.type == "ROW":
            pending, has_column = None, False
            rows.append(unit)
        elif head.type in _CASE_SEPARATORS or head.value == "&":
            pending = head if rows and rows[-1][0].type != "ROW" else None
            if head.type == "ELSE":
                rows += [[retyped(head, "COLUMN")], [retyped(head, "CONSTANT", "True")]]
        else:
            if pending is not None and not (has_column and head.type in ("AND", "OR")):
                rows.append([retyped(pending, "AND" if has_column else "COLUMN")])
            pending, has_column = None, has_column or pending is not None
            rows.append(unit)
    return rows[:-1] if rows and rows[-1][0].type == "ROW" else rows
