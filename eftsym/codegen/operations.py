"""The machine operations that a description may use beyond + − × ÷ and whole powers. A printer spells each one."""

import struct
from functools import partial
from typing import Any

import sympy

from eftsym.codegen.description import Operation

select = partial(Operation.of, "select")  # (condition, then, otherwise): no branch, and no NaN from the other side.
less = partial(Operation.of, "less")
at_most = partial(Operation.of, "at_most")
equal = partial(Operation.of, "equal")
is_nan = partial(Operation.of, "is_nan")
both = partial(Operation.of, "both")
either = partial(Operation.of, "either")
negation = partial(Operation.of, "negation")

fma = partial(Operation.of, "fma")  # a·b + c, rounded once on every machine.
absolute = partial(Operation.of, "absolute")
copysign = partial(Operation.of, "copysign")
sqrt = partial(Operation.of, "sqrt")
floor = partial(Operation.of, "floor")
nearest = partial(Operation.of, "nearest")

bits = partial(Operation.of, "bits")
from_bits = partial(Operation.of, "from_bits")
truncate = partial(Operation.of, "truncate")  # A double as an integer.
bit_and = partial(Operation.of, "bit_and")
bit_or = partial(Operation.of, "bit_or")
bit_xor = partial(Operation.of, "bit_xor")
shift_left = partial(Operation.of, "shift_left")
shift_right = partial(Operation.of, "shift_right")  # Keeps the sign.
high_word = partial(Operation.of, "high_word")  # The top 32 bits, unsigned.
wide_product = partial(Operation.of, "wide_product")  # All 64 bits of the product of two unsigned 32-bit words.

spread = partial(Operation.of, "spread")  # A pack of equal doubles. Packs have no other arithmetic than this:
pack_fma = partial(Operation.of, "pack_fma")
pack_product = partial(Operation.of, "pack_product")
pack_difference = partial(Operation.of, "pack_difference")
pack_if_less = partial(Operation.of, "pack_if_less")  # (a, b, then, otherwise)
pack_largest = partial(Operation.of, "pack_largest")  # A double. On a GPU each thread has only its own.

MANTISSA_BITS = 52


def bits_of(value: float) -> int:
    return struct.unpack("<q", struct.pack("<d", value))[0]


def no_more_than(value: Any, limit: Any) -> sympy.Expr:
    """The smaller of the two; a NaN `value` stays."""
    return select(less(limit, value), limit, value)


def no_less_than(value: Any, limit: Any) -> sympy.Expr:
    """The larger of the two; a NaN `value` stays."""
    return select(less(value, limit), limit, value)


def word_as_real(word: sympy.Expr) -> sympy.Expr:
    """2⁵² + `word`, for a word below 2⁵². AVX2 has no instruction that converts 64-bit integers."""
    return from_bits(bit_or(word, bits_of(2.0**MANTISSA_BITS)))
