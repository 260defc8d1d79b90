"""Breaks a long formula into lines that fit a page, at the outermost operator that will do."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import sympy
from sympy import Expr, S

from eftsym.render.latex import Printer, function_name, joined, separators
from eftsym.render.latex_width import fits, width
from eftsym.render.markup import Typeset
from eftsym.render.ordering import is_negative

PAGE = 34.0
"""In em: the text width of LaTeX's article class."""

_LONGEST_NUMBER = 20
_LEAST_FILL = 0.4
_SHORT_FRONT = 6.0


@dataclass(frozen=True)
class _Fragment:
    """A line may start here, the more readily the lower the `depth`; `mark` then goes in front."""

    text: str
    depth: int
    mark: str = ""


def broken(printer: Printer, expression: sympy.Basic, room: float) -> list[str]:
    """Lines of at most `room` em, where all but the first will be indented by 1 em."""
    lines: list[str] = []
    line: list[tuple[_Fragment, float]] = []
    for fragment in _Splitter(printer, room - 2.5).fragments(expression, 0, room):
        line.append((fragment, width(fragment.text)))
        while len(line) > 1 and sum(size for _, size in line) > room - bool(lines) * (1 + width(line[0][0].mark)):
            cut = _best_cut(line, room)
            lines.append(_line(line[:cut]))
            line = line[cut:]
    return [*lines, _line(line)]


def _line(line: list[tuple[_Fragment, float]]) -> str:
    return " ".join([line[0][0].mark, *(fragment.text for fragment, _ in line)]).strip()


def _best_cut(line: list[tuple[_Fragment, float]], room: float) -> int:
    cuts, filled = [len(line) - 1], 0.0
    for index, (fragment, size) in enumerate(line):
        if index and (filled >= _LEAST_FILL * room or fragment.depth == 0):
            cuts.append(index)
        filled += size
    return min(cuts, key=lambda index: (line[index][0].depth, -index))


class _Splitter:
    def __init__(self, printer: Printer, room: float) -> None:
        self.printer, self.room = printer, room

    def fragments(self, node: sympy.Basic, depth: int, room: float | None = None) -> list[_Fragment]:
        """A minus sign in front of a term is part of them."""
        text = self.printer.flat(node)
        if self._fits(text, room):
            return [_Fragment(text, depth)]
        if node.is_Add:
            return list(self._sum(node, depth))
        if isinstance(node, Typeset):
            return [_Fragment(term, depth) for term in typed_terms(text)]
        if node.is_Integer:
            return [
                _Fragment(text[at : at + _LONGEST_NUMBER], depth + 1) for at in range(0, len(text), _LONGEST_NUMBER)
            ]
        if node.is_Mul or node.is_Rational:
            return _prefixed("- " if is_negative(node) else "", self._product(node, depth), depth)
        if node.is_Pow:
            return self._enclosed("", [node.base], depth, f"^{{{self.printer.exponent(node.exp)}}}")
        if isinstance(node, sympy.Piecewise):
            return list(self._cases(node, depth))
        if isinstance(node, Expr) and node.is_Function:
            return self._enclosed(function_name(node), list(node.args), depth, between=separators(node))
        return [_Fragment(text, depth)]

    def _fits(self, text: str, room: float | None = None) -> bool:
        return fits(text, room or self.room)

    def _sum(self, total: Expr, depth: int) -> Iterator[_Fragment]:
        for sign, term in self.printer.signed_terms(total):
            parts = self._factor(term, depth + 1) if term.is_Add else self.fragments(term, depth + 1)
            yield from _prefixed("+ " if sign == "+" else "", parts, depth)

    def _product(self, node: Expr, depth: int) -> list[_Fragment]:
        product = self.printer.product(node)
        above, below, after = list(product.above), list(product.below), list(product.after)
        while not self._fits(front := self.printer.quotient(above, below)):
            widest = max(above + below, key=lambda factor: len(self.printer.flat(factor)))
            if widest in above:
                above.remove(widest)
                after.insert(0, widest)
            else:
                below.remove(widest)
                base, exponent = widest.args if widest.is_Pow else (widest, S.One)
                after.append(_Reciprocal(base, -exponent))
        fragments = [_Fragment(front, depth)] if front else []
        for factor in after:
            if factor.is_Add and len(fragments) == 1 and width(fragments[0].text) < _SHORT_FRONT:
                fragments = self._enclosed(f"{fragments[0].text} ", [factor], depth)
                continue
            first, *others = self._factor(factor, depth + 1)
            if fragments:
                first = _Fragment(joined(["{}", first.text])[3:], depth, r"\times")
            fragments += [first, *others]
        return fragments

    def _factor(self, node: Expr, depth: int) -> list[_Fragment]:
        if isinstance(node, _Reciprocal):
            return self._enclosed("", [node.args[0]], depth, f"^{{{self.printer.exponent(node.args[1])}}}")
        if self._fits(text := self.printer.factor(node)):
            return [_Fragment(text, depth)]
        return self._enclosed("", [node], depth) if node.is_Add else self.fragments(node, depth)

    def _enclosed(
        self, before: str, arguments: list[Expr], depth: int, after: str = "", between: Sequence[str] = ("",)
    ) -> list[_Fragment]:
        parts: list[_Fragment] = []
        for separator, argument in zip(between, arguments, strict=True):
            inner = list(self._sum(argument, depth + 1)) if argument.is_Add else self.fragments(argument, depth + 1)
            parts += _prefixed(separator, inner, depth + 1)
        size = "bigg" if any(r"\frac" in part.text for part in parts) else "big"
        closing = rf"\{size}r){after}"
        if self._fits(closed := f"{parts[-1].text} {closing}"):
            parts[-1] = replace(parts[-1], text=closed)
        else:
            parts.append(_Fragment(closing, depth + 2))
        opening = rf"{before}\{size}l("
        if self._fits(opening + parts[0].text):
            return _prefixed(opening, parts, depth)
        return [_Fragment(opening, depth), *parts]

    def _cases(self, node: sympy.Piecewise, depth: int) -> Iterator[_Fragment]:
        yield _Fragment(r"\bigl[", depth)
        for value, condition in node.args:
            yield from self.fragments(value, depth + 1)
            case = (
                r"\text{ otherwise}" if condition is sympy.true else rf"\text{{ if }} {self.printer.flat(condition)};\;"
            )
            yield _Fragment(case, depth + 2)
        yield _Fragment(r"\bigr]", depth + 3)


def typed_terms(latex: str) -> list[str]:
    r"""A formula that is already set, cut before each sign that stands outside all groups.

    >>> typed_terms(r"e^{x - 1} + \left(x - 2\right) - 3")
    ['e^{x - 1}', '+ \\left(x - 2\\right)', '- 3']
    """
    cuts, depth = [0], 0
    for found in re.finditer(r"(\\begin|\\left|\{)|(\\end|\\right|\})|(?<= )[+-] ", latex):
        depth += bool(found[1]) - bool(found[2])
        cuts += [found.start()] * (depth == 0 and not found.lastindex)
    return [latex[start:end].strip() for start, end in pairwise([*cuts, len(latex)])]


class _Reciprocal(Expr):
    """A base and a negative exponent, too wide to stand under a fraction bar."""


def _prefixed(prefix: str, fragments: list[_Fragment], depth: int) -> list[_Fragment]:
    return [_Fragment(prefix + fragments[0].text, depth), *fragments[1:]]
