"""Close pairs through a piecewise polynomial, by Price's theorem. The formula is data, so a kernel serves a degree.

Each function is its central polynomial plus a ramp for each corner, which points away from 0. The new gap is

    half the squared distance of the two functions at θ = 0,    a sum over two pieces that overlap,
  + a polynomial in the old gap,                                a sum over two ramps on the same side,
  + the moments of a thin wedge (`symbolic.wedges`),            for each two corners that are within reach.

Short loops inside a lane-wise one have constant lengths, so the compiler unrolls them. The arrays of features have
 the shape (pieces or ramps, features, inputs).
"""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, Table, integers, reals
from eftsym.codegen.elementary.exponentials import exp
from eftsym.codegen.elementary.polynomials import mp, polynomial
from eftsym.numerics.arithmetic import unit_gauss_rule
from eftsym.symbolic import wedges
from eftsym.symbolic.wedges import ACROSS, ALONG, APART, DENSITY, GAP, PROBABILITY, H, K

_TERMS = 14  # Of a series in tan²(θ/2), which is at most 0.082.
_FARTHEST = 6.5  # Beyond this z, exp(−z²) is lost.
_THIN = 0.05
_INDEX_BITS = 2**40 - 1  # They show the compiler that an index is not negative.

RIGHT, LEFT, LEAST_START, LARGEST_START, LEAST_STOP, LARGEST_STOP, START, STOP, OWN = range(9)
"""Features. A piece runs from START to STOP, and a ramp from START on, as distances from 0. Each serves both sides of
0, so a symmetric function costs half. RIGHT and LEFT say where a ramp has a corner; the central polynomial is a ramp
with none. They and the bounds are the same for all inputs. From OWN on, with each side in turn:

a piece has its coefficients; and then, once, ∫ tⁿ φ from START and from STOP to infinity;
a ramp has its derivatives at the corner, then E f⁽ⁿ⁾ from n = 1, and the same for its polynomial on the whole line.
"""

gaps, tangents, new_gaps, slopes = (Array(name, 2) for name in ("gaps", "half_tangents", "new_gaps", "slopes"))
i, j, member, lane, step, mine, theirs, once = integers("i j member lane step mine theirs once")
stride, first, first_member, count, crossed = integers("stride first first_member count crossed")
low, high, width, total, part, same, tangent, z, square, bell, reach = reals(
    "low high width total part same tangent z square bell reach"
)


class _Features:
    def __init__(self, array: Array, item: sympy.Expr, member: sympy.Expr) -> None:
        self.array, self._item, self._member = array, item, member

    def __getitem__(self, feature: Any) -> sympy.Expr:
        return self.array[self._item, feature, self._member]

    def shared(self, feature: Any) -> sympy.Expr:
        return self.array[self._item, feature, 0]


def corner_kernel(lowest: int, degree: int, slope: bool) -> Kernel:
    """`lowest` is the lowest derivative that jumps at a corner."""
    pieces, ramps = (
        (_Features(Array(f"row_{name}", 3), mine, i), _Features(Array(f"column_{name}", 3), theirs, member))
        for name in ("pieces", "ramps")
    )
    spans = Array("spans", 2)
    start: list[Statement] = [
        Assign(tangents[i, j], op.sqrt(op.no_less_than(gaps[i, j], 1e-300) / (2.0 - gaps[i, j]))),
        *(Assign(each[i, j], 0.0) for each in (new_gaps, slopes)),
    ]
    body: list[Statement] = [
        Assign(first, op.bit_and(op.truncate(spans[i, 0]), _INDEX_BITS)),
        Assign(first_member, op.bit_and(first + stride * i, _INDEX_BITS)),
        Assign(count, op.truncate(spans[i, 1])),
        _lanes(start),
        _for_each_two(*pieces, _on_pieces(*pieces, degree)),
        _for_each_two(*ramps, _on_ramps(*ramps, lowest, degree, slope)),
    ]
    return Kernel(
        "through_corners",
        "Sets the new gaps and the slopes in each row's span, which is a first column and a count. `reach` is the "
        "largest tan(theta/2). With a `stride` of 0 all rows have the same columns. `half_tangents` is scratch.",
        (*(each.array for each in (*pieces, *ramps)), stride, reach, spans, gaps, tangents, new_gaps, slopes),
        [Loop(i, gaps.extent(), Schedule.PARALLEL, body)],
        (_gauss_rule(degree),),
    )


def _for_each_two(row: _Features, column: _Features, body: list[Statement]) -> Loop:
    inner = Loop(theirs, column.array.extent(), Schedule.SEQUENTIAL, body)
    return Loop(mine, row.array.extent(), Schedule.SEQUENTIAL, [inner])


def _lanes(body: Iterable[Statement]) -> Loop:
    return Loop(lane, count, Schedule.LANES, [Assign(j, first + lane), Assign(member, first_member + lane), *body])


