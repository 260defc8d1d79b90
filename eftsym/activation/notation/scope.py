"""What the names in a formula stand for, and which of them were used."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import sympy
from lark import Token


@dataclass
class Scope:
    """`values` and `free` are the caller's; `written` are the names that occur in the text.

    `implicit` is what a function without an argument acts on, where the text names no variable.
    """

    bound: dict[str, sympy.Basic] = field(default_factory=dict)
    values: Mapping[str, sympy.Expr] = field(default_factory=dict)
    free: Collection[str] = ()
    written: Collection[str] = ()
    implicit: sympy.Expr | None = None
    offered: set[str] = field(default_factory=set)
    unknown: dict[str, Token | int] = field(default_factory=dict)

    def look_up(self, name: Token) -> sympy.Basic:
        if name.value in self.bound:
            return self.bound[name.value]
        if name.value in self.values:
            return self.values[name.value]
        self.unknown.setdefault(name.value, name)
        return parameter(name.value)

    def setting(self, names: Collection[str]) -> sympy.Expr | None:
        """What the caller chose for a function's own parameter, which goes by any of `names`."""
        for name in names:
            if name not in self.written and (name in self.values or name in self.free):
                self.offered.add(name)
                return self.values.get(name, parameter(name))
        return None


def parameter(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, real=True)
