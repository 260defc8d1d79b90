"""Results to standard output; progress and warnings to standard error."""

import json
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from eftsym.core import progress

_QUIET_SECONDS = 2.0
_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 5.0
_UNNAMED = "Working"


class Printable(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def answered(function: Callable[..., Any], flags: Mapping[str, Any]) -> Any:
    """Calls a public function with a command's `locals()`, whose names are its arguments."""
    arguments = {name: value for name, value in flags.items() if name != "json"}
    if "drop" in arguments:
        arguments["drop"] = ",".join(arguments["drop"] or ())
    return function(**arguments)


def show(result: Printable, as_json: bool) -> None:
    text = json.dumps(result.to_dict(), allow_nan=False) if as_json else str(result)
    with progress_line.cleared():
        print(text)


def warn(message: str) -> None:
    with progress_line.cleared():
        print(f"eftsym: {message}", file=sys.stderr)


class ProgressLine:
    """One line that rewrites itself on a terminal, and a line now and then in a log. Quick work shows nothing.

    A thread of its own draws it, so work that does not report is seen too. Rich's would write to a log only at the end.
    """

    def __init__(self) -> None:
        self._step, self._width, self._printing = _UNNAMED, 0, threading.RLock()

    @contextmanager
    def shown(self) -> Iterator[None]:
        self._step, ended = _UNNAMED, threading.Event()
        drawer = threading.Thread(target=self._draw, args=[time.monotonic(), ended], daemon=True)
        drawer.start()
        try:
            with progress.listening(self._note):
                yield
        finally:
            with self.cleared():
                ended.set()

    @contextmanager
    def cleared(self) -> Iterator[None]:
        with self._printing:
            if self._width:
                print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
                self._width = 0
            yield

    def _note(self, task: str, done: int, total: int) -> None:
        count = f"{done:,} of {total:,}" if total else f"{done:,} so far"
        self._step = _UNNAMED if done == total > 0 else f"{task}: {count}"

    def _draw(self, start: float, ended: threading.Event) -> None:
        wait = _QUIET_SECONDS
        while not ended.wait(wait):
            with self._printing, suppress(OSError):
                if ended.is_set():
                    return
                line, on_terminal = f"{self._step} ({time.monotonic() - start:.0f} s)", sys.stderr.isatty()
                print(f"\r{line:{self._width}}" if on_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
                self._width, wait = (len(line), _TERMINAL_INTERVAL) if on_terminal else (0, _LOG_INTERVAL)


progress_line = ProgressLine()
