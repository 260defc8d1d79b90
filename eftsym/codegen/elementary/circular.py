"""The circular functions and their inverses."""

import math

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Call, Return, Statement, Table, integers, reals, routine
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


@routine(k, r)
def sin_of_reduced() -> list[Statement]:
    """sin(k pi/2 + r), for a whole k and a small r."""
    sign = op.bit_and(op.shift_left(quadrant, 62), op.bits_of(-0.0))
    return [
        Assign((s, c), small_sin_cos(r)),
        Assign(quadrant, op.bits(k + 1.5 * 2.0**op.MANTISSA_BITS)),
        Assign(s, op.select(op.equal(op.bit_and(quadrant, 1), 0), s, c)),
        Return(op.from_bits(op.bit_xor(op.bits(s), sign))),
    ]


@routine(x, base)
def shifted_sin() -> list[Statement]:
    """sin(x + base pi/2), for a whole base and |x| below 2^30 (Cody and Waite)."""
    return [
        Assign(k, op.nearest(x * (2 / math.pi))),
        Assign(r, x),
        *(Assign(r, op.fma(k, -part, r)) for part in as_doubles(mp.pi / 2, 3)),
        Return(sin_of_reduced(k + base, r)),
    ]


@routine(x, base)
def shifted_sin_anywhere() -> list[Statement]:
    """sin(x + base pi/2), for a whole base and any x."""
    return [
        Assign((k, r), reduce_angle(op.absolute(x))),
        Assign(s, op.copysign(1.0, x)),
        Return(sin_of_reduced(s * k + base, s * r)),
    ]


def sin(angle: sympy.Expr) -> sympy.Expr:
    return shifted_sin(angle, 0.0)


def cos(angle: sympy.Expr) -> sympy.Expr:
    return shifted_sin(angle, 1.0)


def tan(angle: sympy.Expr) -> sympy.Expr:
    return sin(angle) / cos(angle)


def moderate_angles(expression: sympy.Expr) -> list[sympy.Expr]:
    """The conditions under which the expression's `sin`, `cos` and `tan` hold."""
    angles = {call.operands[0] for call in expression.atoms(Call) if _is_quick_sine(call)}
    return [op.less(op.absolute(angle), 2.0**30) for angle in sympy.ordered(angles)]


def for_any_angle(expression: sympy.Expr) -> sympy.Expr:
    """The same expression without those conditions, at several times the cost."""
    return expression.replace(_is_quick_sine, lambda call: shifted_sin_anywhere(*call.operands))


def _is_quick_sine(node: sympy.Basic) -> bool:
    return isinstance(node, Call) and node.name == shifted_sin.build.__name__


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
    """The inverse sine. Beyond 1/2, it is pi/2 less twice that of sqrt((1 - |x|)/2)."""
    small = op.at_most(a, 0.5)
    return [
        Assign(a, op.absolute(x)),
        Assign(z, op.select(small, a**2, op.fma(a, -0.5, 0.5))),
        Assign(r, op.select(small, a, op.sqrt(z))),
        *polynomial(p, z, lambda z: (mp.asin(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, (0, 0.25), 13),
        Assign(r, op.fma(r * z, p, r)),
        Return(op.copysign(op.select(small, r, op.fma(r, -2.0, math.pi / 2)), x)),
    ]


@routine(x)
def acos() -> list[Statement]:
    """The inverse cosine."""
    return [Return(2.0 * atan(op.sqrt((1.0 - x) / (1.0 + x))))]
