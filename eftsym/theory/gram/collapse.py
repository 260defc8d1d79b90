"""Whether a kernel has stopped telling different rows apart.

The first block of rows and the first block of columns are searched for two entries that differ. An ordinary kernel
shows two among the entries of the spot check, so it costs nothing. A matrix on disk or on a cluster is not read back.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from eftsym.numerics.arithmetic import Array
from eftsym.theory.gram.inputs import BLOCK, Inputs
from eftsym.theory.gram.plan import Plan
from eftsym.theory.gram.spot_check import Spot

TOLERANCE = 1e-6
_ANGLES_DIFFER = 1e-3

Entries = Callable[[slice, slice], Sequence[Array]]
"""Gives a tile of each matrix."""


def collapsed(plan: Plan, sample: list[Spot], entries: Entries) -> dict[str, bool]:
    """The matrices whose entries between different rows are all equal, and whether the diagonal equals them too."""
    names = plan.stack.names
    diagonals = [_diagonals(plan, name) for name in names]
    allowed = TOLERANCE * np.array([diagonal.min() for diagonal in diagonals])
    lowest, highest = np.full(len(names), np.inf), np.full(len(names), -np.inf)
    for values in _between_different_rows(plan, sample, entries):
        lowest = np.minimum(lowest, [part.min(initial=np.inf) for part in values])
        highest = np.maximum(highest, [part.max(initial=-np.inf) for part in values])
        if (highest - lowest > allowed).all():
            return {}
    found = {}
    for name, diagonal, low, high, slack in zip(names, diagonals, lowest, highest, allowed, strict=True):
        if 0 <= high - low <= slack:
            is_whole = max(high, diagonal.max()) - min(low, diagonal.min()) <= slack
            if is_whole or _angles_differ(plan):
                found[name] = bool(is_whole)
    return found


def _diagonals(plan: Plan, name: str) -> Array:
    return np.concatenate([each.last * (each.tangents if name == "ntk" else 1) for each in (plan.first, plan.second)])


def _between_different_rows(plan: Plan, sample: list[Spot], entries: Entries) -> Iterator[Iterable[Array]]:
    """Entries, a batch at a time, with an array for each matrix."""
    yield from (spot.found[:, None] for spot in sample if spot.gap or spot.variances[0] != spot.variances[1])
    head, blocks = slice(0, BLOCK), [[slice(at, at + BLOCK) for at in range(0, size, BLOCK)] for size in plan.shape]
    tiles = [(head, columns) for columns in blocks[1]] + [(rows, head) for rows in blocks[0][1:] if not plan.symmetric]
    for rows, columns in tiles:
        left, right = _as_bytes(plan.first.rows[rows]), _as_bytes(plan.second.rows[columns])
        if set(left).isdisjoint(right):
            yield entries(rows, columns)
        else:
            numbers = {row: number for number, row in enumerate(left + right)}
            differ = np.not_equal.outer(*([numbers[row] for row in side] for side in (left, right)))
            yield [part[differ] for part in entries(rows, columns)]


def _as_bytes(rows: Array) -> list[bytes]:
    """Adding 0 turns −0 into 0."""
    return np.add(rows, 0.0, order="C").view(f"V{rows[0].nbytes}").ravel().tolist()


def _angles_differ(plan: Plan) -> bool:
    """Rows that are all equally far apart, such as one-hot vectors, rightly have equal entries."""

    def directions(inputs: Inputs) -> Array:
        return inputs.unit_vectors(np.arange(min(len(inputs), BLOCK)))

    cosines = np.abs(directions(plan.first) @ directions(plan.second).T)
    apart = cosines[cosines < 1 - _ANGLES_DIFFER]
    return bool(apart.size and np.ptp(apart) > _ANGLES_DIFFER)
