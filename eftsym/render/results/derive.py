"""What `derive` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sympy

from eftsym.activation.reading import Formula
from eftsym.core.limits import DOUBLE_DIGITS
from eftsym.core.scalar import Kind, Scalar
from eftsym.render import derivation, markup
from eftsym.render.derivation import Page
from eftsym.render.latex import Printer
from eftsym.render.polishing import polished
from eftsym.render.python_module import as_python
from eftsym.render.source_code import ExprPrinter
from eftsym.symbolic.normal_tails import with_erfc


@dataclass(frozen=True)
class DerivedFormula:
    """`expr` is text for `sympy.sympify`, and `latex` the whole equation, with any names that it uses.

    A constant also has a `value`. `kind` is `exact`, or `certified` where it holds decimals, which are right as
    printed.
    """

    name: str
    expr: str
    latex: str
    kind: Kind
    value: Scalar | None

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "value": self.value.to_dict() if self.value else None}

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"


@dataclass(frozen=True)
class Derivation:
    """The formulas of one topic. `result[name]` is one of them as a SymPy expression in plain symbols.

    Iterating gives the names.
    """

    topic: str
    activation: str | None
    _page: Page = field(repr=False)
    _format: str = field(repr=False)
    _standalone: bool = field(repr=False)
    network: str | None = None
    _formula: Formula | None = field(default=None, repr=False)
    _digits: int = field(default=DOUBLE_DIGITS, repr=False)

    @cached_property
    def _shown(self) -> Page:
        return polished(self._page, self._formula, self._digits)

    @cached_property
    def _printer(self) -> Printer:
        return Printer()

    @cached_property
    def formulas(self) -> tuple[DerivedFormula, ...]:
        # The text keeps erf: a reader that drops tiny values would lose an erfc that a huge exponential multiplies.
        printer = ExprPrinter()
        return tuple(
            DerivedFormula(
                e.name, printer.doprint(e.expression), derivation.equation_latex(e, self._printer), e.kind, e.value
            )
            for e in self._shown.formulas
        )

    @property
    def notes(self) -> list[str]:
        """The sentences that go with the formulas."""
        sections = (each for each in self._shown.sections if not (each.continues and each.equations))
        return [f"{markup.sentence_text(each.sentence)} {each.code}".rstrip() for each in sections]

    @property
    def assumptions(self) -> list[str]:
        """What the formulas assume of the activation's parameters."""
        return [ExprPrinter().doprint(each) for section in self._page.sections for each in section.conditions]

    @property
    def steps(self) -> list[str]:
        """One line for each rule used, if `steps=True`."""
        return [step.text for step in self._page.steps]

    def __iter__(self) -> Iterator[str]:
        return (equation.name for equation in self._page.formulas)

    def __getitem__(self, name: str) -> sympy.Expr:
        expression = with_erfc({equation.name: equation.expression for equation in self._page.formulas}[name])
        return expression.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in expression.free_symbols})

    def to_dict(self) -> dict[str, Any]:
        keys = ("topic", "activation", *["network"] * (self.network is not None), "assumptions", "notes", "steps")
        return {**{key: getattr(self, key) for key in keys}, "formulas": [each.to_dict() for each in self.formulas]}

    def latex(self, standalone: bool | None = None) -> str:
        """Paragraphs for a paper that loads amsmath and amssymb; or a whole document."""
        return derivation.as_latex(self._shown, self._printer, self._standalone if standalone is None else standalone)

    def python(self) -> str:
        """A module with one function for each formula."""
        return as_python(self._page)

    def __str__(self) -> str:
        if self._format == "text":
            return derivation.as_text(self._shown)
        return self.latex() if self._format == "latex" else self.python()

    def _repr_markdown_(self) -> str:
        return derivation.as_markdown(self._shown, self._printer)
