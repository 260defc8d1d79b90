"""The functions, classes and objects that a text defines, and the frames that hold its names."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from eftsym.core.errors import InputError

ENTRY_METHODS = ("__call__", "forward", "call")


@dataclass(eq=False)
class Frame:
    """A name holds an InputError where its definition was not understood, which matters only if it is used."""

    outer: "Frame | None" = None
    names: dict[str, object] = field(default_factory=dict)

    def holder(self, name: str) -> "Frame | None":
        return self if name in self.names else self.outer.holder(name) if self.outer else None

    def visible(self) -> dict[str, object]:
        return (self.outer.visible() if self.outer else {}) | self.names


@dataclass(frozen=True, eq=False)
class Function:
    """`bound` is the object of a method. `run` walks the body."""

    node: ast.FunctionDef | ast.Lambda
    frame: Frame
    defaults: dict[str, object]
    run: Callable[["Function", list[object], dict[str, object]], object]
    bound: tuple[object, ...] = ()
    role: str = "method"
    owner: "Class | None" = None

    def __call__(self, /, *positional: object, **keywords: object) -> object:
        return self.run(self, [*self.bound, *positional], keywords)

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "lambda")

    @property
    def open_parameters(self) -> list[str]:
        return [argument.arg for argument in (*self.node.args.posonlyargs, *self.node.args.args)][len(self.bound) :]


@dataclass(frozen=True)
class LibraryMethod:
    """A method that a library's base class provides. `run` takes the object first."""

    run: Callable[..., object]


@dataclass(frozen=True, eq=False)
class Class:
    """`bases` are the text's own classes, and a library's by their last name."""

    name: str
    members: dict[str, object]
    bases: tuple["Class | str", ...]

    def lineage(self) -> Iterator["Class"]:
        yield self
        for base in self.bases:
            if isinstance(base, Class):
                yield from base.lineage()

    def member(self, name: str) -> object:
        return next((each.members[name] for each in self.lineage() if name in each.members), None)

    @property
    def is_autograd(self) -> bool:
        """Whether it derives from `torch.autograd.Function`."""
        return any("Function" in each.bases for each in self.lineage())


@dataclass(eq=False)
class Instance:
    """Without a class it is the `self` of a method that was pasted alone."""

    of: Class = field(default_factory=lambda: Class("self", {}, ()))
    attributes: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Super:
    instance: Instance
    above: Class


@dataclass(frozen=True)
class Returned:
    value: object


def usable(value: object) -> object:
    if isinstance(value, InputError):
        raise value
    return value
