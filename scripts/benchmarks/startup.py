"""Whole commands, each from a new process."""

import tempfile
from collections.abc import Iterator

from benchmarks.harness import Row, at_most, command_cost, first_cost

NEW_FORMULA = "x*tanh(x)+sin(x)/3"


def _best(*arguments: str, repeats: int = 3) -> float:
    return min(command_cost(arguments)[0] for _ in range(repeats))


def rows() -> Iterator[Row]:
    yield at_most("`eftsym --help`", _best("--help"), 0.3, "s")
    for formula in (NEW_FORMULA, "gelu", "max(x**2-2,min(x,cos(x)))"):
        seconds = min(first_cost(["classify", formula])[0] for _ in range(3))
        yield at_most(f"`classify {formula}`, empty cache", seconds, 2, "s")
    for formula in (NEW_FORMULA, "mish"):
        with tempfile.TemporaryDirectory() as cache:
            first, second = (command_cost(["verify", formula], cache)[0] for _ in range(2))
        yield at_most(f"`verify {formula}`, empty cache", first, 10, "s")
        yield at_most(f"`verify {formula}`, the second time", second, 4, "s")
    topics = ("faa-di-bruno", "depth", "moment-coefficients", "field-variance", "gegenbauer", "fno-series", "vertex")
    commands = [*([topic] for topic in topics), ["wick", "--powers", "4,2"], ["kernel", "gelu"], ["kernel", "tanh"]]
    seconds, slowest = max((_best("derive", *command, repeats=2), command) for command in commands)
    yield at_most(f"`derive`, the slowest topic (`{' '.join(slowest)}`)", seconds, 2, "s")
    yield at_most("`derive depth --order 10`", _best("derive", "depth", "--order", "10", repeats=1), 10, "s")
