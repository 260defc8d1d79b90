"""Feed a reader generated and mutated text. Exit 1 on a traceback, a slow input, or text run as code."""

import argparse
import inspect
import random
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from types import CodeType

import sympy

from eftsym.activation import catalogue
from eftsym.activation.notation import functions
from eftsym.activation.notation.spellings import TOKENS
from eftsym.activation.python import names, storage_calls
from eftsym.activation.reading import read_formula
from eftsym.api.network_inputs import read_network
from eftsym.core import limits, vocabulary
from eftsym.core.errors import InputError, InputWarning
from eftsym.network.graph import unrolled
from eftsym.network.kinds import KINDS
from eftsym.network.layers import Compound
from eftsym.network.names import NAMES
from eftsym.network.text import read_text

SLOW_SECONDS = 3.0
CANARY = "canary"
ATOMS = [*"xxxxxxxxxxx0123ae", "0.5", "pi", "1e-3", "24", "0.7000000001", "999", "1e300", "inf", "α", r"\beta", CANARY]
SHAPES = [
    *("@+@", "@-@", "@*@", "@/@", "(@)", "-@", "@ @", "@^@", "(@)**(@)", "(@)²", "|@|", "@ % @", "(@)_+", "√@"),
    *("§(@)", "§(@)", "§(@)", "§(@, @)", "§ @", "§^2(@)", "torch.§(@)", "(@).§()", "nn.§(@)(@)", "max(@, @)"),
    *("(@ if @ > @ else @)", "(@ < @)*@", "where((@ > @) | (@ == @), @, @)", "Piecewise((@, x<@), (@, x>=@))"),
    *(r"\frac{@}{@}", r"\sqrt[@]{@}", "e^{@}", r"\left|@\right|", r"\lfloor @\rfloor", r"\mathbb{1}_{@\ge @}"),
    *("1_{[@,@)}", r"\begin{cases}@ & @<@ \\ @ & \text{otherwise}\end{cases}"),
]
FRAMES = ["@"] * 8 + ["f(x) = @", "lambda x, a=2: @", "def f(x):\n  y = @\n  return y*@", "$@$", "@ where a = @"]
FRAMES += [r"{\displaystyle f(x)\doteq @ = @}", "a g(@) with a = @, where g(x) = @", r"a@, \quad a > @"]
PYTHON_ATOMS = [
    *"xxxxxxyyy012a",
    *(
        "0.5",
        "np.pi",
        "None",
        "True",
        "'a'",
        "[]",
        "()",
        "{}",
        "self.a",
        "x.shape",
        "x.dtype",
        "np",
        "f",
        "...",
        CANARY,
    ),
]
PYTHON_SHAPES = [
    *("@ + @", "@ - @", "@ * @", "@ / @", "(@) ** (@)", "-@", "~(@)", "(not @)", "(@ < @)", "(@ == @)", "(@ & @)"),
    *("(@ and @)", "(@ if @ else @)", "(@)[@]", "(@)[@:]", "[@, @]", "(@, @)", "(lambda y: @)", "(@)(@)", "(@ in @)"),
    *("np.§(@)", "torch.§(@, @)", "§(@)", "(@).§()", "(@).§_(@)", "F.§(@, inplace=@)", "np.§(@, out=@)", "nn.§(@)(@)"),
    *("torch.§(@, @, @)", "§(*@)", "§(@, **@)", "[@ for y in @]", "(y := @)", "(@).§"),
]
STATEMENTS = [
    *("y = @", "y = @", "y += @", "x *= @", "y[@] = @", "y[x < @] *= @", "@", "a, y = @", "return @", "self.a = @"),
    *("if @: return @", "if x > @: y = @", "for a in @: y = y + @", "def g(y, a=@): return @", f"import {CANARY}"),
]
PROGRAMS = [
    "def f(x):\n  y = x.clone()\n  ¶\n  ¶\n  return @",
    "class A(nn.Module):\n def __init__(self, a=@):\n  ¶\n def forward(self, x):\n  y = x\n  ¶\n  return @",
    "y = x\n¶\n¶\n@",
    "lambda x, y=1: @",
]
PYTHON_NAMES = [*storage_calls.TABLE, *names.BUILT_IN, "len", "size", "vectorize", "partial", "Sequential"]
DEBRIS = [*TOKENS, *ATOMS, "\n", "\0", "'", '"', "⁻¹", "½", "₁", "lambda ", "self.", f"{CANARY}()", f"__{CANARY}__"]
ALLOWED = (
    *vocabulary.SMOOTH,
    *vocabulary.SWITCHES,
    *(sympy.Add, sympy.Mul, sympy.Pow, sympy.Rational, sympy.NumberSymbol, sympy.Symbol, sympy.Tuple),
    *(sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge, sympy.And, sympy.Or, sympy.Not, type(sympy.true)),
)
SOUND_LAYERS = [
    "dense()",
    "conv(3)",
    "dense(), act()",
    "conv(2), act('tanh')",
    "layer_norm()",
    "attention(scaling='tied')",
    "attention(head_size=4, keys=serial(dense(), rms_norm()))",
    "batch_norm()",
]
LAYER_NUMBERS = [*"0112233", "0.5", "1/3", "depth", "depth//2", "1/sqrt(depth)", "(2, 3)", "None", "True", "'valid'"]
LAYER_ODDITIES = [
    *("-1", "512", "1e999", "1e-999", "10**18", "2**20", "9**9**9", "9**9**depth", "1/(depth-3)", "1j", "9" * 400),
    *("()", "[1, [2]]", "''", "b'a'", "'\\tanh x'", "...", "*[1]", "dense", "dense()", "(lambda: 1)()", "(y := 1)"),
    *(f"{CANARY}()", f"__import__('{CANARY}')", f"f'{{{CANARY}()}}'", f"[{CANARY} for y in (1,)]", f"eval('{CANARY}')"),
]
NETWORK_FRAMES = ["@"] * 8 + [
    "[@]",
    "net = Network(@)",
    "from eftsym.layers import *\n@",
    "```python\n@\n```",
    "# a\n@,",
]
NETWORK_DEBRIS = [
    *"()[],=#'\"\\\n\r\t\0‘’“”−√²（\u00a0\u200b\u2028\u202e\udc80",
    *(*KINDS, *NAMES, *LAYER_ODDITIES, "layers.", "stax.", "import ", "repeat(2, ", "serial(", "cw="),
]
POSITIONS = [(), (5,), (4, 6), (2, 3, 2)]


