"""Decides how the loops of a kernel are laid over a GPU's threads.

Where lanes never exchange values, each thread takes one lane through every loop, and what it carries stays in
registers. Otherwise a block takes a parallel step, and its threads share out each lane-wise loop.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy

from eftsym.codegen.description import (
    PACK,
    Accumulate,
    Array,
    Assign,
    Element,
    Extent,
    Function,
    Kernel,
    Loop,
    Pack,
    Return,
    Schedule,
    Statement,
    integers,
    operand,
    statements,
)

THREADS = 128


def targets(statement: Statement) -> tuple[sympy.Expr, ...]:
    match statement:
        case Assign(target):
            return target if isinstance(target, tuple) else (target,)
        case Accumulate(target) | Loop(target):
            return (target,)
    return ()


def assigned(body: Iterable[Statement]) -> list[sympy.Expr]:
    return list(dict.fromkeys(target for statement in statements(body) for target in targets(statement)))


def loads(body: Iterable[Statement]) -> list[sympy.Expr]:
    return list(sympy.ordered({load for each in statements(body) for load in operand(each).atoms(Element, Pack)}))


def stores(body: Iterable[Statement]) -> list[sympy.Expr]:
    return [target for target in assigned(body) if not target.is_Symbol]


def written_arrays(function: Function) -> set[str]:
    return {store.name for store in stores(function.body)}


def _loops(body: Iterable[Statement], schedule: Schedule) -> list[Loop]:
    return [each for each in statements(body) if isinstance(each, Loop) and each.schedule is schedule]


def _outside_lanes(body: Iterable[Statement]) -> Iterator[Statement]:
    for statement in body:
        if not isinstance(statement, Loop):
            yield statement
        elif statement.schedule is not Schedule.LANES:
            yield from _outside_lanes(statement.body)


@dataclass(frozen=True)
class Layout:
    kernel: Kernel

    @cached_property
    def counter(self) -> sympy.Symbol | None:
        """What the kernel returns. It counts, so threads may add to it in any order."""
        last = self.kernel.body[-1]
        return last.value if isinstance(last, Return) else None

    @cached_property
    def has_packs(self) -> bool:
        return any(isinstance(store, Pack) for store in stores(self.kernel.body))

    @cached_property
    def across(self) -> Loop | None:
        """The loop with a thread for each step, or None if a block's threads must work together."""
        body = self.kernel.body
        lanes = _loops(body, Schedule.LANES)
        if not lanes:  # With packs, a thread takes one of their doubles.
            return next(iter(_loops(body, Schedule.PARALLEL)), None)
        first, written = lanes[0], written_arrays(self.kernel)
        carried = written & {load.name for load in loads(body)}
        offsets = {place.operands[-1] - first.index for place in loads(body) + stores(body) if place.name in carried}
        is_separate = (
            all((each.index, each.count) == (first.index, first.count) for each in lanes)
            and operand(first).free_symbols <= set(self.kernel.parameters)
            and offsets <= {sympy.S.Zero, first.count}
            and not stores(_outside_lanes(body))
            and all(each.total == self.counter for each in statements(body) if isinstance(each, Accumulate))
        )
        return first if is_separate else None

    @cached_property
    def down(self) -> Loop | None:
        """The loop whose steps are rows of blocks."""
        return next((loop for loop in _loops(self.kernel.body, Schedule.PARALLEL) if loop is not self.across), None)

    @property
    def shape(self) -> tuple[Any, Any]:
        """The threads that a row needs, and the rows."""
        threads = self.across.count * (PACK if self.has_packs else 1) if self.across else THREADS
        return threads, self.down.count if self.down else 1

    def is_dissolved(self, loop: Loop) -> bool:
        return self.across is not None and (loop is self.across or loop.schedule is Schedule.LANES)

    @cached_property
    def registers(self) -> list[sympy.Expr]:
        """Elements that one thread owns from start to end. Each is loaded once and stored once."""
        if self.across is None or self.has_packs:
            return []
        fixed = {self.across.index, *([self.down.index] if self.down else []), *self.kernel.parameters}
        read, written = loads(self.kernel.body), stores(self.kernel.body)
        moving = {place.name for place in read + written if not place.free_symbols <= fixed}
        return [place for place in written if place.name not in moving and place in read]

    @cached_property
    def _varying(self) -> set[sympy.Basic]:
        """The symbols that differ between the threads of a block."""
        found: set[sympy.Basic] = {self.across.index} if self.across else set()
        size = 0
        while size != len(found):
            size = len(found)
            for statement in statements(self.kernel.body):
                if operand(statement).free_symbols & found:
                    found.update(target for target in assigned([statement]) if target.is_Symbol)
        return found

    def row_factors(self, loop: Loop) -> list[sympy.Expr]:
        """The loads of a sequential loop that a whole block has in common, and so reads through shared memory."""
        if self.across is None or loop.schedule is not Schedule.SEQUENTIAL or loop.index in self._varying:
            return []
        unsettled, written = self._varying | set(assigned(loop.body)), written_arrays(self.kernel)
        return [
            load
            for load in loads(loop.body)
            if isinstance(load, Element)
            and load.has(loop.index)
            and load.name not in written
            and not load.free_symbols & unsettled
        ]


def batched(kernel: Kernel, *names: str) -> Kernel:
    """The kernel for many independent jobs at once: each named array gains a first axis, with a row for each job."""
    (job,) = integers("job")

    def lift(node: sympy.Expr) -> sympy.Expr:
        operands = (node.operands[0] + 1,) if isinstance(node, Extent) else (job, *node.operands)
        return node.func(node.args[0], *operands)

    def lifted(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(lifted, value))
        return sympy.S(value).replace(lambda node: isinstance(node, Element | Extent) and node.name in names, lift)

    def rewritten(statement: Statement) -> Statement:
        match statement:
            case Loop(_, count, _, body):
                return replace(statement, count=lifted(count), body=list(map(rewritten, body)))
            case Accumulate(total, term):
                return Accumulate(total, lifted(term))
            case Assign(target, value, note):
                return Assign(lifted(target), lifted(value), note)
        raise ValueError("a kernel that returns a value cannot be batched")

    parameters = tuple(
        Array(each.name, each.rank + 1) if isinstance(each, Array) and each.name in names else each
        for each in kernel.parameters
    )
    jobs = Loop(job, Array(names[0]).extent(), Schedule.PARALLEL, list(map(rewritten, kernel.body)))
    return Kernel(kernel.name, kernel.summary, parameters, [jobs])
