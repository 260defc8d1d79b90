import _thread
import subprocess
import sys
import threading
import time

import pytest

import eftsym
from eftsym.core import progress
from eftsym.core.errors import InputError
from eftsym.runtime.threads import run_chunks


@pytest.mark.parametrize("threads", [1, 3, None])
def test_fixed_chunks_and_progress_from_the_calling_thread(threads):
    chunks, reports = [], []
    with progress.listening(lambda *report: reports.append((threading.get_ident(), *report))):
        run_chunks("task", 10, 4, chunks.append, threads)
    assert sorted(chunks) == [slice(0, 4), slice(4, 8), slice(8, 10)]
    assert {report[0] for report in reports} == {threading.get_ident()}
    assert reports[-1][1:] == ("task", 10, 10)


def test_one_long_chunk_reports_before_it_ends():
    reports = []
    with progress.listening(lambda *report: reports.append(report)):
        run_chunks("task", 1, 1, lambda _: iter([None]), 1)
    assert reports == [("task, first steps", 1, 0), ("task", 1, 1)]


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_abandons_long_chunks(threads):
    finished = []

    def work(chunk):
        for step in range(2000):
            if (chunk.start, step) == (0, 20):
                _thread.interrupt_main()
            time.sleep(0.005)
            yield
        finished.append(chunk)

    with pytest.raises(KeyboardInterrupt):
        run_chunks("task", 2, 1, work, threads)
    assert not finished
    assert not any(thread.name.startswith("eftsym") for thread in threading.enumerate())


INTERRUPTED_ANYWHERE = """
import contextlib, signal, time
from eftsym.runtime import threads

threads._REPORT_SECONDS = 1e-5
signal.signal(signal.SIGALRM, signal.default_int_handler)
for attempt in range(1500):
    started = []

    def work(chunk):
        while True:
            if chunk.start and started == [True]:
                started.append(signal.setitimer(signal.ITIMER_REAL, 1e-4 + attempt * 5e-7))
            time.sleep(3e-4)
            yield

    with contextlib.suppress(KeyboardInterrupt), threads.progress.listening(lambda *_: started or started.append(True)):
        threads.run_chunks("task", 2, 1, work, 2)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs an interval timer")
def test_ctrl_c_ends_the_work_wherever_it_finds_the_waiting_thread():
    assert subprocess.run([sys.executable, "-c", INTERRUPTED_ANYWHERE], timeout=60).returncode == 0


@pytest.mark.parametrize("threads", [0, -1, 1.5, True, 10**6])
def test_refuses_a_bad_count(threads):
    with pytest.raises(InputError, match="`threads`"):
        run_chunks("task", 1, 1, print, threads)


def test_a_job_of_one_tile_shows_its_blocks(tmp_path):
    tasks = set()
    with progress.listening(lambda task, *_: tasks.add(task)):
        eftsym.gram("relu", [[1.0, 2.0], [3.0, 1.0]], depth=1, output=tmp_path / "k.npz")
    assert {"tiles", "Blocks of the Gram matrix"} <= tasks
