import numpy as np
import pytest

from eftsym.codegen.description import Assign, Kernel, Return, integers, reals
from eftsym.codegen.random_numbers import direction, normal_radius, philox, uniform_pair
from eftsym.codegen.targets import kernels_source
from eftsym.runtime.cache import load

WORDS, (SIZE, TURN, SINE, COSINE) = integers("w0:6"), reals("size turn sine cosine")
POLAR = [
    Assign((SIZE, TURN), uniform_pair(*WORDS[:4])),
    Assign((SINE, COSINE), direction(TURN)),
    Return((normal_radius(SIZE), SINE, COSINE)),
]
KERNELS = load(
    kernels_source(
        "numba",
        "Tests.",
        Kernel("block", "Philox.", WORDS, [Return(philox(*WORDS))]),
        Kernel("polar", "Polar.", WORDS[:4], POLAR),
    )
)


@pytest.mark.parametrize(
    ("counter_and_key", "expected"),
    [
        ([0] * 6, (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ([0xFFFFFFFF] * 6, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0],
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_known_answers_of_random123(counter_and_key, expected):
    assert KERNELS.block(*counter_and_key) == expected


def test_box_muller_against_numpy():
    for words in [[0] * 4, [2**32 - 1] * 4, *np.random.default_rng(0).integers(2**32, size=(500, 4)).tolist()]:
        size = (words[0] * 2**32 + words[1] + 0.5) / 2**64
        angle = 2 * np.pi * ((words[2] * 2**32 + words[3]) / 2**64 - 0.5)
        expected = np.sqrt(-2 * np.log(size)), np.sin(angle), np.cos(angle)
        np.testing.assert_allclose(KERNELS.polar(*words), expected, rtol=0, atol=1e-14)
    assert KERNELS.polar(0, 0, 0, 0)[0] > 9.4
