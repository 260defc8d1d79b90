"""A text to its statement, and a statement to its value: the remark's values first, then the sides of its equation."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter

import sympy
from lark import Token

from eftsym.activation.notation import (
    ambiguity,
    brackets,
    building,
    chains,
    functions,
    parsing,
    ranges,
    scanning,
    statements,
)
from eftsym.activation.notation.faults import Fault, quoted
from eftsym.activation.notation.scope import Scope
from eftsym.activation.notation.statements import Statement, names_in
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x


def statement_of(text: str, given: Collection[str]) -> Statement:
    """`given` are the names that the caller knows as the variable or as parameters."""
    text = statements.without_name(statements.bare(text))
    declared = {*given, *statements.declared_names(text)}
    if functions.find(text.strip()):  # `threshold` has a parameter of its own name.
        declared.discard(text.strip())
    foreign: list[Fault] = []
    try:
        tokens = brackets.arrange(scanning.scan(text, declared, foreign))
        if not tokens:
            raise InputError("empty", "The formula is empty: expected a name such as gelu, or a formula in x.")
        statement = statements.split(tokens, declared)
    except Fault as later:
        raise next(iter(foreign), later) from None
    places = {token.start_pos for line in statement.lines() for token in line if token.type == "FOREIGN"}
    for fault in foreign:
        if fault.position in places:
            raise fault
    return statement


def evaluate(statement: Statement, scope: Scope, text: str) -> sympy.Basic:
    def parsed(tokens: list[Token]) -> parsing.Node:
        ambiguity.check_equation_number(tree := parsing.parse(tokens, text))
        return tree

    def build(tokens: list[Token], names: Scope = scope) -> sympy.Basic:
        return building.build(parsed(tokens), names)

    for name, tokens in _in_order(statement):
        if name not in (*scope.values, *scope.free, *scope.bound):
            if name not in scope.written:
                scope.values = {**scope.values, name: functions.as_number(build(tokens))}
            else:
                scope.bound[name] = build(tokens)
    for name, tokens in statement.steps:
        if name not in (*scope.values, *scope.free):
            scope.bound[name] = build(tokens)
    value_of, is_defined = partial(building.build, scope=scope), statement.variable is not None
    sides = [ranges.without_range(parsed(side), value_of, is_defined) for side in statement.sides]
    for name in statement.remarked:
        if name.value not in (*scope.written, *scope.offered):
            warn(f"The formula has no parameter {quoted(name.value)}, so that value is not used.")
    for tokens in statement.conditions:
        _require(build(tokens, replace(scope, unknown={})), tokens[0])
    if len(sides) == 1:
        return sides[0]
    starts = (line[0] for line in statement.sides)
    return chains.agreed(list(zip(map(functions.as_number, sides), starts, strict=True)))


def _in_order(statement: Statement) -> list[tuple[str, list[Token]]]:
    """The defaults, each after those that it uses."""
    defaults = dict(reversed(statement.defaults))
    needs = {name: sorted(names_in([tokens]).intersection(defaults)) for name, tokens in defaults.items()}
    try:
        return [(name, defaults[name]) for name in TopologicalSorter(needs).static_order()]
    except CycleError as cycle:
        name = cycle.args[1][0]
        raise Fault("syntax", f"{quoted(name)} is defined through itself.", defaults[name][0]) from None


def _require(condition: sympy.Basic, start: Token) -> None:
    if condition is sympy.false:
        raise Fault("out-of-range", "The values given do not meet this condition.", start)
    if condition.has(x):
        raise Fault("incomplete-cases", "This leaves some x undefined; give the other cases too.", start)


def refuse_effects(statement: Statement, text: str, arrays: Collection[str | None] | None = None) -> None:
    """Mathematics has no order of evaluation. So a change in place is read only if `arrays` are used just once."""
    tokens = [token for line in statement.lines() for token in line]
    if arrays is not None and sum(token.type == "NAME" and token.value in arrays for token in tokens) < 2:
        return
    for index, token in enumerate(tokens):
        is_in_place = token.type == "METHOD" and text[: token.end_pos].endswith("_")
        if token.type == "FUNCTION" and "gelu" not in token.lower() and brackets.is_called(tokens, index):
            inside = tokens[index + 2 : brackets.closing(tokens, index + 1)]
            is_in_place = any(each.value == "True" for _, each in brackets.outermost(inside))
        if is_in_place:
            raise Fault("ambiguous", "This call works in place, which is read only if the whole text is Python.", token)
