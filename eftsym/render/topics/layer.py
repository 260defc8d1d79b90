"""The topic kernel: one layer in closed form, or else as a certified Hermite series."""

from dataclasses import replace

import sympy
from sympy import Expr, S

from eftsym.activation.activation import analyse
from eftsym.activation.reading import Formula
from eftsym.certify.balls import exact_scalar
from eftsym.gaussian.dual import Means, check_kernel
from eftsym.render.derivation import Equation, Page, Section, Step
from eftsym.render.layout import rewritten
from eftsym.render.ordering import InOrder
from eftsym.render.topics.request import Request, assuming, evaluated, refuse_reserved
from eftsym.symbolic import stack
from eftsym.symbolic.bivariate import Phi2
from eftsym.symbolic.normal_tails import without_tiny_factors
from eftsym.symbolic.pair_kernels import PairKernel, pair_kernel, q1, q2, u
from eftsym.theory.signal.derivation.closed_forms import kernel_series, with_values
from eftsym.theory.signal.derivation.mixtures import Mixture, linear_parts, needing_values

_LARGEST_SIZE = 10_000
_TITLE = "The kernel of one layer"
_NORMALISE = Step("Normalise at unit variance", "κ(u) = Γ_b + (1 − Γ_b) 𝔼 σ(X)σ(Y) / 𝔼 σ(Z)²")
_MEHLER = Step("Mehler's formula", "𝔼 σ(X)σ(Y) = Σ_k h_k² u^k")
_PRICE = Step("Price's theorem", "∂_u 𝔼 σ(X)σ(Y) = √{q_1 q_2} 𝔼 σ′(X)σ′(Y)")


def kernel(request: Request) -> Page:
    formula = request.formula
    assert formula is not None
    refuse_reserved(formula, (u.name, q1.name, q2.name))
    closed = pair_kernel(formula.expression, _LARGEST_SIZE)
    if closed is None:
        parts = linear_parts(formula.expression) if formula.parameters else None
        return _mixture(Mixture(parts, request.digits), request) if parts else _series(formula, request)
    check_kernel(formula.expression, closed)
    ratio = stack.biased_slope(1 - request.bias, closed.slope)
    slope = Equation("slope", "κ′(1)", without_tiny_factors(ratio), shown=ratio)
    if slope.expression.is_number and slope.expression.is_finite:
        slope = replace(slope, value=exact_scalar(slope.expression, request.digits))
    pairs = [
        Equation("pair", "𝔼 σ(X)σ(Y)", closed.pair),
        Equation("derivative_pair", "𝔼 σ′(X)σ′(Y)", closed.derivative_pair),
    ]
    # Programs read the Hermite series of these kernels too, as they do that of a kernel with no closed form.
    has_series = closed.pair.has(Phi2) and not formula.parameters
    series = [each for each in _series(formula, request).formulas if each.name != "slope"] if has_series else []
    sentence = "For centred Gaussians $X$, $Y$ with variances $q_1$, $q_2$ and correlation $u$"
    sentence += " with $|u| < 1$" * closed.is_open
    sentence += ", where a jump puts a Dirac mass into $σ′$:" if closed.slope is sympy.oo else ":"
    sections = [
        *assuming(closed.assumptions),
        Section(sentence, pairs),
        Section("At unit variance:", [_kappa(closed, request.bias), slope], details=series),
        Section("Each formula has been checked against certified quadrature."),
    ]
    return Page(_TITLE, sections, _rules_used(closed), correlation=u)


def _kappa(closed: PairKernel, bias: Expr) -> Equation:
    """Where the formula is 0/0 at u = ±1, programs get its limits as cases."""
    inner = stack.biased_value(bias, 1 - bias, closed.kappa)
    if not closed.is_open:
        return Equation("kappa", "κ(u)", inner)
    ends = [(S.One, sympy.Eq(u, 1))]
    if (opposite := closed.at_minus_one[0]) is not None:
        ends.append((stack.biased_value(bias, 1 - bias, opposite), sympy.Eq(u, -1)))
    shown = rewritten(inner, _with_half_angle)
    return Equation("kappa", "κ(u)", sympy.Piecewise(*ends, (inner, True), evaluate=False), shown=shown)


def _with_half_angle(node: Expr) -> Expr | None:
    """√(1 − u²)/(1 − u) as √(1 + u)/√(1 − u)."""
    sine = sympy.sqrt(1 - u**2)
    if node.is_Mul and sine in node.args and {1 / (1 - u), 1 / (1 + u)} & set(node.args):
        return node / sine * sympy.sqrt(1 - u) * sympy.sqrt(1 + u)
    return None