def _lanes_if(condition: sympy.Expr, body: Iterable[Statement]) -> Loop:
    return Loop(once, op.truncate(op.select(condition, 1.0, 0.0)), Schedule.SEQUENTIAL, [_lanes(body)])


def _on_pieces(row: _Features, column: _Features, degree: int) -> list[Statement]:
    """Half of ∫ (f − g)² φ where two pieces overlap. Moments would cancel on a thin overlap, so it has a Gauss rule."""
    changes, moments = reals(f"change0:{2 * degree + 2}"), moment_count(degree)
    starts_later, stops_sooner = op.less(column[START], row[START]), op.less(row[STOP], column[STOP])
    differences = [sum(changes[side + n] * z**n for n in range(degree + 1)) for side in (0, degree + 1)]
    tails = OWN + len(changes)

    def chosen(is_row: sympy.Expr, feature: int) -> sympy.Expr:
        return op.select(is_row, row[feature], column[feature])

    def overlap(start: int, stop: int) -> sympy.Expr:
        return op.no_more_than(row[STOP], column.shared(stop)) - op.no_less_than(row[START], column.shared(start))

    both: list[Statement] = [
        Assign(low, chosen(starts_later, START)),
        Assign(width, chosen(stops_sooner, STOP) - low),
        *(Assign(change, row[OWN + n] - column[OWN + n]) for n, change in enumerate(changes)),
        Assign(total, 0.0),
    ]
    wide, thin = both.copy(), both.copy()
    for n, weight in enumerate(sympy.Poly(sum(each**2 for each in differences), z).all_coeffs()[::-1], tails):
        wide.append(Assign(total, total + weight * (chosen(starts_later, n) - chosen(stops_sooner, n + moments))))
    wide.append(Assign(new_gaps[i, j], new_gaps[i, j] + op.select(op.less(width, _THIN), 0.0, 0.5 * total)))
    rule = _gauss_rule(degree)
    at_a_node: list[Statement] = [
        Assign(z, low + rule[0, step] * width),
        Assign(part, -0.5 * rule[0, step] * width * (low + z), "The density is that at the start, times exp(part)."),
        *polynomial(bell, part, mp.exp, (-_THIN * 6, 0.0), 8),
        Assign(square, sum(sympy.horner(each, z) ** 2 if degree else each**2 for each in differences)),
        Assign(total, total + 0.5 * rule[1, step] * square * bell),
    ]
    thin.append(Loop(step, len(rule.values[0]), Schedule.SEQUENTIAL, at_a_node))
    is_thin = op.both(op.less(0.0, width), op.less(width, _THIN))
    thin.append(
        Assign(
            new_gaps[i, j], new_gaps[i, j] + op.select(is_thin, width * chosen(starts_later, tails + 1) * total, 0.0)
        )
    )
    widest, thinnest = overlap(LEAST_START, LARGEST_STOP), overlap(LARGEST_START, LEAST_STOP)
    return [
        _lanes_if(op.at_most(_THIN, widest), wide),
        _lanes_if(op.both(op.less(0.0, widest), op.less(thinnest, _THIN)), thin),
    ]


def _gauss_rule(degree: int) -> Table:
    return Table("gauss_rule", 2, tuple(map(tuple, unit_gauss_rule(max(degree + 3, 4)).tolist())))


def moment_count(degree: int) -> int:
    """The first moment is the density, which a thin overlap needs."""
    return max(2 * degree + 1, 2)


def _on_ramps(row: _Features, column: _Features, lowest: int, degree: int, slope: bool) -> list[Statement]:
    """Two corners are `crossed` if they lie on opposite sides of 0."""
    corners = row.shared(RIGHT) * column.shared(RIGHT + crossed) + row.shared(LEFT) * column.shared(LEFT - crossed)
    nearest = op.no_less_than(row[START] - column.shared(LARGEST_START), column.shared(LEAST_START) - row[START])
    apart = op.select(op.less(same, 0.0), row[START] + column.shared(LEAST_START), nearest)
    is_felt = op.both(op.less(0.0, corners), op.less(apart, math.sqrt(8) * _FARTHEST * reach))
    wedge = _lanes_if(is_felt, [*_wedge(row, column), *_wedge_moments(row, column, lowest, degree, slope)])
    return [
        *([_lanes(_polynomial_part(row, column, degree, slope))] if degree else []),
        Loop(crossed, 2, Schedule.SEQUENTIAL, [Assign(same, 1.0 - 2.0 * crossed), wedge]),
    ]


