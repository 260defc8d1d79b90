import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np  # noqa: F401 (it loads BLAS)
import pytest
from threadpoolctl import ThreadpoolController

from eftsym.runtime import blas


def overlap(count):
    """`count()` in each of two threads that stay alive, after each step: A enters, B enters, A leaves, B leaves."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        calls, seen = {first: ExitStack(), second: ExitStack()}, []
        for thread, enters in (first, True), (second, True), (first, False), (second, False):
            step = (calls[thread].enter_context, blas.one_blas_thread()) if enters else (calls[thread].close,)
            thread.submit(*step).result()
            seen.append(tuple(each.submit(count).result() for each in calls))
        return seen


def test_overlapping_calls_hold_one_thread_and_give_the_others_back():
    libraries = ThreadpoolController().select(internal_api="openblas").select(threading_layer="pthreads")
    if not libraries:
        pytest.skip("it needs the OpenBLAS of NumPy's own builds")
    with ThreadPoolExecutor(1) as setter:  # A thread that ends, since the one that sets a limit keeps control of it.
        before = setter.submit(libraries.limit, limits=3).result()
    try:
        seen = overlap(lambda: max(each["num_threads"] for each in libraries.info()))
    finally:
        with ThreadPoolExecutor(1) as setter:
            setter.submit(before.restore_original_limits).result()
    assert seen == [(1, 1), (1, 1), (1, 1), (3, 3)]


def test_a_blas_with_a_limit_for_each_thread(monkeypatch):
    own = threading.local()

    @contextmanager
    def limit(limits, user_api):
        before, own.threads = getattr(own, "threads", 3), limits
        yield
        own.threads = before

    monkeypatch.setattr(blas, "_libraries", lambda _: SimpleNamespace(limit=limit))
    assert overlap(lambda: getattr(own, "threads", 3)) == [(1, 3), (1, 1), (3, 1), (3, 3)]


def test_an_error_ends_the_hold():
    with pytest.raises(ZeroDivisionError), blas.one_blas_thread(), blas.one_blas_thread():
        raise ZeroDivisionError
    assert "eftsym-blas" not in [thread.name for thread in threading.enumerate()]