def grown(shape: str, depth: int, chance: random.Random, is_python: bool) -> str:
    """`shape` with a formula for each @, a function's name for each § and a statement for each ¶."""
    shapes, atoms = (PYTHON_SHAPES, PYTHON_ATOMS) if is_python else (SHAPES, ATOMS)

    def filled(character: str) -> str:
        if character == "§":
            return chance.choice(PYTHON_NAMES if is_python and chance.random() < 0.5 else functions.names())
        if character == "¶":
            return grown(chance.choice(STATEMENTS), depth, chance, is_python)
        if character != "@":
            return character
        return (
            grown(chance.choice(shapes), depth - 1, chance, is_python)
            if chance.randint(0, depth)
            else chance.choice(atoms)
        )

    return "".join(map(filled, shape))


def mutated(text: str, chance: random.Random, debris: list[str]) -> str:
    start = chance.randint(0, len(text))
    end = min(start + chance.randint(0, 4), len(text))
    repeated = text[start:end] * chance.choice([2, 3, 60])
    middle = chance.choice(["", repeated, chance.choice(debris), chance.choice(debris), chr(chance.randrange(0x2300))])
    return text[:start] + middle + text[end:]


def next_formula(chance: random.Random) -> str:
    is_python = chance.random() < 0.4
    text = grown(chance.choice(PROGRAMS if is_python else FRAMES), chance.randint(1, 3 - is_python), chance, is_python)
    if chance.random() < 0.05:
        text = chance.choice(catalogue.entries()).formula
    for _ in range(chance.choice([0, 0, 0, 1] if is_python else [0, 0, 1, 1, 2, 4])):
        text = mutated(text, chance, DEBRIS)
    return text


