"""The topic limit-law: the spectral law as the depth tends to ∞, for all regimes or for one activation."""

from dataclasses import replace

import sympy
from flint import arb
from sympy import Expr, S

from eftsym.activation.activation import analyse
from eftsym.certify.balls import ball_scalar
from eftsym.core import limits
from eftsym.core.scalar import Scalar
from eftsym.render.derivation import Equation, Page, Section, Step
from eftsym.render.markup import Letter, Marked
from eftsym.render.ordering import InOrder
from eftsym.render.topics.request import Request, evaluated
from eftsym.symbolic.bell import numbered
from eftsym.symbolic.depth import L, c1
from eftsym.symbolic.spectral_limit import (
    Loss,
    a,
    degree_scale,
    gamma,
    kernel_of,
    linearising_series,
    rho,
    sparse_limit,
    t,
)
from eftsym.theory.signal.derivation.closed_forms import with_values
from eftsym.theory.signal.limit import limit_gap
from eftsym.theory.sphere.deep.continuous import constant_of, continuous_law
from eftsym.theory.sphere.deep.near_one import NearOne

_TITLE = "The limit of the spectral law"
_ORDER = 3
_INLINE_LENGTH = 20
_QUANTILES = {"median": "0.5", "upper_decile": "0.1", "upper_percentile": "0.01"}
_C2, _FACTOR, _FIXED = sympy.Symbol("c2"), sympy.Symbol("C"), sympy.Symbol("u_star")
_FIXED_SHOWN, _REST_SHOWN = Marked("u^*"), Letter("(1 − Γ_b)")
_SURVIVAL = "P(X_L > 0)"

_SPARSE_CLASSES = {
    "sparse": ("Sparse, with a finite $c_2 = κ″(1)$:", Loss(_C2 / 2, S.One)),
    "kink": ("Sparse, with a kink, as for ReLU:", Loss(a, S.Half)),
    "power": ("Sparse, with a term $|x − x_0|^{γ + 1/2}$ in $σ$ for $0 < γ < 1$:", Loss(a, gamma)),
    "log": ("Sparse, with a term $|x − x_0|^{3/2}$ in $σ$:", Loss(a, S.One, has_log=True)),
}

_BRANCHING = [
    Step("Mehler's coefficients are a law of offspring, and depth counts generations", "κ_L(u) = 𝔼 u^{N_L}"),
    Step("A high power is a Gaussian kernel at small angles", "(cos θ)^N ≈ exp(−N θ²/2)"),
    Step("So the limit kernel is a Laplace transform", "N_L/s_L² → W; φ(ρ) = 𝔼 exp(−W ρ²/2); R² = W χ²_d"),
]
_FLOW = [
    Step(
        "A small gap changes little in one layer, and a finite $c_2$ means $γ = 1$",
        "t_L = 1 − κ_L(1 − t); dt_L/dL = −a t_L^{1+γ}",
    ),
    Step("Separate the variables", "∫_{t_L}^{t_0} dt/(a t^{1+γ}) = L; t_0 = (1 − Γ_b) t"),
    Step("Every wide angle ends at the same gap", "P(X_L > 0) ~ lim_{t → ∞} t_L"),
    Step("Scale the angle so that the depth drops out", "t = ρ²/(2 s_L²); φ(ρ) = 1 − lim t_L/P(X_L > 0)"),
]
_ROUGH = Step(
    "Parseval's theorem, for the roughest term $f$ of $σ$ at $x_0$, where the normal density is $p$",
    "a t^{1+γ} = (1 − Γ_b) p(x_0) ∫ |FT f(k)|² (e^{−k² t} − 1 + k² t) dk/(2π 𝔼 σ²)",
)
_LOGARITHM = Step("A logarithm varies slowly, and only speeds up the flow", "ln(1/t_L) ~ ln L")
_FAA_DI_BRUNO = Step(
    "Faà di Bruno's formula gives each derivative at one as a polynomial", "κ_L^{(n)}(1) = Σ_{i ≤ n} A_{i;n} c_1^{iL}"
)
_POINCARE = Step("For $c_1 > 1$ the highest power leads", "P(t) = 1 + Σ_n A_{n;n} (−t)^n/n!")
_KOENIGS = Step("For $c_1 < 1$ the lowest power leads", "B(t) = −Σ_n A_{1;n} (−t)^n/n!")
_POWERS = Step("Powers of the gap compose", "1 − κ(1 − t) ∝ t^β; ln(1 − κ_L(1 − t)) ~ β^L ln t")


