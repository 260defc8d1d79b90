"""A network's text as people paste it, from a script or a word processor, made plain. Lines keep their numbers."""

import re

from eftsym.network.kinds import KINDS

_STRING = r"""'(?:\\.|[^'\\\n])*+'?|"(?:\\.|[^"\\\n])*+"?"""
# Only those with one meaning. Unicode's own folding would turn 10² into 102.
_LOOK_ALIKES = str.maketrans("−–×·（），＝", "--**(),=", "\u200b\u200e\u200f\u2060\ufeff\u00ad")
_PIECE = re.compile(
    rf"""(?P<string>{_STRING})
    | [‘’“”„](?P<curly>[^‘’“”„\n]*+)[‘’“”]
    | (?P<nothing>\#.*|```\w*+|(?<![\w.])(?:[A-Za-z_]\w*+\.)++(?=(?:{"|".join(KINDS)}|Network|depth|sqrt)\b))
    | √(?P<root>[\w.]++)?
    | (?P<space>[^\S\n])
    | [^\0-\x7f]""",
    re.VERBOSE,
)
_IMPORTS = re.compile(r"\s*+(?:(?:from\ [\w.]++\ )?import\ (?:\([\w\s,]*+\)|[\w .,*]*+);?\s*+)*+")
_ASSIGNMENT = re.compile(r"\w[\w ,.:]*+=(?!=)")
_END_OF_STEP = re.compile(rf"{_STRING}|(?P<end>\))(?= *+\n\s*+(?!if\b|else\b)[A-Za-z_])")


def tidied(text: str) -> str:
    r"""Without comments, imports, an assignment and the names of modules, and with commas between lines.

    >>> tidied("net = layers.scale(−2)  # the first\nact(‘tanh’)").split()
    ['scale(-2),', "act('tanh')"]
    """
    text = re.sub(r"\r\n?", "\n", text)
    inner = text.strip()
    if len(inner) > 1 and inner[0] == inner[-1] and inner[0] in "'\"`" and inner.count(inner[0]) == 2:
        text = text.replace(inner[0], " ")  # Some shells leave the quotes in place.
    text = _PIECE.sub(_plain, text)
    start = 0
    for opening in (_IMPORTS, _ASSIGNMENT):
        start = found.end() if (found := opening.match(text, start)) else start
    text = "\n" * text.count("\n", 0, start) + text[start:]
    return _END_OF_STEP.sub(lambda found: found[0] + "," * bool(found["end"]), text)


def _plain(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "string":
            return found[0]
        case "curly":
            return f"'{found['curly']}'"
        case "nothing":
            return ""
        case "root":
            return f" sqrt({found['root']})"
        case "space":
            return " "
    return " sqrt" if found[0] == "√" else found[0].translate(_LOOK_ALIKES)
