"""The kernel K̂ and the NTK matrix H of finite dense networks on one input, after one or two layers. Exact in law.

A layer of width n takes H to K̂ I + (C_W/n) W M Wᵀ, where M = diag(σ′) H diag(σ′). The rows of W are independent
Gaussians, so the moments of H can be averaged exactly over the last W, and over the part of the first W that no neuron
shows. That leaves sums over neurons: a network costs O(n), and is far less noisy than single entries of H are.

Arrays of neurons have the shape (batches, width, networks).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eftsym.codegen.binade_fit import Doubles
from eftsym.runtime.activations import CompiledActivation


@dataclass(frozen=True)
class Stack:
    """Layer 0 has K̂ = `variance` and H = K̂ I. Each C_W and C_b makes another layer, and is its learning rate too."""

    activation: CompiledActivation
    variance: float
    cw: tuple[float, ...]
    cb: tuple[float, ...]


class Moments(NamedTuple):
    """One of each for every network. Those of H are means over the weights that were not drawn, for neurons i ≠ j."""

    kernel: Doubles
    diagonal: Doubles
    """Of H_ii."""
    diagonal_covariance: Doubles
    """Between H_ii and H_jj."""
    crossed_square: Doubles
    """Of H_ij²."""
    crossed_product: Doubles
    """Of z_i z_j H_ij."""


class FirstSums(NamedTuple):
    """All that later layers need of layer 0: sums over its neurons of 1, σ², σ′², σ′⁴, σ²σ′² and σ²σ′⁴."""

    width: Doubles
    squares: Doubles
    slopes: Doubles
    slopes_twice: Doubles
    mixed: Doubles
    mixed_twice: Doubles

    def merged(self) -> "FirstSums":
        """Of one network for each batch, which has all the batch's neurons."""
        return FirstSums(*(each.sum(axis=-1, keepdims=True) for each in self))


def total(*factors: Doubles) -> Doubles:
    """Of the product, over each network's neurons."""
    return np.einsum(",".join(["bin"] * len(factors)) + "->bn", *factors)


def evaluated(stack: Stack, points: Doubles) -> tuple[Doubles, Doubles]:
    """σ and σ′."""
    values, slopes = np.empty(points.shape), np.empty(points.shape)
    stack.activation.fill_activation(points.ravel(), values.ravel())
    stack.activation.fill_derivative(points.ravel(), slopes.ravel())
    return values, slopes


def first_sums(squares: Doubles, slopes: Doubles) -> FirstSums:
    """From σ² and σ′² at layer 0."""
    mixed, width = squares * slopes, np.full_like(squares[:, 0], squares.shape[1])
    return FirstSums(width, total(squares), total(slopes), total(slopes, slopes), total(mixed), total(mixed, slopes))


def after_one_layer(stack: Stack, sums: FirstSums) -> Moments:
    gain = stack.cw[0] / sums.width
    kernel, pull = stack.cb[0] + gain * sums.squares, gain * stack.variance
    crossed = pull**2 * sums.slopes_twice, gain * pull * sums.mixed
    return Moments(kernel, kernel + pull * sums.slopes, np.zeros_like(kernel), *crossed)


def second_points(stack: Stack, sums: FirstSums, seen: Doubles, biases: Doubles | None) -> Doubles:
    """The neurons of layer 1. `seen` is each row of W along the unit vector of layer 0's σ, and is standard normal."""
    points = np.sqrt(stack.cw[0] * sums.squares / sums.width)[:, None] * seen
    return points if biases is None else points + np.sqrt(stack.cb[0]) * biases


def after_two_layers(stack: Stack, sums: FirstSums, seen: Doubles, values: Doubles, slopes: Doubles) -> Moments:
    """`values` and `slopes` are σ and σ′ at `second_points`.

    Let u be that unit vector, and S = (C_W/n) M at layer 0. Row i of W is seen_i u + ξ_i, with ξ_i standard normal
    across u. So at layer 1, H_ij − K̂ δ_ij = seen_i seen_j uᵀSu + (seen_i ξ_j + seen_j ξ_i)ᵀSu + ξ_iᵀSξ_j.
    """
    pull = stack.cw[0] * stack.variance / sums.width
    inverse = np.divide(1, sums.squares, out=np.zeros_like(pull), where=sums.squares > 0)
    # Where σ is 0 at every neuron, these take u = 0, which leaves all of each row to ξ.
    along, image = pull * sums.mixed * inverse, pull**2 * sums.mixed_twice * inverse  # uᵀSu and |Su|²
    leaning = image - along**2  # The variance of ξᵀSu.
    across = pull**2 * sums.slopes_twice - image - leaning  # That of ξ_iᵀSξ_j.
    level = stack.cb[0] + stack.cw[0] * sums.squares / sums.width + pull * sums.slopes - along  # E H_ii at seen_i = 0.

    products, flat = values * slopes, slopes * slopes
    tilted = flat * seen * seen
    flats, tilts = total(flat), total(tilted)
    flats_twice, both = total(flat, flat), total(flat, tilted)
    trace = level * flats + along * tilts
    trace_variance = 4 * leaning * both + 2 * across * flats_twice
    square_trace = level * (level * flats_twice + 2 * along * both) + (along * tilts) ** 2
    square_trace += 2 * leaning * (flats * tilts + both) + across * (flats**2 + flats_twice)
    form = level * total(products, products) + along * total(products, seen) ** 2  # σᵀMσ

    gain = stack.cw[1] / sums.width
    kernel = stack.cb[1] + gain * total(values, values)
    return Moments(kernel, kernel + gain * trace, *(gain**2 * each for each in (trace_variance, square_trace, form)))
