"""What `gram` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from eftsym.core.naming import arg
from eftsym.core.scalar import Kind
from eftsym.numerics.arithmetic import Array
from eftsym.render.phrases import layer_variances
from eftsym.render.report import Block, Heading, Table
from eftsym.render.results.result import OPTIONAL, Computed, jsonable
from eftsym.runtime.backends import on_host
from eftsym.theory.gram.spot_check import errors
from eftsym.theory.gram.stack import Stack

_SHOWN = 6
_WORTH_A_FILE = 600  # Seconds.


@dataclass(frozen=True)
class GramAccuracy:
    """The error of an entry (i, j), over the geometric mean of that kernel at (i, i) and at (j, j)."""

    kind: Kind
    entries_checked: int
    nngp: float
    ntk: float | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, eq=False)
class Gram(Computed):
    """The matrices are None where they were written to `output`."""

    activation: str
    depth: int
    shape: tuple[int, ...]
    dtype: str
    method: str
    nngp: Array | None = field(metadata=OPTIONAL)
    ntk: Array | None = field(metadata=OPTIONAL)
    output: str | None = field(metadata=OPTIONAL)
    _stack: Stack | None = field(default=None, repr=False)
    _spots: list[Any] = field(default_factory=list, repr=False)
    _errors: list[float] = field(default_factory=list, repr=False)
    network: str | None = field(default=None, metadata=OPTIONAL)

    @cached_property
    def accuracy(self) -> GramAccuracy:
        """A few entries are computed again; for a plain stack by quadrature, when this is first asked for."""
        rounding = float(np.finfo(self.dtype).eps)
        estimates = errors(self._stack, self._spots) if self._stack else self._errors
        found = [max(error, float(f"{rounding:.1e}")) for error in estimates]
        return GramAccuracy("estimated", len(self._spots), *found)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "accuracy": jsonable(self.accuracy)}

    def _report(self) -> list[Block]:
        setting = f", {_setting(self._stack)}" if self._stack else ""
        blocks: list[Block] = [Heading(f"σ(x) = {self.activation}, depth {self.depth}{setting}")]
        blocks += [f"Network: {self.network}"] * (self.network is not None)
        size, has_positions = " × ".join(f"{each:,}" for each in self.shape), len(self.shape) > 2
        part = ", between the first positions" if has_positions else ", its first corner" * (max(self.shape) > _SHOWN)
        for name, matrix in (("NNGP", self.nngp), ("NTK", self.ntk)):
            if matrix is not None:
                corner = on_host((matrix[..., 0, 0] if has_positions else matrix)[:_SHOWN, :_SHOWN])
                blocks += [f"{name}, {size}{part}:", Table([[f"{value:.7g}" for value in row] for row in corner])]
        if self.output:
            blocks.append(
                f"Wrote the {size} NNGP{' and NTK' * bool(self.accuracy.ntk)} to {self.output}, as {self.dtype}."
            )
        error, count = max(self.accuracy.nngp, self.accuracy.ntk or 0), self.accuracy.entries_checked
        return [
            *blocks,
            f"By {self.method}. The estimated error is {error:g} of the diagonal's size, from "
            f"{count} {'entry' if count == 1 else 'entries'} computed again.",
        ]


def _setting(stack: Stack) -> str:
    if stack.calibrated:
        return f"unit variance with the bias Γb = {stack.cb[0]:g}"
    cw, cb = (values[0] if min(values) == max(values) else values for values in (stack.cw, stack.cb))
    return layer_variances(cw, cb, 6)


def forecast_in_words(seconds: float, threads: int, is_written: bool, on_cluster: bool) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, count = next(((unit, seconds / size) for unit, size in units if seconds >= 2 * size), ("seconds", seconds))
    where = f"{threads} thread{'s' * (threads > 1)} of this machine's processor"
    advice = f" With {arg.output}, a run that is stopped can be resumed." * (seconds > _WORTH_A_FILE and not is_written)
    rounded = float(f"{count:.2g}") if count >= 10 else round(count)
    return f"This {'would' if on_cluster else 'will'} take about {rounded:,.0f} {unit} on {where}.{advice}"


def slow_method_in_words(variance: float) -> str:
    return (
        f"With variances up to {variance:.3g}, the activation needs its slowest method, whose first fits can take "
        "minutes. Smaller inputs or weights are much quicker."
    )


def few_digits_in_words(error: float) -> str:
    return (
        f"some entries may be off by {error:g} of the diagonal's size. The network magnifies rounding: it parts inputs "
        "that are almost equal, or normalises a signal that is almost constant."
    )


def collapse_in_words(name: str, with_diagonal: bool) -> str:
    """It holds no number, so that Python shows it once, however often a search over settings meets it."""
    if with_diagonal:
        return (
            f"the {name.upper()} has collapsed to a constant, to within 1e-6 of its size, though the rows differ. "
            f"Lower {arg.depth} or {arg.cb}, scale the inputs up, or take {arg.cw} and {arg.cb} from `eftsym init`."
        )
    return (
        f"the {name.upper()} between different rows has collapsed to a constant, to within 1e-6 of the diagonal's "
        f"size. Lower {arg.depth} or {arg.cw}, scale the inputs down, or take {arg.cw} and {arg.cb} from `eftsym "
        "init`."
    )
