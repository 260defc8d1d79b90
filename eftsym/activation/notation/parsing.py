"""Tokens to a tree, by the grammar."""

import io
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark import Lark, Token, Tree, UnexpectedToken
from lark.lexer import Lexer

from eftsym.activation.notation import brackets, scanning
from eftsym.activation.notation.faults import Fault, quoted
from eftsym.core.cache_files import cache_folder, digest, read_checked, write_checked

Node = Tree[Token]


class _Scanned(Lexer):
    """Hands Lark the tokens that it is given."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: Any) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    # Building the tables would be a tenth of a short command's time.
    path = cache_folder() / f"parser-{digest(grammar, lark.__version__, sys.implementation.cache_tag)}.bin"
    if stored := read_checked(path):
        return Lark.load(io.BytesIO(stored))
    parser, stream = Lark(grammar, start="expression", parser="lalr", lexer=_Scanned), io.BytesIO()
    parser.save(stream)
    write_checked(path, stream.getvalue())
    return parser


def parse(tokens: list[Token], text: str) -> Node:
    try:
        return _parser().parse(tokens)
    except UnexpectedToken as error:
        token = error.token
        if token.type != "$END":
            hint = " Decimals take a point, not a comma." if token.type == "COMMA" else ""
            raise Fault("syntax", f"Unexpected {quoted(text[token.start_pos : token.end_pos])}.{hint}", token) from None
        missing = "'else'" if "ELSE" in error.expected else "a number, a name or a bracket"
        end = (tokens[-1].end_pos or 0) if tokens else len(text)
        raise Fault("syntax", f"The formula ends too early: expected {missing}.", end) from None


@cache
def parse_definition(text: str, parameters: tuple[str, ...] = ()) -> Node:
    """The tree of a formula from the catalogue."""
    return parse(brackets.arrange(scanning.scan(text, ("x", *parameters))), text)


def first_token(node: Node | Token) -> Token:
    while isinstance(node, Tree):
        node = node.children[0]
    return node


def last_token(node: Node | Token) -> Token:
    while isinstance(node, Tree):
        node = node.children[-1]
    return node


def subtrees(node: Node) -> list[Node]:
    return [child for child in node.children if isinstance(child, Tree)]


def tokens_of(node: Node) -> list[Token]:
    return [child for child in node.children if isinstance(child, Token)]
