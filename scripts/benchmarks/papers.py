"""Both papers, whole, and the report, from a new process. Each is run once, since it takes long."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, at_most, command_cost

_BUDGET = 600


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        seconds, gigabytes = command_cost(["reproduce", "-o", folder, "--threads", "2"])
    yield at_most("`reproduce`, everything, on two threads", seconds, _BUDGET, "s", f"peak memory {gigabytes:.1f} GB")
    for formula in ("x*tanh(exp(x/2))", "x*tanh(exp(x))+cos(x)/7"):
        with TemporaryDirectory() as folder:
            yield at_most(
                f"`report {formula}`", command_cost(["report", formula, "-o", f"{folder}/page.html"])[0], 30, "s"
            )
