"""The part of the topic ntk that treats two inputs."""

import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef

from eftsym.render.derivation import Equation, Section
from eftsym.render.markup import Letter, Marked
from eftsym.render.ordering import InOrder, is_negative
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.width.indexed import OMEGA, OUTPUTS, SLOPES, SUMMED, Bracket, indexed_recursion, omega
from eftsym.symbolic.width.tangent import NTK_SHIFT, THETA, TRANSPOSED, A, B

_SCALARS = {THETA: "Θ", NTK_SHIFT: "S", A: "A", B: "B", TRANSPOSED: "B̃"}
_FUNCTIONS = dict(zip((*OUTPUTS, *SLOPES, OMEGA), ("σ_a", "σ_b", "σ_c", "σ_d", "σ_1′", "σ_2′", "Ω"), strict=True))
_GREEK = dict(zip(SUMMED, "μνρτ", strict=True))


def two_inputs() -> Section:
    """For any activation. Its equations are only shown, since a sum over indices is no function of numbers."""
    at_the_two = dict(zip((*OUTPUTS[:2], *SLOPES), map(Letter, ("σ_1", "σ_2", "σ_1′", "σ_2′")), strict=True))
    equations = [Equation("", "Ω", omega().xreplace(at_the_two | {THETA: Letter("Θ")}))]
    for entry, formula in indexed_recursion().items():
        equations.append(Equation("", f"{_markup(entry)}^{{l+1}}", _shown(formula)))
    return Section(
        "For two inputs, $H$ is the NTK between inputs 1 and 2, with $Θ$, $S$, $A$ and $B$ as before. The indices below"
        " count the inputs, and Greek ones are summed. Angle brackets are means over a Gaussian $z$ of covariance $K$,"
        " with $σ_a = σ(z_a)$ and $∂_μ = ∂/∂z_μ$. At a kink, a derivative is taken by parts.",
        equations,
        identities=(
            "𝔼 K̂_{ab} = K_{ab} + m_{ab}/n; Cov(K̂_{ab}, K̂_{cd}) = V_{abcd}/n",
            "Cov(z_{i,a} z_{i,b}, H_{jj}) = D_{ab}/n; 𝔼[z_{i,a} z_{j,b} H_{ij}] = F_{ab}/n",
            "𝔼[H_{ij} H_{ji}] = B̃/n; Var H_{ii} = (A + B + B̃)/n",
        ),
    )


def _shown(formula: Expr) -> Expr:
    """One neuron's own terms first, and a power of C_W that all terms share in front."""
    front = C_W ** min(term.as_coeff_exponent(C_W)[1] for term in formula.args)
    entries = *formula.atoms(AppliedUndef), *_SCALARS
    letters = {each: (Marked if each.func == Bracket else Letter)(_markup(each)) for each in entries}

    def place(term: Expr) -> tuple[object, ...]:
        derivatives = sum(len(bracket.args) - 1 for bracket in term.atoms(Bracket))
        return derivatives, term.has(NTK_SHIFT, A, B, TRANSPOSED), is_negative(term), str(term)

    total = InOrder(*((term / front).xreplace(letters) for term in sorted(formula.args, key=place)), evaluate=False)
    return total if front == 1 else sympy.Mul(front, total, evaluate=False)


def _markup(entry: Expr) -> str:
    if entry in _SCALARS:
        return _SCALARS[entry]
    if entry.func != Bracket:
        return f"{entry.func}_{{{''.join(_GREEK.get(index, index.name) for index in entry.args)}}}"
    monomial, *indices = entry.args
    powers = monomial.as_powers_dict()
    factors = [name + "²" * (powers[each] == 2) for each, name in _FUNCTIONS.items() if each in powers]
    product = " ".join(factors)
    derivatives = "".join(f"∂_{_GREEK[index]}" for index in indices)
    return f"⟨{derivatives}({product})⟩" if indices and len(factors) > 1 else f"⟨{derivatives}{product}⟩"
