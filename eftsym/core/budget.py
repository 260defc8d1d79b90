"""A time limit for symbolic work, which has no limit of its own."""

import ctypes
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from eftsym.core.errors import UndecidedError

Value = TypeVar("Value")
Fallback = TypeVar("Fallback")

_SHORTEST_WAIT = 0.02
_SECONDS_TO_UNWIND = 1.0

# A thread that is being started still has its parent's number. It would take the parent's interruption and die, and
# the parent would wait for it for ever.
_STARTING = threading.Lock()

ran_out = threading.Event()
"""Set once any work of this process has been cut short. Its fallback may live on in memory, and shape later results."""


def within(seconds: float, work: Callable[[], Value], otherwise: Fallback) -> Value | Fallback:
    """Run `work`, or give `otherwise` once this thread has used `seconds` of processor time.

    That clock keeps a busy machine, and the caller's other threads, from changing a result. The interruption is an
    asynchronous exception, not a signal: signals belong to the calling program, and exist only in its main thread.
    It takes effect between bytecodes, so one long call into C is not cut short.
    """

    class OutOfTime(BaseException):
        """One class for each call, so that nested budgets catch only their own."""

    # Locks, because an exception cannot come between the end of a `with` block and the release of its lock.
    worker, clock, running, deciding = threading.get_ident(), _thread_clock(), threading.Lock(), threading.Lock()

    def watch(deadline: float) -> None:
        left = seconds
        while not running.acquire(timeout=max(left, _SHORTEST_WAIT)):
            with deciding, _STARTING:
                if running.locked() and (left := deadline - clock()) <= 0:
                    _interrupt(worker, OutOfTime)
                    deadline = clock() + _SECONDS_TO_UNWIND  # Again then, since a bare `except` may swallow it.
        running.release()

    try:
        try:
            with running:
                with _STARTING:
                    threading.Thread(target=watch, args=[clock() + seconds], daemon=True).start()
                return work()
        finally:
            with deciding:  # An interruption that is under way arrives here, and none comes later.
                pass
    except OutOfTime:
        ran_out.set()
        return otherwise


def in_time(seconds: float, work: Callable[[], Value], message: str) -> Value:
    """As `within`, for work that has nothing to fall back on."""
    if finished := within(seconds, lambda: [work()], None):
        return finished[0]
    raise UndecidedError("time", message)


def _thread_clock() -> Callable[[], float]:
    """One that another thread can read. On macOS and Windows, Python has only the whole process's."""
    if not hasattr(time, "pthread_getcpuclockid"):
        return time.process_time
    return partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))


def _interrupt(thread: int, exception: type[BaseException]) -> None:
    """By CPython's documented C interface, which the standard library does not wrap."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(exception))
