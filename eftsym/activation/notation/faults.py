"""Refusals that point at a place in the text, or suggest a name."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from lark import Token

from eftsym.core.errors import InputError

_CONTEXT = 38


class Fault(InputError):
    """A refusal that knows its place in the text."""

    def __init__(self, cause: str, message: str, at: Token | int) -> None:
        super().__init__(cause, message)
        self.position = at if isinstance(at, int) else at.start_pos or 0

    def shown_in(self, text: str) -> InputError:
        """The same refusal, followed by the text and a caret under the place."""
        start, end = max(self.position - _CONTEXT, 0), self.position + _CONTEXT
        before = ("…" if start else "") + text[start : self.position]
        line = before + text[self.position : end] + ("…" if end < len(text) else "")
        return InputError(self.cause, f"{self.message}\n  {printable(line)}\n  {' ' * len(before)}^")


@contextmanager
def located(at: Token | int, unless: type[InputError] = Fault) -> Iterator[None]:
    """Give this place to any refusal that has none yet."""
    try:
        yield
    except (Fault, unless):
        raise
    except InputError as error:
        raise Fault(error.cause, error.message, at) from None


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def quoted(value: object) -> str:
    text = printable(str(value))
    return f"'{text[:_CONTEXT]}…'" if len(text) > _CONTEXT else f"'{text}'"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A question to end a message with, or nothing where no known name is near."""
    name, candidates = name[:_CONTEXT].lower(), sorted(known)
    shuffled = [candidate for candidate in candidates if sorted(candidate.lower()) == sorted(name)]
    near = list(dict.fromkeys(shuffled + difflib.get_close_matches(name, candidates, n=2, cutoff=0.7)))
    return f" Did you mean {' or '.join(near[:2])}?" if near else ""
