"""Runs kernels that release the GIL on a pool of threads. The chunks are fixed, so threads never change a result."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from eftsym.core import limits, progress
from eftsym.runtime import backends

Work = Callable[[slice], Iterable[None] | None]

_REPORT_SECONDS = 0.1

_allotted: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def allotted(threads: int) -> Iterator[None]:
    """For a worker of a cluster, which uses its own threads whatever the job's sender has."""
    token = _allotted.set(threads)
    try:
        yield
    finally:
        _allotted.reset(token)


def thread_count(threads: int | None) -> int:
    """`threads` once checked; by default, the cores that this process may use."""
    if own := _allotted.get():
        return own
    if threads is not None:
        return limits.whole_number("--threads", threads, 1, limits.THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_chunks(task: str, total: int, size: int, work: Work, threads: int | None) -> None:
    """Calls `work` on each slice of `size` out of `total` items.

    Long work is a generator that yields wherever it may be abandoned, after Ctrl-C or another chunk's error.
    """
    starts = range(0, total, size)
    workers = min(thread_count(threads), len(starts))
    waiting, lock, stopped = iter(starts), threading.Lock(), threading.Event()
    done = steps = 0

    def drain(after_step: Callable[[], None] = lambda: None) -> None:
        nonlocal done, steps
        while not stopped.is_set():
            with lock:
                start = next(waiting, None)
            if start is None:
                return
            stop = min(start + size, total)
            for _ in work(slice(start, stop)) or ():
                if stopped.is_set():
                    return
                steps += 1
                after_step()
            with lock:
                done += stop - start
            after_step()

    def report() -> None:
        if done or not steps:
            progress.report(task, done, total)
        else:  # The first chunk may take long, as it fills the caches.
            progress.report(f"{task}, first steps", steps, 0)

    if workers <= 1:
        with backends.chosen("numba"):  # As in the pool, whose threads do not see the command's choice.
            drain(report)
        return

    def ended(running: threading.Lock, future: Future[None]) -> None:
        if future.exception():
            stopped.set()
        running.release()

    # On plain locks. Ctrl-C inside `concurrent.futures.wait` can leave a lock held, on which a worker waits for ever;
    # and `SimpleQueue.get` can outstay its timeout for good, if the thread is paused past the deadline.
    locks = [threading.Lock() for _ in range(workers)]
    with ThreadPoolExecutor(workers, thread_name_prefix="eftsym") as pool:
        try:
            futures = [pool.submit(drain) for _ in locks]
            for running, future in zip(locks, futures, strict=True):
                running.acquire()
                future.add_done_callback(partial(ended, running))
            for running, future in zip(locks, futures, strict=True):
                while not running.acquire(timeout=_REPORT_SECONDS):
                    report()
                future.result()
            report()
        finally:
            stopped.set()
