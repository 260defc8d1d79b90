"""μ_L, for the topic network."""

import sympy
from sympy import Expr

from eftsym.gaussian.dual import MEAN, SECOND_MOMENT, SQUARED_SLOPE
from eftsym.network import layers
from eftsym.network.arguments import depth
from eftsym.render.derivation import Equation, Section
from eftsym.render.markup import Letter
from eftsym.symbolic.expansions import NoLawError
from eftsym.theory.signal.derivation.block_formulas import Formulas
from eftsym.theory.signal.derivation.closed_slope import Unknown, closed_slope
from eftsym.theory.signal.slope_growth.average_terms import Q, closed_average

L = sympy.Symbol("L", positive=True)

_KINDS = {MEAN: "⟨σ⟩", SECOND_MOMENT: "⟨σ²⟩", SQUARED_SLOPE: "⟨σ′σ′⟩"}
_OPENING = (
    "At depth $L$, $μ_L$ is the slope at 1 of the output's correlation in the input's, for inputs of mean 0 and mean"
    " square 1"
)
_UNIFORM = " that are the same at every position, away from padded borders"
_PRODUCT = "No closed form is known. Each block takes the variance $q$ to $F$, and multiplies $μ$ by $ρ$."


def sigma(number: int) -> str:
    return f"σ_{{{number}}}" if number else "σ"


def slope_section(network: layers.serial, formulas: Formulas, order: list[str | None]) -> Section:
    opening = _OPENING + _UNIFORM * any(isinstance(part, layers.Mixing) for part in network.parts())
    try:
        found = closed_slope(network, formulas, order)
    except NoLawError as error:
        return Section(f"{opening}. No formula is given for it, since {error}.")
    shown: dict[Expr, Expr] = {depth: L}
    if found.mu is None:
        sentence = _PRODUCT
        rows = [("block_variance", "F", found.block.image), ("block_factor", "ρ", found.block.factor)]
    else:
        rows = [("mu", "μ_L", found.mu)]
        for number, symbol in enumerate(filter(found.mu.has, found.constants), 1):
            shown[symbol] = Letter(f"c_{{{number}}}")
            rows.append((f"c_{number}", shown[symbol].name, found.constants[symbol]))
        least = next((each for each in range(1, 100) if sympy.S(found.block.repeats).subs(depth, each) >= 1), 1)
        sentence = "It has a closed form" + f" for $L ≥ {least}$" * (least > 1)
        sentence += "." if found.rate is None else f", where ${shown[found.rate]} ≠ 1$."
    expanded: dict[Expr, Expr] = {depth: L}
    terms = (node for *_, row in rows for node in sympy.postorder_traversal(row) if isinstance(node, Unknown))
    averages = _averages(list(dict.fromkeys(terms)), formulas, order, shown, expanded)
    sentence += " $⟨…⟩_v$ is a mean over one Gaussian of variance $v$." * any(isinstance(n, Unknown) for n in shown)
    expanded |= {symbol: value.xreplace(expanded) for symbol, value in found.constants.items()}
    equations = [Equation(name, label, row.xreplace(expanded), shown=row.xreplace(shown)) for name, label, row in rows]
    return Section(f"{opening}. {sentence}", equations + averages)


def _averages(
    terms: list[Unknown],
    formulas: Formulas,
    order: list[str | None],
    shown: dict[Expr, Expr],
    expanded: dict[Expr, Expr],
) -> list[Equation]:
    """Their variances and closed forms. It adds each term to `shown` and `expanded`, the inner ones first."""
    equations, places = [], {Q: "q"}
    for term in terms:
        kind, index, variance = term.args
        if variance not in places:
            place = places[variance] = f"v_{{{len(places)}}}"
            name = f"v_{len(places) - 1}"
            equations.append(Equation(name, place, variance.xreplace(expanded), shown=variance.xreplace(shown)))
        place = places[variance]
        shown[term] = Letter(f"{_KINDS[kind].replace('σ', sigma(index))}_{{{place}}}")
        name = f"{kind}{index or ''}_at_{place.replace('{', '').replace('}', '')}"
        formula = formulas.get(order[index])
        if (form := closed_average(formula.expression, kind) if formula else None) is None:
            expanded[term] = sympy.Symbol(name)
        else:
            expanded[term] = form.xreplace({Q: variance.xreplace(expanded)})
            at = variance if variance.is_number else Letter(place)
            equations.append(Equation(name, shown[term].name, expanded[term], shown=form.xreplace({Q: at})))
    return equations
