"""An initialization as a page for a paper: what was solved, and the answer to the digits that it has earned."""

import re
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

from eftsym.activation.reading import read_number
from eftsym.core.errors import EftsymError
from eftsym.core.scalar import Scalar
from eftsym.core.wording import joined_by
from eftsym.render import initialization_words as words
from eftsym.render.derivation import Equation, Section
from eftsym.render.markup import Typeset
from eftsym.theory.signal.criticality import Setting

_NUMBER = r"[-±]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_SYMBOL = r"χ[∥⊥]|C_[Wb]|K\*|Q′\(1\)|[αβγδκσχ][′″]?²?|\b[xK](?= = )"
_MATHEMATICS = rf"(?:{_SYMBOL})(?:(?: [=<>≥≤] |/)(?:{_SYMBOL}|{_NUMBER}\b(?![/*.]\S)))*|(?<![\w.=]){_NUMBER}|[<>…]"
_PIECE = re.compile(rf"({_MATHEMATICS})|[^A-Za-z0-9 (),.:;'=+*/-]")
_SHORT = 8
_FLAG = re.compile(r"`|(?<!\S)--[a-z]")

_LAYERS = "A layer has weights of variance $C_W$ over its fan-in, and biases of variance $C_b$. At infinite width,"
_PLAIN = Section(
    f"{_LAYERS} with $z$ a centred Gaussian of variance $K = K^l$, the next variance and the susceptibilities are",
    identities=("K^{l+1} = C_b + C_W 𝔼[σ(z)²]", "χ_∥ = ∂K^{l+1}/∂K", "χ_⊥ = C_W 𝔼[σ′(z)²]"),
)
_BLOCK = Section(
    f"{_LAYERS} one block takes the variance $K = K^l$ to $K^{{l+1}}$, with $χ_∥ = ∂K^{{l+1}}/∂K$. It multiplies the"
    " squared gradient by $χ_⊥$."
)
_SOLVED = {
    "edge": "The edge of chaos is the $C_W$ at which $χ_⊥ = 1$ at a fixed point $K^*$ of the variance.",
    "point": "A critical point has $χ_∥ = χ_⊥ = 1$ at a fixed point $K^*$ of the variance.",
}
_CONDITIONS = {"tat": ["κ′(1) = 1"], "dks": ["κ(0) = 0"], "rectifier": []}


def network_sections(network: str | None) -> list[Section]:
    return [Section("The network is", code=network)] if network else []


def problem_sections(method: str, is_plain: bool) -> list[Section]:
    return [_PLAIN if is_plain else _BLOCK, Section(_SOLVED[method])]


def setting_sections(setting: Setting, lead: str) -> list[Section]:
    """`lead` is the subject of a sentence."""
    labels = "C_W", "C_b", "K^*", "χ_∥", "χ_⊥"
    values = setting.cw, setting.cb, setting.variance, setting.chi_parallel, setting.chi_perp
    stability = setting.stability + " only" * setting.stability.startswith("stable from")
    meaning = [words.CLASSES[setting.universality]] if setting.universality else []
    return [
        Section(f"{lead} lies at", list(map(_equation, labels, values))),
        Section(f"There the variance is {stability}.", continues=True),
        *remarks(meaning),
    ]


def shaping_sections(
    kind: str, target: float, depth: int, in_network: bool, values: dict[str, Scalar], activation: str
) -> list[Section]:
    """`kind` is tat, dks or rectifier. `values` are by their symbols, and have Q′(1) where it is left free.

    `activation` is LaTeX. If it has letters of the same names, as SELU has α, ours get a star.
    """
    star = "_*" if re.search(r"\\(alpha|beta|gamma|delta)|\ba\b", activation) else ""

    def starred(markup: str) -> str:
        return re.sub(r"[αβγδ]|\ba\b", rf"\g<0>{star}", markup)

    form = starred("φ(x) = γ max(x, a x)" if kind == "rectifier" else "φ(x) = γ [σ(α x + β) + δ]")
    variance = "Q(1) = 1" if "Q′(1)" in values else "Q(1) = Q′(1) = 1"
    conditions = [variance, *_CONDITIONS[kind], f"{words.TARGETS[kind]} = {_decimal(f'{target:.15g}')}"]
    reach = "the largest over the network and its branches" if in_network else "that of all the layers"
    return [
        Section(
            f"With $C_W = 1$, $C_b = 0$ and inputs of mean square 1, all $L = {depth}$ activations are replaced by",
            identities=(form,),
        ),
        Section(
            f"Let $Q$ be one layer's map of the variance, $κ$ its map of the correlation, and $κ_L$ {reach}. Then "
            f"{joined_by('and', (f'${each}$' for each in conditions))} hold at",
            [_equation(starred(label), value) for label, value in values.items()],
        ),
    ]


def remarks(notes: Sequence[str]) -> list[Section]:
    """A report's notes, without the sentences that say which option to try."""
    kept = ([each for each in re.split(r"(?<=\.) (?=[A-Z])", note) if not _FLAG.search(each)] for note in notes)
    return [Section(_PIECE.sub(_marked, " ".join(sentences))) for sentences in kept if sentences]


def _marked(piece: re.Match[str]) -> str:
    """A note may quote a user's text, so no other character is left to act as a command."""
    if piece[1]:
        return f"${_decimal(piece[1]).replace('χ∥', 'χ_∥').replace('χ⊥', 'χ_⊥').replace('K*', 'K^*')}$"
    if piece[0] == "_":
        return r"\_"
    return rf"\texttt{{\symbol{{{code}}}}}" if 32 < (code := ord(piece[0])) < 127 else f"U+{code:04X}"


def _decimal(text: str) -> str:
    return re.sub(r"(?<=\d)e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)


def _equation(label: str, value: Scalar) -> Equation:
    """The closed form, if there is one. An estimate keeps the last zeros that it has earned, unless it is round."""
    if value.exact and value.kind == "exact" and _is_short_decimal(value.exact, value.text):
        return Equation("", label, Typeset(_decimal(f"{float(value):.{_SHORT}g}"), value.text))
    if value.exact:
        with suppress(EftsymError):
            return Equation("", label, read_number(value.exact, label), value=value)
    is_exact = not (float(value) or value.error)
    text = re.sub(r"\.0{4,}$|(\.\d*?[1-9])0{4,}$", r"\1", value.text)
    return Equation("", label, Typeset(_decimal(text), text), "=" if is_exact else "≈")


def _is_short_decimal(exact: str, text: str) -> bool:
    """As C_b = 0.1 is, which was surely typed so."""
    return bool(re.fullmatch(r"-?\d+(/\d+)?", exact)) and Fraction(exact) == Fraction(f"{float(text):.{_SHORT}g}")
