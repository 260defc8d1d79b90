"""Text to tokens. Python, print and LaTeX come out alike, and each token keeps its position."""

import re
import unicodedata
from collections.abc import Callable, Collection

from lark import Token

from eftsym.activation import catalogue
from eftsym.activation.notation import decimals, functions, libraries, spellings, words
from eftsym.activation.notation.faults import Fault, located, quoted, suggestion
from eftsym.activation.notation.spellings import GREEK, TOKENS
from eftsym.core.caution import warn

_WORD = r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*"
_INDEX = r"\s*\\?[A-Za-z0-9]+\s*"
_LOWERED = rf" *_ *\{{{_INDEX}(?:,{_INDEX})*\}}| *_(?:[A-Za-z0-9]+|\\[A-Za-z]+)|[₀-₉]+"
_LAYOUT = r"\\(?:left|right)\s*\.|&(?=\s*[=≈])|\\(?:left|right|middle|[bB]igg?[lrm]?|limits)(?![A-Za-z])"
_TABLE = r"(?:array|matrix|align(?:ed)?|split|gathered)\*?"
_CASES_START = (
    r"\\begin\{[dr]?cases\*?\}|(?:(?:\\left|\\[bB]igg?l?)?\s*\\(?:\{|lbrace)\s*)?"
    rf"\\begin\{{{_TABLE}\}}(?:\s*\{{[lcr|@\s]*\}})?"
)
_CASES_END = rf"\\end\{{[dr]?cases\*?\}}|\\end\{{{_TABLE}\}}(?:\s*\\right\s*(?:\\\}}|\\rbrace))?"
_REALS = r"(?:ℝ|\\mathbb\s*(?:\{\s*R\s*\}|R)|\\R\b)(\s*[_^]\s*(?:\+|\{\s*(?:\+|>\s*0)\s*\})|[⁺₊])?"
_SIGNS = "|".join(re.escape(sign) for sign in sorted(TOKENS, key=len, reverse=True) if not re.search("[A-Za-z]", sign))
_NORM = r"(?:\\\||\\[lr]?Vert(?![A-Za-z])|[‖∥])"
_NEGATIVE_PART = r"_\s*-|[_^]\{\s*-\s*\}|\^-(?=\s*(?:$|[)\]},]))|[₋⁻](?![^\x00-\x7f])"
_FINITE_SUM = re.compile(r"(?:\\limits)?\s*_\s*\{\s*\\?\w+\s*=[^{}]*\}\s*\^(?!\{?\s*\+?(?:\\infty|∞))")
_LOOKAHEAD = 24


def scan(text: str, declared: Collection[str], foreign: list[Fault] | None = None) -> list[Token]:
    """The tokens of `text`, in which the `declared` names are parameters or the variable.

    Given the list `foreign`, an unknown function or command becomes a FOREIGN token, and its refusal is put there.
    """
    scanner = _Scanner(spellings.plain(text), words.Words(declared), foreign)
    scanner.run(0, len(text))
    return scanner.tokens


