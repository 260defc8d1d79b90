"""Expressions as LaTeX on one line, laid out as a person would."""

import re
from dataclasses import dataclass

import sympy
from sympy import Expr, S
from sympy.printing.latex import LatexPrinter, greek_letters_set

from eftsym.render.latex_width import fits
from eftsym.render.layout import Named
from eftsym.render.markup import GREEK_LETTERS, Abbreviation, Marked, Typeset, math_latex
from eftsym.render.ordering import is_negative, is_root, ordered_terms, quotient_of

_WIDEST_NUMERATOR = 12.0
_WIDEST_EXPONENT = 13.0
_CAPITALS = {"Gamma", "Delta", "Theta", "Lambda", "Xi", "Sigma", "Phi", "Psi", "Omega"}
_GREEK = (greek_letters_set - {"omicron"}) | _CAPITALS | {"ell"}
_LETTERS = {name: letter for letter, name in GREEK_LETTERS.items()} | {"ell": "ℓ"}
_RUNS_ON = re.compile(r"(?:\.[0-9]{2,}|\\sqrt\{(?:[^{}]|\{[^{}]*\})*\}|(?<![\w\\])d)$")
"""A decimal, a root, or a d that would read as a differential."""
_INDEXED = re.compile(r"([A-Za-z]+)_?([0-9]+(?:_[0-9]+)?|(?<=_)[A-Za-z])")


def name_latex(name: str) -> str:
    """A symbol's name. Nothing in it can act as a command."""
    if name in _GREEK:
        return rf"\{name}"
    if re.fullmatch("[A-Za-z]", name):
        return name
    if (match := _INDEXED.fullmatch(name)) and (len(match[1]) == 1 or match[1] in _GREEK):
        indices = match[2].split("_")
        return f"{name_latex(match[1])}_{{{(',' if max(map(len, indices)) > 1 else '').join(indices)}}}"
    text = re.sub("[^A-Za-z0-9_]", lambda character: f"U{ord(character[0]):04X}", name)
    return r"\mathit{" + text.replace("_", r"\_") + "}"


def name_text(name: str) -> str:
    """The same for plain text.

    >>> name_text("q1"), name_text("alpha_p"), name_text("my_slope")
    ('q_1', 'α_p', 'my_slope')
    """
    if (match := _INDEXED.fullmatch(name)) and (len(match[1]) == 1 or match[1] in _GREEK):
        indices = match[2].split("_")
        return f"{name_text(match[1])}_{(',' if max(map(len, indices)) > 1 else '').join(indices)}"
    return _LETTERS.get(name, name)


@dataclass(frozen=True)
class Product:
    """(Π above / Π below) · Π after, without the sign."""

    above: list[Expr]
    below: list[Expr]
    after: list[Expr]


