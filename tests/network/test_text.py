import ast
import builtins
import pickle
import subprocess
import sys
import time
import warnings
from dataclasses import fields
from pathlib import Path

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from eftsym import layers as L
from eftsym.api.network_inputs import read_network
from eftsym.core import limits
from eftsym.core.errors import InputError, InputWarning
from eftsym.network import text as reader
from eftsym.network.kinds import KINDS
from eftsym.network.text import read_text

FORMULAS = [1 / L.sqrt(L.depth), 0.1 * L.depth + 2, L.sqrt(2) / 3, (2 * L.depth) ** -0.5, L.sqrt(L.depth / 3)]
VARIANCES = st.floats(1e-300, 1e299) | st.floats(0.001, 9) | st.integers(0, 10**20) | st.sampled_from(FORMULAS)
NUMBERS = VARIANCES | VARIANCES.map(lambda value: -value)
SIZES = st.integers(1, 9) | st.lists(st.integers(1, 9), min_size=1, max_size=3).map(tuple)
PADDINGS = st.sampled_from(["same", "circular", "valid", 0]) | SIZES
WEIGHTS = dict.fromkeys(["cw", "cb", "weight_rate", "bias_rate"], st.none() | VARIANCES)
WORDS = st.sampled_from(["tanh", r"\frac{x}{1+|x|}", 'def f(x):\n\treturn x # it\'s "odd")\nf', "x−√2 ‘layers.act’"])

DENSE = st.builds(L.dense, **WEIGHTS)
WHOLES, SHARES, MARGINS = st.integers(1, 2**20), st.floats(1e-9, 0.99) | st.just(1 / L.depth), st.just(0) | SIZES
GROUPS = {"dilation": SIZES, "group_size": st.none() | WHOLES}
PROJECTIONS = st.none() | DENSE | st.builds(L.serial, DENSE, st.builds(L.rms_norm, VARIANCES))
HEADS = {
    **dict.fromkeys(["causal", "padded"], st.booleans()),
    **dict.fromkeys(["head_size", "window"], st.none() | WHOLES),
    **dict.fromkeys(["rotary_share", "dropout"], SHARES),
    **dict.fromkeys(["queries", "keys", "values"], PROJECTIONS),
    "rotary": st.none() | st.floats(1, 1e6),
}
SAMPLED = (
    st.builds(L.conv, SIZES, **GROUPS),
    st.builds(L.conv_transpose, SIZES, SIZES, MARGINS, MARGINS, VARIANCES, VARIANCES, **GROUPS),
    st.builds(L.attention, VARIANCES, output=st.just(L.identity()) | DENSE, **HEADS),
    st.builds(L.position_embedding, VARIANCES),
    st.builds(L.bias, VARIANCES),
    st.builds(L.gain, NUMBERS, VARIANCES),
    st.builds(L.batch_norm, VARIANCES),
    st.builds(L.group_norm, st.none() | WHOLES, VARIANCES),
    st.builds(L.max_pool, SIZES, st.none() | SIZES, PADDINGS),
    st.builds(L.upsample, SIZES),
    st.builds(L.class_token, VARIANCES, WHOLES),
    st.builds(L.take, st.integers(-9, 9)),
    st.builds(L.reshape, SIZES),
    st.builds(L.concat, DENSE, DENSE, widths=st.tuples(st.integers(1, 999), st.integers(1, 999))),
)
FIRST = st.tuples(
    st.none() | st.builds(L.inputs, st.none() | SIZES, st.none() | WHOLES, st.none() | WHOLES, VARIANCES, SHARES),
    st.none() | st.builds(L.embedding, VARIANCES, st.none() | st.integers(0, 9)),
)
LEAVES = st.one_of(
    DENSE,
    st.builds(L.conv, SIZES, SIZES, PADDINGS, **WEIGHTS),
    st.builds(L.fourier, st.integers(0, 9), VARIANCES | st.just("1/(1 + f^2)")),
    st.builds(L.attention, VARIANCES, VARIANCES, st.just("tied"), st.booleans()),
    st.builds(L.serial, DENSE, st.builds(L.act, st.none() | WORDS)),
    st.builds(L.layer_norm, VARIANCES),
    st.builds(L.rms_norm, VARIANCES),
    st.builds(L.dropout, SHARES),
    st.builds(L.scale, NUMBERS),
    st.builds(L.avg_pool, SIZES, st.none() | SIZES, PADDINGS),
    st.sampled_from([L.identity(), L.global_pool(), L.flatten(), L.dense(), L.rms_norm()]),
)


