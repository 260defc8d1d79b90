"""Gram matrices beside Neural Tangents, which runs in an environment of its own that is set up on first use."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import eftsym
from benchmarks.harness import Row, at_most, best_seconds, command_cost, on_two_threads, speedup

Array = NDArray[np.float64]

PINS = "neural-tangents==0.6.5 jax==0.4.30 jaxlib==0.4.30 numpy==1.26.4 scipy==1.13.1 tensorflow==2.17.1 tf2jax==0.3.6"
ENVIRONMENT = Path(__file__).parents[2] / ".peers" / "neural-tangents"
CW, CB = 1.5, 0.1
ROWS, COLUMNS, NUMERICAL_ROWS = 2000, 64, 100
UNIT = "ns an entry"
FORMULAS = {"tanh": np.tanh, "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0)))}


def inputs(count: int, columns: int = COLUMNS) -> Array:
    return np.random.default_rng(0).standard_normal((count, columns))


def ours(activation: str, x: Array, depth: int, **options: Any) -> Any:
    return eftsym.gram(activation, x, depth=depth, cw=CW, cb=CB, **options)


def cost(activation: str, x: Array, depth: int, repeats: int = 7, **options: Any) -> float:
    return best_seconds(lambda: ours(activation, x, depth, **options), repeats) * 1e9 / len(x) ** 2


def peer_python() -> Path:
    python, finished = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python", ENVIRONMENT / "pins.txt"
    if not finished.exists() or finished.read_text() != PINS:
        print(f"Installing Neural Tangents under {ENVIRONMENT}; its pins need Python 3.11 or 3.12.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *PINS.split()], check=True)
        finished.write_text(PINS)
    return python


@dataclass(frozen=True)
class Peer:
    process: "subprocess.Popen[str]"
    folder: Path

    def run(self, activation: str, x: Array, depth: int, ntk: bool = False) -> tuple[float, dict[str, Array]]:
        """Its cost, and its matrices."""
        network = f"dense(), repeat({depth}, act(), dense())"
        seconds, matrices = self.ask({"activation": activation, "network": network, "cw": CW, "cb": CB, "ntk": ntk}, x)
        return seconds * 1e9 / len(x) ** 2, matrices

    def ask(self, job: dict[str, Any], *sets: Array) -> tuple[float, dict[str, Array]]:
        """Its seconds, and its matrices."""
        files = {"inputs": str(self.folder / "peer-inputs.npz"), "output": str(self.folder / "peer.npz")}
        np.savez(files["inputs"], *sets)
        assert self.process.stdin and self.process.stdout
        print(json.dumps(job | files), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise RuntimeError(f"Neural Tangents stopped:\n{(self.folder / 'peer.log').read_text()[-2000:]}")
        with np.load(files["output"]) as saved:
            return float(answer), dict(saved)


@contextmanager
def running_peer(folder: Path) -> Iterator[Peer]:
    command, pipe = [peer_python(), "-I", Path(__file__).with_name("neural_tangents_peer.py")], subprocess.PIPE
    with (
        (folder / "peer.log").open("w") as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True) as process,
    ):
        yield Peer(process, folder)


def difference(found: Array, expected: Array) -> float:
    """The largest, over the diagonal's size, off the diagonal: on it, the peer's NTK of a kink is off by 1e-9."""
    sizes = np.sqrt(expected.diagonal())
    return float(np.triu(np.abs(found - expected) / np.outer(sizes, sizes), 1).max())


def by_polar_quadrature(function: Callable[[Array], Array], x: Array, depth: int) -> Array:
    """The NNGP from its definition, with none of eftsym's code. Arcs end where either argument changes sign."""
    nodes, weights = np.polynomial.legendre.leggauss(120)
    radii = 5 * (1 + nodes)
    radial = 5 * weights * radii * np.exp(-(radii**2) / 2) / (2 * math.pi)

    def mean(first: float, second: float, covariance: float) -> float:
        angle, total = math.acos(min(covariance / math.sqrt(first * second), 1)), 0.0
        for low, high in pairwise([0, angle, math.pi, math.pi + angle, 2 * math.pi]):
            turns = low + (high - low) * (1 + nodes) / 2
            left = function(math.sqrt(first) * np.outer(np.sin(turns), radii))
            right = function(math.sqrt(second) * np.outer(np.sin(turns - angle), radii))
            total += (high - low) / 2 * weights @ (left * right) @ radial
        return total

    kernel, indices = CB + CW * x @ x.T / x.shape[1], range(len(x))
    for _ in range(depth):
        kernel = CB + CW * np.array(
            [[mean(kernel[i, i], kernel[j, j], kernel[i, j]) for j in indices] for i in indices]
        )
    return kernel


