"""Runs in Neural Tangents' own environment: reads jobs from standard input, and answers each with its best time.

A job is a line of JSON. Its matrices are saved for comparison, and compilation is left out of the time.
"""

import json
import sys
import time

import jax
import numpy as np

jax.config.update("jax_enable_x64", True)

from neural_tangents import stax  # noqa: E402 (it reads the setting on import)

LAYERS = {
    "relu": stax.Relu,
    "erf": stax.Erf,
    "gelu": stax.Gelu,
    "tanh": lambda: stax.ElementwiseNumerical(jax.numpy.tanh, deg=25),
    "elu": lambda: stax.ElementwiseNumerical(jax.nn.elu, deg=25),
}


def run(activation: str, depth: int, cw: float, cb: float, ntk: bool, inputs: str, output: str, repeats: int) -> float:
    dense = stax.Dense(1, W_std=cw**0.5, b_std=cb**0.5)
    _, _, kernel = stax.serial(dense, *[LAYERS[activation](), dense] * depth)
    compiled = jax.jit(lambda x: kernel(x, None, ("nngp", "ntk") if ntk else ("nngp",)))
    rows, times = jax.numpy.asarray(np.load(inputs)), []
    ready = compiled.lower(rows).compile()
    for _ in range(repeats):
        start = time.perf_counter()
        matrices = jax.block_until_ready(ready(rows))
        times.append(time.perf_counter() - start)
    np.savez(output, **matrices._asdict())
    return min(times)


if __name__ == "__main__":
    for line in sys.stdin:
        print(run(**json.loads(line)), flush=True)
