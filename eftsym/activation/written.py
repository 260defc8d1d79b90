"""An activation in the notation that it came in: the tree of the user's text, or of its entry in the catalogue."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import sympy
from lark import Token, Tree

from eftsym.activation import catalogue
from eftsym.activation.catalogue import Entry
from eftsym.activation.notation import algebra, building, calls, definitions, functions, parsing, sources, statements
from eftsym.activation.notation.faults import Fault
from eftsym.activation.notation.parsing import Node, first_token, subtrees
from eftsym.activation.notation.printing import formula_text
from eftsym.activation.notation.scope import Scope, parameter
from eftsym.activation.reading import Formula, read_number
from eftsym.core.errors import EftsymError
from eftsym.core.vocabulary import x

_LONGEST_INLINE_VALUE = 8


@dataclass(frozen=True)
class Written:
    """`name` is the user's own, and `entry` the catalogue's. `values` define names that stand in the `tree`."""

    tree: Node
    variable: str = "x"
    values: Mapping[str, Node] = field(default_factory=dict)
    name: str | None = None
    entry: Entry | None = None


def written_forms(formula: Formula) -> Iterator[Written]:
    """Ways to write the formula, the nearest to its source first. Each has been read back to the same expression."""
    for way in (_as_named, _as_typed, _as_recognised, _as_understood):
        try:
            with warnings.catch_warnings():  # The first reading gave them.
                warnings.simplefilter("ignore")
                found = algebra.bounded(lambda way=way: way(formula))  # type: ignore[misc]
        except (EftsymError, Fault):
            continue
        if found:
            yield found


def _as_named(formula: Formula) -> Written | None:
    """For `elu` and `nn.LeakyReLU(0.2)`, which name an activation and write no formula."""
    if formula.source is None:
        return None
    text = sources.checked_text(formula.source)
    statement = definitions.statement_of(text, {"x", *formula.values})
    tree = parsing.parse(statement.sides[0], text)
    if statement.written() or (entry := _entry_called(tree)) is None:
        return None
    given: dict[str, object] = dict(formula.values)
    for name, item in zip(entry.parameters, subtrees(subtrees(tree)[1]) if tree.data == "call" else [], strict=False):
        if item.data == "keyword":
            name, item = first_token(item).value, subtrees(item)[0]
        given[name] = entry.words.get(first_token(item).value) or building.build(item, Scope())
    values = {entry.synonyms.get(name, name): sympy.S(value) for name, value in given.items()}
    found = _defined(entry, values, formula.expression)
    if found is None or _entry_called(found.tree):
        found = _as_recognised(formula) or found
    return found or replace(_as_understood(formula), entry=entry)


def _entry_called(tree: Node) -> Entry | None:
    if tree.data not in ("function", "call"):
        return None
    entry = functions.find(getattr(calls.resolve(first_token(tree).value), "name", ""))
    return entry if isinstance(entry, Entry) and entry.is_activation else None


def _as_typed(formula: Formula) -> Written | None:
    if formula.source is None:
        return None
    text = sources.checked_text(formula.source)
    statement = definitions.statement_of(text, {"x", *formula.values, *map(str, formula.parameters)})
    for line in statement.lines():  # Libraries may differ on what a name means, which the reading below shows.
        line[:] = [each.update(value=each.rpartition(":")[2]) if each.type == "FUNCTION" else each for each in line]
    names = statement.written()
    request = sources.Request("x", formula.values, all_free=True)
    variable = statement.variable or request.variable_among(names - {name for name, _ in statement.defaults})
    if variable is None or definitions.evaluate(statement, request.scope(variable, names), text) != formula.expression:
        return None
    tree = parsing.parse(statement.sides[0], text)
    steps = [*statement.steps, *statement.defaults]
    values = {name: parsing.parse(tokens, text) for name, tokens in steps}
    if len(values) < len(steps) or variable in values or tree.data in ("comparison", "membership"):
        return None  # A name with two meanings, or what may be a statement of the range.
    values |= {name: _tree(value) for name, value in formula.values.items()}
    name = statements.defined_name(text)
    is_plain_call = tree.data == "call" and [each.data for each in subtrees(subtrees(tree)[1])] == ["name"]
    is_plain_call = is_plain_call and len(subtrees(tree)[0].children) == 1 and not (name or steps)
    return Written(tree, variable, values, name, _entry_called(tree) if is_plain_call else None)


def _as_recognised(formula: Formula) -> Written | None:
    """For a module, a function or a SymPy expression that is in the catalogue with its defaults."""
    candidates = (entry for entry in catalogue.entries() if all(entry.parameters.values()))
    return next(filter(None, (_defined(entry, {}, formula.expression) for entry in candidates)), None)


def _as_understood(formula: Formula) -> Written:
    return Written(_tree(formula.expression))


def _tree(expression: sympy.Expr) -> Node:
    names = tuple(sorted(symbol.name for symbol in expression.free_symbols))
    is_short_decimal = expression.is_Rational and (expression * 10_000).is_Integer and abs(expression) < 1000
    return parsing.parse_definition(f"{float(expression):.8g}" if is_short_decimal else formula_text(expression), names)


def _defined(entry: Entry, given: Mapping[str, sympy.Expr], expression: sympy.Expr) -> Written | None:
    """The entry's formula at these values, if that is the expression."""
    values = {
        name: given[name] if name in given else read_number(default, name) if default else parameter(name)
        for name, default in entry.parameters.items()
    }
    tree, scope = parsing.parse_definition(entry.formula, tuple(entry.parameters)), Scope({"x": x, **values})
    if building.build(tree, scope) != expression:
        return None
    long = {name: _tree(value) for name, value in values.items() if len(formula_text(value)) > _LONGEST_INLINE_VALUE}
    return Written(_specialised(tree, scope, set(values) - set(long)), values=long, entry=entry)


def _specialised(node: Node, scope: Scope, inline: set[str]) -> Node:
    """With values for the `inline` names, and without the cases, factors of 1 and terms of 0 that they settle."""

    def is_value(part: Node, value: int) -> bool:
        return part.data == "name" and scope.bound[first_token(part).value] == value

    if node.data == "name" and first_token(node).value in inline:
        return _tree(scope.bound[first_token(node).value])
    if node.data == "choice":
        then, test, otherwise = subtrees(node)
        if (holds := functions.as_condition(building.build(test, scope))) in (sympy.true, sympy.false):
            return _specialised(then if holds else otherwise, scope, inline)
    children: list[Node | Token] = list(node.children)
    if node.data == "term" and (first := subtrees(node)[0]).data == "signed":  # As in -a*x, where a may be 1.
        rest = _specialised(Tree("term", [*subtrees(first), *children[1:]]), scope, inline)
        return Tree("signed", [first_token(first), rest])
    if node.data in ("term", "sum"):
        neutral, sign = (1, Token("TIMES", "*")) if node.data == "term" else (0, Token("SIGN", "+"))
        pairs = zip([sign, *parsing.tokens_of(node)], subtrees(node), strict=True)
        kept = [each for pair in pairs if not is_value(pair[1], neutral) for each in pair]
        children = kept[1:] if kept and kept[0] == sign else children
    parts = [_specialised(child, scope, inline) if isinstance(child, Tree) else child for child in children]
    return parts[0] if len(parts) == 1 and node.data in ("term", "sum") else Tree(node.data, parts)  # type: ignore[return-value]
