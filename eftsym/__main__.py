import atexit
import os
import sys
from contextlib import suppress

from eftsym.cli.program import main


def run() -> None:
    """`main` in a process of its own, which ends without taking Python's modules apart."""
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # Before the libraries' handlers, so it runs after them.
    try:
        main()
    except SystemExit as stop:
        statuses += [stop.code] if isinstance(stop.code, int) else []
        raise


def _leave(statuses: list[int]) -> None:
    with suppress(OSError):
        for status in statuses:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)


if __name__ == "__main__":
    if vars(sys.modules["__main__"]) is globals():
        run()
    else:  # Through `runpy`, inside a program that has an exit status of its own.
        main()