def limit_law(request: Request) -> Page:
    if request.formula is None:
        return _all_regimes(request)
    activation = analyse(with_values(request.formula, "the regime depends on the parameters"))
    layer = NearOne(activation, request.bias, request.digits)
    if activation.structure.is_affine:
        return _straight(layer)
    if not layer.excess > 0:
        return _without_scale(layer)
    pages = {"low-disorder": _low_disorder, "sparse": _sparse, "high-disorder": _high_disorder}
    sections, steps = pages[layer.regime](layer, request.dim)
    if layer.is_on_integers:
        return Page(_TITLE, [_statement(request), *sections], steps)
    sections = [_statement(request), _frequency(request.dim), *sections]
    if request.dim:
        law = continuous_law(layer)
        numbers = {name: law.quantile(request.dim, float(alpha)) for name, alpha in _QUANTILES.items()}
        sections.append(_quantiles({name: _estimate(value) for name, value in numbers.items()}))
    return Page(_TITLE, sections, _BRANCHING + steps)


def _all_regimes(request: Request) -> Page:
    rest = 1 - request.bias
    poincare, koenigs = (_series(_ORDER, request.bias, is_growing) for is_growing in (True, False))
    sections = [_statement(request), _frequency(request.dim)]
    sections += _named(
        "high", _growing(Equation("survival", _SURVIVAL, 1 - _FIXED, "→", shown=1 - _FIXED_SHOWN), poincare)
    )
    for name, (sentence, loss) in _SPARSE_CLASSES.items():
        sections += _named(name, [Section(sentence, _flow(loss, rest))])
    sections += _named("low", _shrinking(_FACTOR * c1**L, koenigs))
    sections += _named("rough", [_rough(sympy.Symbol("beta"))])
    steps = [*_BRANCHING, _FAA_DI_BRUNO, _POINCARE, _KOENIGS, *_FLOW, _ROUGH, _LOGARITHM, _POWERS]
    return Page(_TITLE, sections, steps)


def _named(regime: str, sections: list[Section]) -> list[Section]:
    return [
        replace(each, equations=[replace(e, name=f"{e.name}_{regime}") for e in each.equations]) for each in sections
    ]


def _statement(request: Request) -> Section:
    sentence = (
        f"Let $X_L$ be the degree of the field on $S^{{{request.dim or 'd'}}}$ after $L$ layers, and let"
        " $c_n = κ^{(n)}(1)$. Given $X_L > 0$, the ratio of $X_L$ to a scale $s_L$ tends in law to a variable $R$."
    )
    if not request.bias:
        return Section(sentence)
    bias = Equation("", "Γ_b", request.bias)
    return Section(f"{sentence} The bias is part of $κ$, and the first layer multiplies $1 − u$ by $1 − Γ_b$:", [bias])


def _frequency(dim: int | None) -> Section:
    hankel = "r ∫_0^∞ J_1(rρ)" if dim == 2 else "2 (r/2)^{d/2} Γ(d/2)^{−1} ∫_0^∞ ρ^{d/2−1} J_{d/2}(rρ)"
    space = f"dimension $d = {dim}$" if dim else "dimension $d$"
    sentence = f"Where the scale grows, $R$ is the radial frequency of an isotropic kernel $φ(ρ)$ in {space}:"
    return Section(sentence, identities=(f"P(R > r) = 1 − {hankel} φ(ρ) dρ",), continues=True)


def _scale(population: Expr) -> Equation:
    return Equation("scale", "s_L", degree_scale(population, 1))


