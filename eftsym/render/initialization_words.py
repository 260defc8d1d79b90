"""What an initialization does to signals, in words, and the lines that set it up in PyTorch."""

import math
from decimal import Decimal

import sympy

from eftsym.activation.notation.printing import formula_text
from eftsym.core.errors import UndecidedError
from eftsym.core.naming import named
from eftsym.core.scalar import Scalar
from eftsym.core.vocabulary import x
from eftsym.network import layers
from eftsym.render.phrases import initialization_calls
from eftsym.theory.signal.criticality import EDGE_BIASES, Setting
from eftsym.theory.signal.fixed_points import FixedPoint, side_of_one
from eftsym.theory.signal.tuning.block_map import Block
from eftsym.theory.signal.tuning.subnetworks import Wiring

QUESTIONS = {
    "edge": "Which C_W, at this C_b, lets gradients neither vanish nor explode once the variance has settled (χ⊥ = 1)?",
    "point": "Which C_W and C_b keep small changes of both the variance and the direction (χ∥ = χ⊥ = 1)?",
    "shape": "How must σ be scaled and shifted for a network of this depth to keep its inputs apart, yet be nonlinear?",
}

CLASSES = {
    "scale-invariant": "Scale-invariant: every variance is a fixed point, so the inputs choose it; 1 is shown.",
    "K*=0": "K* = 0: σ passes through the origin, with a finite slope on each side. A small variance moves only as a "
    "power of the depth: towards 0 if the point is stable, and away if not. A variance near 1 may then explode, and "
    "shaping serves better.",
    "half-stable": "Half-stable: the variance approaches the point from one side, and drifts away on the other.",
    "line": "A line: χ∥ = χ⊥ at every variance, so the whole edge of chaos is critical; variance 1 is shown.",
}


TARGETS = {"tat": "κ_L″(1)", "dks": "κ_L′(1)", "rectifier": "κ_L(0)"}
BY_ROOT_SEARCH = "From the kernel's closed form. Only digits that the estimated errors support are shown."

RECTIFIER = (
    "σ is scale-invariant, so only β/α matters and one condition cannot be met: β is set to ±1, and Q′(1) is left free."
)


def instability(edge: Setting | None = None) -> str:
    """`edge` is a stable one to use in its place."""
    cure = (
        _use_edge(edge)
        if edge
        else f"Use a stable critical point if {named('--method', 'point')} finds one, and else "
        f"{named('--method', 'shape')}."
    )
    return (
        f"This fixed point is unstable: any other variance moves away from it, and so will a finite network's. {cure}"
    )


def no_stable_point(has_points: bool, edge: Setting | None) -> str:
    """What to use in place of a critical point."""
    cure = (
        _use_edge(edge)
        if edge
        else f"No stable edge of chaos was found at C_b from {EDGE_BIASES[0]} to {EDGE_BIASES[-1]}. Try "
        f"{named('--method', 'shape')}."
    )
    return f"No critical point is stable from both sides. {cure}" if has_points else cure


def _use_edge(edge: Setting) -> str:
    flags = f"{named('--method', 'edge')} {named('--cb', float(edge.cb))}"
    return (
        f"For a stable edge of chaos, use {flags}: there C_W = {float(edge.cw):.6g}, and the variance settles at "
        f"{float(edge.variance):.3g}."
    )


def block_notes(block: Block) -> list[str]:
    steps = layers.serial(*block.steps)
    said = [
        f"The block is {', '.join(map(str, block.steps))}. K* is the variance at its end, and C_W and C_b are for the "
        "layers that have none of their own."
    ]
    if steps.count(layers.Mixing):
        said.append("Signals are taken to be the same at every position, away from the borders.")
    if steps.count(layers.dropout):
        said.append("With dropout, χ⊥ is the gain of squared gradients; even equal inputs lose correlation.")
    return said


def shaping_notes(network: layers.Layer, wiring: Wiring) -> list[str]:
    said, parts = [], list(network.parts())
    if wiring.rescaled_sum is not None:
        said.append(
            f"The network's sums are not normalised: the squares of the first one's factors add up to "
            f"{wiring.rescaled_sum:.6g}, not 1, so later activations would miss the variance 1 that shaping needs. "
            "These values hold once every sum is divided by the root of that total, as in residual(…, skip=sqrt(1/2), "
            "branch=sqrt(1/2)) for equal factors."
        )
    kinds = {
        (
            layers.layer_norm,
            layers.rms_norm,
        ): "A norm only restores the variance 1, and a sum weighs its branches by "
        "the variances that they have, normalised or not.",
        (layers.Mixing,): "Convolutions, pools and attention count as for inputs that are the same at every position.",
        (layers.dropout,): "Dropout counts as switched off.",
    }
    said += [note for kind, note in kinds.items() if any(isinstance(layer, kind) for layer in parts)]
    if others := sorted({layer.formula for layer in parts if isinstance(layer, layers.act) and layer.formula}):
        said.append(
            f"Every activation counts as shaped to the same target. Run this again for {' and '.join(others)}, to get "
            "the values for those layers."
        )
    return said


