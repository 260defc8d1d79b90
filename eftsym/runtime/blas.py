"""Holds BLAS at one thread. It sums in an order that depends on its threads, which differ between machines."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


class _Keeper(threading.Thread):
    """Holds the limit from the first of several overlapping calls to the last.

    In most builds of BLAS it is the whole process's, and threadpoolctl lets only the thread that set it lift it.
    """

    def __init__(self) -> None:
        super().__init__(name="eftsym-blas", daemon=True)
        self.libraries, self.calls = _libraries(len(sys.modules)), 0
        self.holding, self.released = threading.Event(), threading.Event()

    def run(self) -> None:
        try:
            with self.libraries.limit(limits=1, user_api="blas"):
                self.holding.set()
                self.released.wait()
        finally:
            self.holding.set()


_lock = threading.Lock()
_keeper: _Keeper | None = None


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _keeper
    with _lock:
        if _keeper is None or not _keeper.calls:
            _keeper = _Keeper()
            _keeper.start()
        keeper = _keeper
        keeper.calls += 1
    try:
        keeper.holding.wait()
        with keeper.libraries.limit(limits=1, user_api="blas"):  # For the builds in which each thread has its own.
            yield
    finally:
        with _lock:
            keeper.calls -= 1
            if not keeper.calls:
                keeper.released.set()
                keeper.join()


@lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> ThreadpoolController:
    """Looking for them takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()
