"""For each block in turn, the factor on its weights at which a perturbation keeps its power."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.numerics.arithmetic import Array
from eftsym.theory.operator.block_fields import Passage, power, renormalized, spread
from eftsym.theory.operator.blocks import Block

SKIP_SHARE = 0.5
"""A gate that alone would pass more of a perturbation than this is turned down, to leave the weights a part."""

_TOLERANCE = 2e-3
_MOST_STEPS = 40
_LONGEST_STEP = 1.0


def critical_factors(blocks: Sequence[Block], lifted: Array, count: int, rng: np.random.Generator) -> Array:
    """One sample of the factors on the weights and on the outer gate, in the shape (blocks, 2)."""
    fields, factors = spread(lifted, count), [(1.0, 1.0)]
    with np.errstate(over="ignore", invalid="ignore"):
        for layer, block in enumerate(blocks):
            passage = Passage(block, fields, rng)
            alone = power(passage(0.0)[1]) if block.outer_gate else 0.0
            gate = math.sqrt(SKIP_SHARE / max(alone, SKIP_SHARE))
            weights, fields = neutral_factor(lambda factor: passage(factor, gate), factors[-1][0], block, layer)  # noqa: B023
            factors.append((weights, gate))
    return np.array(factors[1:])


def neutral_factor(output: Callable[[float], Array], guess: float, block: Block, layer: int) -> tuple[float, Array]:
    """The factor at which `output` holds a perturbation of power 1, and that output.

    Growth is nearly a power of the factor, so secants on logarithmic axes need about three passes. They are kept
    inside the bracket, because a kink makes a sampled growth jump.
    """
    place, slope, low, high = math.log(guess), 4.0 if block.mlp else 2.0, -math.inf, math.inf
    previous: tuple[float, float] | None = None
    for _ in range(_MOST_STEPS):
        fields = output(math.exp(place))
        growth = power(fields[1])
        excess = math.log(max(growth, 1e-300)) if math.isfinite(growth) else math.inf
        if abs(excess) <= _TOLERANCE or high - low <= _TOLERANCE / 10:
            renormalized(fields, layer)
            return math.exp(place), fields
        low, high = (place, high) if excess < 0 else (low, place)
        if previous and math.isfinite(secant := (excess - previous[1]) / (place - previous[0])):
            slope = max(secant, _TOLERANCE)
        previous = place, excess
        place -= float(np.clip(excess / slope, -_LONGEST_STEP, _LONGEST_STEP))
        if not low < place < high:
            place = (low + high) / 2
    how = "dies" if high == math.inf else "grows"
    raise UndecidedError("no-solution", f"in block {layer} a perturbation {how} at every scale of the weights")