def fate_of(point: FixedPoint | None) -> str:
    if point is None:
        return "explode"
    return "die" if float(point.variance) == 0 and side_of_one(point.chi_parallel) else "survive"


def phase_of(point: FixedPoint) -> str:
    return ("ordered", "critical", "chaotic")[1 + side_of_one(point.chi_perp)]


def fate_in_words(point: FixedPoint | UndecidedError | None, is_uniform: bool) -> str:
    preface = "" if is_uniform else "Suppose that the last layer repeats. "
    if isinstance(point, UndecidedError):
        return f"{preface}Where the variance ends up is undecided: {point}."
    if point is None:
        return f"{preface}Signals explode: the variance grows without bound."
    return f"{preface}{_variance_in_words(point)} {_gradients_in_words(point)}"


def _variance_in_words(point: FixedPoint) -> str:
    variance, side = float(point.variance), side_of_one(point.chi_parallel)
    earned = f"{variance:.{min(6, len(Decimal(point.variance.text).as_tuple().digits))}g}"
    if variance == 0 and point.variance.error:
        return f"The variance settles below {float(point.variance.error):.1g}, too near 0 to be placed."
    if side > 0:
        return f"The variance sits on the unstable fixed point {earned}, and leaves it if it is disturbed."
    if variance == 0 and side:
        return f"Signals die: the variance falls to 0, {_pace(point.depth_scale_parallel)}."
    if variance == 0:
        return "Signals survive: the variance tends to 0, but more slowly than any exponential."
    swing = ", from alternate sides" if float(point.chi_parallel) < -float(point.chi_parallel.error) else ""
    return f"Signals survive: the variance settles at {earned}{swing}."


def _gradients_in_words(point: FixedPoint) -> str:
    phase, pace = phase_of(point), _pace(point.depth_scale_perp)
    if phase == "critical":
        how = "" if point.chi_perp.kind == "exact" else ", to within its error"
        return f"The network is critical (χ⊥ = 1{how}): gradients neither vanish nor explode exponentially."
    if phase == "ordered":
        return f"The network is ordered (χ⊥ < 1): nearby inputs merge, and squared gradients vanish {pace}."
    return f"The network is chaotic (χ⊥ > 1): nearby inputs part, and squared gradients explode {pace}."


def _pace(depth_scale: Scalar) -> str:
    layers = float(depth_scale)
    if not layers and depth_scale.error:
        return f"by a factor e in under {float(depth_scale.error):.2g} layers"
    count = layers if layers < math.inf else Decimal(depth_scale.text)
    return f"by a factor e every {count:.3g} layers" if layers else "faster than any exponential"


def torch_line(cw: float, cb: float) -> str:
    return "; ".join(initialization_calls(math.sqrt(cw), math.sqrt(cb), "nn", 12))


def setting_rows(setting: Setting) -> list[tuple[str, object]]:
    return [
        ("C_W", f"{setting.cw}  (√C_W = {math.sqrt(float(setting.cw)):.10g})"),
        ("C_b", f"{setting.cb}  (√C_b = {math.sqrt(float(setting.cb)):.10g})"),
        ("variance K*", f"{setting.variance}  ({setting.stability})"),
        ("χ∥", setting.chi_parallel),
        ("χ⊥", setting.chi_perp),
    ]


def accuracy_in_words(*numbers: Scalar) -> str:
    if all(number.kind == "exact" for number in numbers):
        return "These values are exact."
    return "By quadrature. Only digits that the estimated errors support are shown."


def shaped_code(scale: float, shift: float, offset: float, gain: float) -> str:
    def term(number: float) -> str:
        return f"{'-' if number < 0 else '+'} {abs(number):.15g}"

    return f"shaped = lambda x: {gain:.15g} * (act({scale:.15g} * x {term(shift)}) {term(offset)})\n{torch_line(1, 0)}"


def rectifier_code(slope: float, gain: float) -> str:
    return f"shaped = lambda x: {gain:.15g} * nn.functional.leaky_relu(x, {slope:.15g})\n{torch_line(1, 0)}"


def rectifier_formula(slope: float, gain: float) -> str:
    return f"{gain:.15g}*max(x, {slope:.15g}*x)"


def shaped_formula(expression: sympy.Expr, *numbers: float) -> str:
    """The same as a formula that reads back."""
    scale, shift, offset, gain = (sympy.Rational(f"{number:.15g}") for number in numbers)
    return f"{formula_text(gain)}*({formula_text(expression.subs(x, scale * x + shift) + offset)})"
