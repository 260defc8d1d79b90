"""μ_L of a network in closed form: where its variance is constant, or follows a linear recursion."""

from collections.abc import Callable
from typing import NamedTuple

import sympy
from sympy import Expr, S

from eftsym.activation.activation import analyse
from eftsym.activation.reading import Formula
from eftsym.gaussian.dual import MEAN, SQUARED_SLOPE, dual_of
from eftsym.network import layers
from eftsym.symbolic.expansions import NoLawError
from eftsym.theory.signal.derivation.block_formulas import Formulas, kernel_of
from eftsym.theory.signal.slope_growth.average_terms import Q, closed_average
from eftsym.theory.signal.slope_growth.stages import Stage, stages_of
from eftsym.theory.signal.written_layers import has_dropout


class Unknown(sympy.Function):
    """Unknown(kind, index, variance) is an average of the activation that has this place among the formulas."""

    def _eval_is_real(self) -> bool:
        return True


class ClosedSlope(NamedTuple):
    """`mu` is None where there is no closed form. `constants` are the symbols in it, with their values."""

    block: Stage
    mu: Expr | None
    constants: dict[sympy.Symbol, Expr]

    @property
    def rate(self) -> Expr | None:
        """The constant of a geometric series in `mu`, which must not be 1."""
        divisors = (
            {power.base + 1 for power in self.mu.atoms(sympy.Pow) if power.exp == -1} if self.mu is not None else set()
        )
        return next((each for each in self.constants if each in divisors), None)


def closed_slope(network: layers.serial, formulas: Formulas, order: list[str | None]) -> ClosedSlope:
    """For inputs of mean square 1 and mean 0. It raises NoLawError unless the network has exactly one block."""

    def averages(layer: layers.act, kind: sympy.Symbol, variance: Expr) -> Expr:
        formula = formulas.get(layer.formula)
        if formula and kind == SQUARED_SLOPE and _is_rough(formula):
            raise NoLawError("an activation jumps or has a cusp, which makes it infinite")
        form = closed_average(formula.expression, kind) if formula else None
        if form is not None and _is_sum_of_powers(form):
            return form.xreplace({Q: variance})  # Powers of the variance may cancel.
        if formula and kind == MEAN and not formula.parameters and analyse(formula.expression).structure.parity < 0:
            return S.Zero
        return Unknown(kind, order.index(layer.formula), variance)

    if has_dropout(network):
        raise NoLawError("dropout makes the map of correlations jump at 1")
    stages = stages_of(network, averages)
    if len(stages) != 3:
        raise NoLawError("the network has several repeats over the depth")
    before, block, after = stages
    constants: dict[sympy.Symbol, Expr] = {}

    def named(value: Expr) -> Expr:
        if (value := sympy.factor(value)).is_Atom:
            return value
        symbol = next((each for each in constants if constants[each] == value), sympy.Dummy(positive=True))
        constants[symbol] = value
        return symbol

    start, lead = (each.xreplace({Q: S.One}) for each in before[:2])
    mu, end = _repeated(block, start, named)
    if mu is None or (end is None and after.factor.has(Q)):
        return ClosedSlope(block, None, {})
    mu *= named(lead) * (after.factor.xreplace({Q: end}) if after.factor.has(Q) else named(after.factor))
    return ClosedSlope(block, sympy.powsimp(mu, combine="exp"), constants)


def _repeated(block: Stage, start: Expr, named: Callable[[Expr], Expr]) -> tuple[Expr | None, Expr | None]:
    """The block's factor of μ and the last variance, each if it has a closed form."""
    image, factor, count = block.image, block.factor, S(block.repeats)
    if not image.has(Q) or sympy.cancel(image.xreplace({Q: start}) - start) == 0:
        fixed = start if image.has(Q) else image
        return named(factor.xreplace({Q: fixed})) ** (count - 1) * named(factor.xreplace({Q: start})), fixed
    rate = sympy.cancel(image.diff(Q)) if not any(each.has(Q) for each in image.atoms(Unknown)) else Q
    if rate.has(Q):
        return None if factor.has(Q) else named(factor) ** count, None
    if (offset := sympy.cancel(image - rate * Q)) == 0 and not factor.has(Q):
        return named(factor) ** count, start * sympy.factor(rate) ** count
    gain = sympy.cancel(factor * image / Q)  # Of dK/du.
    first, step = named(start), named(offset)
    if rate == 1:
        end = first + count * step
    else:
        growth = named(rate)
        end = growth**count * first + step * (growth**count - 1) / (growth - 1)
    if not gain.has(Q):
        return named(gain) ** count * first / end, end
    if rate != 1 or (shift := sympy.cancel((gain - 1) * Q)).has(Q):
        return None, end
    # The product of (q + g)/(q + b) over q = q_0, q_0 + b, …
    s, c, gamma = named(start / offset), named(shift / offset), sympy.gamma
    return gamma(count + s + c) * gamma(s + 1) / (gamma(s + c) * gamma(count + s + 1)), end


def _is_sum_of_powers(form: Expr) -> bool:
    terms = sympy.Add.make_args(sympy.expand_mul(form))
    return not any(term.as_independent(Q)[1].has(sympy.Add, sympy.Function) for term in terms)


def _is_rough(formula: Formula) -> bool:
    if not formula.parameters:
        return not dual_of(analyse(formula.expression)).has_finite_slope
    kernel = kernel_of(formula.expression)
    return kernel is not None and kernel.slope is sympy.oo
