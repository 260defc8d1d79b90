import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from eftsym.core import budget
from eftsym.core.budget import within


def endless():
    """For a test that must fail and not hang, where Python no longer lets a thread be interrupted."""
    spin(10)


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def test_budgets_stop_endless_work_and_nest():
    assert within(5, lambda: within(0.05, endless, "inner"), "outer") == "inner"
    assert within(0.05, lambda: within(60, endless, "inner"), "outer") == "outer"


def test_any_thread_can_have_a_budget():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(within, 0.05, endless, "late").result() == "late"


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="Python has no clock for another thread here")
def test_other_threads_do_not_spend_a_budget():
    def wait_for_a_busy_thread():
        other = threading.Thread(target=spin, args=[0.3])
        other.start()
        other.join()
        return "done"

    assert within(0.05, wait_for_a_busy_thread, "late") == "done"


def test_an_interruption_that_is_swallowed_comes_again(monkeypatch):
    def stubborn():
        with suppress(BaseException):
            endless()
        endless()

    monkeypatch.setattr(budget, "_SECONDS_TO_UNWIND", 0.05)
    assert within(0.05, stubborn, "late") == "late"


def test_work_that_ends_at_its_deadline_leaves_no_interruption_behind(monkeypatch):
    monkeypatch.setattr(budget, "_SHORTEST_WAIT", 1e-4)
    monkeypatch.setattr(budget, "_SECONDS_TO_UNWIND", 1e-4)

    def nested(seconds):
        return within(1e-3, lambda: within(1e-3, lambda: spin(seconds), "inner"), "outer")

    outcomes = {nested(step * 1e-4) for step in range(100)}
    spin(0.05)
    assert outcomes - {None}


STARTING_BUDGETS = """
from eftsym.core import budget

def many_short_ones():
    while True:
        budget.within(9, int, None)

budget._SHORTEST_WAIT = 1e-4
assert {budget.within(1e-3, many_short_ones, "late") for _ in range(300)} == {"late"}
"""


def test_a_budget_may_run_out_while_an_inner_one_starts():
    assert subprocess.run([sys.executable, "-c", STARTING_BUDGETS], timeout=60).returncode == 0
