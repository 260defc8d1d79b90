"""Close pairs through a piecewise polynomial, by Price's theorem. The formula is data, so a kernel serves a degree.

Each function is its central polynomial plus a ramp for each corner, which points away from 0. The new gap is

    half the squared distance of the two functions at θ = 0,    a sum over two pieces that overlap,
  + a polynomial in the old gap,                                a sum over two ramps on the same side,
  + the moments of a thin wedge (`symbolic.wedges`),            for each two corners that are within reach.

The arrays of features have the shape (pieces or ramps, features, inputs).
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.elementary.exponentials import exp
from eftsym.codegen.elementary.polynomials import mp, polynomial
from eftsym.symbolic import wedges
from eftsym.symbolic.wedges import ACROSS, ALONG, APART, DENSITY, GAP, PROBABILITY, H, K

_TERMS = 14  # Of a series in tan²(θ/2), which is at most 0.082.
_FARTHEST = 6.5  # Beyond this z, exp(−z²) is lost.
_THIN = 0.05

SIDE, LEAST, LARGEST, START, STOP, OWN = range(6)
"""Features. A piece runs from START to STOP, and a ramp from START on, as distances from 0 on its SIDE. LEAST and
LARGEST bound them over all inputs. The central polynomial is a ramp with the side 0. From OWN on:

