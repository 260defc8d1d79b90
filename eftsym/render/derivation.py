"""A derivation laid out as a page: sentences and equations, shown as text, LaTeX, Markdown or Python."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil

import sympy
from sympy import Expr
from sympy.logic.boolalg import Boolean

from eftsym.certify.balls import earned_float
from eftsym.core.scalar import Kind, Scalar
from eftsym.render import markup
from eftsym.render.latex import Printer
from eftsym.render.latex_lines import PAGE, broken
from eftsym.render.latex_width import fits, width
from eftsym.render.source_code import TextPrinter
from eftsym.render.text_lines import formula_lines, sentence_lines

_LONG_LIST = 4
_WIDE_LABEL = 5.0
_WIDEST_LABEL = 9.0
_PREAMBLE = (
    "\\documentclass{article}\n\\usepackage{amsmath,amssymb}\n\\allowdisplaybreaks\n"
    "\\setlength{\\parskip}{\\medskipamount}\n\\begin{document}\n\\raggedright"
)


@dataclass(frozen=True)
class Equation:
    """`label` and `relation` are markup. Where `expression` is too long to read, `shown` stands for it on the page.

    One without a `name` is only shown. `kind` is `certified` where its decimals are enclosures, right as printed.
    `where` defines names that stand in `shown`; the page lists each once.
    """

    name: str
    label: str
    expression: Expr
    relation: str = "="
    kind: Kind = "exact"
    shown: Expr | None = None
    value: Scalar | None = None
    where: tuple["Equation", ...] = ()

    @property
    def visible(self) -> Expr:
        return self.expression if self.shown is None else self.shown

    @property
    def sides(self) -> list[tuple[str, Expr]]:
        """What follows the label on the page: each relation, and the expression after it."""
        visible = self.visible
        is_rounded = any(each.visible.has(sympy.Float) for each in (self, *self.where))
        sides = [("≈" if self.relation == "=" and is_rounded else self.relation, visible)]
        if self.value and not visible.is_Number:
            sides.append(("≈", earned_float(self.value)))
        return sides

    def text(self, printer: TextPrinter) -> str:
        return markup.math_text(self.label) + "".join(f" {sign} {printer.doprint(side)}" for sign, side in self.sides)


@dataclass(frozen=True)
class Section:
    """A sentence of markup, then equations. `identities` are markup too, and `conditions` are on the parameters.

    `details` are formulas for programs, which the equations already show to people. `code` follows the sentence, and
    may be a user's text. One that `continues` starts no new paragraph.
    """

    sentence: str
    equations: list[Equation] = field(default_factory=list)
    identities: tuple[str, ...] = ()
    conditions: tuple[Boolean, ...] = ()
    details: list[Equation] = field(default_factory=list)
    code: str = ""
    continues: bool = False

    @property
    def formulas(self) -> list[Equation]:
        return [equation for equation in self.equations + self.details if equation.name]


@dataclass(frozen=True)
class Step:
    """A rule's name and its statement, in markup."""

    rule: str
    statement: str

    @property
    def sentence(self) -> str:
        # Each clause is a formula of its own, so that a line may break between them.
        return f"{self.rule}: ${'$, $'.join(markup.clauses(self.statement))}$."

    @property
    def text(self) -> str:
        return markup.sentence_text(self.sentence)


@dataclass(frozen=True)
class Page:
    title: str
    sections: list[Section]
    steps: list[Step]
    correlation: sympy.Symbol | None = None
    """The symbol of the formulas that lies between −1 and 1."""

    @property
    def formulas(self) -> list[Equation]:
        return [equation for section in self.sections for equation in section.formulas]


def as_text(page: Page) -> str:
    printer, paragraphs = TextPrinter(), [page.title]
    for section in page.sections:
        lines = [*filter(None, [section.code]), *map(markup.math_text, section.identities)]
        lines += [printer.doprint(condition) for condition in section.conditions]
        lines += [equation.text(printer) for equation in section.equations]
        sentence = sentence_lines(section.sentence)
        paragraphs.append("\n".join([*_continued(paragraphs, section), sentence, *map(formula_lines, lines)]))
    if page.steps:
        steps = (f"{n}. {step.text}" for n, step in enumerate(page.steps, 1))
        paragraphs.append("\n".join(["Derivation", *(f"  {step}" for step in steps)]))
    return "\n\n".join(paragraphs)


def _continued(paragraphs: list[str], section: Section) -> list[str]:
    return [paragraphs.pop()] if section.continues else []