def _flow(loss: Loss, rest: Expr) -> list[Equation]:
    limit = sparse_limit(loss, rest)
    root = sympy.sqrt(_REST_SHOWN)
    with_name = kernel_of(sparse_limit(loss).complement).xreplace({rho: root * rho})
    with_name = with_name.xreplace({root: sympy.sqrt(Letter("1 − Γ_b"))})
    return [
        Equation("expansion", "1 − κ(1 − t)", t - loss.expression, "≈"),
        Equation("survival", _SURVIVAL, limit.survival, "~", shown=_gathered(limit.survival)),
        _scale(limit.population),
        Equation("kernel", "φ(ρ)", kernel_of(limit.complement), shown=None if rest == 1 else with_name),
    ]


def _gathered(product: Expr) -> Expr | None:
    """Under one exponent, where that is not a number."""
    return sympy.powsimp(product, combine="base", force=True) if product.has(gamma) else None


def _growing(survival: Equation, series: Equation) -> list[Section]:
    return [
        Section("High-disorder, $1 < c_1 < ∞$, where $κ(u^*) = u^*$ and $0 ≤ u^* < 1$:", [survival, _scale(c1**L)]),
        Section(
            "The kernel comes from Poincaré's function $P$ of $κ$, whose series starts as in the last line:",
            [series],
            ("φ(ρ) = (P(ρ²/2) − u^*)/(1 − u^*)", "P(t) = lim_{L → ∞} κ_L(1 − t/c_1^L)", "P(c_1 t) = κ(P(t))"),
            continues=True,
        ),
    ]


def _shrinking(survival: Expr, series: Equation) -> list[Section]:
    return [
        Section("Low-disorder, $c_1 < 1$:", [Equation("survival", _SURVIVAL, survival, "~"), _scale(S.One)]),
        Section(
            "Here $R$ is a whole number. Its law comes from Koenigs' function $B$ of $κ$, whose series starts as in"
            " the last line. $C$ is the mean of $B(1 − u)$ over the sphere, and $G_{ℓ,d}$ a Gegenbauer polynomial:",
            [series],
            ("B(t) = lim_{L → ∞} (1 − κ_L(1 − t))/c_1^L", "1 − B(1 − u)/C = Σ_{ℓ ≥ 1} P(R = ℓ) G_{ℓ,d}(u)"),
            continues=True,
        ),
    ]


def _rough(exponent: Expr) -> Section:
    return Section(
        "Where $1 − κ(1 − t)$ is of order $t^β$ with $β < 1$, no scale gives a limit. A jump has $β = 1/2$."
        " The survival tends to $1 − u^*$, and given $X_L > 0$ the logarithm of the degree grows exponentially:",
        [Equation("log_scale", "ln X_L", (1 / exponent) ** L, "∝")],
    )


def _sparse(layer: NearOne, _: int | None) -> tuple[list[Section], list[Step]]:
    loss = layer.loss
    is_smooth = loss.power == 1 and not loss.has_log
    name, value = (_C2, 2 * loss.factor) if is_smooth else (a, loss.factor)
    named = _flow(loss._replace(factor=name * loss.factor / value), layer.rest)
    is_short = len(str(value)) <= _INLINE_LENGTH and not layer.bias
    equations = [
        replace(each, expression=_with_value(each, name, value), shown=None if is_short else each.visible)
        for each in named
    ]
    constant = evaluated(Equation(name.name, "c_2" if is_smooth else "a", value), layer.means)
    section = Section("This network is sparse, $c_1 = 1$:", [constant, *(evaluated(e, layer.means) for e in equations)])
    return [section], _FLOW + [_ROUGH] * (not is_smooth) + [_LOGARITHM] * loss.has_log


def _with_value(equation: Equation, name: sympy.Symbol, value: Expr) -> Expr:
    filled = equation.expression.subs(name, value)
    if equation.name != "kernel" or len(str(value)) > _INLINE_LENGTH:
        return filled
    return min(filled, 1 - sympy.factor(1 - filled), key=sympy.count_ops)


def _high_disorder(layer: NearOne, _: int | None) -> tuple[list[Section], list[Step]]:
    sections = _growing(_limit_survival(layer), _series(len(layer.derivatives(_ORDER)), layer.bias, is_growing=True))
    return _with_derivatives(layer, sections), [_FAA_DI_BRUNO, _POINCARE]


