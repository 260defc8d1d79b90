"""For each block in turn, the factor on its weights at which a perturbation keeps its power."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from eftsym.core.errors import UndecidedError
from eftsym.numerics.arithmetic import Array
from eftsym.numerics.roots import Probe, narrowed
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

    Growth is nearly a power of the factor, so the search is on logarithmic axes, and needs about three passes. A kink
    makes a sampled growth jump, so a narrow bracket ends it too.
    """
    factor, fields = guess, np.empty(0)

    def probe(place: float) -> Probe:
        nonlocal factor, fields
        factor = math.exp(place)
        fields = output(factor)
        growth = power(fields[1])
        excess = math.log(max(growth, 1e-300) if math.isfinite(growth) else 1e300)
        return Probe(place, excess if abs(excess) > _TOLERANCE else 0.0)

    near = far = probe(math.log(guess))
    for tries in range(_MOST_STEPS):
        if near.value * far.value <= 0:
            narrowed(probe, (near, far), 0.0, _TOLERANCE / 20)
            renormalized(fields, layer)
            return factor, fields
        step = far.value / (4 if block.mlp else 2) * 2**tries
        near, far = far, probe(far.place - min(max(step, -_LONGEST_STEP), _LONGEST_STEP))
    how = "dies" if far.value < 0 else "grows"
    raise UndecidedError("no-solution", f"in block {layer} a perturbation {how} at every scale of the weights")
