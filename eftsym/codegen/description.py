"""The description of a kernel: typed statements over SymPy expressions, which every printer reads.

A symbol is a double, or a signed 64-bit integer if it was made by `integers`. SymPy may reorder the terms of one
expression, so where the order of rounding matters, each step is a statement of its own.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, TypeAlias

import sympy
from sympy.core.symbol import Str

PACK = 8


def reals(names: str) -> tuple[sympy.Symbol, ...]:
    # Not `real=True`: a double may be infinite or NaN, and SymPy must not simplify as if it could not.
    return sympy.symbols(names, seq=True)


def integers(names: str) -> tuple[sympy.Symbol, ...]:
    return sympy.symbols(names, seq=True, integer=True)


class Named(sympy.Expr):
    """A name applied to operands. SymPy neither evaluates nor reorders it."""

    is_commutative = True

    @property
    def name(self) -> str:
        return self.args[0].name

    @property
    def operands(self) -> tuple[sympy.Expr, ...]:
        return self.args[1:]

    @classmethod
    def of(cls, name: str, *operands: Any) -> sympy.Expr:
        return cls(Str(name), *map(sympy.S, operands))


class Operation(Named):
    """One of the machine operations of `operations`."""


class Element(Named):
    """An element of an `Array` or a `Table`: a load in an expression, a store as the target of `Assign`."""


class Pack(Named):
    """`PACK` consecutive elements of an `Array` as one value, for a loop that keeps a tile in registers."""


class Gather(Named):
    """A pack with one element from each of `PACK` rows of a flattened table. Only the Numba printer has it."""


class Extent(Named):
    """The length of an array along one axis."""


class Call(Named):
    """A call of an `Inline` function."""


@dataclass(frozen=True)
class Array:
    """A parameter that is a row-major array of doubles. Indices are never negative, and arrays never overlap."""

    name: str
    rank: int = 1

    def __getitem__(self, index: Any) -> sympy.Expr:
        return Element.of(self.name, *(index if isinstance(index, tuple) else (index,)))

    def pack(self, *index: Any) -> sympy.Expr:
        return Pack.of(self.name, *index)

    def gather(self, starts: sympy.Expr, column: int) -> sympy.Expr:
        """`starts` is a pack whose bits are the indices at which the rows start. Rows have an even length."""
        return Gather.of(self.name, starts, column)

    def extent(self, axis: int = 0) -> sympy.Expr:
        return Extent.of(self.name, axis)


@dataclass(frozen=True)
class Table(Array):
    """A constant array; `values` is nested `rank` deep."""

    values: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Assign:
    """Sets a symbol, an `Element`, a `Pack`, or one symbol for each result of a `Call`."""

    target: sympy.Expr | tuple[sympy.Symbol, ...]
    value: Any
    note: str = ""


@dataclass(frozen=True)
class Accumulate:
    """Adds to a sum over a loop. The printer may choose any fixed order of addition."""

    total: sympy.Symbol
    term: sympy.Expr


class Schedule(Enum):
    PARALLEL = "parallel"  # Independent, coarse steps: the runtime's threads, or a GPU's blocks.
    LANES = "lane-wise"  # Independent but for `Accumulate`: vector lanes, or a GPU's threads.
    SEQUENTIAL = "sequential"


@dataclass(frozen=True)
class Loop:
    """Runs `body` for `index` from 0 up to, and without, `count`."""

    index: sympy.Symbol
    count: Any
    schedule: Schedule
    body: "list[Statement]"


@dataclass(frozen=True)
class Return:
    value: Any


Statement: TypeAlias = Assign | Accumulate | Loop | Return
Parameter: TypeAlias = sympy.Symbol | Array


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    summary: str
    parameters: tuple[Parameter, ...]
    body: list[Statement]
    tables: tuple[Table, ...] = ()

    @cached_property
    def expressions(self) -> tuple[sympy.Basic, ...]:
        return tuple(map(operand, statements(self.body)))


class Kernel(Function):
    """An entry point, which works on arrays."""


class Inline(Function):
    """A scalar function that is always inlined."""

    def __call__(self, *arguments: Any) -> sympy.Expr:
        return _call(self.name, arguments)


def _call(name: str, arguments: Iterable[Any]) -> sympy.Expr:
    return Call.of(name, *(sympy.Symbol(each.name) if isinstance(each, Array) else each for each in arguments))


def statements(body: Iterable[Statement]) -> Iterator[Statement]:
    """Those inside loops too."""
    for statement in body:
        yield statement
        if isinstance(statement, Loop):
            yield from statements(statement.body)


def operand(statement: Statement) -> sympy.Basic:
    """What a statement reads."""
    if isinstance(statement, Loop):
        return sympy.S(statement.count)
    return sympy.S(statement.term if isinstance(statement, Accumulate) else statement.value)


@dataclass(frozen=True)
class Routine:
    """An inline function of the library. It is built, and its coefficients derived, only when a kernel calls it."""

    build: Callable[[], list[Statement]]
    parameters: tuple[Parameter, ...]
    tables: Callable[[], tuple[Table, ...]]

    def __call__(self, *arguments: Any) -> sympy.Expr:
        return _call(self.build.__name__, arguments)

    @cached_property
    def function(self) -> Inline:
        return Inline(self.build.__name__, self.build.__doc__ or "", self.parameters, self.build(), self.tables())


_LIBRARY: dict[str, Routine] = {}
_BUILDING = threading.Lock()  # Routines share one mpmath context, whose precision changes as it works.


def routine(
    *parameters: Parameter, tables: Callable[[], tuple[Table, ...]] = tuple
) -> Callable[[Callable[[], list[Statement]]], Routine]:
    """Adds the decorated builder to the library, under its own name and docstring."""

    def register(build: Callable[[], list[Statement]]) -> Routine:
        _LIBRARY[build.__name__] = Routine(build, parameters, tables)
        return _LIBRARY[build.__name__]

    return register


def link(*functions: Function) -> list[Function]:
    """The functions and every routine that they need, each after those that it calls."""
    given = {function.name: function for function in functions}
    ordered: dict[str, Function] = {}

    def visit(function: Function) -> None:
        called = {call.name for expression in function.expressions for call in expression.atoms(Call)}
        for name in sorted(called):
            if name not in ordered:
                visit(given[name] if name in given else _LIBRARY[name].function)
        ordered[function.name] = function

    with _BUILDING:
        for function in functions:
            visit(function)
    return list(ordered.values())
