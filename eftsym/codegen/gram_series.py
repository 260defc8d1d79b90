"""One layer of a tile of pairs by a series whose coefficients are products of the two inputs' features.

All that lies between the loads and the stores stays in registers. Features are packed as in `gram_tiles`.
"""

from collections.abc import Collection

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import (
    PACK,
    Array,
    Assign,
    Function,
    Inline,
    Kernel,
    Loop,
    Parameter,
    Return,
    Schedule,
    Statement,
    integers,
    reals,
)
from eftsym.codegen.gram_layers import Sequel, angles, following, gaps, high, low, theta
from eftsym.codegen.gram_tiles import RegisterTile, across, column, count, left, own, part, right, step, strip, term
from eftsym.symbolic.normalised import GAP, PAIR_SLOPE, TANGENT

FEATURES_AT_ONCE = 8
"""A fit has a multiple of so many: one sum alone would wait on its own results."""

start, power, once, corner = integers("start power once corner")


class _Layer(RegisterTile):
    """A series sets `new_gaps`, and leaves the slopes in the totals."""

    @property
    def abscissas(self) -> tuple[sympy.Symbol, ...]:
        return reals(f"x0:{self.height}")

    @property
    def new_gaps(self) -> tuple[sympy.Symbol, ...]:
        return reals(f"new0:{self.height}")

    def functions(
        self, name: str, summary: str, own: tuple[Parameter, ...], series: list[Statement], sequel: Sequel
    ) -> list[Function]:
        """The kernel moves the pairs whose angle is in [low, high), and skips the registers' worth that holds none."""
        rows, columns, finish = Array("rows", 2), Array("columns", 2), _finish(sequel)
        results = reals(f"result0:{len(sequel.state)}")
        search: list[Statement] = [Assign(part, op.spread(0.0))]
        body = series + [Assign(symbol, columns.pack(at, across)) for at, symbol in enumerate(sequel.column_features)]
        for row, (slope, gap) in enumerate(zip(self.totals, self.new_gaps, strict=True)):
            angle, state = self.at(angles, row), [self.at(each, row) for each in sequel.state]
            features = (op.spread(rows[at, self.rows[row]]) for at in range(len(sequel.row_features)))
            search.append(Assign(part, _if_inside(angle, op.spread(1.0), part)))
            call = finish(low, high, angle, gap, slope, *features, *sequel.column_features, *state)
            body += [Assign(results if len(results) > 1 else results[0], call), *map(Assign, state, results)]
        wanted = Loop(once, op.truncate(op.pack_largest(part)), Schedule.SEQUENTIAL, body)
        parameters = (left, right, *own, low, high, angles, rows, columns, *sequel.state)
        return [finish, Kernel(name, summary, parameters, self.everywhere(*search, wanted))]


def _finish(sequel: Sequel) -> Inline:
    """A function, so that it is compiled once and not for each row."""
    old, none, most = reals("old_gap old_tangent")[: len(sequel.state)], op.spread(0.0), op.spread(2.0)
    results = tuple(_if_inside(theta, new, before) for new, before in zip((following, TANGENT), old, strict=False))
    body: list[Statement] = [
        Assign(GAP, op.pack_if_less(GAP, none, none, op.pack_if_less(most, GAP, most, GAP))),
        *(Assign(TANGENT, each) for each in old[1:]),
        *(Assign(each.target, in_packs(each.value)) for each in sequel.steps()),
        Return(results if len(results) > 1 else results[0]),
    ]
    parameters = (low, high, theta, GAP, PAIR_SLOPE, *sequel.row_features, *sequel.column_features, *old)
    return Inline(
        "finish_layer", "The next state of a pack of pairs, where the angle is in [low, high).", parameters, body
    )


def _if_inside(angle: sympy.Expr, inside: sympy.Expr, outside: sympy.Expr) -> sympy.Expr:
    return op.pack_if_less(angle, op.spread(high), op.pack_if_less(angle, op.spread(low), outside, inside), outside)


