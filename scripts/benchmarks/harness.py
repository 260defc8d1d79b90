"""Timing, and the rows of the table."""

import os
import resource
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
    # A child inherits its parent's peak memory, so a small process stands between.
    command = [sys.executable, "-I", __file__, sys.executable, "-m", "eftsym", *arguments]
    answer = subprocess.check_output(command, env={**os.environ, **(environment or {})}, text=True)
    seconds, gigabytes = map(float, answer.split())
    return seconds, gigabytes


def _print_cost(command: Sequence[str]) -> None:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)


if __name__ == "__main__":
    _print_cost(sys.argv[1:])
