"""One HTML page that needs no network, from sections of report blocks and pictures."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2

from eftsym.render.figures import Figure, write_figure
from eftsym.render.report import Block


@dataclass(frozen=True)
class Picture:
    """`source` is a data address, or the path of a file relative to the page."""

    source: str
    caption: str
    alt: str

    @classmethod
    def embedded(cls, figure: Figure, caption: str, alt: str) -> "Picture":
        stream = io.BytesIO()
        write_figure(figure, stream, "png")
        return cls("data:image/png;base64," + base64.b64encode(stream.getvalue()).decode(), caption, alt)


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Block | Picture]


def page(title: str, sections: Sequence[Section], lead: Sequence[Block | Picture] = ()) -> str:
    """`lead` stands between the title and the list of contents. All text is escaped."""
    return _templates().get_template("page.html.jinja").render(title=title, lead=lead, sections=sections)


def fragment(blocks: Sequence[Block]) -> str:
    """The same markup without a page around it, for a notebook."""
    return _templates().from_string('{% from "parts.html.jinja" import show %}{{ show(blocks) }}').render(blocks=blocks)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("eftsym.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    return environment
