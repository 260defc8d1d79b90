"""A topic that is being built."""

from eftsym.render.derivation import Page
from eftsym.render.topics.request import Request


def cumulants(request: Request) -> Page:
    raise NotImplementedError


def ntk(request: Request) -> Page:
    raise NotImplementedError
