"""Names for the long or recurring parts of a page's formulas."""

from collections import Counter
from collections.abc import Collection, Sequence

import sympy
from sympy import Expr

from eftsym.render.layout import kinds, rebuilt, size
from eftsym.render.markup import Abbreviation, Marked
from eftsym.render.normal_functions import Phi, ScaledPhi, phi, scaled_in_full, unsigned
from eftsym.render.ordering import ordered_terms
from eftsym.symbolic.bivariate import Phi2

_NORMAL = (Phi, phi, Phi2)
_LETTERS = {"argument": "hzwtyξζη", "scaled": "aAeEgG", "other": "bBDRsSωΩ"}
_SHORTEST_ARGUMENT = 3
_SHORTEST_PART = 8
_SAVED_BY_AN_ARGUMENT = 14
_SAVED_BY_A_PART = 10


class Abbreviations:
    """`shortened` gives a formula in the names, and `definitions` then holds those that have been used so far."""

    def __init__(self, formulas: Sequence[Expr], taken: Collection[str]) -> None:
        """A name starts with none of the letters that are `taken`."""
        self._families = _chosen(formulas)
        self._members = Counter(self._families.values())
        self._letters = {
            family: next((letter for letter in letters if letter not in taken), None)
            for family, letters in _LETTERS.items()
        }
        self._used: Counter[str] = Counter()
        self._done: dict[Expr, Expr] = {}
        self.definitions: dict[Expr, Expr] = {}
        scaled = [node for node, family in self._families.items() if family == "scaled"]
        for node in sorted(scaled, key=lambda node: (node.args[0] ** 2).sort_key()):
            self._name(node)

    def shortened(self, formula: Expr) -> Expr:
        return self._name(formula) if isinstance(formula, ScaledPhi) else self._spelled(formula)

    def needed_by(self, formula: Expr) -> list[Expr]:
        """The names in it and in their definitions, each after those that it uses."""
        wanted = set(formula.free_symbols)
        for name, definition in reversed(self.definitions.items()):
            wanted |= definition.free_symbols if name in wanted else set()
        return [name for name in self.definitions if name in wanted]

    def _name(self, node: Expr) -> Expr:
        if node not in self._done:
            self._done[node] = spelled = self._spelled(node)
            if (family := self._families.get(node)) and (letter := self._letters[family]):
                self._used[family] += 1
                self._done[node] = Abbreviation(letter + f"_{{{self._used[family]}}}" * (self._members[family] > 1))
                self.definitions[self._done[node]] = spelled
        return self._done[node]

    def _spelled(self, node: Expr) -> Expr:
        if isinstance(node, ScaledPhi):
            return scaled_in_full(node)
        if isinstance(node, _NORMAL):
            return rebuilt(node, [self._argument(z) for z in node.args])
        if node.is_Add:  # So that names are numbered as they are read.
            list(map(self._name, ordered_terms(node)))
        return rebuilt(node, [self._name(each) for each in node.args])

    def _argument(self, z: Expr) -> Expr:
        if unsigned(z) not in self._families:
            return self._name(z)
        return self._name(z) if unsigned(z) == z else -self._name(unsigned(z))


def _parts(node: Expr) -> Sequence[Expr]:
    return (
        ()
        if isinstance(node, ScaledPhi)
        else list(map(unsigned, node.args))
        if isinstance(node, _NORMAL)
        else node.args
    )


def _chosen(formulas: Sequence[Expr]) -> dict[Expr, str]:
    """The family of each part that earns a name. Inside a named part, everything counts as used once."""
    inner_first: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        if node not in inner_first:
            for part in _parts(node):
                visit(part)
            inner_first[node] = None

    for formula in formulas:
        visit(formula)
    arguments = {part for node in inner_first if isinstance(node, _NORMAL) for part in _parts(node)}
    uses, whole, families = Counter(formulas), Counter(formulas), {}
    for node in reversed(inner_first):
        if family := _family(node, uses[node] - whole[node], node in arguments):
            families[node] = family
        for part in _parts(node):
            uses[part] += 1 + whole[node] if family else uses[node]
    scaled = [node for node in inner_first if isinstance(node, ScaledPhi)]
    if any(uses[node] > 1 for node in scaled):  # They are alike, so all have names or none has.
        families |= dict.fromkeys(scaled, "scaled")
    return families


def _family(node: Expr, uses: int, is_argument: bool) -> str | None:
    if is_argument:
        return "argument" if size(node) >= _SHORTEST_ARGUMENT and uses * size(node) >= _SAVED_BY_AN_ARGUMENT else None
    is_function = isinstance(node, sympy.Function) and not isinstance(node, (*_NORMAL, ScaledPhi, sympy.Piecewise))
    if not (node.is_Add or is_function) or Marked in kinds(node):
        return None
    return "other" if size(node) >= _SHORTEST_PART and (uses - 1) * size(node) >= _SAVED_BY_A_PART else None
