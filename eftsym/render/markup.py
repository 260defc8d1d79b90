"""Our own sentences and labels, written once and shown as text or as LaTeX. Users' text never comes here.

Mathematics is Unicode with TeX's braces, and stands between dollar signs in a sentence.
"""

import re

import sympy

_COMMANDS = {
    "κ": "kappa",
    "σ": "sigma",
    "χ": "chi",
    "λ": "lambda",
    "γ": "gamma",
    "δ": "delta",
    "π": "pi",
    "ρ": "rho",
    "ℓ": "ell",
    "μ": "mu",
    "Θ": "Theta",
    "⟨": "langle",
    "⟩": "rangle",
    "Γ": "Gamma",
    "Σ": "sum",
    "Π": "prod",
    "∥": "parallel",
    "⊥": "perp",
    "∂": "partial",
    "∘": "circ",
    "∞": "infty",
    "→": "to",
    "≠": "neq",
    "≤": "leq",
    "≥": "geq",
    "≈": "approx",
    "∝": "propto",
    "~": "sim",
    "…": "dots",
    "√": "sqrt",
}
_TO_LATEX = str.maketrans(
    {"′": "'", "″": "''", "−": "-", "²": "^2", "⁴": "^4", "𝔼": r"\mathbb{E}\,", "𝒜": r"\mathcal{A}"}
    | {character: rf"\{command} " for character, command in _COMMANDS.items()}
)
_OPERATORS = re.compile(r"\b(Var|Cov|FT|He|erf|sign|arcsin|exp|cos|sin)(?![a-z])")
_BINOMIAL = re.compile(r"binom\((.+?), (.+?)\)")


class Marked(sympy.Symbol):
    """A symbol whose name is markup."""


class Letter(Marked):
    """One that is short enough to stand in a fraction."""


def math_latex(markup: str) -> str:
    r"""
    >>> print(math_latex("κ_L^{(2)}(1)"))
    \kappa_L^{(2)}(1)
    """
    named = _OPERATORS.sub(r"\\operatorname{\1}", _BINOMIAL.sub(r"\\binom{\1}{\2}", markup))
    return re.sub(r" (?=[_^({'])|\\,(?=\[)", "", named.replace("χ̃", r"\tilde χ").translate(_TO_LATEX))


def math_text(markup: str) -> str:
    """
    >>> print(math_text("κ_L^{(2)}(1)"))
    κ_L^(2)(1)
    """
    bare = re.sub(r"\{(\(.{1,3}\)|[0-9]+|.)\}", r"\1", markup)
    return re.sub(r"√\{(.+?)\}", r"√(\1)", bare).replace("𝔼", "E")


def sentence_latex(markup: str) -> str:
    parts = markup.replace("à", r"\`a").replace("ö", r"\"o").split("$")
    return "$".join(math_latex(part) if index % 2 else part for index, part in enumerate(parts))


def sentence_markdown(markup: str) -> str:
    return "$".join(math_latex(part).strip() if index % 2 else part for index, part in enumerate(markup.split("$")))


def sentence_text(markup: str) -> str:
    return "".join(math_text(part) if index % 2 else part for index, part in enumerate(markup.split("$")))
