"""Prints a description as CUDA, inside a Python module whose functions launch it as the Numba ones are called."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import numpy as np
import sympy

from eftsym.codegen import cuda_layout
from eftsym.codegen.cuda_expressions import CudaExpressions, extents, spelt, type_of
from eftsym.codegen.cuda_layout import THREADS, Layout, assigned, written_arrays
from eftsym.codegen.description import (
    PACK,
    Accumulate,
    Array,
    Assign,
    Call,
    Function,
    Kernel,
    Loop,
    Return,
    Schedule,
    Statement,
    Table,
    link,
    statements,
)
from eftsym.codegen.numba_printer import python_text
from eftsym.codegen.templates import WIDTH, render, wrapped

_INDENT = "    "
_BARRIER = "__syncthreads();"
_UNSHARED = "double *__restrict__ "


def cupy_definitions(*functions: Function) -> str:
    """`SOURCE`, and a Python function for each kernel."""
    launchers = [_launcher(function) for function in functions if isinstance(function, Kernel)]
    return render("launch.py.jinja", source=cuda_text(*functions), threads=THREADS, launchers=launchers).strip()


def cuda_text(*functions: Function) -> str:
    """One translation unit with no includes, as NVRTC needs."""
    linked = {function.name: function for function in link(*functions)}
    tables = {table.name: table for function in linked.values() for table in function.tables}
    printers = ((_Kernel if isinstance(each, Kernel) else _Inline)(each, linked) for each in linked.values())
    definitions = "\n\n".join([*map(_table, tables.values()), *("\n".join(each.lines()) for each in printers)])
    return render("primitives.cu.jinja", threads=THREADS, definitions=definitions)


def _launcher(kernel: Kernel) -> dict[str, object]:
    layout, written = Layout(kernel), written_arrays(kernel)

    def argument(parameter: sympy.Symbol | Array) -> str:
        if isinstance(parameter, Array):
            return f"{'Written' if parameter.name in written else 'Read'}({parameter.name}, {parameter.rank})"
        return f"np.{'int64' if parameter.is_integer else 'float64'}({parameter.name})"

    return {
        "kernel": kernel,
        "parameters": [parameter.name for parameter in kernel.parameters],
        "shape": python_text(layout.shape),
        "arguments": list(map(argument, kernel.parameters)),
        "counts": layout.counter is not None,
    }


def _table(table: Table) -> str:
    values = np.array(table.values, dtype=np.float64)
    sizes = [f"constexpr Word {name} = {size};" for name, size in zip(extents(table), values.shape, strict=True)]
    numbers = wrapped(", ".join(map(repr, values.ravel().tolist())))
    opening = [*sizes[1:], f"__device__ const double {table.name}[] = {{"]
    return "\n".join([*opening, *_indented(numbers), "};"])


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line for line in lines]


def _block(opening: str, lines: Iterable[str]) -> list[str]:
    kept = (line for before, line in pairwise(["", *lines]) if not before == line == _BARRIER)
    return [f"{opening} {{".lstrip(), *_indented(kept), "}"]


class _Inline:
    _written_pointer = _UNSHARED

    def __init__(self, function: Function, functions: Mapping[str, Function]) -> None:
        self.function, self.places = function, dict[sympy.Expr, str]()
        self.text = CudaExpressions(functions, self.places)

    def lines(self) -> list[str]:
        last = self.function.body[-1]
        assert isinstance(last, Return)
        several = last.value if isinstance(last.value, tuple) else ()
        results = [f"{type_of(value)} &result{k}_" for k, value in enumerate(several)]
        opening = f"INLINE {'void' if several else type_of(last.value)}"
        return self._definition(opening, results, self._body(self.function.body))

    def _definition(self, opening: str, extra: list[str], body: Iterable[str]) -> list[str]:
        written, parameters = written_arrays(self.function), []
        for each in self.function.parameters:
            if isinstance(each, Array):
                pointer = (self._written_pointer if each.name in written else f"const {_UNSHARED}") + spelt(each.name)
                parameters.append(", ".join([pointer, *(f"Word {name}" for name in extents(each))]))
            else:
                parameters.append(f"{type_of(each)} {spelt(each.name)}")
        signature = f"{opening} {spelt(self.function.name)}({', '.join(parameters + extra)})"
        if len(signature) > WIDTH:
            listed = ",\n".join(_indented(parameters + extra))
            signature = f"{opening} {spelt(self.function.name)}(\n{listed}\n)"
        return [f"// {self.function.summary}", *_block(signature, [*self._declarations(), *body])]

    def _declarations(self) -> Iterator[str]:
        local = [
            each for each in assigned(self.function.body) if each.is_Symbol and each not in self.function.parameters
        ]
        for kind in ("double", "Word"):
            if names := [self.text(each) for each in local if type_of(each) == kind]:
                first, *rest = wrapped(f"{kind} {', '.join(names)};")
                yield from [first, *_indented(rest)]

    def _body(self, body: Iterable[Statement]) -> Iterator[str]:
        for statement in body:
            match statement:
                case Assign(_, value, note):
                    yield from [f"// {note}"] * bool(note)
                    yield from self._assign(cuda_layout.targets(statement), value)
                case Accumulate(total, term):
                    yield from self._accumulate(total, term)
                case Loop():
                    yield from self._loop(statement)
                case Return(value):
                    yield from self._return(value)

    def _assign(self, targets: tuple[sympy.Expr, ...], value: object) -> list[str]:
        if isinstance(value, Call) and len(targets) > 1:
            return [f"{spelt(value.name)}({', '.join([*self.text.arguments(value), *map(self.text, targets)])});"]
        values = [sympy.S(each) for each in (value if isinstance(value, tuple) else (value,))]
        pairs = list(zip(targets, values, strict=True))
        if not any(later.has(target) for k, target in enumerate(targets) for later in values[k + 1 :]):
            return [line for target, each in pairs for line in self._set(target, self.text(each))]
        held = [f"const {type_of(target)} next{k}_ = {self.text(each)};" for k, (target, each) in enumerate(pairs)]
        return _block("", held + [line for k, target in enumerate(targets) for line in self._set(target, f"next{k}_")])

    def _set(self, target: sympy.Expr, value: str) -> list[str]:
        return [f"{self.text(target)} = {value};"]

    def _accumulate(self, total: sympy.Symbol, term: sympy.Expr) -> list[str]:
        return [f"{self.text(total)} += {self.text(term)};"]

    def _for(self, loop: Loop, start: str = "0", step: str = "1") -> str:
        index = self.text(loop.index)
        return f"for ({index} = {start}; {index} < {self.text(loop.count)}; {index} += {step})"

    def _loop(self, loop: Loop) -> list[str]:
        return _block(self._for(loop), self._body(loop.body))

    def _return(self, value: object) -> list[str]:
        if isinstance(value, tuple):
            return [f"result{k}_ = {self.text(each)};" for k, each in enumerate(value)]
        return [f"return {self.text(value)};"]


class _Kernel(_Inline):
    def __init__(self, function: Function, functions: Mapping[str, Function]) -> None:
        super().__init__(function, functions)
        assert isinstance(function, Kernel)
        self.layout, self.in_lanes = Layout(function), False
        loops = (each for each in statements(function.body) if isinstance(each, Loop))
        self.has_spare_threads = any(map(self.layout.row_factors, loops))
        if self.layout.across is None:  # With __restrict__, a value that another thread wrote could be missed.
            self._written_pointer = "double *"

    def lines(self) -> list[str]:
        body = self._body(self.function.body) if self.layout.down else self._in_registers(self.function.body)
        extra = ["double *count_"] * (self.layout.counter is not None)
        return self._definition("KERNEL", extra, [*self._own_lane(), *body])

    def _own_lane(self) -> Iterator[str]:
        if (across := self.layout.across) is None:
            return
        threads = self.text(self.layout.shape[0])
        yield "Word thread_ = Word(blockIdx.x)*THREADS + threadIdx.x;"
        if self.has_spare_threads:
            yield f"const bool active_ = thread_ < {threads};"
            yield "if (!active_) thread_ = 0;  // A spare thread stays for the barriers, and stores nothing."
        else:
            yield f"if (thread_ >= {threads}) return;"
        yield from [f"const Word pack_lane_ = thread_ % {PACK};"] * self.layout.has_packs
        yield f"{self.text(across.index)} = thread_{f' / {PACK}' * self.layout.has_packs};"

    def _in_registers(self, body: list[Statement]) -> list[str]:
        names = {place: f"{place.name}_held{k}_" for k, place in enumerate(self.layout.registers)}
        lines = [f"double {name} = {self.text(place)};" for place, name in names.items()]
        self.places.update(names)
        lines += self._body(body)
        self.places.clear()
        return lines + [line for place, name in names.items() for line in self._set(place, name)]

    @property
    def _in_unison(self) -> bool:
        """Whether every thread of the block is running the same statement on the same values."""
        return self.layout.across is None and not self.in_lanes

    @property
    def _guard(self) -> str:
        return "if (threadIdx.x == 0) " if self._in_unison else "if (active_) " * self.has_spare_threads

    def _set(self, target: sympy.Expr, value: str) -> list[str]:
        (line,) = super()._set(target, value)
        if target.is_Symbol or target in self.places:
            return [line]
        is_read = target.name in {load.name for load in cuda_layout.loads(self.function.body)}
        return [_BARRIER, self._guard + line, _BARRIER] if self._in_unison and is_read else [self._guard + line]

    def _accumulate(self, total: sympy.Symbol, term: sympy.Expr) -> list[str]:
        return [f"{total}_part_ += {self.text(term)};"] if self.in_lanes else super()._accumulate(total, term)

    def _return(self, value: object) -> list[str]:
        return [f"{self._guard}tally_(count_, {self.text(value)});"]

    def _loop(self, loop: Loop) -> list[str]:
        if self.layout.is_dissolved(loop):
            return list(self._body(loop.body))
        if loop is self.layout.down:
            return _block(self._for(loop, "blockIdx.y", "gridDim.y"), self._in_registers(loop.body))
        if loop.schedule is Schedule.LANES:
            return self._shared_out(loop)
        factors = self.layout.row_factors(loop)
        return self._through_shared_memory(loop, factors) if factors else super()._loop(loop)

    def _shared_out(self, loop: Loop) -> list[str]:
        sums = (each.total for each in statements(loop.body) if isinstance(each, Accumulate))
        totals = list(dict.fromkeys(sums))
        self.in_lanes = True
        steps = _block(self._for(loop, "threadIdx.x", "THREADS"), self._body(loop.body))
        self.in_lanes = False
        parts = [f"double {total}_part_ = 0.0;" for total in totals]
        added = [f"{self.text(total)} += block_sum_({total}_part_);" for total in totals]
        return [_BARRIER, *(_block("", parts + steps + added) if totals else [*steps, _BARRIER])]

    def _through_shared_memory(self, loop: Loop, factors: list[sympy.Expr]) -> list[str]:
        """Each thread fetches the factors of one step; then all of them run those steps."""
        index, count = self.text(loop.index), self.text(loop.count)
        fetched = [f"{index}_factors_[{k}][threadIdx.x] = {self.text(load)};" for k, load in enumerate(factors)]
        self.places.update({load: f"{index}_factors_[{k}][{index} - {index}_from_]" for k, load in enumerate(factors)})
        steps = f"for ({index} = {index}_from_; {index} < {count} && {index} < {index}_from_ + THREADS; {index} += 1)"
        stretch = [
            f"__shared__ double {index}_factors_[{len(factors)}][THREADS];",
            f"{index} = {index}_from_ + threadIdx.x;",
            *_block(f"if ({index} < {count})", fetched),
            _BARRIER,
            *_block(steps, self._body(loop.body)),
            _BARRIER,
        ]
        for load in factors:
            del self.places[load]
        return _block(f"for (Word {index}_from_ = 0; {index}_from_ < {count}; {index}_from_ += THREADS)", stretch)
