"""A description as Python: one line for each layer, and one function for each rule that it uses."""

from collections.abc import Iterator, Mapping
from itertools import count

import sympy

from eftsym.network import layers
from eftsym.network.layers import Layer
from eftsym.symbolic.nodes import AVERAGE, NodeRule, constants_of, node_rule
from eftsym.symbolic.rules import SAME

_INDENT = "    "


class NetworkText:
    """`activations` and `spectra` give the names, in the module, of each act()'s formula and each fourier()'s cr."""

    def __init__(self, network: Layer, activations: Mapping[str | None, str], spectra: Mapping[Layer, str]) -> None:
        self._activations, self._spectra, self._branches = activations, spectra, count(1)
        self._names: dict[NodeRule, str] = {}
        self.lines = list(self._through(network, "z", "z"))
        self.rules = [_definition(name, rule) for rule, name in self._names.items()]

    def _through(self, layer: Layer, source: str, result: str) -> Iterator[str]:
        """Lines that set the variable `result` from `source`. There are none for a layer that changes nothing."""
        if isinstance(layer, layers.residual):
            yield from self._through(layer.as_sum, source, result)
        elif isinstance(layer, layers.Join):
            ends = []
            for branch in layer.steps:
                name = source if isinstance(branch, layers.identity) else f"branch{next(self._branches)}"
                yield from (lines := list(self._through(branch, source, name)))
                ends.append(name if lines else source)
            yield f"{result} = {self._call(type(layer)(*[layers.identity()] * len(ends)), *ends)}"
        elif isinstance(layer, layers.repeat) and layer.times != 1:
            if layer.times and (body := list(self._through(layer.block, result, result))):
                yield from [f"{result} = {source}"] * (source != result)
                yield from [f"for _ in range({layer.times}):", *(_INDENT + line for line in body)]
        elif isinstance(layer, layers.Compound):
            for step in layer.steps:
                yield from (lines := list(self._through(step, source, result)))
                source = result if lines else source
        elif isinstance(layer, layers.Mixing):
            mixed = f"{type(layer).__name__}({', '.join([source, *self._geometry(layer)])})"
            yield f"{result} = {self._call(layer.weights, mixed) if layer.weights else mixed}"
        elif not isinstance(layer, layers.identity):
            yield f"{result} = {self._call(layer, source)}"

    def _geometry(self, layer: layers.Mixing) -> list[str]:
        if isinstance(layer, layers.conv | layers.avg_pool):
            return [f"size={layer.size}", f"stride={layer.stride or layer.size}", f"padding={layer.padding!r}"]
        if isinstance(layer, layers.attention):
            return [f"cqk={float(layer.cqk)!r}", f"causal={layer.causal}"]
        return [f"kmax={layer.kmax}", f"cr={self._spectra[layer]}"] if isinstance(layer, layers.fourier) else []

    def _call(self, layer: Layer, *states: str) -> str:
        # No input is taken as centred, since one line serves the first repetition and the later ones.
        rule, name = node_rule(layer, (False,) * len(states)), type(layer).__name__
        if rule not in self._names:
            others = sum(each.rstrip("0123456789") == name for each in self._names.values())
            self._names[rule] = f"{name}{others + 1}" if others else name
        given = [f"{key}={value!r}" for key, value in constants_of(layer).items()]
        given += [self._activations[layer.formula]] if isinstance(layer, layers.act) else []
        return f"{self._names[rule]}({', '.join([*states, *given])})"


def _definition(name: str, rule: NodeRule) -> str:
    marks = [""] if rule.arity == 1 else list(map(str, range(rule.arity)))
    states, is_activation = [f"z{mark}" for mark in marks], rule.mean.has(AVERAGE)

    def text(formula: sympy.Expr, point: str = "z") -> str:
        names = {SAME: sympy.Symbol("same(z)")}
        for at, mark in enumerate(marks):
            for entry, holder in {"K": "z", "T": "z", "q": point, "m": point}.items():
                names[sympy.Symbol(f"{entry}{at}")] = sympy.Symbol(f"{holder}{mark}.{entry}")
        return sympy.sstr(formula.xreplace(names))

    body = [f"check_alike({', '.join(states)})"] if rule.arity > 1 else []
    body += ["product, slopes, average = averages(z, activation)"] * is_activation
    body += [f"a{mark}, b{mark} = points(z{mark})" for mark in marks if rule.features]
    body += [f"first{k}, second{k} = {text(each, 'a')}, {text(each, 'b')}" for k, each in enumerate(rule.features)]
    mean = rule.mean.xreplace({each: sympy.Symbol(f"first{k}") for k, each in enumerate(rule.features)})
    entries = {"K": text(rule.covariance), "T": text(rule.ntk), "m": text(mean) if mean != 0 else "np.zeros_like(z.m)"}
    body += [*(f"{entry} = {value}" for entry, value in entries.items()), f"return State(K, T, m, {states[0]}.run)"]
    parameters = [*states, *map(str, rule.constants), *["activation"] * is_activation]
    return "\n".join([f"def {name}({', '.join(parameters)}):", *(_INDENT + line for line in body)])
