"""The layers from which a network is built, for the argument `network`. The same words are its text.

>>> network = Network(dense(), repeat(depth, residual(rms_norm(), dense(), act(), dense(), branch=1 / sqrt(depth))))
>>> print(network)
dense(), repeat(depth, residual(rms_norm(), dense(), act(), dense(), branch=1/sqrt(depth)))
"""

from sympy import sqrt

from eftsym.network.arguments import depth
from eftsym.network.description import Network
from eftsym.network.layers import (
    Layer,
    act,
    add,
    attention,
    avg_pool,
    concat,
    conv,
    dense,
    dropout,
    flatten,
    fourier,
    global_pool,
    identity,
    layer_norm,
    multiply,
    repeat,
    residual,
    rms_norm,
    scale,
    serial,
)

__all__ = [
    "Layer",
    "Network",
    "act",
    "add",
    "attention",
    "avg_pool",
    "concat",
    "conv",
    "dense",
    "depth",
    "dropout",
    "flatten",
    "fourier",
    "global_pool",
    "identity",
    "layer_norm",
    "multiply",
    "repeat",
    "residual",
    "rms_norm",
    "scale",
    "serial",
    "sqrt",
]