def beside_closed_forms(peer: Peer, x: Array) -> Iterator[Row]:
    for name, activation, depth, ntk, target in (
        ("ReLU, depth 10", "relu", 10, False, 35),
        ("ReLU, depth 10, with the NTK", "relu", 10, True, 15),
        ("erf, depth 10", "erf", 10, False, 15),
        ("GELU, depth 10", "gelu", 10, False, 15),
        ("ReLU, depth 80", "relu", 80, False, 80),
    ):
        theirs, expected = peer.run(activation, x, depth, ntk)
        yield speedup(f"Gram, {name}", cost(activation, x, depth, ntk=ntk), theirs, "Neural Tangents", target, UNIT)
        found = ours(activation, x, depth, ntk=ntk)
        worst = max(difference(getattr(found, key), matrix) for key, matrix in expected.items())
        yield at_most(f"Gram, {name}: error", worst, 1e-12, beside="Neural Tangents")


def with_equal_norms(peer: Peer, x: Array) -> Iterator[Row]:
    x = x * math.sqrt(x.shape[1]) / np.linalg.norm(x, axis=1, keepdims=True)
    theirs, matrices = peer.run("relu", x, 80)
    for activation in ("relu", "tanh"):
        name = f"Gram, {activation}, depth 80, equal norms"
        yield speedup(name, cost(activation, x, 80), theirs, "Neural Tangents' ReLU", 300, UNIT)
        is_closed = activation == "relu"
        expected = matrices["nngp"] if is_closed else by_polar_quadrature(FORMULAS[activation], x[:3], 80)
        worst = difference(ours(activation, x, 80).nngp[: len(expected), : len(expected)], expected)
        yield at_most(f"{name}: error", worst, 1e-12, beside="Neural Tangents" if is_closed else "polar quadrature")


def beside_numerical_layers(peer: Peer, x: Array) -> Iterator[Row]:
    for activation, function in FORMULAS.items():
        name, (theirs, _) = f"Gram, {activation}, depth 10", peer.run(activation, x[:NUMERICAL_ROWS], 10)
        yield speedup(name, cost(activation, x, 10), theirs, "ElementwiseNumerical, degree 25", 2500, UNIT)
        chosen = np.argsort(np.linalg.norm(x, axis=1))[[0, 1, len(x) // 2, -2, -1]]
        worst = difference(
            ours(activation, x, 10).nngp[np.ix_(chosen, chosen)], by_polar_quadrature(function, x[chosen], 10)
        )
        yield at_most(f"{name}: error", worst, 1e-11, beside="polar quadrature")


def with_threads() -> Iterator[Row]:
    def job(activation: str, depth: int, entries: int, threads: int) -> Array:
        return ours(activation, inputs(math.isqrt(entries)), depth, threads=threads).nngp

    for activation, depth in (("relu", 80), ("tanh", 10)):
        yield on_two_threads(f"Gram, {activation}, depth {depth}", partial(job, activation, depth), ROWS**2)


def as_rows_grow() -> Iterator[Row]:
    costs, extras = [], []
    for count in (ROWS, 10 * ROWS):
        x = inputs(count)
        costs.append(cost("relu", x, 10, repeats=2 * 10 * ROWS // count, dtype="float32"))
        tracemalloc.start()
        stored = ours("relu", x, 10, dtype="float32").nngp.nbytes
        extras.append((tracemalloc.get_traced_memory()[1] - stored) / 1e6)
        tracemalloc.stop()
    yield at_most(
        "Gram, ReLU, float32, 20,000 rows: time", costs[1], 1.25 * costs[0], UNIT, f"2,000 rows ({costs[0]:.3g})"
    )
    yield at_most(
        "Gram, 20,000 rows: memory beyond the result", extras[1], extras[0] + 50, "MB", f"2,000 rows ({extras[0]:.3g})"
    )


def to_a_file(folder: Path) -> Row:
    count = int(os.environ.get("EFTSYM_BENCHMARK_ROWS", 60_000))
    name = f"Gram of {count:,} × 784 to a file: memory beyond the inputs"
    if shutil.disk_usage(folder).free < 4.4 * count**2:
        return Row(name, f"not run: it needs {4.4e-9 * count**2:.0f} GB of disk", "", "≤ 1 GB", False)
    source = folder / "inputs.npy"
    # A child's peak memory starts at its parent's, so it is measured before this process grows.
    making = f"import numpy as np; np.save({str(source)!r}, np.random.default_rng(0).standard_normal(({count}, 784)))"
    subprocess.run([sys.executable, "-c", making], check=True)
    options = ["--depth", "10", "--cw", str(CW), "--cb", str(CB), "--dtype", "float32", "-o", str(folder / "gram.npy")]
    seconds, peak = command_cost(["gram", "relu", str(source), *options])
    (folder / "gram.npy").unlink()
    return at_most(name, peak - source.stat().st_size / 1e9, 1, "GB", f"in {seconds:.0f} s")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield to_a_file(Path(name))
        with running_peer(Path(name)) as peer:
            for comparison in (beside_closed_forms, with_equal_norms, beside_numerical_layers):
                yield from comparison(peer, inputs(ROWS))
    yield from with_threads()
    yield from as_rows_grow()
