"""A plain stack with its activation: the rules that its pairs follow, and what it does to one input."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from eftsym.activation.activation import Activation
from eftsym.codegen.gram_layers import Sequel
from eftsym.core.errors import InputError
from eftsym.core.naming import arg
from eftsym.gaussian.dual import SECOND_MOMENT, Dual, dual_of
from eftsym.gaussian.job import Job
from eftsym.network.description import Network, plain_stack
from eftsym.network.layers import dense
from eftsym.numerics.arithmetic import Array
from eftsym.symbolic import normalised
from eftsym.symbolic.evaluation import evaluator
from eftsym.symbolic.normalised import B1, B2, BIAS_SHARE, GAP, Q1, W1, W2, WEIGHT_SHARE
from eftsym.symbolic.rules import C_B, C_W
from eftsym.symbolic.stack import biased_slope, next_tangent, next_variance, unit_weight

SMALLEST, LARGEST = 1e-300, 1e300

_shares = evaluator((WEIGHT_SHARE, BIAS_SHARE), C_W, C_B, Q1)
next_gap = evaluator(normalised.DENSE_GAP, GAP, W1, B1, W2, B2)


class Level(NamedTuple):
    """Inputs after a dense layer: their variances, the NTK's diagonal over them, and the E σ² that entered it."""

    variances: Array
    tangents: Array
    squares: Array


@dataclass(frozen=True)
class Stack:
    """A `calibrated` stack takes its inputs on the sphere, and its variance is 1 at every layer by construction."""

    activation: Activation
    network: Network
    ntk: bool
    calibrated: bool = False

    def __post_init__(self) -> None:
        if self.ntk and self.depth:
            check_finite_ntk(self.activation)

    @classmethod
    def at_unit_variance(cls, activation: Activation, bias: float, depth: int, ntk: bool) -> "Stack":
        second = float(dual_of(activation).mean(SECOND_MOMENT, 1.0)) if depth else 1.0
        if not np.finfo(float).tiny <= second < np.inf:
            cause = "underflow" if second < 1 else "overflow"
            raise InputError(cause, f"E σ² {cause}s a double, so {arg.calibrate} cannot choose C_W; scale the formula")
        hidden = dense(unit_weight(bias, second), bias)
        return cls(activation, plain_stack(depth, hidden, dense(1 - bias, bias)), ntk, calibrated=True)

    @cached_property
    def cw(self) -> tuple[float, ...]:
        """For each dense layer, the input's first."""
        return tuple(layer.scales[0] for layer in self.network.walk() if isinstance(layer, dense))

    @cached_property
    def cb(self) -> tuple[float, ...]:
        return tuple(layer.scales[1] for layer in self.network.walk() if isinstance(layer, dense))

    @property
    def depth(self) -> int:
        return len(self.cw) - 1

    @property
    def dual(self) -> Dual:
        return dual_of(self.activation)

    @property
    def sequel(self) -> Sequel:
        """What follows each activation. An input's features are its `shares`."""
        return Sequel(normalised.DENSE_GAP, normalised.BLOCK_TANGENT if self.ntk else None, (W1, B1), (W2, B2))

    @property
    def names(self) -> tuple[str, ...]:
        return ("nngp", "ntk") if self.ntk else ("nngp",)

    @property
    def parity(self) -> int:
        """1 if the kernels are even in the first correlation, −1 if they are odd, and else 0."""
        parity = self.activation.structure.parity if self.depth else 0
        return 0 if parity < 0 and any(self.cb[1:]) else parity

    def shares(self, squares: Array) -> Array:
        """From E σ² by layer and input, to the shape (layers, 2, inputs)."""
        return np.stack(shares(np.array(self.cw[1:])[:, None], np.array(self.cb[1:])[:, None], squares), axis=1)

    def job(self, pairs: int, blocks: int, lowest: Array, highest: Array, has_zero: bool) -> Job:
        """`lowest` and `highest` bound, by layer, the positive variances and then E σ²."""
        weights, biases = self.shares(np.stack([lowest[1], highest[1]], axis=1)).transpose(1, 2, 0)
        cw, cb = np.array([self.cw[1:], self.cb[1:]])
        has_zero = has_zero or bool((next_variance(cw, cb, lowest[1]) == 0)[:-1].any())
        offsets, widest = next_gap(0, weights[0], biases[0], weights[1], biases[1]), weights.max(axis=0)
        factors = next_gap(1, widest, 0, widest, 0)
        floors = np.divide(cb, cw, out=np.zeros(self.depth), where=cw > 0)
        return Job(self.sequel, pairs, blocks, np.stack([lowest[0], highest[0]], 1), has_zero, floors, offsets, factors)

    def orbit(self, variances: Array) -> Iterator[Level]:
        """For each layer from 0."""
        level = Level(variances, np.ones_like(variances), variances)
        yield level
        for layer in range(1, self.depth + 1):
            with np.errstate(all="ignore"):
                level = self._next(layer, level.variances, level.tangents)
            yield level

    def _next(self, layer: int, variances: Array, tangents: Array) -> Level:
        (squares, slopes), cw = self._averages(variances), self.cw[layer]
        following = variances if self.calibrated else next_variance(cw, self.cb[layer], squares)
        check_range(following, variances if cw else 0 * variances, layer)
        if self.ntk:
            # The two factors E σ² in the shares and in the pair's slope cancel, and either may be 0.
            steepness = np.where(
                (variances > 0) & (following > 0), biased_slope(cw, slopes * (variances / following)), 0
            )
            tangents = next_tangent(1, steepness, tangents)
            if not (tangents * np.maximum(following, 1)).max() <= LARGEST:
                raise InputError("overflow", f"the NTK overflows at layer {layer:,}; lower {arg.cw} or {arg.depth}")
        return Level(following, tangents, squares)

    def _averages(self, variances: Array) -> tuple[Array, Array | float]:
        """E σ² and E σ′²."""
        if slopes := self.dual.two_slopes:
            mean_square = (slopes[0] * slopes[0] + slopes[1] * slopes[1]) / 2
            return mean_square * variances, mean_square
        _, squares, _, steepness, _ = self.dual.means(variances).T
        if self.activation.roughness == 0 and not variances.all():
            squares[variances == 0] = self.dual.profile.values(np.zeros(1))[0] ** 2
        return squares, steepness


