"""A page as its topic built it, to the page that is shown: collected, in Φ, and with names for what recurs."""

import re
from collections.abc import Iterator
from dataclasses import replace

import sympy
from sympy import Expr
from sympy.logic.boolalg import Boolean

from eftsym.activation.reading import Formula
from eftsym.certify.balls import exact_scalar
from eftsym.render.abbreviations import Abbreviations
from eftsym.render.coefficients import with_common_factor
from eftsym.render.collecting import collected
from eftsym.render.decimals import multiplied_out
from eftsym.render.derivation import Equation, Page, Section
from eftsym.render.layout import kinds
from eftsym.render.markup import GREEK_LETTERS, Typeset
from eftsym.render.normal_functions import Phi, in_erf, phi, written_out
from eftsym.render.ordering import is_negative
from eftsym.symbolic.bivariate import Phi2

_SHORT_FRACTION = 12
_LONG_FRACTION = 24
_MEANINGS = {
    Phi: "$Φ$ is the standard normal distribution function",
    phi: "$φ$ is the standard normal density",
    Phi2: "$Φ₂(h, k; r) = P(Z_1 < h, Z_2 < k)$ for standard normal $Z_1$, $Z_2$ of correlation $r$",
}


def polished(page: Page, activation: Formula | None, digits: int) -> Page:
    """Only what equations show is changed, never their `expression`."""
    taken = _letters(page)
    has_orthants = any(Phi2 in kinds(equation.visible) for equation in page.formulas)
    keeps_erf = bool(activation and "erf" in (activation.source or "").lower()) and not has_orthants
    rounds = bool(activation and _longest_number(activation.expression) > _SHORT_FRACTION)

    def tidied(equation: Equation) -> Expr:
        shown = equation.visible if keeps_erf else collected(equation.visible, "φ" not in taken)
        return (
            _rounded(shown, digits) if rounds and equation.name and _longest_number(shown) > _LONG_FRACTION else shown
        )

    formulas = [[tidied(equation) for equation in section.equations] for section in page.sections]
    names = Abbreviations([each for row in formulas for each in row] if activation else [], taken)

    def shortened(equation: Equation, formula: Expr) -> Equation:
        shown = names.shortened(formula)
        where = tuple(Equation("", name.name, names.definitions[name]) for name in names.needed_by(shown))
        return replace(equation, shown=shown, where=(*equation.where, *where))

    sections = [
        replace(
            section,
            equations=list(map(shortened, section.equations, row)),
            conditions=tuple(map(_on_both_sides, section.conditions)),
            details=[replace(each, shown=written_out(tidied(each))) for each in section.details],
        )
        for section, row in zip(page.sections, formulas, strict=True)
    ]
    return replace(page, sections=list(_with_definitions(sections)))


def _on_both_sides(condition: Boolean) -> Boolean:
    """t ≠ v for t − v ≠ 0."""
    if not (isinstance(condition, sympy.Ne) and condition.rhs == 0):
        return condition
    right, left = sympy.sift(sympy.Add.make_args(condition.lhs), is_negative, binary=True)
    sides = sympy.Add(*left), -sympy.Add(*right)
    return sympy.Ne(*sorted(sides, key=lambda side: side.is_number), evaluate=False)


def _longest_number(expression: Expr) -> int:
    bits = (abs(number.p).bit_length() + number.q.bit_length() for number in expression.atoms(sympy.Rational))
    return max(bits, default=0) * 3 // 10


def _rounded(formula: Expr, digits: int) -> Expr:
    """For an activation such as SELU, whose constants multiply up to fractions of a hundred digits."""

    def decimal(constant: Expr) -> Expr:
        if _longest_number(constant) <= _SHORT_FRACTION:
            return constant
        return sympy.Float(exact_scalar(in_erf(constant), digits).text, digits)

    return with_common_factor(list(sympy.Add.make_args(multiplied_out(formula, formula.free_symbols, decimal))))


def _letters(page: Page) -> set[str]:
    """Every letter that the page's mathematics uses."""
    sentences = [*(section.sentence for section in page.sections), *(step.sentence for step in page.steps)]
    texts = [part for sentence in sentences for part in sentence.split("$")[1::2]]
    for section in page.sections:
        texts += section.identities
        equations = [each for equation in section.equations for each in (equation, *equation.where)]
        shown = [*section.conditions, *(each.visible for each in equations)]
        texts += [each.label for each in equations]
        texts += [symbol.name for each in shown for symbol in each.free_symbols]
        texts += [re.sub(r"[A-Za-z]{2,}", "", each.text) for each in shown if isinstance(each, Typeset)]
    whole = re.sub(r"Var|Cov|exp|erf|sign|arcsin|cos|sin|binom", "", " ".join(texts))
    greek = {letter for letter, name in GREEK_LETTERS.items() if name in whole}
    return {*greek, *re.sub("|".join(GREEK_LETTERS.values()), "", whole)}


def _with_definitions(sections: list[Section]) -> Iterator[Section]:
    """Each name and function is defined once, after the first section that uses it."""
    defined: set[object] = set()
    for section in sections:
        yield section
        where = {each.label: each for equation in section.equations for each in equation.where}
        new = sorted((each for label, each in where.items() if label not in defined), key=_alphabetical)
        if new:
            yield Section("where", new, continues=True)
        shown = [each.visible for each in (*section.equations, *new)]
        used = {Phi for each in shown if isinstance(each, Typeset) and "Φ(" in each.text}.union(*map(kinds, shown))
        if meanings := [words for function, words in _MEANINGS.items() if function in used - defined]:
            yield Section(f"Here {_listed(meanings)}.", continues=True)
        defined |= {*where, *used}


def _alphabetical(definition: Equation) -> tuple[str, int, str]:
    return definition.label[0], len(definition.label), definition.label


def _listed(clauses: list[str]) -> str:
    return clauses[0] if len(clauses) == 1 else f"{', '.join(clauses[:-1])}, and {clauses[-1]}"
