"""A network's text, read by Python's grammar. The tree is only looked at: nothing in it is ever run."""

import ast
import difflib
import inspect
import warnings
from typing import Any

from eftsym.activation.reading import read_formula, read_number
from eftsym.core import limits
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x
from eftsym.network import arguments
from eftsym.network.description import Network
from eftsym.network.layers import KINDS, Layer
from eftsym.network.names import NAMES

_WITHOUT_RULE = ("max_pool", "batch_norm")
_SHOWN = 40


def read_text(text: str) -> Network:
    """Steps with commas between them, or a name.

    >>> print(read_text("dense(cw=1/2), repeat(depth, residual(act('tanh'), dense(), branch=1/sqrt(depth)))"))
    dense(cw=0.5), repeat(depth, residual(act('tanh'), dense(), branch=1/sqrt(depth)))
    """
    if len(text) > limits.NETWORK_LENGTH:
        raise InputError("too-long", f"a network's text may have {limits.NETWORK_LENGTH:,} characters at most")
    if named := NAMES.get(text.strip().lower().replace("-", "_")):
        text = named.text
    # In brackets, lines may break and be indented anywhere.
    source = f"[{text}\n]"
    tree = _parsed(source)
    if not isinstance(tree, ast.List):
        raise InputError("syntax", "a network is a list of layers with commas between them, as in dense(), act()")
    steps = tree.elts
    if len(steps) == 1 and isinstance(steps[0], ast.List | ast.Tuple):
        steps = steps[0].elts
    if not steps:
        raise InputError("empty", "the network has no layers")
    reader = _Reader(source)
    return Network(*(reader.layer(step, 0) for step in steps))


def _parsed(source: str) -> ast.expr:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of LaTeX's backslashes in a formula.
            return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        lines, line = source[1:-2].split("\n"), error.lineno or 1
        if "too many nested" in error.msg:
            raise _too_deep() from None
        if line > len(lines) or "'['" in error.msg:
            raise InputError("syntax", "the network's brackets do not match") from None
        near = lines[line - 1][max((error.offset or 1) - 1 - (line == 1), 0) :][:_SHOWN]
        place = f"on line {line}, " * (len(lines) > 1) + (f"at {near!r}" if near.strip() else "at its end")
        raise InputError("syntax", f"the network cannot be read {place}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except ValueError:
        raise InputError("syntax", "the network holds a character that is not text") from None


def _too_deep() -> InputError:
    return InputError("too-deep", f"a network's layers may be nested {limits.NETWORK_NESTING} deep at most")


class _Reader:
    def __init__(self, source: str) -> None:
        self._lines = source.encode().splitlines(keepends=True)

    def _text(self, node: ast.expr) -> str:
        """As `ast.get_source_segment`, which would split the whole text again for each node."""
        lines = self._lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        return b"".join(lines)[node.col_offset :].decode()

    def layer(self, node: ast.expr, nesting: int) -> Layer:
        if nesting > limits.NETWORK_NESTING:
            raise _too_deep()
        kind = self._kind(node.func if isinstance(node, ast.Call) else node)
        if not isinstance(node, ast.Call):
            raise InputError("syntax", f"a layer needs its brackets: write {kind.__name__}()")
        given = [self._argument(each, nesting) for each in node.args]
        named = {str(each.arg): self._argument(each.value, nesting) for each in node.keywords}
        signature = inspect.signature(kind)
        try:
            if len(named) < len(node.keywords):
                raise TypeError("an argument is given twice")
            signature.bind(*given, **named)
        except TypeError as error:
            takes = ", ".join(
                name + "…" * (each.kind is each.VAR_POSITIONAL) for name, each in signature.parameters.items()
            )
            raise InputError("bad-layer", f"{kind.__name__}() takes {takes or 'no arguments'}: {error}") from None
        return kind(*given, **named)

    def _kind(self, node: ast.expr) -> type[Layer]:
        name = node.id if isinstance(node, ast.Name) else self._text(node)[:_SHOWN]
        if name in KINDS:
            return KINDS[name]
        if name in _WITHOUT_RULE:
            raise InputError("no-rule", f"{name}() has no Gaussian rule, so its kernel has no formula")
        close = difflib.get_close_matches(name.lower(), [*KINDS, *NAMES], 1)
        if name in NAMES:
            cure = f"the name of a network stands alone, and this one is {NAMES[name].text}"
        else:
            cure = (
                f"did you mean {close[0]}?" if close else "an activation is act() or act('tanh'), and the layers are "
            )
            cure += "" if close else ", ".join(KINDS)
        raise InputError("unknown-layer", f"{name[:_SHOWN]!r} is not a layer; {cure}")

    def _argument(self, node: ast.expr, nesting: int) -> Any:
        if isinstance(node, ast.Constant) and (node.value is None or isinstance(node.value, bool)):
            return node.value
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if not node.value.isprintable():
                raise InputError("syntax", f"a backslash in {self._text(node)[:_SHOWN]} needs doubling, as in Python")
            return node.value
        if isinstance(node, ast.Tuple | ast.List) and nesting <= limits.NETWORK_NESTING:
            return tuple(self._argument(each, nesting + 1) for each in node.elts)
        head = node.func if isinstance(node, ast.Call) else node
        if isinstance(head, ast.Name) and (head.id in KINDS or head.id in _WITHOUT_RULE):
            return self.layer(node, nesting + 1)
        return self._number(node, nesting)

    def _number(self, node: ast.expr, nesting: int) -> Any:
        if isinstance(node, ast.Constant) and type(node.value) is int:
            return node.value if node.value.bit_length() < 1000 else float("inf")
        text = self._text(node)
        try:
            if any(isinstance(each, ast.Name) and each.id == arguments.depth.name for each in ast.walk(node)):
                value = read_formula(text, variable=arguments.depth.name).expression.xreplace({x: arguments.depth})
            else:
                value = read_number(text, "it")
        except InputError as error:
            if isinstance(node, ast.Call) and error.cause not in ("too-large", "not-finite"):
                return self.layer(node, nesting + 1)  # It is likelier a misspelt layer than a number.
            cure = "a formula or a choice goes in quotes, as in act('tanh') and padding='same'"
            raise InputError("bad-layer", f"{text[:_SHOWN]!r} is not a finite number; {cure}") from None
        return int(value) if value.is_Integer else value
