"""The topics wick and vertex."""

import sympy

from eftsym.render.derivation import Equation, Page, Section, Step
from eftsym.render.markup import Marked
from eftsym.render.topics.request import Request, evaluated, refuse_reserved
from eftsym.symbolic import stack
from eftsym.symbolic.expectations import variance_rate
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.wick import wick_moment
from eftsym.theory.closed_forms import K, V, vertex_step

_OPERATOR = Section(
    "In a Fourier neural operator without a skip, take $U(f,g) = n Cov(P(f), P(g))$, where $P$ is the power at one"
    " mode, averaged over channels. With $Γ^0 = 0$, and $z$ a Gaussian field of spectrum $K$:",
    identities=(
        "U(f,g) = Γ(f,g) + K(f)² (δ_{f,g} + δ_{f,−g})",
        "Γ^{l+1}(f,g) = C(f) C(g) [M + J Γ^l J^T](f,g)",
        "M(f,g) = Cov(|FT σ(z)(f)|², |FT σ(z)(g)|²)",
        "J(f,g) = ∂S(f)/∂K(g) = χ̃(f − g) + (FT 𝔼 σ″(X)σ(Y))(f)",
    ),
)
_VERTEX_STEPS = [
    Step("The next variance is a mean over neurons", "K^{l+1} = C_b + (C_W/n) Σ_i σ(z_i)²"),
    Step("Given $K$, the neurons are independent", "n Var(K^{l+1} | K) = C_W² (𝔼 σ⁴ − (𝔼 σ²)²)"),
    Step("Differentiate the Gaussian density", "χ_∥ = C_W 𝔼[(z²/K − 1) σ(z)²] / (2K)"),
    Step("The law of total variance", "V^{l+1} = n 𝔼 Var(K^{l+1} | K) + χ_∥² V^l"),
]


def wick(request: Request) -> Page:
    factors = (
        f"z_{{{i}}}" + (f"^{{{power}}}" if power > 1 else "") for i, power in enumerate(request.powers, 1) if power
    )
    equation = Equation("moment", f"𝔼[{' '.join(factors) or 1}]", wick_moment(request.powers))
    steps = [
        Step("Wick's theorem sums over pairings $P$", "𝔼 Π_a z_a = Σ_P Π_{(a,b)} K_{ab}"),
        Step("Those with $m_{ij}$ pairs of each kind number", "Π_i p_i! / (Π_i 2^{m_{ii}} Π_{i ≤ j} m_{ij}!)"),
    ]
    return Page("A Gaussian moment", [Section("For centred Gaussians with $K_{ij} = 𝔼[z_i z_j]$:", [equation])], steps)


def vertex(request: Request) -> Page:
    sentence = (
        "In a dense network of width $n$, the vertex $V = V^l$ is $n$ times the variance of $K = K^l$, and $V^0 = 0$."
        " Means are over a centred Gaussian $z$ of variance $K$. Where they are finite, to leading order in $1/n$:"
    )
    sections = _particular(request, sentence) if request.formula else [_general(request, sentence), _OPERATOR]
    return Page("The four-point vertex", sections, _VERTEX_STEPS)


def _general(request: Request, sentence: str) -> Section:
    second, fourth, weighted, chi = sympy.symbols("m2 m4 w2 chi_parallel")
    shown = {second: Marked("(𝔼 σ²)"), fourth: Marked("𝔼 σ⁴"), weighted: Marked("𝔼[z² σ²]/K"), chi: Marked("χ_∥")}
    variance = K if request.variance is None else request.variance
    formulas = [
        ("vertex", "V^{l+1}", stack.next_vertex(C_W, fourth - second**2, chi, V)),
        ("chi_parallel", "χ_∥", stack.chi_parallel(C_W, variance_rate(second, weighted, variance))),
    ]
    return Section(sentence, [Equation(name, label, e, shown=e.xreplace(shown)) for name, label, e in formulas])


def _particular(request: Request, sentence: str) -> list[Section]:
    formula = request.formula
    assert formula is not None
    refuse_reserved(formula, (K.name, V.name, C_W.name))
    values, variance, means = vertex_step(formula, request.variance, request.digits)
    labels = {"vertex": "V^{l+1}", "chi_parallel": "χ_∥", "second_moment": "𝔼 σ²", "fourth_moment": "𝔼 σ⁴"}
    equations = map(Equation, labels, labels.values(), values)
    sections = [Section(sentence, [evaluated(equation, means) for equation in equations])]
    if variance != K:
        sections.append(Section("These hold at one variance, by default 1:", [Equation("", "K", variance)]))
    return sections
