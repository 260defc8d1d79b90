"""The circular functions and their inverses."""

import math

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Return, Statement, Table, integers, reals, routine
from eftsym.codegen.elementary.polynomials import as_doubles, mp, polynomial

x, a, b, k, r, z, p, s, c, total, kept, error, turns, base = reals("x a b k r z p s c total kept error turns base")
row, quadrant = integers("row quadrant")

_TURNS = Table("QUARTER_TURNS", 2)
_BINADES_IN_A_ROW, _FIRST_ROW, _ROWS = 32, 33, 31
_EIGHTH_TURN_SQUARED = 0.617


def _quarter_turns() -> tuple[Table, ...]:
    """Row j is 2^(32j)·2/π, less the leading bits that add only whole turns to any double of that row."""
    wide = mp.clone()
    wide.prec = _BINADES_IN_A_ROW * _ROWS + 300
    rows = (wide.fmod(wide.ldexp(2 / wide.pi, _BINADES_IN_A_ROW * j), 2**21) for j in range(_ROWS))
    return (Table(_TURNS.name, _TURNS.rank, tuple(as_doubles(each, 4) for each in rows)),)


@routine(a, b)
def two_sum() -> list[Statement]:
    """a + b, and its rounding error."""
    return [
        Assign(total, a + b),
        Assign(kept, total - a),
        Assign(error, b - kept),
        Assign(kept, total - kept),
        Assign(kept, a - kept),
        Return((total, error + kept)),
    ]


@routine(a, tables=_quarter_turns)
def reduce_angle() -> list[Statement]:
    """A whole k and a small r with a = k pi/2 + r up to whole turns, for any a >= 0 (Payne and Hanek)."""
    products, errors, lost = reals("p0:3"), reals("e0:3"), reals("lost0:5")
    exact_products: list[Statement] = []
    for column, (product, rounding) in enumerate(zip(products, errors, strict=True)):
        exact_products += [
            Assign(c, _TURNS[row, column]),
            Assign(product, op.fma(b, c, 0.0)),
            Assign(rounding, op.fma(b, c, -product)),
        ]
    return [
        Assign(row, op.bit_and(op.shift_right(op.bits(op.no_less_than(a, 2.0**33)), 57), 63) - _FIRST_ROW),
        Assign(b, a * op.from_bits(op.bits_of(1.0) - op.shift_left(row, 57))),
        *exact_products,
        Assign(turns, products[0] - 4.0 * op.nearest(0.25 * products[0])),
        Assign((s, lost[0]), two_sum(errors[0], products[1])),
        Assign((turns, lost[1]), two_sum(turns, s)),
        Assign(k, op.nearest(turns)),
        Assign((s, lost[2]), two_sum(errors[1], products[2])),
        Assign((r, lost[3]), two_sum(lost[0], lost[1])),
        Assign((r, lost[4]), two_sum(r, s)),
        Assign(turns, turns - k),
        Assign(turns, turns + r),
        Assign(r, op.fma(b, _TURNS[row, 3], errors[2] + sum(lost[2:]))),
        Assign(turns, turns + r),
        Return((k, op.select(op.less(a, 0.75), a, turns * (math.pi / 2)))),
    ]


@routine(r)
def small_sin_cos() -> list[Statement]:
    """The sine and cosine of an angle of at most pi/4."""
    span = (0, _EIGHTH_TURN_SQUARED)
    return [
        Assign(z, r**2),
        *polynomial(s, z, lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z, span, 6),
        *polynomial(c, z, lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, span, 7),
        Return((op.fma(r * z, s, r), c * z + 1.0)),
    ]


def _flipped(value: sympy.Expr, sign_word: sympy.Expr) -> sympy.Expr:
    return op.from_bits(op.bit_xor(op.bits(value), op.bit_and(sign_word, op.bits_of(-0.0))))


@routine(x)
def sin_cos() -> list[Statement]:
    """The sine and cosine of any angle."""
    even = op.equal(op.bit_and(quadrant, 1), 0)
    return [
        Assign((k, r), reduce_angle(op.absolute(x))),
        Assign((s, c), small_sin_cos(r)),
        Assign(quadrant, op.bits(k + 1.5 * 2.0**op.MANTISSA_BITS)),
        Assign(a, op.select(even, s, c)),
        Assign(b, op.select(even, c, s)),
        Assign(a, _flipped(a, op.bit_xor(op.shift_left(quadrant, 62), op.bits(x)))),
        Assign(b, _flipped(b, op.shift_left(quadrant + 1, 62))),
        Return((a, b)),
    ]


_UNUSED = sympy.Symbol("_")


@routine(x)
def sin() -> list[Statement]:
    """The sine."""
    return [Assign((s, _UNUSED), sin_cos(x)), Return(s)]


@routine(x)
def cos() -> list[Statement]:
    """The cosine."""
    return [Assign((_UNUSED, c), sin_cos(x)), Return(c)]


@routine(x)
def tan() -> list[Statement]:
    """The tangent."""
    return [Assign((s, c), sin_cos(x)), Return(s / c)]


@routine(x)
def atan() -> list[Statement]:
    """The inverse tangent, measured from the nearest of 0, pi/4 and pi/2."""
    small, large = op.less(a, math.sqrt(2) - 1), op.less(math.sqrt(2) + 1, a)
    return [
        Assign(a, op.absolute(x)),
        Assign(s, op.select(small, a, op.select(large, -1.0, a - 1.0))),
        Assign(c, op.select(small, 1.0, op.select(large, a, a + 1.0))),
        Assign(base, op.select(small, 0.0, op.select(large, math.pi / 2, math.pi / 4))),
        Assign(r, s / c),
        Assign(z, r**2),
        *polynomial(p, z, lambda z: (mp.atan(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, (0, 0.1716), 11),
        Return(op.copysign(base + op.fma(r * z, p, r), x)),
    ]


@routine(x)
def asin() -> list[Statement]:
    """The inverse sine."""
    return [Return(atan(x / op.sqrt(op.fma(-x, x, 1.0))))]


@routine(x)
def acos() -> list[Statement]:
    """The inverse cosine."""
    return [Return(2.0 * atan(op.sqrt((1.0 - x) / (1.0 + x))))]
