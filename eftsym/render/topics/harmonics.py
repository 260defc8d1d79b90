"""The topics gegenbauer and moment-coefficients."""

import sympy

from eftsym.render.derivation import Equation, Page, Section, Step
from eftsym.render.markup import Marked
from eftsym.render.ordering import InOrder
from eftsym.render.topics.request import Request
from eftsym.symbolic import sphere
from eftsym.symbolic.pair_kernels import u


def gegenbauer(request: Request) -> Page:
    polynomials = enumerate(sphere.gegenbauer_polynomials(request.order))
    sections = [
        _recursion(),
        Section("The polynomials:", [Equation(f"gegenbauer_{n}", f"{_name(n)}(u)", value) for n, value in polynomials]),
        _powers(request.order),
    ]
    steps = [
        Step("Multiplication by the variable", "(2ℓ + d − 1) u G_{ℓ,d} = (ℓ + d − 1) G_{ℓ+1,d} + ℓ G_{ℓ−1,d}"),
        Step("Solve for the highest degree, starting from", "G_{0,d} = 1; G_{1,d} = u"),
        Step("Apply the first rule to each term of the last power", "u^{k+1} = Σ_ℓ p_{k,ℓ} u G_{ℓ,d}"),
    ]
    return Page("Gegenbauer polynomials", sections, steps)


def _name(degree: int | str) -> str:
    return f"G_{{{degree},d}}"


def _recursion() -> Section:
    degree = sympy.Symbol("ell")
    (a, b), (up, down) = sphere.recursion_step(degree), sphere.multiplication_step(degree)
    above, here, below = (Marked(_name(index)) for index in ("ℓ+1", "ℓ", "ℓ−1"))
    return Section(
        "On the sphere $S^d$, the circle included, with $G_{ℓ,d}(1) = 1$ and for $ℓ ≥ 1$:",
        [
            Equation("", above.name, InOrder(a * u * here, -b * below, evaluate=False)),
            Equation("", f"u {here.name}", InOrder(up * above, down * below, evaluate=False)),
        ],
        details=[
            Equation("recursion_a", "a_ℓ", a),
            Equation("recursion_b", "b_ℓ", b),
            Equation("step_up", "p_ℓ^+", up),
            Equation("step_down", "p_ℓ^−", down),
        ],
    )


def _powers(order: int) -> Section:
    equations, details = [], []
    for k, row in enumerate(sphere.power_coefficients(order)):
        terms = [weight * Marked(_name(degree)) for degree, weight in enumerate(row) if weight != 0]
        equations.append(Equation("", f"u^{{{k}}}", InOrder(*reversed(terms), evaluate=False)))
        details += [Equation(f"power_{k}_{degree}", f"p_{{{k},{degree}}}", weight) for degree, weight in enumerate(row)]
    return Section("The powers $u^k = Σ_ℓ p_{k,ℓ} G_{ℓ,d}(u)$:", equations, details=details)


def moment_coefficients(request: Request) -> Page:
    identity = "Σ_{i=1}^{2s} a_{i;s} 𝔼[X^i] = d(d+2)…(d+2s−2) κ^{(s)}(1)"
    sections = [Section("On the sphere $S^d$, the moments of the spectral law satisfy", identities=(identity,))]
    for s, row in enumerate(sphere.moment_coefficients(request.order), 1):
        equations = [Equation(f"a_{i}_{s}", f"a_{{{i};{s}}}", value) for i, value in enumerate(row, 1)]
        sections.append(Section(f"For $s = {s}$:", equations))
    steps = [
        Step(
            "Differentiate Gegenbauer's equation at one", "(d + 2s) G_{ℓ,d}^{(s+1)}(1) = (λ_ℓ − λ_s) G_{ℓ,d}^{(s)}(1)"
        ),
        Step("Put in the eigenvalues", "Σ_i a_{i;s} X^i = Π_{j<s} (X(X + d − 1) − j(j + d − 1))"),
        Step("One more factor", "a_{i;s+1} = a_{i−2;s} + (d − 1) a_{i−1;s} − s(s + d − 1) a_{i;s}"),
    ]
    return Page("Moments of the spectral law", sections, steps)
