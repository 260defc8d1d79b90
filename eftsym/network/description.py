"""A whole network, checked when it is built."""

from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from itertools import groupby
from typing import Any

import sympy

from eftsym.activation.notation import algebra
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.network import arguments
from eftsym.network.arguments import Number, is_symbolic
from eftsym.network.graph import unrolled
from eftsym.network.layers import Layer, act, conv, dense, inputs, repeat, serial
from eftsym.network.sampled_layers import conv_transpose
from eftsym.network.windows import Shape, as_shape


class Network(serial):
    """Steps from the inputs to the output. Its text is theirs, with commas between.

    >>> print(Network(dense(), repeat(arguments.depth, act(), dense(cw=2))))
    dense(), repeat(depth, act(), dense(cw=2))
    """

    def __init__(self, *steps: Layer) -> None:
        super().__init__(*steps)
        unrolled(self, None, may_sample=True)

    @property
    def depth(self) -> int:
        """The number of activations."""
        return self.count(act)

    @property
    def is_sampled(self) -> bool:
        """Whether some part of it has no Gaussian rule."""
        return unrolled(self, None, may_sample=True)[-1].is_sampled

    @property
    def stated_inputs(self) -> inputs:
        return next((part for part in self.parts() if isinstance(part, inputs)), inputs())

    @property
    def stated_positions(self) -> Shape | None:
        positions = self.stated_inputs.positions
        return None if positions is None else as_shape(positions)

    @property
    def needs_depth(self) -> bool:
        return any(_in_depth(layer) for layer in self.parts())

    def at_depth(self, depth: int | None) -> "Network":
        if not self.needs_depth:
            return self
        if depth is None:
            raise InputError("usage", f"the network's text holds depth; give its value with {arg.depth}")
        try:
            return self.changed(lambda layer: _at_depth(layer, depth))
        except InputError as error:
            raise InputError(error.cause, f"at the depth {depth}, {error.message}") from None

    def with_scales(self, cw: Number, cb: Number) -> "Network":
        """With these for every layer that has no cw or cb of its own."""

        def missing(layer: Layer) -> dict[str, Any]:
            given = {"cw": cw, "cb": cb} if isinstance(layer, dense | conv | conv_transpose) else {}
            return {name: value for name, value in given.items() if getattr(layer, name) is None}

        return self.changed(missing)

    def as_stack(self) -> "Network | None":
        """The same as `stack_by_layer` gives, if it is the plain stack with the default rates."""
        if not all(type(each) in (Network, serial, repeat, dense, act, inputs) for each in self.parts()):
            return None
        steps = [each for each in self.walk() if not isinstance(each, inputs)]
        weights = [each for each in steps[::2] if isinstance(each, dense) and each == dense(each.cw, each.cb)]
        if len(steps) != 2 * len(weights) - 1 or any(each != act() for each in steps[1::2]):
            return None
        return stack_by_layer(*zip(*(each.scales for each in weights), strict=True))

    def __str__(self) -> str:
        return ", ".join(map(str, self.steps))


def _in_depth(layer: Layer) -> dict[str, Any]:
    values = ((each.name, getattr(layer, each.name)) for each in fields(layer))
    return {name: value for name, value in values if is_symbolic(value) and value.has(arguments.depth)}


def _at_depth(layer: Layer, depth: int) -> dict[str, Any]:
    found = {}
    for name, formula in _in_depth(layer).items():
        try:
            found[name] = _value_at(formula, depth)
        except InputError as error:
            raise InputError("bad-layer", f"{name} of {type(layer).__name__}() has no value. {error.message}") from None
    return found


@lru_cache(maxsize=256)
def _value_at(formula: sympy.Expr, depth: int) -> sympy.Expr:
    """Behind the limits of a formula, since SymPy would set out to compute 9**9**depth."""
    return algebra.bounded(lambda: algebra.rebuild(formula, {arguments.depth: sympy.S(depth)}.get))


def plain_stack(depth: int, hidden: dense | None = None, first: dense | None = None) -> Network:
    """`hidden` follows each activation. It is also the first layer, unless that is given.

    >>> print(plain_stack(3))
    dense(), repeat(3, act(), dense())
    """
    hidden = hidden or dense()
    return Network(first or hidden, repeat(depth, act(), hidden))


def stack_by_layer(cw: Sequence[Number], cb: Sequence[Number]) -> Network:
    """The plain stack with a value for each dense layer, the input's first.

    >>> print(stack_by_layer([1, 2, 2], [0, 0.5, 0.5]))
    dense(cw=1, cb=0), repeat(2, act(), dense(cw=2, cb=0.5))
    """
    first, *hidden = zip(cw, cb, strict=True)
    return Network(dense(*first), *(repeat(len(list(run)), act(), dense(*scales)) for scales, run in groupby(hidden)))
