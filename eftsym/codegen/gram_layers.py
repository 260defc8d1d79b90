"""Kernels that take a tile of pairs through an activation, and through whatever follows it."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Parameter, Schedule, Statement, integers, reals
from eftsym.symbolic.normalised import CORRELATION, GAP, PAIR_SLOPE, TANGENT

gaps, tangents, angles = Array("gaps", 2), Array("tangents", 2), Array("angles", 2)
i, j, layer = integers("i j layer")
g, following, theta, low, high = reals("g following theta low high")
is_inside = op.both(op.at_most(low, theta), op.less(theta, high))


class Sequel(NamedTuple):
    """The rule between two activations, in the symbols of `symbolic.normalised` and in each input's features.

    `gap` is the next gap, from the activation's GAP. `tangent` is the next one, if tangents are carried.
    """

    gap: sympy.Expr
    tangent: sympy.Expr | None
    row_features: tuple[sympy.Symbol, ...]
    column_features: tuple[sympy.Symbol, ...]

    @property
    def state(self) -> tuple[Array, ...]:
        return (gaps,) if self.tangent is None else (gaps, tangents)

    def steps(self) -> list[Assign]:
        """From GAP, PAIR_SLOPE and TANGENT, they set `following` and the next TANGENT."""
        # SymPy would multiply a common factor into every term of the part that does not depend on the gap.
        (offset,), (constant, rest) = reals("offset"), self.gap.as_independent(GAP, as_Add=True)
        factor, terms = constant.as_content_primitive()
        formulas = [factor * offset + rest, *([] if self.tangent is None else [self.tangent])]
        shared, (gap, *tangent) = sympy.cse(formulas, symbols=sympy.numbered_symbols("common"), order="none")
        steps = [Assign(offset, terms), *(Assign(*each) for each in shared), Assign(following, gap)]
        return steps + [Assign(TANGENT, each.xreplace({CORRELATION: 1 - following})) for each in tangent]


def within_ends(gap: sympy.Expr) -> sympy.Expr:
    return op.no_more_than(op.no_less_than(gap, 0.0), 2.0)


def _followed(sequel: Sequel, is_moved: sympy.Expr | None = None) -> list[Statement]:
    results = zip(sequel.state, (following, TANGENT), strict=False)
    return [
        *(Assign(TANGENT, each[i, j]) for each in sequel.state[1:]),
        *sequel.steps(),
        *(
            Assign(part[i, j], new if is_moved is None else op.select(is_moved, new, part[i, j]))
            for part, new in results
        ),
    ]


def fused_kernel(
    name: str,
    constant: sympy.Symbol,
    activation: list[Statement],
    sequel: Sequel,
    own_features: Sequence[Sequence[sympy.Symbol]] = (),
) -> Kernel:
    """Many layers. The `activation` sets GAP and PAIR_SLOPE from g, a constant, and features of the row and column."""
    features = (sequel.row_features, sequel.column_features, *own_features)
    arrays = [Array(each, 3) for each in ("rows", "columns", "own_rows", "own_columns")[: len(features)]]
    loads: tuple[list[Statement], list[Statement]] = [], [Assign(g, gaps[i, j])]
    for number, (array, symbols) in enumerate(zip(arrays, features, strict=True)):
        side = number % 2
        loads[side].extend(Assign(symbol, array[layer, at, (i, j)[side]]) for at, symbol in enumerate(symbols))
    columns = Loop(j, gaps.extent(1), Schedule.LANES, [*loads[1], *activation, *_followed(sequel)])
    layers = Loop(layer, arrays[0].extent(), Schedule.SEQUENTIAL, [*loads[0], columns])
    return Kernel(
        name,
        "Moves gaps through layers. The features have the shape (layers, features, inputs).",
        (constant, *arrays, *sequel.state),
        [Loop(i, gaps.extent(), Schedule.PARALLEL, [layers])],
    )


def sequel_kernel(sequel: Sequel) -> Kernel:
    new_gaps, slopes, rows, columns = (Array(name, 2) for name in ("new_gaps", "slopes", "rows", "columns"))
    body: list[Statement] = [
        *(Assign(symbol, rows[at, i]) for at, symbol in enumerate(sequel.row_features)),
        *(Assign(symbol, columns[at, j]) for at, symbol in enumerate(sequel.column_features)),
        Assign(theta, angles[i, j]),
        Assign(GAP, within_ends(new_gaps[i, j])),
        Assign(PAIR_SLOPE, slopes[i, j]),
        *_followed(sequel, is_inside),
    ]
    parameters: tuple[Parameter, ...] = (new_gaps, slopes, low, high, angles, rows, columns, *sequel.state)
    return Kernel(
        "after_activation",
        "Finishes the layer for the pairs whose angle is in [low, high), from what the activation made of them.",
        parameters,
        [Loop(i, gaps.extent(), Schedule.PARALLEL, [Loop(j, gaps.extent(1), Schedule.LANES, body)])],
    )
