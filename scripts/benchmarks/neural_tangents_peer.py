"""Runs in Neural Tangents' own environment: reads jobs from standard input, and answers each with its best time.

A job is a line of JSON. Its matrices are saved for comparison, and compilation is left out of the time.
"""

import json
import sys
import time
from typing import Any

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


def built(network: str, activation: str, cw: float, cb: float) -> Any:
    """From eftsym's text, which the benchmarks write themselves."""
    scales = {"W_std": cw**0.5, "b_std": cb**0.5}
    words = {
        "dense": lambda: stax.Dense(1, **scales),
        "conv": lambda size: stax.Conv(1, (size, size), padding="SAME", **scales),
        "act": LAYERS[activation],
        "layer_norm": lambda: stax.LayerNorm(eps=0),
        "avg_pool": lambda size: stax.AvgPool((size, size), (size, size)),
        "global_pool": stax.GlobalAvgPool,
        "flatten": stax.Flatten,
        "repeat": lambda times, *steps: stax.serial(*steps * times),
        "residual": lambda *steps: stax.serial(
            stax.FanOut(2), stax.parallel(stax.Identity(), stax.serial(*steps)), stax.FanInSum()
        ),
    }
    return stax.serial(*eval(f"[{network}]", words))


def run(activation: str, network: str, cw: float, cb: float, ntk: bool, inputs: str, output: str) -> float:
    _, _, kernel = built(network, activation, cw, cb)
    compiled = jax.jit(lambda x, y=None: kernel(x, y, ("nngp", "ntk") if ntk else ("nngp",)))
    sets, times = [*map(jax.numpy.asarray, np.load(inputs).values())], []
    ready = compiled.lower(*sets).compile()
    for _ in range(2):
        start = time.perf_counter()
        matrices = jax.block_until_ready(ready(*sets))
        times.append(time.perf_counter() - start)
    np.savez(output, **matrices._asdict())
    return min(times)


if __name__ == "__main__":
    for line in sys.stdin:
        print(run(**json.loads(line)), flush=True)
