"""What a run of letters is: a keyword, a function, a parameter, or several of them written together."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from eftsym.activation.notation import functions, libraries
from eftsym.activation.notation.spellings import GREEK, STATEMENTS, TOKENS
from eftsym.core.caution import warn
from eftsym.core.errors import InputError

Word = tuple[str, str]
"""A token's kind and value."""

_LONGEST_PIECE = 24
_CALLED = re.compile(r"\s*(?:\^\{?-?\d\}?|[²³])?\s*\{?\s*(?:\\left|\\[bB]igg?l?)?\s*[(\[]")
_BARE_ARGUMENT = re.compile(r"(?:\^\{?-?\d\}?|[²³])?\s+(?:[0-9.]*\s*[xz]\b|\\[dt]?frac)")
_LETTER_FUNCTIONS = {"sigma": "sigmoid", "H": "heaviside", "Theta": "heaviside", "S": "float"}


@dataclass(frozen=True)
class Words:
    """`declared` names are known to be parameters or the variable, and so are never taken apart."""

    declared: Collection[str]

    def read(self, word: str, following: str) -> list[Word]:
        called = bool(_CALLED.match(following))
        if word in self.declared and not (called and functions.find(word)):
            return [("NAME", word)]
        if word in TOKENS:
            return [TOKENS[word]]
        if word in ("I", "chi") and (called or following.lstrip().startswith(("_", "{", "\\{"))):
            return [("INDICATOR", word)]
        if called and word in _LETTER_FUNCTIONS:
            return [("FUNCTION", _LETTER_FUNCTIONS[word])]
        if functions.find(word):
            return [("FUNCTION", word)]
        if word in functions.SHORT_NAMES and (called or _BARE_ARGUMENT.match(following)):
            return [("FUNCTION", functions.SHORT_NAMES[word])]
        if called and word == "Gamma":
            raise InputError("unknown-name", "The gamma function is not supported.")
        _refuse_foreign(word)
        if _is_letter(word):
            return [("NAME", word)]
        if pieces := self._split(word, following):
            if pieces[-1][0] == "FUNCTION" and word[0] in "xz" and word.endswith("lu"):
                warn(f"{word} is read as the product {'*'.join(piece for _, piece in pieces)}; write it so to be sure.")
            return pieces
        if called:
            functions.refuse_unknown(word)
        return [("NAME", word)]

    def _split(self, word: str, following: str) -> list[Word]:
        """`ax`, `xe^x` and `xtanh(x)` are products. A word with any other remainder is a name, perhaps misspelt."""
        pieces: list[Word] = []
        while word:
            prefixes = (word[:length] for length in range(min(len(word), _LONGEST_PIECE), 0, -1))
            found = next(filter(None, (self._piece(text, word[len(text) :], following) for text in prefixes)), None)
            if found is None:
                return []
            pieces.append(found)
            word = word[len(found[1]) :]
        return pieces if self._is_product(pieces) else []

    def _is_product(self, pieces: list[Word]) -> bool:
        is_composition = all(kind == "FUNCTION" for kind, _ in pieces)
        return not is_composition and not any(self._looks_like_a_name(*pair) for pair in pairwise(pieces))

    def _looks_like_a_name(self, first: Word, second: Word) -> bool:
        """New activations are named by letters put before an old one: `xSiLU`, `nuReLU`, `betamish`."""
        (kind, letters), (next_kind, function) = first, second
        if kind == "FUNCTION" or next_kind != "FUNCTION":
            return False
        if letters in ("x", "z"):
            return function.endswith("LU")
        return letters not in self.declared and (kind == "NAME" or function.lower().endswith("lu"))

    def _piece(self, text: str, rest: str, following: str) -> Word | None:
        if text == "pi" or (text == "e" and not rest and following.startswith(("^", "**", "⁻", "ˣ"))):
            return ("CONSTANT", text)
        if text in self.declared or text in GREEK.values():
            return ("FUNCTION" if text == "Phi" else "NAME", text)
        if text.isalpha() and len(text) > 1 and functions.find(text):
            return ("FUNCTION", text)
        if len(text) == 1 and text.isalpha() and (rest.startswith(("x", "z")) or (text == "z" and not rest)):
            return TOKENS.get(text, ("NAME", text))
        return None


def _is_letter(word: str) -> bool:
    """One Latin or Greek letter, perhaps with a subscript."""
    stem = word.partition("_")[0].rstrip("0123456789")
    return len(stem) == 1 or stem in GREEK.values()


def _refuse_foreign(word: str) -> None:
    functions.refuse_if_not_elementwise(word)
    if word in STATEMENTS:
        raise InputError("syntax", f"'{word}' belongs to a Python statement, which is not a formula.")
    if word.lower() == "nan" or word == "zoo":
        raise InputError("not-finite", f"{word} is not a finite number.")


def library_word(path: list[str]) -> Word:
    """The meaning of a dotted name. A function's value is `prefix:name`."""
    prefix, name = ".".join(path[:-1]), path[-1]
    if name in TOKENS and TOKENS[name][0] in ("CONSTANT", "FUNCTION"):
        return TOKENS[name]
    if prefix == "self" and (name == "threshold" or not functions.find(name)):
        return ("NAME", name)
    if not (libraries.find(prefix, name) or functions.find(name)):
        functions.refuse_unknown(name)
    return ("FUNCTION", f"{prefix}:{name}")
