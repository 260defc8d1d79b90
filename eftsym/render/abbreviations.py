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
_LETTERS = {"argument": "hzwtyξζη", "scaled": "aAgGαγ", "other": "bBDRsSωΩ"}
_SHORTEST_PART = 8
_SAVED_BY_A_PART = 10
_SAVED_BY_ARGUMENTS = 24
_LONG_ARGUMENT = 5


class Abbreviations:
    """`shortened` gives a formula in the names, and `definitions` then holds those that have been used so far.

    Arguments of Φ, φ and Φ₂ are one family of names, the products exp(z²/2) Φ(z) another, and all else a third.
    """

    def __init__(self, formulas: Sequence[Expr], taken: Collection[str]) -> None:
        """A name starts with none of the letters that are `taken`."""
        self._families = _families(formulas)
        self._letters = {family: next((c for c in each if c not in taken), None) for family, each in _LETTERS.items()}
        self._names: dict[str, dict[Expr, Expr]] = {family: {} for family in _LETTERS}
        self._spellings: dict[Expr, Expr] = {}
        self.definitions: dict[Expr, Expr] = {}
        for node in sorted(self._families["scaled"], key=lambda node: _by_growth(node.args[0])):
            self._named(node, "scaled")
        first = self._families["argument"]
        for z in sorted(first, key=lambda z: (first[z], size(z), z.sort_key())):
            self._named(z, "argument")

    def shortened(self, formula: Expr) -> Expr:
        return self._part(formula) if isinstance(formula, ScaledPhi) else self._spelled(formula)

    def needed_by(self, formula: Expr) -> list[Expr]:
        """The names in it and in their definitions, each after those that it uses."""
        wanted = set(formula.free_symbols)
        for name, definition in reversed(self.definitions.items()):
            wanted |= definition.free_symbols if name in wanted else set()
        return [name for name in self.definitions if name in wanted]

    def _named(self, node: Expr, family: str) -> Expr:
        members, names, letter = self._families[family], self._names[family], self._letters[family]
        spelled = self._spelled(node)
        if node not in members or letter is None:
            return spelled
        if node not in names:
            names[node] = Abbreviation(letter + f"_{{{len(names) + 1}}}" * (len(members) > 1))
            self.definitions[names[node]] = spelled
        return names[node]

    def _part(self, node: Expr) -> Expr:
        return self._named(node, "scaled" if isinstance(node, ScaledPhi) else "other")

    def _spelled(self, node: Expr) -> Expr:
        if node not in self._spellings:
            for term in ordered_terms(node) if node.is_Add and self._families["other"] else ():
                self._part(term)  # So that names are numbered as they are read.
            parts = map(self._argument if isinstance(node, _NORMAL) else self._part, node.args)
            self._spellings[node] = (
                scaled_in_full(*node.args) if isinstance(node, ScaledPhi) else rebuilt(node, list(parts))
            )
        return self._spellings[node]

    def _argument(self, z: Expr) -> Expr:
        if unsigned(z) not in self._families["argument"]:
            return self._part(z)
        return self._named(z, "argument") if unsigned(z) == z else -self._named(unsigned(z), "argument")


def _by_growth(z: Expr) -> tuple[object, ...]:
    return not z.free_symbols, sympy.Add in kinds(z), sorted(map(str, z.free_symbols)), (z**2).sort_key()


def _parts(node: Expr) -> Sequence[Expr]:
    return () if isinstance(node, (*_NORMAL, ScaledPhi)) else node.args


def _families(formulas: Sequence[Expr]) -> dict[str, dict[Expr, int]]:
    """The parts that earn a name, each with the first formula that holds it.

    Inside a named part, everything counts as used once.
    """
    inner_first: dict[Expr, int] = {}

    def visit(node: Expr, place: int) -> None:
        if node not in inner_first:
            for part in _parts(node):
                visit(part, place)
            inner_first[node] = place

    for place, formula in enumerate(formulas):
        visit(formula, place)
    uses, whole, saved = Counter(formulas), Counter(formulas), 0
    others: dict[Expr, int] = {}
    arguments: dict[Expr, int] = {}
    for node in reversed(inner_first):
        if _is_worth_a_name(node, uses[node] - whole[node]):
            others[node] = inner_first[node]
        for part in _parts(node):
            uses[part] += 1 + whole[node] if node in others else uses[node]
        for z in filter(_is_long_argument, node.args) if isinstance(node, _NORMAL) else ():
            arguments[unsigned(z)], saved = inner_first[node], saved + uses[node] * max(size(z), _LONG_ARGUMENT)
    # The members of these two families are alike, so all have names or none has.
    scaled = {node: place for node, place in inner_first.items() if isinstance(node, ScaledPhi)}
    return {
        "argument": arguments if saved >= _SAVED_BY_ARGUMENTS else {},
        "scaled": scaled if any(uses[node] > 1 for node in scaled) else {},
        "other": others,
    }


def _is_long_argument(z: Expr) -> bool:
    """A name would be no shorter than 1/a or u/a."""
    above, below = sympy.fraction(unsigned(z))
    return bool(size(z) >= _LONG_ARGUMENT or (below.free_symbols and not (above.is_Atom and below.is_Atom)))


def _is_worth_a_name(node: Expr, uses: int) -> bool:
    is_function = isinstance(node, sympy.Function) and not isinstance(node, (*_NORMAL, ScaledPhi, sympy.Piecewise))
    if not (node.is_Add or is_function) or Marked in kinds(node):
        return False
    if len(node.args) == 2 and Phi2 in kinds(node):
        return False
    return size(node) >= _SHORTEST_PART and (uses - 1) * size(node) >= _SAVED_BY_A_PART
