"""The recursions of one block, from the layers' rules, with a name for each quantity that would be written twice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from eftsym.activation.reading import Formula
from eftsym.core.errors import InputError
from eftsym.gaussian.dual import MEAN, SECOND_MOMENT, check_kernel
from eftsym.network import layers
from eftsym.network.graph import unrolled
from eftsym.network.layers import Layer
from eftsym.symbolic import rules
from eftsym.symbolic.pair_kernels import PairKernel, pair_kernel, q1, q2, u
from eftsym.symbolic.rules import A, B, State
from eftsym.theory.signal.slope_growth.average_terms import Q, closed_average
from eftsym.theory.signal.slope_growth.close_inputs import size_of
from eftsym.theory.signal.written_layers import blocks_in, through

Formulas = Mapping[str | None, Formula]
"""By the text inside act(). The command's activation has None, and may be missing."""

_LARGEST_KERNEL = 10_000
_LONGEST_REPEATED = 24
_MOST_LAYERS = 300


class Pairs(NamedTuple):
    """The state at two points. The names of the fields are those of the symbols."""

    K: Expr
    q1: Expr
    q2: Expr
    Theta: Expr
    m1: Expr
    m2: Expr


class Quantity(NamedTuple):
    """The `role` is a field of Pairs, u, or an average. `operand` is what a map of the positions acts on."""

    role: str
    number: int
    value: Expr | None = None
    operand: Expr | None = None

    @property
    def symbol(self) -> sympy.Symbol:
        name = f"{'' if self.operand is None else 'mixed_'}{self.role}{f'_{self.number}' if self.number else ''}"
        return sympy.Symbol(name, real=True, positive=self.role.startswith(("q", "second")) or None)


@dataclass
class Station:
    """A layer for which quantities were named. An activation has `inputs` K, q1 and q2, and maybe `conditions`."""

    layer: Layer
    number: int
    quantities: list[Quantity] = field(default_factory=list)
    conditions: tuple[Boolean, ...] = ()
    inputs: tuple[Expr, ...] = ()

    def named(self, role: str, value: Expr | None = None, operand: Expr | None = None) -> Expr:
        if value is not None and (value.is_Symbol or value.is_Rational):
            return value
        twin = next((each for each in self.quantities if value is not None and each.value == value), None)
        self.quantities += [] if twin else [Quantity(role, self.number, value, operand)]
        return (twin or self.quantities[-1]).symbol


class Recursion(NamedTuple):
    """`steps` are the block, and `blocks` counts the repeats over the depth."""

    steps: tuple[Layer, ...]
    blocks: int
    start: list[Quantity]
    stations: list[Station]
    output: Pairs


def recursion_of(network: layers.serial, formulas: Formulas) -> Recursion:
    """Of the first innermost repeat over the depth, or else of the whole network."""
    blocks = blocks_in(network)
    block = next((each.block for each in blocks if not blocks_in(each.block)), network)
    if block.count(Layer) > _MOST_LAYERS:
        cure = "write repeat(depth, …) around one block"
        raise InputError("too-large", f"the recursions are written out for {_MOST_LAYERS} layers at most; {cure}")
    graph = unrolled(network, None)
    starts = [graph[node.inputs[0]] for node in graph if node.starts_block]
    is_centred = bool(blocks) and bool(starts) and all(node.is_centred for node in starts)
    start = [Quantity(role, 0) for role in Pairs._fields]
    stations: list[Station] = []

    def step(layer: Layer, inputs: Sequence[Pairs]) -> Pairs:
        station = Station(layer, 1 + len(stations))
        found = _step(station, inputs, formulas)
        stations.extend([station] if station.quantities else [])
        return found

    state = Pairs(*(S.Zero if is_centred and each.role[0] == "m" else each.symbol for each in start))
    return Recursion(block.steps, len(blocks), start, stations, through(block, state, step))


def _step(station: Station, inputs: Sequence[Pairs], formulas: Formulas) -> Pairs:
    layer, known = station.layer, {}
    if len(inputs) == 1:
        roles = {"K", "q1", "q2"} if isinstance(layer, layers.act) else set()
        roles |= {"K", "Theta", "m1", "m2"} if isinstance(layer, layers.Mixing) else set()
        if not isinstance(layer, layers.scale | layers.identity):
            roles |= {role for role, value in inputs[0]._asdict().items() if size_of(value) > _LONGEST_REPEATED}
        values = inputs[0]._asdict().items()
        inputs = [Pairs(*(station.named(role, value) if role in roles else value for role, value in values))]
    if isinstance(layer, layers.act):
        known = _averages(station, inputs[0], formulas.get(layer.formula))
    after = rules.rule(layer, *map(_state, inputs))
    pairs = (after.covariance(*points) for points in ((A, B), (A, A), (B, B)))
    found = [S(each).xreplace(known) for each in (*pairs, after.ntk(A, B), after.mean(A), after.mean(B))]
    if not isinstance(layer, layers.Mixing):
        return Pairs(*found)

    def mixed(role: str) -> Callable[[Expr, Expr], Expr]:
        def named(_: Expr, entry: Expr) -> Expr:
            own = "K" if role == "Theta" and entry != inputs[0].Theta else role
            return S.Zero if entry == 0 else symbols[own]

        return named

    operands = inputs[0]._replace(q1=inputs[0].K, q2=inputs[0].K)._asdict()
    symbols = {role: station.named(role, operand=operand) for role, operand in operands.items()}
    return Pairs(*(each.replace(rules.mixed, mixed(role)) for role, each in zip(Pairs._fields, found, strict=True)))


def _state(z: Pairs) -> State:
    def covariance(a: rules.Point, b: rules.Point) -> Expr:
        return z.K if a != b else z.q1 if a == A else z.q2

    return State(covariance, lambda a, b: z.Theta, lambda a: z.m1 if a == A else z.m2)


def _averages(station: Station, z: Pairs, formula: Formula | None) -> dict[Expr, Expr]:
    product = slopes = None
    station.inputs = z[:3]
    if formula and (kernel := kernel_of(formula.expression)):
        values = {u: station.named("u", z.K / sympy.sqrt(z.q1 * z.q2)), q1: z.q1, q2: z.q2}
        conditions = (*kernel.assumptions, *[abs(u) < 1] * kernel.is_open)
        station.conditions = tuple(each.xreplace(values) for each in conditions)
        product, slopes = kernel.pair.xreplace(values), kernel.derivative_pair.xreplace(values)
    found = {
        rules.product(A, B): station.named("product", product),
        rules.slopes(A, B): station.named("slopes", slopes),
    }
    for point, side, variance in ((A, 1, z.q1), (B, 2, z.q2)):
        for symbol, role, kind in (
            (rules.product(point, point), "second", SECOND_MOMENT),
            (rules.average(point), "mean", MEAN),
        ):
            form = closed_average(formula.expression, kind) if formula else None
            if side == 2 and z.q1 == z.q2:
                found[symbol] = found[rules.product(A, A) if role == "second" else rules.average(A)]
            else:
                found[symbol] = station.named(f"{role}{side}", None if form is None else form.xreplace({Q: variance}))
    return found


@lru_cache(maxsize=64)
def kernel_of(expression: Expr) -> PairKernel | None:
    if kernel := pair_kernel(expression, _LARGEST_KERNEL):
        check_kernel(expression, kernel)
    return kernel
