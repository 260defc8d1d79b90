"""A network as stages in a row: blocks that are repeated with the depth, and the steps between them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy
from sympy import Expr, S

from eftsym.network import layers
from eftsym.network.layers import Layer
from eftsym.symbolic.expansions import NoLawError
from eftsym.theory.signal.slope_growth.average_terms import Q
from eftsym.theory.signal.slope_growth.close_inputs import Averages, in_formulas
from eftsym.theory.signal.written_layers import blocks_in

_MEAN = sympy.Symbol("m", real=True)
_MOST_UNROLLED = 16


class Stage(NamedTuple):
    """It takes the variance Q to `image`, and multiplies μ by `factor`. A block does so `repeats` times."""

    image: Expr
    factor: Expr
    repeats: Expr | None


def in_a_row(steps: Sequence[Layer]) -> Iterator[Layer]:
    """With the brackets opened that hide a repeat over the depth."""
    for step in steps:
        if isinstance(step, layers.serial):
            yield from in_a_row(step.steps)
        elif isinstance(step, layers.repeat) and blocks_in(step) and step.times in range(_MOST_UNROLLED):
            yield from in_a_row(step.steps * step.times)
        else:
            yield step


def stages_of(network: Layer, averages: Averages) -> list[Stage]:
    """The inputs have the mean 0. A stage must not depend on any other mean."""
    stages, between, mean = [], list[Layer](), S.Zero

    def mean_after(steps: Sequence[Layer], mean: Expr) -> Expr:
        return S.Zero if in_formulas(averages, steps, Q, mean).mean == 0 else _MEAN

    def add(steps: Sequence[Layer], count: Expr | None) -> None:
        nonlocal mean
        after = in_formulas(averages, steps, Q, mean)
        if count is not None and after.mean != 0 and mean == 0:
            after = in_formulas(averages, steps, Q, _MEAN)
        stages.append(Stage(sympy.cancel(after.variance), sympy.cancel(after.tangent / after.variance), count))
        if stages[-1].image.has(_MEAN) or stages[-1].factor.has(_MEAN):
            raise NoLawError("a mean over the channels builds up beside the variance")
        mean = S.Zero if after.mean == 0 else _MEAN

    for step in in_a_row([network]):
        if not blocks_in(step):
            between.append(step)
            continue
        if not isinstance(step, layers.repeat) or blocks_in(step.block):
            raise NoLawError("a repeat over the depth lies inside a branch or another repeat")
        block, cut = list(in_a_row(step.steps)), 0
        if mean_after(between, mean) != 0 or mean_after(block, S.Zero) != 0:
            # A, B, A, B, … is also A, then B, A repeated, then B. After the right A, the mean is 0.
            cut = next((at for at in range(len(block), 0, -1) if mean_after(block[:at], _MEAN) == 0), 0)
        add(between + block[:cut], None)
        add(block[cut:] + block[:cut], step.times - min(cut, 1))
        between = block[cut:] if cut else []
    add(between, None)
    return stages