a piece has its coefficients, then ∫ tⁿ φ from START and from STOP to infinity;
a ramp has its derivatives at the corner, then E f⁽ⁿ⁾ from n = 1, and the same for its polynomial on the whole line.
"""

gaps, tangents, new_gaps, slopes = (Array(name, 2) for name in ("gaps", "half_tangents", "new_gaps", "slopes"))
i, j, mine, theirs, stride, once = integers("i j mine theirs stride once")
low, high, width, total, part, same, tangent, z, square, bell = reals(
    "low high width total part same tangent z square bell"
)


def corner_kernel(lowest: int, degree: int, slope: bool) -> Kernel:
    """`lowest` is the lowest derivative that jumps at a corner."""
    pieces = Array("row_pieces", 3), Array("column_pieces", 3)
    ramps = Array("row_ramps", 3), Array("column_ramps", 3)
    reaches = Array("reaches")
    row, column = _Features(pieces[0], mine, i), _Features(pieces[1], theirs, j + stride * i)
    overlap = op.both(op.less(row[START], column.bound(LARGEST)), op.less(column.bound(LEAST), row[STOP]))
    on_pieces = _lanes_if(op.both(op.equal(row[SIDE], column.bound(SIDE)), overlap), _distance(row, column, degree))
    row, column = _Features(ramps[0], mine, i), _Features(ramps[1], theirs, j + stride * i)
    nearest = op.no_less_than(row[START] - column.bound(LARGEST), column.bound(LEAST) - row[START])
    apart = op.select(op.less(same, 0.0), row[START] + column.bound(LEAST), nearest)
    is_felt = op.both(op.less(0.0, same * same), op.less(apart, math.sqrt(8) * _FARTHEST * reaches[i]))
    on_ramps: list[Statement] = [
        Assign(same, row[SIDE] * column.bound(SIDE)),
        *([_lanes_if(op.at_most(0.0, same), _polynomial_part(row, column, degree, slope))] if degree else []),
        _lanes_if(is_felt, [*_wedge(row, column), *_wedge_moments(row, column, lowest, degree, slope)]),
    ]
    on_both: list[tuple[tuple[Array, Array], list[Statement]]] = [(pieces, [on_pieces]), (ramps, on_ramps)]
    body: list[Statement] = [
        Loop(
            mine,
            first.extent() * _count(op.at_most(0.0, reaches[i])),
            Schedule.SEQUENTIAL,
            [Loop(theirs, second.extent(), Schedule.SEQUENTIAL, inner)],
        )
        for (first, second), inner in on_both
    ]
    return Kernel(
        "through_corners",
        "Adds the new gaps and the slopes. `half_tangents` are tan(theta/2), and `reaches` their largest in each row, "
        "or negative to skip it. With a `stride` of 0 all rows have the same columns.",
        (*pieces, *ramps, stride, reaches, gaps, tangents, new_gaps, slopes),
        [Loop(i, gaps.extent(), Schedule.PARALLEL, body)],
    )


class _Features:
    def __init__(self, array: Array, item: sympy.Expr, member: sympy.Expr) -> None:
        self._array, self._item, self._member = array, item, member

    def __getitem__(self, feature: int) -> sympy.Expr:
        return self._array[self._item, feature, self._member]

    def bound(self, feature: int) -> sympy.Expr:
        """A feature that all inputs share."""
        return self._array[self._item, feature, 0]


def _lanes_if(condition: sympy.Expr, body: list[Statement]) -> Loop:
    lanes = Loop(j, gaps.extent(1), Schedule.LANES, body)
    return Loop(once, _count(condition), Schedule.SEQUENTIAL, [lanes])


def _count(condition: sympy.Expr) -> sympy.Expr:
    return op.truncate(op.select(condition, 1.0, 0.0))


def _distance(row: _Features, column: _Features, degree: int) -> list[Statement]:
    """Half of ∫ (f − g)² φ where two pieces overlap. Moments would cancel on a thin overlap, so it has a Gauss rule."""
    changes, count = reals(f"change0:{degree + 1}"), 2 * degree + 1
    starts_later, stops_sooner = op.less(column[START], row[START]), op.less(row[STOP], column[STOP])

    def chosen(is_row: sympy.Expr, feature: int) -> sympy.Expr:
        return op.select(is_row, row[feature], column[feature])

    body: list[Statement] = [
        Assign(low, chosen(starts_later, START)),
        Assign(width, chosen(stops_sooner, STOP) - low),
        *(Assign(change, row[OWN + n] - column[OWN + n]) for n, change in enumerate(changes)),
        Assign(total, 0.0),
        Assign(part, 0.0),
    ]
    difference = sum(change * z**n for n, change in enumerate(changes))
    for n, weight in enumerate(sympy.Poly(difference**2, z).all_coeffs()[::-1], OWN + degree + 1):
        body.append(Assign(total, total + weight * (chosen(starts_later, n) - chosen(stops_sooner, n + count))))
    for node, weight in zip(*np.polynomial.legendre.leggauss(max(degree + 3, 4)), strict=True):
        body += [
            Assign(z, low + float(1 + node) / 2 * width),
            Assign(square, sympy.horner(difference, z) if degree else difference),
            Assign(part, part + float(weight) / 2 / math.sqrt(math.tau) * square**2 * exp(-0.5 * z**2)),
        ]
    integral = op.select(op.less(0.0, width), op.select(op.less(width, _THIN), width * part, total), 0.0)
    return [*body, Assign(new_gaps[i, j], new_gaps[i, j] + 0.5 * integral)]


def _polynomial_part(row: _Features, column: _Features, degree: int, slope: bool) -> list[Statement]:
    """Where the outer ramp lives, the inner one is a polynomial but for the wedge. So Mehler's series ends."""
    (u,), is_outer = reals("u"), op.at_most(column[START], row[START])
    body: list[Statement] = [Assign(u, 1.0 - gaps[i, j]), Assign(total, 0.0), Assign(part, 0.0)]
    for n in range(1, degree + 1):
        cut, whole = OWN + degree + n, OWN + 2 * degree + n
        term = u**n / math.factorial(n)
        body += [
            Assign(square, op.select(is_outer, row[cut] * column[whole], row[whole] * column[cut])),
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
    for n in range(1, _TERMS):
        yield from (
            Assign(term, term * (rate * (1 / n))),
            Assign(divided, term - square * divided),
            Assign(ACROSS, ACROSS + term * integral),
            Assign(integral, (bell - twice * integral) * (1 / (2 * n + 1))),
            Assign(PROBABILITY, PROBABILITY + divided * integral),
            Assign(ALONG, ALONG + term * integral),
            Assign(DENSITY, DENSITY + term),
        )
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
    (flip,), orders = reals("flip"), range(lowest, degree + 1)
    yield from (Assign(name, value) for name, value in wedges.moments(degree).items())
    yield from (Assign(total, 0.0), Assign(part, 0.0))
    for m, n in product(orders, orders):
        yield Assign(square, flip ** ((m + n) % 2) * (-same) ** (n % 2) * row[OWN + m] * column[OWN + n])
        yield Assign(total, total + square * wedges.moment(m, n))
        if slope:
            yield Assign(part, part + square * wedges.moment(m - 1, n - 1))
    yield Assign(new_gaps[i, j], new_gaps[i, j] + same * total)
    if slope:
        yield Assign(slopes[i, j], slopes[i, j] + same * part)
