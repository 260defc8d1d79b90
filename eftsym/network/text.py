"""A network's text, read by Python's grammar. The tree is only looked at: nothing in it is ever run."""

import ast
import inspect
import re
import warnings
from typing import Any

from eftsym.activation.reading import read_formula, read_number
from eftsym.core import limits
from eftsym.core.budget import within
from eftsym.core.caution import warn
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.network import arguments, hints
from eftsym.network.description import Network
from eftsym.network.kinds import KINDS
from eftsym.network.layers import Layer, serial, too_deep
from eftsym.network.names import known_by_name
from eftsym.network.pasted import tidied

_SECONDS = 5.0
_SHOWN = 40
_COMMAS = "a network is a list of layers with commas between them, as in dense(), act()"
_KINDS = {**KINDS, Network.__name__: serial}
_SIGNATURES = {kind: inspect.signature(kind) for kind in KINDS.values()}


def read_text(text: str) -> Network:
    """Steps with commas between them, or a name.

    >>> print(read_text("dense(cw=1/2), repeat(depth, residual(act('tanh'), dense(), branch=1/sqrt(depth)))"))
    dense(cw=0.5), repeat(depth, residual(act('tanh'), dense(), branch=1/sqrt(depth)))
    """
    if len(text) > limits.NETWORK_LENGTH:
        fault = f"a network's text may have {limits.NETWORK_LENGTH:,} characters at most"
        raise InputError("too-long", f"{fault}; write what recurs with repeat()")
    text = tidied(text)
    named = known_by_name(text)
    # In brackets, lines may break and be indented anywhere.
    source = f"[{named.text if named else text}\n]"
    nodes, reader = _steps(_parsed(source)), _Reader(source)
    steps = within(_SECONDS, lambda: [reader.layer(node, 0) for node in nodes], None)
    if steps is None:
        raise InputError("too-large", f"the network's numbers take over {_SECONDS:g} s to read; give them as decimals")
    network = Network(*steps)
    for doubt in reader.doubts.values():
        warn(doubt)
    return network


def _parsed(source: str) -> ast.expr:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of LaTeX's backslashes in a formula.
            return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise _unreadable(source, error) from None
    except (RecursionError, MemoryError):
        raise too_deep() from None
    except ValueError:
        raise InputError("syntax", "the network holds a character that is not text") from None


def _unreadable(source: str, error: SyntaxError) -> InputError:
    lines, line = source[1:-2].split("\n"), error.lineno or 1
    if "too many nested" in error.msg:
        return too_deep()
    if line > len(lines) or "'['" in error.msg:
        return InputError("syntax", "the network's brackets do not match")
    near = lines[line - 1][max((error.offset or 1) - 1 - (line == 1), 0) :][:_SHOWN]
    place = f"on line {line}, " * (len(lines) > 1) + (f"at {near!r}" if near.strip() else "at its end")
    if "follows keyword" in error.msg:
        fault = "arguments with names come last, and a decimal takes a point, as in cw=0.5"
    elif "integer string conversion" in error.msg:
        fault = "the number is too long"
    else:
        fault = _COMMAS if error.msg.startswith("invalid syntax") else error.msg
    return InputError("syntax", f"the network cannot be read {place}: {fault}")


def _steps(tree: ast.expr) -> list[ast.expr]:
    if not isinstance(tree, ast.List):
        raise InputError("syntax", _COMMAS)
    match steps := tree.elts:
        case [ast.List(elts=inner) | ast.Tuple(elts=inner) | ast.Call(ast.Name("Network"), inner, [])]:
            steps = inner
    if not steps:
        raise InputError("empty", "the network has no layers")
    return steps