def _polynomial_part(row: _Features, column: _Features, degree: int, slope: bool) -> list[Statement]:
    """Where the outer ramp lives, the inner one is a polynomial but for the wedge. So Mehler's series ends."""
    (u,), is_outer, sides = reals("u"), op.at_most(column[START], row[START]), (0, 3 * degree + 1)
    body: list[Statement] = [Assign(u, 1.0 - gaps[i, j]), Assign(total, 0.0), Assign(part, 0.0)]
    for n in range(1, degree + 1):
        cut, whole = OWN + degree + n, OWN + 2 * degree + n
        products = (sum(row[a + side] * column[b + side] for side in sides) for a, b in ((cut, whole), (whole, cut)))
        term = u**n / math.factorial(n)
        body += [
            Assign(square, op.select(is_outer, *products)),
            Assign(total, total + square * sympy.cancel((term.subs(u, 1) - term) / (1 - u))),
            Assign(part, part + square * term.diff(u)),
        ]
    body.append(Assign(new_gaps[i, j], new_gaps[i, j] + gaps[i, j] * total))
    return [*body, *([Assign(slopes[i, j], slopes[i, j] + part)] if slope else [])]


def _wedge(row: _Features, column: _Features) -> Iterator[Statement]:
    """The probability and its derivatives, without the factor exp(−(h² + k²)/4)/π, which the features hold.

    The probability is ∫ exp(−A/t² − Bt²)/(1 + t²) dt up to T = tan(θ/2), with A = (h − k)²/8 and B = (h + k)²/8.
    All but the first factor is expanded in t², and ∫ t²ⁿ exp(−A/t²) dt = T²ⁿ⁺¹ `integral` follows by parts.
    """
    flip, rate, term, divided, integral, twice = reals("flip rate term divided integral twice")
    yield from (
        Assign(GAP, gaps[i, j]),
        Assign(tangent, tangents[i, j]),
        Assign(flip, op.select(op.less(row[START], same * column[START]), -1.0, 1.0)),
        Assign(H, flip * row[START]),
        Assign(K, flip * same * column[START]),
        Assign(APART, H - K),
        Assign(z, op.no_more_than(APART / (math.sqrt(8) * tangent), _FARTHEST)),
        Assign(bell, op.select(op.less(z, _FARTHEST), exp(-(z**2)), 0.0)),
        Assign(low, (z - 3.0) / (z + 3.0)),
        *polynomial(high, low, _scaled_erfc, (-1, (_FARTHEST - 3) / (_FARTHEST + 3)), 19),
        Assign(high, high * bell, "Now it is sqrt(pi) erfc(z)."),
        Assign(square, tangent**2),
        Assign(rate, -0.125 * (H + K) ** 2 * square),
        Assign(twice, 2.0 * z**2),
        Assign(integral, bell - z * high),
        *(Assign(each, 1.0) for each in (term, divided, DENSITY)),
        *(Assign(each, integral) for each in (PROBABILITY, ALONG)),
        Assign(ACROSS, 0.0),
    )
    next_term: list[Statement] = [
        Assign(part, 1 / (step + 1.0)),
        Assign(term, term * rate * part),
        Assign(divided, term - square * divided),
        Assign(ACROSS, ACROSS + term * integral),
        Assign(part, 1 / (2.0 * step + 3.0)),
        Assign(integral, (bell - twice * integral) * part),
        Assign(PROBABILITY, PROBABILITY + divided * integral),
        Assign(ALONG, ALONG + term * integral),
        Assign(DENSITY, DENSITY + term),
    ]
    yield Loop(step, _TERMS - 1, Schedule.SEQUENTIAL, next_term)
    yield from (
        Assign(PROBABILITY, tangent * PROBABILITY),
        Assign(ALONG, 0.5 * (H + K) * tangent * ALONG),
        Assign(ACROSS, math.sqrt(0.5) * high + math.sqrt(2) * z * ACROSS),
        Assign(DENSITY, (1.0 - 0.5 * GAP) * tangent * bell * DENSITY),
    )


def _scaled_erfc(place: float) -> float:
    z = 3 * (1 + place) / (1 - place)
    return mp.sqrt(mp.pi) * mp.exp(z * z) * mp.erfc(z)


def _wedge_moments(row: _Features, column: _Features, lowest: int, degree: int, slope: bool) -> Iterator[Statement]:
    """On the same side the wedge is cut from the inner ramp's polynomial, whose odd powers are negative there."""
    (flip,), orders, side = reals("flip"), range(lowest, degree + 1), 3 * degree + 1
    yield from (Assign(name, value) for name, value in wedges.moments(degree).items())
    yield from (Assign(total, 0.0), Assign(part, 0.0))
    for m, n in product(orders, orders):
        jumps = (
            row[OWN + m] * column[OWN + n + side * crossed]
            + row[OWN + m + side] * column[OWN + n + side - side * crossed]
        )
        yield Assign(square, flip ** ((m + n) % 2) * (-same) ** (n % 2) * jumps)
        yield Assign(total, total + square * wedges.moment(m, n))
        if slope:
            yield Assign(part, part + square * wedges.moment(m - 1, n - 1))
    yield Assign(new_gaps[i, j], new_gaps[i, j] + same * total)
    if slope:
        yield Assign(slopes[i, j], slopes[i, j] + same * part)
