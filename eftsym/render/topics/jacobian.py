"""The topic jacobian."""

from dataclasses import replace

import sympy
from sympy import Expr, S

from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.render.derivation import Equation, Page, Section, Step
from eftsym.render.markup import Letter
from eftsym.render.topics.request import Request, assuming, evaluated, refuse_reserved
from eftsym.symbolic.bell import numbered
from eftsym.symbolic.conditions import plain_conditions
from eftsym.symbolic.depth import L
from eftsym.symbolic.fractions import coefficients, factored
from eftsym.symbolic.jacobian import identical_layers
from eftsym.theory.signal.derivation.slope_moments import SlopeMoments, slope_moments

_CHI = Letter("χ_⊥")
_NO_NETWORK = (
    "This $C_b$ is negative, so no network keeps the variance $K$ at this $C_W$: the next layer's is larger even"
    " without a bias. The moments below then describe no plain stack. A smaller $C_W$ needs a larger $C_b$."
)
_ON_THE_WAY = (
    "The moments hold if layer 0 has the variance $K$ too. From another start that tends to $K$, the layers on the way"
    " change them, by constant factors if $K$ is approached exponentially."
)
_VANISHING = (
    "Since $K^* = 0$, the moments hold only for a vanishing input, where every layer sees the slopes of $σ$ at 0. From"
    " any other input the variance never reaches 0, and $m_1$ is the product of each layer's own $χ_⊥$."
)
_SLOW_FALL = (
    "At $χ_⊥ = 1$ the variance falls so slowly that even the power of $L$ can change: for tanh, $m_1$ falls as $1/L$."
)
_FAST_FALL = "The variance falls exponentially, so the first layers change the moments by constant factors."
_STEPS = [
    Step("The Jacobian is a product, of matrices and of diagonal slopes", "J = W_L D_{L−1} … W_1 D_0; D_l = σ′(z^l)"),
    Step("The S-transform of a law inverts its moments' series", "M(w) = Σ_k m_k w^k; S(z) = (1 + z) M^{−1}(z)/z"),
    Step("At infinite width the factors are free, so their transforms multiply", "S = (S_W S_D)^L"),
    Step("For a Gaussian and for an orthogonal matrix", "C_W S_W(z) = 1/(1 + z); C_W S_W(z) = 1"),
    Step("Lagrange inversion gives a moment as one coefficient", "k m_k = [z^{k−1}] ((1 + z)/S(z))^k"),
]


def jacobian(request: Request) -> Page:
    weights = "Gaussian" if request.weights == "gaussian" else request.weights
    opening = (
        f"The Jacobian $J$ takes layer 0 to layer $L$, through identical layers of infinite width with {weights}"
        " weights. The $k$-th moment of the eigenvalues of $JJ^T$ is $m_k$."
    )
    if request.formula:
        sections = _particular(request, opening)
    elif request.cw is None and request.variance is None:
        sections = [_general(request, opening)]
    else:
        raise InputError("option", f"jacobian takes {arg.cw} and {arg.variance} only with an activation, such as tanh")
    return Page("The spectrum of the Jacobian", sections, _STEPS)


def _general(request: Request, opening: str) -> Section:
    first, *higher = numbered("mu", request.order)
    ratios = [moment / first**k for k, moment in enumerate(higher, 2)]
    sentence = f"{opening} With $μ_k = 𝔼 (C_W σ′²)^k$, let $χ_⊥ = μ_1$ and $r_k = μ_k/μ_1^k$. Then:"
    return Section(sentence, _moments(first, ratios, request.weights))


def _moments(chi: Expr, ratios: list[Expr], weights: str) -> list[Equation]:
    """The page shows short fractions as they are, and else their names."""
    names = [Letter(f"r_{k}") for k in range(2, len(ratios) + 2)]
    visible = [ratio if _is_short(ratio) else name for ratio, name in zip(ratios, names, strict=True)]
    values, base = dict(zip(names, ratios, strict=True)), chi if _is_short(chi) else _CHI
    equations = []
    for k, polynomial in enumerate(identical_layers(visible, weights), 1):
        factors = coefficients(polynomial, L, monic=True)
        whole = sympy.Add(*(factor.xreplace(values) * L**j for j, factor in enumerate(factors)))
        shown = _times_power(base, k, sympy.Add(*(factor * L**j for j, factor in enumerate(factors))))
        equations.append(Equation(f"moment_{k}", f"m_{k}", _times_power(chi, k, whole), shown=shown))
    return equations


