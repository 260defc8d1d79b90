"""A real scheduler and two worker processes on loopback, shared by the tests of this folder."""

import logging

import numpy as np
import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def client():
    """One worker has one thread and the other two. A nanny replaces a worker that is killed."""
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    pages = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, scheduler_kwargs=pages, **settings) as cluster:
        cluster.new_spec = {**cluster.new_spec, "options": {**cluster.new_spec["options"], "nthreads": 2}}
        cluster.scale(2)
        with distributed.Client(cluster, set_as_default=False) as opened:
            opened.wait_for_workers(2, timeout=120)
            yield opened


@pytest.fixture
def rows():
    generator = np.random.default_rng(7)
    return generator.normal(size=(500, 6)) * generator.uniform(0.8, 1.2, (500, 1))


@pytest.fixture
def tasks_run(client):
    """Counts the parts that the workers have run since the test began."""

    def total():
        def finished(dask_scheduler):
            prefix = dask_scheduler.task_prefixes.get("eftsym")
            return 0 if prefix is None else prefix.state_counts["memory"]

        return client.run_on_scheduler(finished)

    before = total()
    return lambda: total() - before
