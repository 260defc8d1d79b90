"""What the numbers of a classification mean, in plain words."""

import math

import sympy

from eftsym.activation.activation import Activation
from eftsym.core.scalar import Scalar
from eftsym.theory.signal.fluctuations import drift
from eftsym.theory.signal.regime import Regime, slope_is_infinite

_EXAMPLE_WIDTH = 1000
_LONGEST_CLOSED_FORM = 70


def regime_meaning(regime: Regime, slope: Scalar, limit: Scalar | None) -> str:
    if regime == "low-disorder":
        return (
            f"Each layer multiplies the squared distance between close inputs by {beside_one(slope, 'under')}, so a "
            "deep network forgets its input exponentially fast and tends to a constant." + _slowness(slope)
        )
    if regime == "sparse":
        return (
            "Close inputs neither merge nor part exponentially: the edge of chaos. A deep network keeps its power "
            "in low frequencies, while its derivatives do not die."
        )
    rate = "without bound" if math.isinf(float(slope)) else f"by {beside_one(slope, 'over')}"
    ending = "" if limit is None else f" Unaligned inputs end at the correlation {beside_one(limit, 'under')}."
    return (
        f"Each layer multiplies the squared distance between close inputs {rate}, so a deep network is a rough "
        f"function whose frequencies grow exponentially.{ending}{_slowness(slope)}"
    )


def beside_one(value: Scalar, side: str) -> str:
    excess = float(value) - 1
    if abs(excess) > 1e-3:
        return f"{value:.4g}"
    return f"1 {'+' if excess > 0 else '−'} {abs(excess):.2g}" if abs(excess) > 1e-14 else f"just {side} 1"


def _slowness(slope: Scalar) -> str:
    excess = max(abs(float(slope) - 1), 1e-15)
    if excess > 1e-3:
        return ""
    return f" But κ′(1) is so near 1 that the network acts as a sparse one for {1 / excess:.0e} layers or more."


def variance_meaning(activation: Activation, bias: float, chi: Scalar) -> str:
    size = abs(float(chi))
    sign, kind = ("<", "stable") if size < 1 - 1e-6 else ("≈", "marginal") if size <= 1 + 1e-6 else (">", "unstable")
    opening = f"|χ∥| {sign} 1: the unit variance that this assumes is {kind}."
    found, network = drift(activation, bias, size, _EXAMPLE_WIDTH), f"A network of width {_EXAMPLE_WIDTH}"
    if found is None:
        return f"{opening} The higher moments of σ, which tell how long a finite network keeps it, were not found."
    if math.isinf(depth := found.depth_at(0.5**2)):
        return f"{opening} {network} keeps it to about {max(math.ceil(100 * found.limit**0.5), 1)}% at any depth."
    layers = max(1, round(depth))
    return (
        f"{opening} {network} strays from it by 50% after about {layers:,} layer{'s' * (layers > 1)}, unless its "
        "layers are normalised."
    )


def caveats(activation: Activation, bias: sympy.Expr) -> list[str]:
    notes = []
    if slope_is_infinite(activation, bias):
        cause = "jumps" if activation.roughness == 0 else "has a cusp"
        notes.append(f"σ {cause}, so κ′(1) is infinite: outside the hypothesis of the theorem, which needs κ in C¹.")
    if activation.structure.is_linear and bias == 0:
        notes.append("σ is linear: κ′(1) = 1, but the field stays at degree 1 and every correlation is kept for ever.")
    notes += [f"This assumes that {statement}, which is not proven." for statement in activation.assumptions[:1]]
    if doubtful := next((each for each in activation.breakpoints if not each.is_proven), None):
        notes.append(f"How smooth σ is at x = {doubtful.point} is not proven, and the finite moments depend on it.")
    if not activation.is_complete:
        notes.append(f"Kinks were located for |x| < {activation.window:.0f}; the rest of the line is bounded.")
    return notes


def without_limit(reason: str) -> str:
    return f"The limit correlation was not computed: {reason}."


def kink_name(order: float) -> str:
    if order != int(order):
        return f"like |x|^{order:.4g}"
    return {0: "a jump", 1: "a kink"}.get(int(order), f"in derivative {int(order)}")


def provenance(value: Scalar) -> str:
    if value.kind != "exact":
        return f"{value.kind} ± {value.error}"
    is_worth_showing = value.exact is not None and len(value.exact) <= _LONGEST_CLOSED_FORM and "inf" not in value.text
    return f"exact: {value.exact}" if is_worth_showing else "exact"


def latex_value(value: Scalar) -> str:
    if value.text in ("inf", "-inf"):
        return "= " + value.text.replace("inf", r"\infty")
    mantissa, _, exponent = value.text.partition("e")
    relation = "=" if value.exact is not None and value.exact.lstrip("-").isdigit() else r"\approx"
    number = value.exact if relation == "=" else mantissa + (rf" \times 10^{{{int(exponent)}}}" if exponent else "")
    return f"{relation} {number}"