COUNTS = st.integers(0, 10**18) | st.sampled_from([L.depth, 2 * L.depth - 1])


@st.composite
def layers(draw, nesting=2):
    kind = draw(st.sampled_from([*[None] * 7, L.serial, L.Network, L.repeat, L.residual, L.add, L.concat, L.multiply]))
    if kind is None or not nesting:
        return draw(LEAVES)
    steps = draw(st.lists(layers(nesting - 1), max_size=2))
    if kind is L.repeat:
        return kind(draw(COUNTS), *steps)
    if kind is L.residual:
        return kind(*steps, L.dense(), skip=draw(NUMBERS), branch=draw(NUMBERS))
    if issubclass(kind, L.serial):
        return kind(*steps)
    return kind(L.identity(), L.dense(), *(L.serial(step, L.dense()) for step in steps))


def test_any_network_reads_back_and_is_its_own_python():
    seen = set()

    def check(first, steps):
        network = L.Network(*filter(None, first), *steps)
        assert read_text(str(network)) == network == eval(f"Network({network})", vars(L).copy())
        assert pickle.loads(pickle.dumps(network)) == network
        for layer in network.parts():
            changed = [each.name for each in fields(layer) if getattr(layer, each.name) != each.default]
            seen.update((type(layer), name) for name in [None, *changed])

    settings(max_examples=150)(given(st.just(()), st.lists(layers(), min_size=1, max_size=4))(check))()
    settings(max_examples=40)(given(FIRST, st.tuples(*SAMPLED))(check))()
    check((), [L.identity(), L.global_pool(), L.flatten()])
    assert seen >= {(kind, name) for kind in KINDS.values() for name in [None, *(each.name for each in fields(kind))]}


@pytest.mark.parametrize("number", ["1/3", "pi", "log(2)/depth", "max(2, depth)", "depth//2", "1 if depth > 3 else 2"])
def test_exact_numbers_stay_exact(number):
    network = read_text(f"scale({number})")
    assert read_text(str(network)) == network
    assert network.at_depth(5).steps[0].c == sympy.sympify(number, {"depth": sympy.Integer(5)})


@pytest.mark.parametrize(
    "text",
    [
        "dense(cw=0.5), act('tanh'), scale(-sqrt(2)),",
        '[dense(1/2,), act(formula="tanh"), scale(-2^0.5)]',
        "# Bob's\r\ndense(cw=.5)  # (first\r\n\r\n\tact('tanh')\rscale(-sqrt(2))",
        "net = eftsym.layers.Network(L.dense(cw=5e-1), layers.act('tanh'), scale(-layers.sqrt(2)))",
        "```python\nimport eftsym\nfrom a import (\n b,\n)\nnet = (\n dense(0.5)\n act('tanh'), scale(-√(2)))\n```",
        "\ufeffdense（cw＝0.5），\u00a0act(“tanh”),\u200b scale(−√2)",
        '"dense(cw=0.5), act(‘tanh’), scale(–1×√2)"',
    ],
)
def test_pasted_text(text):
    assert read_network(text) == L.Network(L.dense(cw=0.5), L.act("tanh"), L.scale(-L.sqrt(2)))


