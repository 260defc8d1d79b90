"""The steps that sum inside each pair: over the inputs' channels, and over Mehler's series."""

import sympy

from eftsym.codegen import operations as op
from eftsym.codegen.description import PACK, Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.gram_series import in_packs
from eftsym.codegen.network_cells import rounding
from eftsym.codegen.network_frame import (
    NAME,
    PARAMETERS,
    RUN,
    arguments_of,
    constants_at,
    half,
    lane,
    lanes,
    left,
    left_at,
    left_size,
    over_runs,
    reading,
    right,
    right_at,
    run,
    strip,
    term,
    whole_number,
    width,
    writing,
)
from eftsym.network.layers import act
from eftsym.symbolic.nodes import PRODUCT, SLOPES, node_rule, numbered

LENGTH_LEVELS = 64
"""A series has a length for each of so many ranges of u²."""


def _in_strips(summary: str, places: tuple[sympy.Symbol, ...], size: int, *body: Statement) -> Kernel:
    """For a loop inside a pair, whose sums stay in registers for `size` lanes. Past the edge, features are 0."""
    shifted = (Assign(each, each + size * strip) for each in (run, right_at))
    strips = Loop(strip, op.shift_right(lanes, size.bit_length() - 1), Schedule.PARALLEL, [over_runs(*shifted, *body)])
    return Kernel(NAME, summary, PARAMETERS, [*arguments_of(places), strips])


def _both(at: sympy.Expr, pack: int) -> tuple[sympy.Expr, sympy.Expr]:
    """A feature of the two sides."""
    return op.spread(left[left_at + at]), right.pack(right_at + at * width + PACK * pack)


def products_kernel(ntk: bool, size: int = RUN) -> Kernel:
    (target,), totals, (part,) = integers("target"), reals(f"total0:{size // PACK}"), reals("part")
    each_channel: list[Statement] = []
    ending: list[Statement] = []
    for pack, total in enumerate(totals):
        each_channel += [
            Assign(part, op.pack_difference(*_both(term + 1, pack))),
            Assign(total, in_packs(total + part**2)),
        ]
        place = target + run + PACK * pack
        ending.append(
            Assign(writing.pack(place), op.pack_product(op.pack_product(*_both(0, pack)), in_packs(1 - total / 2)))
        )
        ending += [Assign(writing.pack(place + half), op.spread(0.0))] * ntk
    summary = (
        "The inputs' K, from their deviations and the distance of their unit vectors, which is 0 if they are equal."
    )
    channels = Loop(term, left_size - 1, Schedule.SEQUENTIAL, each_channel)
    return _in_strips(summary, (target,), size, *(Assign(each, op.spread(0.0)) for each in totals), channels, *ending)


def series_kernel(ntk: bool, size: int = RUN) -> Kernel:
    """E σσ = m m′ + K (g₁g₁′ + uᵃ Σ g g′ (uᵇ)ⁿ), with g_k = h_k/√q. A parity of σ, or of σ′ − ½, leaves terms out.

    The features are the two of every cell, m, g₁ and the other g. The constants are `rounding`, a, b and the lengths.
    """
    (source, target), (a, b, largest, first, second) = integers("source target"), reals("a b largest first second")
    (count_,), rule, packs = integers("count"), node_rule(act(), (True,)), range(size // PACK)
    start: list[Statement] = [Assign(each, left[constants_at + at]) for at, each in enumerate((rounding, a, b))]
    start.append(Assign(largest, op.spread(0.0)))
    horner: list[Statement] = [Assign(term, count_ + 3 - lane)]
    ending: list[Statement] = []
    for pack in packs:
        covariance, u, w, total, slope = reals(
            " ".join(f"{each}{pack}" for each in ("cov", "u", "w", "total", "slope"))
        )
        place, square = run + PACK * pack, op.pack_product(u, u)
        start += [
            Assign(covariance, reading.pack(source + place)),
            Assign(u, op.pack_product(covariance, op.pack_product(*_both(0, pack)))),
            Assign(w, square),
            Assign(largest, op.pack_if_less(largest, w, w, largest)),
            Assign(w, op.pack_if_less(op.spread(b), op.spread(2.0), u, w)),
            *(Assign(each, op.spread(0.0)) for each in (total, slope)),
        ]
        horner += [Assign(slope, in_packs(slope * w + total))] * ntk
        horner.append(Assign(total, op.pack_fma(total, w, op.pack_product(*_both(term, pack)))))
        means, linear, roots, v = reals("means linear roots v")
        ending += [
            *(Assign(each, op.pack_product(*_both(at, pack))) for at, each in enumerate((roots, means, linear), 1)),
            Assign(v, op.pack_if_less(op.spread(a), op.spread(2.0), u, square)),
            Assign(PRODUCT, in_packs(means + covariance * (linear + v * total))),
            *map(Assign, (first, second), _both(0, pack)),
            Assign(second, in_packs(first - second)),
            Assign(second, op.pack_if_less(second, op.spread(0.0), in_packs(-second), second)),
            Assign(second, in_packs((1 - u) * first + second)),
            Assign(PRODUCT, op.pack_if_less(second, in_packs(rounding * first, [rounding]), roots, PRODUCT)),
            Assign(writing.pack(target + place), in_packs(rule.covariance)),
        ]
        if ntk:
            tangent = rule.ntk.xreplace({numbered("T", 1)[0]: reading.pack(source + half + place)})
            ending += [
                Assign(SLOPES, in_packs(linear + v * (total + a * total + b * w * slope), [a, b])),
                Assign(writing.pack(target + half + place), in_packs(tangent)),
            ]
    level = op.truncate(
        LENGTH_LEVELS * op.select(op.less(op.pack_largest(largest), 1.0), op.pack_largest(largest), 1.0)
    )
    terms = (
        Assign(count_, whole_number(left, constants_at + 3 + level)),
        Loop(lane, count_, Schedule.SEQUENTIAL, horner),
    )
    return _in_strips("An activation, by Mehler's series.", (source, target), size, *start, *terms, *ending)
