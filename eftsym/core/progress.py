"""Long work says how far it has come. Nothing is shown unless a listener is installed, as the command line does."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(task: str, done: int, total: int) -> None:
    """A `total` of 0 is an unknown one."""
    if listener := _listener.get():
        listener(task, done, total)


def notice(sentence: str) -> None:
    """What a person wants to know before a long wait. It is no warning, since nothing is wrong."""
    print(sentence, file=sys.stderr, flush=True)


def tracked(task: str, items: Collection[Item]) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(task, done, len(items))
        yield item
    report(task, len(items), len(items))


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def muted() -> AbstractContextManager[None]:
    """For the steps of a task that reports for itself."""
    return listening(None)