def as_latex(page: Page, printer: Printer, standalone: bool) -> str:
    blocks = [_PREAMBLE, rf"\section*{{{markup.sentence_latex(page.title)}}}"] if standalone else []
    for section in page.sections:
        displays = [
            f"\\begin{{align*}}\n{_kept_together(rows)}\n\\end{{align*}}" for rows in _displays(section, printer)
        ]
        code = [rf"\texttt{{{_as_latex_text(section.code)}}}{':' if displays else '.'}"] if section.code else []
        sentence = markup.sentence_latex(section.sentence)
        blocks.append("\n".join([*_continued(blocks, section), sentence, *code, *displays]))
    if page.steps:
        items = (rf"\item {markup.sentence_latex(step.sentence)}" for step in page.steps)
        blocks.append("\n".join([r"\paragraph{Derivation}", r"\begin{enumerate}", *items, r"\end{enumerate}"]))
    return "\n\n".join([*blocks, r"\end{document}"] if standalone else blocks)


def _kept_together(rows: str) -> str:
    """No page ends between a label that has a line of its own and its formula."""
    return rows.replace("\\\\\n&\\quad {}", "\\\\*\n&\\quad {}")


def _as_latex_text(code: str) -> str:
    """Nothing in it can act as a command."""

    def escaped(match: re.Match[str]) -> str:
        number = ord(match[0])
        return rf"\symbol{{{number}}}" if 32 < number < 127 else f"U+{number:04X}"

    return re.sub(r"[^A-Za-z0-9 (),.=+*/-]", escaped, code)


def as_markdown(page: Page, printer: Printer) -> str:
    blocks = [f"**{page.title}**"]
    for section in page.sections:
        blocks.append(markup.sentence_markdown(section.sentence))
        blocks += [textwrap.indent(section.code, "    ")] if section.code else []
        blocks += [f"$$\\begin{{aligned}}\n{rows}\n\\end{{aligned}}$$" for rows in _displays(section, printer)]
    blocks += [f"1. {markup.sentence_markdown(step.sentence)}" for step in page.steps]
    return "\n\n".join(blocks)


def equation_latex(equation: Equation, printer: Printer) -> str:
    """The whole equation with the definitions of its names, for any math environment."""
    rows = _rows([equation, *equation.where], printer)
    return rows.replace("&", "", 1) if "\n" not in rows else f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"


def _displays(section: Section, printer: Printer) -> Iterator[str]:
    statements = [
        *(line for each in section.identities for line in _identity_lines(each)),
        *map(printer.flat, section.conditions),
    ]
    if statements:
        yield " \\\\\n".join(f"&{statement}" for statement in statements)
    if section.equations:
        rows = _rows(section.equations, printer)
        is_list = section.continues and not section.formulas
        is_in_pairs = len(section.equations) >= _LONG_LIST and len(section.equations) % 2 == 0
        yield _in_columns(rows, 3 if is_list else 2 if is_in_pairs else 1)


def _in_columns(rows: str, most: int) -> str:
    """Short equations stand side by side."""
    cells = rows.split(" \\\\\n")
    count = min(int(PAGE // (max(map(width, cells)) + 1)), most)
    if count < 2 or any(cell.startswith("&") for cell in cells):
        return rows
    count = ceil(len(cells) / ceil(len(cells) / count))
    return " \\\\\n".join(" & ".join(cells[start : start + count]) for start in range(0, len(cells), count))


def _identity_lines(identity: str) -> list[str]:
    lines: list[str] = []
    for clause in map(markup.math_latex, markup.clauses(identity)):
        if lines and fits(longer := rf"{lines[-1]}, \qquad {clause}", PAGE):
            lines[-1] = longer
        else:
            lines.append(clause)
    return lines


def _rows(equations: list[Equation], printer: Printer) -> str:
    labels = [markup.math_latex(equation.label) for equation in equations]
    margin = max(map(width, labels))
    longest = max(width(printer.flat(equation.visible)) for equation in equations) if margin > _WIDE_LABEL else 0
    apart = margin > _WIDEST_LABEL or longest > 2 * PAGE
    rows = []
    for label, equation in zip(labels, equations, strict=True):
        rows += [f"&{label}"] if apart else []
        for index, (sign, side) in enumerate(equation.sides):
            room = PAGE - (1 if apart else margin) - width("=")
            first, *others = broken(printer, side, room)
            if index and not others and fits(f"{rows[-1].partition('&')[2]} = {first}", room):
                rows[-1] += f" {markup.math_latex(sign)} {first}"
                continue
            start = r"&\quad {}" if apart else "&" if index else f"{label} &"
            rows += [f"{start}{markup.math_latex(sign).strip()} {first}", *(rf"&\qquad {{}}{line}" for line in others)]
    return " \\\\\n".join(rows)
