"""The rule of one node of a graph, in the form that numbers go through: what needs both points, and what only one.

The layer's numbers are symbols, so that one formula, and one compiled kernel, serves every layer of a kind.

>>> from eftsym.network.layers import layer_norm
>>> found = node_rule(layer_norm(), (False,))
>>> found.covariance, found.features
(first0*second0*(K0 - first1*second1), (inverse_root(eps - m0**2 + q0, q0), m0))
"""

from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import sympy
from sympy import Expr, S, Symbol

from eftsym.network.graph import Graph
from eftsym.network.layers import Compound, Layer, act, identity
from eftsym.symbolic import rules
from eftsym.symbolic.rules import SAME, A, B, State

PRODUCT, SLOPES, AVERAGE = sympy.symbols("product slopes average")
"""E σσ, E σ′σ′ and E σ, which the Dual supplies."""

inverse_root = sympy.Function("inverse_root")
"""inverse_root(a, size) is 1/√a, or 0 where a is only the rounding of `size`: a norm leaves a blank position blank."""
DOUBLE_ROUNDING = 2.0**-49


def numbered(name: str, count: int) -> tuple[Symbol, ...]:
    return sympy.symbols(f"{name}0:{count}") if count else ()


@dataclass(frozen=True)
class NodeRule:
    """Input i has the covariance Ki, the NTK Ti, the variance qi and the mean mi.

    `features` are functions of one point's qi and mi. In `covariance` and `ntk` they are firstk and secondk.
    """

    arity: int
    constants: tuple[Symbol, ...]
    covariance: Expr
    ntk: Expr
    mean: Expr
    features: tuple[Expr, ...]

    def of_points(self, constants: Any, variances: Any, means: Any, square: Any = 0, average: Any = 0) -> Any:
        """The features, the new variance and the new mean. An activation also needs its E σ² and E σ."""
        features = self._features(constants, variances, means)
        variance = self.of_pairs(constants, variances, [0] * self.arity, features, features, 1, square, 0)[0]
        return features, variance, self._mean(constants, variances, means, average)

    @cached_property
    def of_pairs(self) -> Any:
        """K′ and Θ′, from the constants, the Ki, the Ti, both points' features, SAME, PRODUCT and SLOPES."""
        sides = (numbered(name, len(self.features)) for name in ("first", "second"))
        inputs = numbered("K", self.arity), numbered("T", self.arity)
        return _function([self.constants, *inputs, *sides, SAME, PRODUCT, SLOPES], (self.covariance, self.ntk))

    @cached_property
    def _features(self) -> Any:
        return _function([self.constants, numbered("q", self.arity), numbered("m", self.arity)], list(self.features))

    @cached_property
    def _mean(self) -> Any:
        return _function([self.constants, numbered("q", self.arity), numbered("m", self.arity), AVERAGE], self.mean)


def inverse_roots(values: Any, sizes: Any) -> Any:
    is_alive = values > DOUBLE_ROUNDING * sizes
    return is_alive / np.sqrt(np.where(is_alive, values, 1.0))


def _function(symbols: list[Any], formulas: Any) -> Any:
    modules = [{"inverse_root": inverse_roots}, "math"]
    return sympy.lambdify(symbols, formulas, modules, use_imps=False, docstring_limit=0)


@lru_cache(maxsize=4096)
def constants_of(layer: Layer) -> dict[str, float]:
    """The values of a `NodeRule`'s constants, in their order."""
    if isinstance(layer, act | identity | Compound):
        return {}
    given = {each.name: getattr(layer, each.name) for each in fields(layer)}
    return {name: float(value) for name, value in given.items() if value is not None}


def rule_at(graph: Graph, index: int) -> NodeRule:
    """For a node that is no `Mixing`."""
    node = graph[index]
    return node_rule(node.layer, tuple(graph[each].is_centred for each in node.inputs))


@lru_cache(maxsize=4096)
def node_rule(layer: Layer, are_centred: tuple[bool, ...]) -> NodeRule:
    symbols = {name: Symbol(name) for name in constants_of(layer)}
    generic = act() if isinstance(layer, act) else replace(layer, **symbols) if symbols else layer
    return _derived(generic, tuple(symbols.values()), are_centred)


@cache
def _derived(layer: Layer, constants: tuple[Symbol, ...], are_centred: tuple[bool, ...]) -> NodeRule:
    state = rules.rule(layer, *(_input(number, is_centred) for number, is_centred in enumerate(are_centred)))
    own = {name: numbered(name, len(are_centred)) for name in "qm"}
    to_own = [{rules.named(str(each), point): each for each in own["q"] + own["m"]} for point in (A, B)]
    averages = {rules.product(A, B): PRODUCT, rules.slopes(A, B): SLOPES, rules.average(A): AVERAGE}
    features: dict[Expr, int] = {}

    def guarded(formula: Expr) -> Expr:
        return formula.replace(_is_inverse_root, lambda power: inverse_root(power.base, own["q"][0]))

    def separated(part: Expr) -> Expr:
        for side, renaming in zip(("first", "second"), to_own, strict=True):
            if (part.is_Symbol or _is_inverse_root(part)) and part.has(*renaming):
                return Symbol(f"{side}{features.setdefault(guarded(part.xreplace(renaming)), len(features))}")
        return part.func(*map(separated, part.args)) if part.args else averages.get(part, part)

    covariance, ntk = separated(state.covariance(A, B)), separated(state.ntk(A, B))
    mean = guarded(S(state.mean(A)).xreplace(to_own[0] | averages))
    return NodeRule(len(are_centred), constants, covariance, ntk, mean, tuple(features))


def _is_inverse_root(part: Expr) -> bool:
    return bool(part.is_Pow and part.exp == -S.Half)


def _input(number: int, is_centred: bool) -> State:
    return State(
        covariance=lambda a, b: rules.named(f"q{number}", a) if a == b else Symbol(f"K{number}"),
        ntk=lambda a, b: Symbol(f"T{number}"),
        mean=lambda a: S.Zero if is_centred else rules.named(f"m{number}", a),
    )