def check_finite_ntk(activation: Activation) -> None:
    if not activation.has_integrable_slope(2):
        fault = "jumps" if activation.roughness == 0 else "has a cusp as sharp as √|x|"
        raise InputError("infinite-ntk", f"the activation {fault}, so E σ′² and the NTK's diagonal are infinite")


def shares(cw: Any, cb: Any, squares: Any) -> tuple[Any, Any]:
    """The roots of the shares of the weights and the bias in the next variance. A dead input counts as all weight."""
    is_dead = next_variance(cw, cb, squares) == 0
    return _shares(cw + is_dead, cb, squares + is_dead)


def check_range(variances: Array, sources: Array, layer: int) -> None:
    """Where `sources` is positive the variance is not zero, whatever it was rounded to."""
    if not variances.max() <= LARGEST:
        cure = f"lower {arg.cw} or {arg.depth}, or scale the inputs down" if layer else "scale the inputs down"
        raise InputError("overflow", f"a variance overflows at layer {layer:,}, past {LARGEST:g}; {cure}")
    if variances.min() < SMALLEST and ((sources > 0) & (variances < SMALLEST)).any():
        cure = f"raise {arg.cw} or {arg.cb}, or lower {arg.depth}" if layer else "scale the inputs up"
        raise InputError("underflow", f"a variance underflows at layer {layer:,}, below {SMALLEST:g}; {cure}")
