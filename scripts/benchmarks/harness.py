"""Timing, and the rows of the table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    beside: str
    target: str
    met: bool


def best_seconds(work: Callable[[], object], repeats: int = 5, warm: bool = True) -> float:
    """The shortest wall time of several runs, after one that is not timed."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[warm:])


def speedup(work: str, ours: float, theirs: float, beside: str, target: float, unit: str) -> Row:
    """`ours` and `theirs` are costs in `unit`, timed in this run."""
    ratio = theirs / ours
    measured = f"{ratio:,.{0 if ratio > 20 else 2}f}× ({ours:.3g} {unit})"
    return Row(work, measured, f"{beside} ({theirs:.4g} {unit})", f"{target:g}×", ratio >= target)


def at_most(work: str, value: float, limit: float, unit: str = "", beside: str = "") -> Row:
    return Row(work, f"{value:.3g} {unit}".strip(), beside, f"≤ {limit:g} {unit}".strip(), value <= limit)


def command_cost(arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> tuple[float, float]:
    """Wall seconds and peak gigabytes of `eftsym …` in a new process."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "eftsym", *arguments]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, env={**os.environ, **(environment or {})})
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
