"""Lists in sentences."""

from collections.abc import Iterable


def joined_by(conjunction: str, words: Iterable[str]) -> str:
    """
    >>> joined_by("or", "abc"), joined_by("and", "a")
    ('a, b or c', 'a')
    """
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last