class _Scanner:
    def __init__(self, text: str, vocabulary: words.Words, foreign: list[Fault] | None) -> None:
        self.text, self.words, self.foreign = text, vocabulary, foreign
        self.tokens: list[Token] = []
        self.position = 0

    def run(self, start: int, end: int) -> None:
        self.position = start
        while self.position < end:
            for pattern, action in _RULES:
                if match := pattern.match(self.text, self.position, end):
                    self.position = match.end()
                    self.take(match, action)
                    break

    def take(self, match: re.Match[str], action: "_Action") -> None:
        try:
            with located(match.start()):
                action(self, match)
        except Fault as fault:
            if self.foreign is None or fault.cause not in ("unknown-name", "not-elementwise"):
                raise
            self.foreign.append(fault)
            self.emit(fault.position, ("FOREIGN", match[0]))

    def emit(self, start: int, *found: words.Word) -> None:
        self.tokens += [Token(kind, value, start, end_pos=self.position) for kind, value in found]

    def inside(self, match: re.Match[str]) -> None:
        """Scan the groups of `match`, each by itself."""
        for group, content in enumerate(match.groups(), 1):
            if content:
                self.run(*match.span(group))
        self.position = match.end()

    def layout(self, match: re.Match[str]) -> None:
        """It has no token."""

    def sign(self, match: re.Match[str]) -> None:
        self.emit(match.start(), TOKENS[match[0]])

    def reals(self, match: re.Match[str]) -> None:
        self.spelt_out(match.start(), "(0, inf)" if match[1] else "(-inf, inf)")

    def norm(self, match: re.Match[str]) -> None:
        if not re.search(_NORM, self.text[: match.start()]):
            warn("The norm is read as the absolute value of each entry, and not as a vector's length.")
        self.emit(match.start(), ("FENCE" if "left" in match[0] else "CLOSE" if "right" in match[0] else "BAR", "|"))

    def negative_part(self, match: re.Match[str]) -> None:
        message = "Authors differ on the sign of the negative part; write min(x, 0) or max(-x, 0)."
        raise Fault("ambiguous", message, match.start())

    def series(self, match: re.Match[str]) -> None:
        if re.search(r"(?<![A-Za-z])[xz]\s*_\s*\{?\s*[a-z]", self.text[match.end() :]):
            functions.refuse_if_not_elementwise("sum")
        if not _FINITE_SUM.match(self.text, match.end()):
            raise Fault("unknown-name", r"A sum is read only with finite bounds, as in \sum_{k=1}^{3}.", match.start())
        self.emit(match.start(), ("SUM", "sum"))

    def command(self, match: re.Match[str]) -> None:
        name = match[1].removeprefix("var")
        if match[0] in TOKENS:
            self.emit(match.start(), TOKENS[match[0]])
        elif name in functions.SHORT_NAMES:
            self.emit(match.start(), ("FUNCTION", functions.SHORT_NAMES[name]))
        elif name in GREEK.values():
            self.letter(match)
        else:
            found = self.words.read(name, "")
            if found != [("FUNCTION", name)] or name == "int":  # The integral sign is not Python's int.
                hint = suggestion(match[0], (sign for sign in TOKENS if sign.startswith("\\")))
                raise Fault("unknown-name", f"Unknown LaTeX command {quoted(match[0])}.{hint}", match.start())
            self.emit(match.start(), *found)

    def letter(self, match: re.Match[str]) -> None:
        name = spellings.parameter_name(match[0])
        if name not in ("chi", "I") and (lowered := _LOWERED_PATTERN.match(self.text, self.position)):
            name, self.position = name + spellings.parameter_name(lowered[0]), lowered.end()
        self.name(name, match.start())

    def name(self, word: str, start: int) -> None:
        following = self.text[self.position : self.position + _LOOKAHEAD]
        self.emit(start, *self.words.read(word, following))

    def word(self, match: re.Match[str]) -> None:
        second = _SECOND_WORD.match(self.text, self.position)
        if second and catalogue.find(match[0] + second[1]):
            self.position = second.end()
            self.name(match[0] + second[1], match.start())
        elif len(match[0]) == 1 or match[0] in GREEK.values():
            self.letter(match)
        elif match[0].startswith("log_") and match[0][4].isdigit():
            self.position = match.start() + len("log")
            self.name("log", match.start())
        else:
            self.name(match[0], match.start())

    def dotted(self, match: re.Match[str]) -> None:
        path = match[0].split(".")
        count = next((index for index, part in enumerate(path) if not libraries.is_prefix(part)), len(path) - 1)
        self.position = match.start() + len(".".join(path[: count + 1]))
        if count:
            self.emit(match.start(), words.library_word(path[: count + 1]))
        else:
            self.name(path[0], match.start())

    def latex_shorthand(self, match: re.Match[str]) -> None:
        """Without braces, an argument of a LaTeX command is one character."""
        self.emit(match.start(), TOKENS["\\sqrt" if match[0].startswith("\\sqrt") else "\\frac"])
        self.inside(match)

    def other(self, match: re.Match[str]) -> None:
        start, character = match.start(), match[0]
        if operator := spellings.script(character):
            while self.position < len(self.text) and spellings.script(self.text[self.position]) == operator:
                self.position += 1
            self.spelt_out(start, f"{operator}{{{self.normalised(start)}}}")
        elif unicodedata.decomposition(character).startswith("<fraction>"):
            self.spelt_out(start, f"({self.normalised(start)})")
        else:
            raise Fault("syntax", f"Unexpected character {character!r}.", start)

    def normalised(self, start: int) -> str:
        return unicodedata.normalize("NFKC", self.text[start : self.position])

    def spelt_out(self, start: int, text: str) -> None:
        """Read `text` in place of what stands at `start`: `^{2}` for `²`, and `(1/2)` for `½`."""
        try:
            self.emit(start, *((token.type, token.value) for token in scan(text, self.words.declared)))
        except Fault as fault:
            raise Fault(fault.cause, fault.message, start) from None


