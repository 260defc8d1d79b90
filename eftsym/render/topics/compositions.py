"""The topics faa-di-bruno, depth and field-variance."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import sympy
from sympy import Expr

from eftsym.activation.activation import analyse
from eftsym.activation.reading import Formula
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import Means, kernel_derivatives
from eftsym.render.derivation import Equation, Page, Section, Step
from eftsym.render.markup import Marked
from eftsym.render.ordering import InOrder
from eftsym.render.topics.request import Request, evaluated, in_decimals
from eftsym.symbolic import depth, sphere
from eftsym.symbolic.bell import composition_derivatives, numbered
from eftsym.symbolic.depth import Growth
from eftsym.symbolic.fractions import factored
from eftsym.theory.signal.derivation.closed_forms import with_values
from eftsym.theory.signal.regime import decide

_HIGHEST_EXACT_ORDER = 6
_HIGHEST_INLINE_ORDER = 3
_REGIMES = {"low": "low-disorder, $c_1 < 1$", "sparse": "sparse, $c_1 = 1$", "high": "high-disorder, $c_1 > 1$"}

_BELL = Step("Bell's recursion", "B_{n,s} = Σ_i binom(n−1, i−1) g_i B_{n−i,s−1}")
_FAA_DI_BRUNO = Step("Faà di Bruno's formula", "(f∘g)^{(n)} = Σ_s f_s B_{n,s}(g_1, g_2, …)")
_CARLEMAN = Step("One more layer", "κ_{L+1}^{(n)}(1) = Σ_s κ_L^{(s)}(1) M_{s,n}; M_{s,n} = B_{n,s}(c_1, c_2, …)")
_GENERAL_STEPS = [
    Step(
        "Left eigenvectors of the triangular matrix", "(c_1^i − c_1^n) v_{i,n} = Σ_{s<n} v_{i,s} M_{s,n}; v_{i,i} = 1"
    ),
    Step("Depth zero is the identity", "Σ_i p_i v_{i,n} = δ_{n,1}"),
    Step("Each eigenvector grows by its eigenvalue", "κ_L^{(n)}(1) = Σ_i A_{i;n} c_1^{iL}; A_{i;n} = p_i v_{i,n}"),
]
_SPARSE_STEP = Step("In the sparse regime the binomial series ends", "M^L = Σ_{m<n} binom(L, m) (M − I)^m")
_PRICE = Step("Price's theorem", "c_n = (1 − Γ_b) 𝔼[σ^{(n)}(Z)²] / 𝔼[σ(Z)²]")
_SPHERE_STEPS = [
    Step("Differentiate the Gegenbauer series at one", "𝔼 Π_{j<s} (λ − λ_j) = d(d+2)…(d+2s−2) κ_L^{(s)}(1)"),
    Step("Expand in Newton's basis", "λ^r = Σ_s t_{r,s} Π_{j<s} (λ − λ_j); t_{r+1,s} = t_{r,s−1} + λ_s t_{r,s}"),
]


def faa_di_bruno(request: Request) -> Page:
    derivatives = composition_derivatives(numbered("f", request.order), numbered("g", request.order))
    equations = [Equation(f"composition_{n}", f"(f∘g)^{{({n})}}", value) for n, value in enumerate(derivatives, 1)]
    sentence = "The derivatives of $f(g(x))$, with $f_n = f^{(n)}(g(x))$ and $g_n = g^{(n)}(x)$:"
    return Page("Derivatives of a composition", [Section(sentence, equations)], [_BELL, _FAA_DI_BRUNO])


def depth_derivatives(request: Request) -> Page:
    solution = _solve(request)
    sections = solution.sections + solution.leading(lambda growths: growths, _derivative_label)
    return Page("Derivatives of the kernel at any depth", sections, solution.steps)


def field_variance(request: Request) -> Page:
    solution = _solve(request)
    weights, finite = sphere.variance_weights(request.order), sphere.field_variances(solution.derivatives)
    equations = []
    for r, row in enumerate(weights, 1):
        shown = InOrder(*(w * Marked(_derivative_label(s)) for s, w in enumerate(row, 1)), evaluate=False)
        equation = Equation(f"variance_{r}", _variance_label(r), sympy.oo)
        if r <= len(finite):
            equation = solution.finished(replace(equation, expression=finite[r - 1], shown=shown))
        equations.append(equation)
    sentence = "On the sphere $S^d$, the field's derivative of order $r$ has variance $𝔼[(X_L(X_L + d − 1))^r]$:"
    leading = solution.leading(sphere.variance_growth, _variance_label)
    sections = [Section(sentence, equations), *solution.sections, *leading]
    return Page("Variances of the field's derivatives", sections, solution.steps + _SPHERE_STEPS)


def _derivative_label(order: int) -> str:
    return f"κ_L^{{({order})}}(1)" if order > 2 else f"κ_L{'′' * order}(1)"


def _variance_label(order: int) -> str:
    return f"Var T_L^{{({order})}}"


@dataclass
class _Solution:
    """The finite derivatives and their leading terms, in symbols that stand for `values` and `amplitudes`."""

    derivatives: list[Expr] = field(default_factory=list)
    growths: dict[str, list[Growth]] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    steps: list[Step] = field(default_factory=lambda: [_BELL, _FAA_DI_BRUNO, _CARLEMAN])
    values: dict[Expr, Expr] = field(default_factory=dict)
    amplitudes: dict[Expr, Expr] = field(default_factory=dict)
    means: Means | None = None

    def finished(self, equation: Equation) -> Equation:
        if equation.expression is sympy.oo:
            return equation
        if self.means is None:
            shown = equation.expression if equation.shown is None else equation.shown
            return replace(equation, expression=equation.expression.xreplace(self.amplitudes), shown=shown)
        expression, shown = equation.expression.xreplace(self.values), equation.shown
        if all(value.is_Rational for value in self.values.values()):
            is_polynomial = expression.free_symbols == {depth.L} and expression.is_polynomial()
            return replace(equation, expression=factored(expression, monic=True) if is_polynomial else expression)
        if shown is None:
            shown = in_decimals(_with_named_slope(equation.expression).xreplace(self.values), self.means)
        exactly = len(self.values) <= _HIGHEST_EXACT_ORDER
        return evaluated(replace(equation, expression=expression, shown=shown), self.means, exactly)

    def named(self, amplitude: Expr, i: int, n: int) -> Expr:
        """A symbol for an amplitude that is too long to stand in its sum."""
        if self.means or n <= _HIGHEST_INLINE_ORDER:
            return amplitude
        symbol = Marked(f"A_{{{i};{n}}}")
        self.amplitudes[symbol] = amplitude
        return symbol

    def leading(self, convert: Callable[[list[Growth]], list[Growth]], label: Callable[[int], str]) -> list[Section]:
        sections = []
        for regime, growths in self.growths.items():
            terms = enumerate(convert(growths), 1)
            equations = [
                self.finished(Equation(f"leading_{regime}_{n}", label(n), g.expression, "~")) for n, g in terms
            ]
            if nonzero := [equation for equation in equations if equation.expression != 0]:
                sections.append(Section(f"As $L → ∞$, where the network is {_REGIMES[regime]}:", nonzero))
        return sections


def _with_named_slope(formula: Expr) -> Expr:
    """With c1 kept as a name wherever it is raised to a multiple of the depth."""
    powers = (power for power in formula.atoms(sympy.Pow) if power.exp.has(depth.L))
    return formula.xreplace({power: Marked("c_1") ** power.exp for power in powers})


def _solve(request: Request) -> _Solution:
    solution, finite = _Solution(), request.order
    regimes = ["sparse"] if request.sparse else list(_REGIMES)
    if request.formula:
        regimes = [_put_in(request.formula, request, solution)]
        finite = len(solution.values)
    is_sparse = regimes == ["sparse"]
    if finite:
        _derive(solution, finite, regimes, 1 - request.bias)
    solution.steps += [_SPARSE_STEP] if is_sparse else _GENERAL_STEPS + [_SPARSE_STEP] * ("sparse" in regimes)
    derivatives = enumerate(solution.derivatives + [sympy.oo] * (request.order - finite), 1)
    equations = [
        solution.finished(Equation(f"derivative_{n}", _derivative_label(n), value)) for n, value in derivatives
    ]
    sentence = "After $L$ layers, with $c_n = κ^{(n)}(1)$ and " + ("$c_1 = 1$" if is_sparse else "$c_1 ≠ 0, 1$")
    sentence += ", and with the first layer's bias, which brings the factor $(1 − Γ_b)^n$:" if request.bias else ":"
    solution.sections.append(Section(sentence, equations))
    if solution.amplitudes:
        listed = [
            Equation("_".join(["amplitude", *re.findall("[0-9]+", a.name)]), a.name, value)
            for a, value in solution.amplitudes.items()
        ]
        solution.sections.append(Section("The amplitudes are", listed))
    return solution


def _derive(solution: _Solution, order: int, regimes: list[str], damping: Expr) -> None:
    if regimes != ["sparse"]:
        rows = [
            [damping**n * solution.named(value, i, n) for i, value in enumerate(row, 1)]
            for n, row in enumerate(depth.amplitudes(order), 1)
        ]
        solution.derivatives = depth.general_derivatives(rows)
        solution.growths = {"low": depth.low_disorder_growth(rows), "high": depth.high_disorder_growth(rows)}
    if "sparse" in regimes:
        polynomials = [damping**n * value for n, value in enumerate(depth.sparse_derivatives(order), 1)]
        solution.derivatives = solution.derivatives or polynomials
        solution.growths["sparse"] = depth.sparse_growth(polynomials)
    solution.growths = {regime: solution.growths[regime] for regime in regimes}


def _put_in(formula: Formula, request: Request, solution: _Solution) -> str:
    """Gives the solution the activation's finite c_n, and returns its regime."""
    activation = analyse(with_values(formula, "the regime depends on the parameters"))
    if activation.structure.is_constant:
        raise InputError("constant", "the formula is constant, so κ is 1 and all its derivatives vanish")
    means = solution.means = Means(activation, request.digits)
    values = kernel_derivatives(means, request.bias, request.order)
    regime = decide(activation, request.bias, request.digits).regime.removesuffix("-disorder")
    if request.sparse and regime != "sparse":
        raise InputError("not-sparse", f"{arg.sparse} means κ′(1) = 1, but this activation is {regime}-disorder")
    if regime == "sparse":
        values[0] = sympy.S.One
    solution.values = dict(zip(numbered("c", len(values)), values, strict=True))
    listed = enumerate(values + [sympy.oo] * (request.order - len(values)), 1)
    sentence = "The derivatives $c_n = κ^{(n)}(1)$ of one layer's kernel are these."
    if len(values) < request.order:
        sentence += f" From $n = {len(values) + 1}$ on, $σ^{{(n)}}$ is not square-integrable."
    solution.sections.append(
        Section(sentence, [evaluated(Equation(f"c{n}", f"c_{{{n}}}", c), means) for n, c in listed])
    )
    solution.steps.insert(0, _PRICE)
    return regime
