"""A page of an activation with long constants, such as SELU, shown in the letters that stand for them."""

from collections.abc import Callable
from dataclasses import replace

import sympy

from eftsym.core.errors import EftsymError
from eftsym.render.activation_names import activation_section, in_letters
from eftsym.render.derivation import Equation, Page
from eftsym.render.topics.request import Request


def lettered(build: Callable[[Request], Page], request: Request) -> Page:
    """The topic's page. It shows the same derivation with those letters free, if that assumes nothing of them."""
    page, formula = build(request), request.formula
    if formula is None or request.variance is not None or (twin := in_letters(formula)) is None:
        return page
    try:
        general = build(replace(request, formula=twin))
    except EftsymError:
        return page
    formulas = {equation.name: equation for equation in general.formulas}
    if any(each.conditions for each in general.sections) or _shown_names(general) != _shown_names(page):
        return page

    values = activation_section(formula).equations[0].where

    def shown(equation: Equation) -> Equation:
        other = formulas.get(equation.name)
        if other is None or other.expression.has(sympy.Float, sympy.oo):
            return equation
        uses_letters = not other.visible.free_symbols.isdisjoint(twin.parameters)
        return replace(equation, shown=other.visible, where=values * uses_letters + other.where)

    return replace(page, sections=[replace(each, equations=list(map(shown, each.equations))) for each in page.sections])


def _shown_names(page: Page) -> list[str]:
    return [equation.name for section in page.sections for equation in section.equations if equation.name]