class _Reader:
    def __init__(self, source: str) -> None:
        self._lines = source.encode().splitlines(keepends=True)
        self._numbers: dict[str, Any] = {}
        self.doubts: dict[type[Layer], str] = {}

    def _text(self, node: ast.expr) -> str:
        """As `ast.get_source_segment`, which would split the whole text again for each node."""
        lines = self._lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        return b"".join(lines)[node.col_offset :].decode()

    def layer(self, node: ast.expr, nesting: int) -> Layer:
        if nesting > limits.NETWORK_NESTING:
            raise too_deep()
        kind = self._kind(node.func if isinstance(node, ast.Call) else node)
        if not isinstance(node, ast.Call):
            raise InputError("syntax", f"a layer needs its brackets: write {kind.__name__}()")
        self._check_call(kind, node)
        # Of a layer that holds others, only the count of a repeat stands before them.
        first_step = {"steps": 0, "branches": 0, "times": 1}.get(next(iter(_SIGNATURES[kind].parameters), ""))
        given = [
            (self._argument if first_step is None or at < first_step else self.layer)(each, nesting + 1)
            for at, each in enumerate(node.args)
        ]
        layer = kind(*given, **{str(each.arg): self._argument(each.value, nesting + 1) for each in node.keywords})
        if doubt := hints.doubt(layer, len(given)):
            self.doubts.setdefault(kind, doubt)
        return layer

    def _kind(self, node: ast.expr) -> type[Layer]:
        name = node.id if isinstance(node, ast.Name) else self._text(node)
        if name in _KINDS:
            return _KINDS[name]
        if isinstance(node, ast.List | ast.Tuple):
            cure = "write steps without brackets around them, or group them with serial(…)"
        elif not isinstance(node, ast.Name | ast.Attribute):
            cure = "put commas between layers, use repeat(3, …) for several, and name numbers, as in branch=0.5"
        else:
            cure = hints.for_unknown_layer(name[-_SHOWN:])
        raise InputError("unknown-layer", f"{name[:_SHOWN]!r} is not a layer; {cure}")

    def _check_call(self, kind: type[Layer], node: ast.Call) -> None:
        signature, names = _SIGNATURES[kind], [each.arg or "**" for each in node.keywords]
        try:
            if len(set(names)) < len(names):
                raise TypeError("an argument is given twice")
            if unknown := [name for name in names if name not in signature.parameters]:
                raise TypeError(hints.for_unknown_argument(unknown[0], signature.parameters))
            signature.bind(*node.args, **dict.fromkeys(names))
        except TypeError as error:
            takes = ", ".join(
                name + "…" * (each.kind is each.VAR_POSITIONAL) for name, each in signature.parameters.items()
            )
            raise InputError("bad-layer", f"{kind.__name__}() takes {takes or 'no arguments'}: {error}") from None

    def _argument(self, node: ast.expr, nesting: int) -> Any:
        if isinstance(node, ast.Constant) and (node.value is None or isinstance(node.value, bool | str)):
            return node.value
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            return node.value if node.value.bit_length() < 1000 else float("inf")
        if isinstance(node, ast.Tuple | ast.List):
            return tuple(self._argument(each, nesting) for each in node.elts)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _KINDS:
            return self.layer(node, nesting)
        text = self._text(node)
        if isinstance(node, ast.Constant) and isinstance(node.value, float) and text == repr(node.value):
            return int(node.value) if node.value.is_integer() else node.value
        if text not in self._numbers:
            self._numbers[text] = _number(text)
        return self._numbers[text]


def _number(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    try:
        if re.search(rf"\b{arguments.depth.name}\b", text):
            value = read_formula(text, variable=arguments.depth.name).expression.xreplace({x: arguments.depth})
        else:
            value = read_number(text, "it")
    except InputError as error:
        if error.cause in ("too-large", "too-long", "too-deep"):
            raise InputError(error.cause, f"{text[:_SHOWN]!r} is too large a number or formula for a layer") from None
        cure = "the only variable is depth, and a formula or a choice goes in quotes, as in act('tanh'), padding='same'"
        raise InputError("bad-layer", f"{text[:_SHOWN]!r} is not a finite real number; {cure}") from None
    return int(value) if value.is_Integer else value
