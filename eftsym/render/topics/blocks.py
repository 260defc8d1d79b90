"""The topic network: the recursions of one block, and μ_L."""

import re
from collections.abc import Iterable

from sympy import Expr

from eftsym.network import layers
from eftsym.network.arguments import depth
from eftsym.render.activation_names import activation_section
from eftsym.render.derivation import Equation, Page, Section, Step
from eftsym.render.markup import Letter
from eftsym.render.topics.depth_slope import L, sigma, slope_section
from eftsym.render.topics.request import Request, refuse_reserved
from eftsym.symbolic.rules import SAME
from eftsym.theory.signal.derivation.block_formulas import Quantity, Recursion, Station, recursion_of
from eftsym.theory.signal.slope_growth.close_inputs import size_of

_LONGEST_EXPANDED = 3_000
_RESERVED = re.compile(r"[KLu]|[qm][12]?|Theta|C_[Wb]|same|depth|\w+_[0-9]+|\w+_at_q")
_SYMBOLS = {"K": "K", "q1": "q", "q2": "q′", "Theta": "Θ", "m1": "m", "m2": "m′", "u": "u"}
_AVERAGES = {
    "product": "⟨σσ⟩",
    "slopes": "⟨σ′σ′⟩",
    "second1": "⟨σ²⟩",
    "second2": "⟨σ²⟩′",
    "mean1": "⟨σ⟩",
    "mean2": "⟨σ⟩′",
}
_PLACES = {"q1": "(y,y)", "q2": "(y′,y′)"}
_OUTPUTS = {"K": "covariance", "Theta": "ntk", "q1": "variance", "m1": "mean"}
_MAPS = {
    layers.conv: ("the $n$ taps $d$ at the stride $s$, a padded zero among them", "(1/n) Σ_d K(sp + d, sp′ + d)"),
    layers.avg_pool: ("the $n$ taps $d$ at the stride $s$", "(1/n²) Σ_{d,d′} K(sp + d, sp′ + d′)"),
    layers.global_pool: ("the $n$ positions $r$", "(1/n²) Σ_{r,r′} K(r, r′)"),
    layers.flatten: ("the $n$ positions $r$", "(1/n) Σ_r K(r, r)"),
    layers.attention: (
        "the positions $r$, with $G$ the softmax by rows of $√{c_{qk}} K$ within one input, and $G′$ the other's",
        "Σ_{r,r′} G(p, r) K(r, r′) G′(p′, r′)",
    ),
    layers.fourier: (
        "the kept modes $f$ of the $n$ positions $r$, with $e_f(r)$ the plane wave",
        "(1/n²) Σ_f C_R(f) e_f(p − p′) Σ_{r,r′} e_f(r′ − r) K(r, r′)",
    ),
}
_STEPS = [
    Step("Weights and biases are independent", "K → C_b + C_W K; Θ → λ_b + λ_W K + C_W Θ"),
    Step("An activation sees a Gaussian", "K → ⟨σσ⟩; Θ → ⟨σ′σ′⟩ Θ"),
    Step("Branches are independent, so a product of two has", "K_1 K_2; Θ_1 K_2 + K_1 Θ_2"),
    Step("Price's theorem carries $μ$ through an activation", "∂⟨σσ⟩/∂K = ⟨σ′σ′⟩"),
]


def network(request: Request) -> Page:
    assert request.network is not None
    formulas = {text: each for text, each in ((None, request.formula), *request.others.items()) if each}
    order = [None, *request.others]
    if request.formula:
        names = (parameter.name for parameter in request.formula.parameters)
        refuse_reserved(request.formula, list(filter(_RESERVED.fullmatch, names)))
    recursion = recursion_of(request.network, formulas)
    sections = [
        Section("The network is", code=str(request.written)),
        *(
            activation_section(each, sigma(number), "Another activation")
            for number, each in enumerate(request.others.values(), 1)
        ),
        *_Recursions(recursion, order).sections(),
        *([slope_section(request.network, formulas, order)] if recursion.blocks else []),
    ]
    return Page("The recursions of a network", sections, _STEPS)