def fit_kernel(sequel: Sequel, height: int = 4) -> list[Function]:
    tile, (offsets,), ranks = _Layer(height), integers("offsets"), (Array("growth_ranks"), Array("slope_ranks"))
    centre, scale, constant, linear, quadratic = scalars = reals("centre scale constant linear quadratic")
    rows = list(enumerate(zip(tile.totals, tile.abscissas, tile.new_gaps, strict=True)))

    def summed(ranks: Array) -> list[Statement]:
        horner: list[Statement] = [
            *(Assign(total, op.pack_product(total, x)) for _, (total, x, _) in rows),
            Assign(count, op.truncate(ranks[power])),
            tile.over_features(start, count),
            Assign(start, start + count),
        ]
        return [*tile.cleared(), Loop(power, ranks.extent(), Schedule.SEQUENTIAL, horner)]

    body: list[Statement] = [tile.over_features(0, offsets, distances=True), Assign(start, offsets)]
    for row, (total, x, gap) in rows:
        body += [Assign(gap, total), Assign(x, in_packs((tile.at(angles, row) - centre) * scale, scalars))]
    body += summed(ranks[0])
    for row, (total, _, gap) in rows:
        at = tile.at(angles, row)
        body.append(Assign(gap, in_packs(gap / 2 + (constant + at * (linear + quadratic * at)) * total, scalars)))
    body += summed(ranks[1]) if sequel.tangent is not None else []
    summary = (
        "A layer by a fit. Growth and slope are polynomials in (angle - centre) scale, whose falling coefficients "
        "are sums of so many products each."
    )
    return tile.functions("layer_by_fit", summary, (*scalars, offsets, *ranks[: len(sequel.state)]), body, sequel)


def mehler_kernel(sequel: Sequel, height: int = 4) -> list[Function]:
    tile = _Layer(height)
    rows = list(enumerate(zip(tile.totals, tile.abscissas, tile.new_gaps, strict=True)))
    (largest,) = reals("largest")
    body: list[Statement] = [Assign(part, op.spread(0.0))]
    horner: list[Statement] = [Assign(term, count + 1 - step), Assign(column, right.pack(strip, term, 0))]
    ending: list[Statement] = []
    for row, (slope, u, total) in rows:
        gap, (mean, spread) = tile.at(gaps, row), (op.spread(left[own, at, tile.lanes[row]]) for at in (0, 1))
        correlation = op.pack_if_less(gap, op.spread(0.0), in_packs(-1 - gap), in_packs(1 - gap))
        body += [
            Assign(u, _if_inside(tile.at(angles, row), correlation, op.spread(0.0))),
            Assign(total, op.pack_product(u, u)),
            Assign(part, op.pack_if_less(part, total, total, part)),
            Assign(total, op.spread(0.0)),
        ]
        horner += [Assign(slope, in_packs(slope * u + total))] if sequel.tangent is not None else []
        horner.append(
            Assign(total, op.pack_fma(total, u, op.pack_product(op.spread(left[own, term, tile.lanes[row]]), column)))
        )
        apart = (mean - right.pack(strip, 0, 0)) ** 2 + spread + right.pack(strip, 1, 0)
        ending += [Assign(slope, in_packs(slope * u + total)), Assign(total, in_packs(apart / 2 - u * total))]
    body += [
        Assign(largest, op.sqrt(op.pack_largest(part)), "The terms fall like u^k, and -log u > 2 (1 - u)/(1 + u)."),
        Assign(count, op.truncate(op.no_more_than(17.0 * (1.0 + largest) / (1.0 - largest), left.extent(1) - 2.0))),
        Loop(step, count, Schedule.SEQUENTIAL, horner),
        *ending,
    ]
    summary = "A layer by Mehler's series. The features are a function's mean, its variance, and h_1, h_2, ..."
    return tile.functions("layer_by_mehler", summary, (), body, sequel)


