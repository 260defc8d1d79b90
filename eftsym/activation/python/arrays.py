"""An array whose entries are one formula in x. It knows what shares its storage, and which entries it holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy
from sympy.logic.boolalg import Boolean

from eftsym.activation.notation import algebra, functions
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x

DETACHED = sympy.Dummy("x", real=True)
"""The input, where no gradient flows back to it."""
UNSET = sympy.Dummy("unset", real=True)
"""The entries of `empty_like`."""

_MOST_OPERANDS = 64


class NotPythonError(InputError):
    """It means nothing in Python, but may in mathematics: `2(x + 1)`, `xtanh(x)`."""

    def __init__(self, message: str) -> None:
        super().__init__("syntax", message)


@dataclass(frozen=True)
class Chain:
    """A sum or a product that may grow. Multiplied two at a time, SymPy would expand the 2·(1 + x) in 2·(1 + x)·x."""

    fold: Callable[[list[sympy.Basic]], sympy.Basic]
    operands: tuple[sympy.Basic, ...]

    @cached_property
    def value(self) -> sympy.Basic:
        return self.fold(list(self.operands))


@dataclass(frozen=True)
class Layout:
    """The entries of the input where `mask` holds, arranged in `shape`, which is only ever compared."""

    shape: object = "input"
    mask: Boolean = sympy.true


@dataclass(frozen=True, eq=False)
class Unknown:
    """A shape, a device or the like, on which the formula must not depend. A shape remembers its `layout`."""

    what: str
    layout: Layout | None = None


@dataclass(frozen=True)
class Library:
    """A library's module, function or type, by its dotted name."""

    path: tuple[str, ...]


class Coefficients(tuple[object, ...]):
    """An array of unequal numbers. They can be used one by one."""


@dataclass(eq=False)
class Storage:
    """`twins` may or may not be the same memory, for the reason given. Once one is changed, the others are in doubt."""

    content: sympy.Basic | Chain
    dtype: type = float
    twins: dict["Storage", str] = field(default_factory=dict)
    doubt: str = ""


@dataclass(eq=False)
class Array:
    """With no `layout` it is a constant, equal in all channels. An `is_part` one views only some of its storage."""

    storage: Storage
    layout: Layout | None = None
    is_detached: bool = False
    is_part: bool = False

    @property
    def content(self) -> sympy.Basic | Chain:
        if self.storage.doubt:
            raise InputError("ambiguous", f"This value may have been changed in place: {self.storage.doubt}.")
        if self.is_part and varies(settled(self.storage.content)):
            raise InputError("not-elementwise", "These are only some of the entries, picked by their position.")
        return _swapped(settled(self.storage.content), x, DETACHED) if self.is_detached else self.storage.content

    def write(self, value: sympy.Basic) -> None:
        if self.is_part:
            raise InputError("not-elementwise", "Only some channels are changed here, so they would differ.")
        value = converted(value, self.storage.dtype)
        self.storage.content = self._behind_autograd(value) if self.is_detached else value
        for twin, reason in self.storage.twins.items():
            twin.doubt = reason

    def set_data(self, data: "Array") -> None:
        """`x.data = data` gives x other memory, which may be that of `data`."""
        if data.storage is not self.storage:
            value = self._behind_autograd(value_of(data))
            self.storage = data.copy_or_view("`.data =` shares memory, so assign a clone").storage
            self.storage.content = value

    def _behind_autograd(self, value: sympy.Basic) -> sympy.Basic:
        """The new value with the old gradient."""
        old = settled(self.storage.content)
        if not (isinstance(old, sympy.Expr) and isinstance(value, sympy.Expr)):
            return value
        return algebra.add(old, _swapped(value, x, DETACHED), -_swapped(old, x, DETACHED))

    def copy(self) -> "Array":
        return Array(Storage(self.content, self.storage.dtype), self.layout)

    def view(self, layout: Layout | None) -> "Array":
        return replace(self, layout=layout)

    def copy_or_view(self, reason: str) -> "Array":
        twin = self.copy()
        for storage in (self.storage, *self.storage.twins):
            storage.twins[twin.storage] = twin.storage.twins[storage] = reason
        return twin