def _times_power(chi: Expr, k: int, polynomial: Expr) -> Expr:
    return polynomial if chi == 1 else sympy.Pow(chi, k * L) * polynomial


def _is_short(value: Expr) -> bool:
    return bool(value.is_Rational and len(str(value)) < 6)


def _particular(request: Request, opening: str) -> list[Section]:
    assert request.formula is not None
    refuse_reserved(request.formula, [L.name])
    found = slope_moments(request.formula, request.order, request.variance, request.cw, request.digits)
    if request.cw == 0 or found.values[:1] == [0]:
        zeros = [Equation(f"moment_{k}", f"m_{k}", S.Zero) for k in range(1, request.order + 1)]
        return [Section(f"{opening} Here $C_W σ′² = 0$, so for $L ≥ 1$:", zeros)]
    sections = []
    if found.values:
        first, *higher = found.values
        cw = factored(1 / first) if request.cw is None else request.cw
        chi = S.One if request.cw is None else factored(cw * first)
        ratios = [factored(moment / first**k) for k, moment in enumerate(higher, 2)]
        bias = _bias(found, cw, chi)
        constants = [Equation("cw", "C_W", cw), *([] if bias is None else [Equation("cb", "C_b", bias)])]
        constants += [Equation("chi_perp", _CHI.name, chi)]
        constants += [Equation(f"ratio_{k}", f"r_{k}", ratio) for k, ratio in enumerate(ratios, 2)]
        constants = [_in_numbers(each, found) for each in constants]
        constants += [] if found.variance is None else [Equation("", "K", found.variance)]
        place = f"{_place(request, found)} Let $χ_⊥ = C_W 𝔼 σ′²$ and $r_k = 𝔼 σ′^{{2k}}/(𝔼 σ′²)^k$."
        conditions = plain_conditions(found.conditions, [first] if request.formula.parameters else [])
        sections = assuming(conditions)
        sections += [
            Section(place, constants),
            *([] if found.variance is None else [Section(_where_it_holds(found, bias, chi))]),
            Section(opening, [_in_numbers(each, found) for each in _moments(chi, ratios, request.weights)]),
        ]
    if orders := range(len(found.values) + 1, request.order + 1):
        cause = f"For $L ≥ 1$, moments diverge from order {orders[0]} on, because $𝔼 σ′^{{{2 * orders[0]}}}$ does."
        infinite = [Equation(f"moment_{k}", f"m_{k}", sympy.oo) for k in orders]
        sections.append(Section(cause if sections else f"{opening} {cause}", infinite))
    return sections


def _place(request: Request, found: SlopeMoments) -> str:
    chosen = " $C_W$ is chosen to make $χ_⊥ = 1$." * (request.cw is None)
    if found.variance is None:
        return f"The slopes of $σ$ have the same law at every variance, so the moments hold for any $C_b$.{chosen}"
    if request.variance is None and request.cw is not None:
        return "Every layer has the variance $K$, the fixed point without a bias."
    return f"Every layer is taken to have the variance $K$, which needs $C_b = K − C_W 𝔼 σ²$.{chosen}"


def _bias(found: SlopeMoments, cw: Expr, chi: Expr) -> Expr | None:
    """The C_b that keeps the variance. For a scale-invariant σ off χ⊥ = 1, there is no variance to keep."""
    if found.square is not None:
        return factored(found.variance - cw * found.square)
    return None if found.variance is None and chi != 1 else S.Zero


def _where_it_holds(found: SlopeMoments, bias: Expr, chi: Expr) -> str:
    if found.variance == 0:
        return f"{_VANISHING} {_SLOW_FALL if chi == 1 else _FAST_FALL}"
    if found.means is None:
        return f"No network keeps this variance where the parameters make $C_b$ negative. {_ON_THE_WAY}"
    return _NO_NETWORK if found.means.enclosure(bias) < 0 else _ON_THE_WAY


def _in_numbers(equation: Equation, found: SlopeMoments) -> Equation:
    """At a fixed point that is known only in numbers, nothing is exact."""
    if found.variance is None or not found.variance.is_Float or equation.name in ("cw", "cb"):
        return evaluated(equation, found.means)
    return replace(evaluated(equation, found.means, exactly=False), kind="estimated", value=None)
