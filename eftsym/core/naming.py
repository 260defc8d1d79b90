"""An argument's name in a message, as the caller spells it: `--depth` on the command line, `depth` in Python.

Only the name passes through here, never the message, so a user's own text in a message cannot be changed.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_IN_PYTHON = {"--from": "from_", "--json": ".to_dict()"}

_on_command_line = False  # Of the whole process, so that the threads of a job see it too.


def on_command_line() -> bool:
    return _on_command_line


@contextmanager
def naming_flags(wanted: bool = True) -> Iterator[None]:
    global _on_command_line
    before, _on_command_line = _on_command_line, wanted
    try:
        yield
    finally:
        _on_command_line = before


def named(flag: str, value: object = None) -> str:
    """With a `value`, it is what the caller would type. Text that is no flag is a name already, and stays as it is.

    >>> named("--input-file"), named("--method", "shape"), named("--header", False), named("--set", {"a": 0.5})
    ('`input_file`', "`method='shape'`", '`header=False`', "`set={'a': 0.5}`")
    >>> with naming_flags():
    ...     named("--input-file"), named("--method", "shape"), named("--header", False), named("--set", {"a": 0.5})
    ('--input-file', '--method shape', '--no-header', '--set a=0.5')
    """
    if not re.fullmatch("--[a-z0-9-]+", flag):
        return flag
    if not _on_command_line:
        name = _IN_PYTHON.get(flag) or flag[2:].replace("-", "_")
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    if value is None or isinstance(value, bool):
        return f"--no-{flag[2:]}" if value is False else flag
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {name}={each}" for name, each in value.items())
    return f"{flag} {shlex.quote(str(value))}"


class _Arguments:
    def __getattr__(self, name: str) -> str:
        if name.startswith("_"):
            raise AttributeError(name)
        return named("--" + name.rstrip("_").replace("_", "-"))


arg = _Arguments()
"""For use inside a sentence: f"lower {arg.depth}" is f"lower {named('--depth')}"."""
