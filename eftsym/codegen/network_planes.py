"""The steps that move whole planes, between the slots and the stores."""

from eftsym.codegen import operations as op
from eftsym.codegen.description import Assign, Kernel, Loop, Schedule, Statement, integers, reals
from eftsym.codegen.network_frame import (
    NAME,
    PARAMETERS,
    given,
    lane,
    lanes,
    listed,
    reading,
    row,
    rows,
    table,
    term,
    whole_number,
    writing,
)


def sum_kernel(ntk: bool) -> Kernel:
    """An entry of the list has the target, whether it is kept, and where and how many its (source, weight) are."""
    (target, start, terms, source), (kept, weight) = integers("target start terms source"), reals("kept weight")
    before = op.select(op.less(0.0, kept), writing[target + lane], 0.0)
    each_source: list[Statement] = [
        Assign(source, whole_number(table, start + 2 * term)),
        Assign(weight, table[start + 2 * term + 1]),
        Loop(lane, lanes, Schedule.LANES, [Assign(writing[target + lane], before + weight * reading[source + lane])]),
        Assign(kept, 1.0),
    ]
    body: list[Statement] = [
        Assign(kept, table[listed + 4 * row + 1]),
        *(
            Assign(each, whole_number(table, listed + 4 * row + at))
            for each, at in ((target, 0), (start, 2), (terms, 3))
        ),
        Loop(term, terms, Schedule.SEQUENTIAL, each_source),
    ]
    return Kernel(NAME, "Weighted sums of whole planes.", PARAMETERS, [Loop(row, rows, Schedule.PARALLEL, body)])


def clear_kernel(ntk: bool) -> Kernel:
    (target,) = integers("target")
    zeros = Loop(lane, lanes, Schedule.LANES, [Assign(writing[target + lane], 0.0)])
    planes = Loop(row, rows, Schedule.PARALLEL, [Assign(target, whole_number(table, listed + row)), zeros])
    return Kernel(NAME, "Sets planes to 0.", PARAMETERS, [planes])


def map_kernel(ntk: bool) -> Kernel:
    """The list has a target and a source for each plane. Each tap has a place for every lane, and then a weight."""
    taps, source_half, target_half, start = arguments = integers("taps source_half target_half start")
    (target, source, tap_at, place), (weight,) = integers("target source tap_at place"), reals("weight")
    each_lane = [
        Assign(place, source + whole_number(table, tap_at + lane)),
        Assign(weight, table[tap_at + lanes + lane]),
    ]
    for part in range(1 + ntk):
        total = writing[target + part * target_half + lane]
        each_lane.append(Assign(total, total + weight * reading[place + part * source_half]))
    each_tap: list[Statement] = [
        Assign(tap_at, start + 2 * term * lanes),
        Loop(lane, lanes, Schedule.LANES, [*each_lane]),
    ]
    body: list[Statement] = [
        *(Assign(each, whole_number(table, listed + 2 * row + at)) for at, each in enumerate((target, source))),
        Loop(term, taps, Schedule.SEQUENTIAL, each_tap),
    ]
    loads = (Assign(each, whole_number(table, given + at)) for at, each in enumerate(arguments))
    summary = "Adds a sparse linear map of one plane to another."
    return Kernel(NAME, summary, PARAMETERS, [*loads, Loop(row, rows, Schedule.PARALLEL, body)])
