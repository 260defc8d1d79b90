"""A smooth activation whose kernel has a closed form, such as erf or GELU, compiled as it stands.

The form gives a correlation and not a gap, and may cancel. So it must agree with wide floats at the extreme variances.
Where the layers magnify rounding, it gives up the pairs that come close, and `tiles` takes them from the start.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy

from eftsym.certify.program import translate
from eftsym.codegen.gram_closed_form import Separated, closed_form_kernel, separated
from eftsym.core.remembering import remembered
from eftsym.gaussian.averages import SECOND_MOMENT, SQUARED_SLOPE
from eftsym.gaussian.job import LAYERS_AT_ONCE, SET_UP, Job, Side, correlations, nearer_end
from eftsym.gaussian.lowering.tiles import Tiles
from eftsym.gaussian.pairs.choice import in_closed_form
from eftsym.numerics.arithmetic import DOUBLES, Array, DoubleArrays
from eftsym.runtime.backends import on_host
from eftsym.runtime.gram import compiled_kernel, padding
from eftsym.symbolic.pair_kernels import q1, q2, u

if TYPE_CHECKING:
    from eftsym.gaussian.dual import Dual

_LARGEST_GAIN, _CLOSE = 100, 2.0**-10
_TOLERANCE = 1e-14

_evaluator = lru_cache(maxsize=256)(DOUBLES.evaluator)


class ClosedForm:
    """Pairs that come nearer than `close` to either end are given up."""

    name = "the closed form"
    keeps_equal_pairs = False

    def __init__(self, dual: "Dual", job: Job, form: Separated, close: float) -> None:
        self._dual, self._job, self._form, self._close = dual, job, form, close

    def through(self, rows: Side, columns: Side, state: list[Array]) -> Iterator[None]:
        start = [part.copy() for part in state] if self._close else []
        if np.signbit(state[0]).any():
            np.subtract(1, correlations(state[0]), out=state[0])
        kernel = compiled_kernel(closed_form_kernel, form=self._form, sequel=self._job.sequel, wary=bool(self._close))
        sides = rows.features, columns.features, self._features(0, rows), self._features(1, columns)
        for first in range(0, len(rows.variances), LAYERS_AT_ONCE):
            kernel(self._close, *(part[first : first + LAYERS_AT_ONCE] for part in sides), *state)
            yield
        if self._close and (lost := np.isnan(state[0]) & ~np.isnan(start[0])).any():
            start[0][~lost] = np.nan
            down, across = (on_host(np.flatnonzero(lost.any(axis=axis))) for axis in (1, 0))
            down, across = down[padding(len(down))], across[padding(len(across))]
            again = [part[np.ix_(down, across)] for part in start]
            yield from self._tiles.through(rows.taken(down), columns.taken(across), again)
            for part, values in zip(state, again, strict=True):
                part[np.ix_(down, across)] = np.where(np.isnan(again[0]), part[np.ix_(down, across)], values)

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles(self._dual, self._job)

    def _features(self, number: int, side: Side) -> Array:
        if (key := (self._form, number)) not in side.derived:
            own = [side.squares**-0.5, np.sqrt(side.variances / side.squares)]
            with SET_UP:
                own += [_evaluator(feature)(side.variances) for feature in self._form.features[number]]
            side.derived[key] = np.stack(own, axis=1)
        return side.derived[key]


def closed_form(dual: "Dual", job: Job) -> ClosedForm | None:
    averages = dual.mean(SQUARED_SLOPE, job.variances), dual.mean(SECOND_MOMENT, job.variances)
    if not (averages[1] > 0).all():
        return None
    gain, close = 1.0, 0.0
    for slope in (averages[0] * job.variances / (averages[1] + job.floors[:, None])).max(axis=1).tolist():
        if (gain := 1 + slope * gain) > _LARGEST_GAIN:
            close = _CLOSE
    extremes = 2.0 ** math.floor(math.log2(job.variances.min())), 2.0 ** math.ceil(math.log2(job.variances.max()))
    form = sound_form(dual, job.sequel.tangent is not None, extremes, close)
    return ClosedForm(dual, job, form, close) if form else None


@lru_cache(maxsize=256)
def sound_form(
    dual: "Dual", slope: bool, extremes: tuple[float, float], close: float, is_rounded: bool = False
) -> Separated | None:
    """As it was derived; or else with cosh and sinh as exponentials, which do not overflow at a large variance.

    If the correlation `is_rounded`, the form may err by as much as the slope makes of that.
    """
    assert dual.closed
    derived = [dual.closed.form.pair, dual.closed.form.derivative_pair][: 1 + slope]
    laws = [(first, second, gap) for first in extremes for second in extremes for gap in (close, 0.3, 1.1, 2 - close)]

    def choose() -> int | None:
        exact = np.array([in_closed_form(dual, first, second, *nearer_end(gap)) for first, second, gap in laws]).T
        first, second, gaps = np.array(laws).T
        wanted, sizes = [1 - exact[0], exact[1] / np.sqrt(first) / np.sqrt(second)], np.sqrt(exact[2:]).prod(axis=0)
        tolerance = _TOLERANCE * (max(np.abs(exact[1]).max() / 8, 1) if is_rounded else 1)
        for index, rewrite in enumerate(_REWRITINGS):
            found = translate(DoubleArrays(), list(map(rewrite, derived)), q1, q2, u)(first, second, 1 - gaps)
            allowed = tolerance, tolerance * np.maximum(np.abs(exact[1]), 1) / np.sqrt(first) / np.sqrt(second)
            if all((np.abs(a / sizes - b) <= most).all() for a, b, most in zip(found, wanted, allowed, strict=False)):
                return index
        return None

    with np.errstate(all="ignore"):
        index = remembered("sound-form", (dual.key, slope, extremes, close, is_rounded), choose)
    return None if index is None else separated(*map(_REWRITINGS[index], derived))


def _in_exponentials(formula: sympy.Expr) -> sympy.Expr:
    formula = formula.replace(lambda node: isinstance(node, sympy.cosh | sympy.sinh), lambda node: node.rewrite("exp"))
    return sympy.powsimp(sympy.expand_mul(formula), combine="exp")


def _without_differences(formula: sympy.Expr) -> sympy.Expr:
    """For small and large variances at once: as a difference of exponentials, sinh cancels near 0."""
    return _in_exponentials(formula.replace(sympy.sinh, lambda angle: sympy.tanh(angle) * sympy.cosh(angle)))


_REWRITINGS = (lambda formula: formula, _in_exponentials, _without_differences)