def as_array(operand: object) -> Array:
    """A list of equal numbers counts as one of them."""
    if isinstance(operand, Array):
        return operand
    if isinstance(operand, list | tuple) and operand:
        if not is_uniform(operand):
            raise InputError("not-elementwise", "A parameter differs between channels; give one channel's value.")
        return as_array(operand[0]).copy()
    return Array(Storage(value_of(operand), dtype_of(operand)))


def is_uniform(items: Iterable[object]) -> bool:
    return len({tuple(item) if isinstance(item, Coefficients) else value_of(item) for item in items}) == 1


def settled(content: sympy.Basic | Chain) -> sympy.Basic:
    return content.value if isinstance(content, Chain) else content


def value_of(operand: object) -> sympy.Basic:
    """The number or the condition that `operand` holds."""
    if isinstance(operand, Array):
        return settled(operand.content)
    if isinstance(operand, Chain | sympy.Basic):
        return settled(operand)
    if isinstance(operand, bool):
        return sympy.true if operand else sympy.false
    if isinstance(operand, int):
        return algebra.checked(sympy.Integer(operand))
    if isinstance(operand, list | tuple) and operand:
        return value_of(as_array(operand))
    if isinstance(operand, Unknown):
        raise depends_on(operand)
    if isinstance(operand, Library):
        raise NotPythonError(f"{'.'.join(operand.path)} is used as a number.")
    raise InputError("not-a-number", f"Expected a number or an array; got {describe(operand)}.")


def number_of(operand: object) -> sympy.Expr:
    return functions.as_number(value_of(operand))


def describe(operand: object) -> str:
    if operand is None:
        return "None"
    return "a function" if callable(operand) else f"a {type(operand).__name__.lower()}"


def depends_on(unknown: Unknown) -> InputError:
    return InputError("not-elementwise", f"The result depends on {unknown.what}, not on one number alone.")


def dtype_of(operand: object) -> type:
    if isinstance(operand, Array):
        return operand.storage.dtype
    if isinstance(operand, bool) or functions.is_condition(operand):
        return bool
    return int if isinstance(operand, int) else float


def converted(value: sympy.Basic, dtype: type) -> sympy.Basic:
    """A mask stays a condition in every type, so that it can still switch a product off."""
    if dtype is bool:
        return functions.as_condition(value)
    if dtype is float or not isinstance(value, sympy.Expr) or value.is_integer:
        return value
    whole_part = algebra.apply(sympy.floor, algebra.apply(sympy.Abs, value))
    return algebra.multiply(algebra.apply(sympy.sign, value), whole_part)


def chained(fold: Callable[[list[sympy.Basic]], sympy.Basic], operand: object) -> tuple[sympy.Basic, ...]:
    """What `operand` brings to a sum or a product."""
    content = operand.content if isinstance(operand, Array) else operand
    if isinstance(content, Chain) and content.fold is fold and len(content.operands) < _MOST_OPERANDS:
        return content.operands
    return (value_of(operand),)


def arrays_in(operands: Iterable[object]) -> list[Array]:
    found = []
    for operand in operands:
        if isinstance(operand, Array):
            found.append(operand)
        elif isinstance(operand, list | tuple):
            found += arrays_in(operand)
    return found


def common_layout(operands: Iterable[object]) -> Layout | None:
    layouts = {array.layout for array in arrays_in(operands)} - {None}
    if len(layouts) > 1:
        raise InputError("not-elementwise", "These arrays have different masks or shapes, so their entries differ.")
    return next(iter(layouts), None)


def result(content: sympy.Basic | Chain, dtype: type, operands: Iterable[object]) -> object:
    """A new array, or a plain Python value where no operand is an array."""
    if arrays := arrays_in(operands):
        return Array(Storage(content, dtype), common_layout(arrays))
    if dtype is float:
        return content
    value = settled(content)
    return int(value) if value.is_Integer else bool(value) if value in (sympy.true, sympy.false) else value


def varies(value: sympy.Basic) -> bool:
    return bool(value.has(x, DETACHED))


def attached(value: sympy.Basic) -> sympy.Basic:
    return _swapped(value, DETACHED, x)


def _swapped(value: sympy.Basic, old: sympy.Symbol, new: sympy.Symbol) -> sympy.Basic:
    return algebra.rebuild(value, {old: new}.get) if value.has(old) else value
