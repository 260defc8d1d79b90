"""A time limit for symbolic work, which has no limit of its own."""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")
Fallback = TypeVar("Fallback")

_SHORTEST_WAIT = 0.02


def within(seconds: float, work: Callable[[], Value], otherwise: Fallback) -> Value | Fallback:
    """Run `work`, or give `otherwise` once it has used `seconds` of processor time.

    Processor time keeps a busy machine from changing a result. The interruption is an asynchronous exception,
    not a signal: signals belong to the calling program, and exist only in its main thread. It takes effect
    between bytecodes, so one long call into C is not cut short.
    """

    class OutOfTime(BaseException):
        """One class for each call, so that nested budgets catch only their own."""

    worker = ctypes.c_ulong(threading.get_ident())
    finished, guard = threading.Event(), threading.Lock()
    deadline = time.process_time() + seconds

    def watch() -> None:
        while not finished.wait(max(deadline - time.process_time(), _SHORTEST_WAIT)):
            with guard:
                if not finished.is_set() and time.process_time() >= deadline:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, ctypes.py_object(OutOfTime))
                    return

    threading.Thread(target=watch, daemon=True).start()
    try:
        try:
            return work()
        finally:
            with guard:
                finished.set()
    except OutOfTime:
        return otherwise
