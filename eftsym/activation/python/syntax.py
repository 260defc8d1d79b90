"""Text as it is pasted → Python's syntax tree. The tree is only ever walked, never compiled."""

import ast
import re
import textwrap
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from eftsym.activation.notation import algebra, spellings
from eftsym.activation.notation.faults import Fault
from eftsym.core.errors import InputError

_WRAPPING = re.compile(r"^[ \t]*```+(?:\w*[ \t]*$)?|```+\s*\Z|\A\s*[`$]|[`$]\s*\Z", re.MULTILINE)
_PROMPT = re.compile(r"^[ \t]*(?:>>>|\.\.\.)(?: |$)", re.MULTILINE)
_GREEK_LAMBDA = re.compile(r"\A\s*(?:λ|\\lambda)\s*(?=[A-Za-z]\w*(?:,[^:]*)?\s*:(?!=))")
_POWER = re.compile(r"(?<![.^])\^(?![+{^])")
_DEFINITION = re.compile(
    r"^ *(?:def +\w|class +\w+ *[(:]|import +\w|from +\S+ +import )|(?:^|;) *return\b"
    r"|\A\s*(?:\w+\s*=\s*)?lambda\s[^:]*:",
    re.MULTILINE,
)
_EQUATION = re.compile(r"\w+\(([A-Za-z]\w*(?:, *[A-Za-z]\w*)*)\) *= *(?!=)")
_BEFORE_VALUE = re.compile(
    r"(?:\breturn\b|(?:^|[;:])[ \t]*\w+[ \t]*=(?!=)|\A(?=\s*lambda))\s*(?:lambda\s[^:]*:\s*)?", re.MULTILINE
)
_END_OF_VALUE = re.compile(r"\n|#|;\s*(?:return\b|\w+\s*=(?!=))")
_LAMBDA_AS_NAME = re.compile(r"\blambda\b(?=\s*(?:[-+*/=,)]|$))", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """`parsed` is `text` with a blank value at each of the positions in `maths`, where it is not Python."""

    text: str
    parsed: str
    tree: ast.Module
    maths: frozenset[int] = frozenset()

    @cached_property
    def _lines(self) -> list[tuple[int, bytes]]:
        lines = self.parsed.split("\n")
        starts = accumulate((len(line) + 1 for line in lines), initial=0)
        return list(zip(starts, map(str.encode, lines), strict=False))

    def _position(self, line: int, column: int) -> int:
        start, content = self._lines[line - 1]
        return start + len(content[:column].decode())

    def start(self, node: ast.expr | ast.stmt | ast.arg) -> int:
        return self._position(node.lineno, node.col_offset)

    def segment(self, node: ast.expr) -> str:
        return self.text[self.start(node) : self._position(node.end_lineno or 1, node.end_col_offset or 0)]


def tidied(text: str) -> str:
    """Without fences, prompts and the common indentation. `^` is a power, as it is everywhere in a formula."""
    lines = re.sub("\r\n?", "\n", spellings.plain(text.lstrip("\ufeff"))).expandtabs(4)
    code = _WRAPPING.sub("", _PROMPT.sub("", lines) if ">>>" in lines else lines)
    code = _GREEK_LAMBDA.sub("lambda ", code)
    return _POWER.sub("**", textwrap.dedent(code).lstrip(" ").rstrip().removesuffix(","))


def parse(text: str) -> Source | None:
    """The tree of a tidied text, or None where the text is mathematics, for the grammar to read."""
    if not _DEFINITION.search(text):
        if header := _EQUATION.match(text):  # As in `f(x) = x.relu()`.
            text = f"lambda {header[1]}: {text[header.end() :]}"
        tree = _tree(text)
        return Source(text, text, tree) if isinstance(tree, ast.Module) and _is_code(tree, bool(header)) else None
    tree = _tree(text)
    if isinstance(tree, ast.Module):
        return Source(text, text, tree)
    repaired = _LAMBDA_AS_NAME.sub("λ     ", _indented(text) if isinstance(tree, IndentationError) else text)
    parsed, maths = _without_maths(repaired)
    tree = _tree(parsed)
    if isinstance(tree, ast.Module):
        return Source(repaired, parsed, tree, maths)
    lines = parsed.split("\n")[: tree.lineno or 1]
    position = sum(len(line) + 1 for line in lines[:-1]) + max(min(tree.offset or 1, len(lines[-1])) - 1, 0)
    raise shown(Fault("syntax", f"This is not valid Python: {tree.msg}.", position), repaired)


def shown(fault: Fault, text: str) -> InputError:
    """The refusal with its line, and a caret under the place."""
    before = text[: fault.position]
    number, start = before.count("\n") + 1, before.rfind("\n") + 1
    line = text[start:].partition("\n")[0]
    message = f"Line {number}: {fault.message}" if "\n" in text.strip() else fault.message
    indent = len(line) - len(line.lstrip())
    return Fault(fault.cause, message, max(fault.position - start - indent, 0)).shown_in(line[indent:])


def _tree(text: str) -> ast.Module | SyntaxError:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of LaTeX in docstrings.
            return ast.parse(text)
    except SyntaxError as error:
        return error
    except ValueError as error:
        return SyntaxError(str(error))
    except (RecursionError, MemoryError):
        raise algebra.too_deep() from None


def _is_code(tree: ast.Module, is_equation: bool) -> bool:
    """Whether it holds something that mathematics lacks."""
    if is_equation:
        match tree.body:
            case [ast.Expr(value=ast.Lambda(body=right_side))]:
                return any(map(_is_only_python, ast.walk(right_side)))
        return False
    is_block = any(not isinstance(statement, ast.Expr | ast.Assign) for statement in tree.body)
    return is_block or any(map(_is_only_python, ast.walk(tree)))


def _is_only_python(node: ast.AST) -> bool:
    match node:
        case ast.Attribute() | ast.Lambda() | ast.Subscript(ctx=ast.Store()) | ast.keyword(arg="out" | "inplace"):
            return True
        case ast.Call(func=ast.Name(id=name), args=arguments):
            has_flag = any(isinstance(each, ast.Constant) and each.value is True for each in arguments)
            return has_flag or name.endswith("_")
    return False


def _indented(text: str) -> str:
    """A function with no inner block reads the same however its lines are indented."""
    header, *body = [line.strip() for line in text.strip().split("\n")]
    if not header.startswith("def ") or any(line.endswith(":") or line.startswith(("if ", "def ")) for line in body):
        return text
    return "\n    ".join([re.sub(r"(\)(?:\s*->[^:]*)?:) *(?=[^\s#])", r"\1\n    ", header, count=1), *body])


def _without_maths(text: str) -> tuple[str, frozenset[int]]:
    """Blank out each value that is not Python, such as the `2x` of `return 2x`. Every position stays."""
    parsed, starts, end = text, set(), 0
    while match := _BEFORE_VALUE.search(text, end):
        start = match.end()
        end = max(_end_of_value(text, start), start)
        value = text[start:end].rstrip()
        if value and not isinstance(_tree(f"_ = ({value}\n)"), ast.Module):
            blank = "_" if len(value) == 1 else "[" + re.sub(".", " ", value[1:-1]) + "]"
            parsed = parsed[:start] + blank + parsed[start + len(value) :]
            starts.add(start)
        end += end == match.start()
        if end >= len(text):
            break
    return parsed, frozenset(starts)


def _end_of_value(text: str, start: int) -> int:
    depth = 0
    for index in range(start, len(text)):
        depth += (text[index] in "([{") - (text[index] in ")]}")
        if depth < 0 or (depth == 0 and _END_OF_VALUE.match(text, index)):
            return index
    return len(text)
