"""Results to standard output; progress and warnings to standard error."""

import json
import sys
import time
from typing import Any, Protocol

_QUIET_SECONDS = 2.5
_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 5.0


class Printable(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def show(result: Printable, as_json: bool) -> None:
    progress_line.clear()
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result)


def warn(message: str) -> None:
    progress_line.clear()
    print(f"eftsym: {message}", file=sys.stderr)


class ProgressLine:
    """One line that rewrites itself on a terminal, and a line now and then in a log. Quick work shows nothing."""

    def __init__(self) -> None:
        self._due, self._width = 0.0, 0

    def start(self) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS

    def __call__(self, task: str, done: int, total: int) -> None:
        if time.monotonic() < self._due or done in (0, total):
            return
        on_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (_TERMINAL_INTERVAL if on_terminal else _LOG_INTERVAL)
        line = f"{task}: {done:,} of {total:,}" if total else f"{task}: {done:,} so far"
        print(f"\r{line:{self._width}}" if on_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
        self._width = len(line) if on_terminal else 0

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0


progress_line = ProgressLine()
