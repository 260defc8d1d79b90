"""The tree of a formula, typeset in the order in which it was typed. The method named after a rule sets that rule.

No character of the user's reaches the output but the letters and digits of names and numbers.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import takewhile

from eftsym.activation import catalogue
from eftsym.activation.notation.parsing import Node, first_token, last_token, subtrees, tokens_of
from eftsym.render.latex import joined, name_latex, name_text

_RELATIONS = {"<=": (r"\leq", "≤"), ">=": (r"\geq", "≥"), "!=": (r"\neq", "≠"), "==": ("=", "==")}
_CONSTANTS = {"pi": (r"\pi", "π"), "e": ("e", "e"), "inf": (r"\infty", "∞")}
_FENCES = {"||": ("|", "|"), "⌊⌋": (r"\lfloor ", r"\rfloor "), "⌈⌉": (r"\lceil ", r"\rceil ")}
_OPERATORS = ("exp", "log", "ln", "sin", "cos", "tan", "sinh", "cosh", "tanh", "max", "min")
_LONGEST_EXPONENT = 24


class NotTypeset(Exception):
    """The tree holds something that has no printed form here."""


class Binding(IntEnum):
    CASES, CONDITION, SUM, SIGNED, PRODUCT, POWER, ATOM = range(7)


@dataclass(frozen=True)
class Piece:
    latex: str
    text: str
    binding: Binding = Binding.ATOM

    def bracketed(self) -> "Piece":
        left, right = (r"\left", r"\right") if re.search(r"\\frac|\\begin", self.latex) else ("", "")
        return Piece(f"{left}({self.latex}{right})", f"({self.text})")

    def at_least(self, binding: Binding) -> "Piece":
        return self if self.binding >= binding else self.bracketed()


def name_piece(name: str) -> Piece:
    return Piece(name_latex(name), name_text(name))


def _listed(pieces: Sequence[Piece], latex: str, text: str, binding: Binding) -> Piece:
    return Piece(latex.join(each.latex for each in pieces), text.join(each.text for each in pieces), binding)


class Setter:
    """With `one_line`, cases stand in a row, and all of the LaTeX is also Matplotlib's mathtext."""

    def __init__(self, one_line: bool) -> None:
        self._one_line = one_line

    def number(self, node: Node) -> Piece:
        """A condition counts as its indicator."""
        piece = self._set(node)
        if piece.binding != Binding.CONDITION:
            return piece
        return Piece(rf"\mathbf{{1}}_{{\{{{piece.latex}\}}}}", f"({piece.text})", Binding.POWER)

    def _set(self, node: Node) -> Piece:
        if not hasattr(self, f"_{node.data}"):
            raise NotTypeset
        return getattr(self, f"_{node.data}")(node)

    def _test(self, node: Node) -> Piece:
        if (piece := self._set(node)).binding != Binding.CONDITION:
            raise NotTypeset
        return piece

    def _number(self, node: Node) -> Piece:
        if not (match := re.fullmatch(r"([0-9.]+)(?:[eE]\+?(-?)0*([0-9]+))?", first_token(node).value)):
            raise NotTypeset
        if match[3] is None:
            return Piece(match[0], match[0])
        mantissa = "" if match[1] == "1" else rf"{match[1]} \times "
        return Piece(f"{mantissa}10^{{{match[2]}{match[3]}}}", match[0], Binding.PRODUCT)

    def _name(self, node: Node) -> Piece:
        return name_piece(first_token(node).value)

    def _constant(self, node: Node) -> Piece:
        if first_token(node).value not in _CONSTANTS:
            raise NotTypeset
        return Piece(*_CONSTANTS[first_token(node).value])

    def _group(self, node: Node) -> Piece:
        if len(subtrees(node)) != 1:
            raise NotTypeset
        return self._set(subtrees(node)[0])

    def _keyword(self, node: Node) -> Piece:
        return _listed([self._name(node), self.number(subtrees(node)[0])], " = ", "=", Binding.SUM)

    def _choice(self, node: Node) -> Piece:
        rows: list[tuple[Node, Node | None]] = []
        while node.data in ("choice", "ternary") or (node.data == "group" and len(subtrees(node)) == 1):
            *row, rest = subtrees(node)
            rows += [(row[0], row[1]) if node.data == "choice" else (row[1], row[0])] if row else []
            node = rest
        return self._rows([*rows, (node, None)])

    _ternary = _choice

    def _cases(self, node: Node) -> Piece:
        rows = map(subtrees, subtrees(node))
        return self._rows([(value, None if first_token(test) == "True" else test) for value, test in rows])

    def _rows(self, rows: list[tuple[Node, Node | None]]) -> Piece:
        latex, text = [], []
        for value, test in rows:
            then, condition = self.number(value).at_least(Binding.SUM), test and self._test(test)
            if self._one_line:
                words = rf"\ \mathrm{{if}}\ {condition.latex}" if condition else r"\ \mathrm{otherwise}"
            else:
                words = rf" & \text{{if }} {condition.latex}" if condition else r" & \text{otherwise}"
            latex.append(then.latex + words)
            text.append(f"{then.text} if {condition.text}" if condition else then.text)
        whole = r",\ ".join(latex) if self._one_line else r"\begin{cases} " + r" \\ ".join(latex) + r" \end{cases}"
        return Piece(whole, (", " if rows[-1][1] else " else ").join(text), Binding.CASES)

    def _either(self, node: Node) -> Piece:
        word = "or" if node.data == "either" else "and"
        tests = [self._test(each) for each in subtrees(node)]
        tests = [each.bracketed() if " or " in each.text else each for each in tests]
        return _listed(tests, rf"\ \mathrm{{{word}}}\ ", f" {word} ", Binding.CONDITION)

    _both = _either

    def _comparison(self, node: Node) -> Piece:
        signs = [_RELATIONS.get(token.value, (token.value,) * 2) for token in tokens_of(node)]
        return self._chain(
            [self.number(side).at_least(Binding.SUM) for side in subtrees(node)], signs, Binding.CONDITION
        )

    def _indicator(self, node: Node) -> Piece:
        return self._test(subtrees(node)[0])

    def _sum(self, node: Node) -> Piece:
        first, *others = map(self.number, subtrees(node))
        terms, signs = [first.at_least(Binding.SUM)], []
        for sign, term in zip(tokens_of(node), others, strict=True):
            if sign == "+" and term.binding == Binding.SIGNED and term.latex.startswith("-"):
                sign, term = sign.update(value="-"), Piece(term.latex[1:], term.text[1:], Binding.PRODUCT)
            terms.append(term.at_least(Binding.PRODUCT))
            signs.append((sign.value, sign.value))
        return self._chain(terms, signs, Binding.SUM)

    def _chain(self, pieces: list[Piece], signs: Sequence[tuple[str, ...]], binding: Binding) -> Piece:
        whole = pieces[0]
        for (latex, text), piece in zip(signs, pieces[1:], strict=True):
            whole = _listed([whole, piece], f" {latex} ", f" {text} ", binding)
        return whole

    def _signed(self, node: Node) -> Piece:
        sign, rest = first_token(node).value, self.number(subtrees(node)[0]).at_least(Binding.PRODUCT)
        return Piece(sign + rest.latex, sign + rest.text, Binding.SIGNED)

    def _term(self, node: Node) -> Piece:
        whole, *others = map(self.number, subtrees(node))
        for operator, piece in zip(tokens_of(node), others, strict=True):
            if operator not in ("*", "/"):
                raise NotTypeset
            whole = _times(whole, piece) if operator == "*" else self._over(whole, piece)
        return whole

    def _over(self, top: Piece, bottom: Piece) -> Piece:
        left, right = top.at_least(Binding.SIGNED), bottom.at_least(Binding.POWER)
        binding = min(left.binding, Binding.PRODUCT)
        if self._one_line or (right is bottom and left is top and len(top.text + bottom.text) < 8):
            return Piece(f"{left.latex}/{right.latex}", f"{left.text}/{right.text}", binding)
        return Piece(rf"\frac{{{top.latex}}}{{{bottom.latex}}}", f"{left.text}/{right.text}", binding)

    def _fraction(self, node: Node) -> Piece:
        return self._over(*map(self.number, subtrees(node)))

    def _product(self, node: Node) -> Piece:
        whole, *others = self._factors(subtrees(node))
        for piece in others:
            whole = _times(whole, piece)
        return whole

    def _factors(self, items: list[Node]) -> list[Piece]:
        """A function without brackets takes what follows it, up to the next function."""
        if not items or items[0].data != "function":
            return [self.number(items[0]), *self._factors(items[1:])] if items else []
        taken = [*items[1:2], *takewhile(lambda item: first_token(item).type != "FUNCTION", items[2:])]
        if not taken or taken[0].data == "function" or (first_token(items[0]) == "√" and len(taken) > 1):
            raise NotTypeset
        argument = self._product(Node("product", list(taken)))
        return [self._applied(items[0], [argument]), *self._factors(items[1 + len(taken) :])]

    def _power(self, node: Node) -> Piece:
        return _raised(self.number(subtrees(node)[0]), Setter(one_line=True).number(subtrees(node)[1]))

    def _positive_part(self, node: Node) -> Piece:
        inner = self.number(subtrees(node)[0]).bracketed()
        return Piece(f"{inner.latex}_+", f"{inner.text}₊")

    def _radical(self, node: Node) -> Piece:
        *order, radicand = map(Setter(one_line=True).number, subtrees(node))
        if not order:
            return Piece(rf"\sqrt{{{radicand.latex}}}", f"sqrt({radicand.text})")
        return Piece(rf"\sqrt[{order[0].latex}]{{{radicand.latex}}}", f"root({radicand.text}, {order[0].text})")

    def _fenced(self, node: Node) -> Piece:
        left, right, inner = first_token(node).value, last_token(node).value, self.number(subtrees(node)[0])
        if left + right not in _FENCES:
            raise NotTypeset
        return Piece(inner.latex.join(_FENCES[left + right]), left + inner.text + right)

    def _call(self, node: Node) -> Piece:
        function, group, *applied_to = subtrees(node)
        name, items = catalogue.key(first_token(function).value), subtrees(group)
        if applied_to or name in ("piecewise", "select", "ifelse"):
            raise NotTypeset
        if name == "where" and len(items) == 3:
            return self._choice(Node("ternary", list(items)))
        if name in ("sqrt", "√") and len(function.children) == 1:
            return self._radical(Node("radical", list(items)))
        setter = Setter(one_line=True) if name == "exp" else self
        return self._applied(function, list(map(setter.number, items)))

    def _applied(self, function: Node, arguments: list[Piece]) -> Piece:
        name, scripts = first_token(function).value.replace("√", "sqrt"), subtrees(function)
        if not re.fullmatch(r"\w+", name, re.ASCII) or any(tokens_of(script) != ["^"] for script in scripts):
            raise NotTypeset
        name = name.lower() if name.lower() in (*_OPERATORS, "abs") else name
        inside = _listed(arguments, ", ", ", ", Binding.SUM)
        bracket, text = inside.bracketed(), ("Φ" if name == "Phi" else name) + inside.bracketed().text
        if name == "exp" and len(inside.text) <= _LONGEST_EXPONENT and r"\frac" not in inside.latex:
            whole = Piece(f"e^{{{inside.latex}}}", text, Binding.POWER)
        elif name in ("abs", "sqrt"):
            whole = Piece(rf"\sqrt{{{inside.latex}}}" if name == "sqrt" else f"|{inside.latex}|", text)
        elif name == "Phi" or name in _OPERATORS:
            whole = Piece(f"\\{name}{bracket.latex}", text)
        else:
            whole = Piece(r"\operatorname{" + name.replace("_", r"\_") + "}" + bracket.latex, text)
        for script in scripts:
            if (exponent := self.number(subtrees(script)[0])).text.startswith("-"):
                raise NotTypeset
            whole = _raised(whole, exponent)
        return whole


def _times(left: Piece, right: Piece) -> Piece:
    left, right = left.at_least(Binding.SIGNED), right.at_least(Binding.PRODUCT)
    # A slash must not seem to reach over the next factor, nor a word to run into its neighbour.
    first = f"({left.latex})" if "/" in re.sub(r"\([^()]*\)|\{[^{}]*\}", "", left.latex) else left.latex
    gap = r"\," if r"\mathit" in first or right.latex.startswith(r"\mathit") else ""
    times = "" if right.text.startswith("Φ") and left.text == "x" else "*"
    return Piece(joined([first + gap, right.latex]), left.text + times + right.text, min(left.binding, Binding.PRODUCT))


def _raised(base: Piece, exponent: Piece) -> Piece:
    base = base.at_least(Binding.ATOM)
    return Piece(
        f"{base.latex}^{{{exponent.latex}}}", f"{base.text}^{exponent.at_least(Binding.ATOM).text}", Binding.POWER
    )