def grown_layer(nesting: int, chance: random.Random) -> str:
    def argument() -> str:
        if chance.random() < 0.1:
            return grown("@", 2, chance, chance.random() < 0.3).replace("x", "depth", chance.randint(0, 3))
        return chance.choice(LAYER_ODDITIES if chance.random() < 0.1 else LAYER_NUMBERS)

    if not nesting or chance.random() < 0.3:
        return chance.choice(SOUND_LAYERS)
    name, kind = chance.choice(list(KINDS.items()))
    parameters = [each for each in inspect.signature(kind).parameters.values() if each.kind != each.VAR_POSITIONAL]
    given = [argument() for each in parameters if each.default is each.empty]
    if issubclass(kind, Compound):
        given += [grown_layer(nesting - 1, chance) for _ in range(chance.randint(1, 3))]
    given += [
        f"{each.name}={argument()}" for each in parameters if each.default is not each.empty and chance.random() < 0.2
    ]
    return f"{name}({', '.join(given)})"


def next_network(chance: random.Random) -> str:
    steps = [grown_layer(3, chance) for _ in range(chance.randint(1, 3))]
    text = chance.choice(NETWORK_FRAMES).replace("@", chance.choice([", ", ", ", ",\n", "\n"]).join(steps))
    if chance.random() < 0.05:
        text = chance.choice(list(NAMES.values())).text
    for _ in range(chance.choice([0, 0, 0, 1, 1, 3])):
        text = mutated(text, chance, NETWORK_DEBRIS)
    return text


def check_formula(text: str) -> str:
    formula = read_formula(text, free=True)
    if not all(isinstance(node, ALLOWED) for node in sympy.preorder_traversal(formula.expression)):
        return "OUTSIDE THE VOCABULARY"
    if "\n" in formula.text:
        return "SEVERAL LINES"
    formula.with_values({parameter.name: 2 for parameter in formula.parameters})
    return "read"


def check_network(text: str) -> str:
    network = read_text(text)
    try:
        if len(str(network)) <= limits.NETWORK_LENGTH and read_text(str(network)) != network:
            return "READS BACK AS ANOTHER"
    except InputError:
        return "DOES NOT READ BACK"
    may_sample = bool(len(text) % 3)
    unrolled(read_network(network, may_sample).at_depth(3), POSITIONS[len(text) % len(POSITIONS)], may_sample)
    return "read"


READERS = {"formula": (next_formula, check_formula), "network": (next_network, check_network)}


def outcome(check: Callable[[str], str], text: str) -> str:
    """'read', the cause of the refusal, or a failure in capitals."""
    try:
        return check(text)
    except InputError as error:
        return error.cause
    except KeyboardInterrupt:
        if signal.getitimer(signal.ITIMER_PROF)[0]:
            raise
        return "SLOW"
    except Exception as error:
        return f"TRACEBACK {type(error).__name__.upper()}"


def _mentions_canary(code: object) -> bool:
    return isinstance(code, CodeType) and (CANARY in str(code.co_names) or any(map(_mentions_canary, code.co_consts)))


def watch_for_code(tally: Counter[str]) -> None:
    def audit(event: str, details: tuple[object, ...]) -> None:
        # `ast.parse` counts as compiling, but only code that runs is executed, and only a real import imports.
        if (event == "exec" and _mentions_canary(details[0])) or (event == "import" and CANARY in str(details[0])):
            tally["RUN AS CODE"] += 1

    sys.addaudithook(audit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--reader", choices=READERS, default="formula")
    options = parser.parse_args()
    next_input, check = READERS[options.reader]
    chance, tally = random.Random(options.seed), Counter[str]()
    watch_for_code(tally)
    warnings.simplefilter("ignore", InputWarning)
    signal.signal(signal.SIGPROF, signal.default_int_handler)  # A signal also reaches a long integer power.
    for _ in range(options.count):
        text = next_input(chance)
        signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS)
        result = outcome(check, text)
        signal.setitimer(signal.ITIMER_PROF, 0)
        tally[result] += 1
        if result.isupper():
            print(f"{result}: {text!r}", flush=True)
    print(*(f"{count:>8,} {result}" for result, count in tally.most_common()), sep="\n")
    return int(any(result.isupper() for result in tally))


if __name__ == "__main__":
    sys.exit(main())