def _rules_used(closed: PairKernel) -> list[Step]:
    shapes = list(closed.terms)
    blurs = {gate.blur for shape in shapes for gate in shape.gates}
    has_powers = any(shape.power for shape in shapes)
    rules = [
        (S.Zero in blurs, "Each kink $c$ adds a step", "σ = σ_− + (σ_+ − σ_−) (1 + sign(x − c))/2"),
        (any(shape.linear.has(sympy.I) for shape in shapes), "Euler's formula", "e^{iy} = cos y + i sin y"),
        (S.Half in blurs, "An erf is a blurred sign", "erf(y) = 𝔼 sign(y + Z/√{2})"),
        (
            any(shape.quadratic != 0 for shape in shapes),
            "A Gaussian factor narrows the covariance",
            "𝔼_C[e^{−z^T A z/2} F] = |I + CA|^{−1/2} 𝔼_{(C^{−1} + A)^{−1}}[F]",
        ),
        (
            any(shape.linear != 0 for shape in shapes),
            "An exponential shifts the mean",
            "𝔼[e^{b^T z} F(z)] = e^{b^T C b/2} 𝔼 F(z + Cb)",
        ),
        (has_powers, "Stein's lemma removes each power", "𝔼[z_i F] = m_i 𝔼 F + Σ_j C_{ij} 𝔼 ∂_j F"),
        (has_powers and blurs, "The derivative of a sign conditions the law", "𝔼[sign′(y) F] = 2 p_y(0) 𝔼[F | y = 0]"),
        (closed.pair.has(sympy.erf), "The mean of one sign", "𝔼 sign(m + sZ) = erf(m/(s √{2}))"),
        (
            closed.pair.has(Phi2),
            "The mean of two signs, at correlation $ρ$",
            "𝔼 sign(h − Z_1) sign(k − Z_2) = 4 Φ₂(h, k; ρ) − 2 Φ(h) − 2 Φ(k) + 1",
        ),
        (
            closed.pair.has(sympy.asin),
            "Sheppard's formula, at correlation $ρ$",
            "𝔼 sign(y_1) sign(y_2) = (2/π) arcsin ρ",
        ),
    ]
    return [*(Step(rule, statement) for used, rule, statement in rules if used), _PRICE, _NORMALISE]


def _mixture(mixture: Mixture, request: Request) -> Page:
    def certified(name: str, label: str, formula: Expr) -> Equation:
        return Equation(name, label, formula, kind="certified" if formula.has(sympy.Float) else "exact")

    slope = certified("slope", "κ′(1)", mixture.slope(request.bias))
    sentence = "The rules find no closed form for this kernel. At unit variance, "
    if slope.expression is sympy.oo:
        sentence += "$𝔼 σ′(Z)²$ is infinite, except at values of the parameters that make $σ$ smoother."
    else:
        sentence += "$κ′(1)$ is a ratio of two quadratic forms, because $σ$ is linear in its coefficients."
    hermite = [certified(f"hermite_{k}", f"h_{{{k}}}", mixture.hermite(k)) for k in range(request.order + 1)]
    conditions = () if mixture.has_finite_slope else mixture.roughness_conditions()
    sections = [
        *([Section("For $κ′(1)$, assume that", conditions=conditions)] if conditions else []),
        Section(sentence, [slope, certified("second_moment", "𝔼 σ(Z)²", mixture.second_moment())]),
        Section(
            f"Also ${_MEHLER.statement}$, with the coefficients of $σ$ in the orthonormal Hermite polynomials:", hermite
        ),
    ]
    steps = [
        Step("Certified quadrature of each product, for $σ = Σ_i m_i f_i$", "𝔼 σ(Z)² = Σ_{ij} m_i m_j 𝔼 f_i(Z) f_j(Z)"),
        _MEHLER,
        _PRICE,
        _NORMALISE,
    ]
    return Page(_TITLE, sections, steps)


def _series(formula: Formula, request: Request) -> Page:
    reason = "the rules find no closed form for this kernel, and its Hermite series is computed as numbers"
    needed = needing_values(formula.expression, formula.parameters)
    activation = analyse(with_values(replace(formula, parameters=needed), reason))
    means = Means(activation, request.digits)
    hermite, weights, slope, second = kernel_series(activation, means, request.bias, request.order)
    terms = [means.in_decimals(weight) * u**k for k, weight in enumerate(weights)]
    shown = InOrder(*(term for term in terms if not term.is_zero), evaluate=False)
    series = Equation("kappa_series", "κ_N(u)", sympy.Add(*terms), kind="certified", shown=shown)
    coefficients = [Equation(f"hermite_{k}", f"h_{{{k}}}", value) for k, value in enumerate(hermite)]
    constants = [
        evaluated(Equation("remainder", "R_N", 1 - sympy.Add(*weights)), means, exactly=False),
        evaluated(Equation("slope", "κ′(1)", slope), means),
        evaluated(Equation("second_moment", "𝔼 σ(Z)²", second), means),
    ]
    sections = [
        Section(
            "The rules find no closed form for this kernel. Here is its Hermite series at unit variance to order"
            f" $N = {request.order}$, with $|κ(u) − κ_N(u)| ≤ R_N |u|^{{N+1}}$.",
            [series, *constants],
        ),
        Section(
            "The coefficients of $σ$ in the orthonormal Hermite polynomials:",
            [evaluated(equation, means) for equation in coefficients],
        ),
    ]
    steps = [
        Step("Certified quadrature", "h_k = 𝔼[σ(Z) He_k(Z)] / √{k!}"),
        _MEHLER,
        _NORMALISE,
        Step("No coefficient is negative, and they sum to one", "R_N = 1 − κ_N(1)"),
    ]
    return Page(_TITLE, sections, steps)