def _low_disorder(layer: NearOne, dim: int | None) -> tuple[list[Section], list[Step]]:
    series = _series(len(layer.derivatives(_ORDER)), layer.bias, is_growing=False)
    sections = _with_derivatives(layer, _shrinking(_FACTOR * c1**L, series))
    if dim:
        from eftsym.theory.sphere.deep.integers import IntegerLaw  # Loads the code generator.

        law = IntegerLaw(layer, dim)
        masses = enumerate(law.law(2 * _ORDER).masses)
        numbers = [_number("C", "C", _estimate(law.factor))]
        numbers += [_number(f"mass_{n}", f"P(R = {n})", _estimate(mass)) for n, mass in masses if mass > 0]
        sections.append(Section("By quadrature, with the digits that its estimated error supports:", numbers))
    return sections, [_FAA_DI_BRUNO, _KOENIGS]


def _series(order: int, bias: Expr, is_growing: bool) -> Equation:
    """The page keeps the bias as a name."""
    name, label = ("poincare", "P(t)") if is_growing else ("koenigs", "B(t)")
    gaps = (linearising_series(order, rest, is_growing) for rest in (1 - bias, _REST_SHOWN if bias else S.One))
    series, shown = (1 - gap if is_growing else gap for gap in gaps)
    rising = sorted(sympy.Add.make_args(shown), key=lambda term: term.as_coeff_exponent(t)[1])
    return Equation(name, label, series, "≈", shown=InOrder(*rising, evaluate=False) if bias else None)


def _with_derivatives(layer: NearOne, sections: list[Section]) -> list[Section]:
    """The page keeps c_n as names, and the formulas for programs get their values."""
    values = dict(zip(numbered("c", _ORDER), layer.derivatives(_ORDER), strict=False))

    def filled(each: Equation) -> Equation:
        if not each.expression.has(*values):
            return each
        return evaluated(replace(each, expression=each.expression.xreplace(values), shown=each.visible), layer.means)

    listed = [evaluated(Equation(c.name, f"c_{c.name[1:]}", value), layer.means) for c, value in values.items()]
    sentence = "For this activation" + (", whose higher derivatives are infinite:" if len(listed) < _ORDER else ":")
    return [*(replace(each, equations=[*map(filled, each.equations)]) for each in sections), Section(sentence, listed)]


def _straight(layer: NearOne) -> Page:
    survival = evaluated(Equation("survival", _SURVIVAL, layer.rest * layer.slope**L), layer.means)
    section = Section("The kernel is a straight line, so $X_L$ is 0 or 1 at every depth.", [survival, _scale(S.One)])
    return Page(_TITLE, [section], [Step("Straight lines compose", "κ_L′ = (1 − Γ_b) c_1^L")])


def _without_scale(layer: NearOne) -> Page:
    sections = [Section("This network is high-disorder, and $κ′(1)$ is infinite.", [_limit_survival(layer)])]
    if layer.excess:
        return Page(_TITLE, [*sections, _rough(1 + layer.excess)], [_POWERS])
    sentence = (
        "$1 − κ(1 − t)$ is of order $t ln(1/t)$, so given $X_L > 0$ the degree outgrows every exponential in $L$."
    )
    return Page(_TITLE, [*sections, Section(sentence)], [_POWERS])


def _limit_survival(layer: NearOne) -> Equation:
    gap = limit_gap(layer.activation, layer.bias, limits.DOUBLE_DIGITS)
    return _number("survival", f"{_SURVIVAL} → 1 − u^*", gap)


def _quantiles(numbers: dict[str, Scalar]) -> Section:
    equations = [_number(name, f"r_{{{_QUANTILES[name]}}}", value) for name, value in numbers.items()]
    return Section("The $r_α$ with $P(R > r_α) = α$, with the digits that their estimated errors support:", equations)


def _estimate(value: arb) -> Scalar:
    return ball_scalar(value, limits.DOUBLE_DIGITS, "estimated")


def _number(name: str, label: str, value: Scalar) -> Equation:
    return Equation(name, label, constant_of(value), kind=value.kind, value=value)
