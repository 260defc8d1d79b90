"""A page of formulas as a Python module."""

import textwrap

from eftsym.render import markup
from eftsym.render.derivation import Equation, Page
from eftsym.render.source_code import PHI2_SOURCE, PythonPrinter, TextPrinter
from eftsym.render.text_lines import COLUMNS
from eftsym.symbolic.bivariate import Phi2


def as_python(page: Page) -> str:
    """A module with one function for each formula, of the symbols in it."""
    printer = PythonPrinter()
    blocks = [f'"""{page.title}, derived by eftsym."""\n\nimport math']
    blocks += [PHI2_SOURCE] * any(equation.expression.has(Phi2) for equation in page.formulas)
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
        blocks += [_function(equation, printer) for equation in section.formulas]
    steps = [f"# {step.text}" for step in page.steps]
    return "\n\n\n".join([*blocks, "\n".join(steps)] if steps else blocks)


def _function(equation: Equation, printer: PythonPrinter) -> str:
    symbols = sorted(equation.expression.free_symbols, key=lambda symbol: _natural(symbol.name))
    lines = textwrap.wrap(printer.doprint(equation.expression), COLUMNS, break_long_words=False, break_on_hyphens=False)
    body = lines[0] if len(lines) == 1 else "(\n" + "".join(f"        {line}\n" for line in lines) + "    )"
    header = f"def {equation.name}({', '.join(map(printer.doprint, symbols))}):"
    return f'{header}\n    """{markup.math_text(equation.label)}"""\n    return {body}'


def _natural(name: str) -> tuple[str, int, str]:
    return name.rstrip("0123456789").lower(), len(name), name
