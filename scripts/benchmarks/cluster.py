"""Two one-thread workers against one, and the cost of a task, on a cluster on loopback."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import eftsym
from benchmarks.harness import Row, at_most, best_seconds, speedup
from eftsym.files.zarr_store import CHUNK_SIDE
from eftsym.runtime.cluster.connection import LOCAL, connected
from eftsym.runtime.cluster.jobs import mapped, scheduled

_JOB_SECONDS = 45
_ROWS, _FEATURES, _TRIAL_DEPTH = 5 * CHUNK_SIDE, 64, 100
_TASKS = 1000
_TASK_MILLISECONDS = 20


def rows() -> Iterator[Row]:
    inputs = np.random.default_rng(0).normal(size=(_ROWS, _FEATURES))
    with TemporaryDirectory() as folder, connected(LOCAL, 1) as one, connected(LOCAL, 2) as two:

        def seconds(client: object, depth: int) -> float:
            start, store = time.perf_counter(), Path(folder) / "K.zarr"
            eftsym.gram("relu", inputs, depth=depth, cw=2, dtype="float32", output=store, scheduler=client)
            return time.perf_counter() - start

        for client in (one, two):  # Every worker loads its kernels.
            seconds(client, _TRIAL_DEPTH)
        short, long = seconds(one, _TRIAL_DEPTH), seconds(one, 3 * _TRIAL_DEPTH)
        per_layer = max(long - short, 0.1 * short) / (2 * _TRIAL_DEPTH)
        depth = min(max(_TRIAL_DEPTH + round((_JOB_SECONDS - short) / per_layer), _TRIAL_DEPTH), 10_000)
        work = f"`gram` of {_ROWS:,} rows, relu, depth {depth:,}, to .zarr, on two workers"
        yield speedup(work, seconds(two, depth), seconds(one, depth), "one worker", 1.6, "s")
        with scheduled(two):
            cost = best_seconds(lambda: list(mapped("Tasks", int, [()] * _TASKS)), repeats=2)
        yield at_most("An empty task, sent and collected", 1e3 * cost / _TASKS, _TASK_MILLISECONDS, "ms")
