"""Fields on the sphere, from a new process, with the kernels already compiled."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, at_most, command_cost

_BUDGET = 5
_CASES = (("exp(-x^2/2)", 20, "png"), ("relu", 20, "png"), ("tanh", 80, "png"), ("tanh", 80, "npy"))


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for activation, depth, suffix in _CASES:
            output = str(Path(folder) / f"field.{suffix}")
            arguments = ["field", activation, "--depth", str(depth), "--rows", "512", "-o", output]
            seconds = min(command_cost(arguments)[0] for _ in range(2))
            yield at_most(f"`field` of 512 rows, {activation}, depth {depth}, to .{suffix}", seconds, _BUDGET, "s")
