"""The fixed text around generated functions."""

from typing import Any

import jinja2

WIDTH = 100

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("eftsym.codegen"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(values)


def inert(text: str) -> str:
    """Printable ASCII that spells `text` inside a docstring, and cannot end it."""
    lines = [""]
    for character in text:
        if len(lines[-1]) >= WIDTH:
            lines.append("")
        lines[-1] += '\\"' if character == '"' else character.encode("unicode_escape").decode()
    spelt = "\\\n".join(lines)
    return spelt[:-1] + "\\x20" if spelt.endswith(" ") else spelt