@pytest.mark.parametrize(
    ("text", "cause", "words"),
    [
        ("Dense(512), Relu()", "unknown-layer", "write dense(), or dense(cw=2"),
        ("stax.serial(dense(), stax.Relu())", "unknown-layer", "write act('relu')"),
        ("dense(), gelu", "unknown-layer", "write act('gelu')"),
        ("nn.Conv2d(3, 64, 3)", "unknown-layer", "write conv(3)"),
        ("stax.GlobalAvgPool()", "unknown-layer", "write global_pool()"),
        ("stax.FanOut(2)", "unknown-layer", "residual("),
        ("LayerNorm()", "unknown-layer", "did you mean layer_norm?"),
        ("residual(desne())", "unknown-layer", "did you mean dense?"),
        ("mlp, dense()", "unknown-layer", "stands alone"),
        ("dense() * 3", "unknown-layer", "repeat(3"),
        ("repeat(3, [dense(), act()])", "unknown-layer", "serial("),
        ("residual(dense(), 0.5)", "unknown-layer", "branch=0.5"),
        ("myrtle7", "unknown-network", "myrtle5"),
        ("absent/net.txt", "unreadable-file", "absent/net.txt"),
        ("nn.MaxPool2d(2)", "unknown-layer", "did you mean max_pool?"),
        ("max_pool(2)", "no-rule", "avg_pool()"),
        ("dense(), inputs(4)", "bad-layer", "before every other layer"),
        ("inputs(4), inputs(5)", "bad-layer", "once"),
        ("residual(embedding())", "bad-layer", "in no branch"),
        ("attention(queries=serial(embedding(), dense()))", "bad-layer", "in no branch"),
        ("attention(queries=serial(dense(), act()), keys=serial(dense(), act()))", "bad-layer", "head_size"),
        ("attention(scaling='tied', window=3)", "bad-layer", "belongs to scaling='sqrt'"),
        ("attention(cvo=2, output=dense())", "bad-layer", "give one"),
        ("attention(values=conv(3))", "bad-layer", "keep each position apart"),
        ("attention(heads=8)", "bad-layer", "head_size"),
        ("concat(dense(), dense(), widths=(1, 2, 3))", "bad-layer", "2 branches and 3 widths"),
        ("batch_norm()", "no-rule", "layer_norm()"),
        ("dense(W_std=1.5)", "bad-layer", "cw is the square of W_std"),
        ("dense(width=512)", "bad-layer", "infinitely wide"),
        ("conv(3, strides=2)", "bad-layer", "did you mean stride?"),
        ("conv()", "bad-layer", "'size'"),
        ("dense(1, cw=1)", "bad-layer", "multiple values"),
        ("dense(cw=1, cw=1)", "bad-layer", "twice"),
        ("dense(cw=-1)", "bad-layer", "cw of dense() must be at least 0"),
        ("dense(cw='1')", "bad-layer", "must be a number"),
        ("dropout(1)", "bad-layer", "below 1"),
        ("conv(0)", "bad-layer", "size of conv() must be a whole number from 1"),
        ("conv((3, 3, 3, 3))", "bad-layer", "up to 3 axes"),
        ("conv(3, padding='full')", "bad-layer", "'same', 'circular' or 'valid'"),
        ("dense(), act(tanh)", "bad-layer", "in quotes"),
        ("repeat(L, dense())", "bad-layer", "the only variable is depth"),
        ("repeat(dense(), act())", "bad-layer", "count first"),
        ("repeat(2.5, dense())", "bad-layer", "whole number"),
        ("add(dense())", "bad-layer", "two branches"),
        ("scale(1e999)", "bad-layer", "1e308"),
        ("scale(sqrt(-1))", "bad-layer", "finite real"),
        ("scale(9**9**9)", "too-large", "9**9**9"),
        (f"scale({'9' * 5000})", "syntax", "too long"),
        ("scale(10²)", "syntax", "'²'"),
        ("dense(cw=0,5)", "syntax", "takes a point"),
        ("dense() -> act()", "syntax", "commas"),
        ("dense(),\nact(),\ndense(;)", "syntax", "on line 3"),
        ("dense, act()", "syntax", "write dense()"),
        ("serial(dense()", "syntax", "brackets"),
        ("dense()], [act()", "syntax", "commas"),
        (r"dense(), act('\tanh(x)')", "syntax", "doubling"),
        ("dense(), act('\udc80')", "syntax", "not text"),
        ("dense(), act('')", "empty", "leave it out"),
        ("# nothing", "empty", "no layers"),
        ("dense(), " * 12_000, "too-long", "100,000 characters at most; write what recurs with repeat()"),
        ("serial(" * 52 + ")" * 52, "too-deep", "50 deep"),
        ("serial(" * 5000 + ")" * 5000, "too-deep", "50 deep"),
        ("scale(" + "-" * 50_000 + "1)", "too-deep", "50 deep"),
        ("repeat(2, " * 45 + "dense()" + ")" * 45, "too-large", "200,000 layers"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_refusal_gives_the_cure(text, cause, words):
    with pytest.raises(InputError) as caught:
        read_network(text)
    assert (caught.value.cause, words in caught.value.message) == (cause, True), caught.value.message


@pytest.mark.parametrize("piece", ["'\\", "‘a", "a.", ") ", ")\n", "import ", "from a ", "a ", "√", "# ", "\n", "1+"])
def test_the_longest_text_is_refused_quickly(piece):
    start = time.process_time()
    with pytest.raises(InputError):
        read_text(piece * (limits.NETWORK_LENGTH // len(piece)))
    assert time.process_time() - start < 2


def test_many_slow_numbers_run_out_of_time(monkeypatch):
    read_text("scale(sqrt(depth))")
    monkeypatch.setattr(reader, "_SECONDS", 0.05)
    with pytest.raises(InputError, match="as decimals"):
        read_text(",".join(f"scale(sqrt({number} + depth))" for number in range(3000)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("scale(9**9**depth)", "c of scale.. has no value. A power is too large"),
        ("scale(1/(depth - 9))", "c of scale.. has no value"),
        ("scale(sqrt(1 - depth))", "c of scale.. has no value"),
        ("repeat(depth/2, dense())", "times of repeat.. must be a whole number .* got 9/2"),
        ("dense(), dropout(depth)", "p of dropout.. must be"),
        ("attention(rotary=1/depth)", "rotary of attention.. must be"),
    ],
)
def test_what_fails_only_at_a_depth(text, words):
    network = read_text(text)
    with pytest.raises(InputError, match=f"at the depth 9, {words}"):
        network.at_depth(9)


@pytest.mark.parametrize(
    "network",
    [
        "dense(512)",
        "dense(784, 10)",
        "conv(3, 3)",
        "conv(64, 3)",
        "conv(64, (3, 3))",
        "conv(3, 64, 3)",
        "conv(64, 1)",
        L.dense(512),
        L.conv(64, 3),
    ],
    ids=str,
)
def test_a_width_is_warned_of(network):
    with pytest.warns(InputWarning, match="infinitely wide"):
        read_network(network)


@pytest.mark.parametrize(
    "network",
    ["dense(2, 0.1)", "dense(cw=512)", "conv(3, 2)", "conv(2, 2)", "conv(3, stride=3)", L.conv(16, 16), "Myrtle-10"],
    ids=str,
)
def test_what_was_meant_is_not_warned_of(network):
    with warnings.catch_warnings(action="error"):
        read_network(network)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "my net (1).txt"
    path.write_text("# Résumé\ndense(cw=2)\nact(‘tanh’)\n", encoding, newline="\r\n")
    assert read_network(path) == read_network(str(path)) == L.Network(L.dense(2), L.act("tanh"))
    path.write_text("\ndense(),\nact(;)\n", encoding)
    with pytest.raises(InputError, match=r"my net \(1\).txt: .* on line 3"):
        read_network(path)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: [L.dense, L.act()], r"write dense\(\)"),
        (lambda: L.serial([L.dense()]), r"put \* before it"),
        (lambda: ["dense()"], "not from eftsym.layers"),
        (lambda: L.scale(sympy.Symbol("depth")), "eftsym.layers.depth"),
        (lambda: L.scale(float("nan")), "1e308"),
        (lambda: L.act("\frac{x}{2}"), "doubling"),
        (list, "no layers"),
        (dict, "text, a name, a file or layers"),
    ],
)
def test_a_refusal_in_python(build, words):
    with pytest.raises(InputError, match=words):
        read_network(build())


def test_a_shared_layer_cannot_grow_without_bound():
    block = L.dense()
    with pytest.raises(InputError, match="counts each time"):
        for _ in range(40):
            block = L.repeat(0, block, block)


@pytest.mark.parametrize(
    "frame", ["@", "scale(@)", "scale(depth + @)", "repeat(@, dense())", "dense(), act(formula=@)"]
)
def test_the_text_never_runs(monkeypatch, tmp_path, frame):
    touch, compiled = f"open({str(tmp_path / 'canary')!r}, 'w')", builtins.compile
    reached = []

    def spy(name, function):
        def watched(source, *arguments, **options):
            is_tree = function is compiled and arguments[2:] and arguments[2] & ast.PyCF_ONLY_AST
            if not is_tree and (isinstance(source, ast.AST) or "canary" in str(getattr(source, "co_consts", source))):
                reached.append(name)
            return function(source, *arguments, **options)

        monkeypatch.setattr(builtins, name, watched)

    read_text("scale(depth + 1)")  # What is loaded on first use runs, of course.
    for name in ("eval", "exec", "compile"):
        spy(name, getattr(builtins, name))
    for code in (touch, f"(lambda: {touch})()", f"eval({touch!r})", f"[{touch} for y in (1,)][0]", f"dense(**{touch})"):
        with pytest.raises(InputError):
            read_text(frame.replace("@", code))
    assert not reached and not list(tmp_path.iterdir())


def test_a_short_run_of_the_fuzzer_finds_nothing():
    command = [
        sys.executable,
        Path(__file__).parents[2] / "scripts" / "fuzz.py",
        "--reader",
        "network",
        "--count",
        "600",
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
