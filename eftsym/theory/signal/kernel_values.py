"""κ_L and the NTK at many correlations: the choice among a closed form, quadrature and a table, and its error."""

from collections.abc import Callable
from functools import lru_cache, partial
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import sympy
from flint import arb

from eftsym.activation.activation import Activation
from eftsym.core import limits
from eftsym.core.errors import UndecidedError
from eftsym.core.progress import tracked
from eftsym.core.scalar import Kind
from eftsym.network.model import Model
from eftsym.numerics.arithmetic import Arithmetic, Array
from eftsym.numerics.ball_arrays import largest_error, number_array
from eftsym.numerics.wide import Correlation
from eftsym.runtime import backends
from eftsym.theory.signal.closed_kernel import certified_values
from eftsym.theory.signal.correlation.graph_kernel import graph_kernel
from eftsym.theory.signal.depth_kernel import (
    DepthKernel,
    KernelValue,
    arithmetic_for,
    binary_correlation,
    exact_correlation,
)

if TYPE_CHECKING:
    from eftsym.theory.signal.kernel_table import KernelTable

_STEPS_WORTH_A_TABLE = 100_000

Errors = tuple[float | str, float | str, float | str | None]
"""The largest of each array: absolute in κ, and relative in 1 − κ and in max(1, |NTK|)."""


class KernelValues(NamedTuple):
    kappa: Array
    gap: Array
    ntk: Array | None
    method: str
    kind: Kind
    errors: Errors


def at_exact_points(
    activation: Activation, bias: sympy.Expr, depth: int, points: list[sympy.Expr], ntk: bool, digits: int
) -> KernelValues:
    if digits > limits.DOUBLE_DIGITS and (values := certified_values(activation, bias, depth, points, ntk, digits)):
        return _gathered(values, ntk, digits, "a closed form in ball arithmetic", "certified")
    network = DepthKernel(activation, bias, _quadrature_in(digits, depth))
    values = [network.value(exact_correlation(u, network.bits), depth) for u in tracked("Iterating", points)]
    return _gathered(values, ntk, digits, "quadrature", "estimated")


def of_model(
    model: Model, points: list[sympy.Expr] | Array, ntk: bool, digits: int, threads: int | None
) -> KernelValues:
    """For a network without positions, whose depth is known."""
    depth = model.network.depth
    kernel = graph_kernel(model, _quadrature_in(digits, depth))
    if isinstance(points, list):
        values = [kernel.value(exact_correlation(u, kernel.bits), ntk) for u in tracked("Iterating", points)]
        return _gathered(values, ntk, digits, "quadrature", "estimated")
    return _on_array(
        lambda: _tables().graph_table(model), partial(kernel.value, ntk=ntk), len(kernel.steps), points, ntk, threads
    )


def _quadrature_in(digits: int, depth: int) -> Arithmetic:
    if digits > limits.QUADRATURE_DIGITS:
        raise UndecidedError(
            "digits",
            f"no rule gives this kernel in closed form, and quadrature stops at {limits.QUADRATURE_DIGITS} digits",
        )
    return arithmetic_for(digits, depth)


def on_array(
    activation: Activation, bias: sympy.Expr, depth: int, points: Array, ntk: bool, threads: int | None
) -> KernelValues:
    value = partial(DepthKernel(activation, bias).value, depth=depth)
    return _on_array(lambda: _tables().kernel_table(activation, bias, depth), value, depth, points, ntk, threads)


def _tables() -> ModuleType:
    from eftsym.theory.signal import kernel_table  # Loads the code generator.

    return kernel_table


def _on_array(
    tabulate: Callable[[], "KernelTable"],
    value: Callable[[Correlation], KernelValue],
    depth: int,
    points: Array,
    ntk: bool,
    threads: int | None,
) -> KernelValues:
    worth_a_table = points.size * max(depth, 20) > _STEPS_WORTH_A_TABLE and points.size > 100
    if worth_a_table or backends.wanted() == "cupy":
        table = tabulate()
        if not ntk or table.holds_ntk:
            kappa, gap = table.kappa(points, threads)
            tangents = table.ntk(points, threads) if ntk else None
            return KernelValues(kappa, gap, tangents, "a compiled table", "estimated", _table_errors(table, ntk))
    starts = [binary_correlation(limits.correlation(u)) for u in backends.on_host(points).flat]
    values = [value(start) for start in tracked("Iterating", starts)]
    found = _gathered(values, ntk, limits.DOUBLE_DIGITS, "quadrature", "estimated")
    return found._replace(kappa=found.kappa.astype(float), gap=found.gap.astype(float))


@lru_cache(maxsize=32)
def _table_errors(table: "KernelTable", ntk: bool) -> Errors:
    with backends.chosen("numba"):
        return _errors(table.probes(ntk), ntk, limits.DOUBLE_DIGITS)


def _gathered(values: list[KernelValue], ntk: bool, digits: int, method: str, kind: Kind) -> KernelValues:
    kappa, gap, tangents = (number_array([value[part] for value in values], digits) for part in range(3))
    return KernelValues(kappa, gap, tangents if ntk else None, method, kind, _errors(values, ntk, digits))


def _errors(values: list[KernelValue], ntk: bool, digits: int) -> Errors:
    largest = partial(largest_error, digits=digits)
    return (
        largest([value.kappa.rad() for value in values]),
        largest([(value.gap.rad() / abs(value.gap.mid())).min(arb(1)) for value in values]),
        largest([value.ntk.rad() / abs(value.ntk.mid()).max(arb(1)) for value in values]) if ntk else None,
    )
