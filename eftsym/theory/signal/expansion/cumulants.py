"""The cumulants of the sample variance K̂, as series in 1/n."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import arb
from sympy import Expr

from eftsym.activation.activation import Activation
from eftsym.certify.balls import precision
from eftsym.numerics.wide import INFINITY
from eftsym.symbolic.rules import C_W
from eftsym.symbolic.width.kernel import coefficient, cumulant_recursion
from eftsym.symbolic.width.total_cumulance import coefficients
from eftsym.theory.signal.expansion.walk import Failure, walk
from eftsym.theory.signal.propagation import BITS, Flow, wide_constant


class Cumulants(NamedTuple):
    """`columns` has, at (k, j), the coefficient of 1/n^j in the k-th cumulant, for each layer from 0."""

    columns: dict[tuple[int, int], list[arb]]
    failures: list[Failure]


def cumulants(activation: Activation, cw: Sequence[Expr], found: Flow, order: int) -> Cumulants:
    """Along the variances of `found`. Where a cumulant of σ² diverges, so does K̂'s, and what follows is undefined."""
    with precision(BITS):
        walked = walk(activation, cumulant_recursion(order), found, {C_W: [wide_constant(each) for each in cw]}, {})
    keys = [(each.cumulant[0], each.power) for each in coefficients(1, order)]
    columns = {key: walked.columns[coefficient(*key)] for key in keys}
    for failure in walked.failures:
        k, after = failure.average.squares, failure.layer + 1
        if failure.diverges and (leading := columns.get((k, k - 1))) and leading[after].is_nan():
            leading[after] = INFINITY
    return Cumulants(columns, walked.failures)
