"""The topic fno-series."""

import sympy

from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import Means
from eftsym.render.derivation import Equation, Page, Section, Step
from eftsym.render.topics.request import Request, assumed, evaluated, refuse_reserved
from eftsym.symbolic import series
from eftsym.symbolic.bell import numbered
from eftsym.symbolic.series import Series, V
from eftsym.theory.signal.derivation.closed_forms import derivatives_at_zero, operator_series

_SUMS = ("S = Σ_k S_k K^{*k}", "χ_∥ = γ + (C/K) Σ_k A_k K^{*k}", "χ̃ = Σ_k χ̃_k K^{*k}")
_MULTINOMIAL = "K^{*k}(f) = Σ_m k! Π_g K(g)^{m_g} / m_g!"
_STEPS = [
    Step("Mean derivatives, by parts or by Wick's theorem", "h_k = 𝔼 σ^{(k)}(√{V} Z) = Σ_j s_{k+2j} (V/2)^j / j!"),
    Step("Mehler's formula, at covariance $c$", "𝔼 σ(X)σ(Y) = Σ_k h_k² c^k / k!"),
    Step("A power of the covariance transforms to a convolution", "FT c^k = K^{*k}"),
    Step("Stein's lemma", "𝔼 (xσ′)^{(k)}(√{V} Z) = k h_k + V h_{k+2}"),
    Step("Price's theorem", "𝔼 σ′(X)σ′(Y) = Σ_k h_{k+1}² c^k / k!"),
]
_PUBLISHED_STEPS = [
    Step("Sum over the ordered compositions of $k$", "c_k = Σ Π_i n_i! / k!"),
    Step("Every product of convolutions is the same one", "S_k = s_k² c_k n^{1−k}; S_0 = 0"),
    Step("The susceptibilities", "A_k = k S_k; χ̃_k = s_{k+1}² c_k n^{−k}"),
]


def fno_series(request: Request) -> Page:
    if request.formula:
        refuse_reserved(request.formula, (V.name, series.n.name))
    sentence = (
        "A field has the spectrum $K$ and the variance $V = Σ_f K(f)$. The convolution power $K^{*k}$ sums over"
        " counts $m_g$ with $Σ_g m_g = k$ and $Σ_g m_g g = f$ on the periodic grid."
    )
    general = Section(sentence, identities=(_MULTINOMIAL, *_SUMS))
    if request.as_published:
        return Page("The multinomial kernel series, as published", [general, *_published(request)], _PUBLISHED_STEPS)
    return Page("The multinomial kernel series", [general, *_corrected(request)], _STEPS)


def _corrected(request: Request) -> list[Section]:
    order = request.order
    if request.formula is None:
        h = series.mean_derivatives(numbered("s", order, first=0), order + 3)
        variance = V if request.variance is None else request.variance
        h = [mean.xreplace({V: variance}) for mean in h]
        return _sections(series.corrected_series(h, variance), f"For {_polynomial(order)}", None)
    derived, variance, means = operator_series(request.formula, order, request.variance, request.digits)
    if variance == V:
        return [*assumed(request.formula), *_sections(derived, "For this activation", None)]
    fixed = Section("The coefficients hold at one variance:", [Equation("", "V", variance)])
    return [*assumed(request.formula), fixed, *_sections(derived, "For this activation", means)]


def _published(request: Request) -> list[Section]:
    order = request.order
    if request.variance is not None:
        raise InputError("option", f"the published series does not depend on the variance; leave out {arg.variance}")
    if request.formula:
        taylor, subject = derivatives_at_zero(request.formula, order + 1, "--as-published"), "for this activation"
    else:
        taylor, subject = [*numbered("s", order, first=0), sympy.S.Zero], f"for {_polynomial(order)}"
    warning = Section(
        "The printed series miscounts the channels and omits self-contractions, so it disagrees with sampled networks."
    )
    return [*_sections(series.published_series(taylor), f"At width $n$, {subject}", None), warning]


def _polynomial(order: int) -> str:
    return f"$σ(x) = Σ_{{j ≤ {order}}} s_j x^j / j!$"


def _sections(derived: Series, subject: str, means: Means | None) -> list[Section]:
    parts = [
        (f"{subject}, the reduced kernel has the coefficients", "coefficient", "S", derived.reduced),
        ("The parallel susceptibility has", "parallel", "A", derived.parallel),
        ("The reduced perpendicular susceptibility has", "perpendicular", "χ̃", derived.perpendicular),
    ]
    sections = []
    for text, name, letter, values in parts:
        equations = (Equation(f"{name}_{k}", f"{letter}_{{{k}}}", sympy.factor_terms(c)) for k, c in enumerate(values))
        sections.append(Section(text, [evaluated(equation, means) for equation in equations]))
    return sections