class _Recursions:
    def __init__(self, recursion: Recursion, order: list[str | None]) -> None:
        self._recursion, self._order = recursion, order
        self._shown: dict[Expr, Expr] = {depth: L, SAME: Letter("δ_{yy′}")}
        self._expanded: dict[Expr, Expr] = {depth: L}
        for each in recursion.start:
            self._shown[each.symbol] = Letter(_SYMBOLS[each.role])
        for station in recursion.stations:
            for each in station.quantities:
                self._shown[each.symbol] = Letter(self._label(each, station.layer))
                if each.value is not None and size_of(whole := each.value.xreplace(self._expanded)) < _LONGEST_EXPANDED:
                    self._expanded[each.symbol] = whole
        self._outputs = {role: getattr(recursion.output, role) for role in _OUTPUTS}
        if self._used(list(self._outputs.values())[:-1]).isdisjoint(each.symbol for each in recursion.start[-2:]):
            del self._outputs["m1"]

    def _label(self, quantity: Quantity, layer: layers.Layer) -> str:
        index = f"_{{{quantity.number}}}"
        if quantity.operand is not None:
            operand = self._shown.get(quantity.operand)
            return f"(𝒜{index} {operand or 'const'}){_PLACES.get(quantity.role, '')}"
        if isinstance(layer, layers.act) and quantity.role in _AVERAGES:
            name = _AVERAGES[quantity.role].replace("σ", sigma(self._order.index(layer.formula)))
        else:
            name = _SYMBOLS[quantity.role]
        return name.removesuffix("′") + index + "′" * name.endswith("′")

    def _used(self, formulas: Iterable[Expr]) -> set[Expr]:
        used = set().union(*(each.free_symbols for each in formulas))
        for station in reversed(self._recursion.stations):
            # An average that has no closed form still needs the law of its activation's input.
            for each in reversed(station.quantities):
                if each.role in ("K", "q1", "q2") and isinstance(station.layer, layers.act):
                    used.add(each.symbol)
                if each.symbol in used:
                    used.update(*(part.free_symbols for part in (each.value, each.operand) if part is not None))
        return used

    def _equation(self, name: str, label: str, value: Expr) -> Equation:
        return Equation(name, label, value.xreplace(self._expanded), shown=value.xreplace(self._shown))

    def sections(self) -> list[Section]:
        recursion, used = self._recursion, self._used(self._outputs.values())
        opening = (
            "Take two points $y$ and $y′$, each an input at a position. At the start, $K$ is their covariance and $Θ$"
            " their NTK. Over the channels, the mean squares are $q$ and $q′$, and the means are $m$ and $m′$."
        )
        opening += " $δ_{yy′}$ is 1 where the points are the same, and else 0." * (SAME in used)
        block = "The first of its blocks is" if recursion.blocks > 1 else "Its block, which is repeated, is"
        results = [
            self._equation(_OUTPUTS[role], f"{_SYMBOLS[role]}^{{+}}", value) for role, value in self._outputs.items()
        ]
        return [
            *([Section(block, code=", ".join(map(str, recursion.steps)))] if recursion.blocks else []),
            Section(opening),
            *filter(None, (self._station(station, used) for station in recursion.stations)),
            Section(f"After the {'block' if recursion.blocks else 'network'}:", results),
        ]

    def _station(self, station: Station, used: set[Expr]) -> Section | None:
        layer, number, equations, details = station.layer, station.number, list[Equation](), list[Equation]()
        for each in station.quantities:
            if each.symbol in used and each.value is not None:
                equation = self._equation(each.symbol.name, self._shown[each.symbol].name, each.value)
                (details if each.role.endswith("2") else equations).append(equation)  # The prime tells people those.
        if isinstance(layer, layers.act):
            covariance, first, second = (each.xreplace(self._shown) for each in station.inputs)
            sentence = (
                f"At an activation, $⟨…⟩_{{{number}}}$ is a mean over Gaussians of covariance ${covariance}$ and"
                + (f" variance ${first}$." if first == second else f" variances ${first}$ and ${second}$.")
            )
            conditions = tuple(each.xreplace(self._shown) for each in station.conditions)
            return Section(sentence, equations, conditions=conditions, details=details)
        if isinstance(layer, layers.Mixing):
            over, value = _MAPS[type(layer)]
            sentence = f"The map $𝒜_{{{number}}}$ of the positions $p$, $p′$ sums over {over}. It belongs to"
            identity = f"(𝒜_{{{number}}} K)(p, p′) = {value}"
            return Section(sentence, equations, (identity,), details=details, code=str(layer))
        return Section("Before", equations, details=details, code=str(layer)) if equations else None
