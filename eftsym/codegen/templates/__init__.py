"""The fixed text around generated functions."""

import textwrap
from functools import cache
from typing import Any

WIDTH = 100


@cache
def _environment() -> Any:
    import jinja2  # Not needed where the source is in the cache.

    loader = jinja2.PackageLoader("eftsym.codegen")
    return jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True
    )


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def wrapped(text: str) -> list[str]:
    """Lines of code, in which a minus sign is no place to break."""
    return textwrap.wrap(text, WIDTH, break_on_hyphens=False)


def inert(text: str) -> str:
    """Printable ASCII that spells `text` inside a docstring, and cannot end it."""
    lines = [""]
    for character in text:
        if len(lines[-1]) >= WIDTH:
            lines.append("")
        lines[-1] += '\\"' if character == '"' else character.encode("unicode_escape").decode()
    spelt = "\\\n".join(lines)
    return spelt[:-1] + "\\x20" if spelt.endswith(" ") else spelt
