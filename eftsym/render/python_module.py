"""A page of formulas as a Python module."""

import inspect
import re
import textwrap
from types import ModuleType

import sympy

from eftsym.certify import orthant
from eftsym.certify.program import whole_power
from eftsym.render import exported_balls, markup
from eftsym.render.derivation import Equation, Page
from eftsym.render.layout import kinds
from eftsym.render.source_code import BallPrinter, PythonPrinter, TextPrinter
from eftsym.render.text_lines import COLUMNS
from eftsym.symbolic.bivariate import Phi2
from eftsym.symbolic.normal_tails import with_erfc

_CANCELLING = {sympy.erf, sympy.erfc, Phi2}
_IN_BALLS = """

Its functions take and return floats. Those with a decorator compute in ball arithmetic, since their terms may cancel.
That needs the package python-flint.
"""
_IMPORTS = """import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from flint import {}"""


def as_python(page: Page) -> str:
    """A module with one function for each formula, of the symbols in it."""
    used = _CANCELLING & set().union(*(kinds(equation.expression) for equation in page.formulas))
    blocks = [f'"""{page.title}, derived by eftsym.{_IN_BALLS if used else ""}"""\n\n']
    blocks[0] += _IMPORTS.format("acb, " * (Phi2 in used) + "arb, ctx") if used else "import math"
    blocks += [_definitions(exported_balls), inspect.getsource(whole_power).strip()] if used else []
    blocks += [_definitions(orthant), "Phi2 = orthant"] if Phi2 in used else []
    correlation = page.correlation if used else None
    for section in page.sections:
        remarks = [markup.sentence_text(section.sentence), section.code, *map(markup.math_text, section.identities)]
        remarks += map(TextPrinter().doprint, section.conditions)
        remarks += [
            equation.text(TextPrinter())
            for each in section.equations
            if not each.name
            for equation in (each, *each.where)
        ]
        blocks.append("\n".join(f"# {line}" for remark in remarks for line in textwrap.wrap(remark, COLUMNS)))
        blocks += [_function(equation, correlation) for equation in section.formulas]
    steps = [f"# {step.text}" for step in page.steps]
    return "\n\n\n".join([*blocks, "\n".join(steps)] if steps else blocks)


def _definitions(module: ModuleType) -> str:
    """Its source after the imports, without its examples."""
    source = inspect.getsource(module).rpartition("\nfrom flint import ")[2].partition("\n")[2]
    return re.sub(r'\n\n    >>> .*?"""', '"""', source, flags=re.DOTALL).strip()


def _function(equation: Equation, correlation: sympy.Symbol | None) -> str:
    expression = equation.expression
    symbols = sorted(expression.free_symbols, key=lambda symbol: _natural(symbol.name))
    decorator, printer = "", PythonPrinter()
    if correlation in symbols or _CANCELLING & kinds(expression):
        decorator = f'@with_correlation("{correlation}")\n' if correlation in symbols else "@as_float\n"
        expression, printer = with_erfc(expression), BallPrinter()
    lines = textwrap.wrap(printer.doprint(expression), COLUMNS, break_long_words=False, break_on_hyphens=False)
    body = lines[0] if len(lines) == 1 else "(\n" + "".join(f"        {line}\n" for line in lines) + "    )"
    header = f"{decorator}def {equation.name}({', '.join(map(printer.doprint, symbols))}):"
    return f'{header}\n    """{markup.math_text(equation.label)}"""\n    return {body}'


def _natural(name: str) -> tuple[str, int, str]:
    return name.rstrip("0123456789").lower(), len(name), name
