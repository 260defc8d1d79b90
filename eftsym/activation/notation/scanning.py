"""Text to tokens. Python, print and LaTeX come out alike, and each token keeps its position."""

import re
import unicodedata
from collections.abc import Callable, Collection

from lark import Token

from eftsym.activation import catalogue
from eftsym.activation.notation import decimals, spellings, words
from eftsym.activation.notation.faults import Fault, located, quoted, suggestion
from eftsym.activation.notation.spellings import GREEK, TOKENS

_WORD = r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*"
_LOWERED = r"(?:_\{(?:\\(?:text|mathrm)\{\w+\}|\\?[A-Za-z0-9]+)\}|_[A-Za-z0-9]+|[₀-₉]+)"
_FONT = r"\\(?:operatorname\*?|math(?:rm|it|sf|tt|op|bf)|text(?:rm|it|sf|tt|bf|sc|normal)?|mbox|hbox|bm|boldsymbol)"
_LAYOUT = (
    r"\s|[$`]|\#.*|\\[,;:!> ()\[\]]|\\(?:left|right)\.|\\(?:begin|end)\{(?:equation|align|aligned|displaymath)\*?\}"
    r"|\\(?:label|tag|hspace)\{[^{}]*\}|&(?=\s*=)"
    r"|\\(?:left|right|[bB]igg?[lrm]?|q?quad|displaystyle|textstyle|limits|nonumber|rm)(?![A-Za-z])"
)
_SIGNS = "|".join(re.escape(sign) for sign in sorted(TOKENS, key=len, reverse=True) if not re.search("[A-Za-z]", sign))
_LOOKAHEAD = 24


def scan(text: str, declared: Collection[str]) -> list[Token]:
    """The tokens of `text`, in which the `declared` names are parameters or the variable."""
    scanner = _Scanner(spellings.plain(text), words.Words(declared))
    scanner.run(0, len(text))
    return scanner.tokens


class _Scanner:
    def __init__(self, text: str, vocabulary: words.Words) -> None:
        self.text, self.words = text, vocabulary
        self.tokens: list[Token] = []
        self.is_latex = "\\" in text
        self.is_python_block = text.lstrip().startswith("def ")
        self.position = 0

    def run(self, start: int, end: int) -> None:
        self.position = start
        while self.position < end:
            for pattern, action in _RULES:
                if match := pattern.match(self.text, self.position, end):
                    self.position = match.end()
                    with located(match.start()):
                        action(self, match)
                    break

    def emit(self, start: int, *found: words.Word) -> None:
        self.tokens += [Token(kind, value, start, end_pos=self.position) for kind, value in found]

    def inside(self, match: re.Match[str]) -> None:
        """Scan the groups of `match`, each by itself."""
        for group, content in enumerate(match.groups(), 1):
            if content:
                self.run(*match.span(group))
        self.position = match.end()

    def layout(self, match: re.Match[str]) -> None:
        if match[0] == "\n" and self.is_python_block:
            self.emit(match.start(), ("NEWLINE", "\n"))

    def sign(self, match: re.Match[str]) -> None:
        if not (match[0] == "~" and self.is_latex):
            self.emit(match.start(), TOKENS[match[0]])

    def command(self, match: re.Match[str]) -> None:
        name = match[1].removeprefix("var")
        if match[0] in TOKENS:
            self.emit(match.start(), TOKENS[match[0]])
        elif name in GREEK.values():
            self.letter(match)
        else:
            found = self.words.read(name, "")
            if found != [("FUNCTION", name)]:
                hint = suggestion(match[0], (sign for sign in TOKENS if sign.startswith("\\")))
                raise Fault("unknown-name", f"Unknown LaTeX command {quoted(match[0])}.{hint}", match.start())
            self.emit(match.start(), *found)

    def letter(self, match: re.Match[str]) -> None:
        name = spellings.parameter_name(match[0])
        if name not in ("chi", "I") and (lowered := _LOWERED_PATTERN.match(self.text, self.position)):
            name, self.position = name + spellings.parameter_name(lowered[0]), lowered.end()
        self.name(name, match.start())

    def name(self, word: str, start: int) -> None:
        following = self.text[self.position : self.position + _LOOKAHEAD].lstrip("}")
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
        count = next((index for index, part in enumerate(path) if not words.is_library(part)), len(path) - 1)
        self.position = match.start() + len(".".join(path[: count + 1]))
        if count:
            self.emit(match.start(), words.library_word(path[: count + 1]))
        else:
            self.name(path[0], match.start())

    def keyword(self, match: re.Match[str]) -> None:
        self.emit(match.start(), ("NAME", match[0]))

    def latex_shorthand(self, match: re.Match[str]) -> None:
        """Without braces, an argument of a LaTeX command is one character."""
        self.emit(match.start(), TOKENS["\\sqrt" if match[0].startswith("\\sqrt") else "\\frac"])
        self.inside(match)

    def other(self, match: re.Match[str]) -> None:
        start, character = match.start(), match[0]
        if operator := spellings.script(character):
            while self.position < len(self.text) and spellings.script(self.text[self.position]) == operator:
                self.position += 1
            self.spelt_out(start, operator + "{%s}")
        elif unicodedata.decomposition(character).startswith("<fraction>"):
            self.spelt_out(start, "(%s)")
        else:
            raise Fault("syntax", f"Unexpected character {character!r}.", start)

    def spelt_out(self, start: int, template: str) -> None:
        """Read `²` as `^{2}` and `½` as `(1/2)`."""
        text = template % unicodedata.normalize("NFKC", self.text[start : self.position])
        try:
            self.emit(start, *((token.type, token.value) for token in scan(text, self.words.declared)))
        except Fault as fault:
            raise Fault(fault.cause, fault.message, start) from None


