"""A kernel that sums associated Legendre functions of one order m over their degree.

The function of degree m + k is sin^m θ times the Gegenbauer polynomial G_k of dimension 2m + 2, so its recursion is
that of `symbolic.sphere`, made orthonormal. sin^m θ underflows long before the sum does, so each ring carries its
own binary exponent.
"""

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import Array, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.symbolic.sphere import d, multiplication_step

DEGREES_IN_A_PASS = 8  # Even, so that each has a fixed parity. Together they grow a value by less than 2⁶⁰.

_RESCALING_BITS = 256

m, degree, u, before, value, factor = reals("m degree u before value factor")
i, row = integers("i row")
links = Array("links")


def links_kernel() -> Kernel:
    (up, _), (_, down) = multiplication_step(degree), multiplication_step(degree + 1)
    body: list[Statement] = [Assign(degree, i + 0.0), Assign(links[i + 1], op.sqrt(up * down))]
    return Kernel(
        "fill_links",
        "u p[k] = links[k+1] p[k+1] + links[k] p[k-1], for the orthonormal functions of order m.",
        (m, links),
        [Assign(d, 2.0 * m + 2.0), Assign(links[0], 0.0), Loop(i, links.extent() - 1, Schedule.LANES, body)],
    )


def legendre_kernel() -> Kernel:
    weights, heights, exponents = Array("weights", 2), Array("heights"), Array("exponents")
    state = before, value, *reals("even_cos even_sin odd_cos odd_sin")
    arrays = [Array(f"{symbol}_at") for symbol in state]
    loads: list[Statement] = []
    steps: list[Statement] = []
    for k in range(DEGREES_IN_A_PASS):
        cosine, sine, link, scale = reals(f"cos{k} sin{k} link{k} scale{k}")
        at = DEGREES_IN_A_PASS * row + k
        loads.append(
            Assign((cosine, sine, link, scale), (weights[0, at], weights[1, at], links[at], 1 / links[at + 1]))
        )
        sums = state[4:] if k % 2 else state[2:4]
        steps += [
            Assign(sums, (sums[0] + cosine * value, sums[1] + sine * value)),
            Assign((before, value), (value, scale * (u * value - link * before))),
        ]
    is_large = op.less(2.0**_RESCALING_BITS, op.absolute(value))
    ring: list[Statement] = [
        Assign((u, *state), (heights[i], *(array[i] for array in arrays))),
        *steps,
        Assign(factor, op.select(is_large, 2.0**-_RESCALING_BITS, 1.0)),
        Assign(exponents[i], exponents[i] + op.select(is_large, sympy.Float(_RESCALING_BITS), 0.0)),
        *(Assign(array[i], factor * symbol) for array, symbol in zip(arrays, state, strict=True)),
    ]
    passes = op.truncate(weights.extent(1) * (1.0 / DEGREES_IN_A_PASS))
    return Kernel(
        "add_legendre",
        "Adds weights[:, k] p[k] at each height, even and odd k apart. A ring's values are in units of 2^exponent.",
        (links, weights, heights, exponents, *arrays),
        [Loop(row, passes, Schedule.SEQUENTIAL, [*loads, Loop(i, heights.extent(), Schedule.LANES, ring)])],
    )
