"""A topic that is being built."""

from eftsym.render.derivation import Page
from eftsym.render.topics.request import Request


def limit_law(request: Request) -> Page:
    raise NotImplementedError
