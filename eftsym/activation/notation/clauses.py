"""The clauses that follow a formula: values, definitions of functions, and conditions on parameters."""

from dataclasses import dataclass, field

from lark import Token

from eftsym.activation.notation.brackets import (
    closing,
    is_called,
    is_condition,
    is_list_of_cases,
    kinds,
    outermost,
    retyped,
    shape,
    split_at,
)
from eftsym.activation.notation.faults import Fault, quoted
from eftsym.core import limits

_SEPARATORS = ("COMMA", "SEMICOLON", "WITH", "AND")
_HEADS = ("NAME", "FUNCTION", "FOREIGN")


@dataclass
class Remark:
    values: list[tuple[Token, list[Token]]] = field(default_factory=list)
    definitions: list[list[Token]] = field(default_factory=list)
    conditions: list[list[Token]] = field(default_factory=list)


def take_remark(tokens: list[Token]) -> tuple[list[Token], Remark]:
    """The formula, with the remark's functions written out, and the rest of the remark."""
    marked = _with_separators(tokens)
    level = list(outermost(marked))
    start = max((index for index, token in level if token.type == "COLON"), default=0)
    has_steps = kinds(tokens[:2]) == ["NAME", "EQUALS"]
    for index, token in level:
        if index <= start or token.type not in _SEPARATORS or (token.type == "SEMICOLON" and has_steps):
            continue
        if token.value == "∧":  # It may be the minimum, as in `x ∧ a, a > 0`.
            continue
        first = split_at(marked[index + 1 :], _SEPARATORS)[0]
        if is_condition(first) and (token.type == "AND" or is_list_of_cases(tokens[: index + 1 + len(first)])):
            continue
        if (remark := _remark(marked[index:])) is not None:
            return _written_out(tokens[:index], remark), remark
    return tokens, Remark()


def _with_separators(tokens: list[Token]) -> list[Token]:
    """`where` introduces a remark unless it is called, and `for` does unless it lists cases."""
    marked, tests = list(tokens), sum(kind in ("IF", "ELSE") for kind in shape(tokens))
    for index, token in outermost(tokens):
        if (token.value.lower() == "where" and not is_called(tokens, index)) or (token.value == "for" and tests == 1):
            marked[index] = retyped(token, "WITH")
    return marked


def _remark(tokens: list[Token]) -> Remark | None:
    remark, clauses = Remark(), [clause for clause in split_at(tokens, _SEPARATORS) if clause]
    for index, clause in enumerate(clauses):
        found = shape(clause)
        if found[:2] == ["NAME", "EQUALS"]:
            _add_values(remark, clause)
        elif found[0] in _HEADS and _defines(clause):
            remark.definitions.append(clause)
        elif is_condition(clause):
            remark.conditions += [] if "FOREIGN" in kinds(clause) else [clause]
        elif remark.values and "NUMBER" in found and set(found) <= {"NUMBER", "SIGN", "TIMES", "OR"}:
            raise Fault("syntax", "Give each parameter one value. Decimals take a point, not a comma.", clause[0])
        elif found != ["NAME"] or not (any(map(is_condition, clauses[index:])) or tokens[-2].value == "for"):
            return None  # A lone name passes only in `a, b > 0` and `for all x`.
    return remark


def _add_values(remark: Remark, clause: list[Token]) -> None:
    """`a = b = 1` sets both, `s = 1/√2 ≈ 0.7` is exact, and `a = 0.1 > 0` is a value with its condition."""
    end = next((index for index, token in outermost(clause) if index > 1 and token.value == "≈"), len(clause))
    *names, value = split_at(clause[:end], ("EQUALS",))
    if is_condition(value) and "NAME" not in kinds(value):
        remark.conditions.append(value)
        value = split_at(value, ("RELATION", "IN"))[0]
    for name in names:
        if kinds(name) != ["NAME"] or ("OR" in shape(value) and "NAME" not in kinds(value)):
            raise Fault("syntax", "Give this parameter one value.", clause[0])
        if any(name[0] == other for other, _ in remark.values):
            raise Fault("syntax", f"{quoted(name[0])} is given twice.", name[0])
        remark.values.append((name[0], value))


def _written_out(tokens: list[Token], remark: Remark) -> list[Token]:
    while remark.definitions:
        definition = remark.definitions.pop(0)
        head = definition[0]
        lines = [tokens, *(value for _, value in remark.values), *remark.definitions]
        # The first token of `g(x) = …` defines g, and is no use of it.
        if not any(token.value == head.value for line in lines for token in line[line is tokens and _defines(line) :]):
            raise Fault("syntax", "Expected one formula; this one is not used in the first.", head)
        tokens = _substituted(tokens, definition)
        remark.values = [(name, _substituted(value, definition)) for name, value in remark.values]
        remark.definitions = [_substituted(other, definition) for other in remark.definitions]
    return tokens


def _defines(tokens: list[Token]) -> bool:
    return shape(tokens)[1:3] == ["OPEN", "EQUALS"]


def _substituted(tokens: list[Token], definition: list[Token]) -> list[Token]:
    """`tokens` with the definition's right side for each call of it."""
    head, end = definition[0], closing(definition, 1)
    names, body = split_at(definition[2:end], ("COMMA", "SEMICOLON")), definition[end + 2 :]
    result, index = tokens[: int(_defines(tokens))], int(_defines(tokens))
    while index < len(tokens):
        if (tokens[index].type, tokens[index].value) != (head.type, head.value):
            result.append(tokens[index])
            index += 1
            continue
        end = closing(tokens, index + 1)
        arguments = split_at(_substituted(tokens[index + 2 : end], definition), ("COMMA", "SEMICOLON"))
        is_call = is_called(tokens, index) and len(arguments) == len(names)
        if not is_call or any(kinds(name) != ["NAME"] for name in names) or head in body:
            raise Fault("syntax", "Expected a call with the arguments that the remark defines.", tokens[index])
        left, right = retyped(tokens[index + 1], "OPEN", "("), retyped(tokens[end], "CLOSE", ")")
        swaps = {name[0].value: [left, *argument, right] for name, argument in zip(names, arguments, strict=True)}
        result.append(left)
        for token in body:
            result += swaps.get(token.value, [token]) if token.type == "NAME" else [token]
            if len(result) > limits.FORMULA_LENGTH:
                raise Fault("too-long", "The formula is too long, with this function written out.", head)
        result.append(right)
        index = end + 1
    return result
