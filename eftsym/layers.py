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
    inputs,
    layer_norm,
    multiply,
    repeat,
    residual,
    rms_norm,
    scale,
    serial,
)
from eftsym.network.sampled_layers import (
    batch_norm,
    bias,
    class_token,
    conv_transpose,
    embedding,
    gain,
    group_norm,
    max_pool,
    position_embedding,
    reshape,
    take,
    upsample,
)

__all__ = [
    "Layer",
    "Network",
    "act",
    "add",
    "attention",
    "avg_pool",
    "batch_norm",
    "bias",
    "class_token",
    "concat",
    "conv",
    "conv_transpose",
    "dense",
    "depth",
    "dropout",
    "embedding",
    "flatten",
    "fourier",
    "gain",
    "global_pool",
    "group_norm",
    "identity",
    "inputs",
    "layer_norm",
    "max_pool",
    "multiply",
    "position_embedding",
    "repeat",
    "reshape",
    "residual",
    "rms_norm",
    "scale",
    "serial",
    "sqrt",
    "take",
    "upsample",
]