_Action = Callable[[_Scanner, re.Match[str]], None]


def _token(kind: str, value: str | None = None) -> _Action:
    """Emit one token, whose value is `value` or else the last group matched."""
    return lambda scanner, match: scanner.emit(match.start(), (kind, value or match[match.lastindex or 0]))


_LOWERED_PATTERN = re.compile(_LOWERED)
_SECOND_WORD = re.compile(r"(?: {1,2}|-|_)([A-Za-z]{3,}6?|6(?![.\w]))\b")
_RULE_TEXTS: tuple[tuple[str, _Action], ...] = (
    (r"\s", _Scanner.layout),
    (_CASES_START, _token("CASES", "cases")),
    (_CASES_END, _token("CLOSE", "cases")),
    (r"\\left\s*(?:\||\\vert)", _token("FENCE", "|")),
    (r"\\right\s*(?:\||\\vert)", _token("CLOSE", "|")),
    (rf"(?:\\(?:left|right)\s*)?{_NORM}", _Scanner.norm),
    (r"\\sum(?![A-Za-z])|∑", _Scanner.series),
    (r"\\not\s*\\in(?![A-Za-z])", _token("IN", "not in")),
    (r"\\\\\[[0-9.]+(?:pt|ex|em|mm)\]", _token("ROW")),
    (_LAYOUT, _Scanner.layout),
    (rf"{spellings.INDICATOR}|1(?=_[{{\[(])|\{{1\}}(?=_)", _token("INDICATOR", "1")),
    (_REALS, _Scanner.reals),
    (r"for\s+(?:all|any|every)\b", _token("IF", "for")),
    (r"o\.w\.|o/w\b", _token("ELSE", "else")),
    (r"(?i:gelu\s*\(tanh\))", _token("FUNCTION", "gelu_tanh")),
    (r"\\[dtc]?frac(?![A-Za-z])\s*([A-Za-z0-9])\s*([A-Za-z0-9])?|\\sqrt\s*([0-9])", _Scanner.latex_shorthand),
    (r"\\sqrt(?=\s*\[)", _token("ROOT")),
    (r"\\([A-Za-z]+)", _Scanner.command),
    (r"_\s*\+|_\{\s*\+\s*\}|\^\{\s*\+\s*\}|\^\+(?![\w({.\\])|₊|⁺(?![^\x00-\x7f])", _token("POSITIVE_PART", "+")),
    (_NEGATIVE_PART, _Scanner.negative_part),
    (decimals.PATTERN, _token("NUMBER")),
    (r"""float\(['"]inf['"]\)""", _token("CONSTANT", "inf")),
    (r"""'([\w.-]+)'|"([\w.-]+)\"""", _token("STRING")),
    (rf"\.({_WORD})_?(?=\()", _token("METHOD")),
    (r"\.(?:dtype|device)\b", _Scanner.layout),
    (r"(?:(?<=[(,])|(?<=[(,] ))[A-Za-z]\w+(?=\s*=[^=])", _token("NAME")),
    (rf"{_WORD}(?:\.{_WORD})+", _Scanner.dotted),
    (r"I(?=_)", _Scanner.letter),
    (_WORD, _Scanner.word),
    (f"[{''.join(GREEK)}]", _Scanner.letter),
    (_SIGNS, _Scanner.sign),
    (r"[\s\S]", _Scanner.other),
)
_RULES = [(re.compile(pattern), action) for pattern, action in _RULE_TEXTS]