class Printer(LatexPrinter):
    r"""
    >>> print(Printer().flat(2 * sympy.asin(sympy.Symbol("my_slope")) / sympy.pi))
    \frac{2}{\pi} \arcsin \mathit{my\_slope}
    """

    def __init__(self) -> None:
        super().__init__({"ln_notation": True})
        self._known: dict[sympy.Basic, str] = {}

    def flat(self, node: sympy.Basic) -> str:
        if node not in self._known:
            self._known[node] = self._print(node)
        return self._known[node]

    def factor(self, node: Expr) -> str:
        return _bracketed(self.flat(node)) if node.is_Add or is_negative(node) else self.flat(node)

    def quotient(self, above: list[Expr], below: list[Expr]) -> str:
        if not below:
            return self._side_by_side(above)
        top, bottom = (self.flat(side[0]) if len(side) == 1 else self._side_by_side(side) for side in (above, below))
        return rf"\frac{{{top or 1}}}{{{bottom}}}"

    def product(self, node: Expr) -> Product:
        factors, below = quotient_of(node)
        after = [factor for factor in factors if self._stands_alone(factor)]
        above = [factor for factor in factors if factor not in after]
        if any(factor.has(sympy.Add, sympy.Function, Abbreviation) for factor in below):
            kept = () if any(map(_has_varying_power, below)) else list(filter(_has_varying_power, after))
            inside = [factor for factor in after if factor not in kept and type(factor.as_base_exp()[0]) is not Marked]
            inside = [factor for factor in inside if factor.is_Function or self._is_flat(factor)]
            above, after = above + inside, [factor for factor in after if factor not in inside]
        return Product(above, below, after)

    def signed_terms(self, total: Expr) -> list[tuple[str, Expr]]:
        """Each term, with the sign that is written before it."""
        return [
            ("-" if is_negative(term) else "+" if index else "", term)
            for index, term in enumerate(ordered_terms(total))
        ]

    def unsigned(self, term: Expr) -> str:
        if isinstance(lone := -term if term.is_Mul and term.args[0] == -1 else term, Marked):
            return math_latex(lone.as_term)
        return _bracketed(self.flat(term)) if term.is_Add else self.flat(term).removeprefix("-").lstrip()

    def _is_flat(self, node: Expr) -> bool:
        return r"\frac" not in self.flat(node)

    def _stands_alone(self, factor: Expr) -> bool:
        if factor.is_Function or type(factor) is Marked or (factor.is_Pow and not factor.exp.is_number):
            return True
        if factor.is_Pow and factor.exp.is_Integer:
            return self._stands_alone(factor.base)
        if factor.is_Add and factor.has(sympy.Function):
            return True
        return bool(factor.is_Add and not (self._is_flat(factor) and fits(self.flat(factor), _WIDEST_NUMERATOR)))

    def _side_by_side(self, factors: list[Expr]) -> str:
        roots = list(filter(is_root, factors))
        texts = []
        for factor in factors:
            if len(roots) < 2 or factor not in roots:
                texts.append(self.factor(factor))
            elif factor is roots[-1]:
                texts.append(rf"\sqrt{{{self._side_by_side([root.base for root in roots])}}}")
        return joined(texts)

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return math_latex(symbol.name) if isinstance(symbol, Marked) else name_latex(symbol.name)

    def _print_Typeset(self, node: Typeset) -> str:
        return node.latex

    def _print_Add(self, total: Expr, order: str | None = None) -> str:
        return " ".join(f"{sign} {self.unsigned(term)}".lstrip() for sign, term in self.signed_terms(total))

    def _print_Mul(self, node: Expr) -> str:
        product = self.product(node)
        text = joined([self.quotient(product.above, product.below), *map(self.factor, product.after)]) or "1"
        return f"- {text}" if is_negative(node) else text

    def _print_Float(self, number: sympy.Float) -> str:
        return re.sub(r"e\+?(-?[0-9]+)", r" \\times 10^{\1}", sympy.sstr(number, full_prec=False, min=-5))

    def _print_Pow(self, power: Expr) -> str:
        base, exponent = power.args
        if exponent.is_Rational and exponent < 0:
            return self.quotient([], [sympy.Pow(base, -exponent)])
        if exponent is S.Half:
            return rf"\sqrt{{{self.flat(base)}}}"
        if isinstance(base, Marked):
            return f"{math_latex(base.as_base)}^{{{self.exponent(exponent)}}}"
        plain = base.is_Symbol or isinstance(base, Named) or base is S.Pi or (base.is_Integer and base > 0)
        return f"{self.flat(base) if plain else _bracketed(self.flat(base))}^{{{self.exponent(exponent)}}}"

    def exponent(self, node: Expr) -> str:
        """With a slash where a fraction would be too small to read."""
        above, below = quotient_of(node) if node.is_Mul or node.is_Rational or node.is_Pow else ([], [])
        if not below:
            return self.flat(node)
        bottom = self._side_by_side(below)
        bottom = bottom if len(below) == 1 else _bracketed(bottom)
        return f"{'- ' * is_negative(node)}{self._side_by_side(above) or 1}/{bottom}"

    def _print_ExpBase(self, node: Expr, exp: str | None = None) -> str:
        exponent = self.exponent(sympy.factor_terms(power) if (power := node.args[0]).is_Add else power)
        if r"\frac" in exponent or not fits(exponent, _WIDEST_EXPONENT):
            return rf"\exp{_bracketed(self.flat(node.args[0]))}"
        return f"e^{{{exponent}}}"

    def _print_Function(self, node: Expr, exp: str | None = None) -> str:
        arguments = "".join(map("".join, zip(separators(node), map(self.flat, node.args), strict=True)))
        bare = node.args[0].is_Symbol and len(node.args) == 1 and node.func.__name__.startswith(("a", "log"))
        return function_name(node) + (f" {arguments}" if bare else _bracketed(arguments))

    _print_erfc = _print_Heaviside = _print_gamma = _print_Max = _print_Min = _print_log = _print_Function


def function_name(node: Expr) -> str:
    name = node.func.__name__
    special = {
        "asin": "arcsin",
        "acos": "arccos",
        "atan": "arctan",
        "log": "ln",
        "gamma": "Gamma",
        "Heaviside": "theta",
        "Phi": "Phi",
        "phi": "varphi",
        "Phi2": "Phi_2",
    }
    if name in special or name.lower() in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "max", "min"):
        return "\\" + special.get(name, name.lower())
    return rf"\operatorname{{{name}}}"


def separators(node: Expr) -> list[str]:
    """What stands before each argument of a function."""
    return ["", ", ", "; "] if node.func.__name__ == "Phi2" else ["", *[", "] * (len(node.args) - 1)]


def joined(factors: list[str]) -> str:
    """Factors side by side, with a dot before a digit, and a thin space where two would run together."""
    whole, *others = [factor for factor in factors if factor] or [""]
    for factor in others:
        is_close = _RUNS_ON.search(whole) and not factor.startswith(("(", r"\left", r"\big"))
        whole += rf" \cdot {factor}" if factor[0].isdigit() else rf"\, {factor}" if is_close else f" {factor}"
    return whole


def _has_varying_power(node: Expr) -> bool:
    return any(not power.exp.is_number for power in node.atoms(sympy.Pow))


def _bracketed(text: str) -> str:
    if r"\frac" in text or r"\begin" in text:
        return rf"\left({text}\right)"
    return rf"\bigl({text}\bigr)" if "(" in text or r"\sqrt" in text else f"({text})"
