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
from eftsym.theory.gram.spot_check import Spot, errors
from eftsym.theory.gram.stack import Stack

_SHOWN = 6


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
    shape: tuple[int, int]
    dtype: str
    method: str
    nngp: Array | None = field(metadata=OPTIONAL)
    ntk: Array | None = field(metadata=OPTIONAL)
    output: str | None = field(metadata=OPTIONAL)
    _stack: Stack = field(repr=False)
    _spots: list[Spot] = field(repr=False)

    @cached_property
    def accuracy(self) -> GramAccuracy:
        """A few entries are computed again by quadrature, when this is first asked for."""
        rounding = float(np.finfo(self.dtype).eps)
        found = [max(error, float(f"{rounding:.1e}")) for error in errors(self._stack, self._spots)]
        return GramAccuracy("estimated", len(self._spots), *found)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "accuracy": jsonable(self.accuracy)}

    def _report(self) -> list[Block]:
        blocks: list[Block] = [Heading(f"σ(x) = {self.activation}, depth {self.depth}, {_setting(self._stack)}")]
        size = f"{self.shape[0]:,} × {self.shape[1]:,}"
        for name, matrix in (("NNGP", self.nngp), ("NTK", self.ntk)):
            if matrix is not None:
                corner = [[f"{value:.7g}" for value in row] for row in on_host(matrix[:_SHOWN, :_SHOWN])]
                blocks += [
                    f"{name}, {size}" + (", its first corner:" if max(self.shape) > _SHOWN else ":"),
                    Table(corner),
                ]
        if self.output:
            blocks.append(f"Wrote the {size} NNGP{' and NTK' * self._stack.ntk} to {self.output}, as {self.dtype}.")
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