def chebyshev_features_kernel(*, side_by_side: bool = False) -> Kernel:
    """Strips that run `side_by_side`, as on a GPU, each have scratch of their own."""
    series, places, factors, basis = Array("series", 2), Array("places"), Array("factors"), Array("basis", 3)
    scratch, sums = basis.pack(strip if side_by_side else 0, step, 0), reals(f"sum0:{FEATURES_AT_ONCE}")
    x, current, previous = reals("x current previous")
    recurrence: list[Statement] = [
        Assign(scratch, current),
        Assign(part, in_packs(2 * x * current - previous)),
        Assign(previous, current),
        Assign(current, part),
    ]
    own_sums = [(total, FEATURES_AT_ONCE * term + at) for at, total in enumerate(sums)]
    products: list[Statement] = [
        Assign(total, op.pack_fma(op.spread(series[at, step]), scratch, total)) for total, at in own_sums
    ]
    some_features: list[Statement] = [
        *(Assign(total, op.spread(0.0)) for total in sums),
        Loop(step, series.extent(1), Schedule.SEQUENTIAL, products),
        *(Assign(left.pack(strip, at, 0), total) for total, at in own_sums),
    ]
    body: list[Statement] = [
        Assign(x, places.pack(PACK * strip)),
        Assign(current, factors.pack(PACK * strip)),
        Assign(previous, op.pack_product(x, current)),
        Loop(step, series.extent(1), Schedule.SEQUENTIAL, recurrence),
        Loop(
            term, op.shift_right(series.extent(), FEATURES_AT_ONCE.bit_length() - 1), Schedule.SEQUENTIAL, some_features
        ),
    ]
    return Kernel(
        "fill_features",
        "Each row of Chebyshev coefficients at every place, times its factor, packed. `basis` is scratch.",
        (series, places, factors, basis, left),
        [Loop(strip, left.extent(), Schedule.PARALLEL if side_by_side else Schedule.SEQUENTIAL, body)],
    )


def hermite_features_kernel(degree: int) -> Kernel:
    """By parts, a jump J in the derivative i at the place p adds J φ(p) He_(k−1−i)(p)/√k! to h_k."""
    corners, constants, (place,) = Array("corners", 3), Array("constants", 2), reals("place")
    jumps, functions = reals(f"jump0:{degree + 1}"), reals(f"function0:{max(degree, 1) + 1}")
    scalars = [constants[step, at] for at in range(degree + 3)]
    feature = left.pack(strip, step + 2, 0)
    terms = sum(weight * jump * function for weight, jump, function in zip(scalars[2:], jumps, functions, strict=False))
    one_order: list[Statement] = [
        Assign(feature, in_packs(feature + terms, scalars)),
        Assign(part, in_packs(scalars[0] * place * functions[0] - scalars[1] * functions[1], scalars)),
        *(Assign(older, newer) for older, newer in zip(functions[::-1], [*functions[-2::-1], part], strict=True)),
    ]
    one_corner: list[Statement] = [
        *(
            Assign(symbol, corners.pack(corner, at, PACK * strip))
            for at, symbol in enumerate((place, functions[0], *jumps))
        ),
        *(Assign(function, op.spread(0.0)) for function in functions[1:]),
        Loop(step, left.extent(1) - 2, Schedule.SEQUENTIAL, one_order),
    ]
    return Kernel(
        "add_corners",
        "Adds to the features of Mehler's series. A corner has its place, the density there, and its jumps. "
        "An order has the two constants of Hermite's recurrence, and a weight for each jump.",
        (corners, constants, left),
        [
            Loop(
                strip,
                left.extent(),
                Schedule.PARALLEL,
                [Loop(corner, corners.extent(), Schedule.SEQUENTIAL, one_corner)],
            )
        ],
    )


def in_packs(node: sympy.Expr, scalars: Collection[sympy.Symbol] = ()) -> sympy.Expr:
    """A polynomial in packs, numbers and `scalars`, in the operations that packs have."""
    if node.is_number or node in scalars:
        return op.spread(float(node) if node.is_number else node)
    if node.is_Add:
        *rest, last = sorted(node.args, key=lambda each: (each.could_extract_minus_sign(), bool(each.is_Mul)))
        others = in_packs(sympy.Add(*rest), scalars)
        if last.could_extract_minus_sign():
            return op.pack_difference(others, in_packs(-last, scalars))
        return op.pack_fma(*(in_packs(each, scalars) for each in _two_factors(last)), others)
    if node.is_Mul or node.is_Pow:
        return op.pack_product(*(in_packs(each, scalars) for each in _two_factors(node)))
    return node


def _two_factors(node: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    if node.is_Pow:
        return node.base, node.base ** (node.exp - 1)
    return node.as_two_terms() if node.is_Mul else (sympy.S.One, node)