_Action = Callable[[_Scanner, re.Match[str]], None]


def _token(kind: str, value: str | None = None) -> _Action:
    """Emit one token, whose value is `value` or else the last group matched."""
    return lambda scanner, match: scanner.emit(match.start(), (kind, value or match[match.lastindex or 0]))


_LOWERED_PATTERN = re.compile(_LOWERED)
_SECOND_WORD = re.compile(r"(?: |-|\\?_|\\ )([A-Za-z]{3,}6?|6(?![.\w]))\b")
_RULE_TEXTS: tuple[tuple[str, _Action], ...] = (
    (r"\\begin\{[dr]?cases\*?\}|\\left\\\{\s*\\begin\{(?:array\}\{[lcr ]*|matrix|aligned)\}", _token("CASES", "cases")),
    (r"\\end\{[dr]?cases\*?\}|\\end\{(?:array|matrix|aligned)\}\s*\\right\.", _token("CLOSE", "cases")),
    (r"\\left\s*(?:\||\\vert)", _token("FENCE", "|")),
    (r"\\right\s*(?:\||\\vert)", _token("CLOSE", "|")),
    (r"\\\\\[[0-9.]+(?:pt|ex|em|mm)\]", _token("ROW")),
    (r'"""[\s\S]*?"""', _Scanner.layout),
    (_LAYOUT, _Scanner.layout),
    (r"\\(?:mathbbm?|mathds|mathbf|bm|boldsymbol)\s*(?:\{\s*[1I]\s*\}|[1I])|1(?=_[{\[(])", _token("INDICATOR", "1")),
    (r"\{\\(?:rm|sf|tt|it)\b([^{}]*)\}", _Scanner.inside),
    (r"o\.w\.|o/w\b", _token("ELSE", "else")),
    (r"(?i:gelu\s*\(tanh\))", _token("FUNCTION", "gelu_tanh")),
    (_FONT + r"\s*\{([^{}]*)\}", _Scanner.inside),
    (r"\\[dtc]?frac(?![A-Za-z])\s*([A-Za-z0-9])\s*([A-Za-z0-9])?|\\sqrt\s*([0-9])", _Scanner.latex_shorthand),
    (r"\\sqrt(?=\s*\[)", _token("ROOT")),
    (r"\\([A-Za-z]+)", _Scanner.command),
    (r"_\s*\+|_\{\s*\+\s*\}|\^\{\s*\+\s*\}|\^\+(?![\w({.\\])|₊|⁺(?![^\x00-\x7f])", _token("POSITIVE_PART", "+")),
    (decimals.PATTERN, _token("NUMBER")),
    (r"""float\(['"]inf['"]\)""", _token("CONSTANT", "inf")),
    (r"""'([\w.-]+)'|"([\w.-]+)\"""", _token("STRING")),
    (rf"\.({_WORD})_?(?=\()", _token("METHOD")),
    (r"\.(?:dtype|device)\b", _Scanner.layout),
    (rf"(?:(?<=[(,])|(?<=[(,] ))[A-Za-z]\w+(?=\s*=[^=])|(?<=def ){_WORD}", _Scanner.keyword),
    (rf"{_WORD}(?:\.{_WORD})+", _Scanner.dotted),
    (r"I(?=_)", _Scanner.letter),
    (_WORD, _Scanner.word),
    (f"[{''.join(GREEK)}]", _Scanner.letter),
    (_SIGNS, _Scanner.sign),
    (r"[\s\S]", _Scanner.other),
)
_RULES = [(re.compile(pattern), action) for pattern, action in _RULE_TEXTS]
