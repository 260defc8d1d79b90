"""The accuracy of a network's Gram matrix, estimated from how far a few entries move when every layer errs a little."""

import math
from collections import deque

import numpy as np

from eftsym.codegen.network_cells import TwoSlopeCode
from eftsym.core.progress import tracked
from eftsym.numerics.arithmetic import Array
from eftsym.runtime.blas import one_blas_thread
from eftsym.theory.gram.networks.compiled import Compiled
from eftsym.theory.gram.networks.plan import NetworkPlan
from eftsym.theory.gram.networks.program import aligned

_NUDGE, _METHOD_ERROR, _ROUNDING = 2.0**-51, 2e-14, 2e-15
_INPUTS_SEARCHED, _UNRESOLVED = 128, 1e-11


def spots(plan: NetworkPlan) -> list[tuple[int, int]]:
    """Among the first inputs: the longest against the shortest, and the two that are closest without being equal."""
    left, right = (each[:_INPUTS_SEARCHED].reshape(min(len(each), _INPUTS_SEARCHED), -1) for each in plan.inputs)
    lengths = [np.sqrt(np.square(each).sum(axis=1)) for each in (left, right)]
    units = [each / (length + (length == 0))[:, None] for each, length in zip((left, right), lengths, strict=True)]
    chords = np.array([np.square(units[1] - each).sum(axis=1) for each in units[0]])
    closest = np.unravel_index(np.where(chords > _ROUNDING**2, chords, np.inf).argmin(), chords.shape)
    return list(
        dict.fromkeys([(int(lengths[0].argmax()), int(lengths[1].argmin())), (int(closest[0]), int(closest[1]))])
    )


@one_blas_thread()
def errors(plan: NetworkPlan, pairs: list[tuple[int, int]]) -> list[float]:
    """For each matrix, the error of an entry over the geometric mean of the two diagonal entries."""
    follower = plan.follower
    is_exact = all(isinstance(code, TwoSlopeCode) for code in follower.codes.values())
    each_layer = (
        _ROUNDING if is_exact else max(_METHOD_ERROR, *(dual.profile.error for dual in follower.duals.values()))
    )
    moves = np.max([_moves(plan, each_layer, *pair) for pair in tracked("Checking entries", pairs)], axis=0)
    return [float(f"{each_layer * math.sqrt(4 + len(follower.codes)) + move:.1e}") for move in moves]


def _moves(plan: NetworkPlan, each_layer: float, row: int, column: int) -> Array:
    follower, work = plan.follower, aligned(plan.follower.single.size)
    facts = plan.sets.facts(0, np.array([row])), plan.sets.facts(1, np.array([column]))

    def entries(first: int, second: int, nudge: float = 0.0) -> Array:
        compiled, found = (
            Compiled(follower.graph, follower.single, plan.methods, follower.rounding, nudge),
            list[Array](),
        )
        deque(compiled.through(compiled.side(facts[first], 1, 0), compiled.side(facts[second], 1, 1), work, found), 0)
        return np.array(found)[:, 0, 0]

    plain, roots = entries(0, 1), [np.sqrt(entries(each, each).diagonal(0, 1, 2).clip(0)) for each in (0, 1)]
    bounds = roots[0][:, :, None] * roots[1][:, None]
    bounds[bounds == 0] = np.inf
    moves = (np.abs(entries(0, 1, _NUDGE) - plain) / bounds).max(axis=(1, 2)) * each_layer / _NUDGE
    # Below the rounding, the angle between two points is taken as 0. The NTK of a kink is linear in that angle.
    kinks = sum(bool(dual.activation.breakpoints) for dual in follower.duals.values())
    differ = not np.array_equal(plan.inputs[0][row], plan.inputs[1][column])
    if kinks and differ and (plain[0] / bounds[0]).diagonal().min() > 1 - _UNRESOLVED:
        jumps = any(dual.activation.roughness < 1 for dual in follower.duals.values())
        moves[0 if jumps else 1 :] += kinks * math.sqrt(follower.rounding)
    return moves
