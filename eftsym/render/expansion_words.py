"""The tables and sentences with which `propagate` reports its terms in 1/n."""

import math
from collections.abc import Iterator, Mapping, Sequence

from eftsym.render.earned import listed_layers
from eftsym.render.markup import RAISED
from eftsym.render.report import Block, Table
from eftsym.render.results.expansion import Column
from eftsym.theory.signal.expansion.walk import Failure

_ROWS, _COLUMNS = 10, 6

ONLY_FORMAL = (
    "σ may grow exponentially. If it does, a finite network's moments can be infinite from layer 2 on, and the series"
    " in 1/n then describes only the bulk of the law."
)


def cumulant_tables(columns: Mapping[str, Column], order: int, depth: int) -> Iterator[Block]:
    yield (
        f"The cumulants of a finite network's variance, through {_power(order)}. Column k_j has the coefficient of"
        " 1/n^j in the k-th cumulant."
    )
    keys = list(columns)
    size = math.ceil(len(keys) / math.ceil(len(keys) / _COLUMNS))
    for first in range(0, len(keys), size):
        yield _table({key: columns[key] for key in keys[first : first + size]}, depth)


def tangent_table(columns: Sequence[Column], depth: int) -> Iterator[Block]:
    yield (
        "A finite network's NTK H, for neurons i ≠ j: E H_ii = Θ + shift/n, Cov(H_ii, H_jj) = A/n, E H_ij² = B/n,"
        " Cov(z_i², H_jj) = D/n and E z_i z_j H_ij = F/n."
    )
    yield _table(dict(zip(("NTK Θ", "shift", "A", "B", "D", "F"), columns, strict=True)), depth)


def cumulant_failures(failures: Sequence[Failure]) -> Iterator[str]:
    for failure in _news(failures):
        order = failure.average.squares - 1
        lost = f"the expansion fails at the order {_power(order)}" if order else "the expansion ends"
        yield f"{_cause(failure)}, so {lost} from layer {failure.layer + 1} on."


def tangent_failures(failures: Sequence[Failure]) -> Iterator[str]:
    for failure in _news(failures):
        lost = {(0, 1): "the NTK itself is", (0, 2): "A and B, of the order 1/n, are"}.get(failure.average[:2])
        state = "infinite" if lost and failure.diverges else "undefined"
        yield f"{_cause(failure)}, so {lost or 'terms of the order 1/n are'} {state} from layer {failure.layer + 1} on."


def _news(failures: Sequence[Failure]) -> Iterator[Failure]:
    """A higher moment is worth a sentence only if it fails sooner than the lower ones."""
    for place, failure in enumerate(failures):
        if all(failure.layer < lower.layer for lower in failures[:place]):
            yield failure


def _cause(failure: Failure) -> str:
    powers = zip(("σ", "σ′"), failure.average, strict=False)
    mean = "E " + "".join(letter + str(2 * power).translate(RAISED) for letter, power in powers if power)
    what = "diverges" if failure.diverges else "is beyond the range of doubles"
    return f"{mean} {what} at the variance of layer {failure.layer}"


def _power(order: int) -> str:
    return "1/n" + str(order).translate(RAISED) * (order > 1)


def _table(columns: Mapping[str, Column], depth: int) -> Table:
    rows = [(layer, *(column.cell(layer) for column in columns.values())) for layer in listed_layers(depth, _ROWS)]
    return Table(rows, ("layer", *columns))
