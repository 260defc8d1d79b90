"""A tree to a SymPy expression. The method named after a rule of the grammar builds that rule."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import sympy
from lark import Token
from sympy.logic.boolalg import Boolean

from eftsym.activation.notation import algebra, ambiguity, calls, connectives, decimals, functions, regions
from eftsym.activation.notation.brackets import names_integers
from eftsym.activation.notation.calls import Arguments
from eftsym.activation.notation.faults import Fault, located, quoted
from eftsym.activation.notation.functions import as_condition, as_number
from eftsym.activation.notation.parsing import Node, first_token, last_token, subtrees, tokens_of
from eftsym.activation.notation.scope import Scope
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x

_FENCES = {"|": sympy.Abs, "⌊": sympy.floor, "⌈": sympy.ceiling}
_MOST_TERMS = 100
_JOINED = ("either", "both")
_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "inf": sympy.oo, "True": sympy.true, "False": sympy.false, "None": None}


def build(tree: Node, scope: Scope) -> sympy.Basic:
    """The number or the condition that `tree` stands for."""
    value = _Builder(scope).value(tree)
    return value if isinstance(value, Boolean) else as_number(value)


class _Builder:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def value(self, node: Node) -> Any:
        with located(first_token(node)):
            return getattr(self, f"_{node.data}")(node)

    def number(self, node: Node) -> sympy.Expr:
        return as_number(self.value(node))

    def test(self, node: Node) -> Boolean:
        if node.data == "group" and len(subtrees(node)) == 1:
            return self.test(subtrees(node)[0])
        with located(first_token(node)):
            if node.data in _JOINED:
                return as_condition(self.possible(node, self.joined(node, is_test=True)))
            return as_condition(self.value(node))

    # Single things

    def _number(self, node: Node) -> sympy.Expr:
        return decimals.exact(first_token(node).value)

    def _name(self, node: Node) -> sympy.Basic:
        return self.scope.look_up(first_token(node))

    def _constant(self, node: Node) -> object:
        return _CONSTANTS[first_token(node).value]

    def _string(self, node: Node) -> object:
        text = first_token(node).value
        return decimals.exact(text) if decimals.SIGNED.fullmatch(text) else text

    def _group(self, node: Node) -> object:
        items = tuple(map(self.value, subtrees(node)))
        return items[0] if len(items) == 1 else items

    def _keyword(self, node: Node) -> None:
        raise InputError("syntax", "A named argument belongs in the call of a function.")

    # Conditions

    def _choice(self, node: Node) -> sympy.Expr:
        then, condition, otherwise = subtrees(node)
        return self.choose(condition, then, otherwise)

    def _ternary(self, node: Node) -> sympy.Expr:
        return self.choose(*subtrees(node))

    def choose(self, test: Node, then: Node, otherwise: Node) -> sympy.Expr:
        condition = self.test(test)
        if condition in (sympy.true, sympy.false):
            return self.number(then if condition else otherwise)
        return algebra.if_else(condition, self.number(then), self.number(otherwise))

    def _cases(self, node: Node) -> sympy.Expr:
        """A case that a parameter's value rules out may be undefined, so it is not built."""
        rows = [(value, self.test(test)) for value, test in map(subtrees, subtrees(node))]
        regions.warn_if_hidden([test for _, test in rows])
        reached = [*takewhile(lambda row: row[1] is not sympy.true, rows)]
        reached += rows[len(reached) : len(reached) + 1]
        return algebra.cases([(self.number(value), test) for value, test in reached if test is not sympy.false])

    def joined(self, node: Node, is_test: bool = False) -> sympy.Basic:
        values = [self.joined(each, is_test) if each.data in _JOINED else self.value(each) for each in subtrees(node)]
        return connectives.joined(node, values, is_test)

    def _either(self, node: Node) -> sympy.Basic:
        return self.possible(node, self.joined(node))

    _both = _either

    def possible(self, node: Node, value: sympy.Basic) -> sympy.Basic:
        """A test of a parameter may fail on purpose. So may one in the catalogue, which has no written names."""
        is_on_x = {self.scope.bound.get(first_token(name).value) for name in node.find_data("name")} == {x}
        is_doubtful = isinstance(value, sympy.And) or (is_on_x and value is sympy.false)
        if self.scope.written and is_doubtful and regions.is_empty(value):
            warn("A condition holds for no x, so its case never applies. Was 'or' meant?")
        return value

    def _negation(self, node: Node) -> Boolean:
        return sympy.Not(self.test(subtrees(node)[0]))

    def _comparison(self, node: Node) -> Boolean:
        sides = list(map(self.number, subtrees(node)))
        relations = (token.value for token in tokens_of(node))
        return self.possible(node, sympy.And(*map(algebra.compare, relations, sides, sides[1:])))

    def _membership(self, node: Node) -> Boolean:
        element, interval = subtrees(node)
        inside = self.lies_in(self.number(element), interval)
        return inside if tokens_of(node)[0] == "in" else sympy.Not(inside).to_nnf()

    def lies_in(self, element: sympy.Expr, interval: Node) -> Boolean:
        ends, opening = subtrees(interval), first_token(interval).value
        if len(ends) != 2 or opening == "{":
            raise InputError("syntax", "Expected an interval, such as [0, 1).")
        above = algebra.compare(">=" if opening == "[" else ">", element, self.number(ends[0]))
        below = algebra.compare("<=" if last_token(interval).value == "]" else "<", element, self.number(ends[1]))
        return self.possible(interval, sympy.And(above, below))

    def _indicator(self, node: Node) -> Boolean:
        subscript, *argument = subtrees(node)
        while subscript.data == "group" and len(subtrees(subscript)) == 1:
            subscript = subtrees(subscript)[0]
        if subscript.data == "group":
            return self.lies_in(self.number(argument[0]) if argument else x, subscript)
        condition = self.value(subscript)
        if isinstance(condition, sympy.Expr) or (argument and self.value(argument[0]) != x):
            raise InputError("syntax", "An indicator takes a condition on x, as in 1_{x > 0}.")
        return as_condition(condition)

    # Arithmetic

    def _sum(self, node: Node) -> sympy.Expr:
        ambiguity.check_suffix(node)
        signs = ["+", *tokens_of(node)]
        terms = zip(signs, subtrees(node), strict=True)
        return algebra.add(*(product([*_sign(sign), *self.factors(term)]) for sign, term in terms))

    def _term(self, node: Node) -> sympy.Expr:
        return product(self.factors(node))

    _signed = _product = _term

    def factors(self, node: Node) -> list[Any]:
        """A product is multiplied in one step: two at a time, SymPy would expand 2·(1 + x) inside it."""
        if node.data == "signed":
            return [*_sign(first_token(node)), *self.factors(subtrees(node)[0])]
        if node.data == "product":
            ambiguity.check_neighbours(node)
            return self.juxtaposed(subtrees(node))
        if node.data != "term":
            return [self.value(node)]
        first, *others = subtrees(node)
        factors = self.factors(first)
        for operator, operand in zip(tokens_of(node), others, strict=True):
            factors = self.extended(factors, operator.value, operand)
        return factors

    def extended(self, factors: list[Any], operator: str, operand: Node) -> list[Any]:
        if operator == "*":
            return factors + self.factors(operand)
        ambiguity.check_divisor(operand)
        if operator == "%":
            return [self.invoke("mod", Arguments([product(factors), self.number(operand)]))]
        if operand.data == "group" and len(subtrees(operand)) == 1:
            operand = subtrees(operand)[0]
        quotient = factors + [algebra.reciprocal(as_number(factor)) for factor in self.factors(operand)]
        return quotient if operator == "/" else [algebra.apply(sympy.floor, product(quotient))]

    def _power(self, node: Node) -> sympy.Expr:
        return algebra.power(*map(self.number, subtrees(node)))

    def _fraction(self, node: Node) -> sympy.Expr:
        numerator, denominator = map(self.number, subtrees(node))
        return algebra.multiply(numerator, algebra.reciprocal(denominator))

    def _radical(self, node: Node) -> sympy.Expr:
        *order, radicand = map(self.number, subtrees(node))
        return functions.root(radicand, order[0] if order else sympy.Integer(2))

    def _series(self, node: Node) -> sympy.Expr:
        lower, upper, term = subtrees(node)
        if [each.data for each in subtrees(lower)] != ["keyword"]:
            raise InputError("syntax", "Expected the index and its first value, as in k=1.")
        start = subtrees(lower)[0]
        index, first, last = first_token(start).value, self.number(subtrees(start)[0]), self.number(upper)
        if self.scope.bound.get(index) == x:
            raise InputError("syntax", f"{index} is the variable, so it cannot be the index of a sum.")
        if not (first.is_Integer and last.is_Integer and 0 <= last - first < _MOST_TERMS):
            raise InputError("arguments", f"A sum needs known whole bounds, and from 1 to {_MOST_TERMS} terms.")
        bindings = ({**self.scope.bound, index: sympy.Integer(count)} for count in range(first, last + 1))
        return algebra.add(*(_Builder(replace(self.scope, bound=bound)).number(term) for bound in bindings))

    def _fenced(self, node: Node) -> sympy.Expr:
        if first_token(node) + last_token(node) == "⌊⌉":
            return self.invoke("round", Arguments([self.number(subtrees(node)[0])]))
        return algebra.apply(_FENCES[first_token(node).value], self.number(subtrees(node)[0]))

    def _positive_part(self, node: Node) -> sympy.Expr:
        return algebra.apply(sympy.Max, self.number(subtrees(node)[0]), sympy.S.Zero)

    # Functions

    def juxtaposed(self, items: list[Node]) -> list[Any]:
        """A function without brackets takes what follows it, up to the next function: `sin 2x cos x`."""
        factors = []
        while items:
            head, *items = items
            if head.data == "function":
                value, items = self.unbracketed(head, items)
                factors.append(value)
            else:
                factors.append(self.value(head))
        return factors

    def unbracketed(self, function: Node, items: list[Node]) -> tuple[Any, list[Node]]:
        """The function's value, and the items that it leaves."""
        if not items:
            return self.value(function), []
        if items[0].data == "function":
            argument, rest = self.unbracketed(items[0], items[1:])
            return self.applied(function, Arguments([argument])), rest
        taken = [items[0], *takewhile(lambda item: first_token(item).type != "FUNCTION", items[1:])]
        is_root = first_token(function).value == "√"
        if is_root and len(taken) > 1 and not ambiguity.touch(*taken[:2]):
            taken = taken[:1]
        factors = list(map(self.number, taken))
        for factor, following in zip(factors, taken[1:], strict=False):
            if factor.has(x) or is_root:
                raise ambiguity.unclear_argument(following)
        return self.applied(function, Arguments([algebra.multiply(*factors)])), items[len(taken) :]

    def _function(self, node: Node) -> sympy.Basic:
        return self.applied(node, Arguments([] if self.scope.implicit is None else [self.scope.implicit]))

    def _call(self, node: Node) -> sympy.Basic:
        function, group, *applied_to = subtrees(node)
        ambiguity.check_decimal_comma(function, group)
        arguments, implicit = self.arguments(group), self.scope.implicit
        if applied_to:
            arguments = arguments.after(self.number(applied_to[0]))
        elif implicit is not None and _are_settings(first_token(function), arguments):
            arguments = arguments.after(implicit)
        return self.applied(function, arguments)

    def _method(self, node: Node) -> sympy.Basic:
        owner, group = subtrees(node)
        name, arguments = tokens_of(node)[0], self.arguments(group)
        if name == "where":
            arguments.positional.insert(1, self.value(owner))
        else:
            arguments = arguments.after(self.value(owner))
        return self.invoke(f"torch:{name}", arguments)

    def arguments(self, group: Node) -> Arguments:
        positional, keywords, is_integer = [], {}, False
        for item in subtrees(group):
            name = first_token(item)
            if item.data != "keyword":
                positional.append(self.value(item))
                is_integer = (
                    item.data in ("number", "signed") and last_token(item).isdigit() and positional[-1].is_Integer
                )
            elif name.value in keywords:
                raise Fault("arguments", f"{quoted(name)} is given twice.", name)
            elif name.value == "dtype" and names_integers(last_token(item)):
                raise Fault("arguments", "A cast to whole numbers changes the value; write trunc(…).", name)
            elif name.value not in calls.HARMLESS_KEYWORDS:
                keywords[name.value] = self.value(subtrees(item)[0])
        return Arguments(positional, keywords, is_integer)

    def applied(self, function: Node, arguments: Arguments) -> sympy.Basic:
        """A call, with the function's scripts: `sin^2`, `tanh^{-1}`, `log_2`."""
        name, exponents = first_token(function).value, []
        for script in subtrees(function):
            value = product([*_sign(tokens_of(script)[-1]), self.value(subtrees(script)[0])])
            if first_token(script).type == "SUBSCRIPT":
                if name != "log" and not calls.takes_settings(name):
                    raise Fault("syntax", "This function takes no subscript.", first_token(script))
                arguments = Arguments([*arguments.positional, value], arguments.keywords)
            elif value != -1:
                exponents.append(value)
            elif name.lower() in functions.INVERSES:
                name = functions.INVERSES[name.lower()]
            else:
                raise Fault("ambiguous", "This may be an inverse or a reciprocal; write it out.", first_token(script))
        result = self.invoke(name, arguments)
        for exponent in exponents:
            result = algebra.power(as_number(result), exponent)
        return result

    def invoke(self, name: str, arguments: Arguments) -> sympy.Basic:
        return calls.call(name, arguments, self.scope, build_definition)


def build_definition(tree: Node, scope: Scope) -> sympy.Basic:
    try:
        return build(tree, scope)
    except Fault as fault:  # Its place is in the definition, which the user did not write.
        raise InputError(fault.cause, fault.message) from None


def _are_settings(function: Token, arguments: Arguments) -> bool:
    """`LeakyReLU(0.2)` and `ReLU(True)` describe an activation; `tanh(relu)` applies one."""
    if all(map(calls.is_flag, arguments.positional)):
        return True
    first = arguments.positional[0]
    return calls.takes_settings(function.value) and not (isinstance(first, sympy.Basic) and first.has(x))


def _sign(sign: str) -> list[sympy.Expr]:
    return [sympy.S.NegativeOne] if sign == "-" else []


def product(factors: list[Any]) -> sympy.Expr:
    """A mask switches the other factors off, also where they are undefined, as in `sqrt(x)*(x > 0)`."""
    masks = list(filter(functions.is_condition, factors))
    value = algebra.multiply(*(as_number(factor) for factor in factors if factor not in masks))
    return algebra.if_else(sympy.And(*masks), value, sympy.S.Zero) if masks else value
