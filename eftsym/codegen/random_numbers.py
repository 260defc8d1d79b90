"""Counter-based normal numbers: Philox4x32-10 ("Parallel Random Numbers: As Easy as 1, 2, 3") and Box–Muller."""

import math
from typing import Any

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Return, Statement, integers, reals, routine
from eftsym.codegen.elementary.circular import small_sin_cos
from eftsym.codegen.elementary.logarithms import log_of_normal

c0, c1, c2, c3, k0, k1, p0, p1 = integers("c0 c1 c2 c3 k0 k1 p0 p1")
size, turn, high, s, c, twice = reals("size turn high s c twice")
KEYS, NORMALS = integers("key stream extra_key"), (c, s)

_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ROUNDS = 10
_WORD = 0xFFFFFFFF


@routine(c0, c1, c2, c3, k0, k1)
def philox_round() -> list[Statement]:
    """One round. Only the low 32 bits of each integer count."""
    return [
        Assign(p0, op.wide_product(c0, _MULTIPLIERS[0])),
        Assign(p1, op.wide_product(c2, _MULTIPLIERS[1])),
        Assign(c0, op.bit_xor(op.high_word(p1), op.bit_xor(c1, k0))),
        Assign(c2, op.bit_xor(op.high_word(p0), op.bit_xor(c3, k1))),
        Return((c0, p1, c2, p0)),
    ]


@routine(c0, c1, c2, c3, k0, k1)
def philox() -> list[Statement]:
    """Philox4x32-10: four random 32-bit words from a counter and a key."""
    words = c0, c1, c2, c3
    keys = [(k0 + each * _KEY_STEPS[0], k1 + each * _KEY_STEPS[1]) for each in range(_ROUNDS)]
    rounds = [Assign(words, philox_round(*words, *key)) for key in keys]
    return [*rounds, Return(tuple(op.bit_and(word, _WORD) for word in words))]


@routine(c0, c1, c2, c3)
def uniform_pair() -> list[Statement]:
    """A size in [2^-65, 1], so that normal numbers reach 9.4 sigma, and a turn in [1, 2)."""
    return [
        Assign(high, op.word_as_real(c0) - 2.0**52),
        Assign(size, op.word_as_real(c1) - (2.0**52 - 0.5)),
        Assign(size, 2.0**-32 * high + 2.0**-64 * size),
        Assign(p0, op.bit_xor(op.shift_left(c2, 20), op.shift_right(c3, 12))),
        Return((size, op.from_bits(op.bit_or(p0, op.bits_of(1.0))))),
    ]


@routine(size)
def normal_radius() -> list[Statement]:
    """The length of a pair of standard normal numbers."""
    return [Return(op.sqrt(-2.0 * log_of_normal(size)))]


@routine(turn)
def direction() -> list[Statement]:
    """A point on the unit circle, by doubling a small angle twice."""
    doubling = [Assign(twice, 2.0 * s), Assign((s, c), (twice * c, 1.0 - twice * s))]
    return [Assign((s, c), small_sin_cos(turn * (math.pi / 2) - 0.75 * math.pi)), *doubling, *doubling, Return((s, c))]


def philox_keys(seed: int, stream: int) -> tuple[int, int, int]:
    """The kernels' arguments `KEYS`."""
    high, low = divmod(seed, 2**32)
    return low, stream, high


def normal_passes(counter: tuple[Any, Any, Any], left: Any, right: Any) -> list[list[Statement]]:
    """The bodies of three loops, after which `NORMALS` are independent standard normal numbers.

    The elements `left` and `right` carry the work between the loops. Short loops keep more in flight than one long one.
    """
    (key, stream, extra_key), words = KEYS, integers("w0:4")
    return [
        [
            Assign(words, philox(*counter, extra_key, key, stream)),
            Assign((size, turn), uniform_pair(*words)),
            Assign(left, size),
            Assign(right, turn),
        ],
        [Assign(left, normal_radius(left))],
        [Assign((s, c), direction(right)), Assign(size, left), Assign(NORMALS, (size * c, size * s))],
    ]
