"""Both papers, whole, from a new process. It is run once, since it takes minutes."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, at_most, command_cost

_BUDGET = 600


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        seconds, gigabytes = command_cost(["reproduce", "-o", folder, "--threads", "2"])
    yield at_most("`reproduce`, everything, on two threads", seconds, _BUDGET, "s", f"peak memory {gigabytes:.1f} GB")
