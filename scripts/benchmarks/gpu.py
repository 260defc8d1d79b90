"""Each kernel on a GPU, beside that card's own FP64 and memory limits, which are measured in the same run."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy

import eftsym
from benchmarks.harness import Row, at_most, best_seconds, speedup
from benchmarks.startup import NEW_FORMULA
from eftsym.activation.activation import analyse
from eftsym.activation.reading import read_formula
from eftsym.api.inputs import read_activation
from eftsym.codegen import operations as op
from eftsym.codegen import pair_layers
from eftsym.codegen.description import (
    Array,
    Assign,
    Call,
    Function,
    Kernel,
    Loop,
    Operation,
    Schedule,
    integers,
    link,
    operand,
    reals,
    statements,
)
from eftsym.codegen.formulas import activation_functions
from eftsym.codegen.gram_two_slopes import two_slope_kernel
from eftsym.codegen.lookup import lookup_kernel
from eftsym.network.description import plain_stack
from eftsym.network.layers import dense
from eftsym.runtime import backends, gpu
from eftsym.runtime.kernels import kernel_for_either
from eftsym.theory.gram.stack import Stack
from eftsym.theory.signal.kernel_table import kernel_table

TARGET = 0.5
SIDE, LAYERS, CHAIN = 4096, 32, 256
_DOUBLE = 8


@dataclass(frozen=True)
class Limits:
    """Per second. An instruction is one product, sum, or both fused."""

    instructions: float
    bytes: float

    def row(self, work: str, seconds: float, instructions: float, moved: float) -> Row:
        shares = {"FP64": instructions / seconds / self.instructions, "memory": moved / seconds / self.bytes}
        binding = max(shares, key=shares.__getitem__)
        beside = f"{2e-12 * self.instructions:.3g} TFLOP/s, {1e-12 * self.bytes:.3g} TB/s"
        share = shares[binding]
        return Row(work, f"{share:.0%} of the {binding} limit", beside, f"{TARGET:.0%}", share >= TARGET)


def card() -> str:
    runtime = backends.arrays("cupy").cuda.runtime
    return runtime.getDeviceProperties(runtime.getDevice())["name"].decode()


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    def waited_for() -> None:
        work(*arguments)
        backends.arrays("cupy").cuda.get_current_stream().synchronize()

    return best_seconds(waited_for)


def instructions(*functions: Function) -> int:
    """A lower bound for one lane of the last function. A root or a quotient counts as one, and a selection as none."""
    linked = {function.name: function for function in link(*functions)}

    def cost(node: sympy.Basic) -> int:
        if node.is_integer or not node.args:
            return 0
        own = 0
        if isinstance(node, Call):
            own = sum(cost(operand(each)) for each in linked[node.name].body)
        elif isinstance(node, Operation):
            if node.name == "select":
                return min(map(cost, node.operands[1:]))
            own = node.name in ("fma", "sqrt")
        elif node.is_Add:
            own = len(node.args) - 1 - min(len(node.args) - 1, sum(each.is_Mul or each.is_Pow for each in node.args))
        elif node.is_Mul or node.is_Pow:
            own = len(node.args) - 1 - (node.args[0] == -1)
        return own + sum(map(cost, node.args))

    return sum(cost(operand(each)) for each in statements(functions[-1].body) if isinstance(each, Assign))


def limits(points: Any) -> Limits:
    values, (i,), chains = Array("values"), integers("i"), reals("chain0:8")
    body = [Assign(chain, values[i] + (k + 0.5)) for k, chain in enumerate(chains)]
    steps = [Assign(chain, op.fma(chain, 0.999, 0.001)) for chain in chains] * 16
    rounds = Loop(integers("turn")[0], CHAIN // 16, Schedule.SEQUENTIAL, steps)
    lanes = Loop(i, values.extent(), Schedule.LANES, [*body, rounds, Assign(values[i], sum(chains))])
    peak = kernel_for_either(lambda _: [Kernel("peak", "Independent fused products.", (values,), [lanes])])
    copy = points.copy()
    arithmetic = CHAIN * len(chains) * points.size / seconds(peak, copy)
    return Limits(arithmetic, 2 * points.nbytes / seconds(np.copyto, copy, points))


def _kernel_rows(side: int) -> Iterator[Row]:
    cp, count = backends.arrays("cupy"), side**2
    points = cp.asarray(np.random.default_rng(0).uniform(-1, 1, count))
    first, second, third = cp.zeros((3, side, side))
    card_limits = limits(points)

    def row(work: str, functions: list[Function], arguments: tuple[Any, ...], arrays: int, layers: int = 1) -> Row:
        taken = seconds(kernel_for_either(lambda _: functions), *arguments)
        return card_limits.row(work, taken, instructions(*functions) * count * layers, _DOUBLE * arrays * count)

    for formula in ("tanh", NEW_FORMULA):
        functions = activation_functions(read_formula(formula).expression, (), "cupy")
        yield row(f"Activation, `{formula}`", functions, (points, first.ravel()), 2)
    table = kernel_table(analyse(read_formula("tanh").expression), sympy.S.Zero, 80).kappa
    arguments = cp.asarray(table.rows), table.piece_bits, points, first.ravel(), second.ravel()
    yield row("κ_80 and 1 − κ_80", [lookup_kernel(with_gaps=True)], arguments, 3)
    states = cp.asarray(np.tile([1, 1, 0, 0.5, 1.5, 0], (side, 1)))
    yield row("Sampler's draws", [pair_layers.draw_kernel()], (0, 0, 0, 0, 0, states, first, second, third), 3)
    shares = cp.asarray(np.sqrt([[0.9, 0.1], [0.8, 0.2]])[:, None, :, None] * np.ones((LAYERS, 2, side)))
    for state in ([first], [first, second]):
        first[...] = second[...] = 0.5
        sequel = Stack(read_activation("relu")[1], plain_stack(1, dense(2, 0)), ntk=len(state) > 1).sequel
        kernel, work = two_slope_kernel(1.0, sequel), f"Gram tile, ReLU, {LAYERS} layers"
        yield row(work + ", NTK" * (len(state) > 1), [kernel], (1.0, *shares, *state), 2 * len(state), LAYERS)


def _command_rows(side: int) -> Iterator[Row]:
    inputs = np.random.default_rng(0).normal(size=(side, 64))
    for formula in ("relu", "erf", "tanh"):
        run = partial(eftsym.gram, formula, inputs, depth=10, cw=1.5, cb=0.1)
        ours, theirs = (best_seconds(partial(run, backend=backend), 2) for backend in ("cupy", "numba"))
        yield speedup(f"Gram, `{formula}`, {side:,} inputs, copies included", ours, theirs, "Numba", 1, "s")
        miss = np.abs(run(backend="cupy").nngp - (expected := run(backend="numba").nngp)).max() / expected.max()
        yield at_most(f"Gram, `{formula}`, difference", miss, 1e-12, "", "Numba")


def rows() -> Iterator[Row]:
    side = min(SIDE, math.isqrt(gpu.tile_size(_DOUBLE * 2)))
    yield from _kernel_rows(side)
    yield from _command_rows(side)
