"""An activation's name and formula as its user would print them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from lark import Token

from eftsym.activation.notation import building
from eftsym.activation.notation.parsing import Node
from eftsym.activation.notation.scope import Scope, parameter
from eftsym.activation.reading import Formula, read_formula
from eftsym.activation.written import Written, written_forms
from eftsym.core.vocabulary import x
from eftsym.render.derivation import Equation, Section
from eftsym.render.latex import Printer
from eftsym.render.latex_lines import typed_terms
from eftsym.render.latex_width import fits
from eftsym.render.markup import GREEK_LETTERS, Label, Typeset, math_latex, math_text
from eftsym.render.typed_formula import NotTypeset, Piece, Setter, name_piece

_WIDEST_FORMULA = 29.0
_CAPITALS = "ReLU ReLU6 PReLU RReLU RePU ELU CELU SELU GELU SiLU Swish Mish TeLU xIELU DyT RBF Snake Gabor Laplace"
_SPELLINGS = {word.lower(): word for word in f"{_CAPITALS} Gaussian Hermite CDF".split()}
_TITLES = {
    "gelu_tanh": "GELU (tanh form)",
    "gelu_fast": "fast GELU",
    "star_relu": "StarReLU",
    "ab_relu": "ABReLU",
    "hard_swish": "hardswish",
    "hard_tanh": "hardtanh",
    "log_sigmoid": "log-sigmoid",
}


@dataclass(frozen=True)
class Printed:
    """`name` is plain ASCII, safe anywhere, or None. `latex` and `text` are the right side of σ(`variable`) = ….

    `values` are LaTeX and text for each name that has a value.
    """

    name: str | None
    variable: Piece
    latex: str
    text: str
    values: tuple[tuple[Piece, Piece], ...] = ()

    @property
    def equation(self) -> str:
        """σ(x) = …, with the values, as LaTeX."""
        values = "".join(rf",\quad {name.latex} = {value.latex}" for name, value in self.values)
        return rf"\sigma({self.variable.latex}) = {self.latex}{values}"


def printed(activation: str | Formula, values: Mapping[str, object] | None = None, one_line: bool = False) -> Printed:
    r"""With `one_line` there is no cases environment, and the LaTeX is also Matplotlib's mathtext.

    >>> gelu = printed("gelu")
    >>> print(gelu.name, gelu.equation)
    GELU \sigma(x) = x \Phi(x)
    >>> print(printed("z if z > 0 else α*z", {"alpha": 0.1}, one_line=True).equation)
    \sigma(z) = z\ \mathrm{if}\ z > 0,\ \alpha z\ \mathrm{otherwise},\quad \alpha = 0.1
    """
    formula = activation if isinstance(activation, Formula) else read_formula(activation, values, free=True)
    if isinstance(activation, str) and activation == formula.text:  # As a result holds it: the name is worth finding.
        formula = replace(formula, source=None)
    for form in written_forms(formula):
        try:
            return _set(form, Setter(one_line))
        except (NotTypeset, RecursionError):
            continue
    return Printed(None, name_piece("x"), Printer().flat(formula.expression), formula.text)


def in_letters(formula: Formula) -> Formula | None:
    """With its long constants as the parameters that its page defines, if the catalogue has names for them.

    >>> in_letters(read_formula("selu")).parameters
    (alpha, lambda)
    """
    form = next(written_forms(formula), None)
    if not (form and form.entry and form.values and set(form.values) <= set(form.entry.parameters)):
        return None
    tree, values = _in_greek(form)
    letters = {name: parameter(name) for name in [*values, *(each.name for each in formula.parameters)]}
    return Formula(building.build(tree, Scope({form.variable: x, **letters})), tuple(letters.values()))


def _in_greek(form: Written) -> tuple[Node, Mapping[str, Node]]:
    synonyms = form.entry.synonyms if form.entry else {}
    greek = {own: other for other, own in synonyms.items() if other in GREEK_LETTERS.values() and own in form.values}
    return _renamed(form.tree, greek), {greek.get(name, name): value for name, value in form.values.items()}


def _set(form: Written, setter: Setter) -> Printed:
    tree, values = _in_greek(form)
    whole = setter.number(tree)
    listed = tuple((name_piece(name), setter.number(value)) for name, value in values.items())
    return Printed(_name(form), name_piece(form.variable), whole.latex, whole.text, listed)


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    children = (
        _renamed(child, names) if not isinstance(child, Token) else child.update(value=names.get(child, child.value))
        for child in node.children
    )
    return Node(node.data, list(children))


def _name(form: Written) -> str | None:
    if form.entry:
        words = form.entry.name.split("_")
        return _TITLES.get(form.entry.name) or " ".join(_SPELLINGS.get(word, word) for word in words)
    return form.name.replace("_", " ") if form.name and re.fullmatch(r"[\w +-]{2,40}", form.name, re.ASCII) else None


def activation_section(formula: Formula, symbol: str = "σ", subject: str = "The activation") -> Section:
    """The lines that open a page of `derive`. A formula that no line can hold as typed is broken as any other."""
    shown = printed(formula)
    sentence = f"{subject}, {shown.name}, is" if shown.name else f"{subject} is"
    sides = (shown.latex, *(value.latex for _, value in shown.values))
    if not all(fits(term, _WIDEST_FORMULA) for latex in sides for term in typed_terms(latex)):
        return Section(sentence, [Equation("", f"{symbol}(x)", formula.expression)])
    head = Piece(f"{math_latex(symbol).strip()}({shown.variable.latex})", f"{math_text(symbol)}({shown.variable.text})")
    rows = [(head, Piece(shown.latex, shown.text)), *shown.values]
    first, *values = (Equation("", Label(a.latex, a.text), Typeset(b.latex, b.text)) for a, b in rows)
    return Section(sentence, [replace(first, where=tuple(values))])
