"""The ways in which Python, print and LaTeX write each token."""

import re
import unicodedata

_LETTERS = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
GREEK = {
    unicodedata.lookup(f"GREEK {size} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"): spell(name)
    for size, spell in (("SMALL", str.lower), ("CAPITAL", str.capitalize))
    for name in _LETTERS.split()
}

# Each row: the token's kind, its value, and its spellings.
_TOKENS = (
    ("SIGN", "+", "+"),
    ("SIGN", "-", "-"),
    ("TIMES", "*", r"* .* · ⋅ × ∗ • ∙ ⊙ ⊗ \otimes \cdot \times \ast \odot \cdotp"),
    ("TIMES", "/", r"/ ./ ÷ ∕ ⁄ \div"),
    ("TIMES", "//", "//"),
    ("TIMES", "%", r"% \% \bmod \mod"),
    ("POWER", "^", "** ^ .^ ˆ"),
    ("SUBSCRIPT", "_", "_"),
    ("RELATION", "<", r"< \lt"),
    ("RELATION", ">", r"> \gt"),
    ("RELATION", "<=", r"<= ≤ ⩽ ≦ \le \leq \leqslant \leqq"),
    ("RELATION", ">=", r">= ≥ ⩾ ≧ \ge \geq \geqslant \geqq"),
    ("RELATION", "==", "=="),
    ("RELATION", "!=", r"!= ≠ \ne \neq"),
    ("EQUALS", "=", "= :="),
    ("EQUALS", "≈", "≈"),
    ("OVER", "over", r"\over"),
    ("ARROW", "->", r"-> => ↦ → \mapsto \to \rightarrow"),
    ("IN", "in", r"in ∈ \in"),
    ("IN", "not in", r"∉ \notin"),
    ("AND", "and", "and"),
    ("AND", "∧", r"∧ \land \wedge"),
    ("AND", "&&", "&&"),
    ("AND", "&", "&"),
    ("OR", "or", "or"),
    ("OR", "∨", r"∨ \lor \vee"),
    ("NOT", "not", r"not ~ ¬ \neg \lnot"),
    ("IF", "if", "if when If"),
    ("IF", "for", r"for ∀ \forall"),
    ("ELSE", "else", "else otherwise elsewhere Otherwise others Else"),
    ("WITH", "with", "with With"),
    ("QUESTION", "?", "?"),
    ("COLON", ":", r": \colon"),
    ("COMMA", ",", ","),
    ("STOP", ".", "."),
    ("SEMICOLON", ";", ";"),
    ("ROW", "\\\\", r"\\ \cr"),
    ("OPEN", "(", r"( \lparen"),
    ("OPEN", "[", r"[ \lbrack"),
    ("OPEN", "{", r"{ \{ \lbrace"),
    ("CLOSE", ")", r") \rparen"),
    ("CLOSE", "]", r"] \rbrack"),
    ("CLOSE", "}", r"} \} \rbrace"),
    ("BAR", "|", r"| ∣ \vert \mid"),
    ("FENCE", "|", r"\lvert"),
    ("CLOSE", "|", r"\rvert"),
    ("FENCE", "⌊", r"⌊ \lfloor"),
    ("CLOSE", "⌋", r"⌋ \rfloor"),
    ("FENCE", "⌈", r"⌈ \lceil"),
    ("CLOSE", "⌉", r"⌉ \rceil"),
    ("FRACTION", "\\frac", r"\frac \dfrac \tfrac \cfrac \nicefrac \sfrac"),
    ("RADICAL", "\\sqrt", r"\sqrt"),
    ("FUNCTION", "√", "√"),
    ("FUNCTION", "cbrt", "∛"),
    ("FUNCTION", "logical_and", "And"),
    ("FUNCTION", "logical_or", "Or"),
    ("FUNCTION", "logical_not", "Not"),
    ("INDICATOR", "1", "𝟙 𝕀 𝟏 indicator Indicator"),
    ("CONSTANT", "pi", r"pi Pi PI \pi"),
    ("CONSTANT", "e", "e E"),
    ("CONSTANT", "inf", r"inf Inf oo infinity ∞ \infty"),
    ("CONSTANT", "True", "True true"),
    ("CONSTANT", "False", "False false"),
    ("CONSTANT", "None", "None"),
)
TOKENS = {spelling: (kind, value) for kind, value, spellings in _TOKENS for spelling in spellings.split()}

INDICATOR = r"\\(?:mathbbm?|mathds|mathbf|textbf|bm|boldsymbol)\s*(?:\{\s*[1I]\s*\}|[1I])"

STATEMENTS = {
    *("def", "return", "import", "from", "class", "while", "del", "raise", "try", "assert", "yield"),
    *("print", "eval", "exec"),
}

_LOOKALIKES = str.maketrans("−–—‐‑‘’“”\u200b\u200c\u200d\u2060\u2061\u2062\ufeff", "-----''\"\"       ")


def plain(text: str) -> str:
    """`text` with styled letters, dashes and spaces made plain. Every character keeps its position."""
    return text if text.isascii() else "".join(map(_plain_character, text.translate(_LOOKALIKES)))


def _plain_character(character: str) -> str:
    if character in TOKENS or character == "ℝ" or script(character):
        return character
    simple = unicodedata.normalize("NFKC", character)
    return simple if len(simple) == 1 else character


def script(character: str) -> str | None:
    """The operator that a raised or lowered character stands behind."""
    return {"<super>": "^", "<sub>": "_"}.get(unicodedata.decomposition(character).partition(" ")[0])


def parameter_name(text: str) -> str:
    r"""One name for all the ways to write a parameter.

    >>> {parameter_name(text) for text in ("α₁", r"\alpha_{1}", "alpha_1")}
    {'alpha_1'}
    """
    lowered = re.sub("[₀-₉]+", lambda digits: "_" + unicodedata.normalize("NFKC", digits[0]), plain(text))
    bare = re.sub(r"\\(?:text|mathrm|var)?|[{}\s]", "", lowered.replace(",", "_"))
    return "".join(GREEK.get(character, character) for character in bare)
