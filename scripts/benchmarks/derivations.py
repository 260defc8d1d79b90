"""The topics of `derive`, and the expansion in 1/n: each from a new process, with an empty cache."""

from collections.abc import Iterator

from benchmarks.first import timed
from benchmarks.harness import Row

_GENERAL = ("cumulants", "ntk", "vertex", "jacobian", "limit-law")
_PARTICULAR = ("kernel", "cumulants", "ntk", "flow", "jacobian", "limit-law")
_ACTIVATIONS = ("relu", "tanh", "gelu", "elu", "hardswish")


def rows() -> Iterator[Row]:
    for topic in _GENERAL:
        yield from _timed(f"derive {topic}", 3)
    for activation in _ACTIVATIONS:
        for topic in _PARTICULAR:
            yield from _timed(f"derive {topic} {activation}", 3)
    for quantizer in ("clip(round(x),-8,7)", "clip(round(x),-20,20)"):
        yield from _timed(f"derive kernel {quantizer}", 3)
    for activation in ("", "gelu", "elu"):
        yield from _timed(f"derive cumulants {activation} --order 4", 30)
    for network in ("tanh", "gelu --cw 3", "elu --cw 1.5 --cb 0.1"):
        yield from _timed(f"propagate {network} --depth 1000 --order 3", 5)


def _timed(command: str, budget: float) -> Iterator[Row]:
    words = command.split()
    return timed(f"`{' '.join(words)}`", words, budget)
